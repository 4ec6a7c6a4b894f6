//! The local Gaussian process: the best estimate that training can make of any configuration.
//!
//! ```text
//! estimate = formula + s * residual models + kriging of (row's residual - s * row's residual models)
//! ```
//!
//! The share `s` is below 1 among the rows, and 1 past the end of a curve. This is too slow for a
//! query, so the grid stores its results.

use super::kd_tree::{KdTree, Neighbours};
use super::kriging::Kriging;
use crate::dataset::Dataset;
use crate::featuriser::{FeatureRow, Featuriser};
use crate::params::GpParams;
use kernelcast_model::MeanFunction;
use kernelcast_sweep::stats::mean;
use rayon::prelude::*;
use std::collections::BTreeSet;

/// No measurement is more exact than this, in log latency.
const MIN_ERROR_SCALE: f32 = 5e-4;
/// An answer may beat the roofline by as much as one of this many nearest rows does.
const ROOFLINE_NEIGHBOURS: usize = 4;
/// In the local error scale, the neighbour of rank `r` has the weight `1 / (r + this)`.
const RANK_OFFSET: f32 = 5.0;
/// The whole table's mean has this weight beside them.
const GLOBAL_WEIGHT: f32 = 0.25;

/// What is known of a configuration, in log milliseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Estimate {
    pub log_formula: f32,
    /// Without a measurement's own noise.
    pub log_ms: f32,
    pub error_scale: f32,
    pub roofline_slack: f32,
    /// The networks' prediction, less the trees'.
    pub disagreement: f32,
    pub regime: u8,
}

pub(crate) struct LocalGp<'a> {
    params: &'a GpParams,
    pub featuriser: Featuriser<'a>,
    pub tree: &'a KdTree,
    rows: Vec<TrainingRow>,
    noise: Vec<f32>,
    /// For each row, its absolute leave-one-out error over the deviation that kriging expects there.
    standardised_errors: Vec<f32>,
    mean_standardised_error: f32,
    /// For each row, the estimate from all rows.
    pub at_rows: Vec<Estimate>,
    /// For each row, the log latency that the others predict.
    pub leave_one_out: Vec<f32>,
}

struct TrainingRow {
    /// The row's log latency, less the formula's.
    residual: f32,
    /// What the residual models make of that.
    predicted_residual: f32,
    roofline_slack: f32,
}

/// The posterior at one configuration.
struct Posterior {
    log_ms: f32,
    variance: f32,
    neighbours: Neighbours,
}

impl<'a> LocalGp<'a> {
    /// `feature_rows` are the rows of `data` under `mean`, and `tree` finds their neighbours.
    pub fn new(
        params: &'a GpParams,
        mean: &'a MeanFunction,
        tree: &'a KdTree,
        data: &Dataset,
        feature_rows: &[FeatureRow],
    ) -> Self {
        let featuriser = Featuriser::new(mean, &data.variants);
        let log_ms: &[f32] = &Vec::from_iter((0..data.count()).map(|row| data.log_ms(row) as f32));
        let (mut rows, mut noise) = (Vec::new(), Vec::new());
        for (row, log_ms) in feature_rows.iter().zip(log_ms) {
            let residual = log_ms - row.log_formula;
            let predicted_residual = row.residuals.blend(featuriser.mean.residual.tree_weight);
            let roofline_slack = (log_ms - row.roofline_ms.max(1e-30).ln() as f32).min(0.0);
            rows.push(TrainingRow { residual, predicted_residual, roofline_slack });
            noise.push(tree.kernel.noise + params.misfit_as_noise * (residual - predicted_residual).powi(2));
        }
        let mut gp = Self {
            params,
            featuriser,
            tree,
            rows,
            noise,
            standardised_errors: Vec::new(),
            mean_standardised_error: 1.0,
            at_rows: Vec::new(),
            leave_one_out: Vec::new(),
        };
        gp.leave_each_out(feature_rows, log_ms);
        gp
    }

    /// Predicts each row from the others, and then updates that with the row's own measurement.
    fn leave_each_out(&mut self, feature_rows: &[FeatureRow], log_ms: &[f32]) {
        let leave_out = |(index, row)| self.posterior(row, Some(index), self.share_among_rows());
        let left_out: Vec<Posterior> = feature_rows.par_iter().enumerate().with_min_len(256).map(leave_out).collect();
        for (posterior, log_ms) in left_out.iter().zip(log_ms) {
            self.leave_one_out.push(posterior.log_ms);
            self.standardised_errors.push((log_ms - posterior.log_ms).abs() / self.deviation(posterior));
        }
        self.mean_standardised_error = mean(self.standardised_errors.iter().copied().map(f64::from)) as f32;

        for (row, posterior) in left_out.iter().enumerate() {
            let mut estimate = self.summarise(&feature_rows[row], posterior);
            let gain = posterior.variance / (posterior.variance + self.noise[row]);
            estimate.log_ms += gain * (log_ms[row] - posterior.log_ms);
            estimate.roofline_slack = self.rows[row].roofline_slack;
            self.at_rows.push(estimate);
        }
    }

