//! A model for a device with no measurements: an ensemble of the donors, scaled by the data sheets.

use super::distil::{distil, mark_pseudo_labels};
use super::donor::{self, Donor, DonorPrediction};
use super::support_set;
use crate::dataset::Dataset;
use crate::error::TrainError;
use crate::params::{TrainParams, ZeroShotParams};
use crate::random::{Stream, sample};
use crate::trainer::Trainer;
use kernelcast_features::Key;
use kernelcast_features::device::{DataSheet, Peak};
use kernelcast_model::{KernelModel, Metadata, Support};
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::{mean, quantile};
use std::sync::Arc;

/// No pair of GPUs in that fit was further apart.
const MAX_DISTANCE: f64 = 2.0;
/// Each donor is predicted from the others on this many rows, to see whether the widths are enough.
const ROWS_PER_DONOR: usize = 500;
/// In that test, the widths as they are count as this many more donors.
const PRIOR_DONORS: usize = 2;

/// How much each donor counts for one device.
struct DonorEnsemble<'a> {
    params: &'a ZeroShotParams,
    /// They sum to 1.
    weights: Vec<f64>,
    /// The device distance of the closest donor.
    closest: f64,
}

struct EnsemblePrediction {
    log_ms: f64,
    /// Of the 90% interval, in log latency.
    half_width: f64,
}

impl Trainer {
    /// A model from a data sheet and `donors`, which are models of one op.
    pub fn zero_shot(
        &self,
        device: &str,
        sheet: DataSheet,
        donors: &[Arc<KernelModel>],
    ) -> Result<KernelModel, TrainError> {
        let params = self.params();
        let has_sheet_and_rows = |donor: &&KernelModel| donor.device_sheet().is_some() && donor.metadata.rows > 0;
        let mut donors: Vec<&KernelModel> = donors.iter().map(Arc::as_ref).filter(has_sheet_and_rows).collect();
        let distance = |donor: &KernelModel| device_distance(&params.zero_shot, donor, &sheet);
        donors.sort_by(|a, b| distance(a).total_cmp(&distance(b)).then(b.metadata.rows.cmp(&a.metadata.rows)));
        let closest = *donors.first().ok_or(TrainError::NoDonorSheet)?;
        donors.retain(|donor| donor::can_answer(donor, closest.workload()));

        // The closest donor's configurations get the ensemble's predictions as pseudo-labels.
        let key = Key { device: device.to_owned(), source: String::new(), ..closest.metadata.key.clone() };
        let mut no_rows = Sweep::with_columns(key, closest.workload().clone(), Some(sheet));
        no_rows.spellings = closest.metadata.categories.iter().map(|seen| seen.spellings.clone()).collect();
        let mut support = support_set::build(params, &no_rows, &[closest], false);
        let configurations = support.configurations();
        let predictions = donor::predict_all(&support, &Dataset::new(&support, &configurations), &donors);
        let (ensemble, widening) = (DonorEnsemble::new(&params.zero_shot, &donors, &sheet), widening(params, &donors));
        let mut half_widths = Vec::new();
        for (configuration, predictions) in configurations.iter().zip(predictions) {
            let EnsemblePrediction { log_ms, half_width } = ensemble.combine(&predictions);
            support.rows[configuration.rows[0]].latency_ms = support_set::pseudo_label(log_ms);
            half_widths.push(widening * half_width);
        }

        let mut model = distil(self, &support, &half_widths)?;
        model.domain.support = vec![Support::OwnAndDonors; support.variants.len()];
        mark_pseudo_labels(&mut model, &vec![false; configurations.len()], &half_widths);
        let mut categories = model.metadata.categories.iter().zip(&closest.metadata.categories);
        if categories.all(|(category, theirs)| category.values == theirs.values) {
            model.domain.kernels = closest.domain.kernels.clone();
            model.domain.no_cost = closest.domain.no_cost.clone();
        }
        let weights = donors.iter().zip(ensemble.weights);
        model.metadata = Metadata {
            key: support.key.clone(),
            summary: closest.metadata.summary.clone(),
            op_names: closest.metadata.op_names.clone(),
            aliases: closest.metadata.aliases.clone(),
            roles: closest.metadata.roles.clone(),
            fingerprint: self.fingerprint(&support, &[]),
            donors: weights.map(|(donor, weight)| (donor.metadata.key.id(), weight as f32)).collect(),
            ..model.metadata
        };
        model.validate()?;
        Ok(model)
    }
}

