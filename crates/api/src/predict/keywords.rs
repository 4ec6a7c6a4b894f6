//! Named numbers and lists, as a call from Python gives them, and the step that they describe.

use crate::refusal::Refusal;
use kernelcast_features::step::columns::{self, EXTEND_LENGTHS, PAST_KV_LENGTHS};
use kernelcast_features::step::{Step, StepError};

pub enum SizeValue {
    One(f64),
    /// A length for each sequence of a batch.
    PerSequence(Vec<f64>),
}

pub fn step_of(keywords: &[(String, SizeValue)]) -> Result<Step, Refusal> {
    let value = |column: &str| keywords.iter().find(|(name, _)| name == column).map(|(_, value)| value);
    let is_misplaced_list =
        |(name, value): &&(String, SizeValue)| !columns::is_list(name) && matches!(value, SizeValue::PerSequence(_));
    if let Some((name, _)) = keywords.iter().find(is_misplaced_list) {
        return Err(Refusal::NotAListOfTheStep(name.clone()));
    }
    let is_by_request = keywords.iter().any(|(name, _)| columns::is_list(name));
    let fits = |name: &str| if is_by_request { columns::is_list(name) } else { columns::describes_a_step(name) };
    if let Some((name, _)) = keywords.iter().find(|(name, _)| !fits(name)) {
        return Err(Refusal::NotOfTheStep(name.clone()));
    }
    if !is_by_request {
        let text = |column: &str| match value(column)? {
            SizeValue::One(number) => Some(number.to_string()),
            SizeValue::PerSequence(_) => None,
        };
        return Ok(Step::read(&text)?);
    }
    let list = |column, beside| match value(column) {
        Some(SizeValue::PerSequence(lengths)) => Ok(&lengths[..]),
        Some(SizeValue::One(length)) => Ok(std::slice::from_ref(length)),
        None => Err(StepError::Missing { column, beside }),
    };
    Ok(Step::of_requests(list(EXTEND_LENGTHS, PAST_KV_LENGTHS)?, list(PAST_KV_LENGTHS, EXTEND_LENGTHS)?)?)
}
