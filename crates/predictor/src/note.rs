//! The warnings that can come with an answer.

use kernelcast_model::Notes;
use std::fmt;

/// A warning as a person reads it: a stable code, a colon and plain words.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WordedNote {
    pub code: &'static str,
    pub words: String,
}

impl WordedNote {
    pub fn new(code: &'static str, words: impl Into<String>) -> Self {
        Self { code, words: words.into() }
    }

    /// The text of the `note` column.
    pub fn join(notes: &[Self]) -> String {
        notes.iter().map(Self::to_string).collect::<Vec<_>>().join("; ")
    }
}

impl fmt::Display for WordedNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.words)
    }
}

/// A warning about an answer. [`Prepared::note`](crate::Prepared::note) puts it into words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Note {
    /// The rows around the query were exactly zero.
    NoCost,
    /// No row had one of these values, or this combination of them.
    UnseenCategory,
    /// Another algorithm runs here than in any training row.
    UnseenRegime,
    /// Only the donors measured these categories.
    DonorCategory,
    /// Measured, but far from what the other rows predict.
    SuspectRow,
    /// A size that was measured at one value is scaled by the formula alone.
    SingleValue,
    /// A size is outside its range, and no work term says how it scales.
    UnscaledSize,
    /// Further past the data than the interval was calibrated.
    UntestedDistance,
}

/// In the order in which notes are written.
const NOTES: [(Note, Notes, &str); 8] = [
    (Note::NoCost, Notes::NO_COST, "no_cost"),
    (Note::UnseenCategory, Notes::UNSEEN_CATEGORY, "unseen_category"),
    (Note::UnseenRegime, Notes::UNSEEN_REGIME, "unseen_regime"),
    (Note::DonorCategory, Notes::DONOR_CATEGORY, "donor_category"),
    (Note::SuspectRow, Notes::SUSPECT_ROW, "suspect_row"),
    (Note::SingleValue, Notes::SINGLE_VALUE, "single_value"),
    (Note::UnscaledSize, Notes::UNSCALED_SIZE, "unscaled_size"),
    (Note::UntestedDistance, Notes::UNTESTED_DISTANCE, "untested_distance"),
];

impl Note {
    /// The stable code that starts its text.
    pub fn code(self) -> &'static str {
        NOTES.iter().find(|(note, ..)| *note == self).map_or("", |(.., code)| code)
    }

    pub(crate) fn each_in(notes: Notes) -> impl Iterator<Item = Self> {
        NOTES.iter().filter(move |(_, bit, _)| notes.contains(*bit)).map(|(note, ..)| *note)
    }
}
