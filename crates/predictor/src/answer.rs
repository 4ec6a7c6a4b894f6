//! What a query gets back.

use std::fmt;
use std::ops::BitOrAssign;

/// A predicted latency, with its interval and how it was reached.
///
/// [`Prepared::note`](crate::Prepared::note) puts any warning about it into words.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    pub latency_ms: f64,
    /// The ends of the interval: 90%, unless the query was prepared for another level.
    pub low_ms: f64,
    pub high_ms: f64,
    pub basis: Basis,
    /// How many times past the data the query lies, along its own curve. 1 inside it.
    pub distance: f64,
    pub(crate) axis: u8,
    pub(crate) notes: Notes,
    /// Which of the prepared query's kernels answered.
    pub(crate) option: u16,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Notes(u16);

impl Answer {
    /// Equal for two answers of one prepared query that differ in nothing but their numbers.
    #[doc(hidden)]
    pub fn kind(&self) -> u64 {
        let axis = if self.distance > 1.0 { u64::from(self.axis) + 1 } else { 0 };
        u64::from(self.notes.0) << 32 | u64::from(self.option) << 16 | axis << 8 | self.basis as u64
    }

    /// A bit for each kind of note that it has.
    #[doc(hidden)]
    pub fn note_bits(&self) -> u16 {
        self.notes.0
    }

    /// The answer for a batch whose sequences differ in length, from one answer for each sequence:
    /// that for a batch of the same size in which all have its length. Each costs its share of that.
    #[doc(hidden)]
    pub fn mixed(answers: &[Self]) -> Option<Self> {
        let mut mixed = *answers.iter().max_by(|a, b| a.distance.total_cmp(&b.distance))?;
        let mean = |part: fn(&Self) -> f64| answers.iter().map(part).sum::<f64>() / answers.len() as f64;
        if answers.iter().any(|answer| *answer != mixed) {
            (mixed.latency_ms, mixed.low_ms, mixed.high_ms) =
                (mean(|a| a.latency_ms), mean(|a| a.low_ms), mean(|a| a.high_ms));
            let bases = answers.iter().map(|answer| answer.basis).chain([Basis::Interpolated]);
            mixed.basis = bases.max_by_key(|&basis| basis as u8)?;
            answers.iter().for_each(|answer| mixed.notes |= answer.notes);
        }
        Some(mixed)
    }

    /// Whether it comes with a warning.
    pub fn has_note(&self) -> bool {
        self.notes != Notes::NONE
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

impl Notes {
    pub const NONE: Self = Self(0);
    pub const UNSEEN_CATEGORY: Self = Self(1);
    pub const UNSEEN_REGIME: Self = Self(1 << 1);
    pub const DONOR_CATEGORY: Self = Self(1 << 2);
    pub const SINGLE_VALUE: Self = Self(1 << 3);
    pub const UNSCALED_SIZE: Self = Self(1 << 4);
    pub const SUSPECT_ROW: Self = Self(1 << 5);
    pub const NO_COST: Self = Self(1 << 6);
    pub const UNTESTED_DISTANCE: Self = Self(1 << 7);

    #[inline(always)]
    pub fn has(self, note: Self) -> bool {
        self.0 & note.0 != 0
    }
}

impl BitOrAssign for Notes {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
