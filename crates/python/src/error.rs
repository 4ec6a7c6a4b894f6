//! Errors and warnings as Python's.

use pyo3::exceptions::{PyFileNotFoundError, PyOSError, PyValueError};
use pyo3::prelude::*;
use std::io::ErrorKind;

pyo3::create_exception!(kernelcast, KernelcastError, PyValueError, "Bad input, with the command's message.");

pub fn bad_input(message: impl ToString) -> PyErr {
    KernelcastError::new_err(message.to_string())
}

pub fn exception(error: impl Into<kernelcast_api::Error>) -> PyErr {
    let error = error.into();
    match error.io_kind() {
        Some(ErrorKind::NotFound) => PyFileNotFoundError::new_err(error.to_string()),
        Some(_) => PyOSError::new_err(error.to_string()),
        None => bad_input(error),
    }
}

pub fn warn(py: Python<'_>, message: &str) -> PyResult<()> {
    let category = py.import("kernelcast")?.getattr("KernelcastWarning")?;
    py.import("warnings")?.call_method1("warn", (message, category)).map(drop)
}
