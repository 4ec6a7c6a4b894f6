//! The stages of training with donors and some rows of the new device.

use super::distil::{distil, mark_pseudo_labels};
use super::posterior::{Observation, Posterior};
use super::prior::Prior;
use super::support_set;
use super::target_only::TargetOnly;
use crate::calibration::{conformal_quantile, fit_calibrated, mean_relative_error};
use crate::dataset::Dataset;
use crate::error::TrainError;
use crate::params::TrainParams;
use crate::random::Stream;
use crate::trainer::Trainer;
use kernelcast_model::{KernelModel, Support};
use kernelcast_sweep::stats::shrunk;
use kernelcast_sweep::{Configuration, Sweep};
use rand::seq::SliceRandom;
use rayon::prelude::*;

/// With more configurations than this, a sweep needs donors only for the categories that it lacks,
/// and for the far ends of its curves.
pub(crate) const MAX_OBSERVED_ROWS: usize = 1000;
/// A predictive deviation costs the square of the rows, so it is worked out from this many at most.
const MAX_DEVIATION_ROWS: usize = 160;
/// The prior of the 90% half-width, in predictive deviations. Errors have heavier tails than normal ones.
const PRIOR_WIDTH_FACTOR: f64 = 2.5;
/// That prior counts as this many rows.
const PRIOR_SAMPLES: f64 = 10.0;

/// `None` if the donors have nothing to add.
pub(super) fn fit(
    trainer: &Trainer,
    sweep: &Sweep,
    measured_configurations: &[Configuration],
    donors: &[&KernelModel],
    is_full_sweep: bool,
) -> Result<Option<KernelModel>, TrainError> {
    let params = trainer.params();

    // 1. Add the donors' configurations to the sweep's. A full sweep takes only the categories that it lacks.
    let mut support = support_set::build(params, sweep, donors, is_full_sweep);
    if support.rows.len() == sweep.rows.len() {
        return Ok(None);
    }
    let configurations = support.configurations();
    let is_measured: Vec<bool> = configurations
        .iter()
        .map(|configuration| support_set::is_measured(&support.rows[configuration.rows[0]]))
        .collect();
    let mut observed: Vec<usize> = (0..configurations.len()).filter(|&index| is_measured[index]).collect();
    observed.shuffle(&mut params.rng(Stream::Observations));
    observed.truncate(MAX_OBSERVED_ROWS);

    // 2. The prior is the donors' mean.
    let prior = Prior::new(params, &support, donors);

    // 3. Fit a Gaussian process to the new rows' differences from that.
    let observe = |&index: &usize| Observation {
        point: prior.points[index].clone(),
        log_ms: configurations[index].latency_ms.ln(),
    };
    let observations: Vec<Observation> = observed.iter().map(observe).collect();
    let posterior = Posterior::fit(params, &observations)?;

    // 4. Blend in the target-only model. It knows nothing of the categories that a full sweep lacks.
    let errors: Vec<f64> = posterior.leave_one_out.iter().map(|left_out| left_out.error).collect();
    let target_only = if is_full_sweep {
        TargetOnly::none(errors)
    } else {
        let measured: Vec<&Configuration> = observed.iter().map(|&index| &configurations[index]).collect();
        TargetOnly::fit(trainer, &support, &measured, &errors)?
    };

    // 5. Give each unmeasured configuration a pseudo-label, and each configuration an interval.
    let half_widths = half_widths(params, &prior, &observations, &posterior, &target_only.errors)?;
    let points = &prior.data.points;
    let predict =
        |index| target_only.blend(points.variant(index), points.sizes(index), posterior.log_ms(&prior.points[index]));
    let log_ms: Vec<f64> = (0..points.count()).into_par_iter().with_min_len(256).map(predict).collect();
    let mut variant_support = vec![Support::Donors; support.variants.len()];
    for (index, configuration) in configurations.iter().enumerate() {
        if is_measured[index] {
            variant_support[points.variant(index)] = if is_full_sweep { Support::Own } else { Support::OwnAndDonors };
        } else {
            support.rows[configuration.rows[0]].latency_ms = support_set::pseudo_label(log_ms[index]);
        }
    }

    // 6. Fit an ordinary model to all of them.
    let mut model = if is_full_sweep {
        fit_calibrated(trainer, &support, sweep)?
    } else {
        distil(trainer, &support, &half_widths)?
    };
    model.domain.support = variant_support;
    mark_pseudo_labels(&mut model, &is_measured, &half_widths);
    let metadata = &mut model.metadata;
    metadata.sizes = Dataset::new(sweep, measured_configurations).points.ranges(&sweep.workload);
    metadata.donors = donor_weights(params, donors, &posterior, 1.0 - target_only.weight);
    metadata.cross_validation_errors.push(("left out".to_owned(), mean_relative_error(target_only.errors.into_iter())));
    Ok(Some(model))
}

/// The log half-width of the 90% interval at each point: its predictive deviation, times a conformal
/// factor from the observations' held-out `errors`.
fn half_widths(
    all: &TrainParams,
    prior: &Prior,
    observations: &[Observation],
    posterior: &Posterior,
    errors: &[f64],
) -> Result<Vec<f64>, TrainError> {
    let posterior = if observations.len() > MAX_DEVIATION_ROWS {
        &Posterior::fit(all, &observations[..MAX_DEVIATION_ROWS])?
    } else {
        posterior
    };
    let mut scores = Vec::new();
    for (index, error) in errors.iter().enumerate() {
        let deviation = match posterior.leave_one_out.get(index) {
            Some(left_out) => left_out.deviation,
            None => posterior.deviation(&observations[index].point),
        };
        scores.push(error.abs() / deviation);
    }
    let factor = shrunk(conformal_quantile(&scores), scores.len() as f64, PRIOR_WIDTH_FACTOR, PRIOR_SAMPLES);
    Ok(prior.points.par_iter().with_min_len(256).map(|point| factor * posterior.deviation(point)).collect())
}

/// Each donor's id and weight. The weights sum to `total`.
fn donor_weights(
    params: &TrainParams,
    donors: &[&KernelModel],
    posterior: &Posterior,
    total: f64,
) -> Vec<(String, f32)> {
    let shifts = &posterior.donor_weights;
    let weight =
        |shift: &f64| (1.0 / donors.len() as f64 + shift * f64::from(params.transfer_prior.donor_std)).max(1e-6);
    let sum: f64 = shifts.iter().map(weight).sum();
    donors
        .iter()
        .zip(shifts)
        .map(|(donor, shift)| (donor.metadata.key.id(), (total * weight(shift) / sum) as f32))
        .collect()
}
