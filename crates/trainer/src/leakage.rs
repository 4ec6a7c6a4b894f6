//! Finds columns that look worked out from the latency. A model that leans on one scores well and
//! is useless, since no query can know its value.

use crate::linalg::{Cholesky, dot};
use kernelcast_features::Random;
use kernelcast_features::math::{distinct, mean};
use kernelcast_sweep::Sweep;
use ndarray::Array2;

const MOST_SAMPLES: usize = 2000;
const FEWEST_SAMPLES: usize = 30;

/// The size columns that look derived, each with the reason.
pub fn derived_columns(sweep: &Sweep) -> Vec<(String, &'static str)> {
    let timed: Vec<usize> = (0..sweep.rows.len()).filter(|&row| sweep.rows[row].latency_ms > 0.0).collect();
    let rows: Vec<usize> =
        Random::new(11).sample(timed.len(), MOST_SAMPLES).into_iter().map(|index| timed[index]).collect();
    let sizes = &sweep.workload.sizes;
    if rows.len() < FEWEST_SAMPLES.max(3 * sizes.len()) {
        return Vec::new();
    }
    let centred = |values: Vec<f64>| {
        let centre = mean(values.iter().copied());
        values.into_iter().map(|value| value - centre).collect::<Vec<f64>>()
    };
    let logs: Vec<Vec<f64>> = (0..sizes.len())
        .map(|size| centred(rows.iter().map(|&row| sweep.sizes(row)[size].max(1e-12).ln()).collect()))
        .collect();
    let target = centred(rows.iter().map(|&row| sweep.rows[row].latency_ms.ln()).collect());
    let with_all = unexplained(logs.iter().collect(), &target);

    let judge = |(index, size): (usize, &kernelcast_features::Size)| {
        let values = distinct(logs[index].iter().copied()).len();
        let others = || logs.iter().enumerate().filter(|(other, _)| *other != index).map(|(_, logs)| logs).collect();
        let exact = || sizes.len() > 1 && with_all < 0.01 && unexplained(others(), &target) > 5.0 * with_all.max(0.004);
        match values * 2 > rows.len() {
            true if exact() => Some((size.name.clone(), "with the other columns it gives the latency almost exactly")),
            true if !size.whole => Some((size.name.clone(), "it has a different fractional value in most rows")),
            _ => None,
        }
    };
    sizes.iter().enumerate().filter_map(judge).collect()
}

/// The root mean square that a linear fit leaves.
fn unexplained(columns: Vec<&Vec<f64>>, target: &[f64]) -> f64 {
    let gram = Array2::from_shape_fn((columns.len(), columns.len()), |(a, b)| {
        dot(columns[a], columns[b]) + if a == b { 1e-6 } else { 0.0 }
    });
    let whitened = Cholesky::new(gram)
        .map_or_else(Vec::new, |factor| factor.whiten(columns.iter().map(|column| dot(column, target)).collect()));
    ((dot(target, target) - dot(&whitened, &whitened)).max(0.0) / target.len() as f64).sqrt()
}
