//! Calibrates a step model's interval by blocked cross-validation: each stretch of time is predicted from the others.
//!
//! A held-out step's score is the least half-width for scatter that would cover it, in units of its regime's scale, and
//! negative if the step was faster than predicted.

use super::fit::{Fit, Noise, fit};
use super::log::{Form, Observation, phase_of};
use super::model::assemble;
use crate::params::{LEVEL, StepIntervalParams, TrainParams};
use kernelcast_model::step::{CompiledStep, StepModel};
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::mean;
use rayon::prelude::*;
use std::sync::Arc;

const PHASES: [&str; 2] = ["decode", "prefill"];
/// A step that is this many times off is a stall: no part of the interval, and named by `audit`.
pub(crate) const STALL_RATIO: f64 = 2.5;
/// Each phase of the log is cut into this many blocks of time, and each is held out once.
const FOLDS: usize = 5;
/// A phase's scores are mixed with those of all steps, as if with this many.
const POOLED_STEPS: f64 = 8.0;

struct HeldOut {
    phase: usize,
    weight: f64,
    score: f64,
    relative_error: f64,
}

pub(super) fn calibrate(
    params: &TrainParams,
    (sweep, form, steps): (&Sweep, &Form, &[Observation]),
    &Fit { scales, noise, .. }: &Fit,
    model: &mut StepModel,
) {
    let blocks = blocks_of_time(steps, FOLDS);
    let of_fold = |fold: usize| {
        let side = |is_held_out: bool| -> Vec<Observation> {
            let on_side = steps.iter().zip(&blocks).filter(|(_, block)| (**block == fold) == is_held_out);
            on_side.map(|(step, _)| step.clone()).collect()
        };
        score(params, sweep, (form, noise), &side(false), &side(true))
    };
    let held_out: Vec<HeldOut> = (0..FOLDS).into_par_iter().flat_map_iter(of_fold).collect();

    for (regime, regime_fit) in model.log.regimes.iter_mut().enumerate() {
        let [below, above] = quantiles(&params.step_interval, &held_out, phase_of(regime), noise);
        (regime_fit.noise_below, regime_fit.noise_above) =
            ((below * scales[regime]) as f32, (above * scales[regime]) as f32);
    }
    for (phase, name) in PHASES.into_iter().enumerate() {
        let error = mean(held_out.iter().filter(|step| step.phase == phase).map(|step| step.relative_error));
        model.metadata.cross_validation_errors.extend(error.is_finite().then(|| (name.to_owned(), error as f32)));
    }
}

/// Each step's block. A phase is cut by itself, so that every fold trains on both.
fn blocks_of_time(steps: &[Observation], folds: usize) -> Vec<usize> {
    let counts = [0, 1].map(|phase| steps.iter().filter(|step| step.phase() == phase).count());
    let (mut seen, mut blocks) = ([0; 2], Vec::new());
    for step in steps {
        blocks.push(seen[step.phase()] * folds / counts[step.phase()]);
        seen[step.phase()] += 1;
    }
    blocks
}

/// Leaves out the stalls.
fn score(
    params: &TrainParams,
    sweep: &Sweep,
    (form, noise): (&Form, Noise),
    kept: &[Observation],
    tested: &[Observation],
) -> Vec<HeldOut> {
    if kept.is_empty() || tested.is_empty() {
        return Vec::new();
    }
    let fit = fit(params, form, kept, noise);
    let (compiled, mut held_out) = (CompiledStep::new(Arc::new(assemble(params, sweep, form, kept, &fit))), Vec::new());
    for step in tested {
        let estimate = compiled.model.log.estimate(&compiled.point(sweep.sizes(step.row)));
        let residual = step.log_ms - f64::from(estimate.log_ms);
        if residual.abs() < STALL_RATIO.ln() {
            let uncovered = (residual * residual - f64::from(estimate.squared_width)).max(0.0).sqrt();
            let score = uncovered.copysign(residual) / fit.scales[step.regime];
            held_out.push(HeldOut {
                phase: step.phase(),
                weight: step.weight,
                score,
                relative_error: (-residual).exp_m1().abs(),
            });
        }
    }
    held_out
}

/// The half-widths below and above, in units of the scale.
fn quantiles(params: &StepIntervalParams, held_out: &[HeldOut], phase: usize, noise: Noise) -> [f64; 2] {
    let (share_below, prior_below) = match noise {
        Noise::Skewed => (params.share_below, params.prior_below),
        Noise::Symmetric => ((1.0 - LEVEL) / 2.0, params.prior_above),
    };
    let total: f64 = held_out.iter().map(|step| step.weight).sum();
    let weight_of = |held_out: &HeldOut| {
        held_out.weight * (f64::from(held_out.phase == phase) + POOLED_STEPS / total.max(POOLED_STEPS))
    };
    let mut scores: Vec<(f64, f64)> = held_out.iter().map(|step| (step.score, weight_of(step))).collect();
    // The scale of a few steps is itself uncertain, so the prior never outweighs their scores.
    let sides = [(-prior_below, share_below), (params.prior_above, 1.0 - LEVEL - share_below)];
    scores.extend(prior_scores(sides, params.prior_steps.min(total.max(1.0))));
    scores.sort_by(|a, b| a.0.total_cmp(&b.0));
    let count: f64 = scores.iter().map(|(_, weight)| weight).sum();
    let at = |share: f64| {
        let mut below = 0.0;
        let reached = scores.iter().find(|(_, weight)| {
            below += weight;
            below >= share * count
        });
        reached.map_or(0.0, |(score, _)| *score)
    };
    [-at(share_below), at(share_below + LEVEL)].map(|half_width| half_width.max(0.0))
}

/// Weighted scores that stand for the prior: evenly spaced quantiles of an exponential tail on each side. A side has its
/// half-width, and the share of steps outside that.
///
/// They are mixed with the log's own, so that a second mode which the log clearly has stays inside the interval.
fn prior_scores(sides: [(f64, f64); 2], total_weight: f64) -> impl Iterator<Item = (f64, f64)> {
    const SCORES_ON_A_SIDE: u32 = 100;
    let weight = total_weight / f64::from(2 * SCORES_ON_A_SIDE);
    sides.into_iter().flat_map(move |(half_width, share_outside)| {
        let tails = (0..SCORES_ON_A_SIDE).map(|index| (f64::from(index) + 0.5) / f64::from(SCORES_ON_A_SIDE));
        tails.map(move |tail| (half_width * tail.ln() / (2.0 * share_outside).ln(), weight))
    })
}
