//! `kernelcast evaluate`

use super::{Done, optional_models, print_or_json, protect_inputs};
use crate::arguments::Evaluate;
use crate::error::Error;
use crate::report;
use crate::terminal::{Progress, aligned, percent, rounded, row, tell, warn, warn_of};
use crate::workflow::{self, EvaluationOptions, column_warnings};
use kernelcast_features::text::listed;
use kernelcast_sweep::{Output, Sweep, TableWriter};
use kernelcast_trainer::evaluate::{Evaluation, FITS, Outlook};

const WORST_ROWS_SHOWN: usize = 3;

pub fn run(arguments: &Evaluate) -> Result<Done, Error> {
    for path in arguments.report.iter().chain(&arguments.held_out) {
        protect_inputs(Some(path), &arguments.tables)?;
        // A file that cannot be written should fail before the fits, not after them.
        Output::create(Some(path))?;
    }
    let (models, donors) = (optional_models(arguments.models.as_ref())?, optional_models(arguments.donors.as_ref())?);
    let collection = workflow::read_sweeps(&arguments.tables, &arguments.layout.layout()?)?;
    let sweeps = &collection.sweeps;
    warn_of(&collection.report);
    sweeps.iter().flat_map(column_warnings).for_each(warn);
    if let Some((column, _)) = &arguments.at {
        require_size(sweeps, column)?;
    }

    let progress =
        Progress::new("evaluating", sweeps.len(), sweeps.iter().map(|sweep| (FITS * sweep.rows.len()) as u64).sum());
    let options = EvaluationOptions {
        models: models.as_ref(),
        donors: donors.as_ref(),
        at: arguments.at.clone(),
        splits: arguments.splits.as_deref(),
    };
    let (fitted, finished) =
        (|sweep: &Sweep| progress.advance(sweep.rows.len() as u64), |sweep: &Sweep| progress.finish_step(&sweep.key));
    let evaluated = workflow::evaluate(sweeps, &options, &Default::default(), &fitted, &finished)?;
    drop(progress);
    evaluated.skipped.iter().for_each(|error| warn(format_args!("skipped {error}")));
    for alone in evaluated.models.iter().filter(|evaluation| donors.is_some() && evaluation.learning_curve.is_empty()) {
        warn(format_args!("{}: no learning curve, for want of a donor of this op or of rows", alone.model_id));
    }

    if let Some((column, _)) = &arguments.at {
        let without = evaluated.models.iter().filter(|evaluation| evaluation.at.is_none());
        without.for_each(|evaluation| {
            warn(format_args!("{}: --at does not apply, as it has no size {column}", evaluation.model_id))
        });
    }
    if let Some(path) = &arguments.held_out {
        let rows = evaluated.models.iter().flat_map(|evaluation| &evaluation.held_out);
        let rows: Vec<_> = rows.map(|(split, file, line)| row![file, line, split]).collect();
        TableWriter::save(Some(path), &["file", "line", "split"].map(str::to_owned), &rows)?;
    }
    if let Some(path) = &arguments.report {
        Output::save(Some(path), report::page(&evaluated.models).as_bytes())?;
        tell(format_args!("wrote {}", path.display()));
    }
    let text = || {
        evaluated.models.iter().map(|evaluation| to_text(evaluation, arguments.parts)).collect::<Vec<_>>().join("\n")
    };
    print_or_json(arguments.json.then(|| evaluated.to_json()), text)?;
    Ok(Done::wholly_if(evaluated.skipped.is_empty() && collection.report.is_complete()))
}

fn require_size(sweeps: &[Sweep], column: &str) -> Result<(), Error> {
    let names = |sweep: &Sweep| -> Vec<String> {
        sweep
            .workload
            .sizes
            .iter()
            .map(|size| size.name.clone())
            .chain(sweep.workload.aliases.iter().map(|alias| alias.name.clone()))
            .collect()
    };
    let known: std::collections::BTreeSet<String> = sweeps.iter().flat_map(names).collect();
    if known.contains(column) {
        Ok(())
    } else {
        Err(Error::usage(format!("--at: no table has a size `{column}`; they have {}", listed(known))))
    }
}

