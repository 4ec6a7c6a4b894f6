//! A prepared query to a kernel's model.

use crate::answer::Answer;
use crate::error::{PrepareError, QueryError};
use crate::query::Query;
use crate::resolve::resolve;
use kernelcast_features::names::listed;
use kernelcast_features::{Alias, KERNEL, MAX_SIZES, Program};
use kernelcast_model::{KernelModel, Specialised};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(crate) struct KernelQuery {
    pub model: Arc<KernelModel>,
    /// The model, specialised to each kernel that may answer.
    pub kernels: Vec<Specialised>,
    /// The index of each free size, or `None` for a label.
    pub free: Vec<Option<usize>>,
    pub wants_fastest: bool,
    pub fixed_sizes: [f64; MAX_SIZES],
    aliases: Vec<(Alias, Program)>,
    // Errors share these, so that making one allocates nothing.
    size_names: Vec<Arc<str>>,
    kernel_names: Arc<str>,
}

impl KernelQuery {
    /// Adds the columns that the query left out to `filled_in`.
    pub fn new(
        model: Arc<KernelModel>,
        query: &Query,
        filled_in: &mut Vec<(String, String)>,
    ) -> Result<Self, PrepareError> {
        let (resolved, workload) = (resolve(&model, query)?, model.workload());
        filled_in.extend(resolved.filled_in);
        let mut aliases = Vec::new();
        for alias in resolved.aliases {
            let program = Program::compile(&workload.graph, &resolved.kernels[0].keys, &[alias.value]);
            aliases.push((alias, program));
        }
        let is_fixed = |size: usize| {
            let is_aliased = aliases.iter().any(|(alias, _)| usize::from(alias.size) == size);
            !is_aliased && !resolved.free.contains(&Some(size))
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
            wants_fastest: resolved.wants_fastest,
            fixed_sizes: resolved.sizes,
            aliases,
            size_names: workload.sizes.iter().map(|size| size.name.as_str().into()).collect(),
            kernel_names: listed(names).into(),
            model,
        })
    }

    pub fn answer(&self, free: &[f64]) -> Result<Answer, QueryError> {
        let mut all = self.fixed_sizes;
        let sizes = self.complete(free, &mut all)?;
        if let [only] = &self.kernels[..] {
            return self.model.predict_as(only, sizes, |prediction| Ok(Answer::new(prediction, 0)));
        }
        self.choose_kernel(sizes, |index| Answer::new(&self.model.predict(&self.kernels[index], sizes), index))
    }

    /// The answer of the kernel that the sweep ran for such sizes, or of the fastest if that was asked for.
    #[inline(always)]
    pub fn choose_kernel(&self, sizes: &[f64], answer_of: impl Fn(usize) -> Answer) -> Result<Answer, QueryError> {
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

    pub fn kernel_of(&self, answer: &Answer) -> &Specialised {
        self.kernels.get(usize::from(answer.kernel)).unwrap_or(&self.kernels[0])
    }

    /// Puts the free sizes among the fixed ones that `sizes` holds, and checks them.
    #[inline(always)]
    pub fn complete<'a>(&self, free: &[f64], sizes: &'a mut [f64; MAX_SIZES]) -> Result<&'a [f64], QueryError> {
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

    /// The scale and offset that turn a size's value into that of the alias which the query gives it by.
    pub fn to_query(&self, size: usize) -> [f64; 2] {
        let Some((alias, program)) = self.aliases.iter().find(|(alias, _)| usize::from(alias.size) == size) else {
            return [1.0, 0.0];
        };
        let [one, two] = [1.0, 2.0].map(|given| {
            let mut sizes = self.fixed_sizes;
            sizes[size] = given;
            program.run_one(&sizes)(alias.value)
        });
        if two > one { [1.0 / (two - one), 1.0 - one / (two - one)] } else { [1.0, 0.0] }
    }
}
