//! Scores a model of engine steps. Steps that follow each other are nearly the same, so a log is split by time.

use super::evaluation::{Evaluation, IN_TRAINING, Scored};
use super::scorer::{ScoredRow, Scorer};
use super::step_errors::PhaseErrors;
use crate::error::Error;
use kernelcast_features::step::Sums;
use kernelcast_model::step::{Landmark, StepModel};
use kernelcast_sweep::Sweep;
use kernelcast_trainer::{TrainError, Trainer};
use std::ops::Range;

/// The splits of a log: its held-out steps with only decodes, and those with a prefill.
const PHASES: [&str; 2] = ["decode", "prefill"];

/// Trains on the earlier half of each phase's steps, and scores on the later. A log's prefills may all come early.
pub(super) fn on_later_half(trainer: &Trainer, log: &Sweep) -> Result<Evaluation, Error> {
    let (found, mut earlier, mut later) = (log.rows.len(), Vec::new(), Vec::new());
    for has_prefill in [false, true] {
        let rows: Vec<usize> =
            (0..found).filter(|&row| Sums::of_sizes(log.sizes(row)).has_prefill() == has_prefill).collect();
        let (first, second) = rows.split_at(rows.len().div_ceil(2));
        earlier.extend_from_slice(first);
        later.extend_from_slice(second);
    }
    earlier.sort_unstable();
    let scorer = Scorer::train(trainer, &log.subset(earlier), &[], log).map_err(|error| match error {
        Error::Train { model, error: TrainError::TooFewSteps { .. } } => Error::TooFewStepsToSplit { model, found },
        other => other,
    })?;
    Ok(by_phase(&scorer, log.key.id(), scorer.score(later), Vec::new()))
}

/// Scores a trained model on a log. The stretch that it was trained on is scored apart.
pub(super) fn with_step_model(scorer: &Scorer, model: &StepModel) -> Evaluation {
    let seen = trained_on(model, scorer.sweep);
    let unseen = scorer.score((0..scorer.sweep.rows.len()).filter(|row| !seen.contains(row)));
    Evaluation {
        rows_in_training_data: Some(seen.len()),
        ..by_phase(scorer, model.metadata.key.id(), unseen, scorer.score(seen))
    }
}

fn by_phase(scorer: &Scorer, model_id: String, unseen: Vec<ScoredRow>, seen: Vec<ScoredRow>) -> Evaluation {
    let log = scorer.sweep;
    let (decode, prefill) = unseen.into_iter().partition(|scored| !Sums::of_sizes(log.sizes(scored.row)).has_prefill());
    let mut splits: Vec<Scored> = PHASES.into_iter().zip([decode, prefill]).collect();
    let phases = splits
        .iter()
        .filter(|(_, rows)| !rows.is_empty())
        .map(|(phase, rows)| PhaseErrors::new(phase, scorer, rows))
        .collect();
    splits.extend((!seen.is_empty()).then_some((IN_TRAINING, seen)));
    Evaluation { phases, ..Evaluation::new(log, model_id, &splits, |_| true) }
}

/// The rows from the first of the model's landmarks to the last. Its first and last training steps are landmarks.
fn trained_on(model: &StepModel, log: &Sweep) -> Range<usize> {
    let find = |landmark: &Landmark| {
        (0..log.rows.len())
            .find(|&row| log.rows[row].latency_ms == landmark.latency_ms && log.sizes(row) == landmark.sizes)
    };
    let rows: Vec<usize> = model.log.landmarks.iter().filter_map(find).collect();
    rows.iter().min().zip(rows.iter().max()).map_or(0..0, |(&first, &last)| first..last + 1)
}
