//! A model of each sweep, which stands in for it at the shapes that only the other one measured.

use crate::store;
use kernelcast_features::KERNEL;
use kernelcast_predictor::{Answer, Models};
use kernelcast_sweep::Sweep;
use kernelcast_trainer::Trainer;

pub(super) struct StandIn<'a> {
    sweep: &'a Sweep,
    models: Models,
}

impl<'a> StandIn<'a> {
    /// `None` if the sweep has too few rows for a model.
    pub fn train(trainer: &Trainer, sweep: &'a Sweep) -> Option<Self> {
        Some(Self { sweep, models: store::in_memory(&[trainer.train(sweep, &[]).ok()?]).ok()? })
    }

    /// `None` where the model has no answer, or one with a note. `cells` are a shape's columns and values. With no
    /// `kernel`, it answers for its fastest.
    pub fn answer(&self, cells: &[(&str, &str)], kernel: Option<&str>) -> Option<Answer> {
        let mut fixed = cells.to_vec();
        if self.sweep.workload.category_index(KERNEL).is_some() {
            fixed.push((KERNEL, kernel.unwrap_or("best")));
        }
        let prepared = store::prepare(&self.models, &self.sweep.key, &fixed, &[]).ok()?;
        prepared.answer(&[]).ok().filter(|answer| !answer.has_note())
    }
}
