//! Finds the largest CUDA graphs of a log's engine and the shape of its noise, by the formula's evidence.

use super::fit::{Fit, Noise, fit};
use super::log::{Form, Observation, usual_graph_limits};
use crate::error::TrainError;
use crate::trainer::Trainer;
use kernelcast_features::step::{GraphLimits, Sums};
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::{mean, quantile};
use rayon::prelude::*;

/// The limits on decodes that engines have, the commoner first. With 0, every step is eager.
const DECODE_LIMITS: [f64; 14] = [0., 256., 128., 512., 64., 32., 16., 8., 1024., 160., 24., 80., 48., 384.];
/// The fast steps of a size are those at this quantile.
const FAST_QUANTILE: f64 = 0.1;
/// The fewest and most tokens that are tried as the largest CUDA graph, by doublings.
const MIN_CAPTURE_TOKENS: f64 = 64.0;
/// Above this, no step of a log is left to be eager.
const MAX_CAPTURE_TOKENS: f64 = 16384.0;
/// Decodes may be eager above a size only if the fast ones there are this many times slower than those just below.
const MIN_EAGER_JUMP: f64 = 1.3;

pub(super) struct Trial<'a> {
    pub graph_limits: GraphLimits,
    pub form: Form<'a>,
    pub steps: Vec<Observation>,
    pub fit: Fit,
}

/// `rows` are the log's that are fitted, each with its weight.
pub(super) fn best_fit<'a>(trainer: &Trainer, log: &'a Sweep, rows: &[(usize, f64)]) -> Result<Trial<'a>, TrainError> {
    let (params, usual) = (&trainer.params().step_fit, usual_graph_limits(log));
    let trial = |graph_limits: GraphLimits| -> Result<Trial<'a>, TrainError> {
        trainer.check_running()?;
        let form = Form::new(graph_limits, log.kernels.as_deref());
        let steps: Vec<Observation> = rows.iter().map(|&(row, weight)| form.observe(log, row, weight)).collect();
        let fit = fit(trainer.params(), &form, &steps, Noise::Skewed);
        Ok(Trial { graph_limits, form, steps, fit })
    };
    let penalised_cost = |trial: &Trial| {
        let unusual = u8::from(trial.graph_limits.with_prefills != usual.with_prefills)
            + u8::from(trial.graph_limits.decodes_alone != usual.decodes_alone);
        trial.fit.cost + f64::from(unusual) * params.other_capture_penalty
    };
    let better_than = |mut best: Trial<'a>, others: Vec<GraphLimits>| -> Result<Trial<'a>, TrainError> {
        for other in others.into_par_iter().map(trial).collect::<Result<Vec<_>, _>>()? {
            if penalised_cost(&other) < penalised_cost(&best) {
                best = other;
            }
        }
        Ok(best)
    };

    // Each limit is of one phase, so they can be searched in turn.
    let doublings = std::iter::successors(Some(MIN_CAPTURE_TOKENS), |tokens| Some(2.0 * tokens));
    let of_prefills = doublings.take_while(|&tokens| tokens <= MAX_CAPTURE_TOKENS).chain([0.0]);
    let others = of_prefills.map(|with_prefills| GraphLimits { with_prefills, ..usual });
    let best = better_than(trial(usual)?, others.filter(|limits| *limits != usual).collect())?;
    let with_limit = |decodes_alone| GraphLimits { decodes_alone, ..best.graph_limits };
    let others = other_decode_limits(log, usual.decodes_alone).into_iter().map(with_limit).collect();
    let mut best = better_than(best, others)?;

    // A loss that leans to the fast side would put the formula below the middle of symmetric noise.
    let symmetric = fit(trainer.params(), &best.form, &best.steps, Noise::Symmetric);
    let scale = mean(best.steps.iter().map(|step| symmetric.scales[step.regime]));
    if scale > params.min_symmetric_scale && symmetric.cost + params.symmetric_penalty < best.fit.cost {
        best.fit = symmetric;
    }
    Ok(best)
}

/// Those that would sort the log's decodes otherwise than the usual one does, and that its latencies don't rule out.
fn other_decode_limits(log: &Sweep, usual: f64) -> Vec<f64> {
    let steps = log.rows.iter().enumerate().map(|(index, row)| (Sums::of_sizes(log.sizes(index)), row.latency_ms));
    let decodes: Vec<(f64, f64)> =
        steps.filter(|(sums, _)| !sums.has_prefill()).map(|(sums, ms)| (sums.decodes, ms)).collect();
    let largest_up_to =
        |limit: f64| decodes.iter().map(|step| step.0).filter(|&count| count <= limit).fold(0.0, f64::max);
    let fast_ms = |is_wanted: &dyn Fn(f64) -> bool| {
        quantile(decodes.iter().filter(|step| is_wanted(step.0)).map(|step| step.1), FAST_QUANTILE)
    };

    let (largest, mut tried, mut limits) = (largest_up_to(f64::INFINITY), vec![largest_up_to(usual)], Vec::new());
    for limit in DECODE_LIMITS.into_iter().chain([largest]) {
        let below = largest_up_to(limit);
        let is_plausible = match below {
            // Only the kernels' times can show that every step is eager.
            0.0 => log.kernels.is_some(),
            _ if below == largest => true,
            _ => fast_ms(&|count| count > below) > MIN_EAGER_JUMP * fast_ms(&|count| count == below),
        };
        if is_plausible && !tried.contains(&below) {
            tried.push(below);
            limits.push(limit);
        }
    }
    limits
}
