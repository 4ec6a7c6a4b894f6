//! The two ways to get held-out rows of a kernel's sweep: train on part of it, or take a trained model.

use super::error_map::ErrorMap;
use super::evaluation::{Evaluation, HELD_OUT, IN_TRAINING, Scored};
use super::scorer::{ScoredRow, Scorer};
use super::staleness::staleness;
use crate::error::Error;
use kernelcast_model::KernelModel;
use kernelcast_sweep::Sweep;
use kernelcast_trainer::splits::{BEYOND_DISTANCE, DISTANCE_SLACK, Fold, Split};
use kernelcast_trainer::{Dataset, TrainError, Trainer};
use rayon::prelude::*;
use std::sync::Arc;

/// Trains and scores on the `wanted` splits, and calls `on_fit` once for each split that there is. It also returns the
/// scored rows of `beyond`.
pub(super) fn on_splits(
    trainer: &Trainer,
    sweep: &Sweep,
    donors: &[Arc<KernelModel>],
    wanted: &[Split],
    on_fit: &(dyn Fn() + Sync),
) -> Result<(Evaluation, Vec<ScoredRow>), Error> {
    let (params, configurations) = (trainer.params(), sweep.configurations());
    let points = Dataset::new(sweep, &configurations).points;
    // The errors by distance come with `beyond`, and need the fit of `far`.
    let is_needed = |split: Split| wanted.contains(&split) || (split == Split::Far && wanted.contains(&Split::Beyond));
    let run = |&split: &Split| -> Result<Scored, Error> {
        let mut rows = Vec::new();
        if is_needed(split) {
            let fold = Fold::new(&configurations, &split.held_out(params, &points, &sweep.workload));
            rows = test(trainer, sweep, donors, fold)?;
        }
        if split == Split::Far {
            rows.retain(|row| row.answer.is_none_or(|answer| answer.distance > BEYOND_DISTANCE * DISTANCE_SLACK));
        }
        on_fit();
        Ok((split.name(), rows))
    };
    let mut scored = Split::ALL.par_iter().with_max_len(1).map(run).collect::<Result<Vec<_>, Error>>()?;
    let (beyond, far) = (scored[Split::Beyond as usize].1.clone(), scored[Split::Far as usize].1.clone());
    scored.retain(|(name, _)| wanted.iter().any(|split| split.name() == *name));
    if scored.iter().all(|(_, rows)| rows.is_empty()) {
        let (found, needed) = (configurations.len(), kernelcast_trainer::MIN_CONFIGURATIONS);
        return Err(Error::TooFewToSplit { model: sweep.key.id(), found, needed });
    }
    // The others thin the grid, or cut a hole in it, and so put rows outside that the full model has inside.
    let asks_like_a_user =
        |split: &str| [Split::Gap, Split::Beyond, Split::Far, Split::Batch].iter().any(|known| known.name() == split);
    let mut evaluation = Evaluation::new(sweep, sweep.key.id(), &scored, asks_like_a_user);
    if !wanted.contains(&Split::Far) {
        evaluation.add_distances(&far);
    }
    Ok((evaluation, beyond))
}

/// No rows if either side has too few.
fn test(trainer: &Trainer, sweep: &Sweep, donors: &[Arc<KernelModel>], fold: Fold) -> Result<Vec<ScoredRow>, Error> {
    if fold.held_out.is_empty() {
        return Ok(Vec::new());
    }
    match Scorer::train(trainer, &sweep.subset(fold.kept), donors, sweep) {
        Ok(scorer) => Ok(scorer.score(fold.held_out)),
        Err(Error::Train { error: TrainError::TooFew { .. }, .. }) => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

/// Scores a trained model on all the sweep's rows. Rows that it was trained on are scored apart.
pub(super) fn with_model(scorer: &Scorer, model_id: String) -> Evaluation {
    let all = scorer.score(0..scorer.sweep.rows.len());
    let (seen, unseen): (Vec<_>, Vec<_>) = all.iter().cloned().partition(ScoredRow::is_in_training);
    let (rows_in_training_data, verdict) = (Some(seen.len()), staleness(scorer.sweep, &seen));
    let mut splits = vec![(HELD_OUT, unseen), (IN_TRAINING, seen)];
    splits.retain(|(_, rows)| !rows.is_empty());
    let mut evaluation =
        Evaluation { rows_in_training_data, ..Evaluation::new(scorer.sweep, model_id, &splits, |_| true) };
    if !verdict.is_empty() {
        // The rows that it was trained on then show where it is wrong.
        (evaluation.is_stale, evaluation.verdict) = (true, verdict);
        evaluation.errors = ErrorMap::new(scorer.sweep, &all);
    }
    evaluation
}