fn to_text(evaluation: &Evaluation, parts: bool) -> String {
    let mut text = format!("{}: {} rows", evaluation.model_id, evaluation.rows);
    text.extend(evaluation.rows_in_training_data.map(|count| format!(", {count} of them in the training data")));
    text.extend(evaluation.noise.map(|noise| format!("; repeats differ by a median {}", percent(noise))));
    let sections = [
        format!("  {}\n", report::verdict(evaluation).join("\n  ")),
        splits(evaluation, parts),
        distances(evaluation),
        worst_rows(evaluation),
        evaluation.at.as_ref().map(outlook).unwrap_or_default(),
        learning_curve(evaluation),
    ];
    sections.iter().filter(|section| !section.is_empty()).fold(text, |text, section| text + "\n" + section)
}

fn table(header: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<String>> = [header].into_iter().chain(rows).collect();
    if rows.len() > 1 { aligned("  ", &rows) } else { String::new() }
}

fn splits(evaluation: &Evaluation, parts: bool) -> String {
    let shown = if parts { 11 } else { 8 };
    let header = row![
        "split",
        "rows",
        "mean",
        "median",
        "p90",
        "coverage",
        "width",
        "interpolation",
        "formula",
        "trees",
        "network"
    ];
    let rows = evaluation.splits.iter().map(|split| {
        let s = &split.score;
        let figures =
            [s.mean, s.median, s.p90, s.coverage, s.width, s.interpolation, s.formula, s.trees, s.network].map(percent);
        row![split.split, s.rows].into_iter().chain(figures).take(shown).collect()
    });
    let untested = evaluation
        .untested
        .iter()
        .map(|split| format!("  {split}: untested, as the table has too few rows or values for it\n"));
    untested.fold(table(header[..shown].to_vec(), rows), |text, line| text + &line)
}

fn distances(evaluation: &Evaluation) -> String {
    let rows = evaluation
        .distances
        .iter()
        .map(|at| row![format!("{}x", at.distance), at.rows, percent(at.mean), percent(at.coverage)]);
    table(row!["past the data", "rows", "mean", "coverage"], rows)
}

fn worst_rows(evaluation: &Evaluation) -> String {
    let rows = evaluation
        .splits
        .iter()
        .flat_map(|split| split.score.worst.iter().take(WORST_ROWS_SHOWN).map(move |worst| (split.split, worst)));
    let rows = rows.filter(|(split, _)| *split != "in_training").map(|(split, worst)| {
        row![
            split,
            percent(worst.error),
            rounded(worst.measured_ms),
            worst.predicted_ms.map_or("-".to_owned(), rounded),
            worst.place,
            worst.configuration
        ]
    });
    table(row!["worst rows", "error", "measured ms", "predicted ms"], rows)
}

fn outlook(at: &Outlook) -> String {
    const MOST_GROUPS: usize = 16;
    let rows = at.groups.iter().take(MOST_GROUPS).map(|group| {
        let expected = group.expected_error.map_or("untested".to_owned(), |error| format!("about {}", percent(error)));
        row![
            group.last_measured,
            format!("{}x", rounded(group.distance)),
            group.curves.len(),
            expected,
            group.curves[0]
        ]
    });
    let mut text = format!("  At {}={}:\n", at.column, at.value)
        + &table(row!["curves end at", "distance", "curves", "error to expect", "for example"], rows);
    text.extend(
        at.groups
            .len()
            .checked_sub(MOST_GROUPS + 1)
            .map(|more| format!("  and {} more ends, further out; --json lists all\n", more + 1)),
    );
    text.extend(
        (!at.measure.is_empty()).then(|| format!("  To settle it, measure:\n    {}\n", at.measure.join("\n    "))),
    );
    text
}

fn learning_curve(evaluation: &Evaluation) -> String {
    let rows = evaluation.learning_curve.iter().map(|point| {
        let figures =
            [point.alone_random, point.alone_planned, point.donors_random, point.donors_planned, point.coverage];
        row![point.rows].into_iter().chain(figures.map(percent)).collect()
    });
    table(
        row!["rows measured", "alone, random", "alone, planned", "donors, random", "donors, planned", "its coverage"],
        rows,
    )
}
