//! All that is known about one model's errors on one table. Its fields are those of `evaluate --json`.

use super::curves::Curves;
use super::error_map::ErrorMap;
use super::learning_curve::LearningPoint;
use super::outlook::{Evidence, Outlook};
use super::score::{DistanceScore, MIN_ROWS_TO_JUDGE, Score, by_distance, mean_error};
use super::scorer::ScoredRow;
use super::step_errors::PhaseErrors;
use kernelcast_sweep::{Location, Sweep};
use serde::Serialize;

/// The two splits of a trained model's rows.
pub(super) const HELD_OUT: &str = "held_out";
pub const IN_TRAINING: &str = "in_training";

#[derive(Debug, Default, Serialize)]
pub struct Evaluation {
    pub model_id: String,
    /// The files of its rows.
    pub tables: Vec<String>,
    pub device: String,
    pub op: String,
    /// The label of its rows, if they have one.
    pub source: String,
    pub size_axis: String,
    pub rows: usize,
    pub verdict: Vec<String>,
    /// Whether the table disagrees with the rows that the model was trained on.
    pub is_stale: bool,
    /// The median difference between repeats.
    pub noise: Option<f64>,
    /// For a trained model: how many of the rows have a configuration that it was trained on.
    pub rows_in_training_data: Option<usize>,
    pub splits: Vec<SplitScore>,
    /// Splits that the table is too small for, or has no rows to hold out for.
    pub untested: Vec<String>,
    pub distances_by_size: Vec<DistanceScore>,
    pub errors: ErrorMap,
    /// One for each target.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Outlook>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub learning_curve: Vec<LearningPoint>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub phases: Vec<PhaseErrors>,
    #[serde(skip)]
    pub is_log: bool,
    /// Only for a report.
    #[serde(skip)]
    pub curves: Curves,
    /// Each held-out row, with its split.
    #[serde(skip)]
    pub held_out: Vec<(&'static str, Location)>,
    /// The mean error of held-out rows that lie inside the data.
    #[serde(skip)]
    pub(super) error_inside: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct SplitScore {
    pub split: &'static str,
    #[serde(flatten)]
    pub score: Score,
}

/// A split and its scored rows. It is untested if it has none.
pub(super) type Scored = (&'static str, Vec<ScoredRow>);

impl Evaluation {
    /// `asks_like_a_user` says of a split whether its rows show what to expect of the full model.
    pub(super) fn new(sweep: &Sweep, model_id: String, splits: &[Scored], asks_like_a_user: fn(&str) -> bool) -> Self {
        let rows_of = |is_wanted: &dyn Fn(&str) -> bool| -> Vec<ScoredRow> {
            splits
                .iter()
                .filter(|(split, _)| *split != IN_TRAINING && is_wanted(split))
                .flat_map(|(_, rows)| rows.clone())
                .collect()
        };
        let typical = rows_of(&asks_like_a_user);
        let inside: Vec<&ScoredRow> = typical.iter().filter(|row| row.axis.is_none()).collect();
        let size_axis = sweep.workload.sizes[sweep.workload.size_axis()].name.clone();
        let mut evaluation = Self {
            model_id,
            tables: sweep.files.iter().map(ToString::to_string).collect(),
            device: sweep.key.device.clone(),
            op: sweep.key.op.clone(),
            source: sweep.key.source.clone(),
            rows: sweep.rows.len(),
            noise: sweep.noise(&sweep.configurations()).filter(|_| !sweep.is_log()).map(|noise| 100.0 * noise),
            errors: ErrorMap::new(sweep, &rows_of(&|_| true)),
            error_inside: (inside.len() >= MIN_ROWS_TO_JUDGE).then(|| mean_error(inside)),
            is_log: sweep.is_log(),
            size_axis,
            ..Self::default()
        };
        evaluation.add_distances(&typical);
        for (split, rows) in splits {
            if rows.is_empty() {
                evaluation.untested.push((*split).to_owned());
                continue;
            }
            evaluation.held_out.extend(rows.iter().map(|scored| (*split, sweep.location(scored.row))));
            evaluation.splits.push(SplitScore { split, score: Score::new(sweep, rows) });
        }
        evaluation
    }

    pub(super) fn add_distances(&mut self, rows: &[ScoredRow]) {
        self.distances_by_size.extend(by_distance(rows));
    }

    pub(super) fn evidence(&self) -> Evidence<'_> {
        Evidence { is_stale: self.is_stale, inside: self.error_inside, outside: &self.distances_by_size }
    }
}
