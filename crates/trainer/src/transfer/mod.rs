//! A model for a new device, from other devices' models and few or no rows of its own.
//!
//! The donors and a Gaussian process give a latency for every configuration that the donors
//! measured. An ordinary model is then fitted to those stand-in rows, so the result needs no donor
//! to answer and is as fast as any other.

mod alone;
mod covariance;
mod donor;
mod ground;
mod plan;
mod posterior;
mod prior;
mod sheet_alone;
mod student;

pub use plan::{Plan, plan};
pub use sheet_alone::from_sheet_alone;

use self::alone::Alone;
use self::ground::STAND_IN;
use self::posterior::{Observation, Posterior};
use self::prior::{DONOR_SPREAD, Prior};
use self::student::{mark_stand_ins, student};
use crate::calibrate::conformal;
use crate::error::TrainError;
use crate::fit::formula;
use crate::fit::view::Viewer;
use crate::points::{Points, Shapes};
use crate::train::calibrated;
use kernelcast_features::Random;
use kernelcast_features::math::mean;
use kernelcast_predictor::parts::{Model, Support, Trend};
use kernelcast_sweep::{Configuration, Sweep};
use rayon::prelude::*;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// With more configurations than this, a sweep needs donors only for the categories that it lacks.
const MOST_HELPED: usize = 1000;
/// A deviation costs the square of the rows, so it is worked out from this many at most.
const MOST_FOR_DEVIATIONS: usize = 160;
/// The prior mean and deviation of the weight of a formula fitted to the new rows alone.
const OWN_FORMULA_SHARE: f64 = 0.25;
const OWN_FORMULA_SPREAD: f64 = 0.4;
const FOLDS: usize = 10;

/// `None` if the donors have nothing to add.
pub(crate) fn with_donors(
    sweep: &Sweep,
    own_configurations: &[Configuration],
    donors: &[Arc<Model>],
    stop: &AtomicBool,
) -> Result<Option<Model>, TrainError> {
    let donors: Vec<&Model> =
        donors.iter().map(Arc::as_ref).filter(|donor| donor::fits(donor, &sweep.workload)).collect();
    if donors.is_empty() {
        return Ok(None);
    }
    let ample = own_configurations.len() > MOST_HELPED;
    let mut ground = ground::with_stand_ins(sweep, &donors, ample);
    if ground.rows.len() == sweep.rows.len() {
        return Ok(None);
    }
    let configurations = ground.configurations();
    let measured: Vec<bool> =
        configurations.iter().map(|configuration| ground.rows[configuration.rows[0]].line != STAND_IN).collect();
    let (prior, observations, own) = observe(&ground, &configurations, &measured, &donors);

    let diverged = || TrainError::Diverged { part: "difference from the donors" };
    let posterior = Posterior::new(&observations).ok_or_else(diverged)?;
    let own: Vec<&Configuration> = own.iter().map(|&point| &configurations[point]).collect();
    // An ample sweep's stand-in rows are all in categories that it lacks, where it has no say.
    let alone = if ample { Alone::without_a_say(&posterior) } else { Alone::new(&ground, &own, &posterior, stop)? };
    let widths = half_widths(&prior, &observations, &posterior, &alone.errors).ok_or_else(diverged)?;
    let stand_in = |(point, belief)| alone.blend(&prior.points, point, posterior.log_ms(belief)).exp();
    let stand_ins: Vec<f64> = prior.beliefs.par_iter().enumerate().with_min_len(256).map(stand_in).collect();
    let mut support = vec![Support::Donors; ground.variants.len()];
    for ((configuration, &measured), latency_ms) in configurations.iter().zip(&measured).zip(stand_ins) {
        let row = &mut ground.rows[configuration.rows[0]];
        match measured {
            true => support[row.variant as usize] = if ample { Support::Own } else { Support::OwnAndDonors },
            false => row.latency_ms = latency_ms.clamp(1e-15, 1e15),
        }
    }

    let mut model = match ample {
        true => calibrated(&ground, &support.iter().map(|&support| support == Support::Own).collect::<Vec<_>>(), stop)?,
        false => student(&ground, mean(widths.iter().copied()), stop)?,
    };
    model.domain.support = support;
    mark_stand_ins(&mut model, &measured, &widths);
    model.card.sizes = Points::new(sweep, own_configurations).shapes.ranges(&sweep.workload);
    model.card.donors = weights(&donors, &posterior);
    model.card.donors.iter_mut().for_each(|(_, weight)| *weight *= 1.0 - alone.share as f32);
    model
        .card
        .inner_errors
        .push(("left out".to_owned(), mean(alone.errors.iter().map(|error| (-error).exp_m1().abs())) as f32));
    Ok(Some(model))
}

