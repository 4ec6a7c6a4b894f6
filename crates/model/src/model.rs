//! The two kinds of model, and what both can say of themselves.

use crate::kernel_model::KernelModel;
use crate::mean_function::MeanFunction;
use crate::metadata::Metadata;
use crate::step::StepModel;
use kernelcast_features::{FailedCheck, Workload};
use std::sync::Arc;

/// What a model file of any format holds. A clone shares its parts.
#[derive(Clone, Debug, PartialEq)]
pub enum Model {
    Kernel(Arc<KernelModel>),
    Step(Arc<StepModel>),
}

impl From<KernelModel> for Model {
    fn from(model: KernelModel) -> Self {
        Self::Kernel(Arc::new(model))
    }
}

impl From<StepModel> for Model {
    fn from(model: StepModel) -> Self {
        Self::Step(Arc::new(model))
    }
}

impl Model {
    pub fn metadata(&self) -> &Metadata {
        match self {
            Self::Kernel(model) => &model.metadata,
            Self::Step(model) => &model.metadata,
        }
    }

    pub fn mean(&self) -> &MeanFunction {
        match self {
            Self::Kernel(model) => &model.mean,
            Self::Step(model) => &model.mean,
        }
    }

    pub fn workload(&self) -> &Workload {
        &self.mean().workload
    }

    pub fn as_kernel(&self) -> Option<&Arc<KernelModel>> {
        if let Self::Kernel(model) = self { Some(model) } else { None }
    }

    pub fn as_step(&self) -> Option<&Arc<StepModel>> {
        if let Self::Step(model) = self { Some(model) } else { None }
    }

    /// Whether a configuration may have this column, though its value changes nothing.
    pub fn is_label(&self, column: &str) -> bool {
        self.metadata().is_label(self.workload(), column)
    }

    /// Calls `visit` with the sizes and the latency of each measured configuration of a variant. A step model has
    /// one variant, and keeps only its landmarks.
    pub fn for_each_measured(&self, variant: usize, mut visit: impl FnMut(&[f64], f64)) {
        match self {
            Self::Kernel(model) => model.for_each_measured(variant, visit),
            Self::Step(model) => model.log.landmarks.iter().for_each(|step| visit(&step.sizes, step.latency_ms)),
        }
    }

    /// Checks every length, index and number. A query relies on this, and checks none of them again.
    pub fn validate(&self) -> Result<(), FailedCheck> {
        match self {
            Self::Kernel(model) => model.validate(),
            Self::Step(model) => model.validate(),
        }
    }
}
