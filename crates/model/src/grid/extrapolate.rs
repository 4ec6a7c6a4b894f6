//! Growth past the end of a curve.
//!
//! The formula's growth is the default. For the first few doublings the trainer records how its best
//! estimate departs from that: some of the formula's growth damped away, or some extra on top.
//!
//! ```text
//! growth = formula's growth + sum over doublings of (extra * part of the doubling that is used
//!                                                    - damping * the formula's growth within it)
//! ```
//!
//! Damping is at most 1 and extra is never negative, so more work never takes less time.

use kernelcast_features::fast_math::{max, min};
use kernelcast_features::{FailedCheck, ensure};

/// A curve's growth is stored for this many doublings past its end. From there the formula's slope holds.
pub const DOUBLINGS: usize = 6;

/// One doubling past a curve's last knot, in log latency.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Growth {
    /// What the formula adds.
    pub formula: f32,
    /// The share of that which is not expected to happen, from 0 to 1.
    pub damping: f32,
    /// What is expected on top.
    pub extra: f32,
    /// What the interval's squared half-width gains.
    pub variance: f32,
}

impl Growth {
    /// The doubling in which the formula changes by `formula_change`, and the answer comes as near to changing by
    /// `wanted` as it can. It falls only where the formula does, as when another kernel takes over.
    pub fn toward(formula_change: f32, wanted: f32) -> Self {
        let (formula, rise) = (formula_change.max(0.0), (wanted - formula_change.min(0.0)).max(0.0));
        let damping = if rise < formula { 1.0 - rise / formula } else { 0.0 };
        Self { formula, damping, extra: (rise - formula).max(0.0), variance: 0.0 }
    }

    /// How much more the answer grows in this doubling than the formula does.
    pub fn correction(&self) -> f32 {
        self.extra - self.damping * self.formula
    }

    pub(super) fn validate(&self) -> Result<(), FailedCheck> {
        let rises = [self.formula, self.extra, self.variance].iter().all(|rise| (0.0..1e3).contains(rise));
        ensure(rises && (0.0..=1.0).contains(&self.damping), "a curve's growth is not negative")
    }
}

/// The growth in log latency over `log_distance` past a curve's end, given the formula's.
#[inline(always)]
pub fn extrapolate(steps: &[Growth; DOUBLINGS], log_distance: f32, formula_growth: f32) -> f32 {
    let mut growth = formula_growth;
    let mut formula_left = max(formula_growth, 0.0);
    let mut doublings_left = log_distance * std::f32::consts::LOG2_E;
    for step in steps {
        let (formula, doubling) = (min(formula_left, step.formula), min(doublings_left, 1.0));
        growth += step.extra * doubling - step.damping * formula;
        formula_left -= formula;
        doublings_left -= doubling;
    }
    growth
}

/// The variance that builds up over `log_distance` past a curve's end. After the stored doublings it keeps their mean rate.
#[inline(always)]
pub(crate) fn extrapolation_variance(steps: &[Growth; DOUBLINGS], log_distance: f32) -> f32 {
    let doublings = log_distance * std::f32::consts::LOG2_E;
    let mut variance = 0.0;
    for (before, step) in steps.iter().enumerate() {
        variance += step.variance * min(max(doublings - before as f32, 0.0), 1.0);
    }
    variance * max(doublings / DOUBLINGS as f32, 1.0)
}
