//! Evaluates many sweeps.

use super::by_time::{on_later_half, with_step_model};
use super::evaluation::Evaluation;
use super::learning_curve::learning_curve;
use super::outlook::{outlook, training_rows};
use super::splits::{on_splits, with_model};
use crate::donors::donors_for;
use crate::error::Error;
use crate::schedule::each_sweep;
use crate::store::model_for;
use crate::tables::require_size;
use crate::warning::Warning;
use kernelcast_predictor::Models;
use kernelcast_sweep::Sweep;
use kernelcast_trainer::Trainer;
use kernelcast_trainer::splits::Split;

#[derive(Default)]
pub struct EvaluationOptions<'a> {
    /// Scores these, in place of training on splits.
    pub models: Option<&'a Models>,
    /// Adds the learning curve with these.
    pub donors: Option<&'a Models>,
    /// Adds the outlook at this value of a size.
    pub at: Option<(String, f64)>,
    /// All five if `None`.
    pub splits: Option<&'a [Split]>,
}

pub enum Progress {
    FitDone,
    SweepDone,
}

#[derive(Default)]
pub struct Evaluated {
    pub models: Vec<Evaluation>,
    pub skipped: Vec<Error>,
    pub warnings: Vec<Warning>,
}

/// Fails only if no sweep can be scored.
pub fn evaluate(
    trainer: &Trainer,
    sweeps: &[Sweep],
    options: &EvaluationOptions,
    on_progress: impl Fn(&Sweep, Progress) + Sync,
) -> Result<Evaluated, Error> {
    let outcomes = each_sweep(sweeps, |sweep| {
        let evaluation = evaluate_sweep(trainer, sweep, options, &|| on_progress(sweep, Progress::FitDone));
        on_progress(sweep, Progress::SweepDone);
        evaluation
    });
    let mut all = Evaluated::default();
    for outcome in outcomes {
        match outcome {
            Ok(evaluation) => all.add(evaluation, options),
            Err(error) => all.skipped.push(error),
        }
    }
    if all.models.is_empty() && !all.skipped.is_empty() { Err(all.skipped.swap_remove(0)) } else { Ok(all) }
}

fn evaluate_sweep(
    trainer: &Trainer,
    sweep: &Sweep,
    options: &EvaluationOptions,
    on_fit: &(dyn Fn() + Sync),
) -> Result<Evaluation, Error> {
    if sweep.is_of_steps() {
        return match options.models {
            Some(models) => with_step_model(trainer, sweep, models, &*model_for(models, &sweep.key)?),
            None => on_later_half(trainer, sweep),
        };
    }
    let timed = &sweep.timed();
    let (mut evaluation, model) = match options.models {
        Some(models) => {
            let model = model_for(models, &sweep.key)?;
            (with_model(trainer, timed, models, &model)?, Some(model))
        }
        None => (on_splits(trainer, timed, options.splits.unwrap_or(&Split::ALL), on_fit)?, None),
    };
    if let Some((column, value)) = &options.at {
        let gap = evaluation.splits.iter().find(|split| split.split == Split::Gap.name());
        let (error_inside, rows) = (gap.map(|split| split.score.mean), model.as_deref().map(training_rows));
        evaluation.at = outlook(rows.as_ref().unwrap_or(sweep), column, *value, error_inside, &evaluation.distances);
    }
    let donors = donors_for(trainer, options.donors, &sweep.key)?;
    if !donors.is_empty() {
        evaluation.learning_curve = learning_curve(trainer, timed, &donors)?;
    }
    Ok(evaluation)
}

impl EvaluationOptions<'_> {
    /// Refuses an outlook along a size that no sweep has.
    pub fn check(&self, sweeps: &[Sweep]) -> Result<(), Error> {
        let Some((column, _)) = &self.at else { return Ok(()) };
        let sizes_and_aliases = |sweep: &Sweep| {
            let sizes = sweep.workload.sizes.iter().map(|size| size.name.clone());
            sizes.chain(sweep.workload.aliases.iter().map(|alias| alias.name.clone())).collect()
        };
        Ok(require_size("--at", column, sweeps, sizes_and_aliases)?)
    }
}

impl Evaluated {
    fn add(&mut self, evaluation: Evaluation, options: &EvaluationOptions) {
        let model = || evaluation.model_id.clone();
        if evaluation.is_of_steps {
            self.warnings
                .extend((options.at.is_some() || options.splits.is_some()).then(|| Warning::SplitByTime(model())));
            return self.models.push(evaluation);
        }
        if options.donors.is_some() && evaluation.learning_curve.is_empty() {
            self.warnings.push(Warning::NoLearningCurve(model()));
        }
        if let (Some((column, _)), None) = (&options.at, &evaluation.at) {
            self.warnings.push(Warning::NoOutlook { model: model(), column: column.clone() });
        }
        self.models.push(evaluation);
    }

    /// The sweeps that were skipped, and then the warnings, as messages for a person.
    pub fn messages(&self) -> Vec<String> {
        let skipped = self.skipped.iter().map(|error| format!("skipped {error}"));
        skipped.chain(self.warnings.iter().map(Warning::to_string)).collect()
    }

    pub fn to_json(&self) -> serde_json::Value {
        let skipped: Vec<String> = self.skipped.iter().map(Error::to_string).collect();
        serde_json::json!({ "models": self.models, "skipped": skipped })
    }
}
