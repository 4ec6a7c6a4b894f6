//! What is believed of a new device before it is measured: the donors' mean, and the features in which
//! the device may differ from that.

use super::covariance::PriorPoint;
use super::donor::{self, DonorPrediction};
use crate::dataset::Dataset;
use crate::featuriser::{self, FeatureRow, Featuriser};
use crate::gp::ArdKernel;
use crate::params::{TrainParams, TransferPriorParams};
use crate::pipeline::fit_formula;
use crate::residual_models::Effort;
use kernelcast_model::KernelModel;
use kernelcast_model::residual::ResidualModels;
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::mean;
use ndarray::Array2;

/// Only this many one-hot features get those two, which bounds the time.
const MAX_ONE_HOT: usize = 12;
/// Length scales are fitted to two donors' difference, plus this share of the first one's residual.
const DONOR_RESIDUAL_SHARE: f32 = 0.3;
/// In the isotropic kernel, another category is this far away.
const ONE_HOT_DISTANCE: f32 = 0.3;

pub(crate) struct Prior {
    /// Its latencies are the donors' geometric mean.
    pub data: Dataset,
    /// One for each row of `data`.
    pub points: Vec<PriorPoint>,
}

impl Prior {
    /// For each configuration of the sweep. Its own latencies count only if there are no donors.
    pub fn new(params: &TrainParams, sweep: &Sweep, donors: &[&KernelModel]) -> Self {
        let mut data = Dataset::of_sweep(sweep);
        let predictions = donor::predict_all(sweep, &data, donors);
        for (latency_ms, by_donor) in data.latency_ms.iter_mut().zip(&predictions).filter(|_| !donors.is_empty()) {
            *latency_ms = mean(by_donor.iter().map(|prediction| prediction.log_ms.into())).exp();
        }
        let (mean, _) = fit_formula(params, sweep, &data, Effort::Distilled);
        let rows = Featuriser::new(&mean, &data.variants).rows(&data.points);
        let features = featuriser::feature_matrix(&rows);

        let standard = featuriser::standard_scales(&mean.residual, &features);
        let mut ard: Vec<f32> = standard.iter().map(|scale| scale / standard.len() as f32).collect();
        if !donors.is_empty() {
            let targets = donor_differences(&data, &rows, &predictions);
            mix_in_fitted_scales(params, &mut ard, &features, &standard, &targets);
        }
        let isotropic = isotropic_scales(&mean.residual, &features);

        let mut points = Vec::new();
        for (index, (row, by_donor)) in rows.iter().zip(&predictions).enumerate() {
            let scaled = |scales: &[f32]| row.features.iter().zip(scales).map(|(value, scale)| value * scale).collect();
            let log_ms = data.log_ms(index);
            let departure = |prediction: &DonorPrediction| (f64::from(prediction.log_ms) - log_ms) as f32;
            points.push(PriorPoint {
                log_ms,
                variant: data.points.variants[index],
                donors: by_donor
                    .iter()
                    .map(|prediction| params.transfer_prior.donor_std * departure(prediction))
                    .collect(),
                costs: cost_features(&params.transfer_prior, &mean.residual, row),
                ard: scaled(&ard),
                isotropic: scaled(&isotropic),
            });
        }
        Self { data, points }
    }
}

/// The new device should differ from the donors as they do from each other, or a single one from a formula.
fn donor_differences(data: &Dataset, rows: &[FeatureRow], predictions: &[Vec<DonorPrediction>]) -> Vec<f32> {
    let difference = |row: usize| match predictions[row][..] {
        [first, .., last] => first.residual - last.residual + DONOR_RESIDUAL_SHARE * first.residual,
        _ => data.log_ms(row) as f32 - rows[row].log_formula,
    };
    (0..rows.len()).map(difference).collect()
}

/// Moves equal `scales` toward how fast the targets change along each feature, at the same overall length.
fn mix_in_fitted_scales(
    params: &TrainParams,
    scales: &mut [f32],
    features: &Array2<f32>,
    standard: &[f32],
    targets: &[f32],
) {
    let fitted = ArdKernel::fit(params, features, standard, targets).inverse_length_scales;
    let total: f32 = fitted.iter().zip(standard).map(|(fitted, standard)| fitted / standard).sum();
    let equal_share = params.transfer_prior.isotropic_share;
    for (scale, fitted) in scales.iter_mut().zip(fitted) {
        *scale = (1.0 - equal_share) * fitted / total + equal_share * *scale;
    }
}

fn isotropic_scales(models: &ResidualModels, features: &Array2<f32>) -> Vec<f32> {
    let (scaled, mut scales) = (models.scaled_features.len(), vec![ONE_HOT_DISTANCE; features.ncols()]);
    for (feature, scale) in scales[..scaled].iter_mut().enumerate() {
        *scale = 1.0 / (featuriser::feature_std(features, feature).max(0.01) as f32 * scaled as f32);
    }
    scales
}

fn cost_features(params: &TransferPriorParams, models: &ResidualModels, row: &FeatureRow) -> Vec<f32> {
    let (scaled, one_hot) = row.features.split_at(models.scaled_features.len());
    let mut shares = Vec::new();
    for (scaled, value) in models.scaled_features.iter().zip(scaled).filter(|(scaled, _)| scaled.feature.is_share()) {
        shares.push(value / scaled.scale + scaled.low);
    }
    // A change in a term's cost moves the log latency by that term's share. The 1 is a change in all of them.
    let mut costs: Vec<f32> = shares.iter().map(|share| params.term_std * share).chain([1.0]).collect();
    for value in one_hot.iter().take(MAX_ONE_HOT) {
        costs.push(params.category_std * value);
        costs.extend(shares.iter().map(|share| params.category_term_std * value * share));
    }
    costs
}
