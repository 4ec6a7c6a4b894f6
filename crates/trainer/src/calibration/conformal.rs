//! Calibrates the interval's factors by conformal quantiles, with shrinkage toward a prior. That gives up
//! conformal prediction's guarantee, for steadier widths on small tables.
//!
//! The kinds of query are taken in turn, the easiest first. A held-out row's score is the smallest factor
//! for its kind that would cover it, given the earlier factors. With `n` scores, the factor is
//!
//! ```text
//! w * (their conformal 90% quantile) + (1 - w) * prior,   where w = n / (n + prior samples)
//! ```
//!
//! The factor for queries outside the data is such a mean in logs, with a smaller `w`.

use super::cross_validation::CalibrationSample;
use crate::formula::priors::Provenance;
use crate::params::{CalibrationParams, LEVEL};
use kernelcast_model::interval::{ByKind, Calibration, QueryKind};
use kernelcast_sweep::stats::{quantile, shrunk};

/// One fold can be lucky, but a harder query is never free. The gap and shape factors keep these shares of their priors.
const MIN_GAP_SHARE: f64 = 0.2;
const MIN_SHAPE_SHARE: f64 = 0.3;
/// The held-out rows' beyond factor counts as at least this share of its prior, and at most the inverse.
const MIN_BEYOND_SHARE: f64 = 0.3;
/// One bad row must not set a factor. A handful of rows can raise it to this many times its prior.
const MAX_OVER_PRIOR: f64 = 2.0;
/// That cap rises by 1 for each this many rows.
const SAMPLES_PER_CAP: f64 = 20.0;
/// The scatter factor's prior is at most this share of what would cover all rows, to leave the others room.
const MAX_SCATTER_SHARE: f64 = 0.8;
/// The prior of another level's width counts as this many rows in that level's tail.
const PRIOR_TAIL_SAMPLES: f64 = 10.0;

/// The quantile of `scores` that one more score stays under with probability 90%: that of rank
/// `0.9 * (n + 1)`, interpolated. NaN if there are none.
pub(crate) fn conformal_quantile(scores: &[f64]) -> f64 {
    let count = scores.len() as f64;
    quantile(scores.iter().copied(), (LEVEL * (count + 1.0) - 1.0) / (count - 1.0).max(1.0))
}

/// Sets the factors and the levels of a calibration whose levels hold their priors.
pub(super) fn calibrate(
    params: &CalibrationParams,
    provenance: Provenance,
    samples: &[CalibrationSample],
    calibration: &mut Calibration,
) {
    let mut factors = Vec::new();
    for kind in QueryKind::ALL {
        factors.push(factor(params, provenance, samples, kind, &factors));
    }
    calibration.factors = ByKind::from_array(QueryKind::ALL.map(|kind| factors[kind as usize] as f32));
    calibration.measured_factor = calibration.factors.scatter;

    let scores: Vec<f64> = samples
        .iter()
        .map(|sample| sample.log_error.abs() / sample.squared_half_width(&factors).sqrt().max(1e-9))
        .collect();
    let mut lower_factor = 0.0;
    for known in calibration.levels.iter_mut().filter(|known| known.level > 0.0) {
        let observed = quantile(scores.iter().copied(), known.level) / quantile(scores.iter().copied(), LEVEL);
        if observed.is_finite() {
            let in_tail = scores.len() as f64 * (1.0 - known.level);
            known.factor = shrunk(observed, in_tail, known.factor.into(), PRIOR_TAIL_SAMPLES) as f32;
        }
        known.factor = known.factor.max(lower_factor);
        lower_factor = known.factor;
    }
}

