//! A model on some GPUs, which takes a step's columns as keywords.

use crate::answer::PyAnswer;
use crate::error::{bad_input, exception, warn};
use crate::models::PyModels;
use crate::step::read_step;
use crate::threads;
use kernelcast_api::predict::Description;
use kernelcast_api::serving::{LOAD_COLUMNS, read_load};
use kernelcast_api::step::options_of;
use kernelcast_deployment::serving::Calibration;
use kernelcast_deployment::{Config, Deployment, DeploymentError};
use kernelcast_features::step::Step;
use kernelcast_sweep::read_device_file;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Mutex;

/// The settings, the config as JSON if no setting names its file, the device files and the level.
type Arguments = (Vec<(String, String)>, Option<String>, Vec<PathBuf>, f64);

/// Call it with a step's columns as keywords, to get the step's latency in milliseconds.
#[pyclass(name = "Deployment", module = "kernelcast._native", frozen)]
pub struct PyDeployment {
    models: Py<PyModels>,
    arguments: Arguments,
    is_tabulated: bool,
    deployment: Deployment,
    /// The codes of the notes that a plain call has warned of.
    warned: Mutex<BTreeSet<&'static str>>,
}

/// A step's answer, under the names of the command's columns.
#[pyclass(name = "StepAnswer", module = "kernelcast._native", extends = PyAnswer, frozen, get_all)]
pub struct PyStepAnswer {
    tokens_per_s: f64,
    tokens_per_s_per_gpu: f64,
    memory_gb: f64,
    /// For each kernel group that runs: its ms, share, basis and distance.
    breakdown: Py<PyDict>,
}

#[pymethods]
impl PyDeployment {
    #[new]
    #[pyo3(signature = (models, arguments, is_tabulated = false))]
    fn new(py: Python<'_>, models: Py<PyModels>, arguments: Arguments, is_tabulated: bool) -> PyResult<Self> {
        let (settings, json, device_files, level) = &arguments;
        let setting = |name: &str| settings.iter().find(|(setting, _)| setting == name).map(|(_, value)| value.clone());
        let sheets: Vec<_> =
            device_files.iter().map(|path| read_device_file(path).map_err(exception)).collect::<PyResult<_>>()?;
        let loaded = models.get().0.clone();
        let make = || -> Result<Deployment, DeploymentError> {
            let config = match json {
                Some(json) => Config::parse(json)?,
                None => Config::open(setting("config").unwrap_or_default())?,
            };
            let mut options = options_of(setting, &sheets)?;
            options.level = *level;
            let deployment = Deployment::new(&loaded, &config, &options)?;
            if is_tabulated { deployment.tabulated() } else { Ok(deployment) }
        };
        // Tables need all the public models, which may have to be trained first.
        let pool = threads::pool(py)?;
        let deployment = py.detach(|| pool.install(make)).map_err(exception)?;
        Ok(Self { models, arguments, is_tabulated, deployment, warned: Mutex::default() })
    }

    fn __getnewargs__(&self, py: Python<'_>) -> (Py<PyModels>, Arguments, bool) {
        (self.models.clone_ref(py), self.arguments.clone(), self.is_tabulated)
    }

    /// The same deployment, with each kernel answered from a table.
    fn tabulated(&self, py: Python<'_>) -> PyResult<Self> {
        let pool = threads::pool(py)?;
        let deployment = py.detach(|| pool.install(|| self.deployment.tabulated())).map_err(exception)?;
        let (models, arguments) = (self.models.clone_ref(py), self.arguments.clone());
        Ok(Self { models, arguments, is_tabulated: true, deployment, warned: Mutex::default() })
    }

