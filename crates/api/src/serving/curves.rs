//! A deployment's trade of each user's speed for throughput, as its users grow in number.

use super::job::Served;
use super::solution::Solution;
use kernelcast_deployment::DeploymentError;
use kernelcast_deployment::serving::{Arrivals, ServingAnswer};

/// Far past the target, a curve would take up the chart with loads that nobody wants.
const MAX_TIMES_TARGET: f64 = 1.6;

pub struct CurvePoint {
    pub users: f64,
    pub answer: ServingAnswer,
}

/// Closed loops with the solution's lengths, from one user until they queue or are far too slow.
pub fn curve(found: &Solution, served: &Served) -> Result<Vec<CurvePoint>, DeploymentError> {
    let (mut points, mut load) = (Vec::new(), found.load);
    load.num_prompts = None;
    let counts = (0..14).flat_map(|power| [1.0, 1.5].map(|share| share * f64::from(1 << power)));
    for users in counts.filter(|users| users.fract() == 0.0) {
        load.arrivals = Arrivals::Concurrency(users);
        let answer = found.deployment.serve(&load, &served.calibration)?;
        let is_far_too_slow =
            served.targets.max_tpot_ms.is_some_and(|target| answer.tpot.ms > MAX_TIMES_TARGET * target);
        if users > 4.0 && is_far_too_slow || users > 1.0 && answer.is_queued {
            break;
        }
        points.push(CurvePoint { users, answer });
    }
    Ok(points)
}
