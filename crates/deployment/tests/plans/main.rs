//! What a config's plan holds and runs. The data sheet times every kernel here, so nothing is trained.

mod architectures;
mod configs;
mod layouts;
mod quantisation;
mod serving;
mod simulation;

use kernelcast_deployment::{Config, Deployment, DeploymentError, KernelGroup, Options, StepAnswer};
use kernelcast_predictor::Models;
use serde_json::Value;

fn try_deploy(config: &Value, change: impl FnOnce(&mut Options)) -> Result<Deployment, DeploymentError> {
    let mut options = Options::new("H200");
    change(&mut options);
    Deployment::new(&Models::from_bytes(Vec::<Vec<u8>>::new()).unwrap(), &Config::parse(&config.to_string())?, &options)
}

fn deploy(config: &Value, change: impl FnOnce(&mut Options)) -> Deployment {
    try_deploy(config, change).unwrap()
}

fn decode(deployment: &Deployment, requests: usize, cached: u64) -> StepAnswer {
    deployment.answer(&vec![1; requests], &vec![cached; requests]).unwrap()
}

fn group_ms(answer: &StepAnswer, group: KernelGroup) -> f64 {
    answer.breakdown().find(|time| time.group == group).map_or(0.0, |time| time.latency_ms)
}

/// A config with some fields added or replaced.
fn with(mut config: Value, changes: Value) -> Value {
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    config
}

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64, what: &str) {
    assert!((found - expected).abs() <= share * expected, "{what}: found {found}, expected {expected}");
}
