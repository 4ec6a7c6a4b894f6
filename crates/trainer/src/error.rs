//! Why a sweep gives no model.

use crate::train::FEWEST_CONFIGURATIONS;
use thiserror::Error;

#[derive(Debug, Error)]
#[non_exhaustive]
pub enum TrainError {
    #[error("it has {found} configurations with a latency above zero, and a model needs {FEWEST_CONFIGURATIONS}")]
    TooFew { found: usize },
    #[error(
        "its {found} configurations are too few to hold any out and still have {FEWEST_CONFIGURATIONS} to train on"
    )]
    TooFewToSplit { found: usize },
    #[error("the fit failed: its {part} is not finite")]
    Diverged { part: &'static str },
    #[error("a learner failed: {0}")]
    Learner(#[from] linfa::Error),
    #[error("no donor has a data sheet to scale from; train the donors with --device-file")]
    NoDonorSheet,
    #[error(transparent)]
    Unanswerable(#[from] kernelcast_predictor::PrepareError),
    #[error("training was stopped")]
    Stopped,
}
