//! Serving loads, for Python.

use crate::error::{bad_input, exception};
use crate::frame::PyFrame;
use crate::models::PyModels;
use crate::threads;
use kernelcast_api::Error;
use kernelcast_api::serving::{self as api, Cell, MAX_LOADS, Request};
use kernelcast_api::step::{Deployments, Given};
use kernelcast_deployment::serving::Targets;
use kernelcast_features::names::column_name;
use kernelcast_sweep::read_device_file;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use std::path::PathBuf;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Question<'py> {
    loads: PyFrame<'py>,
    /// The keywords, which must all be known. Beside a frame of loads they hold for every row.
    typed: Vec<String>,
    overrides: Vec<(String, String)>,
    run_paths: Vec<PathBuf>,
    run_frames: Vec<PyFrame<'py>>,
    max_ttft: Option<f64>,
    max_tpot: Option<f64>,
    max_gpus: Option<u32>,
    device_files: Vec<PathBuf>,
    level: f64,
}

/// The row of the loads that each answer is for, the added columns, what the runs show, and the warnings.
type Answers<'py> = (Vec<usize>, Bound<'py, PyDict>, Vec<String>, Vec<String>);

#[pyfunction]
pub fn serving<'py>(py: Python<'py>, models: &PyModels, question: Question<'py>) -> PyResult<Answers<'py>> {
    let Question { typed, overrides, run_paths, max_ttft, max_tpot, max_gpus, level, .. } = question;
    let sheets =
        question.device_files.iter().map(|path| read_device_file(path).map_err(exception)).collect::<PyResult<_>>()?;
    let columns_of = |headers: &[String]| Vec::from_iter(headers.iter().map(|header| column_name(header)));
    let loads = question.loads.borrow()?;
    let run_frames = question.run_frames.iter().map(PyFrame::borrow).collect::<PyResult<Vec<_>>>()?;
    let (mut warnings, columns) = (Vec::new(), columns_of(loads.headers));
    let serve = || {
        if let Some(column) = columns.iter().find(|column| api::is_added(column)) {
            return Err(Error::AnswerColumn { table: "loads".to_owned(), column: column.clone() });
        } else if loads.rows > MAX_LOADS {
            return Err(Error::TooManyLoads { table: "loads".to_owned(), limit: MAX_LOADS });
        }
        let mut runs = api::read_runs(&run_paths, &mut warnings)?;
        for frame in &run_frames {
            runs.extend(api::runs_of_table(&columns_of(frame.headers), frame, frame.rows, |row| {
                format!("measured, row {}", row + 1)
            })?);
        }
        let (given, targets) = (
            Given { columns: &columns, typed: &typed, overrides },
            Targets { max_ttft_ms: max_ttft, max_tpot_ms: max_tpot },
        );
        let mut deployments = Deployments::new(&models.0, sheets, level);
        api::serve(Request { given, runs, targets, max_gpus }, &loads, loads.rows, &mut deployments, |_, _| {})
    };
    let pool = threads::pool(py)?;
    let served = py.detach(|| pool.install(serve)).map_err(exception)?;
    if let (None, Some(Err(refusal))) = (served.solutions().next(), served.rows.first().map(|row| &row.reply)) {
        return Err(bad_input(refusal));
    }

    let added = PyDict::new(py);
    let lists = Vec::from_iter(served.empty_cells().into_iter().map(|(name, _)| (name, PyList::empty(py))));
    for row in &served.rows {
        for ((_, list), (_, cell)) in lists.iter().zip(served.cells(row.reply.as_ref())) {
            match cell {
                Cell::Number(number) => list.append(number.unwrap_or(f64::NAN))?,
                Cell::Count(count) => list.append(count)?,
                Cell::Text(text) => list.append(text)?,
            }
        }
    }
    lists.into_iter().try_for_each(|(name, list)| added.set_item(name, list))?;
    let mut messages: Vec<String> = warnings.iter().chain(&served.warnings).map(ToString::to_string).collect();
    let misses = served.solutions().filter(|found| served.is_search() && !found.meets_targets());
    messages.extend(misses.map(|found| served.sentence(found)));
    Ok((served.rows.iter().map(|row| row.source).collect(), added, served.about_runs(), messages))
}
