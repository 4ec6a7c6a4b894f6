//! Sums up a model's errors on some rows. All figures are in percent.

use super::scorer::{Baselines, ScoredRow};
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::{mean, quantile};
use kernelcast_trainer::splits::DISTANCE_SLACK;
use serde::Serialize;
use std::collections::BTreeSet;

const WORST_ROWS: usize = 5;
/// Fewer held-out rows than this say nothing of the error.
pub(super) const MIN_ROWS_TO_JUDGE: usize = 5;
/// How many times past the data the errors are given.
const DISTANCES: [f64; 4] = [2.0, 4.0, 8.0, 16.0];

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
    /// The model's own, on the rows that interpolation answers.
    #[serde(skip)]
    pub mean_beside_interpolation: f64,
    /// That of parts of the model alone.
    pub formula: f64,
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
    /// The size along which they lie furthest out.
    pub column: String,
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
        let in_table = || rows.iter().filter(|row| row.baselines.interpolation.is_some());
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
            interpolation: Some(mean(in_table().map(|row| row.error_of(row.baselines.interpolation))))
                .filter(|error| error.is_finite()),
            mean_beside_interpolation: mean_error(in_table()),
            formula: baseline(|ms| ms.formula),
            network: baseline(|ms| ms.formula_and_networks),
            worst: worst_rows(sweep, rows, WORST_ROWS),
        }
    }
}

pub(super) fn worst_rows(sweep: &Sweep, rows: &[ScoredRow], count: usize) -> Vec<WorstRow> {
    let mut by_error: Vec<&ScoredRow> = rows.iter().collect();
    by_error.sort_by(|a, b| b.error().total_cmp(&a.error()));
    let describe = sweep.describer();
    let worst = by_error.iter().take(count).map(|scored| WorstRow {
        location: sweep.location(scored.row).compact(),
        configuration: describe(sweep.rows[scored.row].variant as usize, sweep.sizes(scored.row)),
        measured_ms: scored.measured_ms,
        predicted_ms: scored.answer.map(|answer| answer.latency_ms),
        error: scored.error(),
    });
    worst.collect()
}

/// A score for each size and distance that some row lies at.
pub(super) fn by_distance(rows: &[ScoredRow]) -> Vec<DistanceScore> {
    let mut scores = Vec::new();
    for column in rows.iter().filter_map(|row| row.axis.as_deref()).collect::<BTreeSet<_>>() {
        for distance in DISTANCES {
            let (above, up_to) = (distance / 2.0 * DISTANCE_SLACK, distance * DISTANCE_SLACK);
            let is_as_far =
                |row: &&ScoredRow| row.answer.is_some_and(|answer| answer.distance > above && answer.distance <= up_to);
            let there = || rows.iter().filter(|row| row.axis.as_deref() == Some(column)).filter(is_as_far);
            if there().next().is_some() {
                let (mean, coverage) = (mean_error(there()), coverage(there()));
                scores.push(DistanceScore {
                    column: column.to_owned(),
                    distance,
                    rows: there().count(),
                    mean,
                    coverage,
                });
            }
        }
    }
    scores
}