    /// Estimates the suspect rows and their neighbours again, as if the former had not been measured. The error scales stay, since
    /// such a row may yet be right.
    pub fn set_aside(&mut self, feature_rows: &[FeatureRow], is_set_aside: &[bool]) {
        /// Kriging gives a row with this noise variance no weight.
        const UNMEASURED: f32 = 1e4;
        let mut affected = BTreeSet::new();
        for row in (0..feature_rows.len()).filter(|&row| is_set_aside[row]) {
            self.noise[row] = UNMEASURED;
            affected.extend(self.tree.nearest(&feature_rows[row].features, None).rows().chain([row]));
        }
        let estimate = |&row: &usize| {
            let others = self.posterior(&feature_rows[row], Some(row), self.share_among_rows());
            let measured = feature_rows[row].log_formula + self.rows[row].residual;
            (row, others.log_ms + others.variance / (others.variance + self.noise[row]) * (measured - others.log_ms))
        };
        for (row, log_ms) in affected.par_iter().map(estimate).collect::<Vec<_>>() {
            self.at_rows[row].log_ms = log_ms;
        }
    }

    /// For a configuration among the rows.
    pub fn estimate(&self, variant: usize, sizes: &[f64]) -> Estimate {
        let row = self.featuriser.row(variant, sizes);
        self.summarise(&row, &self.posterior(&row, None, self.share_among_rows()))
    }

    /// For one past the end of a curve. No row is near, so the residual models count in full.
    pub fn estimate_past_end(&self, variant: usize, sizes: &[f64]) -> Estimate {
        let row = self.featuriser.row(variant, sizes);
        self.summarise(&row, &self.posterior(&row, None, 1.0))
    }

    fn share_among_rows(&self) -> f32 {
        let params = self.params;
        if self.rows.len() > params.ample_rows {
            params.ample_residual_model_weight
        } else {
            params.residual_model_weight
        }
    }

    fn predicted_residual(&self, row: &FeatureRow) -> f32 {
        row.residuals.blend(self.featuriser.mean.residual.tree_weight)
    }

    fn posterior(&self, row: &FeatureRow, except: Option<usize>, share: f32) -> Posterior {
        let kriging = Kriging::new(self.tree, self.tree.nearest(&row.features, except), &self.noise);
        let rest = kriging.mean(|other| self.rows[other].residual - share * self.rows[other].predicted_residual);
        let log_ms = row.log_formula + share * self.predicted_residual(row) + rest;
        Posterior { log_ms, variance: kriging.variance, neighbours: kriging.neighbours }
    }

    /// The standard deviation of a new measurement.
    fn deviation(&self, posterior: &Posterior) -> f32 {
        (posterior.variance + self.tree.kernel.noise).sqrt()
    }

    fn summarise(&self, row: &FeatureRow, posterior: &Posterior) -> Estimate {
        // The kernel has one variance for the whole table. The neighbours' errors say how rough it is here.
        let params = self.params;
        let (mut weights, mut sum) = (GLOBAL_WEIGHT, GLOBAL_WEIGHT * self.mean_standardised_error);
        for (rank, neighbour) in posterior.neighbours.rows().enumerate() {
            let weight = 1.0 / (rank as f32 + RANK_OFFSET);
            weights += weight;
            sum += weight * self.standardised_errors[neighbour];
        }
        let overfit = params.few_rows_error_scale / self.rows.len() as f32;
        let nearest = posterior.neighbours.rows().take(ROOFLINE_NEIGHBOURS);
        Estimate {
            log_formula: row.log_formula,
            log_ms: posterior.log_ms,
            disagreement: row.residuals.blend(0.0) - row.residuals.blend(1.0),
            regime: row.regime as u8,
            error_scale: (sum / weights * self.deviation(posterior)).hypot(overfit).max(MIN_ERROR_SCALE),
            roofline_slack: nearest.map(|neighbour| self.rows[neighbour].roofline_slack).fold(0.0, f32::min),
        }
    }
}
