//! Cross-validation on folds of the training rows that imitate the four kinds of query.

use crate::dataset::{Dataset, Points};
use crate::error::TrainError;
use crate::params::TrainParams;
use crate::pipeline;
use crate::random::{Stream, sample};
use crate::residual_models::Effort;
use crate::splits::{self, BEYOND_DISTANCE, FAR_DISTANCE, Fold};
use crate::trainer::Trainer;
use kernelcast_features::Workload;
use kernelcast_model::interval::{ByKind, QueryKind};
use kernelcast_sweep::{Configuration, Sweep};
use rayon::prelude::*;

/// The share of the configurations that a random fold holds out. A large table holds out ticks in the same fold.
const SCATTER_SHARE: f64 = 0.15;
const LARGE_SCATTER_SHARE: f64 = 0.06;
/// A small table needs this many random folds for enough held-out rows.
const SMALL_SCATTER_FOLDS: usize = 5;
/// One tick of the size axis in this many is held out.
const TICK_PERIOD: usize = 4;
const LARGE_TICK_PERIOD: usize = 7;
/// A fold that keeps under this share of the rows says little about the whole model.
const MIN_KEPT_SHARE: f64 = 0.2;
/// A fold must also keep this many rows.
const MIN_KEPT_ROWS: usize = 6;
/// Thinning leaves this many curves, so that some shapes and batch sizes can still be held out.
const MIN_CURVES: usize = 40;
/// A quantile needs no more held-out rows from a fold.
const MAX_SCORED_ROWS: usize = 4000;

/// One held-out row.
#[derive(Default)]
pub(super) struct CalibrationSample {
    /// `ln(measured / predicted)`
    pub log_error: f64,
    /// On the side of the interval where the measurement lies.
    pub unit_variances: ByKind<f32>,
    pub prior_variance: f32,
    /// If it lies outside the kept rows along one size only: that size, and how many times.
    pub outside: Option<(usize, f64)>,
}

impl CalibrationSample {
    /// The hardest kind of query that it is.
    pub fn kind(&self) -> QueryKind {
        let applies = |kind: &QueryKind| self.unit_variances.of(*kind) > 0.0;
        QueryKind::ALL.into_iter().rev().find(applies).unwrap_or(QueryKind::Scatter)
    }

    /// Its squared half-width, under the factors of the first few kinds.
    pub fn squared_half_width(&self, factors: &[f64]) -> f64 {
        let mut variance = f64::from(self.prior_variance);
        for (factor, unit_variance) in factors.iter().zip(self.unit_variances.to_array()) {
            variance += factor * factor * f64::from(unit_variance);
        }
        variance
    }
}

pub(super) fn cross_validate(trainer: &Trainer, sweep: &Sweep) -> Result<Vec<CalibrationSample>, TrainError> {
    let all = sweep.configurations();
    let is_large = trainer.params().table.is_large(all.len());
    let sweep = &thinned(trainer.params(), sweep, &all);
    let configurations = sweep.configurations();
    let folds = folds(trainer.params(), &Dataset::new(sweep, &configurations).points, &sweep.workload, is_large);
    let by_fold =
        folds.par_iter().map(|is_held_out| score_fold(trainer, sweep, Fold::new(&configurations, is_held_out)));
    Ok(by_fold.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

/// Random curves of a sweep, with about as many configurations as a small table may have. Quantiles need no more.
fn thinned(params: &TrainParams, sweep: &Sweep, configurations: &[Configuration]) -> Sweep {
    let curves = Dataset::new(sweep, configurations).points.curves();
    let count = (curves.len() * params.table.large_rows).div_ceil(configurations.len().max(1)).max(MIN_CURVES);
    let kept = sample(&mut params.rng(Stream::CalibrationCurves), curves.len(), count);
    let kept = kept.into_iter().flat_map(|curve| &configurations[curves[curve].clone()]);
    sweep.subset(kept.flat_map(|configuration| configuration.rows.iter().copied()))
}

/// Which configurations each fold holds out.
fn folds(params: &TrainParams, points: &Points, workload: &Workload, is_large: bool) -> Vec<Vec<bool>> {
    let count = points.count();
    let either = |a: Vec<bool>, b: Vec<bool>| a.into_iter().zip(b).map(|(a, b)| a || b).collect();
    let (beyond, shape) = (splits::beyond(points, workload, BEYOND_DISTANCE), splits::shape(points, workload));
    let far = splits::beyond(points, workload, FAR_DISTANCE);
    let mut folds = vec![either(far, splits::batch(points, workload, BEYOND_DISTANCE))];
    if is_large {
        // Fits are slow, and rows plenty, so each fold asks two kinds of query.
        let scatter = splits::scatter(params, count, LARGE_SCATTER_SHARE, 0);
        folds.push(either(scatter, splits::ticks(points, workload, LARGE_TICK_PERIOD)));
        folds.push(either(beyond, shape));
    } else if count > params.table.small_rows {
        let scatter = splits::scatter(params, count, SCATTER_SHARE, 0);
        folds.extend([scatter, splits::ticks(points, workload, TICK_PERIOD), beyond, shape]);
    } else {
        folds.extend((0..SMALL_SCATTER_FOLDS).map(|fold| splits::scatter(params, count, SCATTER_SHARE, fold)));
        folds.extend([beyond, shape]);
    }
    let min_kept = MIN_KEPT_ROWS.max((MIN_KEPT_SHARE * count as f64) as usize);
    folds.retain(|is_held_out| (min_kept..count).contains(&is_held_out.iter().filter(|held| !**held).count()));
    folds
}

/// Fits the kept rows, and asks that model for the held-out ones.
fn score_fold(trainer: &Trainer, sweep: &Sweep, mut fold: Fold) -> Result<Vec<CalibrationSample>, TrainError> {
    let params = trainer.params();
    let model = pipeline::fit(trainer, &sweep.subset(fold.kept), Effort::Fold)?.model;
    let variants: Vec<_> = (0..sweep.variants.len()).map(|variant| model.encode(sweep.keys_of(variant))).collect();
    let specialised: Vec<_> = variants.iter().map(|variant| model.specialise(variant.clone())).collect();

    // A variant that was held out whole is another matter, with a prior width of its own.
    fold.held_out.retain(|&row| variants[sweep.rows[row].variant as usize].variant.is_some());
    let mut samples = Vec::new();
    for index in sample(&mut params.rng(Stream::CalibrationRows), fold.held_out.len(), MAX_SCORED_ROWS) {
        let (row, sizes) = (sweep.rows[fold.held_out[index]], sweep.sizes(fold.held_out[index]));
        let prediction = model.predict(&specialised[row.variant as usize], sizes);
        let (log_error, uncertainty) = ((row.latency_ms / prediction.latency_ms).ln(), &prediction.uncertainty);
        let is_slower = log_error > 0.0;
        let is_out_one_way = (uncertainty.past_end > 0.0) != (uncertainty.off_grid > 0.0);
        samples.push(CalibrationSample {
            log_error,
            unit_variances: model.calibration.unit_variances(uncertainty).side(is_slower),
            prior_variance: model.calibration.prior_variances(uncertainty).side(is_slower),
            outside: is_out_one_way.then_some((prediction.distance_size.into(), prediction.distance)),
        });
    }
    Ok(samples)
}
