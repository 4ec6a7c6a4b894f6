//! Sums up a model's errors on some rows. All figures are in percent.

use super::scorer::{Baselines, ScoredRow};
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::{mean, quantile};
use kernelcast_trainer::splits::DISTANCE_SLACK;
use serde::Serialize;

const WORST_ROWS: usize = 5;

#[derive(Debug, Serialize)]
pub struct Score {
    pub rows: usize,
    /// Each counts as an error of 100%.
    pub unanswered: usize,
    pub mean: f64,
    pub median: f64,
    pub p90: f64,
    /// The share of rows inside the 90% interval, and its mean half-width.
    pub coverage: f64,
    pub width: f64,
    /// The mean error of linear interpolation in the training rows, if they are a table.
    pub interpolation: Option<f64>,
    /// That of parts of the model alone.
    pub formula: f64,
    pub trees: f64,
    pub network: f64,
    pub worst: Vec<WorstRow>,
}

#[derive(Debug, Serialize)]
pub struct WorstRow {
    #[serde(rename = "place")]
    pub location: String,
    pub configuration: String,
    pub measured_ms: f64,
    pub predicted_ms: Option<f64>,
    pub error: f64,
}

/// Of the rows that lie over half this many times past the data, up to this many.
#[derive(Debug, Serialize)]
pub struct DistanceScore {
    pub distance: f64,
    pub rows: usize,
    pub mean: f64,
    pub coverage: f64,
}

pub(super) fn mean_error<'a>(rows: impl IntoIterator<Item = &'a ScoredRow>) -> f64 {
    mean(rows.into_iter().map(ScoredRow::error))
}

pub(super) fn coverage<'a>(rows: impl IntoIterator<Item = &'a ScoredRow>) -> f64 {
    mean(rows.into_iter().map(|row| if row.is_covered() { 100.0 } else { 0.0 }))
}

impl Score {
    pub(super) fn new(sweep: &Sweep, rows: &[ScoredRow]) -> Self {
        let answers = || rows.iter().filter_map(|row| row.answer);
        let baseline =
            |pick: fn(&Baselines) -> Option<f64>| mean(rows.iter().map(|row| row.error_of(pick(&row.baselines))));
        Self {
            rows: rows.len(),
            unanswered: rows.len() - answers().count(),
            mean: mean_error(rows),
            median: quantile(rows.iter().map(ScoredRow::error), 0.5),
            p90: quantile(rows.iter().map(ScoredRow::error), 0.9),
            coverage: coverage(rows),
            width: mean(answers().map(|answer| 50.0 * (answer.high_ms - answer.low_ms) / answer.latency_ms)),
            interpolation: rows
                .iter()
                .any(|row| row.baselines.interpolation.is_some())
                .then(|| baseline(|ms| ms.interpolation)),
            formula: baseline(|ms| ms.formula),
            trees: baseline(|ms| ms.formula_and_trees),
            network: baseline(|ms| ms.formula_and_networks),
            worst: worst_rows(sweep, rows),
        }
    }
}

fn worst_rows(sweep: &Sweep, rows: &[ScoredRow]) -> Vec<WorstRow> {
    let mut by_error: Vec<&ScoredRow> = rows.iter().collect();
    by_error.sort_by(|a, b| b.error().total_cmp(&a.error()));
    let describe = sweep.describer();
    let worst = by_error.iter().take(WORST_ROWS).map(|scored| WorstRow {
        location: sweep.location(scored.row).compact(),
        configuration: describe(sweep.rows[scored.row].variant as usize, sweep.sizes(scored.row)),
        measured_ms: scored.measured_ms,
        predicted_ms: scored.answer.map(|answer| answer.latency_ms),
        error: scored.error(),
    });
    worst.collect()
}

/// A score for each of these distances that some row lies at.
pub(super) fn by_distance(rows: &[ScoredRow], distances: &[f64]) -> Vec<DistanceScore> {
    let mut scores = Vec::new();
    for &distance in distances {
        let (above, up_to) = ((distance / 2.0).max(1.0) * DISTANCE_SLACK, distance * DISTANCE_SLACK);
        let is_there = |row: &&ScoredRow| row.answer.is_some_and(|own| own.distance > above && own.distance <= up_to);
        let there = || rows.iter().filter(is_there);
        if there().next().is_some() {
            let (mean, coverage) = (mean_error(there()), coverage(there()));
            scores.push(DistanceScore { distance, rows: there().count(), mean, coverage });
        }
    }
    scores
}
