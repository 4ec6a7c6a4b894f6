//! Training many sweeps, with their donors.

use crate::Trained;
use crate::error::Error;
use kernelcast_features::device::DataSheet;
use kernelcast_features::text::fold;
use kernelcast_predictor::Models;
use kernelcast_predictor::parts::{Card, Model, file};
use kernelcast_sweep::{Collection, Sweep, audit};
use rayon::prelude::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A hundred rows cannot weigh more donors than this, and each takes time and memory.
const MOST_DONORS: usize = 12;

/// Runs a job on every sweep and gives the results in order. The largest start first, and only as
/// many at once as there are threads, which bounds the memory.
pub fn each_sweep<T: Send>(sweeps: &[Sweep], job: impl Fn(&Sweep) -> T + Sync) -> Vec<T> {
    let mut order: Vec<usize> = (0..sweeps.len()).collect();
    order.sort_by_key(|&index| sweeps[index].rows.len());
    let waiting = std::sync::Mutex::new(order);
    let next = || waiting.lock().ok()?.pop();
    let worker = |_| std::iter::from_fn(next).map(|index| (index, job(&sweeps[index]))).collect::<Vec<_>>();
    let mut done: Vec<(usize, T)> =
        (0..rayon::current_num_threads()).into_par_iter().with_max_len(1).flat_map_iter(worker).collect();
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// The donors' models of the sweep's op, but for its own. Those of its framework come first.
pub fn donors_for(donors: Option<&Models>, sweep: &Sweep) -> Result<Vec<Arc<Model>>, Error> {
    let rank = |card: &Card| fold(&card.key.framework) != fold(&sweep.key.framework);
    donors.map_or(Ok(Vec::new()), |donors| {
        load(donors, |card| card.key.op == sweep.key.op && card.key.id() != sweep.key.id(), rank)
    })
}

fn load(
    donors: &Models,
    wanted: impl Fn(&Card) -> bool,
    is_second_choice: impl Fn(&Card) -> bool,
) -> Result<Vec<Arc<Model>>, Error> {
    let mut cards: Vec<(usize, &Card)> =
        donors.cards().enumerate().filter(|(_, card)| wanted(card) && card.rows > 0).collect();
    cards.sort_by_key(|(_, card)| (is_second_choice(card), std::cmp::Reverse(card.configurations)));
    Ok(cards.into_iter().take(MOST_DONORS).map(|(index, _)| donors.model(index)).collect::<Result<_, _>>()?)
}

/// A model for each op and framework that `wanted` accepts, from the donors and a data sheet alone.
pub fn from_sheet_alone(
    device: &str,
    sheet: DataSheet,
    donors: &Models,
    wanted: impl Fn(&Card) -> bool,
) -> Result<Vec<Model>, Error> {
    let kind = |card: &Card| (card.key.op.clone(), fold(&card.key.framework));
    let kinds: std::collections::BTreeSet<_> =
        donors.cards().filter(|card| wanted(card) && card.rows > 0).map(kind).collect();
    let build = |own: &(String, String)| {
        let donors = load(donors, |card| wanted(card) && kind(card) == *own, |_| false)?;
        kernelcast_trainer::from_sheet_alone(device, sheet, &donors, &AtomicBool::new(false))
            .map_err(|error| Error::training(&own.0, error))
    };
    kinds.iter().map(build).collect()
}

/// What looks wrong with a sweep's columns: a leak of the target, or its unit.
pub fn column_warnings(sweep: &Sweep) -> Vec<String> {
    let leak = |(column, why)| {
        format!("column {column} looks derived from the target ({why}); --ignore {column} leaves it out")
    };
    let unit = audit::unit_doubt(sweep).map(|why| format!("{why}; if the unit is wrong, --unit says it"));
    let warnings = kernelcast_trainer::derived_columns(sweep).into_iter().map(leak).chain(unit);
    warnings.map(|warning| format!("{}: {warning}", sweep.files[0])).collect()
}

/// Trains every sweep. It fails only if none gives a model, or if `stop` is set.
pub fn train_in_memory(collection: Collection, donors: Option<&Models>, stop: &AtomicBool) -> Result<Trained, Error> {
    let train = |sweep: &Sweep| {
        let model = kernelcast_trainer::train(sweep, &donors_for(donors, sweep)?, stop);
        model.map(|model| file::encode(&model)).map_err(|error| Error::training(&sweep.key, error))
    };
    let (mut files, mut failures) = (Vec::new(), Vec::new());
    for outcome in each_sweep(&collection.sweeps, train) {
        outcome.map_or_else(|error: Error| failures.push(error), |bytes| files.push(bytes));
    }
    if (files.is_empty() || stop.load(Ordering::Relaxed)) && !failures.is_empty() {
        return Err(failures.swap_remove(0));
    }
    let mut warnings = collection.report.messages();
    warnings.extend(collection.sweeps.iter().flat_map(column_warnings));
    warnings.extend(failures.iter().map(|error| format!("skipped {error}")));
    Ok(Trained { models: Models::from_bytes(files)?, warnings })
}
