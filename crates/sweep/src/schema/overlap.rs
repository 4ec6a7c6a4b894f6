//! Tells whether the files of a pooled sweep agree in the configurations that they share.

use crate::stats::median;
use crate::sweep::Sweep;
use crate::warning::Unlike;
use std::collections::BTreeMap;

/// Two runs of one kernel are seldom this far apart in a configuration.
const FAR_APART: f64 = 1.25;
const MAX_SHARE_FAR_APART: f64 = 0.1;
/// Nor is one of them this much slower throughout.
const MAX_SHIFT: f64 = 1.07;
/// Fewer configurations than this cannot tell a shift from noise, or a change from a lone spike.
const MIN_SHARED: usize = 3;

/// Of the first two files that disagree, if any do.
pub(super) fn disagreement(pooled: &Sweep) -> Option<Unlike> {
    // Each file is held against the first that has the configuration.
    let mut log_ratios: BTreeMap<[u32; 2], Vec<f64>> = BTreeMap::new();
    for configuration in pooled.configurations().iter().filter(|configuration| configuration.rows.len() > 1) {
        let mut by_file: BTreeMap<u32, Vec<f64>> = BTreeMap::new();
        for &row in &configuration.rows {
            by_file.entry(pooled.rows[row].file).or_default().push(pooled.rows[row].latency_ms.ln());
        }
        let medians: Vec<(u32, f64)> = by_file.into_iter().map(|(file, logs)| (file, median(logs))).collect();
        for &(file, log_ms) in &medians[1..] {
            log_ratios.entry([medians[0].0, file]).or_default().push(log_ms - medians[0].1);
        }
    }
    for (files, logs) in log_ratios {
        let (shared, shift) = (logs.len(), median(logs.iter().copied()).abs());
        let beyond = |factor: f64| Vec::from_iter(logs.iter().map(|log| log.abs()).filter(|&log| log > factor.ln()));
        let far = beyond(FAR_APART);
        let is_spike = far.len() == 1 && shared >= MIN_SHARED;
        let apart = if far.len() as f64 > MAX_SHARE_FAR_APART * shared as f64 && !is_spike {
            far
        } else if shared >= MIN_SHARED && shift > MAX_SHIFT.ln() {
            beyond(MAX_SHIFT)
        } else {
            continue;
        };
        let files = files.map(|file| pooled.files[file as usize].clone());
        return Some(Unlike::Latencies { files, count: apart.len(), ratio: median(apart).exp(), shared });
    }
    None
}
