//! A query with everything resolved but some sizes.

use crate::answer::Answer;
use crate::error::{PrepareError, QueryError};
use crate::kernel_query::KernelQuery;
use crate::query::Query;
use crate::step_query::StepQuery;
use crate::table::Table;
use kernelcast_features::KERNEL;
use kernelcast_features::step::Step;
use kernelcast_model::interval::LevelFactor;
use kernelcast_model::{Model, ResolvedQuery, Specialised};
use std::sync::Arc;

/// A query that needs only its sizes. Answering allocates nothing and takes no lock, and threads
/// can share it. [`Models::prepare`](crate::Models::prepare) makes one.
#[derive(Clone, Debug)]
pub struct Prepared {
    pub(crate) model: Model,
    pub(crate) kind: ModelQuery,
    pub(crate) free_names: Vec<String>,
    pub(crate) table: Option<Arc<Table>>,
    id: String,
    filled_in: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a box would cost each query one more load")]
pub(crate) enum ModelQuery {
    Kernel(KernelQuery),
    Step(StepQuery),
}

const LEVELS: &str = "a share from 0.01 to 0.999";

/// Checks the share of measurements that an interval is to hold. The error says what was expected.
pub fn check_level(level: f64) -> Result<f64, &'static str> {
    if (0.01..=0.999).contains(&level) { Ok(level) } else { Err(LEVELS) }
}

impl Prepared {
    pub(crate) fn new(model: Model, query: &Query) -> Result<Self, PrepareError> {
        let metadata = model.metadata();
        if let Some(column) = query.columns().find(|name| !metadata.reads(name) && !model.is_label(name)) {
            let known = metadata.columns().map(str::to_owned).collect();
            return Err(PrepareError::UnknownColumn { column: column.to_owned(), model: metadata.key.id(), known });
        }
        let mut filled_in = query.left_out_of(&metadata.key);
        let kind = match &model {
            Model::Kernel(model) => ModelQuery::Kernel(KernelQuery::new(model.clone(), query, &mut filled_in)?),
            Model::Step(model) => ModelQuery::Step(StepQuery::new(model.clone(), query)?),
        };
        Ok(Self { kind, free_names: query.free.clone(), table: None, id: metadata.key.id(), filled_in, model })
    }

    /// Gives intervals at another level than 0.9, from 0.01 to 0.999.
    pub fn with_level(mut self, level: f64) -> Result<Self, PrepareError> {
        let refused =
            |_| PrepareError::BadValue { column: "level".to_owned(), value: level.to_string(), expected: LEVELS };
        check_level(level).map_err(refused)?;
        match &mut self.kind {
            ModelQuery::Kernel(query) => {
                let factor = LevelFactor::at(&query.model.calibration.levels, level);
                query.kernels.iter_mut().for_each(|kernel| kernel.level_factor = factor);
            }
            ModelQuery::Step(query) => {
                query.compiled.level_factor = LevelFactor::at(&query.compiled.model.levels, level)
            }
        }
        // A table holds the interval of the level that it was built for.
        if self.table.is_some() { self.tabulated() } else { Ok(self) }
    }

    /// Uses the code that runs on every processor, in place of this one's widest vector instructions.
    /// Its answers differ only in rounding.
    pub fn portable(mut self) -> Self {
        if let ModelQuery::Kernel(query) = &mut self.kind {
            query.kernels.iter_mut().for_each(Specialised::use_portable_code);
        }
        self
    }

    /// Answers for these sizes, which come in the order that they were named in.
    #[inline]
    pub fn answer(&self, sizes: &[f64]) -> Result<Answer, QueryError> {
        if let Some(answer) = self.table.as_ref().and_then(|table| table.answer(sizes)) {
            return Ok(answer);
        }
        self.check_count(sizes)?;
        match &self.kind {
            ModelQuery::Kernel(query) => query.answer(sizes),
            ModelQuery::Step(query) => query.answer(sizes),
        }
    }

    /// For a model of engine steps: answers from each request's new tokens and its cached ones. A request with one new
    /// token is a decode.
    pub fn answer_step(&self, extend_lengths: &[u64], past_kv_lengths: &[u64]) -> Result<Answer, QueryError> {
        let ModelQuery::Step(query) = &self.kind else {
            let message = format!("bad_value: {} is no model of engine steps", self.id).into();
            return Err(QueryError::BadStep { message });
        };
        Ok(query.answer_sums(&Step::of_lengths(extend_lengths, past_kv_lengths)?.sums()))
    }

    /// The model that answers.
    pub fn model_id(&self) -> &str {
        &self.id
    }

    /// The size along which an answer lies furthest outside the data, if it is outside.
    pub fn axis(&self, answer: &Answer) -> Option<&str> {
        let size = self.model.workload().sizes.get(usize::from(answer.distance_size));
        size.filter(|_| answer.distance > 1.0).map(|size| size.name.as_str())
    }

    /// The columns that the query left out, with the values that this answer used.
    pub fn filled_in<'a>(&'a self, answer: &Answer) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let chosen = match &self.kind {
            ModelQuery::Kernel(query) if query.kernels.len() > 1 => {
                Some((KERNEL, query.model.kernel_name(query.kernel_of(answer))))
            }
            _ => None,
        };
        self.filled_in.iter().map(|(column, value)| (column.as_str(), value.as_str())).chain(chosen)
    }

    /// The insides of the answer for these sizes. That type is `kernelcast-model`'s, and may change in any release.
    pub fn resolved(&self, sizes: &[f64], answer: &Answer) -> Result<ResolvedQuery<'_>, QueryError> {
        self.check_count(sizes)?;
        let (compiled, specialised, sizes) = match &self.kind {
            ModelQuery::Kernel(query) => {
                let kernel = query.kernel_of(answer);
                (&kernel.mean, Some(kernel), query.complete(sizes, &mut query.fixed_sizes.clone())?.to_vec())
            }
            ModelQuery::Step(query) => (&query.compiled.mean, None, query.sums(sizes)?.sizes().to_vec()),
        };
        Ok(ResolvedQuery { model: &self.model, compiled, specialised, sizes })
    }

    #[inline(always)]
    fn check_count(&self, sizes: &[f64]) -> Result<(), QueryError> {
        let (expected, found) = (self.free_names.len(), sizes.len());
        if found == expected { Ok(()) } else { Err(QueryError::WrongCount { expected, found }) }
    }
}
