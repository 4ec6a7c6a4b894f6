//! The rounds of `measure`, for Python.

use crate::jobs::{Tables, interruptible};
use crate::models::PyModels;
use kernelcast_api::measure::{History, Planner, Round};
use pyo3::prelude::*;

#[pyclass(name = "Planner", module = "kernelcast._native", frozen)]
pub struct PyPlanner {
    planner: Planner,
    /// Of reading the candidates.
    #[pyo3(get)]
    warnings: Vec<String>,
}

/// The fields of a [`Round`].
type PyRound = (Vec<(usize, f64, f64)>, Vec<usize>, Option<f64>);

#[pymethods]
impl PyPlanner {
    #[new]
    fn new(py: Python<'_>, candidates: Tables, donors: Option<&PyModels>) -> PyResult<Self> {
        let donors = donors.map(|donors| &*donors.0);
        candidates.unmeasured().run(py, [None, donors], |_, collection, warnings| {
            let (mut warnings, key) =
                ([collection.report.messages(), warnings].concat(), collection.sweeps[0].key.id());
            let planner = Planner::new(collection, donors)?;
            if donors.is_some() && planner.lacks_donors() {
                warnings.push(kernelcast_api::Warning::PlanWithoutDonor(key).to_string());
            }
            Ok(Self { planner, warnings })
        })
    }

    fn round(
        &self,
        py: Python<'_>,
        measured: Vec<(usize, f64)>,
        failed: Vec<usize>,
        count: usize,
    ) -> PyResult<PyRound> {
        let history = History { measured, failed };
        let Round { next, wild, expected_error } =
            interruptible(py, |trainer| self.planner.round(trainer, &history, count))?;
        Ok((next, wild, expected_error))
    }

    fn worth_trying(&self, measured: Vec<(usize, f64)>, failed: Vec<usize>, rows: Vec<usize>) -> Vec<usize> {
        self.planner.worth_trying(&History { measured, failed }, rows)
    }
}
