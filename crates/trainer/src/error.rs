//! Why a sweep gives no model.

use kernelcast_features::FailedCheck;
use thiserror::Error;

#[derive(Debug, Error)]
#[non_exhaustive]
pub enum TrainError {
    #[error("it has {found} configurations with a latency above zero, and a model needs {needed}")]
    TooFew { found: usize, needed: usize },
    #[error("it has {found} steps, and a model needs {needed}, or {with_config} with --config")]
    TooFewSteps { found: usize, needed: usize, with_config: usize },
    #[error("its steps typically take {ratio:.4} times the sum of their kernels; check --unit, --config and --tp")]
    UnlikeKernels { ratio: f64 },
    #[error("the fit failed: {0}")]
    Diverged(#[from] FailedCheck),
    #[error("a fit failed: {0}")]
    Linfa(#[from] linfa::Error),
    #[error("no donor has a data sheet to scale from; train the donors with --device-file")]
    NoDonorSheet,
    #[error("training was stopped")]
    Stopped,
}
