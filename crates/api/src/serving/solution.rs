//! One deployment's answer to one load, which a search may have chosen.

use kernelcast_deployment::serving::{Arrivals, Calibration, Fleet, Load, ServingAnswer, Targets};
use kernelcast_deployment::{Deployment, DeploymentError};
use std::sync::Arc;

/// Where no number of replicas meets the targets, each gets this rate, at which its requests hardly ever meet.
const LONE_REQUESTS_PER_S: f64 = 1e-4;

#[derive(Clone)]
pub struct Solution {
    pub deployment: Arc<Deployment>,
    /// With the arrivals that a search chose.
    pub load: Load,
    /// Of one replica.
    pub answer: ServingAnswer,
    /// If a search shared a rate among replicas.
    pub fleet: Option<Fleet>,
    /// The larger of its latencies over their targets. Up to 1, it meets them.
    pub shortfall: f64,
}

impl Solution {
    pub(super) fn of_load(
        deployment: Arc<Deployment>,
        load: Load,
        targets: &Targets,
        calibration: &Calibration,
    ) -> Result<Self, DeploymentError> {
        let answer = deployment.serve(&load, calibration)?;
        Ok(Self { shortfall: targets.shortfall(&answer), deployment, load, answer, fleet: None })
    }

    /// Chooses the replicas for a rate, or else the users if `chooses_users`.
    pub(super) fn within_targets(
        deployment: Arc<Deployment>,
        mut load: Load,
        chooses_users: bool,
        targets: &Targets,
        calibration: &Calibration,
    ) -> Result<Self, DeploymentError> {
        match load.arrivals {
            Arrivals::RequestRate(rate) => {
                if let Some(fleet) = deployment.fleet(&load, rate, targets, calibration)? {
                    let (answer, shortfall) = (fleet.answer.clone(), targets.shortfall(&fleet.answer).min(1.0));
                    return Ok(Self { deployment, load, answer, fleet: Some(fleet), shortfall });
                }
                load.arrivals = Arrivals::RequestRate(rate.min(LONE_REQUESTS_PER_S));
            }
            Arrivals::Concurrency(_) if chooses_users => {
                load.arrivals = Arrivals::Concurrency(deployment.most_users(&load, targets, calibration)?);
            }
            Arrivals::Concurrency(_) => {}
        }
        Self::of_load(deployment, load, targets, calibration)
    }

    pub fn replicas(&self) -> u64 {
        self.fleet.as_ref().map_or(1, |fleet| fleet.replicas)
    }

    pub fn gpus(&self) -> u64 {
        self.replicas() * self.deployment.gpus()
    }

    pub fn meets_targets(&self) -> bool {
        self.shortfall <= 1.0
    }
}
