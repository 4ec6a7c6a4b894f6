//! Asks a model for a sweep's rows, and sums up its errors. All figures are in percent.

use super::interpolation::LookUp;
use kernelcast_features::math::{mean, quantile};
use kernelcast_predictor::{Answer, Models, PrepareError, Prepared};
use kernelcast_sweep::Sweep;
use serde::Serialize;

const WORST_ROWS: usize = 5;

#[derive(Debug, Serialize)]
pub struct Score {
    pub rows: usize,
    /// Each counts as an error of 100%.
    pub unanswered: usize,
    pub mean: f64,
    pub median: f64,
    pub p90: f64,
    /// The share of rows inside the 90% interval, and its mean half-width.
    pub coverage: f64,
    pub width: f64,
    /// The mean error of linear interpolation in the training rows, and of parts of the model alone.
    pub interpolation: f64,
    pub formula: f64,
    pub trees: f64,
    pub network: f64,
    pub worst: Vec<WorstRow>,
}

#[derive(Debug, Serialize)]
pub struct WorstRow {
    pub place: String,
    pub configuration: String,
    pub measured_ms: f64,
    pub predicted_ms: Option<f64>,
    pub error: f64,
}

pub(super) struct Scored {
    pub row: usize,
    pub measured_ms: f64,
    pub answer: Option<Answer>,
    /// Interpolation, the formula, the trees and the network.
    others_ms: [Option<f64>; 4],
}

/// One model, prepared for each of a sweep's variants.
pub(super) struct Scorer<'a> {
    pub sweep: &'a Sweep,
    pub id: String,
    prepared: Vec<Prepared>,
    /// The sweep's sizes that the model takes.
    taken: Vec<usize>,
    table: LookUp,
}

impl<'a> Scorer<'a> {
    pub fn new(models: &Models, index: usize, sweep: &'a Sweep) -> Result<Self, PrepareError> {
        let model = models.model(index)?;
        let (id, sizes) = (model.card.key.id(), &sweep.workload.sizes);
        let taken: Vec<usize> =
            (0..sizes.len()).filter(|&size| model.trend.workload.size_index(&sizes[size].name).is_some()).collect();
        let names: Vec<&str> = taken.iter().map(|&size| sizes[size].name.as_str()).collect();
        let prepare = |variant: usize| {
            let known = sweep
                .categories_of(variant)
                .filter(|(column, _)| model.trend.workload.category_index(column).is_some());
            models.prepare(&known.chain([("model_id", id.as_str())]).collect::<Vec<_>>(), &names)
        };
        let prepared = (0..sweep.variants.len()).map(prepare).collect::<Result<_, _>>()?;
        Ok(Self { sweep, id, prepared, taken, table: LookUp::of(&model) })
    }

    pub fn answer(&self, variant: u32, sizes: &[f64]) -> Option<Answer> {
        self.prepared[variant as usize].answer(&self.take(sizes)).ok()
    }

    fn take(&self, sizes: &[f64]) -> Vec<f64> {
        self.taken.iter().map(|&size| sizes[size]).collect()
    }

    pub fn score(&self, rows: &[usize]) -> Vec<Scored> {
        let score = |&row: &usize| {
            let (own, sizes) = (self.sweep.rows[row], self.take(self.sweep.sizes(row)));
            let prepared = &self.prepared[own.variant as usize];
            let answer = prepared.answer(&sizes).ok();
            let resolved = answer.and_then(|answer| prepared.resolved(&sizes, &answer).ok());
            let interpolated = resolved.and_then(|(_, variant, sizes)| self.table.latency_ms(variant, &sizes));
            let [formula, trees, network] = answer
                .and_then(|answer| prepared.learners_alone(&sizes, &answer).ok())
                .map_or([None; 3], |ms| ms.map(Some));
            Scored { row, measured_ms: own.latency_ms, answer, others_ms: [interpolated, formula, trees, network] }
        };
        rows.iter().map(score).collect()
    }
}

impl Scored {
    fn error_of(&self, predicted_ms: Option<f64>) -> f64 {
        predicted_ms.map_or(100.0, |ms| 100.0 * (ms / self.measured_ms - 1.0).abs())
    }

    pub fn error(&self) -> f64 {
        self.error_of(self.answer.map(|answer| answer.latency_ms))
    }
}

pub(super) fn mean_and_coverage(scored: &[&Scored]) -> (f64, f64) {
    let covered =
        |row: &&Scored| row.answer.is_some_and(|answer| (answer.low_ms..=answer.high_ms).contains(&row.measured_ms));
    (mean(scored.iter().map(|row| row.error())), mean(scored.iter().map(|row| if covered(row) { 100.0 } else { 0.0 })))
}

impl Score {
    pub(super) fn of(sweep: &Sweep, scored: &[Scored]) -> Self {
        let mut by_error: Vec<&Scored> = scored.iter().collect();
        let (mean_error, coverage) = mean_and_coverage(&by_error);
        by_error.sort_by(|a, b| b.error().total_cmp(&a.error()));
        let describe = sweep.describer();
        let worst = by_error.iter().take(WORST_ROWS).map(|scored| WorstRow {
            place: sweep.place(scored.row),
            configuration: describe(sweep.rows[scored.row].variant as usize, sweep.sizes(scored.row)),
            measured_ms: scored.measured_ms,
            predicted_ms: scored.answer.map(|answer| answer.latency_ms),
            error: scored.error(),
        });
        let answers = || scored.iter().filter_map(|row| row.answer);
        let [interpolation, formula, trees, network] =
            std::array::from_fn(|other| mean(scored.iter().map(|row| row.error_of(row.others_ms[other]))));
        Self {
            rows: scored.len(),
            unanswered: scored.len() - answers().count(),
            mean: mean_error,
            median: quantile(scored.iter().map(Scored::error), 0.5),
            p90: quantile(scored.iter().map(Scored::error), 0.9),
            coverage,
            width: mean(answers().map(|answer| 50.0 * (answer.high_ms - answer.low_ms) / answer.latency_ms)),
            interpolation,
            formula,
            trees,
            network,
            worst: worst.collect(),
        }
    }
}
