//! What is believed of a new device before it is measured: the donors' mean, and the features in which
//! the device may differ from that.

use super::covariance::{LINEAR_PARTS, PriorPoint};
use super::donor::{self, DonorPrediction};
use crate::dataset::Dataset;
use crate::featuriser::{self, FeatureRow, Featuriser};
use crate::gp::ArdKernel;
use crate::params::{TrainParams, TransferPriorParams};
use crate::pipeline::fit_formula;
use kernelcast_model::residual::ResidualModels;
use kernelcast_model::{KernelModel, MeanFunction};
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::mean;
use ndarray::Array2;

pub(crate) struct Prior {
    /// Its latencies are the donors' geometric mean.
    pub data: Dataset,
    /// A formula that was fitted to those.
    pub mean: MeanFunction,
    /// One for each row of `data`.
    pub points: Vec<PriorPoint>,
}

impl Prior {
    /// For each configuration of the sweep. Its own latencies count only if there are no donors.
    pub fn new(params: &TrainParams, sweep: &Sweep, donors: &[&KernelModel]) -> Self {
        let mut data = Dataset::of_sweep(sweep);
        let predictions = donor::predict_all(&params.transfer, sweep, &data, donors);
        for (latency_ms, own) in data.latency_ms.iter_mut().zip(&predictions).filter(|_| !donors.is_empty()) {
            *latency_ms = mean(own.iter().map(|prediction| prediction.log_ms.into())).exp();
        }
        let mean = fit_formula(params, sweep, &data);
        let rows = Featuriser::new(&mean, &data.variants).rows(&data.points);
        let features = featuriser::feature_matrix(&rows);

        let standard = featuriser::standard_scales(&params.features, &mean.residual, &features);
        let mut ard: Vec<f32> = standard.iter().map(|scale| scale / standard.len() as f32).collect();
        if !donors.is_empty() {
            let targets = donor_differences(&params.transfer_prior, &data, &rows, &predictions);
            mix_in_fitted_scales(params, &mut ard, &features, &standard, &targets);
        }
        let isotropic = isotropic_scales(&params.transfer_prior, &mean.residual, &features);

        let mut points = Vec::new();
        for (index, (row, own)) in rows.iter().zip(&predictions).enumerate() {
            let scaled = |scales: &[f32]| row.features.iter().zip(scales).map(|(value, scale)| value * scale).collect();
            let log_ms = data.log_ms(index);
            let departures: Vec<f64> = own.iter().map(|prediction| f64::from(prediction.log_ms) - log_ms).collect();
            points.push(PriorPoint {
                log_ms,
                donor_residual: own.iter().map(|prediction| prediction.residual / own.len() as f32).sum(),
                variant: data.points.variants[index],
                linear: linear_features(&params.transfer_prior, &mean.residual, row, own, &departures),
                departures,
                ard: scaled(&ard),
                isotropic: scaled(&isotropic),
            });
        }
        Self { data, mean, points }
    }
}

/// The new device should differ from the donors as they do from each other, or a single one from a formula.
fn donor_differences(
    params: &TransferPriorParams,
    data: &Dataset,
    rows: &[FeatureRow],
    predictions: &[Vec<DonorPrediction>],
) -> Vec<f32> {
    let difference = |row: usize| match predictions[row][..] {
        [first, .., last] => first.residual - last.residual + params.donor_residual_share * first.residual,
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

fn isotropic_scales(params: &TransferPriorParams, models: &ResidualModels, features: &Array2<f32>) -> Vec<f32> {
    let (scaled, mut scales) = (models.scaled_features.len(), vec![params.one_hot_distance; features.ncols()]);
    for (feature, scale) in scales[..scaled].iter_mut().enumerate() {
        *scale = 1.0 / (featuriser::feature_std(features, feature).max(0.01) as f32 * scaled as f32);
    }
    scales
}

fn linear_features(
    params: &TransferPriorParams,
    models: &ResidualModels,
    row: &FeatureRow,
    predictions: &[DonorPrediction],
    departures: &[f64],
) -> [Vec<f32>; LINEAR_PARTS] {
    let (scaled, one_hot) = row.features.split_at(models.scaled_features.len());
    let mut shares = Vec::new();
    for (own, value) in models.scaled_features.iter().zip(scaled).filter(|(own, _)| own.feature.is_share()) {
        shares.push(value / own.scale + own.low);
    }
    // A change in a term's cost moves the log latency by that term's share. The 1 is a change in all of them.
    let mut costs: Vec<f32> = shares.iter().map(|share| params.term_std * share).chain([1.0]).collect();
    for value in one_hot.iter().take(params.max_one_hot) {
        costs.push(params.category_std * value);
        costs.extend(shares.iter().map(|share| params.category_term_std * value * share));
    }
    let residual_std = params.donor_residual_std / (predictions.len() as f32).sqrt();
    [
        departures.iter().map(|&departure| params.donor_std * departure as f32).collect(),
        predictions.iter().map(|prediction| residual_std * prediction.residual).collect(),
        costs,
    ]
}
