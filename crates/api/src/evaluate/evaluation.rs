//! All that is known about one model's errors. Its fields are those of `evaluate --json`.

use super::learning_curve::LearningPoint;
use super::outlook::Outlook;
use super::pictures::Pictures;
use super::score::{DistanceScore, Score};
use super::scorer::ScoredRow;
use kernelcast_sweep::{Configuration, Location, Sweep};
use kernelcast_trainer::random::Rng;
use serde::Serialize;

/// The two splits of a trained model's rows.
pub(super) const HELD_OUT: &str = "held_out";
pub const IN_TRAINING: &str = "in_training";

#[derive(Debug, Serialize)]
pub struct Evaluation {
    pub model_id: String,
    pub device: String,
    pub op: String,
    pub size_axis: String,
    pub rows: usize,
    /// The median difference between repeats.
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
    pub is_of_steps: bool,
    #[serde(skip)]
    pub pictures: Pictures,
    /// Each held-out row, with its split.
    #[serde(skip)]
    pub held_out: Vec<(&'static str, Location)>,
}

#[derive(Debug, Serialize)]
pub struct SplitScore {
    pub split: &'static str,
    #[serde(flatten)]
    pub score: Score,
}

impl Evaluation {
    /// `rng` picks what the pictures show.
    pub(super) fn new(sweep: &Sweep, model_id: String, configurations: &[Configuration], rng: Rng) -> Self {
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
            is_of_steps: sweep.is_of_steps(),
            pictures: Pictures::new(sweep, rng),
            held_out: Vec::new(),
        }
    }

    pub(super) fn add_split(&mut self, split: &'static str, sweep: &Sweep, rows: &[ScoredRow]) {
        self.held_out.extend(rows.iter().map(|scored| (split, sweep.location(scored.row))));
        self.pictures.add_errors(split, sweep, rows);
        self.splits.push(SplitScore { split, score: Score::new(sweep, rows) });
    }
}
