//! An evaluation as the terminal shows it. The answers at the targets come first.

use crate::text::{percent, rounded, row, table};
use kernelcast_api::evaluate::{Evaluation, Outlook};

const WORST_ROWS_SHOWN: usize = 5;
/// A target with more answers shows one of each group.
const ANSWERS_SHOWN: usize = 12;
/// A column with more values shows only in the report and the JSON.
const VALUES_SHOWN: usize = 8;

pub fn of_evaluation(evaluation: &Evaluation, parts: bool) -> String {
    let mut text = format!("{} on {}: {} rows", evaluation.model_id, evaluation.tables.join(", "), evaluation.rows);
    text.extend(evaluation.rows_in_training_data.map(|count| format!(", {count} of them in the training data")));
    text.extend(evaluation.noise.map(|noise| format!("; repeats differ by a median {}", percent(noise))));
    let mut sections: Vec<String> = evaluation.targets.iter().map(outlook).collect();
    // No answer of a stale model should be read before that is.
    sections.insert(
        if evaluation.is_stale { 0 } else { sections.len() },
        format!("  {}\n", evaluation.verdict.join("\n  ")),
    );
    sections.extend([splits(evaluation, parts), distances(evaluation), by_column(evaluation), breakdown(evaluation)]);
    sections.extend([worst_rows(evaluation), learning_curve(evaluation)]);
    sections.iter().filter(|section| !section.is_empty()).fold(text, |text, section| text + "\n" + section)
}

fn splits(evaluation: &Evaluation, parts: bool) -> String {
    let shown = if parts { 10 } else { 8 };
    let header =
        row!["split", "rows", "mean", "median", "p90", "coverage", "width", "interpolation", "formula", "network"];
    let rows = evaluation.splits.iter().map(|split| {
        let s = &split.score;
        let mut figures = [s.mean, s.median, s.p90, s.coverage, s.width, s.formula, s.network].map(percent).to_vec();
        figures.insert(5, s.interpolation.map_or("-".to_owned(), percent));
        row![split.split, s.rows].into_iter().chain(figures).take(shown).collect()
    });
    let untested = evaluation
        .untested
        .iter()
        .map(|split| format!("  {split}: untested, as the table has too few rows or values for it\n"));
    untested.fold(table("  ", header[..shown].to_vec(), rows), |text, line| text + &line)
}

fn distances(evaluation: &Evaluation) -> String {
    let of_size = evaluation.distances_by_size.iter();
    let rows =
        of_size.map(|at| row![at.column, format!("{}x", at.distance), at.rows, percent(at.mean), percent(at.coverage)]);
    table("  ", row!["past the data in", "up to", "rows", "mean", "coverage"], rows)
}

fn by_column(evaluation: &Evaluation) -> String {
    let mut rows = Vec::new();
    for column in
        evaluation.errors.by_column.iter().filter(|breakdown| (2..=VALUES_SHOWN).contains(&breakdown.values.len()))
    {
        for value in &column.values {
            rows.push(row![
                format!("{}={}", column.column, value.value),
                value.rows,
                percent(value.mean),
                percent(value.coverage),
                value.worst
            ]);
        }
    }
    table(
        "  ",
        row![
            if evaluation.is_stale { "rows with" } else { "held-out rows with" },
            "rows",
            "mean",
            "coverage",
            "of the worst"
        ],
        rows,
    )
}

fn breakdown(evaluation: &Evaluation) -> String {
    let Some(first) = evaluation.phases.first() else { return String::new() };
    let rows = first.breakdown.iter().enumerate().map(|(index, (name, _))| {
        row![name].into_iter().chain(evaluation.phases.iter().map(|phase| percent(phase.breakdown[index].1))).collect()
    });
    table(
        "  ",
        ["share of a step"]
            .into_iter()
            .chain(evaluation.phases.iter().map(|phase| phase.phase))
            .map(str::to_owned)
            .collect(),
        rows,
    )
}

fn worst_rows(evaluation: &Evaluation) -> String {
    let rows = evaluation.errors.worst.iter().take(WORST_ROWS_SHOWN).map(|worst| {
        let predicted = worst.predicted_ms.map_or("-".to_owned(), rounded);
        row![worst.location, percent(worst.error), rounded(worst.measured_ms), predicted, worst.configuration]
    });
    let (kind, listed) = (if evaluation.is_stale { "" } else { " held-out" }, evaluation.errors.worst.len());
    let share = if listed > WORST_ROWS_SHOWN { format!(", {WORST_ROWS_SHOWN} of {listed}") } else { String::new() };
    table("  ", row![format!("worst{kind} rows{share}"), "error", "measured ms", "predicted ms"], rows)
}

fn outlook(at: &Outlook) -> String {
    let mut text = format!("  {}\n", at.verdict);
    let cells = |index: usize| {
        let at_size = &at.answers[index];
        let [ms, low, high] = [at_size.predicted_latency, at_size.latency_low, at_size.latency_high].map(rounded);
        row![at_size.configuration, ms, format!("{low} to {high}"), format!("{}x", at_size.distance), at_size.verdict]
    };
    let header = |first: &str| row![first, "ms", "90% interval", "distance", "error to expect"];
    if at.answers.len() > ANSWERS_SHOWN {
        let rows =
            at.groups.iter().take(ANSWERS_SHOWN).map(|group| [cells(group.example), row![group.curves.len()]].concat());
        text += &table("  ", [header("for example"), row!["like it"]].concat(), rows);
        let (shown, all) = (at.groups.len().min(ANSWERS_SHOWN), at.answers.len());
        text += &format!(
            "  These are {shown} of {all}. Further --at COLUMN=VALUE pick one; --report and --json have all.\n"
        );
    } else if at.answers.len() > 1 {
        text += &table("  ", header("configuration"), (0..at.answers.len()).map(cells));
    }
    if at.answers.len() > 1 && !at.measure.is_empty() {
        text += &format!("  To be sure, measure:\n    {}\n", at.measure.join("\n    "));
    }
    text
}

fn learning_curve(evaluation: &Evaluation) -> String {
    let rows = evaluation.learning_curve.iter().map(|point| {
        let figures =
            [point.alone_random, point.alone_planned, point.donors_random, point.donors_planned, point.coverage];
        row![point.rows].into_iter().chain(figures.map(percent)).collect()
    });
    table(
        "  ",
        row![
            "rows measured",
            "no donors, random",
            "no donors, planned",
            "donors, random",
            "donors, planned",
            "its coverage"
        ],
        rows,
    )
}
