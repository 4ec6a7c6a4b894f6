//! Finds where a table has moved away from the rows that its model was trained on.

use super::score::{MIN_ROWS_TO_JUDGE, coverage, mean_error};
use super::scorer::ScoredRow;
use crate::compare::{CompareOptions, Comparison, Kind, in_words};
use kernelcast_sweep::Sweep;

/// A model is stale throughout if it misses those rows by this many percent, and its interval holds under half.
const MIN_ERROR: f64 = 2.0;
const MAX_COVERAGE: f64 = 50.0;
/// It is stale in a part that has moved by this factor.
const MIN_CHANGE: f64 = 1.1;
/// And it is if this share of the rows, in no one part, are so many percent off.
const MIN_SHARE_FAR_OFF: f64 = 0.05;
const FAR_OFF: f64 = 25.0;

/// Sentences that say so, or none if the model is not stale. `trained_on` are the rows whose configurations it has.
pub(super) fn staleness(sweep: &Sweep, trained_on: &[ScoredRow]) -> Vec<String> {
    let table = sweep.subset(trained_on.iter().map(|scored| scored.row));
    let mut of_model = table.clone();
    for (row, scored) in of_model.rows.iter_mut().zip(trained_on) {
        row.latency_ms = scored.answer.map_or(scored.measured_ms, |answer| answer.latency_ms);
    }
    let rows: Vec<usize> = (0..trained_on.len()).collect();
    let comparison = Comparison::new(String::new(), [&of_model, &table], [&rows; 2], CompareOptions::default());
    let mut parts = Vec::new();
    for finding in comparison.findings.iter().filter(|finding| finding.kind != Kind::LoneSpike) {
        if finding.ratio.ln().abs() >= MIN_CHANGE.ln() {
            let (change, place) = (in_words(finding.ratio), finding.place());
            parts.push(format!("The table is now {change} {place} ({} configurations).", finding.pairs));
        }
    }

    let (error, covered) = (mean_error(trained_on), coverage(trained_on));
    let far_off = trained_on.iter().filter(|row| row.error() > FAR_OFF && !row.is_covered()).count();
    let is_scattered = far_off >= MIN_ROWS_TO_JUDGE && far_off as f64 >= MIN_SHARE_FAR_OFF * trained_on.len() as f64;
    if parts.is_empty() && !is_scattered && !(error > MIN_ERROR && covered < MAX_COVERAGE) {
        return parts;
    }
    let held = if covered == 0.0 { "no row is".to_owned() } else { format!("{covered:.0}% of those rows are") };
    let advice = match trained_on.len() {
        rows if rows < MIN_ROWS_TO_JUDGE => format!("They are only {rows}, too few to judge by: measure more of them."),
        _ => "Train it again.".to_owned(),
    };
    let summary = format!("it is {error:.0}% off on configurations that it was trained on, and {held} in its interval");
    [vec![format!("The model is stale: {summary}. {advice}")], parts].concat()
}
