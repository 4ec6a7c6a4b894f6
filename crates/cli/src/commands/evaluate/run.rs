//! Reads the tables, evaluates, and writes what was asked for.

use super::text;
use crate::arguments::Evaluate;
use crate::context::Context;
use crate::exit::{Done, Failure};
use crate::progress::Progress;
use crate::report;
use crate::terminal::{print, print_json, tell, warn, warn_of};
use crate::text::row;
use kernelcast_api::Warning;
use kernelcast_api::evaluate::{self, EvaluationOptions, FITS_PER_SWEEP, Target};
use kernelcast_api::step::add_kernels;
use kernelcast_api::tables::{layout_for, read_sweeps};
use kernelcast_sweep::{Output, TableWriter};

pub fn run(arguments: &Evaluate, context: &Context) -> Result<Done, Failure> {
    for path in arguments.report.iter().chain(&arguments.held_out) {
        // A file that cannot be written should fail before the fits, not after them.
        Output::create(Some(path))?;
    }
    let (models, donors) = (context.optional_models(&arguments.models)?, context.optional_models(&arguments.donors)?);
    let mut collection =
        read_sweeps(&arguments.tables, &layout_for(&arguments.deployment.layout(&arguments.layout)?, models.as_ref()))?;
    warn_of(&collection.report);
    let of_kernels = add_kernels(&mut collection.sweeps, &arguments.deployment.settings(), donors.as_ref())?;
    of_kernels.iter().for_each(warn);
    let options = EvaluationOptions {
        models: models.as_ref(),
        donors: donors.as_ref(),
        targets: Target::all(&arguments.at, &collection.sweeps)?,
        draws_curves: arguments.report.is_some(),
        splits: arguments.splits.as_deref(),
    };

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
        let unreadable = models.iter().chain(&donors).flat_map(Warning::of_unreadable);
        let others = of_kernels.into_iter().chain(unreadable).map(|warning| warning.to_string()).collect();
        let messages = [collection.report.messages(), others, evaluated.messages()].concat();
        Output::save(Some(path), report::of_evaluation(&evaluated.models, &messages, &context.command).as_bytes())?;
        tell(format_args!("wrote {}", path.display()));
    }
    if arguments.json {
        print_json(&evaluated.to_json())?;
    } else {
        let texts = evaluated.models.iter().map(|evaluation| text::of_evaluation(evaluation, arguments.parts));
        print(&texts.collect::<Vec<_>>().join("\n"))?;
    }
    Ok(Done::wholly_if(evaluated.skipped.is_empty() && collection.report.is_complete()))
}
