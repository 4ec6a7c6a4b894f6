//! Calibrates the interval on inner splits of the training rows, which imitate users' questions.

use crate::error::TrainError;
use crate::fit::view::Viewer;
use crate::fit::{Effort, Learnt, USUAL_TREE_SHARE};
use crate::points::Points;
use crate::splits;
use crate::train::FEWEST_CONFIGURATIONS;
use kernelcast_features::Random;
use kernelcast_features::math::{mean, quantile};
use kernelcast_predictor::parts::{Calibration, Doubt, LEVELS, Learned};
use kernelcast_sweep::{Configuration, Sweep};
use std::sync::atomic::AtomicBool;

const MOST_SCORED: usize = 4000;
/// The questions, in the order of `Calibration::factors`.
const QUESTIONS: [&str; 4] = ["scatter", "gap", "shape", "beyond"];
/// Rough values of the factors on the public sweeps. They stand in where the trials are few.
const USUAL_FACTORS: [f64; 4] = [2.8, 2.0, 3.5, 6.0];
/// They count as this many trials, and no factor falls below this share of its usual value.
const USUAL_WEIGHT: f64 = 15.0;
const LEAST_SHARES: [f64; 4] = [0.0, 0.2, 0.3, 0.4];
/// The usual values of `Calibration::level_factors`.
pub(crate) const USUAL_LEVEL_FACTORS: [f64; LEVELS.len()] = [0.0, 0.33, 0.54, 0.71, 1.0, 1.33, 1.85, 2.35, 4.5];

/// One held-out row of an inner split.
pub(crate) struct Trial {
    log_error: f64,
    doubt: Doubt,
    variances: [f32; 4],
    /// The formula's log error, and what each learner made of it.
    residual: f32,
    learned: Learned,
}

/// Which configurations each inner fit holds out. Large tables ask two questions in one fit.
pub(crate) fn inner_splits(sweep: &Sweep, points: &Points) -> Vec<Vec<bool>> {
    let (shapes, workload, count) = (&points.shapes, &sweep.workload, points.len());
    let either = |a: Vec<bool>, b: Vec<bool>| a.into_iter().zip(b).map(|(a, b)| a || b).collect::<Vec<bool>>();
    let (beyond, shape) = (splits::beyond(shapes, workload, 4.0), splits::shape(shapes, workload, 0));
    let mut splits = match count {
        3000.. => {
            vec![either(splits::scatter(count, 0.06, 0), splits::lines(shapes, workload, 7)), either(beyond, shape)]
        }
        200.. => vec![splits::scatter(count, 0.15, 0), splits::lines(shapes, workload, 4), beyond, shape],
        _ => (0..5).map(|fold| splits::scatter(count, 0.15, fold)).chain([beyond, shape]).collect(),
    };
    let kept = |held: &Vec<bool>| held.iter().filter(|held| !**held).count();
    splits.retain(|held| kept(held) < count && kept(held) >= (count / 4).max(FEWEST_CONFIGURATIONS - 2));
    splits
}

/// Fits without the held-out configurations, and asks for them.
pub(crate) fn trials(
    sweep: &Sweep,
    configurations: &[Configuration],
    held: &[bool],
    stop: &AtomicBool,
) -> Result<Vec<Trial>, TrainError> {
    let rows = |side: bool| {
        configurations
            .iter()
            .zip(held)
            .filter(move |(_, held)| **held == side)
            .flat_map(|(c, _)| c.rows.iter().copied())
    };
    let model = Learnt::new(&sweep.subset(rows(false)), Effort::Quick, stop)?.into_model();
    let settings: Vec<_> = (0..sweep.variants.len()).map(|variant| model.setting(sweep.keys_of(variant))).collect();
    let viewer = Viewer::new(&model.trend, &settings);
    let bounds: Vec<_> = settings.iter().map(|setting| model.bind(setting.clone())).collect();

    let asked: Vec<usize> =
        rows(true).filter(|&row| settings[sweep.rows[row].variant as usize].variant.is_some()).collect();
    let trial = |row: usize| {
        let (own, sizes) = (sweep.rows[row], sweep.sizes(row));
        let ((answer, doubt), view) =
            (model.answer(&bounds[own.variant as usize], sizes), viewer.view(own.variant, sizes));
        Trial {
            log_error: (own.latency_ms / answer.latency_ms).ln(),
            variances: model.calibration.variances(&doubt),
            doubt,
            residual: own.latency_ms.ln() as f32 - view.log_formula,
            learned: view.learned,
        }
    };
    Ok(Random::new(8).sample(asked.len(), MOST_SCORED).into_iter().map(|index| trial(asked[index])).collect())
}

