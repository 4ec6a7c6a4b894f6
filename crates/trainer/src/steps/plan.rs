//! Picks the steps to measure. Their covariance is that of the formula's weights, carried to each step, plus a smooth
//! part for what the formula lacks.

use super::fit::{Noise, fit};
use super::log::Form;
use super::model::assemble;
use crate::design::MAX_CANDIDATES;
use crate::design::MAX_GREEDY_ROWS;
use crate::design::{Design, Plan};
use crate::params::TrainParams;
use crate::random::Stream;
use kernelcast_model::step::{CompiledStep, StepModel, StepPoint, squared_distance};
use kernelcast_sweep::Sweep;
use rand::seq::SliceRandom;
use std::sync::Arc;

/// With no `present` model, it goes by the prior.
pub(crate) fn plan(params: &TrainParams, candidates: &Sweep, budget: usize, present: Option<&Arc<StepModel>>) -> Plan {
    let form = Form::usual(candidates);
    let prior = || Arc::new(assemble(params, candidates, &form, &[], &fit(params, &form, &[], Noise::Skewed)));
    let compiled = CompiledStep::new(present.cloned().unwrap_or_else(prior));
    let (log, point) = (&compiled.model.log, |row: &usize| compiled.point(candidates.sizes(*row)));

    let distinct: Vec<usize> = candidates.configurations().iter().map(|configuration| configuration.rows[0]).collect();
    let mut open = distinct.clone();
    open.retain(|&row| log.landmarks.iter().all(|landmark| landmark.sizes != candidates.sizes(row)));
    open.shuffle(&mut params.rng(Stream::Plan));
    let points: Vec<StepPoint> = open.iter().take(MAX_CANDIDATES).map(point).collect();

    let smooth_variance = log.width_per_distance.powi(2);
    let mut design = Design::new(vec![params.plan.noise_variance as f32; points.len()], |a, b| {
        let (a, b) = (&points[a], &points[b]);
        let of_weights =
            if a.regime == b.regime { log.regimes[a.regime].covariance_of(&a.shares, &b.shares) } else { 0.0 };
        of_weights + smooth_variance * (-0.5 * squared_distance(&a.position, &b.position)).exp()
    });
    let greedy = design.choose(&vec![1.0; points.len()], budget.min(MAX_GREEDY_ROWS));
    let at_random = (0..open.len()).filter(|index| !greedy.contains(index));
    let rows: Vec<usize> = greedy.iter().copied().chain(at_random).take(budget).map(|index| open[index]).collect();

    let total_ms = |rows: &[usize]| rows.iter().map(|row| f64::from(point(row).log_ms).exp()).sum();
    Plan {
        distinct: distinct.len(),
        unmeasured: open.len(),
        chosen_ms: total_ms(&rows),
        all_ms: total_ms(&distinct),
        rows,
    }
}
