//! A query with everything resolved but some sizes.

use crate::answer::Answer;
use crate::error::{PrepareError, QueryError};
use crate::query::Query;
use crate::resolve::resolve;
use crate::step_columns::{StepColumns, sizes_of};
use crate::table::Table;
use kernelcast_features::names::listed;
use kernelcast_features::step::Step;
use kernelcast_features::{Alias, KERNEL, MAX_SIZES, Program};
use kernelcast_model::simd::Simd;
use kernelcast_model::{Model, ResolvedQuery, Specialised};
use std::sync::Arc;

/// A query that needs only its sizes. Answering allocates nothing and takes no lock, and threads
/// can share it. [`Models::prepare`](crate::Models::prepare) makes one.
#[derive(Clone, Debug)]
pub struct Prepared {
    pub(crate) model: Arc<Model>,
    /// The model, specialised to each kernel that may answer.
    pub(crate) kernels: Vec<Specialised>,
    /// The index of each free size, or `None` for a label.
    pub(crate) free: Vec<Option<usize>>,
    id: String,
    pub(crate) wants_fastest: bool,
    pub(crate) free_names: Vec<String>,
    pub(crate) table: Option<Arc<Table>>,
    pub(crate) fixed_sizes: [f64; MAX_SIZES],
    pub(crate) aliases: Vec<(Alias, Program)>,
    step_columns: Option<StepColumns>,
    filled_in: Vec<(String, String)>,
    // Errors share these, so that making one allocates nothing.
    size_names: Vec<Arc<str>>,
    kernel_names: Arc<str>,
}

impl Prepared {
    pub(crate) fn new(model: Arc<Model>, query: &Query) -> Result<Self, PrepareError> {
        let resolved = resolve(&model, query)?;
        let workload = model.workload();
        let mut aliases = Vec::new();
        for alias in resolved.aliases {
            let program = Program::compile(&workload.graph, &resolved.kernels[0].keys, &[alias.value]);
            aliases.push((alias, program));
        }
        let is_fixed = |size: usize| {
            let is_aliased = aliases.iter().any(|(alias, _)| usize::from(alias.size) == size);
            model.steps.is_none() && !is_aliased && !resolved.free.contains(&Some(size))
        };
        let fixed: Vec<_> =
            (0..workload.sizes.len()).map(|size| is_fixed(size).then_some(resolved.sizes[size])).collect();
        let kernels: Vec<Specialised> =
            resolved.kernels.into_iter().map(|kernel| model.specialise_to_sizes(kernel, &fixed)).collect();
        let mut names: Vec<String> = kernels.iter().map(|kernel| model.kernel_name(kernel).to_owned()).collect();
        if kernels.len() > 1 && !resolved.wants_fastest && !model.domain.kernels.has_splits() {
            names.push("or best".to_owned());
            return Err(PrepareError::Ambiguous { column: KERNEL.to_owned(), choices: names });
        }
        Ok(Self {
            kernels,
            free: resolved.free,
            free_names: query.free.clone(),
            table: None,
            id: model.metadata.key.id(),
            wants_fastest: resolved.wants_fastest,
            fixed_sizes: resolved.sizes,
            aliases,
            step_columns: model.steps.as_ref().map(|_| StepColumns::new(query)).transpose()?,
            filled_in: resolved.filled_in,
            size_names: workload.sizes.iter().map(|size| size.name.as_str().into()).collect(),
            kernel_names: listed(names).into(),
            model,
        })
    }

    /// Gives intervals at another level than 0.9, from 0.01 to 0.999.
    pub fn with_level(mut self, level: f64) -> Result<Self, PrepareError> {
        if !(0.01..=0.999).contains(&level) {
            return Err(PrepareError::BadValue {
                column: "level".to_owned(),
                value: level.to_string(),
                expected: "a share from 0.01 to 0.999",
            });
        }
        for kernel in &mut self.kernels {
            kernel.level_factor = self.model.calibration.level_factor(level);
        }
        // A table holds the interval of the level that it was built for.
        if self.table.is_some() { self.tabulated() } else { Ok(self) }
    }

    /// Uses the code that runs on every processor, in place of this one's widest vector instructions.
    /// Its answers differ only in rounding.
    pub fn portable(mut self) -> Self {
        for kernel in &mut self.kernels {
            kernel.simd = Simd::Portable;
        }
        self
    }

    /// Answers for these sizes, which come in the order that they were named in.
    #[inline]
    pub fn answer(&self, sizes: &[f64]) -> Result<Answer, QueryError> {
        match self.table.as_ref().and_then(|table| table.answer(sizes)) {
            Some(answer) => Ok(answer),
            None => self.exact_answer(sizes),
        }
    }

