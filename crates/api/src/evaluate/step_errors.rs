//! What only a model of engine steps has: its error over time, and its breakdown.

use super::score::mean_error;
use super::scorer::{ScoredRow, Scorer};
use kernelcast_sweep::stats::{mean, median};
use serde::Serialize;

const STRETCHES: usize = 40;
/// A breakdown is a mean over at most this many steps.
const SAMPLED_STEPS: usize = 500;

#[derive(Debug, Serialize)]
pub struct PhaseErrors {
    pub phase: &'static str,
    pub over_time: Vec<Stretch>,
    /// Each kernel group or other term, and then the host, with its mean share of a step in percent.
    pub breakdown: Vec<(String, f64)>,
}

/// Held-out steps of one phase that follow each other.
#[derive(Debug, Serialize)]
pub struct Stretch {
    /// The position of its middle step in the log, from 1.
    pub step: usize,
    pub mean: f64,
    /// The median of predicted over measured, less 1. It is below 0 where the engine is slower than predicted.
    pub bias: f64,
}

impl PhaseErrors {
    /// `rows` are in the order of time.
    pub(super) fn new(phase: &'static str, scorer: &Scorer, rows: &[ScoredRow]) -> Self {
        let stretch = |rows: &[ScoredRow]| Stretch {
            step: rows[rows.len() / 2].row + 1,
            mean: mean_error(rows),
            bias: median(rows.iter().filter_map(|row| Some(100.0 * (row.answer?.latency_ms / row.measured_ms - 1.0)))),
        };
        let sampled = rows.iter().step_by(rows.len().div_ceil(SAMPLED_STEPS));
        let explained: Vec<_> = sampled.filter_map(|scored| scorer.explain(scored.row)).collect();
        let mut breakdown = Vec::new();
        for (index, term) in explained.first().iter().flat_map(|explanation| &explanation.terms).enumerate() {
            breakdown.push((
                term.name.clone(),
                100.0 * mean(explained.iter().map(|explanation| explanation.terms[index].share)),
            ));
        }
        breakdown.push(("host".to_owned(), 100.0 * mean(explained.iter().map(|explanation| explanation.fixed_share))));
        Self { phase, over_time: rows.chunks(rows.len().div_ceil(STRETCHES)).map(stretch).collect(), breakdown }
    }
}
