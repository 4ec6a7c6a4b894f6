//! The test that every op file ends with: counts that were worked out on paper.

use crate::definition::Op;
use crate::observed::Observed;
use std::collections::BTreeMap;

/// An op's counts for a configuration that is written as `column=value column=value`.
pub fn counts(op: &Op, configuration: &str) -> BTreeMap<String, f64> {
    let pairs: Vec<_> = configuration.split(' ').map(|pair| pair.split_once('=').unwrap()).collect();
    let workload = op.workload(&Observed::default());
    workload.validate().unwrap_or_else(|check| panic!("{}: {check}", op.name));
    workload.count(&pairs).expect("the configuration should give every size")
}

/// Checks some terms' counts, for the op of this name among a file's `ops`.
#[track_caller]
pub fn assert_counts(ops: &[Op], name: &str, configuration: &str, expected: &[(&str, f64)]) {
    let counts = counts(ops.iter().find(|op| op.name == name).unwrap(), configuration);
    for (term, count) in expected {
        assert_eq!(counts[*term], *count, "{term} of {name}");
    }
}
