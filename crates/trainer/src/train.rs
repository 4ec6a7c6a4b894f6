//! From a sweep to a finished model.

use crate::calibrate::{self, Trial};
use crate::error::TrainError;
use crate::fit::{Effort, Learnt};
use crate::points::Points;
use crate::{kernel_choice, transfer};
use kernelcast_features::Random;
use kernelcast_predictor::parts::{Card, Model};
use kernelcast_sweep::{Configuration, Sweep};
use rayon::prelude::*;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub const FEWEST_CONFIGURATIONS: usize = 8;
/// Part of every fingerprint. Raise it when training changes, so that old models are retrained.
const RECIPE: u64 = 2;

/// Trains and calibrates on all cores, leaning on any `donors`: the same op's models from other
/// devices or versions. Setting `stop` ends it early, with an error.
pub fn train(sweep: &Sweep, donors: &[Arc<Model>], stop: &AtomicBool) -> Result<Model, TrainError> {
    let timed = timed_rows(sweep);
    let configurations = timed.configurations();
    if configurations.len() < FEWEST_CONFIGURATIONS {
        return Err(TrainError::TooFew { found: configurations.len() });
    }
    let mut model = match transfer::with_donors(&timed, &configurations, donors, stop)? {
        Some(model) => model,
        None => calibrated(&timed, &vec![true; timed.variants.len()], stop)?,
    };
    model.card.fingerprint = fingerprint(sweep, donors);
    finish(model, sweep, &timed, &configurations)
}

/// Fits a sweep, and calibrates on the rows of the variants that were `measured`.
pub(crate) fn calibrated(timed: &Sweep, measured: &[bool], stop: &AtomicBool) -> Result<Model, TrainError> {
    let own = timed.subset((0..timed.rows.len()).filter(|&row| measured[timed.rows[row].variant as usize]));
    let configurations = own.configurations();
    let splits = calibrate::inner_splits(&own, &Points::new(&own, &configurations));
    let try_all = || {
        splits
            .par_iter()
            .map(|held| calibrate::trials(&own, &configurations, held, stop))
            .collect::<Result<Vec<_>, _>>()
    };
    let (learnt, trials) = rayon::join(|| Learnt::new(timed, Effort::Full, stop), try_all);
    let (mut learnt, trials): (Learnt, Vec<Trial>) = (learnt?, trials?.into_iter().flatten().collect());

    learnt.trend.tree_share = calibrate::tree_share(&trials);
    let mut model = learnt.into_model();
    model.calibration = calibrate::calibration(&trials, model.calibration.typical_spread);
    model.card.inner_errors = calibrate::inner_errors(&trials);
    Ok(model)
}

/// The sweep without its rows of zero latency.
pub(crate) fn timed_rows(sweep: &Sweep) -> Sweep {
    sweep.subset((0..sweep.rows.len()).filter(|&row| sweep.rows[row].latency_ms > 0.0))
}

/// Adds what the sweep itself says to a calibrated model, and checks the result.
fn finish(
    mut model: Model,
    sweep: &Sweep,
    timed: &Sweep,
    configurations: &[Configuration],
) -> Result<Model, TrainError> {
    model.domain.kernels = kernel_choice::kernels(sweep, &model)?;
    model.domain.no_cost = kernel_choice::no_cost(sweep, &model)?;
    model.calibration.measured = repeat_factor(&model, timed, configurations).unwrap_or(model.calibration.measured);
    model.card = Card {
        key: sweep.key.clone(),
        summary: sweep.summary.clone(),
        op_names: sweep.op_names.clone(),
        aliases: sweep.workload.aliases.iter().map(|alias| alias.name.clone()).collect(),
        rows: timed.rows.len() as u64,
        configurations: configurations.len() as u64,
        noise: timed.noise(configurations).map(|noise| noise as f32),
        ..model.card
    };
    model.unsound_part().map_or(Ok(model), |part| Err(TrainError::Diverged { part }))
}

/// The multiple of the local spread within which 90% of repeats agree, if there are enough to tell.
fn repeat_factor(model: &Model, timed: &Sweep, configurations: &[Configuration]) -> Option<f32> {
    const FEWEST_REPEATS: usize = 20;
    let bounds: Vec<_> =
        (0..timed.variants.len()).map(|variant| model.bind(model.setting(timed.keys_of(variant)))).collect();
    let score = |configuration: &Configuration| {
        let row = configuration.rows[0];
        let gap = timed.gap(configuration).filter(|&gap| gap > 0.0)?;
        Some(
            gap.ln_1p() / f64::from(model.answer(&bounds[timed.rows[row].variant as usize], timed.sizes(row)).1.spread),
        )
    };
    let scores: Vec<f64> = configurations.iter().filter_map(score).collect();
    (scores.len() >= FEWEST_REPEATS).then(|| calibrate::conformal(&scores, 0.9) as f32)
}

/// Changes with the rows, the columns, the data sheet and the donors, but not with the rows' order.
pub fn fingerprint(sweep: &Sweep, donors: &[Arc<Model>]) -> u64 {
    let mix = |hash: u64, word: u64| Random::new(hash ^ word).bits();
    let text = |hash: u64, text: &str| mix(text.bytes().map(u64::from).fold(hash, mix), u64::MAX);
    let variants: Vec<u64> = (0..sweep.variants.len())
        .map(|variant| sweep.levels_of(variant).fold(0, |hash, level| text(hash, &level.key)))
        .collect();
    let rows = sweep.rows.iter().enumerate().map(|(index, row)| {
        sweep
            .sizes(index)
            .iter()
            .chain([&row.latency_ms])
            .map(|number| number.to_bits())
            .fold(variants[row.variant as usize], mix)
    });
    let columns = sweep
        .workload
        .sizes
        .iter()
        .map(|size| &size.name)
        .chain(sweep.workload.categories.iter().map(|category| &category.name));
    let settings = columns.chain(&sweep.op_names).fold(RECIPE, |hash, name| text(hash, name));
    let sheet = sweep.sheet.iter().flat_map(|sheet| {
        [sheet.memory_bytes_per_s, sheet.link_bytes_per_s, sheet.multiprocessors].into_iter().chain(sheet.flops_per_s)
    });
    sheet
        .map(f64::to_bits)
        .chain(donors.iter().map(|donor| donor.card.fingerprint))
        .chain([rows.fold(0, u64::wrapping_add)])
        .fold(settings, mix)
}
