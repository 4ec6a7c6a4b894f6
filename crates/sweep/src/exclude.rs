//! Takes rows out of sweeps, given a table of them such as `audit -o` writes.

use crate::collection::Collection;
use crate::columns::LATENCY;
use crate::sweep::Sweep;
use crate::table::Table;
use crate::warning::Warning;
use kernelcast_features::device::can_mean;
use kernelcast_features::names::fold;
use kernelcast_features::size_bits;
use std::collections::HashMap;

impl Collection {
    /// Removes the rows that have an unwanted row's configuration, and its latency if it has one.
    pub fn exclude(&mut self, unwanted: &Table) {
        let mut matched = vec![false; unwanted.lines.len()];
        let mut removed = 0;
        for sweep in &mut self.sweeps {
            let dropped = matches(sweep, unwanted, &mut matched);
            removed += dropped.iter().filter(|&&dropped| dropped).count();
            let excluded = sweep.subset((0..dropped.len()).filter(|&row| dropped[row]));
            *sweep = sweep.subset((0..dropped.len()).filter(|&row| !dropped[row]));
            sweep.excluded = Some(excluded.into());
        }
        let file = &unwanted.name;
        self.report.warnings.push(Warning::Excluded { file: file.clone(), count: removed });
        if let Some(first) = matched.iter().position(|matched| !matched) {
            let (count, first_line) = (matched.iter().filter(|matched| !**matched).count(), unwanted.lines[first]);
            self.report.warnings.push(Warning::UnmatchedExclusions { file: file.clone(), count, first_line });
        }
    }
}

/// For each of the sweep's rows, whether it is unwanted.
fn matches(sweep: &Sweep, unwanted: &Table, matched: &mut [bool]) -> Vec<bool> {
    let mut by_sizes: HashMap<Vec<u64>, Vec<usize>> = HashMap::new();
    for row in (0..matched.len()).filter(|&row| is_of(sweep, unwanted, row)) {
        let sizes = sweep.workload.sizes.iter().map(|size| {
            let if_empty = size.default.or(sweep.roles.may_be_empty.contains(&size.name).then_some(0.0));
            unwanted
                .cell(row, &size.name)
                .map_or(if_empty, |cell| unwanted.numbers.parse_count(cell).ok())
                .map(f64::to_bits)
        });
        if let Some(sizes) = sizes.collect() {
            by_sizes.entry(sizes).or_default().push(row);
        }
    }
    let mut is_unwanted = vec![false; sweep.rows.len()];
    for (sweep_row, is_unwanted) in is_unwanted.iter_mut().enumerate() {
        let sizes = size_bits(sweep.sizes(sweep_row));
        for &row in by_sizes.get(&sizes).into_iter().flatten() {
            if has_same_values(sweep, sweep_row, unwanted, row) {
                *is_unwanted = true;
                matched[row] = true;
            }
        }
    }
    is_unwanted
}

/// Whether a row of the table has a sweep's row's categories and latency, as far as it has those columns.
fn has_same_values(sweep: &Sweep, sweep_row: usize, table: &Table, row: usize) -> bool {
    let measured = sweep.rows[sweep_row];
    let categories = sweep.workload.categories.iter().zip(&sweep.spellings);
    for ((category, spellings), value) in categories.zip(sweep.values_of(measured.variant as usize)) {
        if table.cell(row, &category.name).is_some_and(|cell| spellings.key(cell) != value.key) {
            return false;
        }
    }
    let latency_ms = table.cell(row, LATENCY).and_then(|cell| table.numbers.parse(cell).ok());
    latency_ms.is_none_or(|ms| (ms - measured.latency_ms).abs() <= 1e-6 * ms)
}

fn is_of(sweep: &Sweep, table: &Table, row: usize) -> bool {
    let key = &sweep.key;
    let agrees = |column: &str, value: &str| table.cell(row, column).is_none_or(|cell| fold(cell) == fold(value));
    table.cell(row, "device").is_none_or(|device| fold(device) == fold(&key.device) || can_mean(device, &key.device))
        && table.cell(row, "op_name").is_none_or(|name| sweep.op_names.contains(&fold(name)))
        && agrees("framework", &key.framework)
        && agrees("version", &key.version)
}