    fn exact_answer(&self, sizes: &[f64]) -> Result<Answer, QueryError> {
        let mut all = self.fixed_sizes;
        let sizes = self.complete(sizes, &mut all)?;
        if let [only] = &self.kernels[..] {
            return self.model.predict_as(only, sizes, |prediction| Ok(Answer::new(prediction, 0)));
        }
        self.choose_kernel(sizes, |index| Answer::new(&self.model.predict(&self.kernels[index], sizes), index))
    }

    /// The answer of the kernel that the sweep ran for such sizes, or of the fastest if that was asked for.
    #[inline(always)]
    pub(crate) fn choose_kernel(
        &self,
        sizes: &[f64],
        answer_of: impl Fn(usize) -> Answer,
    ) -> Result<Answer, QueryError> {
        let ambiguous = || QueryError::AmbiguousKernel { choices: self.kernel_names.clone() };
        let mut fastest: Option<Answer> = None;
        for index in self.model.kernels_for(&self.kernels, sizes) {
            if fastest.is_some() && !self.wants_fastest {
                return Err(ambiguous());
            }
            let answer = answer_of(index);
            if fastest.is_none_or(|fastest| answer.latency_ms < fastest.latency_ms) {
                fastest = Some(answer);
            }
        }
        fastest.ok_or_else(ambiguous)
    }

    /// For a model of engine steps: answers from each request's new tokens and its cached ones. A request with one new
    /// token is a decode.
    pub fn answer_step(&self, extend_lengths: &[u64], past_kv_lengths: &[u64]) -> Result<Answer, QueryError> {
        if self.step_columns.is_none() {
            return Err(QueryError::BadStep {
                message: format!("bad_value: {} is no model of engine steps", self.id).into(),
            });
        }
        let sums = Step::of_lengths(extend_lengths, past_kv_lengths)?.sums();
        Ok(Answer::new(&self.model.predict(&self.kernels[0], &sizes_of(&sums)), 0))
    }

    /// The model that answers.
    pub fn model_id(&self) -> &str {
        &self.id
    }

    /// The size along which an answer lies furthest outside the data, if it is outside.
    pub fn axis(&self, answer: &Answer) -> Option<&str> {
        self.size_names.get(usize::from(answer.distance_size)).filter(|_| answer.distance > 1.0).map(|name| &**name)
    }

    /// The columns that the query left out, with the values that this answer used.
    pub fn filled_in<'a>(&'a self, answer: &Answer) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let chosen = (self.kernels.len() > 1).then(|| (KERNEL, self.model.kernel_name(self.kernel_of(answer))));
        self.filled_in.iter().map(|(column, value)| (column.as_str(), value.as_str())).chain(chosen)
    }

    /// The insides of the answer for these sizes. That type is `kernelcast-model`'s, and may change in any release.
    pub fn resolved(&self, sizes: &[f64], answer: &Answer) -> Result<ResolvedQuery<'_>, QueryError> {
        let sizes = self.complete(sizes, &mut self.fixed_sizes.clone())?.to_vec();
        Ok(ResolvedQuery { model: &self.model, specialised: self.kernel_of(answer), sizes })
    }

    pub(crate) fn kernel_of(&self, answer: &Answer) -> &Specialised {
        self.kernels.get(usize::from(answer.kernel)).unwrap_or(&self.kernels[0])
    }

    /// Puts the free sizes among the fixed ones that `sizes` holds, and checks them.
    #[inline(always)]
    pub(crate) fn complete<'a>(&self, free: &[f64], sizes: &'a mut [f64; MAX_SIZES]) -> Result<&'a [f64], QueryError> {
        if free.len() != self.free.len() {
            return Err(QueryError::WrongCount { expected: self.free.len(), found: free.len() });
        }
        if let Some(columns) = &self.step_columns {
            *sizes = columns.complete(free)?;
            return Ok(&sizes[..self.size_names.len()]);
        }
        for (&index, &value) in self.free.iter().zip(free) {
            if let Some(index) = index {
                sizes[index] = self.checked(index, value)?;
            }
        }
        for (alias, program) in &self.aliases {
            let index = usize::from(alias.size);
            sizes[index] = self.checked(index, program.run_one(sizes)(alias.value))?;
        }
        if let Some(rule) = self.model.workload().broken_rule(sizes) {
            let name = |index: u16| self.size_names[usize::from(index)].clone();
            return Err(QueryError::ImpossibleShape { smaller: name(rule.smaller), larger: name(rule.larger) });
        }
        Ok(&sizes[..self.size_names.len()])
    }

    #[inline(always)]
    fn checked(&self, index: usize, value: f64) -> Result<f64, QueryError> {
        let size = &self.model.workload().sizes[index];
        if size.accepts(value) {
            return Ok(value);
        }
        Err(QueryError::BadSize { column: self.size_names[index].clone(), value, expected: size.expectation() })
    }
}
