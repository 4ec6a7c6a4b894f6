//! Configurations as the residual models and the Gaussian process see them. The model's own code
//! computes every feature, so that training and prediction cannot drift apart.

use crate::dataset::{Dataset, Points};
use kernelcast_features::{Registers, Workload};
use kernelcast_model::residual::{
    Feature, FeatureContext, MAX_SCALED_FEATURES, OneHot, ResidualModels, ResidualPrediction, ScaledFeature,
};
use kernelcast_model::simd::Simd;
use kernelcast_model::{CompiledMean, EncodedCategories, MeanFunction};
use kernelcast_sweep::stats::standard_deviation;
use ndarray::Array2;
use rayon::prelude::*;

/// Bounds the networks' first layer. The most even splits of the rows are kept.
const MAX_ONE_HOT: usize = 64;
/// A term's share that varies less than this says nothing.
const MIN_SHARE_STD: f64 = 0.02;
/// A share is scaled by this, so that a quarter of the time counts as one deviation of a size.
const SHARE_SCALE: f32 = 4.0;
/// A one-hot feature is scaled by this, which gives an even split unit deviation.
const ONE_HOT_SCALE: f32 = 2.0;
/// A feature that nearly always has one value is scaled as if it had this deviation.
const MIN_STD: f64 = 0.1;

/// A mean function, compiled for each variant.
pub(crate) struct Featuriser<'a> {
    pub mean: &'a MeanFunction,
    compiled: Vec<CompiledMean>,
    one_hot: Vec<Vec<f32>>,
}

/// One configuration under a mean function.
pub(crate) struct FeatureRow {
    /// The scaled features, then the one-hot features.
    pub features: Vec<f32>,
    pub log_formula: f32,
    pub residuals: ResidualPrediction,
    pub regime: usize,
    pub roofline_ms: f64,
}

impl<'a> Featuriser<'a> {
    pub fn new(mean: &'a MeanFunction, variants: &[EncodedCategories]) -> Self {
        Self {
            mean,
            compiled: variants.iter().map(|variant| mean.compile(variant)).collect(),
            one_hot: variants.iter().map(|variant| mean.residual.one_hot(variant)).collect(),
        }
    }

    pub fn log_formula(&self, variant: usize, sizes: &[f64]) -> f32 {
        self.mean.log_formula(&self.compiled[variant], sizes)
    }

    /// The formula, plus the residual models.
    pub fn log_mean(&self, variant: usize, sizes: &[f64]) -> f32 {
        let row = self.row(variant, sizes);
        row.log_formula + row.residuals.blend(self.mean.residual.tree_weight)
    }

    pub fn row(&self, variant: usize, sizes: &[f64]) -> FeatureRow {
        Simd::best().run(
            #[inline(always)]
            |simd| self.row_with(simd, variant, sizes),
        )
    }

    #[inline(always)]
    fn row_with(&self, simd: Simd, variant: usize, sizes: &[f64]) -> FeatureRow {
        let (mean, compiled, sizes) = (self.mean, &self.compiled[variant], sizes.as_chunks().0);
        let mut registers = Registers::<1>::default();
        let cost = mean.cost(compiled, sizes, &mut registers);
        let context = FeatureContext { workload: &mean.workload, sizes, registers: &registers, cost: &cost };
        let scaled = mean
            .residual
            .scaled_features
            .iter()
            .map(|scaled_feature| scaled_feature.scaled(scaled_feature.feature.read(&context)[0]));
        let [residuals] = mean.residuals(compiled, sizes, &registers, &cost, simd);
        FeatureRow {
            features: scaled.chain(self.one_hot[variant].iter().copied()).collect(),
            log_formula: cost.log_ms[0],
            residuals,
            regime: cost.regime[0],
            roofline_ms: mean.roofline_ms(compiled, &registers)[0],
        }
    }

    pub fn rows(&self, points: &Points) -> Vec<FeatureRow> {
        let indices = (0..points.count()).into_par_iter().with_min_len(512);
        indices.map(|index| self.row(points.variant(index), points.sizes(index))).collect()
    }
}

pub(crate) fn feature_matrix(rows: &[FeatureRow]) -> Array2<f32> {
    let width = rows.first().map_or(0, |row| row.features.len());
    Array2::from_shape_fn((rows.len(), width), |(row, feature)| rows[row].features[feature])
}

