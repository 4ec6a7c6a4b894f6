//! What a model of engine steps keeps of its log, and the correction and the interval that follow from that.
//!
//! ```text
//! half-width^2 = noise^2 + weight_factor * J S J' + (width_per_distance * d)^2 + min_width^2
//! ```
//!
//! `J` has the share of each term and of the host, `S` is the posterior covariance of their log weights, and `d` is the
//! distance to the nearest landmark.

use super::correction::CorrectionCovariance;
use crate::formula::Cost;
use kernelcast_features::fast_math::ln_f64;
use kernelcast_features::step::PromptVariance;
use kernelcast_features::{FailedCheck, MAX_DERIVED_FEATURES, MAX_TERMS, Registers, Workload, ensure};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StepLog {
    /// Training steps that are spread over all the others. The log's first and last are among them.
    pub landmarks: Vec<Landmark>,
    pub regimes: Vec<RegimeFit>,
    pub weight_factor: f32,
    pub width_per_distance: f32,
    pub min_width: f32,
    pub correction: CorrectionCovariance,
    /// How the log's variances of prompts were read, and so how a query's are.
    pub prompt_variance: PromptVariance,
    /// Where a query states no variance, its interval holds lengths with this coefficient of variation too.
    pub unstated_unevenness: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Landmark {
    pub sizes: Vec<f64>,
    pub latency_ms: f64,
    /// The logs of its derived features.
    pub position: Vec<f32>,
    pub regime: u8,
    /// A step's correction is the sum of these, each times its covariance with the landmark.
    pub weight: f32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RegimeFit {
    /// Of the log weights of the terms and then the host, row after row.
    pub covariance: Vec<f32>,
    /// The 90% half-widths that the steps' own scatter needs.
    pub noise_below: f32,
    pub noise_above: f32,
    pub ranges: Vec<CoveredRange>,
}

/// The values of a size, plus an offset, that the log covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CoveredRange {
    pub size: u16,
    /// The size that it is divided by, for a mean length.
    pub per: Option<u16>,
    pub offset: f64,
    pub low: f64,
    pub high: f64,
}

/// A step as the formula sees it.
pub struct StepPoint {
    pub log_ms: f32,
    pub regime: usize,
    /// The derivatives of `log_ms` in the log weights of the terms and then the host.
    pub shares: [f32; MAX_TERMS + 1],
    pub position: [f32; MAX_DERIVED_FEATURES],
}

/// A step's corrected log latency.
pub struct StepEstimate {
    pub log_ms: f32,
    /// The squared half-width from what the fit doesn't know, without the steps' own scatter.
    pub squared_width: f32,
}

impl StepPoint {
    /// `registers` hold the work that `cost` is of.
    pub(crate) fn new(workload: &Workload, registers: &Registers<1>, cost: &Cost<1>) -> Self {
        let terms = workload.terms.len();
        let mut shares = [0.0; MAX_TERMS + 1];
        shares[..terms].copy_from_slice(cost.shares[..terms].as_flattened());
        shares[terms] = (1.0 - shares.iter().sum::<f32>()).max(0.0);
        Self { log_ms: cost.log_ms[0], regime: cost.regime[0], shares, position: position(workload, registers) }
    }
}

/// The logs of the derived features of the step in `registers`, and then zeros.
pub fn position(workload: &Workload, registers: &Registers<1>) -> [f32; MAX_DERIVED_FEATURES] {
    let mut position = [0.0; MAX_DERIVED_FEATURES];
    for (log, &feature) in position.iter_mut().zip(&workload.derived_features) {
        *log = ln_f64(registers.get(feature)[0].clamp(1e-30, 1e300));
    }
    position
}

pub fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

impl CoveredRange {
    pub fn value(&self, sizes: &[f64]) -> f64 {
        sizes[usize::from(self.size)] / self.per.map_or(1.0, |per| sizes[usize::from(per)].max(1.0)) + self.offset
    }
}

impl RegimeFit {
    /// The posterior covariance of two steps' log latencies, given their shares.
    pub fn covariance_of(&self, a: &[f32], b: &[f32]) -> f32 {
        let mut sum = 0.0;
        for (row, share) in self.covariance.chunks(self.covariance.len().isqrt()).zip(a) {
            sum += share * row.iter().zip(b).map(|(value, other)| value * other).sum::<f32>();
        }
        sum
    }

    /// How many times outside the log a step lies, and along which size.
    pub(crate) fn distance(&self, sizes: &[f64]) -> (f64, u16) {
        let mut furthest = (1.0, 0);
        for range in &self.ranges {
            let value = range.value(sizes);
            let distance = (value / range.high).max(range.low / value.max(1.0));
            if distance > furthest.0 {
                furthest = (((distance * 1e3).round() / 1e3).max(1.001), range.size);
            }
        }
        furthest
    }
}

impl StepLog {
    pub fn estimate(&self, point: &StepPoint) -> StepEstimate {
        let (mut log_ms, mut nearest) = (point.log_ms, if self.landmarks.is_empty() { 0.0 } else { f32::MAX });
        for landmark in &self.landmarks {
            let distance = squared_distance(&landmark.position, &point.position);
            nearest = nearest.min(distance);
            if landmark.weight != 0.0 && usize::from(landmark.regime) == point.regime {
                log_ms += landmark.weight * self.correction.between(&landmark.position, &point.position, distance);
            }
        }
        let of_weights = self.regimes[point.regime].covariance_of(&point.shares, &point.shares).max(0.0);
        let squared_width =
            self.weight_factor * of_weights + self.width_per_distance.powi(2) * nearest + self.min_width.powi(2);
        StepEstimate { log_ms, squared_width }
    }

    pub(crate) fn validate(&self, workload: &Workload) -> Result<(), FailedCheck> {
        ensure(self.regimes.len() == workload.regimes.len(), "a step model has a fit for each regime")?;
        ensure(!workload.derived_features.is_empty(), "a step has a position")?;
        let CorrectionCovariance { variance, rate, variance_in_tokens, rate_in_tokens } = self.correction;
        let factors = [self.weight_factor, variance, rate, variance_in_tokens, rate_in_tokens];
        let mut numbers = [&factors[..], &[self.width_per_distance, self.min_width]].concat();
        for regime in &self.regimes {
            ensure(regime.covariance.len() == (workload.terms.len() + 1).pow(2), "a regime has each pair of weights")?;
            numbers.extend(regime.covariance.iter().chain([&regime.noise_below, &regime.noise_above]));
            for &CoveredRange { size, per, offset, low, high } in &regime.ranges {
                ensure(
                    usize::from(size.max(per.unwrap_or(0))) < workload.sizes.len(),
                    "a covered range is of one of the sizes",
                )?;
                ensure(offset >= 0.0 && (0.0..=high).contains(&low) && high > 0.0, "a covered range ascends from 0")?;
            }
        }
        for landmark in &self.landmarks {
            ensure(landmark.sizes.len() == workload.sizes.len(), "a landmark has each size")?;
            ensure(landmark.position.len() == workload.derived_features.len(), "a landmark has a position")?;
            numbers.extend(landmark.position.iter().chain([&landmark.weight]));
        }
        ensure(numbers.iter().all(|number| number.abs() < 1e6), "a step model's numbers are finite")?;
        ensure((0.0..=100.0).contains(&self.unstated_unevenness), "an unevenness is from 0 to 100")?;
        ensure(factors.iter().all(|factor| *factor >= 0.0), "a step model's factors are not negative")
    }
}