/// The factor of one kind, given those of the `earlier` kinds.
fn factor(
    params: &CalibrationParams,
    provenance: Provenance,
    samples: &[CalibrationSample],
    kind: QueryKind,
    earlier: &[f64],
) -> f64 {
    let score = |sample: &CalibrationSample| {
        let uncovered = (sample.log_error.powi(2) - sample.squared_half_width(earlier)).max(0.0);
        (uncovered / f64::from(sample.unit_variances.of(kind))).sqrt()
    };
    // A table whose holes are harder than most is taken to be harder between its rows in every way.
    let scaled = |prior: f64| prior * earlier[QueryKind::Scatter as usize] / params.prior_scatter;
    let (prior, min_share) = match kind {
        QueryKind::Scatter => {
            let covers_all = conformal_quantile(&samples.iter().map(score).collect::<Vec<_>>());
            let estimate = (MAX_SCATTER_SHARE * covers_all).min(MAX_OVER_PRIOR * params.prior_scatter);
            (shrunk(estimate, samples.len() as f64, params.prior_scatter, params.prior_samples), 0.0)
        }
        QueryKind::Gap => (scaled(params.prior_gap), MIN_GAP_SHARE),
        QueryKind::Shape => (scaled(params.prior_shape), MIN_SHAPE_SHARE),
        QueryKind::Beyond => match provenance {
            Provenance::Corpus => (params.prior_beyond, MIN_BEYOND_SHARE),
            Provenance::Unchecked => (params.unchecked_prior_beyond, MIN_BEYOND_SHARE),
            Provenance::Generic => (params.generic_prior_beyond, MIN_BEYOND_SHARE),
        },
    };
    let scores: Vec<f64> = samples.iter().filter(|sample| sample.kind() == kind).map(score).collect();
    if scores.is_empty() {
        return prior;
    }
    let (needed, count) = (conformal_quantile(&scores), scores.len() as f64);
    if kind == QueryKind::Beyond {
        let most = if provenance == Provenance::Generic { params.generic_beyond_weight } else { params.beyond_weight };
        let weight = shrunk(most, count, 0.0, params.prior_samples);
        return prior * (needed / prior).clamp(min_share, 1.0 / min_share).powf(weight);
    }
    let capped = needed.min(prior * (MAX_OVER_PRIOR + count / SAMPLES_PER_CAP));
    shrunk(capped, count, prior, params.prior_samples).max(prior * min_share)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::params::{PRIOR_LEVEL_FACTORS, TrainParams};
    use crate::random::{Stream, seeded};
    use kernelcast_model::interval::LevelFactor;
    use rand::Rng;
    use rand_distr::StandardNormal;

    /// Of 19 scores and a new one, the new one is among the lowest 18 with probability 18/20.
    #[test]
    fn the_quantile_has_the_conformal_rank() {
        assert!((conformal_quantile(&(1..=19).rev().map(f64::from).collect::<Vec<_>>()) - 18.0).abs() < 1e-12);
    }

    /// Each kind of query adds a normal error of its own. The half-widths are then the normal quantiles.
    #[test]
    fn normal_errors_give_the_normal_quantiles() {
        const Z_90: f64 = 1.6449;
        const DEVIATIONS: [f64; 4] = [1.0, 1.5, 2.5, 4.0];
        let mut rng = seeded(0, Stream::Evaluation);
        let mut samples = Vec::new();
        for kind in (0..4).cycle().take(80_000) {
            let (mut sample, mut variances) = (CalibrationSample::default(), [0.0; 4]);
            for part in [0, kind].into_iter().take(if kind == 0 { 1 } else { 2 }) {
                let scale: f64 = rng.gen_range(0.01..0.02);
                variances[part] = (scale * scale) as f32;
                sample.log_error += scale * DEVIATIONS[part] * rng.sample::<f64, _>(StandardNormal);
            }
            samples.push(CalibrationSample { unit_variances: ByKind::from_array(variances), ..sample });
        }
        let params = TrainParams::default();
        let mut calibration = Calibration {
            levels: PRIOR_LEVEL_FACTORS.map(|(level, factor)| LevelFactor { level, factor: factor as f32 }).into(),
            ..Calibration::default()
        };
        calibrate(
            &CalibrationParams { generic_prior_beyond: 3.0, generic_beyond_weight: 1.0, ..params.calibration },
            Provenance::Generic,
            &samples,
            &mut calibration,
        );

        // A 90% quantile of 20,000 has a standard error of 0.6%. Taking the first kind's variance away
        // doubles that at most, and 4% is over three of those.
        for (factor, deviation) in calibration.factors.to_array().into_iter().zip(DEVIATIONS) {
            assert!((f64::from(factor) / (Z_90 * deviation) - 1.0).abs() < 0.04, "{:?}", calibration.factors);
        }
        for (level, z) in [(0.5, 0.6745), (0.8, 1.2816), (0.99, 2.5758)] {
            assert!((f64::from(LevelFactor::at(&calibration.levels, level)) * Z_90 / z - 1.0).abs() < 0.04, "{level}");
        }
    }
}
