//! Evaluates many sweeps.

use super::by_time::{on_later_half, with_step_model};
use super::curves::Measured;
use super::evaluation::Evaluation;
use super::learning_curve::learning_curve;
use super::outlook;
use super::scorer::{ScoredRow, Scorer, trained};
use super::splits::{on_splits, with_model};
use super::target::Target;
use crate::donors::donors_for;
use crate::error::Error;
use crate::schedule::each_sweep;
use crate::store::{self, model_for};
use crate::warning::Warning;
use kernelcast_features::names::listed;
use kernelcast_model::Model;
use kernelcast_predictor::Models;
use kernelcast_sweep::Sweep;
use kernelcast_trainer::Trainer;
use kernelcast_trainer::splits::Split;

pub const FITS_PER_SWEEP: usize = Split::ALL.len();
/// The measured points of all a report's curves. At about 50 bytes each, a page with hundreds of models still opens at once.
const POINTS_PER_REPORT: usize = 400_000;

#[derive(Default)]
pub struct EvaluationOptions<'a> {
    /// Scores these, in place of training on splits.
    pub models: Option<&'a Models>,
    /// The models that it trains lean on these, and it adds the learning curve.
    pub donors: Option<&'a Models>,
    /// Adds the outlook at each.
    pub targets: Vec<Target>,
    /// Adds the curves that a report draws.
    pub draws_curves: bool,
    /// All seven if `None`.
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
        let job = Job { trainer, options, max_points: POINTS_PER_REPORT / sweeps.len() };
        let evaluation = job.evaluate(&sweep.timed(), &|| on_progress(sweep, Progress::FitDone));
        on_progress(sweep, Progress::SweepDone);
        evaluation.map_err(|error| Error::InTable { files: listed(&sweep.files), error: error.into() })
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

struct Job<'a> {
    trainer: &'a Trainer,
    options: &'a EvaluationOptions<'a>,
    max_points: usize,
}

impl Job<'_> {
    fn evaluate(&self, sweep: &Sweep, on_fit: &(dyn Fn() + Sync)) -> Result<Evaluation, Error> {
        let (trainer, options) = (self.trainer, self.options);
        let donors = donors_for(options.donors, &sweep.key)?;
        let (mut evaluation, beyond) = match options.models {
            Some(models) => {
                let model = model_for(models, &sweep.key)?;
                let scorer = Scorer::new(models, &model, sweep)?;
                match &model {
                    Model::Step(model) => (with_step_model(&scorer, model), Vec::new()),
                    Model::Kernel(model) => (with_model(&scorer, model.metadata.key.id()), Vec::new()),
                }
            }
            None if sweep.is_log() => (on_later_half(trainer, sweep)?, Vec::new()),
            None => on_splits(trainer, sweep, &donors, options.splits.unwrap_or(&Split::ALL), on_fit)?,
        };
        evaluation.conclude();
        if !options.targets.is_empty() || (options.draws_curves && !sweep.is_log()) {
            // What is shown is what `train` and `predict` would give: the answers of the model of all rows.
            let full = if options.models.is_none() { Some(trained(trainer, sweep, &donors)?) } else { None };
            for models in options.models.into_iter().chain(&full) {
                self.add_answers(&mut evaluation, (models, &model_for(models, &sweep.key)?), sweep, &beyond)?;
            }
        }
        if !donors.is_empty() {
            evaluation.learning_curve = learning_curve(trainer, sweep, &donors)?;
        }
        Ok(evaluation)
    }

    fn add_answers(
        &self,
        evaluation: &mut Evaluation,
        (models, model): (&Models, &Model),
        sweep: &Sweep,
        beyond: &[ScoredRow],
    ) -> Result<(), Error> {
        let mut outlooks = Vec::new();
        if let Model::Kernel(of_kernel) = model {
            let measured = Measured::new(models, of_kernel, &Scorer::new(models, model, sweep)?, beyond);
            for target in &self.options.targets {
                outlooks.extend(outlook::of_kernel(&measured, target, &evaluation.evidence())?);
            }
            if self.options.draws_curves {
                let asked = outlooks.iter().flat_map(|outlook| &outlook.answers).map(|answer| &answer.asked);
                evaluation.curves = measured.drawn(asked, self.max_points)?;
            }
        } else {
            for target in &self.options.targets {
                let fixed: Vec<(&str, &str)> = target.0.iter().map(|(column, value)| (&**column, &**value)).collect();
                let Ok(prepared) = store::prepare(models, &model.metadata().key, &fixed, &[]) else { continue };
                let Ok(answer) = prepared.answer(&[]) else { continue };
                outlooks.push(outlook::of_step(&prepared, &answer, target, &evaluation.evidence()));
            }
        }
        evaluation.targets = outlooks;
        Ok(())
    }
}

impl Evaluated {
    fn add(&mut self, evaluation: Evaluation, options: &EvaluationOptions) {
        let model = || evaluation.model_id.clone();
        if evaluation.is_log {
            self.warnings.extend(options.splits.map(|_| Warning::SplitByTime(model())));
        } else if options.donors.is_some() && evaluation.learning_curve.is_empty() {
            self.warnings.push(Warning::NoLearningCurve(model()));
        }
        for target in options.targets.iter().map(Target::name) {
            if evaluation.targets.iter().all(|outlook| outlook.target != target) {
                self.warnings.push(Warning::NoOutlook { model: model(), target });
            }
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
