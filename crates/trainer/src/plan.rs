//! Picks the configurations whose measurement says most about all the others, by the design of `design.rs`.
//!
//! A candidate's importance is the width of the present model's interval there, or 1 if there is no model yet.

use crate::dataset::Dataset;
use crate::design::MAX_CANDIDATES;
use crate::design::MAX_GREEDY_ROWS;
use crate::design::{Design, Plan};
use crate::featuriser::Featuriser;
use crate::formula::MAX_EXPONENT;
use crate::formula::priors::SharedPrior;
use crate::params::TrainParams;
use crate::pipeline::fit_formula;
use crate::random::Stream;
use crate::steps;
use crate::trainer::Trainer;
use crate::transfer::covariance::{Covariance, PriorPoint};
use crate::transfer::donor;
use crate::transfer::prior::Prior;
use kernelcast_features::ColumnMap;
use kernelcast_model::Model;
use kernelcast_model::formula::Formula;
use kernelcast_model::{Basis, KernelModel};
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::mean;
use rand::seq::SliceRandom;
use std::sync::Arc;

/// Each variant has this many in that sample, however rare it is.
const MIN_PER_VARIANT: usize = 2;
/// Without donors, latencies are guessed from the terms, with this launch floor in milliseconds.
const GUESSED_FLOOR_MS: f64 = 0.01;
/// A generic op has no terms yet, so each unit of the product of its sizes is guessed to take this long.
const GUESSED_MS_PER_UNIT: f64 = 1e-9;
/// No guess for a generic op is longer, in milliseconds.
const MAX_GUESSED_MS: f64 = 1e4;

impl Trainer {
    /// Chooses up to `budget` of the candidates. `present` is the device's model so far, if it has one.
    pub fn plan(
        &self,
        candidates: &Sweep,
        budget: usize,
        donors: &[Arc<KernelModel>],
        present: Option<&Model>,
    ) -> Plan {
        let params = self.params();
        if candidates.is_log() {
            return steps::plan(params, candidates, budget, present.and_then(Model::as_step));
        }
        let can_answer = |model: &&KernelModel| donor::can_answer(model, &candidates.workload);
        let present = present.and_then(Model::as_kernel).map(Arc::as_ref).filter(can_answer);
        let mut donors: Vec<&KernelModel> = donors.iter().map(Arc::as_ref).filter(can_answer).collect();
        // Beside donors, the present model would make the rows where they are wrong look noisy, and not worth measuring.
        donors.extend(present.filter(|_| donors.is_empty()));
        let sweep = if donors.is_empty() { &with_guessed_latencies(params, candidates) } else { candidates };
        let prior = Prior::new(params, sweep, &donors);
        let widths = match present {
            Some(model) => relative_widths(model, candidates, &prior.data),
            None => vec![Some(1.0); prior.points.len()],
        };

        let (mut unmeasured, mut measured): (Vec<usize>, Vec<usize>) =
            (0..widths.len()).partition(|&point| widths[point].is_some());
        let mut rng = params.rng(Stream::Plan);
        unmeasured.shuffle(&mut rng);
        measured.shuffle(&mut rng);
        measured.truncate(MAX_GREEDY_ROWS);
        let unmeasured = every_variant_first(&prior.data, unmeasured);

        let weighed = &unmeasured[..unmeasured.len().min(MAX_CANDIDATES)];
        let mut design =
            design_of(params, weighed.iter().chain(&measured).map(|&point| &prior.points[point]).collect());
        for known in 0..measured.len() {
            design.condition_on(weighed.len() + known);
        }
        let importance: Vec<f32> = weighed.iter().map(|&point| widths[point].unwrap_or(0.0) as f32).collect();
        let greedy = design.choose(&importance, budget.min(MAX_GREEDY_ROWS));
        let mut chosen: Vec<usize> = greedy.into_iter().map(|index| weighed[index]).collect();
        let at_random: Vec<usize> =
            unmeasured.iter().copied().filter(|point| !chosen.contains(point)).take(budget - chosen.len()).collect();
        chosen.extend(at_random);

        let expected_ms: Vec<f64> = match present {
            Some(model) => {
                let predictions = donor::predict_all(candidates, &prior.data, &[model]);
                predictions.iter().map(|prediction| f64::from(prediction[0].log_ms).exp()).collect()
            }
            None => prior.data.latency_ms,
        };
        let configurations = candidates.configurations();
        Plan {
            rows: chosen.iter().map(|&point| configurations[point].rows[0]).collect(),
            distinct: configurations.len(),
            unmeasured: unmeasured.len(),
            chosen_ms: chosen.iter().map(|&point| expected_ms[point]).sum(),
            all_ms: expected_ms.iter().sum(),
        }
    }
}

