//! The configurations that are far from what the rest of their table predicts. They get the note `suspect_row`.

use crate::dataset::{Dataset, Points};
use crate::featuriser::FeatureRow;
use crate::gp::LocalGp;
use crate::params::AuditParams;
use kernelcast_features::size_bits;
use kernelcast_sweep::stats::mean;

pub(crate) struct Expectation {
    /// What the other configurations lead to.
    pub log_ms: f32,
    pub is_suspect: bool,
}

/// One for each of the data's rows. `is_outlier` marks those that the fit has set aside.
pub(crate) fn expectations(
    params: &AuditParams,
    data: &Dataset,
    (gp, rows): (&LocalGp, &[FeatureRow]),
    is_outlier: &[bool],
) -> Vec<Expectation> {
    let log_ms = |point: usize| data.log_ms(point) as f32;
    let residuals: Vec<f32> = (0..rows.len()).map(|point| log_ms(point) - rows[point].log_formula).collect();
    let spikes = spikes(&data.points, data.points.sizes(0).len(), &residuals, params.min_spike);
    let expectation = |point: usize| match spikes[point] {
        Some(neighbours_residual) => {
            Expectation { log_ms: rows[point].log_formula + neighbours_residual, is_suspect: true }
        }
        None => {
            let threshold = params.min_error.max(params.min_standardised_error * gp.at_rows[point].error_scale);
            let is_far = (log_ms(point) - gp.leave_one_out[point]).abs() > threshold;
            Expectation { log_ms: gp.leave_one_out[point], is_suspect: is_outlier[point] || is_far }
        }
    };
    (0..rows.len()).map(expectation).collect()
}

/// Bad rows come in groups that vouch for each other, such as one shape at every head count. But
/// they stand out from the formula, and from their neighbours along at least two other sizes, which
/// a real change of algorithm doesn't. For each such row, gives those neighbours' residual.
fn spikes(points: &Points, sizes: usize, residuals: &[f32], min_spike: f32) -> Vec<Option<f32>> {
    let mut by_size: Vec<Vec<f64>> = vec![Vec::new(); points.count()];
    for size in 0..sizes {
        for run in runs_along(points, size).iter().filter(|run| run.len() > 1) {
            for (step, &point) in run.iter().enumerate() {
                let own = residuals[point];
                let beside = [step.checked_sub(1).map(|before| &run[before]), run.get(step + 1)];
                let beside = beside.into_iter().flatten().map(|&other| residuals[other]);
                if own.abs() > min_spike && beside.clone().all(|other| (own - other) * own.signum() > min_spike) {
                    by_size[point].push(mean(beside.map(f64::from)));
                }
            }
        }
    }
    by_size.into_iter().map(|residuals| (residuals.len() >= 2).then(|| mean(residuals) as f32)).collect()
}

/// The sorted points, in runs that differ only in one size.
fn runs_along(points: &Points, size: usize) -> Vec<Vec<usize>> {
    let key = |&point: &usize| {
        let mut others = size_bits(points.sizes(point));
        others[size] = 0;
        (points.variants[point], others)
    };
    let mut order: Vec<usize> = (0..points.count()).collect();
    order.sort_by_cached_key(key);
    order.chunk_by(|a, b| key(a) == key(b)).map(<[usize]>::to_vec).collect()
}
