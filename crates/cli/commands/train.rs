//! `kernelcast train`

use super::{Done, optional_models};
use crate::arguments::Train;
use crate::error::Error;
use crate::terminal::{Progress, percent, tell, warn, warn_of};
use crate::workflow::{self, ModelFolder, column_warnings, donors_for, each_sweep};
use kernelcast_features::device;
use kernelcast_features::text::{fold, listed};
use kernelcast_predictor::Models;
use kernelcast_predictor::parts::{Card, file};
use kernelcast_sweep::{Layout, Sweep, Table};
use std::sync::atomic::{AtomicBool, Ordering};

enum Outcome {
    Trained(String),
    Unchanged,
}

pub fn run(arguments: &Train) -> Result<Done, Error> {
    let (layout, donors) = (arguments.layout.layout()?, optional_models(arguments.donors.as_ref())?);
    if let (Some(donors), []) = (&donors, &arguments.tables[..]) {
        return without_rows(arguments, &layout, donors);
    }
    let mut collection = workflow::read_sweeps(&arguments.tables, &layout)?;
    if let Some(unwanted) = &arguments.exclude {
        collection.exclude(&Table::open(unwanted)?);
    }
    warn_of(&collection.report);
    let sweeps = &collection.sweeps;
    sweeps.iter().flat_map(column_warnings).for_each(warn);

    let folder = open_folder(arguments)?;
    let progress = Progress::new("training", sweeps.len(), sweeps.iter().map(|sweep| sweep.rows.len() as u64).sum());
    let stop = AtomicBool::new(false);
    let outcomes = each_sweep(sweeps, |sweep| {
        let outcome = (!stop.load(Ordering::Relaxed))
            .then(|| train_one(sweep, donors.as_ref(), &folder, arguments.replace, &stop))?;
        match &outcome {
            Ok(Outcome::Trained(summary)) => progress.finish_step(format_args!("{}: {summary}", sweep.key)),
            Ok(Outcome::Unchanged) => progress.finish_step(format_args!("{}: unchanged", sweep.key)),
            // A full disk would fail every later model too.
            Err(error) if error.io_kind().is_some() => stop.store(true, Ordering::Relaxed),
            Err(error) => progress.finish_step(format_args!("skipped {error}")),
        }
        progress.advance(sweep.rows.len() as u64);
        Some(outcome)
    });
    drop(progress);

    let (mut trained, mut unchanged, mut skipped) = (0, 0, 0);
    for outcome in outcomes.into_iter().flatten() {
        match outcome {
            Ok(Outcome::Trained(_)) => trained += 1,
            Ok(Outcome::Unchanged) => unchanged += 1,
            Err(error) if error.io_kind().is_some() => return Err(error),
            Err(_) => skipped += 1,
        }
    }
    if trained + unchanged == 0 {
        return Err(Error::refused("no model was trained"));
    }
    tell(format_args!("{}: {trained} trained, {unchanged} unchanged, {skipped} skipped", arguments.output.display()));
    Ok(Done::wholly_if(skipped == 0 && collection.report.is_complete()))
}

fn open_folder(arguments: &Train) -> Result<ModelFolder, Error> {
    let waiting = || {
        tell(format_args!("another kernelcast is writing to {}; waiting for it to finish", arguments.output.display()))
    };
    ModelFolder::open(&arguments.output, waiting)
}

fn train_one(
    sweep: &Sweep,
    donors: Option<&Models>,
    folder: &ModelFolder,
    replace: bool,
    stop: &AtomicBool,
) -> Result<Outcome, Error> {
    let own_donors = donors_for(donors, sweep)?;
    let present = folder.present(&sweep.key);
    if present.as_ref().is_some_and(|card| card.fingerprint == kernelcast_trainer::fingerprint(sweep, &own_donors)) {
        return Ok(Outcome::Unchanged);
    }
    if !replace {
        folder.check_replacement(&sweep.key, sweep.rows.iter().filter(|row| row.latency_ms > 0.0).count() as u64)?;
    }
    let model = kernelcast_trainer::train(sweep, &own_donors, stop)
        .map_err(|error| Error::training(&format!("{} ({})", sweep.key, sweep.files[0]), error))?;
    folder.save(&sweep.key, &file::encode(&model))?;
    let mut summary = summary(&model.card);
    if donors.is_some() && model.card.donors.is_empty() {
        summary +=
            if own_donors.is_empty() { "; no donor has this op" } else { "; the donors add nothing to these rows" };
    }
    Ok(Outcome::Trained(summary + if present.is_some() { "; replaced the earlier model" } else { "" }))
}

fn summary(card: &Card) -> String {
    let errors =
        card.inner_errors.iter().map(|(split, error)| format!("{split} {}", percent(100.0 * f64::from(*error))));
    let donors = card.donors.iter().map(|(id, weight)| format!("{id} {:.0}%", 100.0 * weight));
    let parts =
        [("inner errors", listed(errors)), ("donors", listed(donors))].into_iter().filter(|(_, list)| !list.is_empty());
    parts.fold(format!("{} rows", card.rows), |so_far, (name, list)| format!("{so_far}; {name}: {list}"))
}

/// Models for a device that nobody has measured.
fn without_rows(arguments: &Train, layout: &Layout, donors: &Models) -> Result<Done, Error> {
    let known = |name: &String| {
        Some((device::find(name).map_or(name.as_str(), |known| known.names[0]).to_owned(), layout.sheet(name)?))
    };
    let devices =
        layout.device.as_ref().map_or_else(|| layout.sheets.clone(), |name| known(name).into_iter().collect());
    if devices.is_empty() {
        let names = listed(device::KNOWN.iter().map(|known| known.names[0]));
        return Err(Error::usage(format!("with no TABLE, give --device-file, or --device with one of: {names}")));
    }
    let wanted =
        |card: &Card| layout.op.as_deref().map(fold).is_none_or(|op| card.key.op == op || card.op_names.contains(&op));
    if !donors.cards().any(wanted) {
        return Err(Error::refused("no donor has that op"));
    }
    let folder = open_folder(arguments)?;
    for (name, sheet) in devices {
        for model in workflow::from_sheet_alone(&name, sheet, donors, wanted)? {
            if !arguments.replace {
                folder.check_replacement(&model.card.key, 0)?;
            }
            folder.save(&model.card.key, &file::encode(&model))?;
            tell(format_args!("{}: {}", model.card.key, summary(&model.card)));
        }
    }
    Ok(Done::Wholly)
}
