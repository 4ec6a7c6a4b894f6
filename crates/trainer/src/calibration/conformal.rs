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
use crate::params::{CalibrationParams, LEVEL, Provenance};
use kernelcast_model::interval::{Calibration, QueryKind};
use kernelcast_sweep::stats::{quantile, shrunk};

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
    calibration.factors = QueryKind::ALL.map(|kind| factors[kind as usize] as f32);
    calibration.measured_factor = calibration.factors[QueryKind::Scatter as usize];

    let scores: Vec<f64> = samples
        .iter()
        .map(|sample| sample.log_error.abs() / sample.squared_half_width(&factors).sqrt().max(1e-9))
        .collect();
    let mut lower_factor = 0.0;
    for known in calibration.levels.iter_mut().filter(|known| known.level > 0.0) {
        let observed = quantile(scores.iter().copied(), known.level) / quantile(scores.iter().copied(), LEVEL);
        if observed.is_finite() {
            let in_tail = scores.len() as f64 * (1.0 - known.level);
            known.factor = shrunk(observed, in_tail, known.factor.into(), params.prior_tail_samples) as f32;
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
        (uncovered / f64::from(sample.unit_variances[kind as usize])).sqrt()
    };
    // A table whose holes are harder than most is taken to be harder between its rows in every way.
    let scaled = |prior: f64| prior * earlier[QueryKind::Scatter as usize] / params.prior_scatter;
    let (prior, min_share) = match kind {
        QueryKind::Scatter => {
            let covers_all = conformal_quantile(&samples.iter().map(score).collect::<Vec<_>>());
            let own = (params.max_scatter_share * covers_all).min(params.max_over_prior * params.prior_scatter);
            (shrunk(own, samples.len() as f64, params.prior_scatter, params.prior_samples), 0.0)
        }
        QueryKind::Gap => (scaled(params.prior_gap), params.min_gap_share),
        QueryKind::Shape => (scaled(params.prior_shape), params.min_shape_share),
        QueryKind::Beyond => (params.prior_beyond(provenance), params.min_beyond_share),
    };
    let scores: Vec<f64> = samples.iter().filter(|sample| sample.kind() == kind).map(score).collect();
    if scores.is_empty() {
        return prior;
    }
    let (needed, count) = (conformal_quantile(&scores), scores.len() as f64);
    if kind == QueryKind::Beyond {
        let weight = shrunk(params.beyond_weight, count, 0.0, params.prior_samples);
        return prior * (needed / prior).clamp(min_share, 1.0 / min_share).powf(weight);
    }
    let capped = needed.min(prior * (params.max_over_prior + count / params.samples_per_cap));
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
            let mut sample = CalibrationSample::default();
            for part in [0, kind].into_iter().take(if kind == 0 { 1 } else { 2 }) {
                let scale: f64 = rng.gen_range(0.01..0.02);
                sample.unit_variances[part] = (scale * scale) as f32;
                sample.log_error += scale * DEVIATIONS[part] * rng.sample::<f64, _>(StandardNormal);
            }
            samples.push(sample);
        }
        let params = TrainParams::default();
        let mut calibration = Calibration {
            levels: PRIOR_LEVEL_FACTORS.map(|(level, factor)| LevelFactor { level, factor: factor as f32 }).into(),
            ..Calibration::default()
        };
        calibrate(
            &CalibrationParams { beyond_weight: 1.0, ..params.calibration },
            Provenance::Generic,
            &samples,
            &mut calibration,
        );

        // A 90% quantile of 20,000 has a standard error of 0.6%. Taking the first kind's variance away
        // doubles that at most, and 4% is over three of those.
        for (factor, deviation) in calibration.factors.into_iter().zip(DEVIATIONS) {
            assert!((f64::from(factor) / (Z_90 * deviation) - 1.0).abs() < 0.04, "{:?}", calibration.factors);
        }
        for (level, z) in [(0.5, 0.6745), (0.8, 1.2816), (0.99, 2.5758)] {
            assert!((f64::from(LevelFactor::at(&calibration.levels, level)) * Z_90 / z - 1.0).abs() < 0.04, "{level}");
        }
    }
}
