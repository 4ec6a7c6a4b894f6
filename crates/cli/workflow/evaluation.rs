//! Evaluating many sweeps.

use super::{donors_for, each_sweep, model_for};
use crate::error::Error;
use kernelcast_predictor::Models;
use kernelcast_sweep::Sweep;
use kernelcast_trainer::Split;
use kernelcast_trainer::evaluate::{self, Evaluation};
use std::sync::atomic::AtomicBool;

#[derive(Default)]
pub struct EvaluationOptions<'a> {
    /// Scores these, in place of training on splits.
    pub models: Option<&'a Models>,
    pub donors: Option<&'a Models>,
    pub at: Option<(String, f64)>,
    /// All five if `None`.
    pub splits: Option<&'a [Split]>,
}

pub struct Evaluated {
    pub models: Vec<Evaluation>,
    pub skipped: Vec<Error>,
}

/// Fails only if no sweep can be scored. `fitted` is called after each fit, and `finished` after each sweep.
pub fn evaluate(
    sweeps: &[Sweep],
    options: &EvaluationOptions,
    stop: &AtomicBool,
    fitted: &(dyn Fn(&Sweep) + Sync),
    finished: &(dyn Fn(&Sweep) + Sync),
) -> Result<Evaluated, Error> {
    let job = |sweep: &Sweep| {
        let evaluation = one(sweep, options, stop, &|| fitted(sweep));
        finished(sweep);
        evaluation
    };
    let mut all = Evaluated { models: Vec::new(), skipped: Vec::new() };
    for outcome in each_sweep(sweeps, job) {
        outcome.map_or_else(|error| all.skipped.push(error), |evaluation| all.models.push(evaluation));
    }
    if all.models.is_empty() && !all.skipped.is_empty() { Err(all.skipped.swap_remove(0)) } else { Ok(all) }
}

fn one(
    sweep: &Sweep,
    options: &EvaluationOptions,
    stop: &AtomicBool,
    fitted: &(dyn Fn() + Sync),
) -> Result<Evaluation, Error> {
    let failed = |error| Error::training(&sweep.key, error);
    let (mut evaluation, model) = match options.models {
        Some(models) => {
            let index = model_for(models, sweep)?;
            (evaluate::with_model(sweep, models, index).map_err(failed)?, Some(models.model(index)?))
        }
        None => {
            (evaluate::on_splits(sweep, options.splits.unwrap_or(&Split::ALL), stop, fitted).map_err(failed)?, None)
        }
    };
    if let Some((column, value)) = &options.at {
        let inside = evaluation.splits.iter().find(|split| split.split == "gap").map(|split| split.score.mean);
        evaluation.at = evaluate::outlook(sweep, model.as_deref(), column, *value, inside, &evaluation.distances);
    }
    let donors = donors_for(options.donors, sweep)?;
    if !donors.is_empty() {
        evaluation.learning_curve = evaluate::learning_curve(sweep, &donors, stop).map_err(failed)?;
    }
    Ok(evaluation)
}

impl Evaluated {
    pub fn to_json(&self) -> serde_json::Value {
        let skipped: Vec<String> = self.skipped.iter().map(Error::to_string).collect();
        serde_json::json!({ "models": self.models, "skipped": skipped })
    }
}
