//! `kernelcast train`

use crate::arguments::Train;
use crate::context::Context;
use crate::exit::{Done, Failure};
use crate::progress::Progress;
use crate::roles;
use crate::terminal::{tell, warn, warn_of};
use crate::text::percent_range;
use kernelcast_api::Error;
use kernelcast_api::step::add_kernels;
use kernelcast_api::store::ModelFolder;
use kernelcast_api::tables::read_sweeps;
use kernelcast_api::train::{self, Counts, Outcome, ZeroShot};
use kernelcast_features::names::listed;
use kernelcast_model::Metadata;
use kernelcast_sweep::{Sweep, Table};

pub fn run(arguments: &Train, context: &Context) -> Result<Done, Failure> {
    let (layout, donors) =
        (arguments.deployment.layout(&arguments.layout)?, context.optional_models(&arguments.donors)?);
    if let (Some(donors), []) = (&donors, &arguments.tables[..]) {
        let on_done = |model: &Metadata| tell(format_args!("{}: {}", model.key, summary(model)));
        ZeroShot::new(&layout, donors)?.save(&context.trainer, &open_folder(arguments)?, on_done)?;
        return Ok(Done::Wholly);
    }
    let mut collection = read_sweeps(&arguments.tables, &layout)?;
    if let Some(unwanted) = &arguments.exclude {
        collection.exclude(&Table::open(unwanted)?);
    }
    tell(roles::of_sweeps(&collection.sweeps).trim_end());
    warn_of(&collection.report);
    add_kernels(&mut collection.sweeps, &arguments.deployment.settings(), donors.as_ref())?.iter().for_each(warn);

    let folder = open_folder(arguments)?;
    let progress = Progress::new("training", &collection.sweeps, 1);
    let on_done = |sweep: &Sweep, outcome: &Outcome| {
        progress.finish_step(describe(sweep, outcome, donors.is_some() && !sweep.is_log()));
        progress.advance(sweep);
    };
    let Counts { trained, unchanged, skipped } =
        train::into_folder(&context.trainer, &collection.sweeps, donors.as_ref(), &folder, on_done)?;
    drop(progress);
    tell(format_args!("{}: {trained} trained, {unchanged} unchanged, {skipped} skipped", arguments.output.display()));
    Ok(Done::wholly_if(skipped == 0 && collection.report.is_complete()))
}

fn open_folder(arguments: &Train) -> Result<ModelFolder, Error> {
    let folder = arguments.output.display();
    let on_wait = || tell(format_args!("another kernelcast is writing to {folder}; waiting for it to finish"));
    ModelFolder::open(&arguments.output, arguments.replace, on_wait)
}

fn describe(sweep: &Sweep, outcome: &Outcome, wants_donors: bool) -> String {
    match outcome {
        Outcome::Unchanged => format!("{}: unchanged", sweep.key),
        Outcome::Skipped(error) => format!("skipped {error}"),
        Outcome::Trained { metadata, advice, donors_offered, replaced } => {
            let mut text = format!("{}: {}", sweep.key, summary(metadata));
            if wants_donors && *donors_offered == 0 {
                text += "; no donor has this op";
            } else if wants_donors && metadata.donors.is_empty() {
                text += "; the donors add nothing to these rows";
            }
            text.extend(sweep.kernels.as_ref().map(|kernels| format!("; prior: {}", kernels.description)));
            if *replaced {
                text += "; replaced the earlier model";
            }
            if !advice.formula.is_empty() {
                text += &format!(
                    "\n  learned these work terms; to correct them, give your own:\n    {}",
                    advice.formula.join("\n    ")
                );
            }
            if !advice.ops.is_empty() {
                text += "\n  an op that has such columns extrapolates better, if it is this kernel:";
                text.extend(advice.ops.iter().map(|options| format!("\n    {options}")));
            }
            text
        }
    }
}

fn summary(model: &Metadata) -> String {
    let mut text = format!("{} rows", model.rows);
    if !model.cross_validation_errors.is_empty() {
        // Its folds are not the splits of `evaluate`, so they go without the names of those.
        let errors = model.cross_validation_errors.iter().map(|(_, error)| *error);
        text += &format!("; cross-validation error: {}", percent_range(errors));
    }
    if !model.donors.is_empty() {
        let weights = model.donors.iter().map(|(id, weight)| format!("{id} {:.0}%", 100.0 * weight));
        text += &format!("; donors: {}", listed(weights));
    }
    text
}