/// Every feature that varies over the rows and is not a copy of another, with its range.
pub(crate) fn select_scaled_features(mean: &MeanFunction, data: &Dataset) -> Vec<ScaledFeature> {
    /// A smaller range, or a smaller difference between scaled values, is rounding.
    const MIN_RANGE: f32 = 1e-4;
    const MIN_DIFFERENCE: f32 = 1e-3;
    let candidates = candidate_features(&mean.workload);
    let columns = raw_values(&candidates, mean, data);

    let mut kept: Vec<(ScaledFeature, &Vec<f32>)> = Vec::new();
    for (&feature, values) in candidates.iter().zip(&columns) {
        let low = values.iter().copied().fold(f32::MAX, f32::min);
        let range = values.iter().copied().fold(f32::MIN, f32::max) - low;
        let varies = if feature.is_share() {
            standard_deviation(values.iter().copied().map(f64::from)) > MIN_SHARE_STD
        } else {
            range > MIN_RANGE
        };
        let candidate = ScaledFeature { feature, low, scale: 1.0 / range };
        let is_copy_of = |(other, others): &(ScaledFeature, &Vec<f32>)| {
            values.iter().zip(*others).all(|(&a, &b)| (candidate.scaled(a) - other.scaled(b)).abs() < MIN_DIFFERENCE)
        };
        if varies && !kept.iter().any(is_copy_of) {
            kept.push((candidate, values));
        }
    }
    kept.into_iter().map(|(feature, _)| feature).take(MAX_SCALED_FEATURES).collect()
}

/// The most useful first.
fn candidate_features(workload: &Workload) -> Vec<Feature> {
    let mut features: Vec<Feature> = (0..workload.sizes.len() as u16).rev().map(Feature::LogSize).collect();
    features.extend([Feature::LogFormula, Feature::FixedShare]);
    features.extend((1..workload.regimes.len() as u16).map(Feature::InRegime));
    features.extend((0..workload.derived_features.len() as u16).map(Feature::LogDerived));
    features.extend((0..workload.terms.len() as u16).map(Feature::Share));
    features
}

/// For each feature, its value in each row.
fn raw_values(features: &[Feature], mean: &MeanFunction, data: &Dataset) -> Vec<Vec<f32>> {
    let compiled: Vec<CompiledMean> = data.variants.iter().map(|variant| mean.compile(variant)).collect();
    let mut columns = vec![Vec::new(); features.len()];
    let mut registers = Registers::<1>::default();
    for row in 0..data.count() {
        let sizes = data.points.sizes(row).as_chunks().0;
        let cost = mean.cost(&compiled[data.points.variant(row)], sizes, &mut registers);
        let context = FeatureContext { workload: &mean.workload, sizes, registers: &registers, cost: &cost };
        for (column, feature) in columns.iter_mut().zip(features) {
            column.push(feature.read(&context)[0]);
        }
    }
    columns
}

/// One feature for each way in which a category's value splits the variants, the most even splits first.
pub(crate) fn select_one_hot_features(data: &Dataset) -> Vec<OneHot> {
    let mut row_shares = vec![0.0; data.variants.len()];
    for &variant in &data.points.variants {
        row_shares[variant as usize] += 1.0 / data.count() as f64;
    }
    let mut known_splits = vec![vec![true; data.variants.len()]];
    let mut features = Vec::new();
    for (category, seen) in data.categories.iter().enumerate() {
        for code in 0..seen.values.len() as u16 {
            let split: Vec<bool> = data.variants.iter().map(|variant| variant.codes[category] == Some(code)).collect();
            let opposite: Vec<bool> = split.iter().map(|side| !side).collect();
            if known_splits.contains(&split) || known_splits.contains(&opposite) {
                continue;
            }
            let mean: f64 = row_shares.iter().zip(&split).filter(|(_, has)| **has).map(|(share, _)| share).sum();
            features.push(OneHot { category: category as u16, code, mean: mean.min(1.0) as f32 });
            known_splits.push(split);
        }
    }
    features.sort_by(|a, b| (a.mean - 0.5).abs().total_cmp(&(b.mean - 0.5).abs()));
    features.truncate(MAX_ONE_HOT);
    features
}

/// The deviation of one feature over the rows.
pub(crate) fn feature_std(features: &Array2<f32>, column: usize) -> f64 {
    standard_deviation(features.column(column).iter().copied().map(f64::from))
}

/// For each feature, what to multiply it by so that all matter alike before anything is fitted.
pub(crate) fn standard_scales(models: &ResidualModels, features: &Array2<f32>) -> Vec<f32> {
    let scale = |column: usize| match models.scaled_features.get(column) {
        Some(scaled) if scaled.feature.is_share() => SHARE_SCALE / scaled.scale,
        Some(ScaledFeature { feature: Feature::InRegime(_), .. }) | None => ONE_HOT_SCALE,
        Some(_) => 1.0 / feature_std(features, column).max(MIN_STD) as f32,
    };
    (0..features.ncols()).map(scale).collect()
}
