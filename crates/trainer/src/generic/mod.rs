//! Learns the work terms of the generic op.
//!
//! Several formulas are searched for, each on other curves and with another overlap between its terms. The best one's
//! terms go into the model. All of them together say how a curve goes on past its end, and how sure that is.

mod candidates;
mod regression;
mod search;

use crate::dataset::Dataset;
use crate::params::TrainParams;
use crate::random::Stream;
use crate::residual_models::Effort;
use kernelcast_features::Workload;
use kernelcast_features::ops::generic;
use kernelcast_features::product::{Factor, FactorShape, Product};
use kernelcast_sweep::stats::median;
use rayon::prelude::*;
use regression::{Regression, Weighting};

/// The searches take these in turn.
const RECIPES: [Recipe; 6] = [
    Recipe { exponent: 1, strictness: 1.0 },
    Recipe { exponent: 1, strictness: 0.25 },
    Recipe { exponent: 2, strictness: 1.0 },
    Recipe { exponent: 3, strictness: 1.0 },
    Recipe { exponent: 2, strictness: 0.25 },
    Recipe { exponent: 1, strictness: 0.5 },
];
/// A fold or a distilled fit searches for only this many formulas, to save time.
const FEW_FORMULAS: usize = 3;
/// A search sees this many rows, which bounds its time. Its result is fitted and judged on more.
const SEARCHED_ROWS: usize = 700;
const JUDGED_ROWS: usize = 3000;
/// Each search misses some curves, so that they disagree where few curves decide.
const SEARCHED_SHARE: f64 = 0.8;
/// In the mean, a formula's weight falls with this power of its error.
const WEIGHT_POWER: i32 = 4;
/// At this slope in logs, half of the time grows with a size.
const MIN_GROWING_SLOPE: f64 = 0.5;
/// A size can show tile steps if this many of its values above 256 are no multiple of 64.
const MIN_UNALIGNED_VALUES: usize = 20;
/// Each such size adds three features, of which there is room for 16.
const MAX_TILED_SIZES: usize = 3;

#[derive(Clone, Copy)]
struct Recipe {
    /// Of the p-norm. At 1 the terms add, and at 3 they mostly overlap.
    exponent: i32,
    /// Multiplies the penalties. A lenient search finds the terms that the rows only hint at.
    strictness: f64,
}

/// Formulas that all fit the rows, the best first. An op with terms of its own has none.
#[derive(Default)]
pub(crate) struct Ensemble {
    members: Vec<Member>,
    /// Whether fixed costs hide the work throughout: no finely swept size clearly raises the latency.
    pub is_flat: bool,
    /// The sizes that are always the product of two that the terms read.
    pub implied_sizes: Vec<u32>,
}

/// `latency = (sum of coefficient * term^p)^(1/p)`
struct Member {
    /// The first is the constant.
    terms: Vec<Product>,
    exponent: i32,
    /// By variant, then by term. A variant that was not sampled, or was left out as too small, has none.
    coefficients: Vec<Option<Vec<f64>>>,
    /// The mean error in log latency, and the penalised error by which the best formula is chosen.
    error: f64,
    cost: f64,
}

/// A change in log latency: its mean over the formulas, and its variance among them.
pub(crate) struct EnsembleGrowth {
    pub mean: f32,
    pub variance: f32,
}

/// Returns the `bare` workload with terms, and the formulas that those were chosen among.
pub(crate) fn learn(params: &TrainParams, bare: &Workload, data: &Dataset, effort: Effort) -> (Workload, Ensemble) {
    let mut implied = candidates::implied_sizes(bare, data);
    let unused = Vec::from_iter(implied.keys().copied());
    let (factors, all_curves) = (candidates::factors(bare, data, &unused), regression::curves(data, &unused));
    let mut rng = params.rng(Stream::TermSearchRows);
    let judged = regression::sample_curves(&all_curves, JUDGED_ROWS, 1.0, &mut rng);
    let count = if effort == Effort::Full { params.term_search.formulas } else { FEW_FORMULAS };
    let samples: Vec<_> =
        (0..count).map(|_| regression::sample_curves(&all_curves, SEARCHED_ROWS, SEARCHED_SHARE, &mut rng)).collect();

    let for_growth =
        Weighting { correlation: params.formula.autocorrelation, emphasis: params.term_search.end_emphasis };
    let search = |(index, curves): (usize, &Vec<Vec<usize>>)| {
        let Recipe { exponent, strictness } = RECIPES[index % RECIPES.len()];
        let regression = Regression::new(for_growth, bare, data, curves, exponent);
        let rows_per_variant = regression.rows_per_group();
        let terms = search::find_terms(&params.term_search, strictness, regression, &factors, &[Product::default()]);
        let (coefficients, error) = Regression::new(for_growth, bare, data, &judged, exponent).fit_robustly(&terms);
        let penalty: f64 =
            terms[1..].iter().map(|term| search::penalty(&params.term_search, rows_per_variant, term)).sum();
        Member {
            terms,
            exponent,
            coefficients,
            error,
            cost: 2.0 * error.ln() + params.term_search.choice_strictness * penalty,
        }
    };
    let mut members: Vec<Member> = samples.par_iter().enumerate().map(search).collect();
    members.sort_by(|a, b| a.cost.total_cmp(&b.cost));

    // Between the rows the model also needs the terms that set a curve's level, which a search for growth passes over.
    let for_level = |curves| Regression::new(Weighting::default(), bare, data, curves, members[0].exponent);
    let terms = search::find_terms(&params.term_search, 1.0, for_level(&samples[0]), &factors, &members[0].terms);
    let (coefficients, _) = for_level(&judged).fit_robustly(&terms);
    let mut terms = Member { terms, coefficients, ..members[0] }.typical_costs();
    terms.extend(dormant_term(params, &terms, bare, data));
    let is_swept =
        |&size: &usize| size == bare.size_axis() || data.points.ticks(bare, size).len() >= candidates::FINELY_SWEPT;
    let mut swept = (0..bare.sizes.len()).filter(is_swept);
    let is_flat = swept.all(|size| members[0].steepest_end(data, &judged, size) < MIN_GROWING_SLOPE);
    let workload = generic::with_terms(bare, &terms, &tiled_sizes(bare, data));
    implied.retain(|_, factors| factors.iter().all(|&size| workload.has_term_in(size)));
    (workload, Ensemble { members, is_flat, implied_sizes: implied.into_keys().map(|size| size as u32).collect() })
}

