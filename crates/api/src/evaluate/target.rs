//! The configurations that `--at` asks about.

use crate::error::Usage;
use crate::queries::list;
use kernelcast_features::names::join_pairs;
use kernelcast_features::step::columns::describes_a_step;
use kernelcast_sweep::Sweep;
use std::collections::BTreeSet;

const MAX_TARGETS: usize = 64;

/// One value for each of some columns.
#[derive(Clone, Debug)]
pub struct Target(pub Vec<(String, String)>);

impl Target {
    /// Values of one column are alternatives, and several columns hold together. Each must be a column of some sweep.
    pub fn all(at: &[(String, String)], sweeps: &[Sweep]) -> Result<Vec<Self>, Usage> {
        let mut columns: Vec<(&String, Vec<&str>)> = Vec::new();
        for (column, values) in at {
            let values = list(values).map(str::trim);
            values.clone().try_for_each(|value| check(column, value, sweeps))?;
            match columns.iter_mut().find(|(named, _)| *named == column) {
                Some((_, known_values)) => known_values.extend(values),
                None => columns.push((column, values.collect())),
            }
        }
        let mut targets = vec![Self(Vec::new()); usize::from(!at.is_empty())];
        for (column, values) in columns {
            let with =
                |target: &Self, value: &str| Self([&target.0[..], &[(column.clone(), value.to_owned())]].concat());
            targets = targets.iter().flat_map(|target| values.iter().map(|value| with(target, value))).collect();
            if targets.len() > MAX_TARGETS {
                return Err(Usage::TooManyTargets(MAX_TARGETS));
            }
        }
        Ok(targets)
    }

    /// As `column=value column=value`.
    pub fn name(&self) -> String {
        join_pairs(self.0.iter().cloned())
    }
}

fn check(column: &str, value: &str, sweeps: &[Sweep]) -> Result<(), Usage> {
    for sweep in sweeps {
        if sweep.workload.category_index(column).is_some() || (sweep.is_log() && describes_a_step(column)) {
            return Ok(());
        }
        if let Some(size) = sweep.workload.size_given_by(column).map(|size| &sweep.workload.sizes[size]) {
            let is_valid = value.parse().is_ok_and(|number| size.accepts(number));
            let bad = || Usage::BadTarget {
                column: column.to_owned(),
                value: value.to_owned(),
                expected: size.expectation(),
            };
            return is_valid.then_some(()).ok_or_else(bad);
        }
    }
    let mut known = BTreeSet::new();
    for workload in sweeps.iter().map(|sweep| &sweep.workload) {
        known.extend(workload.sizes.iter().map(|size| size.name.clone()));
        known.extend(workload.aliases.iter().map(|alias| alias.name.clone()));
    }
    Err(Usage::UnknownSize { option: "--at", column: column.to_owned(), known })
}
