//! What an evaluation's scores mean, in a few plain sentences. The terminal, the page and the JSON all show these.

use super::evaluation::{Evaluation, IN_TRAINING, SplitScore};
use super::score::{MIN_ROWS_TO_JUDGE, Score};
use std::collections::BTreeSet;

/// Below this, the 90% interval is called too narrow.
const POOR_COVERAGE: f64 = 80.0;
/// A verdict needs this many held-out rows, and so many in a split to say anything of that.
const MIN_ROWS: usize = 20;
const MIN_ROWS_OF_SPLIT: usize = 10;
/// A value is named if it has this share of the worst rows, and this many times its share of all rows.
const MIN_SHARE_OF_WORST: f64 = 0.7;
const MIN_LIFT: f64 = 1.5;

impl Evaluation {
    /// Adds to the verdict, which so far says whether the model is stale.
    pub(super) fn conclude(&mut self) {
        let mut verdict = std::mem::take(&mut self.verdict);
        let held_out: Vec<&SplitScore> = self.splits.iter().filter(|split| split.split != IN_TRAINING).collect();
        let (judged, thin): (Vec<&SplitScore>, Vec<_>) =
            held_out.iter().partition(|result| result.score.rows >= MIN_ROWS_OF_SPLIT);
        let rows = self.held_out.iter().filter(|(split, _)| *split != IN_TRAINING);
        match rows.map(|(_, location)| location.compact()).collect::<BTreeSet<_>>().len() {
            0 if self.is_stale => {}
            0 => verdict.push(
                "Untested: every row was in the training data, so these scores say nothing of new shapes.".to_owned(),
            ),
            rows if rows < MIN_ROWS || judged.is_empty() => {
                let error = weighted(&held_out, |score| score.mean);
                verdict.push(format!(
                    "Only {rows} of the rows are held out, too few to judge by; they are {error:.1}% off."
                ));
            }
            _ => {
                let start = if self.is_stale { "Its errors are" } else { "Expect errors of" };
                let errors: Vec<String> = judged
                    .iter()
                    .map(|result| format!("{:.1}% {}", result.score.mean, self.region(result.split)))
                    .collect();
                verdict.push(format!("{start} {}.", errors.join(", ")));
                verdict
                    .extend((!thin.is_empty()).then(|| format!("Too few rows to judge: {}.", named(&thin, |_| true))));
                verdict.push(honesty(&judged));
                verdict.extend(self.concentration());
                verdict.extend((!self.is_log).then(|| against_interpolation(&judged)));
            }
        }
        self.verdict = verdict;
    }

    fn region(&self, split: &str) -> String {
        let axis = &self.size_axis;
        match split {
            "scatter" => "in holes of the grid (scatter)".to_owned(),
            "gap" => "between measured sizes (gap)".to_owned(),
            "beyond" => format!("up to 4 times past the largest {axis} (beyond)"),
            "shape" => "at unseen shapes (shape)".to_owned(),
            "sparse" => "from a tenth of the rows (sparse)".to_owned(),
            "far" => format!("from 4 to 16 times past the largest {axis} (far)"),
            "batch" => "up to 4 times past the largest batch (batch)".to_owned(),
            "decode" => "on held-out steps of decodes alone".to_owned(),
            "prefill" => "on held-out steps with a prefill".to_owned(),
            _ => "on the rows that it was not trained on".to_owned(),
        }
    }

    /// The values that most of the worst rows have, though most rows don't.
    fn concentration(&self) -> Option<String> {
        let (worst, mut parts) = (self.errors.worst.len(), Vec::new());
        for column in self.errors.by_column.iter().filter(|_| worst >= MIN_ROWS_TO_JUDGE) {
            let rows: usize = column.values.iter().map(|value| value.rows).sum();
            for value in &column.values {
                let (share, of_all) = (value.worst as f64 / worst as f64, value.rows as f64 / rows as f64);
                if share >= MIN_SHARE_OF_WORST && share >= MIN_LIFT * of_all {
                    let count = if value.worst == worst { "all".to_owned() } else { value.worst.to_string() };
                    parts.push(format!(
                        "{count} have {}={} (its mean error is {:.1}%)",
                        column.column, value.value, value.mean
                    ));
                }
            }
        }
        (!parts.is_empty()).then(|| format!("Of the {worst} worst rows, {}.", parts.join(", and ")))
    }
}

/// Each row counts once, whatever its split.
fn weighted(splits: &[&SplitScore], figure: fn(&Score) -> f64) -> f64 {
    let sum = |value: &dyn Fn(&Score) -> f64| {
        splits.iter().map(|split| split.score.rows as f64 * value(&split.score)).sum::<f64>()
    };
    sum(&figure) / sum(&|_| 1.0)
}

fn named(splits: &[&SplitScore], is: fn(&Score) -> bool) -> String {
    splits.iter().filter(|split| is(&split.score)).map(|split| split.split).collect::<Vec<_>>().join(", ")
}

fn honesty(splits: &[&SplitScore]) -> String {
    let narrow = named(splits, |score| score.coverage < POOR_COVERAGE);
    let end = if narrow.is_empty() { String::new() } else { format!(", and is too narrow on: {narrow}") };
    format!("The 90% interval holds {:.0}% of held-out rows{end}.", weighted(splits, |score| score.coverage))
}

fn against_interpolation(splits: &[&SplitScore]) -> String {
    let beaten =
        named(splits, |score| score.interpolation.is_some_and(|error| error <= score.mean_beside_interpolation));
    match (splits.iter().any(|split| split.score.interpolation.is_some()), beaten.is_empty()) {
        (false, _) => "The model has no rows of its own, so there is no table to interpolate in.".to_owned(),
        (true, true) => {
            format!("It beats table interpolation {}.", if splits.len() > 1 { "on every split" } else { "there" })
        }
        (true, false) => format!("Table interpolation is as good or better on: {beaten}."),
    }
}
