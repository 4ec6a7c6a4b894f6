//! Warns of unanswered rows and of notes, without a line for each of a million rows.

use crate::commands::Done;
use crate::error::Error;
use crate::terminal::warn;
use kernelcast_sweep::{Reader, Record};
use std::collections::BTreeMap;

/// The note's column tells of the others.
const MOST_NAMED_ROWS: u64 = 10;

/// What to tell the user at the end.
#[derive(Default)]
pub struct Tally {
    rows: u64,
    unanswered: u64,
    /// By code: how many rows had such a note, and the first in full.
    notes: BTreeMap<String, (u64, String)>,
}

impl Tally {
    pub fn count(&mut self, reader: &Reader, record: &Record, answered: bool, note: &str) {
        self.rows += 1;
        let place = || reader.place(record.line);
        if !answered {
            self.unanswered += 1;
            if self.unanswered <= MOST_NAMED_ROWS {
                warn(format_args!("{}: {note}", place()));
            }
            return;
        }
        for (part, (code, _)) in note.split("; ").filter_map(|part| Some((part, part.split_once(':')?))) {
            match self.notes.get_mut(code) {
                Some((count, _)) => *count += 1,
                None => drop(self.notes.insert(code.to_owned(), (1, format!("{}: {part}", place())))),
            }
        }
    }

    pub(super) fn conclude(self) -> Result<Done, Error> {
        for (count, first) in self.notes.into_values() {
            warn(first + &if count > 1 { format!(" (and {} more rows)", count - 1) } else { String::new() });
        }
        if self.unanswered > 0 {
            warn(format_args!("{} of {} rows have no answer; each one's note says why", self.unanswered, self.rows));
        }
        Ok(Done::wholly_if(self.unanswered == 0))
    }
}
