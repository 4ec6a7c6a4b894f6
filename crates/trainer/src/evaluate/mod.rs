//! Scores models on held-out rows, through the predictor that users run.

mod interpolation;
mod learning_curve;
mod pictures;
mod score;
mod target;

pub use learning_curve::{LearningPoint, learning_curve};
pub use pictures::Pictures;
pub use score::{Score, WorstRow};
pub use target::{Outlook, outlook};

use self::score::{Scored, Scorer};
use crate::error::TrainError;
use crate::points::Points;
use crate::splits::{self, Split};
use crate::train::{timed_rows, train};
use kernelcast_predictor::parts::{Model, file};
use kernelcast_predictor::{Basis, Models, PrepareError};
use kernelcast_sweep::{Configuration, Sweep};
use rayon::prelude::*;
use serde::Serialize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// How many times past the data the errors are given.
const DISTANCES: [f64; 4] = [2.0, 4.0, 8.0, 16.0];
/// The five splits, and one that holds out the top 16 times.
pub const FITS: usize = Split::ALL.len() + 1;

#[derive(Debug, Serialize)]
pub struct Evaluation {
    pub model_id: String,
    pub device: String,
    pub op: String,
    pub size_axis: String,
    pub rows: usize,
    /// The median gap between repeats, in percent.
    pub noise: Option<f64>,
    /// For a trained model: how many of the rows have a configuration that it was trained on.
    pub rows_in_training_data: Option<usize>,
    pub splits: Vec<SplitScore>,
    /// Splits that the table is too small for, or has no rows to hold out for.
    pub untested: Vec<String>,
    pub distances: Vec<DistanceScore>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Outlook>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub learning_curve: Vec<LearningPoint>,
    #[serde(skip)]
    pub pictures: Pictures,
    /// Each held-out row's split, file and line.
    #[serde(skip)]
    pub held_out: Vec<(&'static str, Arc<str>, u64)>,
}

#[derive(Debug, Serialize)]
pub struct SplitScore {
    pub split: &'static str,
    #[serde(flatten)]
    pub score: Score,
}

/// Of the rows that lie over half this many times past the data, up to this many.
#[derive(Debug, Serialize)]
pub struct DistanceScore {
    pub distance: f64,
    pub rows: usize,
    pub mean: f64,
    pub coverage: f64,
}

/// Trains and scores on the `wanted` splits. `fitted` is called `FITS` times along the way.
pub fn on_splits(
    sweep: &Sweep,
    wanted: &[Split],
    stop: &AtomicBool,
    fitted: &(dyn Fn() + Sync),
) -> Result<Evaluation, TrainError> {
    let sweep = &timed_rows(sweep);
    let configurations = sweep.configurations();
    let shapes = Points::new(sweep, &configurations).shapes;
    let mut held: Vec<Vec<bool>> = Split::ALL.iter().map(|split| split.held_out(&shapes, &sweep.workload)).collect();
    held.push(splits::beyond(&shapes, &sweep.workload, DISTANCES[DISTANCES.len() - 1]));
    for (held, _) in
        held.iter_mut().zip(Split::ALL.iter().chain([&Split::Beyond])).filter(|(_, split)| !wanted.contains(split))
    {
        held.fill(false);
    }
    let run = |held: &Vec<bool>| {
        let (kept, asked) = (rows_where(&configurations, held, false), rows_where(&configurations, held, true));
        let outcome = match (!asked.is_empty()).then(|| trained(&sweep.subset(kept), &[], stop)) {
            None | Some(Err(TrainError::TooFew { .. })) => Ok(None),
            Some(models) => models.and_then(|models| Ok(Some((Scorer::new(&models, 0, sweep)?.score(&asked), models)))),
        };
        fitted();
        outcome
    };
    let mut outcomes = held.par_iter().with_max_len(1).map(run).collect::<Result<Vec<_>, TrainError>>()?;
    let far = outcomes.pop().flatten().map(|(scored, _)| scored).unwrap_or_default();

    let mut evaluation = Evaluation::of(sweep, sweep.key.id(), &configurations);
    for (split, outcome) in Split::ALL.into_iter().zip(outcomes).filter(|(split, _)| wanted.contains(split)) {
        let Some((scored, models)) = outcome else {
            evaluation.untested.push(split.name().to_owned());
            continue;
        };
        if split == Split::Beyond {
            evaluation.distances = [by_distance(&scored, &DISTANCES[..2]), by_distance(&far, &DISTANCES[2..])]
                .into_iter()
                .flatten()
                .collect();
        }
        if split == Split::Beyond || evaluation.pictures.curves.is_empty() {
            evaluation.pictures.draw_curves(&Scorer::new(&models, 0, sweep)?, &configurations);
        }
        evaluation.add(split.name(), sweep, &scored);
    }
    match evaluation.splits.is_empty() {
        true => Err(TrainError::TooFewToSplit { found: configurations.len() }),
        false => Ok(evaluation),
    }
}

/// Scores one of `models` on all the sweep's rows. Rows that it was trained on are scored apart.
pub fn with_model(sweep: &Sweep, models: &Models, index: usize) -> Result<Evaluation, TrainError> {
    let sweep = &timed_rows(sweep);
    let (configurations, scorer) = (sweep.configurations(), Scorer::new(models, index, sweep)?);
    let scored = scorer.score(&(0..sweep.rows.len()).collect::<Vec<_>>());
    let (seen, unseen): (Vec<Scored>, Vec<Scored>) =
        scored.into_iter().partition(|row| row.answer.is_some_and(|answer| answer.basis == Basis::Measured));

    let mut evaluation = Evaluation::of(sweep, scorer.id.clone(), &configurations);
    evaluation.rows_in_training_data = Some(seen.len());
    evaluation.distances = by_distance(&unseen, &DISTANCES);
    evaluation.pictures.draw_curves(&scorer, &configurations);
    for (name, scored) in [("held_out", unseen), ("in_training", seen)].iter().filter(|(_, scored)| !scored.is_empty())
    {
        evaluation.add(name, sweep, scored);
    }
    Ok(evaluation)
}

impl Evaluation {
    fn of(sweep: &Sweep, model_id: String, configurations: &[Configuration]) -> Self {
        Self {
            model_id,
            device: sweep.key.device.clone(),
            op: sweep.key.op.clone(),
            size_axis: sweep.workload.sizes[sweep.workload.size_axis()].name.clone(),
            rows: sweep.rows.len(),
            noise: sweep.noise(configurations).map(|noise| 100.0 * noise),
            rows_in_training_data: None,
            splits: Vec::new(),
            untested: Vec::new(),
            distances: Vec::new(),
            at: None,
            learning_curve: Vec::new(),
            pictures: Pictures::new(sweep),
            held_out: Vec::new(),
        }
    }

