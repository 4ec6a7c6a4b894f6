//! One round: fit the rows so far, and plan the next.

use super::failures::FailureRules;
use crate::donors::donors_for;
use crate::error::{Error, Usage};
use kernelcast_features::size_bits;
use kernelcast_model::step::CompiledStep;
use kernelcast_model::{KernelModel, Model, Notes, Prediction};
use kernelcast_predictor::Models;
use kernelcast_sweep::stats::mean;
use kernelcast_sweep::{Collection, Sweep};
use kernelcast_trainer::Trainer;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// The 90% half-width of Laplace's distribution, over its mean absolute value.
const HALF_WIDTH_PER_ERROR: f64 = 2.3;
/// A row is wild if it is this many times further from its prediction than the interval reaches, in logs.
const WILD_HALF_WIDTHS: f64 = 3.0;
/// It must also be this many times off. Less would cost a measurement and change little.
const MIN_WILD_RATIO: f64 = 1.5;
/// The error to expect is a mean over at most this many candidates.
const ERROR_SAMPLE: usize = 2000;

/// Its callers name a configuration by its row in the table of candidates, counted from 0.
pub struct Planner {
    candidates: Sweep,
    donors: Vec<Arc<KernelModel>>,
    /// The sweep's row for each of the table's that is a valid configuration.
    rows: HashMap<usize, usize>,
}

#[derive(Default)]
pub struct History {
    /// With the latency in milliseconds.
    pub measured: Vec<(usize, f64)>,
    pub failed: Vec<usize>,
}

#[derive(Default)]
pub struct Round {
    /// The most useful first, each with the latencies between which it would not be wild.
    pub next: Vec<(usize, f64, f64)>,
    /// The measured rows that are far from what the others predict.
    pub wild: Vec<usize>,
    /// The mean relative error to expect on the unmeasured candidates, once there are enough rows for a model.
    pub expected_error: Option<f64>,
}

impl Planner {
    /// `candidates` were read as unmeasured, from one table in memory.
    pub fn new(mut candidates: Collection, donors: Option<&Models>) -> Result<Self, Error> {
        if candidates.sweeps.len() != 1 {
            return Err(Usage::SeveralSweeps(candidates.sweeps.iter().map(|sweep| sweep.key.id()).collect()).into());
        }
        let candidates = candidates.sweeps.remove(0);
        let rows = (0..candidates.rows.len()).map(|row| (table_row(&candidates, row), row)).collect();
        Ok(Self { donors: donors_for(donors, &candidates.key)?, candidates, rows })
    }

    /// For steps, `add_kernels` has warned already.
    pub fn lacks_donors(&self) -> bool {
        self.donors.is_empty() && !self.candidates.is_log()
    }

    /// Plans `count` rows, or fewer if the other candidates are expected to fail.
    pub fn round(&self, trainer: &Trainer, history: &History, count: usize) -> Result<Round, Error> {
        let (succeeded, failed) = self.sweep_rows(history);
        let model = self.fit(trainer, history)?;
        let rules = FailureRules::learn(&self.candidates, &succeeded, &failed);

        // The table may have a configuration several times.
        let configuration = |row: usize| (self.candidates.rows[row].variant, size_bits(self.candidates.sizes(row)));
        let mut seen: HashSet<_> = succeeded.iter().chain(&failed).map(|&row| configuration(row)).collect();
        let is_open = |&row: &usize| !rules.expects_failure(row) && seen.insert(configuration(row));
        let open: Vec<usize> = (0..self.candidates.rows.len()).filter(is_open).collect();

        let mut round = Round::default();
        if let Some(model) = &model {
            let sample = open.iter().copied().step_by((open.len() / ERROR_SAMPLE) | 1).collect::<Vec<_>>();
            let widths = self
                .predict(model, &sample)
                .into_iter()
                .map(|prediction| (prediction.high_ms / prediction.low_ms).ln() / 2.0);
            round.expected_error = Some(mean(widths) / HALF_WIDTH_PER_ERROR).filter(|error| error.is_finite());
            for (&row, prediction) in succeeded.iter().zip(self.predict(model, &succeeded)) {
                let is_far = prediction.high_ms > MIN_WILD_RATIO * prediction.latency_ms;
                let is_wild = is_far && prediction.notes.contains(Notes::SUSPECT_ROW);
                round.wild.extend(is_wild.then(|| table_row(&self.candidates, row)));
            }
        }
        if count > 0 && !open.is_empty() {
            round.next = self.plan(trainer, (&open, &succeeded), model.as_ref(), count);
        }
        Ok(round)
    }

