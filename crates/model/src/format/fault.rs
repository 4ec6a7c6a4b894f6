//! Why a model file cannot be read.

use std::io;
use thiserror::Error;

/// What is wrong with one model file.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum FileFault {
    #[error("cannot read it: {0}")]
    Unreadable(io::Error),
    #[error("not a kernelcast model file")]
    NotAModel,
    #[error("a Git LFS pointer, not the model itself; `git lfs pull` fetches it")]
    LfsPointer,
    #[error("model format {version}, which this release does not know; upgrade kernelcast")]
    UnknownFormat { version: u32 },
    #[error("the model file is {}: it has {found} bytes, expected {expected}; train or copy it again",
        if found < expected { "cut off" } else { "too long" })]
    WrongLength { expected: u64, found: u64 },
    #[error("the model file is damaged: section {section} fails its checksum; train or copy it again")]
    Checksum { section: &'static str },
    #[error("the model file is damaged: its {part} holds impossible values; train or copy it again")]
    Damaged { part: &'static str },
    #[error("the model file is damaged: expected that {condition}; train or copy it again")]
    FailedCheck { condition: &'static str },
    #[error("the model's answers depend on `{field}`, which this release does not know; upgrade kernelcast")]
    UnknownField { field: String },
}

impl FileFault {
    /// Whether the file is whole, and a later release can read it.
    pub fn needs_upgrade(&self) -> bool {
        matches!(self, Self::UnknownFormat { .. } | Self::UnknownField { .. })
    }
}
