//! The native half of the Python package. It converts arguments, calls `kernelcast-api` and maps errors.

mod answer;
mod deployment;
mod error;
mod frame;
mod jobs;
mod models;
mod planner;
mod prepared;
mod serving;
mod sizes;
mod step;
mod threads;

use pyo3::prelude::*;
use std::ffi::OsString;

#[pyfunction]
fn run(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| kernelcast::run(arguments))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("KernelcastError", module.py().get_type::<error::KernelcastError>())?;
    module.add_class::<models::PyModels>()?;
    module.add_class::<prepared::PyPrepared>()?;
    module.add_class::<deployment::PyDeployment>()?;
    module.add_class::<deployment::PyStepAnswer>()?;
    module.add_class::<planner::PyPlanner>()?;
    module.add_class::<answer::PyAnswer>()?;
    module.add_class::<answer::PyAnswerColumns>()?;
    module.add_function(wrap_pyfunction!(jobs::train, module)?)?;
    module.add_function(wrap_pyfunction!(jobs::evaluate, module)?)?;
    module.add_function(wrap_pyfunction!(serving::serving, module)?)?;
    module.add_function(wrap_pyfunction!(run, module)?)
}
