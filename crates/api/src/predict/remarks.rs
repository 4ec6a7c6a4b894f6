//! What is said beside an answer's numbers. It stays data until a column or the screen shows it.

use crate::refusal::Refusal;
use kernelcast_predictor::WordedNote;

#[derive(Clone, Default)]
pub struct Remarks {
    /// Why there is no answer, if there is none.
    pub refusal: Option<Refusal>,
    pub notes: Vec<WordedNote>,
    /// The columns that the query left out, each with the value that was used.
    pub filled_in: Vec<(String, String)>,
}

impl Remarks {
    pub fn new<'a>(notes: Vec<WordedNote>, filled_in: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let filled_in = filled_in.into_iter().map(|(column, value)| (column.to_owned(), value.to_owned())).collect();
        Self { refusal: None, notes, filled_in }
    }

    pub fn refused(refusal: &Refusal) -> Self {
        Self { refusal: Some(refusal.clone()), ..Self::default() }
    }

    pub fn note_cell(&self) -> String {
        self.refusal.as_ref().map_or_else(|| WordedNote::join(&self.notes), Refusal::to_string)
    }

    /// As `column=value; column=value`.
    pub fn filled_in_cell(&self) -> String {
        self.filled_in.iter().map(|(column, value)| format!("{column}={value}")).collect::<Vec<_>>().join("; ")
    }

    /// The codes of its notes. Several notes in a row may share one, which comes once.
    pub fn codes(&self) -> Vec<&'static str> {
        let mut codes: Vec<&str> = self.notes.iter().map(|note| note.code).collect();
        codes.dedup();
        codes
    }
}
