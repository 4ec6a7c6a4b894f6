//! The prior, conditioned on the new device's rows.

use super::covariance::{self, Covariance, LINEAR_PARTS, PARTS};
use super::prior::Belief;
use crate::linalg::{Cholesky, dot};
use ndarray::{Array2, aview1};

/// The usual variance of each part of the covariance, and then of the noise, on the public sweeps.
const USUAL_VARIANCES: [f64; PARTS + 1] = [1.0, 1.0, 0.3, 0.01, 0.003, 0.003, 0.002, 0.1, 0.0007];
/// Which of those grow together when a device is unlike its donors. The rest are shares of what donors say.
const GROW_TOGETHER: [bool; PARTS + 1] = [false, false, true, true, true, true, true, false, true];
/// The prior variance of each one's logarithm, and of the factor that they share.
const OWN_DOUBT: f64 = 2.25;
const SHARED_DOUBT: f64 = 4.0;
/// The search is cubic in the rows, so it uses this many at most.
const MOST_SEARCHED: usize = 160;
const SEARCH_STEPS: usize = 12;
/// Keeps the systems solvable when the rows agree with the donors exactly.
const LEAST_NOISE: f64 = 1e-5;

/// A measured configuration.
#[derive(Clone)]
pub(super) struct Observation {
    pub belief: Belief,
    pub log_ms: f64,
}

pub(super) struct Posterior<'a> {
    observations: &'a [Observation],
    covariance: Covariance,
    noise: f64,
    factor: Cholesky,
    solved: Vec<f64>,
    /// The linear parts' weights, for each of a belief's slopes.
    pub slopes: [Vec<f64>; LINEAR_PARTS],
    /// For each observation: its error when left out, and the deviation expected then.
    pub left_out: Vec<(f64, f64)>,
}

impl<'a> Posterior<'a> {
    pub fn new(observations: &'a [Observation]) -> Option<Self> {
        let searched: Vec<Observation> =
            observations.iter().step_by(observations.len().div_ceil(MOST_SEARCHED)).cloned().collect();
        let [variances @ .., noise] = likeliest_variances(&searched)?;
        let solve = |doubts: &[f64]| Self::solve(observations, Covariance(variances), noise + LEAST_NOISE, doubts);
        // A row that the others can't explain counts for less in the second round.
        let doubt = |(error, deviation): &(f64, f64)| 0.5 * (error * error - 2.0 * deviation * deviation).max(0.0);
        solve(&solve(&vec![0.0; observations.len()])?.left_out.iter().map(doubt).collect::<Vec<_>>())
    }

    /// `doubts` adds to each observation's noise.
    fn solve(observations: &'a [Observation], covariance: Covariance, noise: f64, doubts: &[f64]) -> Option<Self> {
        let factor = Cholesky::new(Array2::from_shape_fn((doubts.len(), doubts.len()), |(a, b)| {
            covariance.between(&observations[a].belief, &observations[b].belief)
                + if a == b { noise + doubts[a] } else { 0.0 }
        }))?;
        let solved = factor.solve(differences(observations));
        let precisions = factor.inverse().into_iter().step_by(solved.len() + 1);
        let left_out = solved.iter().zip(precisions).zip(doubts).map(|((solved, precision), doubt)| {
            (solved / precision, (precision.recip() - doubt).max(LEAST_NOISE).sqrt())
        });
        let first = &observations.first()?.belief;
        let slopes = std::array::from_fn(|part| {
            let slope = |index: usize| {
                let pulls = observations.iter().zip(&solved);
                pulls.map(|(own, solved)| solved * f64::from(own.belief.slopes[part][index])).sum::<f64>()
            };
            (0..first.slopes[part].len()).map(|index| covariance.0[part] * slope(index)).collect()
        });
        Some(Self { left_out: left_out.collect(), observations, covariance, noise, factor, solved, slopes })
    }

    pub fn log_ms(&self, belief: &Belief) -> f64 {
        let linear = self.slopes.iter().flatten().zip(belief.slopes.iter().flatten());
        let local = self.observations.iter().zip(&self.solved);
        belief.log_ms
            + linear.map(|(weight, &slope)| weight * f64::from(slope)).sum::<f64>()
            + local.map(|(other, solved)| solved * self.covariance.locally_between(belief, &other.belief)).sum::<f64>()
    }

    /// The deviation of a new measurement here.
    pub fn deviation(&self, belief: &Belief) -> f64 {
        let covariance = |other: &Belief| self.covariance.between(belief, other);
        let explained = self.factor.whiten(self.observations.iter().map(|other| covariance(&other.belief)).collect());
        ((covariance(belief) - dot(&explained, &explained)).max(0.0) + self.noise).sqrt()
    }
}

fn differences(observations: &[Observation]) -> Vec<f64> {
    observations.iter().map(|observation| observation.log_ms - observation.belief.log_ms).collect()
}

/// The most probable variances, by Newton steps on their logarithms with the average information matrix.
fn likeliest_variances(observations: &[Observation]) -> Option<[f64; PARTS + 1]> {
    let (rows, usual) = (observations.len(), USUAL_VARIANCES.map(f64::ln));
    let between = Array2::from_shape_fn((rows, rows), |(a, b)| {
        covariance::parts(&observations[a].belief, &observations[b].belief)
    });
    let parts: Vec<Array2<f64>> =
        (0..PARTS).map(|part| between.map(|parts| parts[part])).chain([Array2::eye(rows)]).collect();
    let shape = (parts.len(), parts.len());
    let prior_precision = Cholesky::new(Array2::from_shape_fn(shape, |(a, b)| {
        OWN_DOUBT * f64::from(a == b) + SHARED_DOUBT * f64::from(GROW_TOGETHER[a] && GROW_TOGETHER[b])
    }))?
    .inverse();

    let mut logs = usual;
    for _ in 0..SEARCH_STEPS {
        let scaled: Vec<Array2<f64>> = parts.iter().zip(logs).map(|(part, log)| part * log.exp()).collect();
        let factor = Cholesky::new(scaled.iter().fold(Array2::eye(rows) * LEAST_NOISE, |sum, part| sum + part))?;
        let (inverse, solved) = (factor.inverse(), factor.solve(differences(observations)));
        let pushes: Vec<Vec<f64>> = scaled.iter().map(|part| part.dot(&aview1(&solved)).to_vec()).collect();
        let strayed: Vec<f64> = logs.iter().zip(usual).map(|(log, usual)| log - usual).collect();
        let slope = scaled.iter().zip(&pushes).zip(prior_precision.chunks(shape.0)).map(|((part, push), prior)| {
            let trace: f64 = part.iter().zip(&inverse).map(|(a, b)| a * b).sum();
            0.5 * (dot(push, &solved) - trace) - dot(prior, &strayed)
        });
        let whitened: Vec<Vec<f64>> = pushes.iter().map(|push| factor.whiten(push.clone())).collect();
        let damped_curvature = Array2::from_shape_fn(shape, |(a, b)| {
            0.5 * dot(&whitened[a], &whitened[b]) + prior_precision[a * shape.0 + b] + 0.3 * f64::from(a == b)
        });
        let step = Cholesky::new(damped_curvature)?.solve(slope.collect());
        logs.iter_mut().zip(step).for_each(|(log, step)| *log += step.clamp(-1.0, 1.0));
    }
    Some(logs.map(f64::exp))
}
