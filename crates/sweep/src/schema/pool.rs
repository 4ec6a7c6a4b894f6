//! Makes one sweep of several that have the same key, unless they are of different things.
//!
//! Their rows become one table, which is read as any other. So a column that has one value in each file, and was
//! passed over there, joins the configuration if it separates the files' rows.

use super::decide::Schema;
use super::group::Group;
use super::layout::{Settled, TableLayout};
use super::target::Target;
use super::{gpus, overlap};
use crate::columns::{DEVICE, LATENCY, OP};
use crate::profiles::aiconfigurator::{Place, device_of_path};
use crate::report::Report;
use crate::sweep::Sweep;
use crate::table::Table;
use crate::unit::Unit;
use crate::warning::{Unlike, Warning};
use kernelcast_features::{Role, ops};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// With `--source`, the user has said that they belong together, and only their GPUs and columns can keep them apart.
pub(crate) fn pool(sweeps: &[Sweep], layout: &TableLayout, warnings: &mut Vec<Warning>) -> Result<Sweep, Unlike> {
    let is_insisted_on = layout.source.is_some();
    if layout.device.is_some() {
        let gpus = gpus::named(sweeps.iter().filter_map(|sweep| DEVICE.iter().find_map(|name| sweep.constant(name))));
        if gpus.len() > 1 {
            return Err(Unlike::Gpus(gpus));
        }
    }
    if sweeps.iter().any(Sweep::is_log) {
        let are_one_log = is_insisted_on && sweeps.iter().all(Sweep::is_log);
        return if are_one_log { Ok(one_after_another(sweeps)) } else { Err(Unlike::Logs) };
    }
    if !is_insisted_on && BTreeSet::from_iter(sweeps.iter().filter_map(filing)).len() > 1 {
        return Err(Unlike::Folders);
    }
    let mut own_warnings = Vec::new();
    let pooled = read_as_one(sweeps, &table(sweeps)?, layout, &mut own_warnings).ok_or(Unlike::Unreadable)?;
    if let Some(reason) = overlap::disagreement(&pooled).filter(|_| !is_insisted_on) {
        return Err(reason);
    }
    warnings.append(&mut own_warnings);
    Ok(pooled)
}

/// Where one of AISimulate's tables is filed. Its rows often name another version than its folder does.
fn filing(sweep: &Sweep) -> Option<[String; 3]> {
    let path = std::path::absolute(Path::new(&*sweep.files[0])).ok()?;
    let place = Place::of(&path).filter(|_| device_of_path(&path).is_some())?;
    Some([place.backend, place.version, place.kind].map(str::to_owned))
}

fn read_as_one(sweeps: &[Sweep], table: &Table, layout: &TableLayout, warnings: &mut Vec<Warning>) -> Option<Sweep> {
    let mut settled = Settled::default();
    sweeps.iter().for_each(|sweep| settled.add_columns_of(sweep));
    let mut key = sweeps[0].key.clone();
    sweeps.iter().for_each(|sweep| key.merge_spelling(&sweep.key));
    let layout = TableLayout { settled: [(key.op.clone(), settled)].into(), ..layout.clone() };
    let group = Group {
        op: ops::named(&key.op).filter(|_| !sweeps[0].workload.generic),
        op_names: sweeps.iter().flat_map(|sweep| sweep.op_names.iter().cloned()).collect(),
        rows: (0..table.lines.len()).collect(),
        key,
    };
    let targets = vec![Target::in_unit(vec![table.column(LATENCY)?], Unit::Milliseconds)];
    let mut report = Report::default();
    let mut pooled = Schema { table, layout: &layout, targets }.sweep(&group, &mut report).ok()?;
    if pooled.rows.len() != table.lines.len() {
        return None;
    }
    warnings.extend(report.warnings.into_iter().filter(|warning| matches!(warning, Warning::UnlikeRows { .. })));

    pooled.files.clear();
    pooled.roles.may_be_empty = Vec::from_iter(layout.settled[&pooled.key.op].may_be_empty.iter().cloned());
    let mut rows = pooled.rows.iter_mut();
    for sweep in sweeps {
        for (source, row) in sweep.rows.iter().zip(&mut rows) {
            (row.file, row.line) = (pooled.files.len() as u32 + source.file, source.line);
        }
        pooled.files.extend(sweep.files.iter().cloned());
    }
    let mut roles: BTreeMap<String, Role> =
        sweeps.iter().flat_map(|sweep| sweep.roles.columns.iter().cloned()).collect();
    roles.extend(pooled.roles.columns.drain(..).filter(|(_, role)| matches!(role, Role::Size | Role::Category)));
    pooled.roles.columns = roles.into_iter().collect();
    let units: BTreeSet<&str> = sweeps.iter().map(|sweep| sweep.roles.unit.as_str()).collect();
    pooled.roles.unit = Vec::from_iter(units).join(" and ");
    Some(pooled)
}

/// Logs of steps have no columns to tell them apart.
fn one_after_another(logs: &[Sweep]) -> Sweep {
    let mut pooled = logs[0].clone();
    logs[1..].iter().for_each(|log| pooled.append(log));
    pooled
}

fn table(sweeps: &[Sweep]) -> Result<Table, Unlike> {
    let has =
        |sweep: &Sweep, column: &str| sweep.inputs().any(|input| input == column) || sweep.constant(column).is_some();
    let mut columns: BTreeSet<String> = sweeps.iter().flat_map(Sweep::inputs).map(str::to_owned).collect();
    if let Some(column) = columns.iter().find(|column| !sweeps.iter().all(|sweep| has(sweep, column))) {
        return Err(Unlike::Column(column.clone()));
    }
    columns.extend(sweeps.iter().flat_map(|sweep| sweep.constants.iter().map(|(column, _)| column.clone())));
    // The key's columns come too, so that a `gpu` or an `op` beside them stays beside them.
    for name in ["device", OP[0]] {
        if sweeps[0].roles.columns_with(Role::Key).any(|key| key == name) {
            columns.insert(name.to_owned());
        }
    }
    columns.remove(LATENCY);
    let headers: Vec<String> = [LATENCY.to_owned()].into_iter().chain(columns).collect();

    let rows: Vec<(&Sweep, usize)> =
        sweeps.iter().flat_map(|sweep| (0..sweep.rows.len()).map(move |row| (sweep, row))).collect();
    let cell = |index: usize, column: usize| {
        let ((sweep, row), name) = (rows[index], headers[column].as_str());
        if column == 0 {
            return sweep.rows[row].latency_ms.to_string();
        }
        if let Some(size) = sweep.workload.size_index(name) {
            return sweep.sizes(row)[size].to_string();
        }
        let category = sweep.categories_of(sweep.rows[row].variant as usize).find(|(column, _)| *column == name);
        category.map(|(_, value)| value).or(sweep.constant(name)).unwrap_or_default().to_owned()
    };
    let names: Vec<&str> = sweeps.iter().map(|sweep| &*sweep.files[0]).collect();
    Table::from_columns(&kernelcast_features::names::listed(names), &headers, rows.len(), cell)
        .map_err(|_| Unlike::Unreadable)
}
