//! Why one query has no answer.

use kernelcast_deployment::DeploymentError;
use kernelcast_features::device;
use kernelcast_features::names::listed;
use kernelcast_features::step::StepError;
use kernelcast_predictor::{LoadError, PrepareError, QueryError};
use kernelcast_sweep::RowFault;
use std::sync::Arc;
use thiserror::Error;

/// Each message starts with a stable code and a colon. It becomes the row's `note`.
#[derive(Clone, Debug, Error)]
pub enum Refusal {
    #[error(transparent)]
    Prepare(Arc<PrepareError>),
    #[error(transparent)]
    Query(#[from] QueryError),
    #[error(transparent)]
    Step(#[from] StepError),
    #[error(transparent)]
    Deployment(Arc<DeploymentError>),
    /// There are donors, and no data sheet to scale them by.
    #[error("{0}. For donors to answer, give --device-file, or a device with a built-in sheet: {systems}",
        systems = listed(device::KNOWN.iter().map(|known| known.system)))]
    NoDataSheet(Arc<PrepareError>),
    #[error("{0}. These are only the embedded models; --models public has NVIDIA's sweeps of ten GPUs")]
    NotEmbedded(Arc<PrepareError>),
    #[error("too_far: {axis} is {distance} times past the data, and the limit is {limit}")]
    TooFar { axis: String, distance: f64, limit: f64 },
    #[error("bad_value: {column} is `{cell}`, expected {expected}")]
    NotANumber { column: String, cell: String, expected: &'static str },
    #[error("{code}: {0}", code = .0.code())]
    BadRow(RowFault),
    #[error("unreadable_model: {0}")]
    UnreadableModel(Arc<LoadError>),
    #[error(
        "bad_value: {0} is a list, which stands only for the lengths in one batch of attention; \
         predict answers several queries"
    )]
    NotALength(String),
    #[error("bad_value: {column} must be the number of sequences in the list, which is {sequences}")]
    WrongBatchSize { column: String, sequences: usize },
    #[error(
        "unknown_column: {0} has no place in this step. Give the lists extend_lengths and past_kv_lengths; or sums such \
         as num_decode_requests and sum_decode_kv_tokens; or batch_size with kv_len or isl"
    )]
    NotOfTheStep(String),
    #[error("bad_value: {0} is a list; a call answers one step, and only extend_lengths and past_kv_lengths are lists")]
    NotAListOfTheStep(String),
    /// It starts with its code.
    #[error("{0}")]
    BadLoad(String),
    #[error("bad_value: the lists differ in length")]
    UnequalLists,
    #[error("bad_value: the list is empty")]
    EmptyList,
}

impl From<PrepareError> for Refusal {
    fn from(error: PrepareError) -> Self {
        match error {
            PrepareError::Load(error) => Self::UnreadableModel(Arc::new(error)),
            error => Self::Prepare(Arc::new(error)),
        }
    }
}

impl From<DeploymentError> for Refusal {
    fn from(error: DeploymentError) -> Self {
        Self::Deployment(Arc::new(error))
    }
}
