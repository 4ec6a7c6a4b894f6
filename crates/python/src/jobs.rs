//! Training and evaluating, for Python.

use crate::error::{bad_input, exception};
use crate::frame::{Frame, PyFrame};
use crate::models::PyModels;
use crate::threads;
use kernelcast_api::evaluate::{EvaluationOptions, Target};
use kernelcast_api::step::{add_kernels, with_deployment};
use kernelcast_api::tables::{layout_for, read_sweeps, sweeps_of};
use kernelcast_api::{self as api, Error, Trainer};
use kernelcast_features::ops::user_formula::UserFormula;
use kernelcast_predictor::Models;
use kernelcast_sweep::{Collection, Layout, read_device_file};
use pyo3::prelude::*;
use std::path::PathBuf;
use std::time::Duration;

const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// Tables, and the options for their layout.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Tables<'py> {
    paths: Vec<PathBuf>,
    frames: Vec<PyFrame<'py>>,
    rename: Vec<(String, String)>,
    target: Vec<String>,
    unit: Option<String>,
    columns: Option<Vec<String>>,
    ignore: Vec<String>,
    set: Vec<(String, String)>,
    device: Option<String>,
    op: Option<String>,
    source: Option<String>,
    device_files: Vec<PathBuf>,
    strict: bool,
    flops: Vec<String>,
    bytes: Vec<String>,
    /// The settings of a deployment, for logs of steps.
    deployment: Vec<(String, String)>,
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
        let formula = UserFormula::parse(&self.flops, &self.bytes).map_err(exception)?;
        let Self { paths, frames, target: targets, unit, columns, ignore, set, device, op, source, strict, .. } = self;
        let parse = |unit: String| unit.parse().map_err(|why| bad_input(format!("unit is `{unit}`, {why}")));
        let unit = unit.map(parse).transpose()?;
        let sheets =
            self.device_files.iter().map(|path| read_device_file(path).map_err(exception)).collect::<PyResult<_>>()?;
        let mut layout = Layout { targets, unit, columns, ignore, set, device, op, source, ..Layout::default() };
        (layout.strict, layout.sheets, layout.formula, layout.unmeasured) = (strict, sheets, formula, self.unmeasured);
        layout.rename = self.rename;
        let layout = layout_for(&with_deployment(layout, &self.deployment), models);
        let frames = frames.iter().map(PyFrame::borrow).collect::<PyResult<Vec<Frame>>>()?;
        let settings = self.deployment;
        interruptible(py, |trainer| {
            let mut collection = read(&paths, &frames, &layout)?;
            let warnings = add_kernels(&mut collection.sweeps, &settings, donors)?;
            job(trainer, collection, warnings.iter().map(ToString::to_string).collect())
        })
    }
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

fn read(paths: &[PathBuf], frames: &[Frame], layout: &Layout) -> Result<Collection, Error> {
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
