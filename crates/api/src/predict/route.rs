//! How the rows that differ only in their sizes are answered.

use super::rows::{NamedRow, QueryRows};
use crate::refusal::Refusal;
use kernelcast_features::step::columns::SIZES;
use kernelcast_features::step::{PromptVariance, Sums, UnstatedVariances};
use kernelcast_predictor::{Answer, Prepared};
use kernelcast_sweep::is_blank;

/// An answer, or why there is none.
pub type Reply = Result<Answer, Box<Refusal>>;

pub struct Route {
    /// Or why these rows can have no answer.
    pub prepared: Result<Prepared, Refusal>,
    /// The index and name of each column that holds a free size.
    pub(super) size_columns: Vec<(usize, String)>,
    /// Those of them that are 0 where a cell says `N/A` or the like.
    pub(super) may_be_empty: Vec<String>,
    /// For a step model.
    pub(super) step: Option<StepReading>,
    /// Values that take the place of the rows' own.
    pub(super) overridden: Vec<(String, String)>,
    pub(super) max_distance: f64,
    /// Tells it from the table's other routes.
    pub(super) id: usize,
}

/// How a row becomes a step model's sizes.
pub(super) struct StepReading {
    /// Values that are read together with the row's columns.
    pub overrides: Vec<(String, String)>,
    /// The prepared query is not given these, so that it allows for them.
    pub unstated: UnstatedVariances,
    pub prompt_variance: PromptVariance,
}

impl Route {
    /// Adds a row's free sizes to `sizes`, in the prepared query's order. It adds NaN for those that it cannot read.
    pub fn read_sizes(&self, table: &impl QueryRows, row: usize, sizes: &mut Vec<f64>) -> Result<(), Box<Refusal>> {
        if let Some(StepReading { overrides, unstated, prompt_variance }) = &self.step {
            let sums = Sums::read(&NamedRow { table, row, columns: &self.size_columns, overrides }, *prompt_variance);
            let named = SIZES.into_iter().zip(sums.as_ref().map_or([f64::NAN; SIZES.len()], Sums::sizes));
            sizes.extend(named.filter(|(column, _)| !unstated.includes(column)).map(|(_, size)| size));
            return sums.map(drop).map_err(|error| Box::new(error.into()));
        }
        let mut outcome = Ok(());
        for (column, name) in &self.size_columns {
            sizes.push(table.number(row, *column).unwrap_or_else(|fault| {
                let (column, cell) = (name.clone(), table.text(row, *column).into_owned());
                if is_blank(&cell) && self.may_be_empty.contains(&column) {
                    return 0.0;
                }
                outcome = Err(Box::new(Refusal::NotANumber { column, cell, expected: fault.expectation("a number") }));
                f64::NAN
            }));
        }
        outcome
    }

    /// Answers some of the rows that start at `first`. `offsets` says which, and `replies` has a slot for all.
    pub(super) fn answer(&self, table: &impl QueryRows, first: usize, offsets: &[usize], replies: &mut [Reply]) {
        let prepared = match &self.prepared {
            Ok(prepared) => prepared,
            Err(refusal) => return offsets.iter().for_each(|&offset| replies[offset] = Err(refusal.clone().into())),
        };
        let mut sizes = Vec::with_capacity(offsets.len() * self.size_columns.len());
        for &offset in offsets {
            if let Err(refusal) = self.read_sizes(table, first + offset, &mut sizes) {
                replies[offset] = Err(refusal);
            }
        }
        let mut answers = vec![Ok(Answer::default()); offsets.len()];
        if let Err(error) = prepared.answer_batch(&sizes, &mut answers) {
            answers.fill(Err(error));
        }
        for (&offset, answer) in offsets.iter().zip(answers) {
            match answer {
                _ if replies[offset].is_err() => {}
                Ok(answer) if answer.distance <= self.max_distance => replies[offset] = Ok(answer),
                Ok(answer) => {
                    let axis = prepared.axis(&answer).unwrap_or_default().to_owned();
                    let refusal = Refusal::TooFar { axis, distance: answer.distance, limit: self.max_distance };
                    replies[offset] = Err(refusal.into());
                }
                Err(error) => replies[offset] = Err(Box::new(error.into())),
            }
        }
    }

    /// The columns whose values the answer did not take from the row, with the values that it used.
    pub fn filled_in<'a>(&'a self, answer: &'a Answer) -> impl Iterator<Item = (&'a str, &'a str)> {
        let left_out = move || self.prepared.iter().flat_map(move |prepared| prepared.filled_in(answer));
        let overridden = self.overridden.iter().map(|(column, value)| (column.as_str(), value.as_str()));
        left_out().chain(overridden.filter(move |(column, _)| left_out().all(|(filled, _)| filled != *column)))
    }
}
