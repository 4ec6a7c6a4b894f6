//! The rows that `--at` asks for.

use crate::error::Usage;
use kernelcast_features::Key;
use kernelcast_features::names::fold;
use kernelcast_sweep::Sweep;
use std::collections::BTreeMap;

/// For each column, the values of which a row must have one.
pub(super) struct Slice<'a>(BTreeMap<&'a str, Vec<&'a str>>);

impl<'a> Slice<'a> {
    /// A value may be a list with commas. Each column must be one of some sweep's.
    pub fn new<'b>(at: &'a [(String, String)], sweeps: impl Iterator<Item = &'b Sweep> + Clone) -> Result<Self, Usage> {
        let mut columns: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for (column, values) in at {
            let has =
                |sweep: &Sweep| sweep.workload.size_index(column).or(sweep.workload.category_index(column)).is_some();
            if !Key::PARTS.contains(&column.as_str()) && !sweeps.clone().any(has) {
                return Err(Usage::UnknownColumn(column.clone()));
            }
            columns.entry(column).or_default().extend(crate::queries::list(values).map(str::trim));
        }
        Ok(Self(columns))
    }

    /// The timed rows in it. A sweep that lacks one of its columns has none.
    pub fn rows(&self, sweep: &Sweep) -> Vec<usize> {
        let mut rows: Vec<usize> = (0..sweep.rows.len()).filter(|&row| sweep.rows[row].latency_ms > 0.0).collect();
        for (column, values) in &self.0 {
            if let Some(size) = sweep.workload.size_index(column) {
                let numbers: Vec<f64> = values.iter().filter_map(|value| value.parse().ok()).collect();
                rows.retain(|&row| numbers.contains(&sweep.sizes(row)[size]));
            } else if let Some(category) = sweep.workload.category_index(column) {
                let keys: Vec<String> = values.iter().map(|value| sweep.spellings[category].key(value)).collect();
                let code = |row: usize| usize::from(sweep.variants[sweep.rows[row].variant as usize][category]);
                rows.retain(|&row| keys.contains(&sweep.category_values[category][code(row)].key));
            } else if !values.iter().any(|value| fold(value) == fold(sweep.key.part(column))) {
                rows.clear();
            }
        }
        rows
    }
}
