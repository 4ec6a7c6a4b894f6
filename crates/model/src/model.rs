//! The cost model of one device, op, framework and version.

use crate::categories::EncodedCategories;
use crate::domain::Domain;
use crate::grid::ResidualGrid;
use crate::interval::Calibration;
use crate::mean_function::{MeanFunction, SheetSource};
use crate::metadata::Metadata;
use crate::steps::StepLog;
use kernelcast_features::device::{self, DataSheet};
use kernelcast_features::{FailedCheck, Workload, ensure};

/// The one runtime model, into which every file format converts.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub metadata: Metadata,
    pub domain: Domain,
    pub mean: MeanFunction,
    pub grid: ResidualGrid,
    pub calibration: Calibration,
    /// For a model of engine steps, whose grid is empty.
    pub steps: Option<StepLog>,
}

impl Model {
    #[inline(always)]
    pub fn workload(&self) -> &Workload {
        &self.mean.workload
    }

    /// The device's data sheet, as it is known today. The model's own answers go by the one that it was trained with.
    pub fn device_sheet(&self) -> Option<DataSheet> {
        match self.mean.sheet_source {
            SheetSource::Guessed => None,
            SheetSource::Known => Some(self.mean.sheet),
            SheetSource::Superseded => {
                Some(device::find(&self.metadata.key.device).map_or(self.mean.sheet, |known| known.sheet))
            }
        }
    }

    /// Encodes a key for each of the model's categories.
    pub fn encode(&self, keys: Vec<String>) -> EncodedCategories {
        EncodedCategories::new(keys, &self.metadata.categories, &self.domain.variants)
    }

    pub fn variant(&self, variant: usize) -> EncodedCategories {
        EncodedCategories::of_variant(variant, &self.metadata.categories, &self.domain.variants)
    }

    /// Whether a configuration may have this column, though its value changes nothing.
    pub fn is_label(&self, column: &str) -> bool {
        self.workload().labels.iter().any(|label| label == column) || self.metadata.roles.is_passed_over(column)
    }

    /// Whether a configuration may have this column, be it only as a label.
    pub fn accepts_column(&self, column: &str) -> bool {
        self.metadata.columns().any(|own| own == column) || self.is_label(column)
    }

    /// Calls `visit` with the sizes and the latency of each measured configuration of a variant. A step model has
    /// only its landmarks.
    pub fn for_each_measured(&self, variant: usize, mut visit: impl FnMut(&[f64], f64)) {
        if let Some(log) = &self.steps {
            return log.landmarks.iter().for_each(|landmark| visit(&landmark.sizes, landmark.latency_ms));
        }
        self.grid.for_each_knot(&self.workload().sizes, variant, &mut |sizes, knot| {
            if let Some(latency_ms) = self.grid.knots[knot].kind.latency_ms() {
                visit(sizes, latency_ms);
            }
        });
    }

    /// Checks every length, index and number. A query relies on this, and checks none of them again.
    pub fn validate(&self) -> Result<(), FailedCheck> {
        self.mean.validate()?;
        self.metadata.validate(self.workload())?;
        self.domain.validate(&self.metadata)?;
        ensure(self.steps.is_some() == self.metadata.is_of_steps(), "only a step model has a log")?;
        match &self.steps {
            Some(log) => log.validate(self.workload())?,
            None => self.grid.validate(self.workload().sizes.len(), self.domain.variants.len())?,
        }
        self.calibration.validate(self.workload().sizes.len(), self.workload().categories.len())
    }
}
