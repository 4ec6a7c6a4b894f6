//! A prepared query to a model of engine steps, in any form that has only numbers.

use crate::answer::Answer;
use crate::error::{PrepareError, QueryError};
use crate::query::Query;
use kernelcast_features::step::columns::{self, Cells};
use kernelcast_features::step::{StepError, Sums, UnstatedVariances};
use kernelcast_model::step::{CompiledStep, StepModel};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(crate) struct StepQuery {
    pub compiled: CompiledStep,
    columns: Vec<(String, Value)>,
    unstated: UnstatedVariances,
}

#[derive(Clone, Copy, Debug)]
enum Value {
    Fixed(f64),
    /// By its index among a call's sizes.
    Free(usize),
}

/// A query's columns, with one call's sizes.
struct Call<'a> {
    columns: &'a [(String, Value)],
    free: &'a [f64],
}

impl StepQuery {
    pub fn new(model: Arc<StepModel>, query: &Query) -> Result<Self, PrepareError> {
        let bad_value = |column: &str, value: &str, expected| PrepareError::BadValue {
            column: column.to_owned(),
            value: value.to_owned(),
            expected,
        };
        if let Some(column) = query.columns().find(|column| columns::is_list(column)) {
            return Err(bad_value(column, "among the prepared columns", "it as a list with each call"));
        }
        if let Some(column) = query.free.iter().find(|column| model.metadata.key.setting(column).is_some()) {
            return Err(bad_value(column, "passed with each call", "a fixed value, as it chooses the model"));
        }
        let is_of_step = |column: &str| columns::describes_a_step(column) || columns::SIZES.contains(&column);
        let mut values = Vec::new();
        for (column, text) in query.fixed.iter().filter(|(column, _)| is_of_step(column)) {
            values.push((column.clone(), Value::Fixed(text.parse().map_err(|_| bad_value(column, text, "a number"))?)));
        }
        let free = query.free.iter().enumerate().filter(|(_, column)| is_of_step(column));
        values.extend(free.map(|(index, column)| (column.clone(), Value::Free(index))));
        let unstated = UnstatedVariances::among(|column| query.has(column));
        Ok(Self { compiled: CompiledStep::new(model), columns: values, unstated })
    }

    pub fn sums(&self, free: &[f64]) -> Result<Sums, QueryError> {
        Ok(Sums::read(&Call { columns: &self.columns, free }, self.compiled.model.log.prompt_variance)?)
    }

    pub fn answer(&self, free: &[f64]) -> Result<Answer, QueryError> {
        let sums = self.sums(free)?;
        let mut answer = self.answer_sums(&sums);
        if let Some(uneven) = sums.made_uneven(self.unstated, self.compiled.model.log.unstated_unevenness) {
            answer.high_ms = answer.high_ms.max(self.answer_sums(&uneven).high_ms);
        }
        Ok(answer)
    }

    pub fn answer_sums(&self, sums: &Sums) -> Answer {
        Answer::new(&self.compiled.predict(&sums.sizes()), 0)
    }
}

impl Cells for Call<'_> {
    fn text(&self, column: &str) -> Option<String> {
        self.number(column).map(|number| number.to_string())
    }

    fn has(&self, column: &str) -> bool {
        self.number(column).is_some()
    }

    fn number(&self, column: &str) -> Option<f64> {
        let Self { columns, free } = self;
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
