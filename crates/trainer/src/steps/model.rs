//! Turns a fit of the formula into a corrected model, whose interval lacks only the steps' own scatter.

use super::correction::{self, fit_correction};
use super::fit::Fit;
use super::landmarks;
use super::log::{Form, Observation, phase_of};
use crate::params::{PRIOR_LEVEL_FACTORS, TrainParams};
use crate::prior_interval::MAX_HALF_WIDTH;
use crate::steps::fit::OVERLAP_EXPONENT;
use kernelcast_features::Workload;
use kernelcast_features::device::DataSheet;
use kernelcast_features::ops::engine_step::{Certainty, RANGES, REGIMES};
use kernelcast_features::step::{PromptVariance, TYPICAL_UNEVENNESS, UnstatedVariances};
use kernelcast_model::formula::{Formula, GLOBAL_PARAMETERS, LAUNCH_EXPONENT, LOG_FLOOR, LOG_OVERHEAD};
use kernelcast_model::interval::LevelFactor;
use kernelcast_model::step::{CoveredRange, RegimeFit, StepLog, StepModel};
use kernelcast_model::{MeanFunction, Metadata, SheetSource, SizeRange};
use kernelcast_sweep::Sweep;

/// The fixed time is a term here, so the formula's own floor must be nothing.
const LOG_OF_NO_TIME: f32 = -40.0;
/// An answer more than this many times outside the log gets the note `untested_distance`.
const TESTED_DISTANCE: f32 = 4.0;

pub(super) fn assemble(
    params: &TrainParams,
    sweep: &Sweep,
    form: &Form,
    steps: &[Observation],
    fit: &Fit,
) -> StepModel {
    let (workload, interval, width) = (&form.workload, &params.step_interval, form.terms() + 1);
    let regime_fit = |regime: usize| {
        let cell = |cell: usize| fit.covariance[(regime * width + cell / width, regime * width + cell % width)] as f32;
        let ranges = covered_ranges(workload, sweep, steps, phase_of(regime));
        let mut covariance: Vec<f32> = (0..width * width).map(cell).collect();
        if let Some(term) = form.certainties.iter().position(|&certainty| certainty == Certainty::Unevenness) {
            covariance[term * width + term] += interval.unevenness_std.powi(2);
        }
        RegimeFit { covariance, ranges, ..RegimeFit::default() }
    };
    let size_range = |size: usize| {
        let [low, high] = extremes(steps.iter().map(|step| sweep.sizes(step.row)[size])).unwrap_or_default();
        SizeRange { column: workload.sizes[size].name.clone(), low, high }
    };
    let mut landmarks = landmarks::choose(sweep, steps, workload.derived_features.len());
    let parameters = fit_correction(params, (form, steps), fit, &mut landmarks);
    // The scatter of a log without variances has its uneven steps in it already.
    let unstated = UnstatedVariances::among(|name| sweep.roles.columns.iter().any(|(column, _)| column == name));
    StepModel {
        metadata: Metadata { sizes: (0..workload.sizes.len()).map(size_range).collect(), ..Metadata::default() },
        mean: MeanFunction {
            workload: workload.clone(),
            sheet: sweep.sheet.unwrap_or(DataSheet::TYPICAL),
            sheet_source: if sweep.sheet.is_some() { SheetSource::Known } else { SheetSource::Guessed },
            formula: formula(form.terms(), &parameters),
            residual: Default::default(),
        },
        measured_regimes: steps.iter().fold(0, |regimes, step| regimes | 1 << step.regime),
        levels: PRIOR_LEVEL_FACTORS.map(|(level, factor)| LevelFactor { level, factor: factor as f32 }).into(),
        tested_distance: TESTED_DISTANCE,
        max_half_width: MAX_HALF_WIDTH,
        log: StepLog {
            landmarks,
            regimes: (0..REGIMES).map(regime_fit).collect(),
            weight_factor: interval.weight_factor,
            width_per_distance: interval.width_per_distance,
            min_width: interval.min_width,
            correction: correction::covariance(&params.step_correction),
            prompt_variance: PromptVariance::WholePrompts,
            unstated_unevenness: if unstated == UnstatedVariances::default() { TYPICAL_UNEVENNESS } else { 0.0 },
        },
    }
}

/// The host's time takes the place of a kernel's launch overhead.
fn formula(terms: usize, parameters: &[f64]) -> Formula {
    let exponent = f64::from(OVERLAP_EXPONENT);
    let mut shared = vec![0.0; terms + GLOBAL_PARAMETERS];
    shared[terms + LOG_FLOOR] = LOG_OF_NO_TIME;
    shared[terms + LAUNCH_EXPONENT] = (exponent - 1.0).ln() as f32;
    let mut by_regime = Vec::new();
    for of_regime in parameters.chunks(terms + 1) {
        let mut offsets: Vec<f32> = of_regime[..terms].iter().map(|&log| log as f32).collect();
        offsets.resize(shared.len(), 0.0);
        offsets[terms + LOG_OVERHEAD] = of_regime[terms] as f32;
        by_regime.push(offsets);
    }
    Formula { shared, by_regime, max_exponent: exponent, ..Formula::default() }
}

/// Empty if the log has no step of this phase.
fn covered_ranges(workload: &Workload, sweep: &Sweep, steps: &[Observation], phase: usize) -> Vec<CoveredRange> {
    let mut covered = Vec::new();
    for range in RANGES[phase] {
        let index = |name: &str| workload.size_index(name).unwrap_or(0) as u16;
        let unbounded = CoveredRange {
            size: index(range.size),
            per: range.per.map(index),
            offset: range.offset,
            low: 0.0,
            high: 0.0,
        };
        let values =
            steps.iter().filter(|step| step.phase() == phase).map(|step| unbounded.value(sweep.sizes(step.row)));
        if let Some([low, high]) = extremes(values) {
            covered.push(CoveredRange { low: if range.has_lower_end { low } else { 0.0 }, high, ..unbounded });
        }
    }
    covered
}

fn extremes(values: impl Iterator<Item = f64>) -> Option<[f64; 2]> {
    values.map(|value| [value; 2]).reduce(|[low, high], [value, _]| [low.min(value), high.max(value)])
}
