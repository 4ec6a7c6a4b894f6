//! Cross-validation on folds of the training rows that imitate the four kinds of query.

use crate::dataset::{Dataset, Points};
use crate::error::TrainError;
use crate::featuriser::Featuriser;
use crate::params::TrainParams;
use crate::pipeline::FittedPipeline;
use crate::random::{Stream, sample};
use crate::residual_models::Effort;
use crate::splits::{self, Fold};
use crate::trainer::Trainer;
use kernelcast_features::Workload;
use kernelcast_model::interval::{ByKind, QueryKind};
use kernelcast_model::residual::ResidualPrediction;
use kernelcast_sweep::Sweep;
use rayon::prelude::*;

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
    /// The formula's log error, and what each kind of residual model made of it.
    pub formula_residual: f32,
    pub residuals: ResidualPrediction,
}

impl CalibrationSample {
    /// The hardest kind of query that it is.
    pub fn kind(&self) -> QueryKind {
        let applies = |kind: &QueryKind| self.unit_variances[*kind as usize] > 0.0;
        QueryKind::ALL.into_iter().rev().find(applies).unwrap_or(QueryKind::Scatter)
    }

    /// Its squared half-width, under the factors of the first few kinds.
    pub fn squared_half_width(&self, factors: &[f64]) -> f64 {
        let mut variance = f64::from(self.prior_variance);
        for (factor, unit_variance) in factors.iter().zip(self.unit_variances) {
            variance += factor * factor * f64::from(unit_variance);
        }
        variance
    }
}

pub(super) fn cross_validate(trainer: &Trainer, sweep: &Sweep) -> Result<Vec<CalibrationSample>, TrainError> {
    let configurations = sweep.configurations();
    let folds = folds(trainer.params(), &Dataset::new(sweep, &configurations).points, &sweep.workload);
    let by_fold =
        folds.par_iter().map(|is_held_out| score_fold(trainer, sweep, Fold::new(&configurations, is_held_out)));
    Ok(by_fold.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

/// Which configurations each fold holds out.
fn folds(all: &TrainParams, points: &Points, workload: &Workload) -> Vec<Vec<bool>> {
    let (params, count) = (&all.cross_validation, points.count());
    let beyond = splits::beyond(all, points, workload, params.distance.into());
    let shape = splits::shape(points, workload);
    let either = |a: Vec<bool>, b: Vec<bool>| a.into_iter().zip(b).map(|(a, b)| a || b).collect();
    let far = splits::beyond(all, points, workload, params.far_distance.into());
    let mut folds = vec![either(far, splits::batch(points, workload, params.distance.into()))];
    if count > all.table.large_rows {
        // Fits are slow, and rows plenty, so each fold asks two kinds of query.
        let scatter = splits::scatter(all, count, params.large_scatter_share, 0);
        folds.push(either(scatter, splits::ticks(points, workload, params.large_tick_period)));
        folds.push(either(beyond, shape));
    } else if count > all.table.small_rows {
        let scatter = splits::scatter(all, count, params.scatter_share, 0);
        folds.extend([scatter, splits::ticks(points, workload, params.tick_period), beyond, shape]);
    } else {
        folds.extend(
            (0..params.small_scatter_folds).map(|fold| splits::scatter(all, count, params.scatter_share, fold)),
        );
        folds.extend([beyond, shape]);
    }
    let min_kept = params.min_kept_rows.max((params.min_kept_share * count as f64) as usize);
    folds.retain(|is_held_out| (min_kept..count).contains(&is_held_out.iter().filter(|held| !**held).count()));
    folds
}

/// Fits the kept rows, and asks that model for the held-out ones.
fn score_fold(trainer: &Trainer, sweep: &Sweep, mut fold: Fold) -> Result<Vec<CalibrationSample>, TrainError> {
    let params = trainer.params();
    let model = FittedPipeline::fit(trainer, &sweep.subset(fold.kept), Effort::Quick)?.into_model();
    let variants: Vec<_> = (0..sweep.variants.len()).map(|variant| model.encode(sweep.keys_of(variant))).collect();
    let specialised: Vec<_> = variants.iter().map(|variant| model.specialise(variant.clone())).collect();
    let featuriser = Featuriser::new(&model.mean, &variants);

    // A variant that was held out whole is another matter, with a prior width of its own.
    fold.held_out.retain(|&row| variants[sweep.rows[row].variant as usize].variant.is_some());
    let mut samples = Vec::new();
    for index in
        sample(&mut params.rng(Stream::CalibrationRows), fold.held_out.len(), params.cross_validation.max_scored_rows)
    {
        let (row, sizes) = (sweep.rows[fold.held_out[index]], sweep.sizes(fold.held_out[index]));
        let prediction = model.predict(&specialised[row.variant as usize], sizes);
        let parts = featuriser.row(row.variant as usize, sizes);
        let (log_error, uncertainty) = ((row.latency_ms / prediction.latency_ms).ln(), &prediction.uncertainty);
        let side = usize::from(log_error > 0.0);
        let is_out_one_way = (uncertainty.past_end > 0.0) != (uncertainty.off_grid > 0.0);
        samples.push(CalibrationSample {
            log_error,
            unit_variances: model.calibration.unit_variances(uncertainty)[side],
            prior_variance: model.calibration.prior_variances(uncertainty)[side],
            outside: is_out_one_way.then_some((prediction.distance_size.into(), prediction.distance)),
            formula_residual: row.latency_ms.ln() as f32 - parts.log_formula,
            residuals: parts.residuals,
        });
    }
    Ok(samples)
}