/// Moves the first few points of each variant to the front, so that a rare one is among those that are weighed.
fn every_variant_first(data: &Dataset, points: Vec<usize>) -> Vec<usize> {
    let (mut front, mut back, mut seen) = (Vec::new(), Vec::new(), vec![0; data.variants.len()]);
    for point in points {
        let count = &mut seen[data.points.variant(point)];
        *count += 1;
        if *count <= MIN_PER_VARIANT { front.push(point) } else { back.push(point) }
    }
    [front, back].concat()
}

fn design_of(params: &TrainParams, points: Vec<&PriorPoint>) -> Design {
    let assumed = Covariance::for_planning(&params.plan, params.transfer_prior.smooth_rate);
    Design::new(vec![params.plan.noise_variance as f32; points.len()], |a, b| {
        assumed.between(points[a], points[b]) as f32
    })
}

/// For each candidate, the width of the model's interval over its mean width, or `None` if the model measured it.
fn relative_widths(model: &KernelModel, candidates: &Sweep, data: &Dataset) -> Vec<Option<f64>> {
    let columns = ColumnMap::new(model.workload(), &candidates.workload);
    let mut specialised = Vec::new();
    for variant in &data.variants {
        let keys = columns.map_categories(&variant.keys).zip(&model.metadata.categories);
        let keys = keys.map(|(key, seen)| key.unwrap_or(&seen.values[0].key).clone()).collect();
        specialised.push(model.specialise(model.encode(keys)));
    }
    let mut widths = Vec::new();
    for point in 0..data.count() {
        let sizes = donor::sizes_for(model, &columns, data.points.sizes(point));
        let prediction = model.predict(&specialised[data.points.variant(point)], &sizes);
        widths.push((prediction.basis != Basis::Measured).then(|| (prediction.high_ms / prediction.latency_ms).ln()));
    }
    let mean_width = mean(widths.iter().flatten().copied());
    widths.into_iter().map(|width| Some(width? / mean_width)).collect()
}

/// With nothing else to go by, latencies from the formula at its prior.
fn with_guessed_latencies(params: &TrainParams, candidates: &Sweep) -> Sweep {
    let (workload, mut guessed) = (&candidates.workload, candidates.clone());
    if workload.generic {
        for (index, row) in guessed.rows.iter_mut().enumerate() {
            let volume: f64 = workload.magnitudes(candidates.sizes(index)).iter().product();
            row.latency_ms = (GUESSED_FLOOR_MS + GUESSED_MS_PER_UNIT * volume).min(MAX_GUESSED_MS);
        }
        return guessed;
    }
    // The floor and the launch overhead get half each.
    let shared = SharedPrior::plain(&params.formula, workload, true, (GUESSED_FLOOR_MS / 2.0).ln()).mean;
    let data = Dataset::of_sweep(candidates);
    let (mut mean, _) = fit_formula(params, candidates, &data, crate::residual_models::Effort::Fold);
    mean.formula = Formula {
        shared: shared.into_iter().map(|parameter| parameter as f32).collect(),
        max_exponent: MAX_EXPONENT,
        ..Formula::default()
    };
    let featuriser = Featuriser::new(&mean, &data.variants);
    for (index, row) in guessed.rows.iter_mut().enumerate() {
        row.latency_ms = f64::from(featuriser.log_formula(row.variant as usize, candidates.sizes(index))).exp();
    }
    guessed
}
