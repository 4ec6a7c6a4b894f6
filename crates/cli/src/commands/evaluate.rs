//! `kernelcast evaluate`

use crate::arguments::Evaluate;
use crate::context::Context;
use crate::exit::{Done, Failure};
use crate::progress::Progress;
use crate::report;
use crate::terminal::{print, print_json, tell, warn, warn_of};
use crate::text::{percent, rounded, row, table};
use kernelcast_api::evaluate::{self, Evaluation, EvaluationOptions, FITS_PER_SWEEP, IN_TRAINING, Outlook};
use kernelcast_api::step::add_kernels;
use kernelcast_api::tables::{check_units, layout_for, protect_inputs, read_sweeps};
use kernelcast_sweep::{Output, TableWriter};

const WORST_ROWS_SHOWN: usize = 3;

pub fn run(arguments: &Evaluate, context: &Context) -> Result<Done, Failure> {
    for path in arguments.report.iter().chain(&arguments.held_out) {
        protect_inputs(Some(path), &arguments.tables)?;
        // A file that cannot be written should fail before the fits, not after them.
        Output::create(Some(path))?;
    }
    let (models, donors) = (context.optional_models(&arguments.models)?, context.optional_models(&arguments.donors)?);
    let mut collection = read_sweeps(&arguments.tables, &layout_for(&arguments.layout.layout()?, models.as_ref()))?;
    check_units(&mut collection);
    warn_of(&collection.report);
    add_kernels(&mut collection.sweeps, &arguments.deployment.settings(), donors.as_ref())?.iter().for_each(warn);
    let options = EvaluationOptions {
        models: models.as_ref(),
        donors: donors.as_ref(),
        at: arguments.at.clone(),
        splits: arguments.splits.as_deref(),
    };
    options.check(&collection.sweeps)?;

    let progress = Progress::new("evaluating", &collection.sweeps, FITS_PER_SWEEP);
    let evaluated = evaluate::evaluate(&context.trainer, &collection.sweeps, &options, |sweep, step| match step {
        evaluate::Progress::FitDone => progress.advance(sweep),
        evaluate::Progress::SweepDone => progress.finish_step(&sweep.key),
    })?;
    drop(progress);
    evaluated.messages().iter().for_each(warn);

    if let Some(path) = &arguments.held_out {
        let rows = evaluated.models.iter().flat_map(|evaluation| &evaluation.held_out);
        let rows: Vec<_> = rows.map(|(split, location)| row![location.file, location.line, split]).collect();
        TableWriter::save(Some(path), &["file", "line", "split"].map(str::to_owned), &rows)?;
    }
    if let Some(path) = &arguments.report {
        Output::save(Some(path), report::page(&evaluated.models).as_bytes())?;
        tell(format_args!("wrote {}", path.display()));
    }
    if arguments.json {
        print_json(&evaluated.to_json())?;
    } else {
        let texts = evaluated.models.iter().map(|evaluation| to_text(evaluation, arguments.parts));
        print(&texts.collect::<Vec<_>>().join("\n"))?;
    }
    Ok(Done::wholly_if(evaluated.skipped.is_empty() && collection.report.is_complete()))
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
        let mut figures =
            [s.mean, s.median, s.p90, s.coverage, s.width, s.formula, s.trees, s.network].map(percent).to_vec();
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
    let rows = evaluation
        .distances
        .iter()
        .map(|at| row![format!("{}x", at.distance), at.rows, percent(at.mean), percent(at.coverage)]);
    table("  ", row!["past the data", "rows", "mean", "coverage"], rows)
}

fn worst_rows(evaluation: &Evaluation) -> String {
    let rows = evaluation
        .splits
        .iter()
        .flat_map(|split| split.score.worst.iter().take(WORST_ROWS_SHOWN).map(move |worst| (split.split, worst)));
    let rows = rows.filter(|(split, _)| *split != IN_TRAINING).map(|(split, worst)| {
        row![
            split,
            percent(worst.error),
            rounded(worst.measured_ms),
            worst.predicted_ms.map_or("-".to_owned(), rounded),
            worst.location,
            worst.configuration
        ]
    });
    table("  ", row!["worst rows", "error", "measured ms", "predicted ms"], rows)
}

fn outlook(at: &Outlook) -> String {
    const MAX_GROUPS: usize = 16;
    let rows = at.groups.iter().take(MAX_GROUPS).map(|group| {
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
        + &table("  ", row!["curves end at", "distance", "curves", "error to expect", "for example"], rows);
    text.extend(
        at.groups
            .len()
            .checked_sub(MAX_GROUPS + 1)
            .map(|more| format!("  and {} more ends, further out; --json lists all\n", more + 1)),
    );
    text.extend(
        (!at.measure.is_empty()).then(|| format!("  To be sure, measure:\n    {}\n", at.measure.join("\n    "))),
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
