//! A prepared query that takes its sizes as keywords.

use crate::answer::PyAnswer;
use crate::models::PyModels;
use crate::{exception, refusal};
use kernelcast::workflow::Model;
use kernelcast::workflow::features::MOST_SIZES;
use kernelcast::{Answer, Prepared};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyString, PyTuple};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, OnceLock};

const BATCH: &str = "batch_size";
/// The sizes that can differ between the sequences of a batch.
const LENGTHS: [&str; 3] = ["isl", "step", "kv_len"];
/// Further sets of keywords still work, but are prepared again for each call.
const MOST_KEYWORD_SETS: usize = 8;

/// Call it with the remaining sizes as keywords, to get a latency in milliseconds.
#[pyclass(name = "Prepared", module = "kernelcast._native", frozen)]
pub struct PyPrepared {
    models: Py<PyModels>,
    /// The one that `fixed` picks.
    model: Arc<Model>,
    fixed: Vec<(String, String)>,
    level: f64,
    /// One for each set of keywords that it has been called with.
    by_keywords: [OnceLock<Arc<Keyed>>; MOST_KEYWORD_SETS],
    /// The kinds of note that a plain call has warned of.
    warned: AtomicU16,
}

struct Keyed {
    keywords: Vec<Py<PyString>>,
    prepared: Prepared,
}

#[pymethods]
impl PyPrepared {
    #[new]
    fn new(models: Py<PyModels>, fixed: Vec<(String, String)>, level: f64) -> PyResult<Self> {
        // A wrong device or category should fail here, not at the first call.
        let all = &models.get().0;
        let model = all.model(all.find(&borrowed(&fixed)).map_err(exception)?).map_err(exception)?;
        let query = Self { models, model, fixed, level, by_keywords: Default::default(), warned: 0.into() };
        let workload = &query.model.trend.workload;
        let is_fixed = |name: &str| query.fixed.iter().any(|(column, _)| column.eq_ignore_ascii_case(name));
        let aliased =
            |size: usize| workload.aliases.iter().any(|alias| usize::from(alias.size) == size && is_fixed(&alias.name));
        let open = workload.sizes.iter().enumerate().filter(|(index, size)| !is_fixed(&size.name) && !aliased(*index));
        query.prepare(&open.map(|(_, size)| size.name.as_str()).collect::<Vec<_>>())?;
        Ok(query)
    }

    fn __getnewargs__(&self, py: Python<'_>) -> (Py<PyModels>, Vec<(String, String)>, f64) {
        (self.models.clone_ref(py), self.fixed.clone(), self.level)
    }

    // With just this signature, PyO3 passes Python's own dictionary on, and makes no copy.
    #[pyo3(signature = (*unnamed, **sizes))]
    fn __call__(&self, unnamed: &Bound<'_, PyTuple>, sizes: Option<&Bound<'_, PyDict>>) -> PyResult<f64> {
        let py = unnamed.py();
        if !unnamed.is_empty() {
            return Err(PyTypeError::new_err("a prepared query takes its sizes as keywords"));
        }
        if let Some(answer) = sizes.and_then(|sizes| self.as_before(sizes)) {
            return Ok(answer.latency_ms);
        }
        let (keyed, answer) = self.ask(&sizes.map_or_else(|| PyDict::new(py), Bound::clone))?;
        // A float has no room for a note, so each kind is warned of once.
        if self.has_new_note(&answer) {
            self.warned.fetch_or(answer.note_bits(), Ordering::Relaxed);
            let kind = py.import("kernelcast")?.getattr("KernelcastWarning")?;
            py.import("warnings")?.call_method1("warn", (keyed.prepared.note(&answer), kind))?;
        }
        Ok(answer.latency_ms)
    }

    /// The latency with its interval, basis and note.
    #[pyo3(signature = (**sizes))]
    fn answer(&self, py: Python<'_>, sizes: Option<Bound<'_, PyDict>>) -> PyResult<PyAnswer> {
        let (keyed, answer) = self.ask(&sizes.unwrap_or_else(|| PyDict::new(py)))?;
        Ok(PyAnswer::new(&keyed.prepared, &answer))
    }
}

impl PyPrepared {
    fn prepare(&self, sizes: &[&str]) -> PyResult<Prepared> {
        self.models
            .get()
            .0
            .prepare(&borrowed(&self.fixed), sizes)
            .and_then(|prepared| prepared.with_level(self.level))
            .map_err(exception)
    }

    fn has_new_note(&self, answer: &Answer) -> bool {
        answer.note_bits() & !self.warned.load(Ordering::Relaxed) != 0
    }

    /// A simulator's usual call, in one pass: plain numbers, under the keywords of an earlier call,
    /// with nothing new to warn of.
    fn as_before(&self, sizes: &Bound<'_, PyDict>) -> Option<Answer> {
        let (mut keywords, mut values, mut count) = ([std::ptr::null_mut(); MOST_SIZES], [0.0; MOST_SIZES], 0);
        for (keyword, value) in sizes.iter() {
            *keywords.get_mut(count)? = keyword.as_ptr();
            values[count] = match value.cast_exact::<PyFloat>() {
                Ok(float) => float.value(),
                Err(_) => value.cast_exact::<PyInt>().ok()?.extract::<i64>().ok()? as f64,
            };
            count += 1;
        }
        let is_same = |keyed: &&Arc<Keyed>| keyed.keywords.iter().map(Py::as_ptr).eq(keywords[..count].iter().copied());
        let keyed = self.by_keywords.iter().map_while(OnceLock::get).find(is_same)?;
        keyed.prepared.answer(&values[..count]).ok().filter(|answer| !self.has_new_note(answer))
    }

