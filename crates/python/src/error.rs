//! Errors as Python's exceptions.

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
