//! Takes rows out of sweeps, given a table of them such as `audit -o` writes.

use crate::collection::Collection;
use crate::sweep::Sweep;
use crate::table::Table;
use kernelcast_features::device::can_mean;
use kernelcast_features::text::{fold, level_key};
use std::collections::HashMap;

impl Collection {
    /// Removes the rows that have an unwanted row's configuration, and its latency if it has one.
    pub fn exclude(&mut self, unwanted: &Table) {
        let mut matched = vec![false; unwanted.lines.len()];
        let mut removed = 0;
        for sweep in &mut self.sweeps {
            let dropped = matches(sweep, unwanted, &mut matched);
            removed += dropped.iter().filter(|&&dropped| dropped).count();
            *sweep = sweep.subset((0..dropped.len()).filter(|&row| !dropped[row]));
        }
        let mut message = format!("{}: excluded {removed} rows", unwanted.name);
        if let Some(first) = matched.iter().position(|matched| !matched) {
            let count = matched.iter().filter(|matched| !**matched).count();
            message +=
                &format!("; {count} of its rows match none in the sweeps, the first at line {}", unwanted.lines[first]);
        }
        self.report.warnings.push(message);
    }
}

/// For each of the sweep's rows, whether it is unwanted.
fn matches(sweep: &Sweep, unwanted: &Table, matched: &mut [bool]) -> Vec<bool> {
    let mut by_sizes: HashMap<Vec<u64>, Vec<usize>> = HashMap::new();
    for row in (0..matched.len()).filter(|&row| is_of(sweep, unwanted, row)) {
        let sizes = sweep.workload.sizes.iter().map(|size| {
            unwanted
                .cell(row, &size.name)
                .map_or(size.default, |cell| unwanted.numbers.parse_count(cell).ok())
                .map(f64::to_bits)
        });
        if let Some(sizes) = sizes.collect() {
            by_sizes.entry(sizes).or_default().push(row);
        }
    }
    let is_unwanted = |(index, own): (usize, &crate::Row)| {
        let sizes: Vec<u64> = sweep.sizes(index).iter().map(|size| size.to_bits()).collect();
        let same = by_sizes.get(&sizes).into_iter().flatten().filter(|&&row| {
            let mut categories = sweep.workload.categories.iter().zip(sweep.levels_of(own.variant as usize));
            let latency_ms = unwanted.cell(row, "latency").and_then(|cell| unwanted.numbers.parse(cell).ok());
            categories.all(|(category, level)| {
                unwanted.cell(row, &category.name).is_none_or(|cell| level_key(&category.name, cell) == level.key)
            }) && latency_ms.is_none_or(|ms| (ms - own.latency_ms).abs() <= 1e-6 * ms)
        });
        same.map(|&row| matched[row] = true).count() > 0
    };
    sweep.rows.iter().enumerate().map(is_unwanted).collect()
}

fn is_of(sweep: &Sweep, table: &Table, row: usize) -> bool {
    let key = &sweep.key;
    let agrees = |column: &str, own: &str| table.cell(row, column).is_none_or(|cell| fold(cell) == fold(own));
    table.cell(row, "device").is_none_or(|device| fold(device) == fold(&key.device) || can_mean(device, &key.device))
        && table.cell(row, "op_name").is_none_or(|name| sweep.op_names.contains(&fold(name)))
        && agrees("framework", &key.framework)
        && agrees("version", &key.version)
}
