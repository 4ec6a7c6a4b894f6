//! The columns of a prepared query to a model of engine steps, in any form that has only numbers.

use crate::error::{PrepareError, QueryError};
use crate::query::Query;
use kernelcast_features::MAX_SIZES;
use kernelcast_features::step::columns::{self, Cells};
use kernelcast_features::step::{StepError, Sums};

#[derive(Clone, Debug)]
pub(crate) struct StepColumns(Vec<(String, Value)>);

#[derive(Clone, Copy, Debug)]
enum Value {
    Fixed(f64),
    /// By its index among a call's sizes.
    Free(usize),
}

/// Those columns, with one call's sizes.
struct Call<'a>(&'a StepColumns, &'a [f64]);

impl StepColumns {
    pub fn new(query: &Query) -> Result<Self, PrepareError> {
        let bad_value = |column: &str, value: &str, expected| PrepareError::BadValue {
            column: column.to_owned(),
            value: value.to_owned(),
            expected,
        };
        if let Some(column) = query.columns().find(|column| columns::is_list(column)) {
            return Err(bad_value(column, "among the prepared columns", "it as a list with each call"));
        }
        let is_of_step = |column: &str| columns::describes_a_step(column) || columns::SIZES.contains(&column);
        let mut own = Vec::new();
        for (column, text) in query.fixed.iter().filter(|(column, _)| is_of_step(column)) {
            own.push((column.clone(), Value::Fixed(text.parse().map_err(|_| bad_value(column, text, "a number"))?)));
        }
        let free = query.free.iter().enumerate().filter(|(_, column)| is_of_step(column));
        own.extend(free.map(|(index, column)| (column.clone(), Value::Free(index))));
        Ok(Self(own))
    }

    /// The model's sizes.
    pub fn complete(&self, free: &[f64]) -> Result<[f64; MAX_SIZES], QueryError> {
        Ok(sizes_of(&Sums::read(&Call(self, free))?))
    }
}

pub(crate) fn sizes_of(sums: &Sums) -> [f64; MAX_SIZES] {
    let mut sizes = [0.0; MAX_SIZES];
    sizes[..columns::SIZES.len()].copy_from_slice(&sums.sizes());
    sizes
}

impl Cells for Call<'_> {
    fn text(&self, column: &str) -> Option<String> {
        self.number(column).map(|number| number.to_string())
    }

    fn has(&self, column: &str) -> bool {
        self.number(column).is_some()
    }

    fn number(&self, column: &str) -> Option<f64> {
        let Self(StepColumns(columns), free) = self;
        columns.iter().find(|(name, _)| name == column).map(|(_, value)| match *value {
            Value::Fixed(number) => number,
            Value::Free(index) => free[index],
        })
    }
}

impl From<StepError> for QueryError {
    fn from(error: StepError) -> Self {
        Self::BadStep { message: error.to_string().into() }
    }
}
