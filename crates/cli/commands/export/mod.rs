//! `kernelcast export`

mod files;
mod rows;

use self::files::{File, write_system_file};
use self::rows::Exporter;
use super::{Done, protect_inputs};
use crate::arguments::Export;
use crate::error::Error;
use crate::terminal::{warn, warn_of};
use crate::workflow::{model_for, open_models, require_sweeps};
use kernelcast_features::device::can_mean;
use kernelcast_features::text::fold;
use kernelcast_features::{KERNEL, Key};
use kernelcast_sweep::aiconfigurator::{self, Destination};
use kernelcast_sweep::{Collection, Layout, Sweep, Table, columns, table_files};
use std::collections::BTreeMap;
use std::path::Path;

pub fn run(arguments: &Export) -> Result<Done, Error> {
    let (layout, models) = (arguments.layout.layout()?, open_models(&arguments.models)?);
    let tables = table_files(&arguments.tables)?.iter().map(|path| Table::open(path)).collect::<Result<Vec<_>, _>>()?;
    let mut collection = require_sweeps(Collection::join(
        tables.iter().map(|table| Collection::of_table(table, &layout)).collect(),
        &layout,
    )?)?;
    let mut candidates =
        arguments.add.as_deref().map(|path| read_candidates(path, &layout, &collection.sweeps)).transpose()?;
    candidates.iter_mut().for_each(|(_, added)| collection.report.absorb(std::mem::take(&mut added.report)));
    warn_of(&collection.report);
    let sweeps = &collection.sweeps;
    if let Some((column, _)) = arguments
        .extend
        .iter()
        .find(|(column, _)| sweeps.iter().all(|sweep| sweep.workload.size_index(column).is_none()))
    {
        return Err(Error::usage(format!("--extend: no table has a size `{column}`")));
    }

    let mut left_out: Vec<String> = Vec::new();
    let added = || candidates.iter().flat_map(|(table, added)| added.sweeps.iter().map(move |sweep| (table, sweep)));
    let homeless = added().filter(|(_, added)| !sweeps.iter().any(|sweep| belongs(&added.key, &sweep.key)));
    left_out.extend(
        homeless.map(|(table, added)| {
            format!("{}: {} rows for {} match no table", table.name, added.rows.len(), added.key)
        }),
    );
    let mut files: BTreeMap<Destination, (File, &Sweep)> = BTreeMap::new();
    for sweep in sweeps {
        let kernels = sweep.workload.category_index(KERNEL).map_or(&[][..], |kernel| &sweep.levels[kernel]);
        let destination = match aiconfigurator::destination(&sweep.key, kernels) {
            Ok(destination) => destination,
            Err(why) => {
                left_out.push(format!("skipped {}: {why}", sweep.key));
                continue;
            }
        };
        let model = model_for(&models, sweep)?;
        let mut exporter = Exporter::new(&models, model, sweep);
        if arguments.add.is_none() && !models.model(model)?.surface.gridded {
            warn(format_args!(
                "{}: its rows form no grid, and AIConfigurator interpolates badly between such rows; \
                 --add CANDIDATES fills in a grid",
                sweep.key
            ));
        }
        exporter.add_own(&tables, &arguments.extend);
        added()
            .filter(|(_, added)| belongs(&added.key, &sweep.key))
            .for_each(|(table, added)| exporter.add_candidates(&tables, table, added));
        left_out.append(&mut exporter.refusals);
        let (file, first) = files.entry(destination).or_insert((File::default(), sweep));
        if first.key.op == sweep.key.op && first.key != sweep.key {
            return Err(Error::refused(format!(
                "{} and {} would be one table; export one, or pool them with --source",
                first.key, sweep.key
            )));
        }
        file.take(exporter.lines);
    }
    left_out.iter().for_each(warn);
    if files.is_empty() {
        return Err(Error::refused("nothing to export"));
    }
    let inputs: Vec<_> = arguments.tables.iter().chain(&arguments.add).cloned().collect();
    files
        .keys()
        .try_for_each(|destination| protect_inputs(Some(&arguments.output.join(&destination.path)), &inputs))?;
    let nccl_version = sweeps.iter().find(|sweep| sweep.key.op == "nccl").map(|sweep| sweep.key.version.as_str());
    for (destination, (file, sweep)) in files {
        file.write(&arguments.output, &destination)?;
        write_system_file(&arguments.output, &destination.system, sweep.sheet, nccl_version)?;
    }
    Ok(Done::wholly_if(left_out.is_empty() && collection.report.is_complete()))
}

fn read_candidates(path: &Path, layout: &Layout, sweeps: &[Sweep]) -> Result<(Table, Collection), Error> {
    let table = Table::open(path)?;
    // Candidates for a single sweep need not repeat what it is.
    let unnamed = |names: &[&str]| sweeps.len() == 1 && !table.column_names().any(|name| names.contains(&name));
    let device = layout.device.clone().or(unnamed(&columns::DEVICE).then(|| sweeps[0].key.device.clone()));
    let op = layout.op.clone().or(unnamed(&columns::OP).then(|| sweeps[0].key.op.clone()));
    let found = Collection::of_table(&table, &Layout { unmeasured: true, device, op, ..layout.clone() })?;
    Ok((table, found))
}

fn belongs(added: &Key, own: &Key) -> bool {
    let agrees = |added: &str, own: &str| added.is_empty() || fold(added) == fold(own);
    added.op == own.op
        && can_mean(&added.device, &own.device)
        && agrees(&added.framework, &own.framework)
        && agrees(&added.version, &own.version)
}
