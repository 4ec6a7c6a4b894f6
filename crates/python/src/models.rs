//! A set of models, for Python.

use crate::answer::PyAnswerColumns;
use crate::error::exception;
use crate::frame::PyFrame;
use crate::threads;
use kernelcast_api::predict::{AnswerColumns, Answerer, QueryOptions};
use kernelcast_api::{Error, Warning, public, store};
use kernelcast_features::names::column_name;
use kernelcast_predictor::Models;
use pyo3::prelude::*;
use std::path::PathBuf;
use std::sync::Arc;

#[pyclass(name = "Models", module = "kernelcast._native", frozen)]
pub struct PyModels(pub Arc<Models>);

impl From<Models> for PyModels {
    fn from(models: Models) -> Self {
        Self(Arc::new(models))
    }
}

impl PyModels {
    fn open_with(
        py: Python<'_>,
        open: impl FnOnce(public::PublicOptions) -> Result<Models, Error> + Send,
    ) -> PyResult<Self> {
        let python = py.import("sys")?.getattr("executable")?.extract()?;
        let (options, pool) =
            (public::PublicOptions { python, tell: kernelcast_cli::tell_of_public }, threads::pool(py)?);
        Ok(py.detach(|| pool.install(|| open(options))).map_err(exception)?.into())
    }
}

#[pymethods]
impl PyModels {
    /// From the contents of model files, as pickle gives them back. `None` stands for the public models.
    #[new]
    fn new(py: Python<'_>, files: Option<Vec<Vec<u8>>>) -> PyResult<Self> {
        let Some(files) = files else { return Self::open_with(py, public::open) };
        Ok(Models::from_bytes(files).map_err(exception)?.into())
    }

    fn __getnewargs__(&self) -> PyResult<(Option<Vec<Vec<u8>>>,)> {
        let catalog = self.0.catalog();
        let files = (0..catalog.ids().len()).map(|index| Ok(catalog.bytes(index).map_err(exception)?.into_owned()));
        Ok(((!catalog.is_made_on_demand()).then(|| files.collect::<PyResult<_>>()).transpose()?,))
    }

    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        Self::open_with(py, |options| store::open(&path, kernelcast::builtin, options))
    }

    fn save(&self, py: Python<'_>, folder: PathBuf, replace: bool) -> PyResult<()> {
        py.detach(|| store::save_all(&self.0, &folder, replace)).map_err(exception)
    }

    fn ids(&self) -> Vec<&str> {
        self.0.ids().collect()
    }

    /// A warning for each file of their folder that could not be read.
    fn warnings(&self) -> Vec<String> {
        Warning::of_unreadable(&self.0).map(|warning| warning.to_string()).collect()
    }

    fn predict(
        &self,
        py: Python<'_>,
        frame: PyFrame,
        overrides: Vec<(String, String)>,
        level: f64,
        max_distance: Option<f64>,
    ) -> PyResult<PyAnswerColumns> {
        let frame = frame.borrow()?;
        let names: Vec<String> = frame.headers.iter().map(|header| column_name(header)).collect();
        let options = QueryOptions { overrides, level: Some(level), max_distance, ..QueryOptions::default() };
        let mut answerer = Answerer::new(&self.0, "frame", &names, options).map_err(exception)?;
        let pool = threads::pool(py)?;
        let columns = py.detach(|| pool.install(|| AnswerColumns::new(&mut answerer, &frame, frame.rows)));
        let renamed = frame.headers.iter().zip(&names).filter(|(_, name)| answerer.renamed.contains(name));
        let renamed = renamed.map(|(header, name)| (header.clone(), format!("query_{name}"))).collect();
        PyAnswerColumns::new(py, columns.map_err(exception)?, renamed, &answerer.warnings())
    }
}