    fn add(&mut self, split: &'static str, sweep: &Sweep, scored: &[Scored]) {
        let rows = scored.iter().map(|scored| sweep.rows[scored.row]);
        self.held_out.extend(rows.map(|row| (split, sweep.files[row.file as usize].clone(), row.line)));
        self.pictures.draw_errors(split, sweep, scored);
        self.splits.push(SplitScore { split, score: Score::of(sweep, scored) });
    }
}

fn rows_where(configurations: &[Configuration], held: &[bool], side: bool) -> Vec<usize> {
    configurations
        .iter()
        .zip(held)
        .filter(|(_, held)| **held == side)
        .flat_map(|(configuration, _)| configuration.rows.iter().copied())
        .collect()
}

/// Trains, then loads the model from its bytes as a user would.
fn trained(sweep: &Sweep, donors: &[Arc<Model>], stop: &AtomicBool) -> Result<Models, TrainError> {
    Ok(Models::from_bytes([file::encode(&train(sweep, donors, stop)?)]).map_err(PrepareError::from)?)
}

fn by_distance(scored: &[Scored], distances: &[f64]) -> Vec<DistanceScore> {
    let score = |&distance: &f64| {
        // The slack keeps 4096 + 1 over 2048 + 1 with the doublings.
        let within = |own: f64| own > (distance / 2.0 * 1.02).max(1.02) && own <= distance * 1.02;
        let rows: Vec<&Scored> =
            scored.iter().filter(|row| row.answer.is_some_and(|answer| within(answer.distance))).collect();
        let (mean, coverage) = score::mean_and_coverage(&rows);
        (!rows.is_empty()).then_some(DistanceScore { distance, rows: rows.len(), mean, coverage })
    };
    distances.iter().filter_map(score).collect()
}
