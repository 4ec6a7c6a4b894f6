//! Answers, for Python.

use kernelcast_api::Warning;
use kernelcast_api::predict::{AnswerColumns, Description};
use kernelcast_predictor::{Answer, Prepared};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::collections::HashMap;

/// A latency with its interval, under the names of the command's columns.
#[pyclass(name = "Answer", module = "kernelcast._native", subclass, frozen, get_all)]
pub struct PyAnswer {
    predicted_latency: f64,
    latency_low: f64,
    latency_high: f64,
    basis: &'static str,
    distance: f64,
    model_id: String,
    note: String,
    distance_axis: String,
    filled_in: String,
}

#[pymethods]
impl PyAnswer {
    fn __repr__(&self) -> String {
        let Self { predicted_latency, latency_low, latency_high, basis, distance, note, .. } = self;
        format!(
            "Answer(predicted_latency={predicted_latency:.6}, latency_low={latency_low:.6}, \
             latency_high={latency_high:.6}, basis='{basis}', distance={distance}, note={note:?})"
        )
    }
}

impl PyAnswer {
    pub fn new(prepared: &Prepared, answer: &Answer) -> Self {
        let numbers = [answer.latency_ms, answer.low_ms, answer.high_ms, answer.distance];
        Self::described(numbers, Description::of_answer(prepared, answer))
    }

    pub fn described([predicted_latency, latency_low, latency_high, distance]: [f64; 4], text: Description) -> Self {
        let Description { basis, model_id, note, distance_axis, filled_in, .. } = text;
        Self { predicted_latency, latency_low, latency_high, basis, distance, model_id, note, distance_axis, filled_in }
    }
}

/// The answers to a frame. A row's text in a column is `texts[column][codes[row]]`.
#[pyclass(name = "AnswerColumns", module = "kernelcast._native", frozen, get_all)]
pub struct PyAnswerColumns {
    numbers: Py<PyDict>,
    codes: Py<PyArray1<u32>>,
    texts: Py<PyDict>,
    /// New names for the frame's columns that have the name of one of the answer's.
    renamed: HashMap<String, String>,
    warnings: Vec<String>,
}

impl PyAnswerColumns {
    pub fn new(
        py: Python<'_>,
        columns: AnswerColumns,
        renamed: HashMap<String, String>,
        job_warnings: &[Warning],
    ) -> PyResult<Self> {
        let numbers = PyDict::new(py);
        numbers.set_item("predicted_latency", columns.latency_ms.into_pyarray(py))?;
        numbers.set_item("latency_low", columns.low_ms.into_pyarray(py))?;
        numbers.set_item("latency_high", columns.high_ms.into_pyarray(py))?;
        numbers.set_item("distance", columns.distance.into_pyarray(py))?;

        let texts = PyDict::new(py);
        let values = |pick: fn(&Description) -> &str| columns.descriptions.all.iter().map(pick).collect::<Vec<_>>();
        texts.set_item("basis", values(|text| text.basis))?;
        texts.set_item("model_id", values(|text| &text.model_id))?;
        texts.set_item("note", values(|text| &text.note))?;
        texts.set_item("distance_axis", values(|text| &text.distance_axis))?;
        texts.set_item("filled_in", values(|text| &text.filled_in))?;

        let mut warnings = Vec::new();
        if let Some((_, refusal)) = columns.summary.refusals.first() {
            warnings.push(format!("some rows have no answer; the first: {refusal}"));
        }
        warnings
            .extend(columns.summary.notes.values().map(|note| format!("some rows have a note: {}", note.first_note)));
        warnings.extend(job_warnings.iter().map(Warning::to_string));
        let codes = columns.codes.into_pyarray(py).unbind();
        Ok(Self { numbers: numbers.unbind(), codes, texts: texts.unbind(), renamed, warnings })
    }
}
