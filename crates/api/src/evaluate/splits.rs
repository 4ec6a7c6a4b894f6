//! The two ways to get held-out rows: train on part of a sweep, or take a trained model.

use super::evaluation::{Evaluation, HELD_OUT, IN_TRAINING};
use super::score::by_distance;
use super::scorer::{ScoredRow, Scorer};
use crate::error::Error;
use kernelcast_model::Model;
use kernelcast_predictor::Models;
use kernelcast_sweep::Sweep;
use kernelcast_trainer::random::Stream;
use kernelcast_trainer::splits::{BEYOND_DISTANCE, DISTANCE_SLACK, Fold, Split};
use kernelcast_trainer::{Dataset, TrainError, Trainer};
use rayon::prelude::*;

/// How many times past the data the errors are given. The `beyond` split reaches the near ones, and `far` the others.
const NEAR_DISTANCES: [f64; 2] = [BEYOND_DISTANCE / 2.0, BEYOND_DISTANCE];
const FAR_DISTANCES: [f64; 2] = [8.0, 16.0];
pub(super) const DISTANCES: [f64; 4] = [NEAR_DISTANCES[0], NEAR_DISTANCES[1], FAR_DISTANCES[0], FAR_DISTANCES[1]];
pub const FITS_PER_SWEEP: usize = Split::ALL.len();

/// A model from one side of a split, and its scores on the other.
struct Tested<'a> {
    scorer: Scorer<'a>,
    rows: Vec<ScoredRow>,
}

/// Trains and scores on the `wanted` splits. It calls `on_fit` `FITS_PER_SWEEP` times along the way.
pub(super) fn on_splits(
    trainer: &Trainer,
    sweep: &Sweep,
    wanted: &[Split],
    on_fit: &(dyn Fn() + Sync),
) -> Result<Evaluation, Error> {
    let (params, configurations) = (trainer.params(), sweep.configurations());
    let points = Dataset::new(sweep, &configurations).points;
    // The errors by distance come with `beyond`, and need the fit of `far`.
    let is_needed = |split: Split| wanted.contains(&split) || (split == Split::Far && wanted.contains(&Split::Beyond));
    let masks = Split::ALL.map(|split| is_needed(split).then(|| split.held_out(params, &points, &sweep.workload)));
    let run = |mask: &Option<Vec<bool>>| {
        let tested = mask.as_ref().map_or(Ok(None), |mask| test(trainer, sweep, Fold::new(&configurations, mask)));
        on_fit();
        tested
    };
    let mut outcomes = masks.par_iter().with_max_len(1).map(run).collect::<Result<Vec<_>, Error>>()?;
    let far = &mut outcomes[Split::Far as usize];
    let mut far_distances = far.as_ref().map(|far| by_distance(&far.rows, &FAR_DISTANCES)).unwrap_or_default();
    far.take_if(|far| {
        far.rows.retain(|row| row.answer.is_none_or(|answer| answer.distance > BEYOND_DISTANCE * DISTANCE_SLACK));
        far.rows.is_empty()
    });

    let mut evaluation = Evaluation::new(sweep, sweep.key.id(), &configurations, params.rng(Stream::Evaluation));
    for (split, outcome) in Split::ALL.into_iter().zip(outcomes).filter(|(split, _)| wanted.contains(split)) {
        let Some(Tested { scorer, rows }) = outcome else {
            evaluation.untested.push(split.name().to_owned());
            continue;
        };
        if split == Split::Beyond {
            evaluation.distances = by_distance(&rows, &NEAR_DISTANCES);
            evaluation.distances.append(&mut far_distances);
        }
        if split == Split::Beyond || evaluation.pictures.curves.is_empty() {
            evaluation.pictures.set_curves(&scorer, &configurations);
        }
        evaluation.add_split(split.name(), sweep, &rows);
    }
    if evaluation.splits.is_empty() {
        let (found, needed) = (configurations.len(), params.table.min_configurations);
        return Err(Error::TooFewToSplit { model: sweep.key.id(), found, needed });
    }
    Ok(evaluation)
}

/// `None` if either side has too few rows.
fn test<'a>(trainer: &Trainer, sweep: &'a Sweep, fold: Fold) -> Result<Option<Tested<'a>>, Error> {
    if fold.held_out.is_empty() {
        return Ok(None);
    }
    match Scorer::train(trainer, &sweep.subset(fold.kept), &[], sweep) {
        Ok(scorer) => Ok(Some(Tested { rows: scorer.score(fold.held_out), scorer })),
        Err(Error::Train { error: TrainError::TooFew { .. }, .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Scores one of `models` on all the sweep's rows. Rows that it was trained on are scored apart.
pub(super) fn with_model(
    trainer: &Trainer,
    sweep: &Sweep,
    models: &Models,
    model: &Model,
) -> Result<Evaluation, Error> {
    let (configurations, scorer) = (sweep.configurations(), Scorer::new(models, model, sweep)?);
    let (seen, unseen): (Vec<_>, Vec<_>) =
        scorer.score(0..sweep.rows.len()).into_iter().partition(ScoredRow::is_in_training);

    let rng = trainer.params().rng(Stream::Evaluation);
    let mut evaluation = Evaluation::new(sweep, model.metadata.key.id(), &configurations, rng);
    evaluation.rows_in_training_data = Some(seen.len());
    evaluation.distances = by_distance(&unseen, &DISTANCES);
    evaluation.pictures.set_curves(&scorer, &configurations);
    for (split, rows) in [(HELD_OUT, unseen), (IN_TRAINING, seen)] {
        if !rows.is_empty() {
            evaluation.add_split(split, sweep, &rows);
        }
    }
    Ok(evaluation)
}