    fn keyed(&self, sizes: &Bound<'_, PyDict>) -> PyResult<Arc<Keyed>> {
        // Keywords are nearly always interned, so comparing addresses settles it.
        let same =
            |(own, (given, _)): (&Py<PyString>, (Bound<PyAny>, _))| own.is(&given) || given.eq(own).unwrap_or(false);
        let matches = |keyed: &&Arc<Keyed>| {
            keyed.keywords.len() == sizes.len() && keyed.keywords.iter().zip(sizes.iter()).all(same)
        };
        if let Some(keyed) = self.by_keywords.iter().map_while(OnceLock::get).find(matches) {
            return Ok(keyed.clone());
        }
        let names: Vec<String> = sizes.keys().extract()?;
        let prepared = self.prepare(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
        let keyed = Arc::new(Keyed {
            keywords: names.iter().map(|name| PyString::intern(sizes.py(), name).unbind()).collect(),
            prepared,
        });
        self.by_keywords.iter().any(|slot| slot.set(keyed.clone()).is_ok());
        Ok(keyed)
    }

    fn ask(&self, sizes: &Bound<'_, PyDict>) -> PyResult<(Arc<Keyed>, Answer)> {
        let mut values = [0.0; MOST_SIZES];
        for (slot, (name, value)) in values.iter_mut().zip(sizes.iter()) {
            match value.extract() {
                Ok(number) if value.is_exact_instance_of::<PyInt>() || value.len().is_err() => *slot = number,
                _ if value.len().is_ok() && !value.is_instance_of::<PyString>() => {
                    return self.ask_mixed(sizes, value.len()?);
                }
                _ => {
                    return Err(refusal(format!(
                        "bad_value: {name} is {}, expected a number or a list of them",
                        value.repr()?
                    )));
                }
            }
        }
        let keyed = self.keyed(sizes)?;
        let answer = keyed.prepared.answer(&values[..sizes.len().min(MOST_SIZES)]).map_err(refusal)?;
        Ok((keyed, answer))
    }

    /// Someone who wants an answer for each of several head counts must not get their mean.
    fn refuse_other_lists(&self, sizes: &Bound<'_, PyDict>) -> PyResult<()> {
        let model = &self.model;
        for name in sizes.iter().filter(|(_, value)| value.len().is_ok()).map(|(name, _)| name.to_string()) {
            let is_length = model.trend.workload.generic || LENGTHS.contains(&name.to_lowercase().as_str());
            if !(is_length && model.takes(BATCH)) {
                return Err(refusal(format!(
                    "bad_value: {name} is a list, which stands only for the lengths in one batch of attention; \
                     predict answers several queries"
                )));
            }
        }
        Ok(())
    }

    /// A batch of `count` sequences, some of whose sizes are lists.
    fn ask_mixed(&self, sizes: &Bound<'_, PyDict>, count: usize) -> PyResult<(Arc<Keyed>, Answer)> {
        self.refuse_other_lists(sizes)?;
        let sizes = sizes.copy()?;
        let fixed =
            self.fixed.iter().find(|(column, _)| column == BATCH).map(|(_, value)| value.parse().unwrap_or(f64::NAN));
        match sizes.get_item(BATCH)?.map(|given| given.extract().unwrap_or(f64::NAN)).or(fixed) {
            None => sizes.set_item(BATCH, count)?,
            Some(batch) if batch == count as f64 => {}
            Some(_) => {
                return Err(refusal(format!(
                    "bad_value: {BATCH} must be the number of sequences in the list, which is {count}"
                )));
            }
        }
        let column = |value: Bound<PyAny>| match value.len() {
            Ok(length) if length != count => Err(refusal("bad_value: the lists differ in length")),
            Ok(_) => value.try_iter()?.map(|item| item?.extract()).collect(),
            Err(_) => Ok(vec![value.extract()?; count]),
        };
        let columns = sizes.values().iter().map(column).collect::<PyResult<Vec<Vec<f64>>>>()?;
        let rows: Vec<f64> = (0..count).flat_map(|row| columns.iter().map(move |column| column[row])).collect();
        let (keyed, mut answers) = (self.keyed(&sizes)?, vec![Ok(Answer::default()); count]);
        keyed.prepared.answer_batch(&rows, &mut answers).map_err(refusal)?;
        let answers: Vec<Answer> = answers.into_iter().collect::<Result<_, _>>().map_err(refusal)?;
        Ok((keyed, Answer::mixed(&answers).ok_or_else(|| refusal("bad_value: the list is empty"))?))
    }
}

fn borrowed(pairs: &[(String, String)]) -> Vec<(&str, &str)> {
    pairs.iter().map(|(column, value)| (column.as_str(), value.as_str())).collect()
}
