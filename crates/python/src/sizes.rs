//! The keywords of a call, as sizes.

use crate::error::bad_input;
use kernelcast_api::predict::SizeValue;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyString};

pub fn named_sizes(keywords: &Bound<'_, PyDict>) -> PyResult<Vec<(String, SizeValue)>> {
    keywords.iter().map(|(keyword, value)| Ok((keyword.extract()?, size_value(&keyword, &value)?))).collect()
}

#[inline(always)]
pub fn size_value(keyword: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<SizeValue> {
    if let Some(number) = plain_number(value) {
        return Ok(SizeValue::One(number));
    }
    let number = |item: Bound<'_, PyAny>| plain_number(&item).map_or_else(|| item.extract(), Ok);
    if let Some(numbers) = value.cast_exact::<PyList>().ok().and_then(plain_numbers) {
        return Ok(SizeValue::PerSequence(numbers));
    }
    if value.len().is_ok() && !value.is_instance_of::<PyString>() && !value.is_instance_of::<PyDict>() {
        return value.try_iter()?.map(|item| number(item?)).collect::<PyResult<_>>().map(SizeValue::PerSequence);
    }
    match value.extract() {
        Ok(number) => Ok(SizeValue::One(number)),
        Err(_) => {
            Err(bad_input(format!("bad_value: {keyword} is {}, expected a number or a list of them", value.repr()?)))
        }
    }
}

/// A list of Python's own numbers. A tuple's items can be read without counting references to them.
fn plain_numbers(list: &Bound<'_, PyList>) -> Option<Vec<f64>> {
    let (items, mut numbers) = (list.to_tuple(), Vec::with_capacity(list.len()));
    for item in items.iter_borrowed() {
        numbers.push(plain_number(&item)?);
    }
    Some(numbers)
}

/// Python's own numbers are tried first, as the general conversions allocate.
#[inline(always)]
fn plain_number(value: &Bound<'_, PyAny>) -> Option<f64> {
    match value.cast_exact::<PyInt>() {
        Ok(whole) => whole.extract::<i64>().ok().map(|whole| whole as f64),
        Err(_) => value.cast_exact::<PyFloat>().ok().map(|float| float.value()),
    }
}