    /// Those of these rows that are not expected to fail.
    pub fn worth_trying(&self, history: &History, mut rows: Vec<usize>) -> Vec<usize> {
        let (succeeded, failed) = self.sweep_rows(history);
        let rules = FailureRules::learn(&self.candidates, &succeeded, &failed);
        rows.retain(|row| self.rows.get(row).is_some_and(|&row| !rules.expects_failure(row)));
        rows
    }

    fn sweep_rows(&self, history: &History) -> (Vec<usize>, Vec<usize>) {
        let row_at = |row: &usize| self.rows.get(row).copied();
        (
            history.measured.iter().filter_map(|(row, _)| row_at(row)).collect(),
            history.failed.iter().filter_map(row_at).collect(),
        )
    }

    /// `None` if there are too few rows.
    fn fit(&self, trainer: &Trainer, history: &History) -> Result<Option<Model>, Error> {
        let measured: Vec<(usize, f64)> =
            history.measured.iter().filter_map(|(row, ms)| Some((*self.rows.get(row)?, *ms))).collect();
        let mut sweep = self.candidates.subset(measured.iter().map(|&(row, _)| row));
        sweep.rows.iter_mut().zip(&measured).for_each(|(row, &(_, ms))| row.latency_ms = ms);
        if sweep.configurations().len() < kernelcast_trainer::MIN_CONFIGURATIONS {
            return Ok(None);
        }
        trainer.train(&sweep, &self.donors).map(Some).map_err(|error| Error::training(&sweep.key, error))
    }

    fn plan(
        &self,
        trainer: &Trainer,
        (open, succeeded): (&[usize], &[usize]),
        model: Option<&Model>,
        count: usize,
    ) -> Vec<(usize, f64, f64)> {
        // The plan learns from the model which of its candidates are measured. A step model has them in its posterior.
        let known = if model.is_some_and(|model| model.as_kernel().is_some()) { succeeded } else { &[] };
        let offered: Vec<usize> = open.iter().chain(known).copied().collect();
        let plan = trainer.plan(&self.candidates.subset(offered.iter().copied()), count, &self.donors, model);
        let rows: Vec<usize> =
            plan.rows.iter().filter(|&&index| index < open.len()).map(|&index| open[index]).collect();
        let mut next: Vec<_> = rows.iter().map(|&row| (table_row(&self.candidates, row), 0.0, f64::INFINITY)).collect();
        for ((_, low, high), prediction) in
            next.iter_mut().zip(model.iter().flat_map(|model| self.predict(model, &rows)))
        {
            let reach = |ratio: f64| ratio.powf(WILD_HALF_WIDTHS).max(MIN_WILD_RATIO);
            *low = prediction.latency_ms / reach(prediction.latency_ms / prediction.low_ms);
            *high = prediction.latency_ms * reach(prediction.high_ms / prediction.latency_ms);
        }
        next
    }

    fn predict(&self, model: &Model, rows: &[usize]) -> Vec<Prediction> {
        let model = match model {
            Model::Kernel(model) => model,
            Model::Step(model) => {
                let compiled = CompiledStep::new(model.clone());
                return rows.iter().map(|&row| compiled.predict(self.candidates.sizes(row))).collect();
            }
        };
        let (mut specialised, mut predictions) = (HashMap::new(), Vec::new());
        for &row in rows {
            let variant = self.candidates.rows[row].variant as usize;
            let of_variant = specialised
                .entry(variant)
                .or_insert_with(|| model.specialise(model.encode(self.candidates.keys_of(variant))));
            predictions.push(model.predict(of_variant, self.candidates.sizes(row)));
        }
        predictions
    }
}

/// A table in memory has its first row on line 2, as it would be under a header.
fn table_row(sweep: &Sweep, row: usize) -> usize {
    sweep.rows[row].line as usize - 2
}
