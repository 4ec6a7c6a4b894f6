//! Configurations that a user adds to an export.

use crate::error::Error;
use kernelcast_features::Key;
use kernelcast_features::device::can_mean;
use kernelcast_features::names::fold;
use kernelcast_sweep::{Collection, Report, Sweep, Table, TableLayout, columns};
use std::path::Path;

pub(super) struct Candidates {
    pub table: Table,
    pub sweeps: Vec<Sweep>,
}

impl Candidates {
    pub fn read(path: &Path, layout: &TableLayout, measured: &[Sweep], report: &mut Report) -> Result<Self, Error> {
        let table = Table::open(path)?;
        let mut layout = TableLayout { unmeasured: true, ..layout.clone() };
        // Candidates for a single sweep need not repeat what it is.
        if let [only] = measured {
            let lacks = |names: &[&str]| !table.column_names().any(|name| names.contains(&name));
            if lacks(&columns::DEVICE) {
                layout.device.get_or_insert(only.key.device.clone());
            }
            if lacks(&columns::OP) {
                layout.op.get_or_insert(only.key.op.clone());
            }
        }
        let found = Collection::of_table(&table, &layout)?;
        report.absorb(found.report);
        Ok(Self { table, sweeps: found.sweeps })
    }
}

/// Whether candidates with the first key are meant for the sweep with the second.
pub(super) fn belongs(candidates: &Key, measured: &Key) -> bool {
    let agrees = |given: &str, actual: &str| given.is_empty() || fold(given) == fold(actual);
    candidates.op == measured.op
        && can_mean(&candidates.device, &measured.device)
        && agrees(&candidates.framework, &measured.framework)
        && agrees(&candidates.version, &measured.version)
}
