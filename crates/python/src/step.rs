//! The keywords of a call, as a step.

use crate::error::bad_input;
use crate::sizes::named_sizes;
use kernelcast_api::predict::step_of;
use kernelcast_features::step::columns::{EXTEND_LENGTHS, MAX_TOKENS, PAST_KV_LENGTHS};
use kernelcast_features::step::{Requests, Step};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyList};

pub fn read_step(keywords: Option<&Bound<'_, PyDict>>) -> PyResult<Step> {
    if let Some(step) = keywords.and_then(of_plain_lists) {
        return Ok(step);
    }
    step_of(&keywords.map(named_sizes).transpose()?.unwrap_or_default()).map_err(bad_input)
}

/// A simulator gives two lists of integers, and these are read in one pass. `None` for all else, valid
/// or not.
#[inline]
fn of_plain_lists(keywords: &Bound<'_, PyDict>) -> Option<Step> {
    // A tuple's items can be read without counting references to them.
    let items = |column| Some(keywords.get_item(column).ok()??.cast_exact::<PyList>().ok()?.to_tuple());
    let (new, cached) =
        (items(intern!(keywords.py(), EXTEND_LENGTHS))?, items(intern!(keywords.py(), PAST_KV_LENGTHS))?);
    let (new, cached) = (new.iter_borrowed(), cached.iter_borrowed());
    if keywords.len() != 2 || new.len() != cached.len() || new.len() == 0 {
        return None;
    }
    // Python has one object for each small integer, so a decode is known by its address.
    let one = PyInt::new(keywords.py(), 1);
    let mut step = Step { decodes: Vec::with_capacity(new.len()), ..Step::default() };
    for (new, cached) in new.zip(cached) {
        let (new, cached) = (if new.is(&one) { 1 } else { tokens(&new, 1)? }, tokens(&cached, 0)?);
        step.push(Requests { count: 1.0, new: new as f64, cached: cached as f64 });
    }
    Some(step)
}

#[inline(always)]
fn tokens(item: &Bound<'_, PyAny>, least: u64) -> Option<i64> {
    let tokens: u64 = item.extract().ok()?;
    // A signed integer is the quicker to turn into a float.
    (least..=MAX_TOKENS as u64).contains(&tokens).then_some(tokens as i64)
}
