//! The model of one deployment's engine steps.

use super::log::StepLog;
use crate::interval::LevelFactor;
use crate::mean_function::MeanFunction;
use crate::metadata::Metadata;
use kernelcast_features::{FailedCheck, ensure};

#[derive(Clone, Debug, PartialEq)]
pub struct StepModel {
    pub metadata: Metadata,
    /// It has a formula, and no residual models.
    pub mean: MeanFunction,
    pub log: StepLog,
    /// A bit for each regime that the log reached.
    pub measured_regimes: u8,
    pub levels: Vec<LevelFactor>,
    /// An answer more than this many times outside the log gets a note.
    pub tested_distance: f32,
    pub max_half_width: f32,
}

impl StepModel {
    /// Checks every length, index and number. A query relies on this, and checks none of them again.
    pub fn validate(&self) -> Result<(), FailedCheck> {
        self.mean.validate()?;
        self.metadata.validate(&self.mean.workload)?;
        let has_categories = !self.metadata.categories.is_empty();
        ensure(self.metadata.is_of_steps() && !has_categories, "only a step model has a log")?;
        self.log.validate(&self.mean.workload)?;
        LevelFactor::validate(&self.levels)?;
        ensure(self.tested_distance >= 1.0, "the tested distance is at least 1")?;
        ensure((0.0..=12.0).contains(&self.max_half_width), "a log half-width is at most 12")
    }
}
