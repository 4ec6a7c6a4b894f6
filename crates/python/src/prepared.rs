//! A prepared query that takes its sizes as keywords.

use crate::answer::PyAnswer;
use crate::error::{bad_input, exception, warn};
use crate::models::PyModels;
use crate::sizes::{named_sizes, size_value};
use crate::threads;
use kernelcast_api::predict::{PartialQuery, SizeValue};
use kernelcast_features::{MAX_SIZES, step};
use kernelcast_predictor::{Answer, Prepared};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

/// Further sets of keywords still work, but are prepared again for each call.
const MAX_KEYWORD_SETS: usize = 8;

/// Call it with the remaining sizes as keywords, to get a latency in milliseconds.
#[pyclass(name = "Prepared", module = "kernelcast._native", frozen)]
pub struct PyPrepared {
    models: Py<PyModels>,
    query: PartialQuery,
    /// One for each set of keywords that it has been called with.
    cache: [OnceLock<Cached>; MAX_KEYWORD_SETS],
    /// A bit for each note that a plain call has warned of.
    warned: AtomicU32,
}

struct Cached {
    /// Interned, as a call's keywords nearly always are, so that their addresses can be compared.
    keywords: Vec<Py<PyString>>,
    prepared: Arc<Prepared>,
}

#[pymethods]
impl PyPrepared {
    #[new]
    #[pyo3(signature = (models, fixed, level, is_tabulated = false))]
    fn new(
        py: Python<'_>,
        models: Py<PyModels>,
        fixed: Vec<(String, String)>,
        level: f64,
        is_tabulated: bool,
    ) -> PyResult<Self> {
        // A public model may have to be trained first.
        let (loaded, pool) = (models.get().0.clone(), threads::pool(py)?);
        let mut query = py.detach(|| pool.install(|| PartialQuery::new(loaded, fixed, level))).map_err(exception)?;
        query.is_tabulated = is_tabulated;
        Ok(Self { models, query, cache: Default::default(), warned: 0.into() })
    }

    fn __getnewargs__(&self, py: Python<'_>) -> (Py<PyModels>, Vec<(String, String)>, f64, bool) {
        (self.models.clone_ref(py), self.query.fixed.clone(), self.query.level, self.query.is_tabulated)
    }

    /// The same query, answered from a table. The first call with each set of one to three keywords builds it.
    fn tabulated(&self, py: Python<'_>) -> PyResult<Self> {
        Self::new(py, self.models.clone_ref(py), self.query.fixed.clone(), self.query.level, true)
    }

    // With just this signature, PyO3 passes Python's own dictionary on, and makes no copy.
    #[pyo3(signature = (*unnamed, **sizes))]
    fn __call__(&self, unnamed: &Bound<'_, PyTuple>, sizes: Option<Bound<'_, PyDict>>) -> PyResult<f64> {
        let py = unnamed.py();
        if !unnamed.is_empty() {
            return Err(PyTypeError::new_err("a prepared query takes its sizes as keywords"));
        }
        let (prepared, answer) = self.ask(&sizes.unwrap_or_else(|| PyDict::new(py)))?;
        if answer.has_note() {
            self.warn_of_new_notes(py, &prepared, &answer)?;
        }
        Ok(answer.latency_ms)
    }

    /// The latency with its interval, basis and note.
    #[pyo3(signature = (**sizes))]
    fn answer(&self, py: Python<'_>, sizes: Option<Bound<'_, PyDict>>) -> PyResult<PyAnswer> {
        let (prepared, answer) = self.ask(&sizes.unwrap_or_else(|| PyDict::new(py)))?;
        Ok(PyAnswer::new(&prepared, &answer))
    }
}

impl PyPrepared {
    #[inline]
    fn ask(&self, sizes: &Bound<'_, PyDict>) -> PyResult<(Arc<Prepared>, Answer)> {
        let (mut addresses, mut values) = ([0; MAX_SIZES], [0.0; MAX_SIZES]);
        for (index, (keyword, value)) in sizes.iter().take(MAX_SIZES).enumerate() {
            addresses[index] = keyword.as_ptr().addr();
            match size_value(&keyword, &value)? {
                SizeValue::One(value) => values[index] = value,
                SizeValue::PerSequence(_) => return self.ask_mixed(sizes),
            }
        }
        let count = sizes.len().min(MAX_SIZES);
        let prepared = match self.cached(&addresses[..count]) {
            Some(prepared) => prepared,
            None => {
                let names: Vec<String> = sizes.keys().extract()?;
                if names.iter().any(|name| step::columns::is_list(name)) && self.query.is_of_steps() {
                    return self.ask_mixed(sizes);
                }
                self.prepare(sizes.py(), &names)?
            }
        };
        let answer = prepared.answer(&values[..count]).map_err(bad_input)?;
        Ok((prepared, answer))
    }

    fn ask_mixed(&self, sizes: &Bound<'_, PyDict>) -> PyResult<(Arc<Prepared>, Answer)> {
        let batch = self.query.mixed_batch(named_sizes(sizes)?).map_err(bad_input)?;
        let prepared = self.prepare(sizes.py(), &batch.names)?;
        let answer = batch.answer(&prepared).map_err(bad_input)?;
        Ok((prepared, answer))
    }

    #[inline(always)]
    fn cached(&self, addresses: &[usize]) -> Option<Arc<Prepared>> {
        let matches =
            |cached: &&Cached| cached.keywords.iter().map(|name| name.as_ptr().addr()).eq(addresses.iter().copied());
        self.cache.iter().map_while(OnceLock::get).find(matches).map(|cached| cached.prepared.clone())
    }

    fn prepare(&self, py: Python<'_>, names: &[String]) -> PyResult<Arc<Prepared>> {
        let keywords: Vec<Py<PyString>> = names.iter().map(|name| PyString::intern(py, name).unbind()).collect();
        if let Some(prepared) = self.cached(&keywords.iter().map(|name| name.as_ptr().addr()).collect::<Vec<_>>()) {
            return Ok(prepared);
        }
        let prepared = Arc::new(self.query.prepare(names).map_err(exception)?);
        if let Some(slot) = self.cache.iter().find(|slot| slot.get().is_none()) {
            // If another thread took the slot, the next call tries again.
            let _ = slot.set(Cached { keywords, prepared: prepared.clone() });
        }
        Ok(prepared)
    }

    /// A float has no room for a note, so each is warned of once.
    fn warn_of_new_notes(&self, py: Python<'_>, prepared: &Prepared, answer: &Answer) -> PyResult<()> {
        let bits = answer.notes().fold(0, |bits, note| bits | 1 << note as u32);
        if bits & !self.warned.fetch_or(bits, Ordering::Relaxed) != 0 {
            warn(py, &prepared.note(answer))?;
        }
        Ok(())
    }
}
