//! Counts a table's refusals and notes, so that a million rows don't give a million warnings.

use super::route::{Reply, Route};
use crate::refusal::Refusal;
use kernelcast_predictor::Note;
use std::collections::BTreeMap;

/// The `note` column tells of the others.
const MAX_REFUSALS_KEPT: usize = 10;

#[derive(Default)]
pub struct Summary {
    pub rows: u64,
    pub unanswered: u64,
    /// The first few, each with its line.
    pub refusals: Vec<(u64, Refusal)>,
    pub notes: BTreeMap<Note, NoteCount>,
}

pub struct NoteCount {
    pub rows: u64,
    pub first_line: u64,
    /// The note of that line, in words.
    pub first_text: String,
}

impl Summary {
    #[inline]
    pub fn count(&mut self, line: u64, route: &Route, reply: &Reply) {
        self.rows += 1;
        match (reply, &route.prepared) {
            (Err(refusal), _) => {
                self.unanswered += 1;
                if self.refusals.len() < MAX_REFUSALS_KEPT {
                    self.refusals.push((line, (**refusal).clone()));
                }
            }
            (Ok(answer), Ok(prepared)) if answer.has_note() => {
                for note in answer.notes() {
                    let first = || NoteCount { rows: 0, first_line: line, first_text: prepared.describe(note, answer) };
                    self.notes.entry(note).or_insert_with(first).rows += 1;
                }
            }
            _ => {}
        }
    }
}
