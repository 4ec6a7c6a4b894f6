//! A set of models, for Python.

use crate::exception;
use crate::frames::{BYTES_PER_ANSWER, Frame};
use kernelcast::Models;
use kernelcast::workflow::{self, AnsweringOptions};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use std::path::PathBuf;
use std::sync::Arc;

#[pyclass(name = "Models", module = "kernelcast._native", frozen)]
pub struct PyModels(pub Arc<Models>);

/// The numeric columns and then each row's code, each code's texts, and the warnings.
type Answered<'py> = (Bound<'py, PyByteArray>, Vec<[String; 5]>, Vec<String>);

impl From<Models> for PyModels {
    fn from(models: Models) -> Self {
        Self(Arc::new(models))
    }
}

#[pymethods]
impl PyModels {
    /// From the contents of model files, as pickle gives them back.
    #[new]
    fn new(files: Vec<Vec<u8>>) -> PyResult<Self> {
        Ok(Models::from_bytes(files).map_err(exception)?.into())
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<Vec<u8>>,)> {
        Ok(((0..self.0.ids().count())
            .map(|index| Ok(self.0.bytes(index).map_err(exception)?.into_owned()))
            .collect::<PyResult<_>>()?,))
    }

    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        Ok(py.detach(|| workflow::open_models(&path)).map_err(exception)?.into())
    }

    fn save(&self, py: Python<'_>, folder: PathBuf, replace: bool) -> PyResult<()> {
        py.detach(|| workflow::save_all(&self.0, &folder, replace)).map_err(exception)
    }

    fn ids(&self) -> Vec<&str> {
        self.0.ids().collect()
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        frame: Frame,
        overrides: Vec<(String, String)>,
        level: f64,
        max_distance: Option<f64>,
    ) -> PyResult<Answered<'py>> {
        let options = AnsweringOptions { overrides, level: Some(level), max_distance, ..AnsweringOptions::default() };
        let (mut texts, mut warnings) = Default::default();
        let columns = PyByteArray::new_with(py, BYTES_PER_ANSWER * frame.rows, |buffer| {
            let answers = py.detach(|| frame.answer(&self.0, options, buffer))?;
            (texts, warnings) = (answers.texts, answers.warnings);
            Ok(())
        })?;
        Ok((columns, texts, warnings))
    }
}
