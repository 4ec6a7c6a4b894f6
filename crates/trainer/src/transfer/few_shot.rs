//! The stages of training with donors and some rows of the new device.

use super::covariance::DONOR_PART;
use super::distil::{distil, mark_pseudo_labels};
use super::posterior::{Observation, Posterior};
use super::prior::Prior;
use super::support_set;
use super::target_only::TargetOnly;
use crate::calibration::{conformal_quantile, fit_calibrated, mean_relative_error};
use crate::dataset::{Dataset, Points};
use crate::error::TrainError;
use crate::featuriser::Featuriser;
use crate::formula;
use crate::params::TrainParams;
use crate::random::Stream;
use crate::trainer::Trainer;
use kernelcast_model::{KernelModel, MeanFunction, Support};
use kernelcast_sweep::stats::shrunk;
use kernelcast_sweep::{Configuration, Sweep};
use rand::seq::SliceRandom;
use rayon::prelude::*;

/// `None` if the donors have nothing to add.
pub(super) fn fit(
    trainer: &Trainer,
    sweep: &Sweep,
    own_configurations: &[Configuration],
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
    let is_measured: Vec<bool> =
        configurations.iter().map(|own| support_set::is_measured(&support.rows[own.rows[0]])).collect();
    let mut observed: Vec<usize> = (0..configurations.len()).filter(|&index| is_measured[index]).collect();
    observed.shuffle(&mut params.rng(Stream::Observations));
    observed.truncate(params.transfer.max_rows);

    // 2. The prior is the donors' mean, moved toward a formula that is fitted to the new rows.
    let mut prior = Prior::new(params, &support, donors);
    add_own_formula(params, &mut prior, &support, &configurations, &observed);

    // 3. Fit a Gaussian process to the new rows' differences from that.
    let observe = |&index: &usize| Observation {
        point: prior.points[index].clone(),
        log_ms: configurations[index].latency_ms.ln(),
    };
    let observations: Vec<Observation> = observed.iter().map(observe).collect();
    let posterior = Posterior::fit(params, &observations)?;

    // 4. Blend in the target-only model. It knows nothing of the categories that a full sweep lacks.
    let errors: Vec<f64> = posterior.leave_one_out.iter().map(|own| own.error).collect();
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
    mark_pseudo_labels(&params.transfer, &mut model, &is_measured, &half_widths);
    let metadata = &mut model.metadata;
    metadata.sizes = Dataset::new(sweep, own_configurations).points.ranges(&sweep.workload);
    metadata.donors = donor_weights(params, donors, &posterior, 1.0 - target_only.weight);
    metadata.cross_validation_errors.push(("left out".to_owned(), mean_relative_error(target_only.errors.into_iter())));
    Ok(Some(model))
}

/// Makes a formula that is fitted to the `observed` configurations one more donor. Each of those sees it
/// as fitted without its own fold.
fn add_own_formula(
    params: &TrainParams,
    prior: &mut Prior,
    support: &Sweep,
    configurations: &[Configuration],
    observed: &[usize],
) {
    // The fit after the last fold holds nothing out.
    let (folds, all) = (params.transfer.own_formula_folds, &prior.data);
    let fit_without = |fold: usize| {
        let mut data = Dataset {
            points: Points::new(support.workload.sizes.len()),
            latency_ms: Vec::new(),
            categories: all.categories.clone(),
            variants: all.variants.clone(),
        };
        for (_, &index) in observed.iter().enumerate().filter(|(rank, _)| rank % folds != fold) {
            data.points.push(all.points.variants[index], all.points.sizes(index));
            data.latency_ms.push(configurations[index].latency_ms);
        }
        MeanFunction { formula: formula::fit(params, support, &prior.mean.workload, &data), ..prior.mean.clone() }
    };
    let means: Vec<MeanFunction> = (0..=folds).into_par_iter().map(fit_without).collect();
    let featurisers: Vec<Featuriser> = means.iter().map(|mean| Featuriser::new(mean, &all.variants)).collect();
    let mut fold_of = vec![folds; configurations.len()];
    for (rank, &index) in observed.iter().enumerate() {
        fold_of[index] = rank % folds;
    }

    for (index, point) in prior.points.iter_mut().enumerate() {
        let log_formula = featurisers[fold_of[index]].log_formula(all.points.variant(index), all.points.sizes(index));
        let departure = f64::from(log_formula) - point.log_ms;
        point.log_ms += params.transfer.own_formula_weight * departure;
        point.linear[DONOR_PART].push((params.transfer.own_formula_std * departure) as f32);
    }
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
    let params = &all.transfer;
    let posterior = if observations.len() > params.max_deviation_rows {
        &Posterior::fit(all, &observations[..params.max_deviation_rows])?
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
    let factor =
        shrunk(conformal_quantile(&scores), scores.len() as f64, params.prior_width_factor, params.prior_samples);
    Ok(prior.points.par_iter().with_min_len(256).map(|point| factor * posterior.deviation(point)).collect())
}

/// Each donor's id and weight. The weights sum to `total`.
fn donor_weights(
    params: &TrainParams,
    donors: &[&KernelModel],
    posterior: &Posterior,
    total: f64,
) -> Vec<(String, f32)> {
    let shifts = &posterior.linear_weights[DONOR_PART][..donors.len()];
    let weight =
        |shift: &f64| (1.0 / donors.len() as f64 + shift * f64::from(params.transfer_prior.donor_std)).max(1e-6);
    let sum: f64 = shifts.iter().map(weight).sum();
    donors
        .iter()
        .zip(shifts)
        .map(|(donor, shift)| (donor.metadata.key.id(), (total * weight(shift) / sum) as f32))
        .collect()
}
