//! Finds target leakage: columns that look worked out from the latency. A model that leans on one
//! scores well and is useless, since no query can know its value.

use crate::linalg::{Cholesky, dot};
use crate::random::{Stream, sample};
use crate::trainer::Trainer;
use faer::Mat;
use kernelcast_features::distinct;
use kernelcast_sweep::stats::mean;
use kernelcast_sweep::{LeakEvidence, Sweep};

impl Trainer {
    /// The sizes that look derived, each with the reason.
    pub fn derived_columns(&self, sweep: &Sweep) -> Vec<(String, LeakEvidence)> {
        let (params, sizes) = (&self.params().audit, &sweep.workload.sizes);
        let timed: Vec<usize> = (0..sweep.rows.len()).filter(|&row| sweep.rows[row].latency_ms > 0.0).collect();
        let chosen = sample(&mut self.params().rng(Stream::LeakageRows), timed.len(), params.leakage_max_rows);
        let rows: Vec<usize> = chosen.into_iter().map(|index| timed[index]).collect();
        if rows.len() < params.leakage_min_rows.max(3 * sizes.len()) {
            return Vec::new();
        }
        let target = centred_logs(rows.iter().map(|&row| sweep.rows[row].latency_ms));
        let columns: Vec<Vec<f64>> =
            (0..sizes.len()).map(|size| centred_logs(rows.iter().map(|&row| sweep.sizes(row)[size]))).collect();
        let error = regression_error(&columns, &target);
        let is_exact = sizes.len() > 1 && error < params.leakage_max_error;

        let mut derived = Vec::new();
        for (index, size) in sizes.iter().enumerate() {
            // A size that was swept repeats its values.
            if distinct(columns[index].iter().copied()).len() * 2 <= rows.len() {
                continue;
            }
            let others = [&columns[..index], &columns[index + 1..]].concat();
            let needed_error = params.leakage_error_ratio * error.max(params.leakage_error_floor);
            if is_exact && regression_error(&others, &target) > needed_error {
                derived.push((size.name.clone(), LeakEvidence::ExactFit));
            } else if !size.whole {
                derived.push((size.name.clone(), LeakEvidence::DistinctFractions));
            }
        }
        derived
    }
}

fn centred_logs(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let logs: Vec<f64> = values.map(|value| value.max(1e-12).ln()).collect();
    let centre = mean(logs.iter().copied());
    logs.into_iter().map(|log| log - centre).collect()
}

/// The root mean square that a linear least-squares fit leaves.
fn regression_error(columns: &[Vec<f64>], target: &[f64]) -> f64 {
    /// Keeps the system solvable when a column is constant.
    const RIDGE: f64 = 1e-6;
    let gram =
        Mat::from_fn(columns.len(), columns.len(), |a, b| dot(&columns[a], &columns[b]) + RIDGE * f64::from(a == b));
    let with_target: Vec<f64> = columns.iter().map(|column| dot(column, target)).collect();
    let explained = Cholesky::new(&gram).map_or(0.0, |factor| dot(&factor.solve(&with_target), &with_target));
    ((dot(target, target) - explained).max(0.0) / target.len() as f64).sqrt()
}
