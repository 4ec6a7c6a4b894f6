//! Training and evaluating, for Python.

use crate::error::{bad_input, exception};
use crate::frame::{Frame, PyFrame};
use crate::models::PyModels;
use crate::threads;
use kernelcast_api::evaluate::{EvaluationOptions, Target};
use kernelcast_api::options::{DeploymentOptions, TableOptions, keywords};
use kernelcast_api::step::{add_kernels, with_deployment};
use kernelcast_api::tables::{layout_for, read_sweeps, sweeps_of};
use kernelcast_api::{self as api, Error, Trainer};
use kernelcast_predictor::Models;
use kernelcast_sweep::{Collection, TableLayout};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use serde_json::{Map, Value};
use std::path::PathBuf;
use std::time::Duration;

const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// Tables, and the options for their layout.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Tables<'py> {
    paths: Vec<PathBuf>,
    frames: Vec<PyFrame<'py>>,
    /// The user's keywords, as a JSON object.
    options: String,
    #[pyo3(default)]
    unmeasured: bool,
}

impl Tables<'_> {
    pub fn unmeasured(self) -> Self {
        Self { unmeasured: true, ..self }
    }

    /// Reads the tables and runs a job on them, without the GIL.
    /// `models` are those that the rows are to meet. The job gets the warnings of reading too.
    pub fn run<T: Send>(
        self,
        py: Python<'_>,
        [models, donors]: [Option<&Models>; 2],
        job: impl FnOnce(&Trainer, Collection, Vec<String>) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let (options, settings) = parse_options(&self.options)?;
        let layout = TableLayout { unmeasured: self.unmeasured, ..options.layout().map_err(exception)? };
        let layout = layout_for(&with_deployment(layout, &settings), models);
        let frames = self.frames.iter().map(PyFrame::borrow).collect::<PyResult<Vec<Frame>>>()?;
        let paths = self.paths;
        interruptible(py, |trainer| {
            let mut collection = read(&paths, &frames, &layout)?;
            let warnings = add_kernels(&mut collection.sweeps, &settings, donors)?;
            job(trainer, collection, warnings.iter().map(ToString::to_string).collect())
        })
    }
}

/// Sorts keywords into a table's options, and the settings of the deployment that a log of steps is of.
fn parse_options(json: &str) -> PyResult<(TableOptions, Vec<(String, String)>)> {
    let invalid = |error: serde_json::Error| bad_input(error.to_string());
    let given: Map<String, Value> = serde_json::from_str(json).map_err(invalid)?;
    let (of_table, of_deployment) = (keywords::<TableOptions>(), keywords::<DeploymentOptions>());
    let mut settings = Vec::new();
    for (name, value) in &given {
        if of_deployment.contains(name) {
            settings.push((name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
        } else if !of_table.contains(name) {
            let known = [of_table, of_deployment].concat().join(", ");
            return Err(PyTypeError::new_err(format!("unexpected option '{name}'; expected one of {known}")));
        }
    }
    Ok((serde_json::from_value(given.into()).map_err(invalid)?, settings))
}

/// Runs a job without the GIL. Ctrl-C stops its trainer.
pub fn interruptible<T: Send>(py: Python<'_>, job: impl FnOnce(&Trainer) -> Result<T, Error> + Send) -> PyResult<T> {
    let (trainer, pool) = (Trainer::default(), threads::pool(py)?);
    std::thread::scope(|scope| {
        let worker = scope.spawn(|| pool.install(|| job(&trainer)));
        while !worker.is_finished() {
            py.detach(|| std::thread::sleep(SIGNAL_CHECK_INTERVAL));
            py.check_signals().inspect_err(|_| trainer.stop())?;
        }
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(exception)
    })
}

fn read(paths: &[PathBuf], frames: &[Frame], layout: &TableLayout) -> Result<Collection, Error> {
    if frames.is_empty() {
        return read_sweeps(paths, layout);
    }
    let mut tables = Vec::new();
    for (index, frame) in frames.iter().enumerate() {
        let name = if frames.len() == 1 { "frame".to_owned() } else { format!("frame{}", index + 1) };
        tables.push(frame.to_table(&name)?);
    }
    sweeps_of(&tables, layout)
}

/// Returns the models, and the warnings.
#[pyfunction]
pub fn train(py: Python<'_>, tables: Tables, donors: Option<&PyModels>) -> PyResult<(PyModels, Vec<String>)> {
    let donors = donors.map(|donors| &*donors.0);
    tables.run(py, [None, donors], |trainer, collection, warnings| {
        let trained = api::train::in_memory(trainer, collection, donors)?;
        let messages = [warnings, trained.messages()].concat();
        Ok((trained.models.into(), messages))
    })
}

/// Returns the command's JSON, and the warnings.
#[pyfunction]
pub fn evaluate(
    py: Python<'_>,
    tables: Tables,
    models: Option<&PyModels>,
    donors: Option<&PyModels>,
    at: Vec<(String, String)>,
) -> PyResult<(String, Vec<String>)> {
    let [models, donors] = [models, donors].map(|models| models.map(|models| &*models.0));
    tables.run(py, [models, donors], |trainer, collection, warnings| {
        let targets = Target::all(&at, &collection.sweeps)?;
        let options = EvaluationOptions { models, donors, targets, ..EvaluationOptions::default() };
        let evaluated = api::evaluate::evaluate(trainer, &collection.sweeps, &options, |_, _| {})?;
        let json = api::json::with_short_numbers(evaluated.to_json());
        Ok((json.to_string(), [collection.report.messages(), warnings, evaluated.messages()].concat()))
    })
}