    // With just this signature, PyO3 passes Python's own dictionary on, and makes no copy.
    #[pyo3(signature = (*unnamed, **step))]
    fn __call__(&self, unnamed: &Bound<'_, PyTuple>, step: Option<Bound<'_, PyDict>>) -> PyResult<f64> {
        let py = unnamed.py();
        if !unnamed.is_empty() {
            return Err(PyTypeError::new_err("a deployment takes a step's columns as keywords"));
        }
        // A float has no room for a note, so each kind is warned of once.
        let (step, mut has_new_note) = (self.loaded_step(py, step)?, false);
        let on_note = |code| has_new_note |= self.warned.lock().is_ok_and(|mut warned| warned.insert(code));
        let latency_ms = self.deployment.latency_ms(&step, on_note).map_err(exception)?;
        if has_new_note {
            warn(py, &self.deployment.note(&self.deployment.answer_step(&step).map_err(exception)?))?;
        }
        Ok(latency_ms)
    }

    /// The latency with its interval, basis, note and breakdown.
    #[pyo3(signature = (**step))]
    fn answer(&self, py: Python<'_>, step: Option<Bound<'_, PyDict>>) -> PyResult<Py<PyStepAnswer>> {
        let answer = self.deployment.answer_step(&self.loaded_step(py, step)?).map_err(exception)?;
        let breakdown = PyDict::new(py);
        for group in answer.breakdown() {
            let cells = PyDict::new(py);
            cells.set_item("ms", group.latency_ms)?;
            cells.set_item("share", group.share)?;
            cells.set_item("basis", group.basis_name())?;
            cells.set_item("distance", group.distance)?;
            breakdown.set_item(group.group.as_str(), cells)?;
        }
        let numbers = [answer.latency_ms, answer.low_ms, answer.high_ms, answer.distance];
        let common = PyAnswer::described(numbers, Description::of_step(&self.deployment, &answer));
        let step_answer = PyStepAnswer {
            tokens_per_s: answer.tokens_per_s,
            tokens_per_s_per_gpu: answer.tokens_per_s / self.gpus() as f64,
            memory_gb: answer.memory_bytes / 1e9,
            breakdown: breakdown.unbind(),
        };
        Py::new(py, PyClassInitializer::from(common).add_subclass(step_answer))
    }

    /// The latencies of one load, under the names of `serving`'s columns.
    #[pyo3(signature = (**load))]
    fn serve<'py>(&self, py: Python<'py>, load: Option<HashMap<String, f64>>) -> PyResult<Bound<'py, PyDict>> {
        let columns = load.unwrap_or_default();
        if let Some(column) = columns.keys().find(|column| !LOAD_COLUMNS.contains(&column.as_str())) {
            return Err(bad_input(format!("unknown_column: `{column}`, expected one of {}", LOAD_COLUMNS.join(", "))));
        }
        let load = read_load(&|column: &str| columns.get(column).map(f64::to_string), false).map_err(bad_input)?;
        let pool = threads::pool(py)?;
        let answer =
            py.detach(|| pool.install(|| self.deployment.serve(&load, &Calibration::default()))).map_err(exception)?;
        let cells = PyDict::new(py);
        for (name, interval) in [("ttft", answer.ttft), ("tpot", answer.tpot)] {
            cells.set_item(format!("predicted_{name}_ms"), interval.ms)?;
            cells.set_item(format!("{name}_low"), interval.low_ms)?;
            cells.set_item(format!("{name}_high"), interval.high_ms)?;
        }
        cells.set_item("requests_per_s", answer.requests_per_s)?;
        cells.set_item("tokens_per_s_per_gpu", answer.tokens_per_s_per_gpu)?;
        cells.set_item("note", kernelcast_predictor::WordedNote::join(&answer.notes))?;
        Ok(cells)
    }

    #[getter]
    fn gpus(&self) -> u64 {
        self.deployment.gpus()
    }
}

impl PyDeployment {
    /// Reads a step, and trains the public models that it needs.
    #[inline(always)]
    fn loaded_step(&self, py: Python<'_>, step: Option<Bound<'_, PyDict>>) -> PyResult<Step> {
        let step = read_step(step.as_ref())?;
        if !self.deployment.is_loaded_for(&step) {
            let pool = threads::pool(py)?;
            py.detach(|| pool.install(|| self.deployment.load_for(&step))).map_err(exception)?;
        }
        Ok(step)
    }
}
