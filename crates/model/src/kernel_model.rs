//! The model of a kernel, for one device, op, framework and version.

use crate::categories::EncodedCategories;
use crate::domain::Domain;
use crate::grid::ResidualGrid;
use crate::interval::Calibration;
use crate::mean_function::MeanFunction;
use crate::metadata::Metadata;
use kernelcast_features::device::DataSheet;
use kernelcast_features::{FailedCheck, Workload, ensure};

#[derive(Clone, Debug, PartialEq)]
pub struct KernelModel {
    pub metadata: Metadata,
    pub domain: Domain,
    pub mean: MeanFunction,
    pub grid: ResidualGrid,
    pub calibration: Calibration,
}

impl KernelModel {
    #[inline(always)]
    pub fn workload(&self) -> &Workload {
        &self.mean.workload
    }

    pub fn device_sheet(&self) -> Option<DataSheet> {
        self.mean.current_sheet(&self.metadata.key.device)
    }

    /// Encodes a key for each of the model's categories.
    pub fn encode(&self, keys: Vec<String>) -> EncodedCategories {
        EncodedCategories::new(keys, &self.metadata.categories, &self.domain.variants)
    }

    pub fn variant(&self, variant: usize) -> EncodedCategories {
        EncodedCategories::of_variant(variant, &self.metadata.categories, &self.domain.variants)
    }

    /// Calls `visit` with the sizes and the latency of each measured configuration of a variant.
    pub fn for_each_measured(&self, variant: usize, mut visit: impl FnMut(&[f64], f64)) {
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
        ensure(!self.metadata.is_of_steps(), "a step model has a log")?;
        self.grid.validate(self.workload().sizes.len(), self.domain.variants.len())?;
        self.calibration.validate(self.workload().sizes.len(), self.workload().categories.len())
    }
}
