//! How a curve goes on past its last knot, and how sure that is.

use crate::dataset::Points;
use crate::generic::Ensemble;
use crate::gp::{Estimate, LocalGp};
use crate::params::ExtrapolationParams;
use kernelcast_model::grid::{DOUBLINGS, Growth};

/// A curve follows the Gaussian process for this many doublings past its end, and then the formula's slope.
const FOLLOWED_DOUBLINGS: usize = 4;

/// Follows the Gaussian process past the knot `last`, as far as that never goes down. `end` is its estimate there.
pub(super) fn past_end(
    params: &ExtrapolationParams,
    gp: &LocalGp,
    ensemble: &Ensemble,
    knots: &Points,
    last: usize,
    end: &Estimate,
    nugget: f32,
) -> [Growth; DOUBLINGS] {
    let workload = &gp.featuriser.mean.workload;
    let (axis, mut sizes) = (workload.size_axis(), knots.sizes(last).to_vec());
    let (mut log_ms, mut log_formula, mut variance) = (end.log_ms + nugget, end.log_formula, 0.0);
    let mut steps = [Growth::default(); DOUBLINGS];
    let mut before = sizes.clone();
    before[axis] = workload.sizes[axis].value(workload.sizes[axis].magnitude(sizes[axis]) / 2.0).max(0.0);
    // How much more the rows grew in their last doubling than the formula did.
    let last_correction = workload.generic.then(|| {
        let before = gp.estimate(knots.variant(last), &before);
        (end.log_ms - before.log_ms) - (end.log_formula - before.log_formula)
    });
    let mut flattened = 0.0;
    let (followed, rest) = steps.split_at_mut(FOLLOWED_DOUBLINGS);
    for step in followed {
        sizes[axis] = workload.sizes[axis].value(2.0 * workload.sizes[axis].magnitude(sizes[axis]));
        let further = gp.estimate_past_end(knots.variant(last), &sizes);
        let formula_change = further.log_formula - log_formula;
        let (mut expected_log_ms, mut ensemble_variance) = (further.log_ms, 0.0);
        if let Some(formulas) = ensemble.growth(knots.variant(last), knots.sizes(last), &sizes) {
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
        let squared = squared_half_width(params, end, &further) + ensemble_variance;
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