/// 0 for equal sheets, and about 1 between generations.
fn device_distance(params: &ZeroShotParams, donor: &KernelModel, b: &DataSheet) -> f64 {
    let a = donor.device_sheet().unwrap_or(donor.mean.sheet);
    let bandwidth = (a.memory_bytes_per_s / b.memory_bytes_per_s).ln().abs();
    params.bandwidth_weight * bandwidth + (a.flops_per_s(Peak::Bfloat16) / b.flops_per_s(Peak::Bfloat16)).ln().abs()
}

impl<'a> DonorEnsemble<'a> {
    fn new(params: &'a ZeroShotParams, donors: &[&KernelModel], sheet: &DataSheet) -> Self {
        let distances: Vec<f64> = donors.iter().map(|donor| device_distance(params, donor, sheet)).collect();
        let closest = distances.iter().copied().fold(f64::INFINITY, f64::min);
        let nearness: Vec<f64> =
            distances.iter().map(|distance| ((closest - distance) / params.length_scale).exp()).collect();
        let total: f64 = nearness.iter().sum();
        Self { params, weights: nearness.iter().map(|weight| weight / total).collect(), closest }
    }

    fn combine(&self, predictions: &[DonorPrediction]) -> EnsemblePrediction {
        let params = self.params;
        let (mut log_ms, mut residual, mut unreached_gain, mut variance) = (0.0, 0.0, 0.0, 0.0);
        for (prediction, weight) in predictions.iter().zip(&self.weights) {
            log_ms += weight * f64::from(prediction.log_ms);
            unreached_gain += weight * f64::from(prediction.unreached_gain);
            residual += weight * f64::from(prediction.residual);
        }
        for (prediction, weight) in predictions.iter().zip(&self.weights) {
            variance += weight * (f64::from(prediction.log_ms) - log_ms).powi(2);
        }
        let for_distance = params.base_width + params.width_per_distance * self.closest.min(MAX_DISTANCE);
        EnsemblePrediction {
            log_ms: log_ms - params.residual_loss * self.closest.min(1.0) * residual,
            half_width: for_distance.hypot(params.width_per_disagreement * variance.sqrt()).hypot(unreached_gain),
        }
    }
}

/// How many times wider the interval must be for these donors, when each is predicted from the other
/// devices. It never narrows: donors that are alike say nothing of a new generation.
fn widening(params: &TrainParams, donors: &[&KernelModel]) -> f64 {
    let mut needed = vec![1.0; PRIOR_DONORS];
    for left_out in donors {
        let mut others = donors.to_vec();
        others.retain(|other| other.metadata.key.device != left_out.metadata.key.device);
        others.retain(|other| donor::can_answer(other, left_out.workload()));
        if !others.is_empty() {
            needed.push(needed_widening(params, left_out, &others));
        }
    }
    mean(needed).max(1.0)
}

/// The factor at which the others' interval holds 90% of one donor's rows.
fn needed_widening(params: &TrainParams, left_out: &KernelModel, others: &[&KernelModel]) -> f64 {
    let (workload, sheet) = (left_out.workload(), &left_out.device_sheet().unwrap_or(left_out.mean.sheet));
    let variants: Vec<_> = (0..left_out.domain.variants.len()).map(|variant| left_out.variant(variant)).collect();
    let mut rows = Vec::new();
    for variant in 0..variants.len() {
        left_out.for_each_measured(variant, |sizes, latency_ms| rows.push((variant, sizes.to_vec(), latency_ms)));
    }
    let ensemble = DonorEnsemble::new(&params.zero_shot, others, sheet);
    let others: Vec<Donor> = others.iter().map(|other| Donor::new(other, workload, &variants, Some(sheet))).collect();
    let mut scores = Vec::new();
    for row in sample(&mut params.rng(Stream::ZeroShotRows), rows.len(), ROWS_PER_DONOR) {
        let (variant, sizes, latency_ms) = &rows[row];
        let predictions: Vec<DonorPrediction> = others.iter().map(|other| other.predict(*variant, sizes)).collect();
        let combined = ensemble.combine(&predictions);
        scores.push((combined.log_ms - latency_ms.ln()).abs() / combined.half_width);
    }
    quantile(scores, 0.9)
}
