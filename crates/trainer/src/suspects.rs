//! The configurations that are far from what the rest of their table predicts. They get the note `suspect_row`.

use crate::dataset::{Dataset, Points};
use crate::featuriser::FeatureRow;
use crate::gp::LocalGp;
use kernelcast_sweep::stats::mean;
use std::cmp::Ordering;

/// A lone row must be this far from the others' prediction in log latency: about 25%.
pub(crate) const MIN_ERROR: f32 = 0.22;
/// A lone row must also be this many times the local error scale off.
const MIN_STANDARDISED_ERROR: f32 = 6.0;
/// A spike must stand this far out from its neighbours in log latency: about a third.
const MIN_SPIKE: f32 = 0.28;

pub(crate) struct Expectation {
    /// What the other configurations lead to.
    pub log_ms: f32,
    pub is_suspect: bool,
}

/// One for each of the data's rows.
pub(crate) fn expectations(data: &Dataset, gp: &LocalGp, rows: &[FeatureRow]) -> Vec<Expectation> {
    let log_ms = |point: usize| data.log_ms(point) as f32;
    let residuals: Vec<f32> = (0..rows.len()).map(|point| log_ms(point) - rows[point].log_formula).collect();
    let spikes = spikes(&data.points, data.points.sizes(0).len(), &residuals);
    let expectation = |point: usize| match spikes[point] {
        Some(neighbours_residual) => {
            Expectation { log_ms: rows[point].log_formula + neighbours_residual, is_suspect: true }
        }
        None => {
            let threshold = MIN_ERROR.max(MIN_STANDARDISED_ERROR * gp.at_rows[point].error_scale);
            let is_suspect = (log_ms(point) - gp.leave_one_out[point]).abs() > threshold;
            Expectation { log_ms: gp.leave_one_out[point], is_suspect }
        }
    };
    (0..rows.len()).map(expectation).collect()
}

/// Bad rows come in groups that vouch for each other, such as one shape at every head count. But
/// they stand out from the formula, and from their neighbours along at least two other sizes, which
/// a real change of algorithm doesn't. For each such row, gives those neighbours' residual.
fn spikes(points: &Points, sizes: usize, residuals: &[f32]) -> Vec<Option<f32>> {
    let mut by_size: Vec<Vec<f64>> = vec![Vec::new(); points.count()];
    for size in 0..sizes {
        // The points are sorted, so a stable sort by the other sizes leaves each run in order.
        let others =
            |point: usize| (points.variants[point], &points.sizes(point)[..size], &points.sizes(point)[size + 1..]);
        let mut order: Vec<usize> = (0..points.count()).collect();
        order.sort_by(|&a, &b| others(a).partial_cmp(&others(b)).unwrap_or(Ordering::Equal));
        for run in order.chunk_by(|&a, &b| others(a) == others(b)).filter(|run| run.len() > 1) {
            for (step, &point) in run.iter().enumerate() {
                let residual = residuals[point];
                let beside = [step.checked_sub(1).map(|before| &run[before]), run.get(step + 1)];
                let beside = beside.into_iter().flatten().map(|&other| residuals[other]);
                let stands_out = |other: f32| (residual - other) * residual.signum() > MIN_SPIKE;
                if residual.abs() > MIN_SPIKE && beside.clone().all(stands_out) {
                    by_size[point].push(mean(beside.map(f64::from)));
                }
            }
        }
    }
    by_size.into_iter().map(|residuals| (residuals.len() >= 2).then(|| mean(residuals) as f32)).collect()
}
