//! What a model gives for one query.

use crate::interval::Uncertainty;
use std::fmt;

// These keep a latency and both ends of its interval within an `f32`.
pub(crate) const MIN_LOG_MS: f32 = -60.0;
pub(crate) const MAX_LOG_MS: f32 = 74.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Prediction {
    pub latency_ms: f64,
    pub low_ms: f64,
    pub high_ms: f64,
    pub basis: Basis,
    /// How many times past the data the query lies. 1 inside it.
    pub distance: f64,
    /// The size that `distance` is along.
    pub distance_size: u8,
    pub notes: Notes,
    pub regime: u8,
    pub uncertainty: Uncertainty,
}

/// How an answer was reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Basis {
    /// The sweep has this configuration; the answer is the median of its rows.
    Measured,
    #[default]
    Interpolated,
    Extrapolated,
    /// It leans on other devices' models.
    Transferred,
}

bitflags::bitflags! {
    /// The warnings that come with a prediction. docs/commands.md says what each means.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Notes: u16 {
        const UNSEEN_CATEGORY = 1;
        const UNSEEN_REGIME = 1 << 1;
        const DONOR_CATEGORY = 1 << 2;
        const SINGLE_VALUE = 1 << 3;
        const UNSCALED_SIZE = 1 << 4;
        const SUSPECT_ROW = 1 << 5;
        const NO_COST = 1 << 6;
        const UNTESTED_DISTANCE = 1 << 7;
    }
}

impl Basis {
    /// Its name in the command's output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Measured => "measured",
            Self::Interpolated => "interpolated",
            Self::Extrapolated => "extrapolated",
            Self::Transferred => "transferred",
        }
    }
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