/// The prior over the ground, the measured rows under it, and which points those are.
///
/// A formula fitted to the new rows alone joins the donors, so that a bad donor can be outvoted.
/// Each row sees that formula as fitted without it, or the formula would seem better than it is.
fn observe(
    ground: &Sweep,
    configurations: &[Configuration],
    measured: &[bool],
    donors: &[&Model],
) -> (Prior, Vec<Observation>, Vec<usize>) {
    let mut prior = Prior::new(ground, donors);
    let own: Vec<usize> = (0..measured.len()).filter(|&point| measured[point]).collect();
    let mut own: Vec<usize> =
        Random::new(13).sample(own.len(), MOST_HELPED).into_iter().map(|index| own[index]).collect();
    Random::new(14).shuffle(&mut own);
    let fitted_without = |fold: usize| {
        let mut points =
            Points { shapes: Shapes::new(ground.workload.sizes.len()), latency_ms: Vec::new(), ..prior.points.clone() };
        for (_, &point) in own.iter().enumerate().filter(|(index, _)| index % FOLDS != fold) {
            points.shapes.push(prior.points.shapes.variants[point], prior.points.shapes.sizes(point));
            points.latency_ms.push(configurations[point].latency_ms);
        }
        Trend { formula: formula::fit(&prior.trend.workload, ground.sheet.as_ref(), &points), ..prior.trend.clone() }
    };
    let trends: Vec<Trend> = (0..=FOLDS).into_par_iter().map(fitted_without).collect();
    let viewers: Vec<Viewer> = trends.iter().map(|trend| Viewer::new(trend, &prior.points.settings)).collect();
    let mut folds = vec![FOLDS; measured.len()];
    own.iter().enumerate().for_each(|(index, &point)| folds[point] = index % FOLDS);

    for (point, belief) in prior.beliefs.iter_mut().enumerate() {
        let view = viewers[folds[point]].view(prior.points.shapes.variants[point], prior.points.shapes.sizes(point));
        let departure = f64::from(view.log_formula) - belief.log_ms;
        belief.log_ms += OWN_FORMULA_SHARE * departure;
        belief.slopes[0].push((OWN_FORMULA_SPREAD * departure) as f32);
    }
    let observations = own.iter().map(|&point| Observation {
        belief: prior.beliefs[point].clone(),
        log_ms: configurations[point].latency_ms.ln(),
    });
    let observations = observations.collect();
    (prior, observations, own)
}

/// The log half-width of the 90% interval at each point, calibrated on the rows left out one by one.
fn half_widths(prior: &Prior, observations: &[Observation], all: &Posterior, errors: &[f64]) -> Option<Vec<f64>> {
    let few = match observations.len() > MOST_FOR_DEVIATIONS {
        true => &Posterior::new(&observations[..MOST_FOR_DEVIATIONS])?,
        false => all,
    };
    let deviation = |index: usize| {
        few.left_out.get(index).map_or_else(|| few.deviation(&observations[index].belief), |left_out| left_out.1)
    };
    let scores: Vec<f64> = errors.iter().enumerate().map(|(index, error)| error.abs() / deviation(index)).collect();
    // A handful of rows cannot rule out the usual factor for normal errors.
    let trust = scores.len() as f64 / (scores.len() as f64 + 10.0);
    let factor = trust * conformal(&scores, 0.9) + (1.0 - trust) * 2.5;
    Some(prior.beliefs.par_iter().with_min_len(256).map(|belief| factor * few.deviation(belief)).collect())
}

/// Each donor's share among the donors.
fn weights(donors: &[&Model], posterior: &Posterior) -> Vec<(String, f32)> {
    let moved = |donor: usize| posterior.slopes[0][donor] * f64::from(DONOR_SPREAD);
    let shares: Vec<f64> =
        (0..donors.len()).map(|donor| (1.0 / donors.len() as f64 + moved(donor)).max(1e-6)).collect();
    donors
        .iter()
        .zip(&shares)
        .map(|(donor, share)| (donor.card.key.id(), (share / shares.iter().sum::<f64>()) as f32))
        .collect()
}
