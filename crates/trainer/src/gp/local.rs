//! The local Gaussian process: the best estimate that training can make of any configuration.
//!
//! ```text
//! estimate = formula + s * residual models + kriging of (row's residual - s * row's residual models)
//! ```
//!
//! The share `s` is below 1 among the rows, and 1 past the end of a curve. This is too slow for a
//! query, so the grid stores its results.

use super::kd_tree::{KdTree, Neighbours};
use super::kriging::{Kriged, Kriging, LANES, Site, UNMEASURED};
use crate::dataset::{Dataset, Points};
use crate::featuriser::{FeatureRow, Featuriser};
use crate::params::TrainParams;
use kernelcast_model::MeanFunction;
use kernelcast_model::residual::ResidualPrediction;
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
/// Configurations are estimated this many at a time, which bounds the memory.
const BLOCK: usize = 16_384;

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
    params: &'a TrainParams,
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
    predicted: ResidualPrediction,
    roofline_slack: f32,
}

/// The posterior at one configuration.
struct Posterior {
    log_ms: f32,
    variance: f32,
}

impl Posterior {
    /// Its log latency once a measurement with this noise variance is counted in.
    fn updated(&self, measured_log_ms: f32, noise: f32) -> f32 {
        let gain = self.variance / (self.variance + noise);
        self.log_ms + gain * (measured_log_ms - self.log_ms)
    }
}

/// How much of the residual models an estimate takes: the share `s`, with this weight for the trees.
#[derive(Clone, Copy)]
struct Blend {
    share: f32,
    tree_weight: f32,
}

impl Blend {
    fn of(self, predicted: ResidualPrediction) -> f32 {
        self.share * predicted.blend(self.tree_weight)
    }
}

