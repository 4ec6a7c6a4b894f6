//! The native half of the Python package. It converts arguments, calls the library and maps errors.

mod answer;
mod frames;
mod models;
mod prepared;

use kernelcast::workflow::sweep::{Collection, Layout, Table, read_device_file};
use kernelcast::workflow::{self, EvaluationOptions};
use models::PyModels;
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pyo3::create_exception!(kernelcast, KernelcastError, PyValueError, "Bad input, with the command's message.");

fn refusal(error: impl ToString) -> PyErr {
    KernelcastError::new_err(error.to_string())
}

fn exception(error: impl Into<kernelcast::Error>) -> PyErr {
    let error = error.into();
    match error.io_kind() {
        Some(std::io::ErrorKind::NotFound) => pyo3::exceptions::PyFileNotFoundError::new_err(error.to_string()),
        Some(_) => PyOSError::new_err(error.to_string()),
        None => refusal(error),
    }
}

/// Tables, and the options for their layout.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Tables {
    paths: Vec<PathBuf>,
    frames: Vec<frames::Frame>,
    target: Option<String>,
    unit: Option<String>,
    columns: Option<Vec<String>>,
    ignore: Vec<String>,
    device: Option<String>,
    op: Option<String>,
    source: Option<String>,
    device_files: Vec<PathBuf>,
    strict: bool,
}

impl Tables {
    fn read(self) -> PyResult<Collection> {
        let Self { paths, frames, target, unit, columns, ignore, device, op, source, device_files, strict } = self;
        let unit =
            unit.map(|unit| unit.parse().map_err(|why| refusal(format!("unit is `{unit}`, {why}")))).transpose()?;
        let sheets =
            device_files.iter().map(|path| read_device_file(path)).collect::<Result<_, _>>().map_err(exception)?;
        let layout = Layout { target, unit, columns, ignore, device, op, source, strict, unmeasured: false, sheets };
        if frames.is_empty() {
            return workflow::read_sweeps(&paths, &layout).map_err(exception);
        }
        let name = |index: usize| if frames.len() == 1 { "frame".to_owned() } else { format!("frame{}", index + 1) };
        let parts = frames.iter().enumerate().map(|(index, frame)| {
            Collection::of_table(
                &Table::from_columns(&name(index), &frame.headers, frame.rows, |row, column| {
                    frame.columns[column].text(row)
                })?,
                &layout,
            )
        });
        workflow::require_sweeps(Collection::join(parts.collect(), &layout).map_err(exception)?).map_err(exception)
    }
}

/// Runs long work without the GIL, and tells it to stop on Ctrl-C.
fn interruptibly<T: Send>(py: Python<'_>, work: impl FnOnce(&AtomicBool) -> PyResult<T> + Send) -> PyResult<T> {
    let stop = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let worker = scope.spawn(|| work(&stop));
        let mut signals = Ok(());
        while !worker.is_finished() {
            py.detach(|| std::thread::sleep(Duration::from_millis(10)));
            signals = signals.and_then(|()| py.check_signals());
            stop.store(signals.is_err(), Ordering::Relaxed);
        }
        signals?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

#[pyfunction]
fn train(py: Python<'_>, tables: Tables, donors: Option<&PyModels>) -> PyResult<(PyModels, Vec<String>)> {
    interruptibly(py, |stop| {
        let trained =
            workflow::train_in_memory(tables.read()?, donors.map(|donors| &*donors.0), stop).map_err(exception)?;
        Ok((trained.models.into(), trained.warnings))
    })
}

/// Returns the command's JSON, and its warnings.
#[pyfunction]
fn evaluate(
    py: Python<'_>,
    tables: Tables,
    models: Option<&PyModels>,
    donors: Option<&PyModels>,
    at: Option<(String, f64)>,
) -> PyResult<(String, Vec<String>)> {
    interruptibly(py, |stop| {
        let collection = tables.read()?;
        let options = EvaluationOptions {
            models: models.map(|models| &*models.0),
            donors: donors.map(|donors| &*donors.0),
            at,
            splits: None,
        };
        let evaluated = workflow::evaluate(&collection.sweeps, &options, stop, &|_| {}, &|_| {}).map_err(exception)?;
        let skipped = evaluated.skipped.iter().map(|error| format!("skipped {error}"));
        let warnings = collection
            .report
            .messages()
            .into_iter()
            .chain(collection.sweeps.iter().flat_map(workflow::column_warnings))
            .chain(skipped);
        Ok((evaluated.to_json().to_string(), warnings.collect()))
    })
}

#[pyfunction]
fn run(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| kernelcast::run(arguments))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("KernelcastError", module.py().get_type::<KernelcastError>())?;
    module.add_class::<PyModels>()?;
    module.add_class::<prepared::PyPrepared>()?;
    module.add_class::<answer::PyAnswer>()?;
    module.add_function(wrap_pyfunction!(train, module)?)?;
    module.add_function(wrap_pyfunction!(evaluate, module)?)?;
    module.add_function(wrap_pyfunction!(run, module)?)
}
