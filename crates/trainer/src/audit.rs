//! The rows that `audit` reports as far from what the rest of their table predicts.

use crate::dataset::Points;
use crate::error::TrainError;
use crate::pipeline::FittedPipeline;
use crate::residual_models::Effort;
use crate::steps;
use crate::trainer::Trainer;
use kernelcast_features::size_bits;
use kernelcast_sweep::Sweep;
use kernelcast_sweep::audit::{Check, Finding};
use kernelcast_sweep::stats::mean;

impl Trainer {
    pub fn outliers(&self, sweep: &Sweep) -> Result<Vec<Finding>, TrainError> {
        if sweep.is_of_steps() {
            return steps::stalls(self, sweep);
        }
        let (params, configurations) = (&self.params().audit, sweep.configurations());
        self.check_enough(configurations.len())?;
        let pipeline = FittedPipeline::fit(self, &sweep.timed(), Effort::Quick)?;
        let (gp, rows) = pipeline.local_gp();
        let log_ms = |point: usize| pipeline.data.log_ms(point) as f32;
        let residuals: Vec<f32> = (0..rows.len()).map(|point| log_ms(point) - rows[point].log_formula).collect();
        let spikes = spikes(&pipeline.data.points, sweep.workload.sizes.len(), &residuals, params.min_spike);

        let mut findings = Vec::new();
        for (point, configuration) in configurations.iter().enumerate() {
            let threshold = params.min_error.max(params.min_standardised_error * gp.at_rows[point].error_scale);
            let is_far =
                pipeline.screened.is_outlier[point] || (log_ms(point) - gp.leave_one_out[point]).abs() > threshold;
            let log_expected = match spikes[point] {
                Some(neighbours_residual) => rows[point].log_formula + neighbours_residual,
                None if is_far => gp.leave_one_out[point],
                None => continue,
            };
            let expected_ms = f64::from(log_expected).exp();
            findings.extend(configuration.rows.iter().map(|&row| Finding { check: Check::Outlier, row, expected_ms }));
        }
        Ok(findings)
    }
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