impl Trial {
    /// The hardest of `QUESTIONS` that it asks.
    fn question(&self) -> usize {
        (0..4).rev().find(|&question| self.variances[question] > 0.0).unwrap_or(0)
    }

    fn variance(&self, factors: &[f64]) -> f64 {
        f64::from(self.doubt.untested).powi(2)
            + factors.iter().zip(self.variances).map(|(factor, unit)| factor * factor * f64::from(unit)).sum::<f64>()
    }
}

/// The blend of trees and networks with the least error, held toward the usual one.
pub(crate) fn tree_share(trials: &[Trial]) -> f32 {
    let error = |share: f32| {
        mean(trials.iter().map(|trial| {
            f64::from(trial.residual - share * trial.learned.trees - (1.0 - share) * trial.learned.networks).abs()
        }))
    };
    let best = (0..=10)
        .map(|tenths| tenths as f32 / 10.0)
        .min_by(|&a, &b| error(a).total_cmp(&error(b)))
        .unwrap_or(USUAL_TREE_SHARE);
    let trust = 0.4 * trials.len() as f32 / (trials.len() as f32 + 300.0);
    USUAL_TREE_SHARE + trust * (best - USUAL_TREE_SHARE)
}

/// Mean relative error on each question that was asked.
pub(crate) fn inner_errors(trials: &[Trial]) -> Vec<(String, f32)> {
    let error = |question| {
        mean(trials.iter().filter(|trial| trial.question() == question).map(|trial| (-trial.log_error).exp_m1().abs()))
    };
    QUESTIONS
        .iter()
        .enumerate()
        .map(|(question, name)| ((*name).to_owned(), error(question) as f32))
        .filter(|(_, error)| error.is_finite())
        .collect()
}

/// Sets each question's factor in turn to the least at which 90% of its trials are covered.
pub(crate) fn calibration(trials: &[Trial], typical_spread: f32) -> Calibration {
    let mut factors: Vec<f64> = Vec::new();
    for (question, usual) in USUAL_FACTORS.into_iter().enumerate() {
        let needed = |trial: &Trial| {
            ((trial.log_error.powi(2) - trial.variance(&factors)).max(0.0) / f64::from(trial.variances[question]))
                .sqrt()
        };
        let own: Vec<f64> = trials.iter().filter(|trial| trial.question() == question).map(needed).collect();
        // With no holes to try, the first factor must leave the other questions room.
        let usual = factors.first().map_or_else(
            || (0.8 * conformal(&trials.iter().map(needed).collect::<Vec<_>>(), 0.9)).min(usual * 2.0),
            |first| usual * first / USUAL_FACTORS[0],
        );
        let trust = own.len() as f64 / (own.len() as f64 + USUAL_WEIGHT);
        let factor = if own.is_empty() {
            usual
        } else {
            trust * conformal(&own, 0.9).min(usual * (2.0 + own.len() as f64 / 20.0)) + (1.0 - trust) * usual
        };
        // One inner split can be lucky, but a harder question is never free.
        factors.push(factor.max(usual * LEAST_SHARES[question]));
    }
    let scores: Vec<f64> =
        trials.iter().map(|trial| trial.log_error.abs() / trial.variance(&factors).sqrt().max(1e-9)).collect();
    let mut level_factors = [0.0; LEVELS.len()];
    for (index, (level, usual)) in LEVELS.into_iter().zip(USUAL_LEVEL_FACTORS).enumerate().skip(1) {
        let in_tail = scores.len() as f64 * (1.0 - level);
        let (own, trust) = (
            quantile(scores.iter().copied(), level) / quantile(scores.iter().copied(), 0.9),
            in_tail / (in_tail + 10.0),
        );
        let factor = if own.is_finite() { trust * own + (1.0 - trust) * usual } else { usual };
        level_factors[index] = (factor as f32).max(level_factors[index - 1]);
    }
    Calibration {
        typical_spread,
        factors: std::array::from_fn(|question| factors[question] as f32),
        measured: factors[0] as f32,
        level_factors,
    }
}

/// The quantile that a further score stays under with this probability. NaN if there are none.
pub(crate) fn conformal(scores: &[f64], level: f64) -> f64 {
    quantile(scores.iter().copied(), (level * (scores.len() as f64 + 1.0) - 1.0) / (scores.len() as f64 - 1.0).max(1.0))
}
