//! Counts a table's refusals and notes, so that a million rows don't give a million warnings.

use super::remarks::Remarks;
use super::route::{Reply, Route};
use crate::refusal::Refusal;
use kernelcast_predictor::WordedNote;
use std::collections::BTreeMap;

/// The `note` column tells of the others.
const MAX_REFUSALS_KEPT: usize = 10;

#[derive(Default)]
pub struct Summary {
    pub rows: u64,
    pub unanswered: u64,
    /// The first few, each with its line.
    pub refusals: Vec<(u64, Refusal)>,
    /// By code.
    pub notes: BTreeMap<&'static str, NoteCount>,
}

pub struct NoteCount {
    pub rows: u64,
    pub first_line: u64,
    /// The note of that line.
    pub first_note: WordedNote,
}

impl Summary {
    #[inline]
    pub fn count(&mut self, line: u64, route: &Route, reply: &Reply) {
        self.rows += 1;
        match (reply, &route.prepared) {
            (Err(refusal), _) => self.add_refusal(line, refusal),
            (Ok(answer), Ok(prepared)) if answer.has_note() => {
                for note in answer.notes() {
                    self.add_note(line, note.code(), || prepared.describe(note, answer));
                }
            }
            _ => {}
        }
    }

    /// The same for a row whose notes are in words already.
    pub fn count_remarks(&mut self, line: u64, remarks: &Remarks) {
        self.rows += 1;
        if let Some(refusal) = &remarks.refusal {
            self.add_refusal(line, refusal);
        }
        for of_one_code in remarks.notes.chunk_by(|a, b| a.code == b.code) {
            self.add_note(line, of_one_code[0].code, || of_one_code[0].clone());
        }
    }

    fn add_refusal(&mut self, line: u64, refusal: &Refusal) {
        self.unanswered += 1;
        if self.refusals.len() < MAX_REFUSALS_KEPT {
            self.refusals.push((line, refusal.clone()));
        }
    }

    fn add_note(&mut self, line: u64, code: &'static str, word: impl FnOnce() -> WordedNote) {
        self.notes.entry(code).or_insert_with(|| NoteCount { rows: 0, first_line: line, first_note: word() }).rows += 1;
    }
}
