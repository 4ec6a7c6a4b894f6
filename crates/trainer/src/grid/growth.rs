//! How a curve goes on past its last knot, and how sure that is.

use crate::dataset::Points;
use crate::generic::Ensemble;
use crate::gp::{Estimate, LocalGp};
use crate::params::ExtrapolationParams;
use kernelcast_model::grid::{DOUBLINGS, Growth};
use rayon::prelude::*;

/// A curve follows the Gaussian process for this many doublings past its end, and then the formula's slope.
const FOLLOWED_DOUBLINGS: usize = 4;

/// A curve's last knot.
pub(super) struct CurveEnd<'a> {
    pub variant: u32,
    pub sizes: &'a [f64],
    pub estimate: Estimate,
    pub nugget: f32,
}

/// The growth past each of these ends.
pub(super) fn past_ends(
    params: &ExtrapolationParams,
    gp: &LocalGp,
    ensemble: &Ensemble,
    ends: &[CurveEnd],
) -> Vec<[Growth; DOUBLINGS]> {
    let workload = &gp.featuriser.mean.workload;
    let axis = workload.size_axis();
    let scaled = |end: &CurveEnd, factor: f64| {
        let (mut sizes, size) = (end.sizes.to_vec(), &workload.sizes[axis]);
        sizes[axis] = size.value(factor * size.magnitude(sizes[axis])).max(0.0);
        sizes
    };
    let (mut halfway, mut further) = (Points::new(axis + 1), Points::new(axis + 1));
    for end in ends {
        if workload.generic {
            halfway.push(end.variant, &scaled(end, 0.5));
        }
        for doubling in 1..=FOLLOWED_DOUBLINGS {
            further.push(end.variant, &scaled(end, (doubling as f64).exp2()));
        }
    }
    let (at_halfway, at_further) = (gp.estimates(&halfway), gp.estimates_past_end(&further));
    let follow_curve = |(curve, end): (usize, &CurveEnd)| {
        let points = (curve * FOLLOWED_DOUBLINGS..).map(|point| (further.sizes(point), &at_further[point]));
        follow(params, ensemble, end, at_halfway.get(curve), points)
    };
    ends.par_iter().enumerate().with_min_len(64).map(follow_curve).collect()
}

/// Follows the Gaussian process past a curve's end, as far as that never goes down. `doublings` has the sizes and
/// the estimate after each doubling. Only the generic op has an estimate `halfway` to the end.
fn follow<'a>(
    params: &ExtrapolationParams,
    ensemble: &Ensemble,
    curve: &CurveEnd,
    halfway: Option<&Estimate>,
    doublings: impl Iterator<Item = (&'a [f64], &'a Estimate)>,
) -> [Growth; DOUBLINGS] {
    let end = &curve.estimate;
    let (mut log_ms, mut log_formula, mut variance) = (end.log_ms + curve.nugget, end.log_formula, 0.0);
    let mut steps = [Growth::default(); DOUBLINGS];
    // How much more the rows grew in their last doubling than the formula did.
    let last_correction = halfway.map(|before| (end.log_ms - before.log_ms) - (end.log_formula - before.log_formula));
    let mut flattened = 0.0;
    let (followed, rest) = steps.split_at_mut(FOLLOWED_DOUBLINGS);
    for (step, (sizes, further)) in followed.iter_mut().zip(doublings) {
        let formula_change = further.log_formula - log_formula;
        let (mut expected_log_ms, mut ensemble_variance) = (further.log_ms, 0.0);
        if let Some(formulas) = ensemble.growth(curve.variant as usize, curve.sizes, sizes) {
            let (weight, difference) = (params.ensemble_weight, end.log_ms + formulas.mean - further.log_ms);
            expected_log_ms += weight * difference;
            ensemble_variance =
                params.ensemble_spread.powi(2) * formulas.variance + (params.ensemble_against_gp * difference).powi(2);
        }
        // The generic op's terms may grow where the kernel doesn't, so this leans toward the last measured doubling.
        let expected_growth = expected_log_ms - flattened - log_ms;
        let excess = last_correction.map_or(0.0, |correction| expected_growth - (formula_change + correction));
        flattened += params.generic_flattening * excess.max(0.0);
        *step = Growth::toward(formula_change, expected_log_ms - flattened - log_ms);
        log_formula = further.log_formula;
        log_ms += formula_change + step.correction();
        let squared = squared_half_width(params, end, further) + ensemble_variance;
        step.variance = (squared - variance).clamp(0.0, MAX_VARIANCE);
        variance += step.variance;
    }
    for step in rest {
        step.variance = variance / FOLLOWED_DOUBLINGS as f32;
    }
    steps
}

/// Past this, an interval is at its cap anyway.
const MAX_VARIANCE: f32 = 144.0;

/// From the rise in the Gaussian process's error scale, and in the disagreement between the trees and the networks.
fn squared_half_width(params: &ExtrapolationParams, end: &Estimate, further: &Estimate) -> f32 {
    params.gp_error.powi(2) * (further.error_scale.powi(2) - end.error_scale.powi(2)).max(0.0)
        + (params.trees_against_networks * (further.disagreement - end.disagreement)).powi(2)
}
