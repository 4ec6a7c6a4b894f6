//! The error of every `validate` method.

use thiserror::Error;

/// A condition that a part of a model must meet, and doesn't.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("expected that {condition}")]
pub struct FailedCheck {
    pub condition: &'static str,
}

/// Fails with `condition`, a clause such as "every weight is finite", unless it `holds`.
#[inline]
pub fn ensure(holds: bool, condition: &'static str) -> Result<(), FailedCheck> {
    if holds { Ok(()) } else { Err(FailedCheck { condition }) }
}
