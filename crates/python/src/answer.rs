//! One answer, for Python.

use kernelcast::workflow::spell_filled_in;
use kernelcast::{Answer, Prepared};
use pyo3::prelude::*;

/// A latency with its interval, under the names of the command's columns.
#[pyclass(name = "Answer", module = "kernelcast._native", frozen, get_all)]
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
        let mut filled_in = String::new();
        spell_filled_in(prepared, answer, &mut filled_in);
        Self {
            predicted_latency: answer.latency_ms,
            latency_low: answer.low_ms,
            latency_high: answer.high_ms,
            basis: answer.basis.as_str(),
            distance: answer.distance,
            model_id: prepared.model_id().to_owned(),
            note: prepared.note(answer),
            distance_axis: prepared.axis(answer).unwrap_or_default().to_owned(),
            filled_in,
        }
    }
}
