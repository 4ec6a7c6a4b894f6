//! Asks a model for a sweep's rows.

use super::interpolation::Interpolation;
use crate::error::Error;
use crate::store;
use kernelcast_features::ColumnMap;
use kernelcast_model::{Explanation, KernelModel, Model, ResolvedQuery};
use kernelcast_predictor::{Answer, Basis, Models, Prepared};
use kernelcast_sweep::Sweep;
use kernelcast_trainer::Trainer;
use std::sync::Arc;

/// One model, prepared for each of a sweep's variants.
pub(super) struct Scorer<'a> {
    pub sweep: &'a Sweep,
    prepared: Vec<Prepared>,
    /// The model's columns among the sweep's.
    columns: ColumnMap,
    interpolation: Interpolation,
}

#[derive(Clone)]
pub(super) struct ScoredRow {
    pub row: usize,
    pub measured_ms: f64,
    pub answer: Option<Answer>,
    /// The size along which it lies furthest outside the data, if it does.
    pub axis: Option<String>,
    pub baselines: Baselines,
}

/// What simpler predictors give, in milliseconds.
#[derive(Clone, Default)]
pub(super) struct Baselines {
    pub interpolation: Option<f64>,
    pub formula: Option<f64>,
    pub formula_and_networks: Option<f64>,
}

/// One model, which answers as its file will.
pub(super) fn trained(trainer: &Trainer, rows: &Sweep, donors: &[Arc<KernelModel>]) -> Result<Models, Error> {
    let model = trainer.train(rows, donors).map_err(|error| Error::training(&rows.key, error))?;
    Ok(store::in_memory(&[model])?)
}

impl<'a> Scorer<'a> {
    /// `model` is one of `models`.
    pub fn new(models: &Models, model: &Model, sweep: &'a Sweep) -> Result<Self, Error> {
        let columns = ColumnMap::new(model.workload(), &sweep.workload);
        let sizes: Vec<&str> = columns.sizes.iter().flatten().map(|&size| &*sweep.workload.sizes[size].name).collect();
        let mut prepared = Vec::new();
        for variant in 0..sweep.variants.len() {
            let categories: Vec<(&str, &str)> = sweep.categories_of(variant).collect();
            let fixed: Vec<(&str, &str)> = columns.map_categories(&categories).flatten().copied().collect();
            let unanswerable = |error| Error::Unanswerable { model: sweep.key.id(), error: Box::new(error) };
            prepared.push(store::prepare(models, &model.metadata().key, &fixed, &sizes).map_err(unanswerable)?);
        }
        Ok(Self { sweep, prepared, columns, interpolation: Interpolation::new(model) })
    }

    /// Trains on `rows`, to score on `sweep`.
    pub fn train(
        trainer: &Trainer,
        rows: &Sweep,
        donors: &[Arc<KernelModel>],
        sweep: &'a Sweep,
    ) -> Result<Self, Error> {
        let models = trained(trainer, rows, donors)?;
        Self::new(&models, &models.catalog().model(0)?, sweep)
    }

    fn resolved(&self, row: usize) -> Option<ResolvedQuery<'_>> {
        let (prepared, sizes) =
            (&self.prepared[self.sweep.rows[row].variant as usize], self.model_sizes(self.sweep.sizes(row)));
        prepared.resolved(&sizes, &prepared.answer(&sizes).ok()?).ok()
    }

    /// A row's value in each of the model's categories, and in each of its sizes.
    pub fn in_model_columns(&self, row: usize) -> Option<(Vec<String>, Vec<f64>)> {
        let ResolvedQuery { model, specialised, sizes, .. } = self.resolved(row)?;
        let specialised = specialised?;
        let mut categories = specialised.categories.keys.clone();
        for ((value, code), seen) in
            categories.iter_mut().zip(&specialised.categories.codes).zip(&model.metadata().categories)
        {
            code.inspect(|&code| value.clone_from(&seen.values[usize::from(code)].spelling));
        }
        Some((categories, sizes))
    }

    pub fn explain(&self, row: usize) -> Option<Explanation> {
        Some(self.resolved(row)?.explain())
    }

    fn model_sizes(&self, sizes: &[f64]) -> Vec<f64> {
        self.columns.map_sizes(sizes).flatten().collect()
    }

    pub fn score(&self, rows: impl IntoIterator<Item = usize>) -> Vec<ScoredRow> {
        let mut scored = Vec::new();
        for row in rows {
            let prepared = &self.prepared[self.sweep.rows[row].variant as usize];
            let sizes = self.model_sizes(self.sweep.sizes(row));
            let answer = prepared.answer(&sizes).ok();
            let baselines = answer.and_then(|answer| self.baselines(prepared, &sizes, &answer)).unwrap_or_default();
            let axis = answer.and_then(|answer| prepared.axis(&answer)).map(str::to_owned);
            scored.push(ScoredRow { row, measured_ms: self.sweep.rows[row].latency_ms, answer, axis, baselines });
        }
        scored
    }

    fn baselines(&self, prepared: &Prepared, sizes: &[f64], answer: &Answer) -> Option<Baselines> {
        let query = prepared.resolved(sizes, answer).ok()?;
        let explanation = query.explain();
        Some(Baselines {
            interpolation: self.interpolation.latency_ms(query.variant(), &query.sizes),
            formula: Some(explanation.formula_ms),
            formula_and_networks: Some(explanation.formula_ms * f64::from(explanation.residuals.networks).exp()),
        })
    }
}

impl ScoredRow {
    /// The absolute percentage error. No prediction counts as 100%.
    pub fn error_of(&self, predicted_ms: Option<f64>) -> f64 {
        predicted_ms.map_or(100.0, |ms| 100.0 * (ms / self.measured_ms - 1.0).abs())
    }

    pub fn error(&self) -> f64 {
        self.error_of(self.answer.map(|answer| answer.latency_ms))
    }

    pub fn is_covered(&self) -> bool {
        self.answer.is_some_and(|answer| (answer.low_ms..=answer.high_ms).contains(&self.measured_ms))
    }

    pub fn is_in_training(&self) -> bool {
        self.answer.is_some_and(|answer| answer.basis == Basis::Measured)
    }
}
