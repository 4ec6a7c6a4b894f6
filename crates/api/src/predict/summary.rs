//! Counts a table's refusals and notes, so that a million rows don't give a million warnings.

use super::route::{Reply, Route};
use crate::refusal::Refusal;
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
    pub notes: BTreeMap<String, NoteCount>,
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
            (Err(refusal), _) => self.add_refusal(line, refusal),
            (Ok(answer), Ok(prepared)) if answer.has_note() => {
                for note in answer.notes() {
                    self.add_note(line, note.code(), || prepared.describe(note, answer));
                }
            }
            _ => {}
        }
    }

    /// Takes a row's whole note, or its refusal.
    pub fn count_text(&mut self, line: u64, note: Result<&str, &Refusal>) {
        self.rows += 1;
        let mut notes: Vec<(&str, &str)> = Vec::new();
        match note {
            Ok(note) => notes.extend(note.split("; ").filter_map(|text| Some((text.split_once(':')?.0, text)))),
            Err(refusal) => self.add_refusal(line, refusal),
        }
        notes.dedup_by_key(|(code, _)| *code);
        for (code, text) in notes {
            self.add_note(line, code, || text.to_owned());
        }
    }

    fn add_refusal(&mut self, line: u64, refusal: &Refusal) {
        self.unanswered += 1;
        if self.refusals.len() < MAX_REFUSALS_KEPT {
            self.refusals.push((line, refusal.clone()));
        }
    }

    fn add_note(&mut self, line: u64, code: &str, text: impl FnOnce() -> String) {
        match self.notes.get_mut(code) {
            Some(count) => count.rows += 1,
            None => {
                drop(self.notes.insert(code.to_owned(), NoteCount { rows: 1, first_line: line, first_text: text() }))
            }
        }
    }
}
