//! What a query gets back.

use crate::note::Note;
use kernelcast_model::{Basis, Notes, Prediction};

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
    /// How many times past the data the query lies, over all its sizes. 1 inside it.
    pub distance: f64,
    pub(crate) distance_size: u8,
    notes: Notes,
    pub(crate) regime: u8,
    /// Which of the prepared query's kernels answered.
    pub(crate) kernel: u16,
}

/// All of an answer but its numbers. Answers of one prepared query that are of the same kind have the
/// same basis, note, axis and filled-in columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AnswerKind {
    basis: Basis,
    distance_size: Option<u8>,
    notes: Notes,
    kernel: u16,
}

impl Answer {
    #[inline(always)]
    pub(crate) fn new(prediction: &Prediction, kernel: usize) -> Self {
        let Prediction { latency_ms, low_ms, high_ms, basis, distance, distance_size, notes, regime, .. } = *prediction;
        Self { latency_ms, low_ms, high_ms, basis, distance, distance_size, notes, regime, kernel: kernel as u16 }
    }

    /// Whether it comes with a warning.
    pub fn has_note(&self) -> bool {
        !self.notes.is_empty()
    }

    pub fn notes(&self) -> impl Iterator<Item = Note> + use<> {
        Note::each_in(self.notes)
    }

    pub fn kind(&self) -> AnswerKind {
        let distance_size = (self.distance > 1.0).then_some(self.distance_size);
        AnswerKind { basis: self.basis, distance_size, notes: self.notes, kernel: self.kernel }
    }

    /// The mean of some answers of one prepared query, with the largest distance and all of their notes.
    /// `None` if there are none.
    ///
    /// This prices a batch of mixed lengths: give one answer for each sequence, that for a batch of the
    /// same size in which all have its length.
    pub fn mean(answers: &[Self]) -> Option<Self> {
        let furthest = *answers.iter().max_by(|a, b| a.distance.total_cmp(&b.distance))?;
        if answers.iter().all(|answer| *answer == furthest) {
            return Some(furthest);
        }
        let mut mean = Self { latency_ms: 0.0, low_ms: 0.0, high_ms: 0.0, basis: Basis::Interpolated, ..furthest };
        for answer in answers {
            mean.latency_ms += answer.latency_ms;
            mean.low_ms += answer.low_ms;
            mean.high_ms += answer.high_ms;
            mean.notes |= answer.notes;
            // Bases are declared from the best supported to the worst.
            if answer.basis as u8 > mean.basis as u8 {
                mean.basis = answer.basis;
            }
        }
        for sum in [&mut mean.latency_ms, &mut mean.low_ms, &mut mean.high_ms] {
            *sum /= answers.len() as f64;
        }
        Some(mean)
    }
}