impl<'a> LocalGp<'a> {
    /// `feature_rows` are the rows of `data` under `mean`, and `neighbours` has the others that are nearest to each.
    pub fn new(
        params: &'a TrainParams,
        mean: &'a MeanFunction,
        tree: &'a KdTree,
        data: &Dataset,
        feature_rows: &[FeatureRow],
        neighbours: &[Neighbours],
    ) -> Self {
        let featuriser = Featuriser::new(mean, &data.variants);
        let log_ms: &[f32] = &Vec::from_iter((0..data.count()).map(|row| data.log_ms(row) as f32));
        let (mut rows, mut noise) = (Vec::new(), Vec::new());
        for (row, log_ms) in feature_rows.iter().zip(log_ms) {
            let residual = log_ms - row.log_formula;
            let predicted_residual = row.residuals.blend(featuriser.mean.residual.tree_weight);
            let roofline_slack = (log_ms - row.roofline_ms.max(1e-30).ln() as f32).min(0.0);
            rows.push(TrainingRow { residual, predicted: row.residuals, roofline_slack });
            noise.push(tree.kernel.noise + params.gp.misfit_as_noise * (residual - predicted_residual).powi(2));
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
        gp.leave_each_out(feature_rows, neighbours, log_ms);
        gp
    }

    /// Predicts each row from the others, and then updates that with the row's own measurement.
    fn leave_each_out(&mut self, feature_rows: &[FeatureRow], neighbours: &[Neighbours], log_ms: &[f32]) {
        let left_out = self.posteriors(feature_rows.iter().zip(neighbours).collect(), self.blend_among_rows());
        for (posterior, log_ms) in left_out.iter().zip(log_ms) {
            self.leave_one_out.push(posterior.log_ms);
            self.standardised_errors.push((log_ms - posterior.log_ms).abs() / self.deviation(posterior));
        }
        self.mean_standardised_error = mean(self.standardised_errors.iter().copied().map(f64::from)) as f32;

        for (row, posterior) in left_out.iter().enumerate() {
            let mut estimate = self.summarise(&feature_rows[row], &neighbours[row], posterior);
            estimate.log_ms = posterior.updated(log_ms[row], self.noise[row]);
            estimate.roofline_slack = self.rows[row].roofline_slack;
            self.at_rows.push(estimate);
        }
    }

    /// Estimates the suspect rows and their neighbours again, as if the former had not been measured. The error scales stay, since
    /// such a row may yet be right.
    pub fn set_aside(&mut self, feature_rows: &[FeatureRow], neighbours: &[Neighbours], is_set_aside: &[bool]) {
        let mut affected = BTreeSet::new();
        for row in (0..feature_rows.len()).filter(|&row| is_set_aside[row]) {
            self.noise[row] = UNMEASURED;
            affected.extend(neighbours[row].rows().chain([row]));
        }
        let sites = affected.iter().map(|&row| (&feature_rows[row], &neighbours[row])).collect();
        for (row, others) in affected.into_iter().zip(self.posteriors(sites, self.blend_among_rows())) {
            let measured = feature_rows[row].log_formula + self.rows[row].residual;
            self.at_rows[row].log_ms = others.updated(measured, self.noise[row]);
        }
    }

    /// For configurations among the rows.
    pub fn estimates(&self, points: &Points) -> Vec<Estimate> {
        self.estimates_with(points, self.blend_among_rows())
    }

    /// For those past the end of a curve. No row is near, so the residual models count in full.
    pub fn estimates_past_end(&self, points: &Points) -> Vec<Estimate> {
        let models = &self.featuriser.mean.residual;
        let tree_weight = if models.networks.len() > 1 { self.params.gbdt.weight_past_end } else { models.tree_weight };
        self.estimates_with(points, Blend { share: 1.0, tree_weight })
    }

    fn estimates_with(&self, points: &Points, blend: Blend) -> Vec<Estimate> {
        let locate = |point: usize| {
            let row = self.featuriser.row(points.variant(point), points.sizes(point));
            let neighbours = self.tree.nearest(&row.features, None);
            (row, neighbours)
        };
        let mut estimates = Vec::with_capacity(points.count());
        for first in (0..points.count()).step_by(BLOCK) {
            let block = (first..points.count().min(first + BLOCK)).into_par_iter().with_min_len(256);
            let located: Vec<(FeatureRow, Neighbours)> = block.map(locate).collect();
            let posteriors =
                self.posteriors(located.iter().map(|(row, neighbours)| (row, neighbours)).collect(), blend);
            for ((row, neighbours), posterior) in located.iter().zip(&posteriors) {
                estimates.push(self.summarise(row, neighbours, posterior));
            }
        }
        estimates
    }

    fn blend_among_rows(&self) -> Blend {
        let params = &self.params.gp;
        let is_large = self.params.table.is_large(self.rows.len());
        let share = if is_large { params.large_residual_model_weight } else { params.residual_model_weight };
        Blend { share, tree_weight: self.featuriser.mean.residual.tree_weight }
    }

    fn posteriors(&self, sites: Vec<(&FeatureRow, &Neighbours)>, blend: Blend) -> Vec<Posterior> {
        let unexplained: Vec<f32> = self.rows.iter().map(|row| row.residual - blend.of(row.predicted)).collect();
        let krige = |kriging: &mut Kriging, sites: &[(&FeatureRow, &Neighbours)]| {
            kriging
                .at(&Vec::from_iter(sites.iter().map(|(row, neighbours)| Site { features: &row.features, neighbours })))
        };
        let chunks = sites.par_chunks(LANES).with_min_len(16);
        let kriged: Vec<Kriged> =
            chunks.map_init(|| Kriging::new(self.tree, &unexplained, &self.noise), krige).flatten_iter().collect();

        let mut posteriors = Vec::with_capacity(sites.len());
        for ((row, _), Kriged { mean, variance }) in sites.into_iter().zip(kriged) {
            posteriors.push(Posterior { log_ms: row.log_formula + blend.of(row.residuals) + mean, variance });
        }
        posteriors
    }

    /// The standard deviation of a new measurement.
    fn deviation(&self, posterior: &Posterior) -> f32 {
        (posterior.variance + self.tree.kernel.noise).sqrt()
    }

    fn summarise(&self, row: &FeatureRow, neighbours: &Neighbours, posterior: &Posterior) -> Estimate {
        // The kernel has one variance for the whole table. The neighbours' errors say how rough it is here.
        let params = &self.params.gp;
        let (mut weights, mut sum) = (GLOBAL_WEIGHT, GLOBAL_WEIGHT * self.mean_standardised_error);
        for (rank, neighbour) in neighbours.rows().enumerate() {
            let weight = 1.0 / (rank as f32 + RANK_OFFSET);
            weights += weight;
            sum += weight * self.standardised_errors[neighbour];
        }
        let overfit = params.few_rows_error_scale / self.rows.len() as f32;
        let nearest = neighbours.rows().take(ROOFLINE_NEIGHBOURS);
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