impl Member {
    /// Each term but the constant, with its median milliseconds for one unit in the variants that have it.
    fn typical_costs(&self) -> Vec<(Product, f64)> {
        let mut costs = Vec::new();
        for (index, term) in self.terms.iter().enumerate().skip(1) {
            let coefficients = self.coefficients.iter().flatten().map(|of_variant| of_variant[index]);
            let ms = median(coefficients.filter(|&coefficient| coefficient > 0.0)).powf(1.0 / f64::from(self.exponent));
            if ms.is_normal() {
                costs.push((term.clone(), ms));
            }
        }
        costs
    }

    /// The largest slope along a size, in logs, that it has at the end of one of these curves.
    fn steepest_end(&self, data: &Dataset, curves: &[Vec<usize>], size: usize) -> f64 {
        let mut steepest = 0f64;
        for &row in curves.iter().filter_map(|curve| curve.last()) {
            let (variant, end) = (data.points.variant(row), data.points.sizes(row));
            let mut doubled = end.to_vec();
            doubled[size] *= 2.0;
            if let Some((from, to)) = self.log_ms(variant, end).zip(self.log_ms(variant, &doubled)) {
                steepest = steepest.max((to - from) / std::f64::consts::LN_2);
            }
        }
        steepest
    }

    fn log_ms(&self, variant: usize, sizes: &[f64]) -> Option<f64> {
        let mut sum = 0.0;
        for (term, coefficient) in self.terms.iter().zip(self.coefficients[variant].as_ref()?) {
            sum += coefficient * term.value(sizes).powi(self.exponent);
        }
        Some(sum.ln() / f64::from(self.exponent)).filter(|log_ms| log_ms.is_finite())
    }
}

impl Ensemble {
    /// A formula counts for less the worse it fits. `None` if no formula is of this variant.
    pub fn growth(&self, variant: usize, from: &[f64], to: &[f64]) -> Option<EnsembleGrowth> {
        let (mut total, mut sum, mut squares) = (0.0, 0.0, 0.0);
        for member in &self.members {
            let Some((start, end)) = member.log_ms(variant, from).zip(member.log_ms(variant, to)) else { continue };
            let weight = (self.members[0].error / member.error).powi(WEIGHT_POWER);
            total += weight;
            sum += weight * (end - start);
            squares += weight * (end - start).powi(2);
        }
        let mean = sum / total;
        (total > 0.0)
            .then(|| EnsembleGrowth { mean: mean as f32, variance: (squares / total - mean * mean).max(0.0) as f32 })
    }
}

/// No kernel stays flat for ever. If no term grows along the size axis, this is one that is about to. A term that
/// stops at a window counts as growing, because the window explains the flat end.
fn dormant_term(
    params: &TrainParams,
    terms: &[(Product, f64)],
    bare: &Workload,
    data: &Dataset,
) -> Option<(Product, f64)> {
    let axis = bare.size_axis();
    let [_, .., end] = data.points.ticks(bare, axis)[..] else { return None };
    let grows =
        |factor: &Factor| factor.reads(axis) && !matches!(factor.shape, FactorShape::AtMost(_) | FactorShape::Inverse);
    let ms = params.term_search.dormant_share * median(data.latency_ms.iter().copied()) / end;
    let is_flat = !terms.iter().flat_map(|(term, _)| term.factors()).any(grows);
    is_flat.then(|| (Product::default().times(Factor::new(axis, FactorShape::Plain)), ms))
}

/// The sizes whose rows can show tile steps, each with its values. On round sizes alone, the residual models would
/// mistake "small" for "off a tile's edge", and invent steps.
fn tiled_sizes(bare: &Workload, data: &Dataset) -> Vec<(usize, Vec<f64>)> {
    let mut tiled = Vec::new();
    for size in (0..bare.sizes.len()).rev().filter(|&size| bare.sizes[size].whole) {
        let values = data.points.distinct_values(size);
        if values.iter().filter(|&value| *value > 256.0 && value % 64.0 != 0.0).count() >= MIN_UNALIGNED_VALUES {
            tiled.push((size, values));
        }
    }
    tiled.truncate(MAX_TILED_SIZES);
    tiled
}
