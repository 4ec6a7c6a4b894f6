//! A deployment's trade of each user's speed for throughput, as its users grow in number.

use super::solution::Solution;
use kernelcast_deployment::DeploymentError;
use kernelcast_deployment::serving::{Arrivals, Calibration, ServingAnswer};

pub struct CurvePoint {
    pub users: f64,
    pub answer: ServingAnswer,
}

/// Closed loops with the solution's lengths, from one user until they queue.
pub fn curve(found: &Solution, calibration: &Calibration) -> Result<Vec<CurvePoint>, DeploymentError> {
    let (mut points, mut load) = (Vec::new(), found.load);
    load.num_prompts = None;
    let counts = (0..14).flat_map(|power| [1.0, 1.5].map(|share| share * f64::from(1 << power)));
    for users in counts.filter(|users| users.fract() == 0.0) {
        load.arrivals = Arrivals::Concurrency(users);
        let answer = found.deployment.serve(&load, calibration)?;
        if answer.is_queued {
            break;
        }
        points.push(CurvePoint { users, answer });
    }
    Ok(points)
}
