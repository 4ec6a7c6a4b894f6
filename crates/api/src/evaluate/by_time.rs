//! Scores a model of engine steps. Steps that follow each other are nearly the same, so a log is split by time.

use super::evaluation::{Evaluation, IN_TRAINING};
use super::score::by_distance;
use super::scorer::{ScoredRow, Scorer};
use super::splits::DISTANCES;
use crate::error::Error;
use kernelcast_features::step::Sums;
use kernelcast_model::Model;
use kernelcast_model::steps::Landmark;
use kernelcast_predictor::Models;
use kernelcast_sweep::Sweep;
use kernelcast_trainer::random::Stream;
use kernelcast_trainer::{TrainError, Trainer};
use std::ops::Range;

/// The splits of a log: its held-out steps with only decodes, and those with a prefill.
pub const PHASES: [&str; 2] = ["decode", "prefill"];

/// Trains on the earlier half of each phase's steps, and scores on the later. A log's prefills may all come early.
pub(super) fn on_later_half(trainer: &Trainer, log: &Sweep) -> Result<Evaluation, Error> {
    let (found, mut earlier, mut later) = (log.rows.len(), Vec::new(), Vec::new());
    for has_prefill in [false, true] {
        let rows: Vec<usize> = (0..found).filter(|&row| Sums::has_prefill(log.sizes(row)) == has_prefill).collect();
        let (first, second) = rows.split_at(rows.len().div_ceil(2));
        earlier.extend_from_slice(first);
        later.extend_from_slice(second);
    }
    earlier.sort_unstable();
    let scorer = Scorer::train(trainer, &log.subset(earlier), &[], log).map_err(|error| match error {
        Error::Train { model, error: TrainError::TooFewSteps { .. } } => Error::TooFewStepsToSplit { model, found },
        other => other,
    })?;
    Ok(of_held_out(trainer, log, log.key.id(), scorer.score(later)))
}

/// Scores one of `models` on a log. The stretch that it was trained on is scored apart.
pub(super) fn with_step_model(
    trainer: &Trainer,
    log: &Sweep,
    models: &Models,
    model: &Model,
) -> Result<Evaluation, Error> {
    let (scorer, seen) = (Scorer::new(models, model, log)?, trained_on(model, log));
    let unseen = scorer.score((0..log.rows.len()).filter(|row| !seen.contains(row)));
    let mut evaluation = of_held_out(trainer, log, model.metadata.key.id(), unseen);
    evaluation.rows_in_training_data = Some(seen.len());
    if !seen.is_empty() {
        evaluation.add_split(IN_TRAINING, log, &scorer.score(seen));
    }
    Ok(evaluation)
}

fn of_held_out(trainer: &Trainer, log: &Sweep, model_id: String, rows: Vec<ScoredRow>) -> Evaluation {
    let mut evaluation = Evaluation::new(log, model_id, &[], trainer.params().rng(Stream::Evaluation));
    evaluation.distances = by_distance(&rows, &DISTANCES);
    let (decode, prefill): (Vec<_>, Vec<_>) = rows.into_iter().partition(|own| !Sums::has_prefill(log.sizes(own.row)));
    for (phase, rows) in PHASES.into_iter().zip([decode, prefill]) {
        if rows.is_empty() {
            evaluation.untested.push(phase.to_owned());
        } else {
            evaluation.add_split(phase, log, &rows);
        }
    }
    evaluation
}

/// The rows from the first of the model's landmarks to the last. Its first and last training steps are landmarks.
fn trained_on(model: &Model, log: &Sweep) -> Range<usize> {
    let landmarks = model.steps.as_ref().map_or(&[][..], |own| &own.landmarks);
    let find = |own: &Landmark| {
        (0..log.rows.len()).find(|&row| log.rows[row].latency_ms == own.latency_ms && log.sizes(row) == own.sizes)
    };
    let rows: Vec<usize> = landmarks.iter().filter_map(find).collect();
    rows.iter().min().zip(rows.iter().max()).map_or(0..0, |(&first, &last)| first..last + 1)
}
