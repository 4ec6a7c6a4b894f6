//! A query with everything resolved but some sizes.

use crate::answer::{Answer, Notes};
use crate::error::{PrepareError, QueryError};
use crate::parts::vector::Vectors;
use crate::parts::{Bound, Choice, LEVELS, Model, Scratch};
use crate::select::Given;
use crate::settle::{Settled, settle};
use kernelcast_features::text::listed;
use kernelcast_features::{Alias, KERNEL, MOST_SIZES, Program};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

/// Queries that a batch computes side by side.
const LANES: usize = 16;
/// Threads take this many rows at a time.
const ROWS_PER_TASK: usize = 4096;

type Sizes = [f64; MOST_SIZES];
type Outcome = Result<Answer, QueryError>;

/// A query that needs only its sizes. Answering allocates nothing and takes no lock, and threads
/// can share it. [`Models::prepare`](crate::Models::prepare) makes one.
#[derive(Clone, Debug)]
pub struct Prepared {
    pub(crate) model: Arc<Model>,
    /// One for each kernel that may answer.
    pub(crate) options: Vec<Bound>,
    id: String,
    kernel_category: usize,
    fastest_kernel: bool,
    fixed: Sizes,
    free: Vec<usize>,
    aliases: Vec<(Alias, Program)>,
    filled: Vec<(String, String)>,
    /// Shared with errors, so that they need no allocation.
    size_names: Vec<Arc<str>>,
    kernel_names: Arc<str>,
}

impl Prepared {
    pub(crate) fn new(model: Arc<Model>, given: &Given) -> Result<Self, PrepareError> {
        let Settled { settings, fastest_kernel, sizes, free, aliases, filled } = settle(&model, given)?;
        let workload = &model.trend.workload;
        let mut fixed = [0.0; MOST_SIZES];
        fixed[..sizes.len()].copy_from_slice(&sizes);
        let compile =
            |alias: Alias| (alias.clone(), Program::compile(&workload.graph, &settings[0].keys, &[alias.value]));
        let mut prepared = Self {
            id: model.card.key.id(),
            aliases: aliases.into_iter().map(compile).collect(),
            options: settings.into_iter().map(|setting| model.bind(setting)).collect(),
            kernel_category: workload.category_index(KERNEL).unwrap_or(0),
            size_names: workload.sizes.iter().map(|size| size.name.as_str().into()).collect(),
            kernel_names: "".into(),
            model,
            fastest_kernel,
            fixed,
            free,
            filled,
        };
        if prepared.options.len() > 1 {
            let mut choices: Vec<String> =
                prepared.options.iter().map(|option| prepared.kernel_of(option).to_owned()).collect();
            prepared.kernel_names = listed(&choices).into();
            if !fastest_kernel && matches!(prepared.model.domain.kernels.nodes[..], [] | [Choice::Labels(_)]) {
                choices.push("or best".to_owned());
                return Err(PrepareError::Ambiguous { column: KERNEL.to_owned(), choices });
            }
        }
        Ok(prepared)
    }

    /// Gives intervals at another level than 0.9, from 0.01 to 0.999.
    pub fn with_level(mut self, level: f64) -> Result<Self, PrepareError> {
        if !(0.01..=LEVELS[LEVELS.len() - 1]).contains(&level) {
            return Err(PrepareError::BadValue {
                column: "level".to_owned(),
                value: level.to_string(),
                expected: "a share from 0.01 to 0.999",
            });
        }
        let factor = self.model.calibration.level_factor(level);
        self.options.iter_mut().for_each(|option| option.level_factor = factor);
        Ok(self)
    }

    /// Uses another vector path than the best, for tests and benchmarks.
    #[doc(hidden)]
    pub fn with_vectors(mut self, vectors: Vectors) -> Self {
        self.options.iter_mut().for_each(|option| option.vectors = vectors);
        self
    }

    /// Answers for these sizes, which come in the order that they were named in.
    pub fn answer(&self, sizes: &[f64]) -> Result<Answer, QueryError> {
        let all = self.complete(sizes)?;
        let all = &all[..self.size_names.len()];
        if let [only] = &self.options[..] {
            return Ok(self.marked_if_free(self.model.answer(only, all).0, all));
        }
        let mut best: Option<Answer> = None;
        for (index, option) in self.options.iter().enumerate().filter(|(_, option)| self.ran_for(option, all)) {
            if best.is_some() && !self.fastest_kernel {
                best = None;
                break;
            }
            let answer = Answer { option: index as u16, ..self.model.answer(option, all).0 };
            best = best.filter(|best| best.latency_ms <= answer.latency_ms).or(Some(answer));
        }
        let answer = best.ok_or_else(|| QueryError::AmbiguousKernel { choices: self.kernel_names.clone() })?;
        Ok(self.marked_if_free(answer, all))
    }

    /// Answers many queries on this thread, several times faster than one by one. `sizes` holds
    /// them one after the other, and `answers` has a place for each.
    pub fn answer_batch(&self, sizes: &[f64], answers: &mut [Result<Answer, QueryError>]) -> Result<(), QueryError> {
        let width = self.batch_width(sizes, answers)?;
        let row = |index: usize| &sizes[index * width..(index + 1) * width];
        let [option] = &self.options[..] else {
            answers.iter_mut().enumerate().for_each(|(index, answer)| *answer = self.answer(row(index)));
            return Ok(());
        };
        option.vectors.run(
            #[inline(always)]
            |vectors| {
                let mut scratch = Scratch::default();
                // Lanes with no valid query keep these sizes, or an earlier query's.
                let mut lanes = [[1.0; LANES]; MOST_SIZES];
                let lanes = &mut lanes[..self.size_names.len()];
                for (chunk, answers) in answers.chunks_mut(LANES).enumerate() {
                    for (lane, answer) in answers.iter_mut().enumerate() {
                        *answer = self.complete(row(chunk * LANES + lane)).map(|all| {
                            lanes.iter_mut().zip(all).for_each(|(column, size)| column[lane] = size);
                            self.marked_if_free(Answer::default(), &all)
                        });
                    }
                    let computed = self.model.answer_lanes(option, lanes, &mut scratch, vectors);
                    for (answer, (mut computed, _)) in answers.iter_mut().zip(computed) {
                        if let Ok(answer) = answer {
                            computed.notes |= answer.notes;
                            *answer = computed;
                        }
                    }
                }
            },
        );
        Ok(())
    }

    /// As [`answer_batch`](Self::answer_batch), on this many threads, or on all cores for `None`.
    pub fn answer_batch_parallel(
        &self,
        sizes: &[f64],
        answers: &mut [Result<Answer, QueryError>],
        threads: Option<NonZeroUsize>,
    ) -> Result<(), QueryError> {
        let width = self.batch_width(sizes, answers)?;
        let threads = threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let helpers = threads.min(answers.len().div_ceil(ROWS_PER_TASK)).saturating_sub(1);
        let tasks = Mutex::new(answers.chunks_mut(ROWS_PER_TASK).enumerate());
        let work = || {
            while let Some((task, answers)) = tasks.lock().ok().and_then(|mut tasks| tasks.next()) {
                // The lengths agree, which is all that a batch can fail on.
                let _ = self.answer_batch(&sizes[task * ROWS_PER_TASK * width..][..answers.len() * width], answers);
            }
        };
        std::thread::scope(|scope| {
            // If the system refuses a thread, the others do its share.
            (0..helpers).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, work)));
            work();
        });
        Ok(())
    }

    /// The model that answers.
    pub fn model_id(&self) -> &str {
        &self.id
    }

    /// The size along which an answer lies furthest outside the data, if it is outside.
    pub fn axis(&self, answer: &Answer) -> Option<&str> {
        self.size_names.get(usize::from(answer.axis)).filter(|_| answer.distance > 1.0).map(|name| &**name)
    }

    /// The columns that the query left out, with the values that this answer used.
    pub fn filled_in<'a>(&'a self, answer: &Answer) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let chosen = (self.options.len() > 1).then(|| (KERNEL, self.kernel_of(self.option_of(answer))));
        self.filled.iter().map(|(column, value)| (column.as_str(), value.as_str())).chain(chosen)
    }

    pub(crate) fn option_of(&self, answer: &Answer) -> &Bound {
        self.options.get(usize::from(answer.option)).unwrap_or(&self.options[0])
    }

    fn kernel_of(&self, option: &Bound) -> &str {
        let level = option.setting.levels[self.kernel_category];
        level.map_or("", |level| &self.model.card.categories[self.kernel_category].levels[usize::from(level)].spelling)
    }

    /// Whether the sweep ran this option's kernel for such shapes.
    fn ran_for(&self, option: &Bound, sizes: &[f64]) -> bool {
        let ran = self.model.domain.kernels.labels(&option.setting.levels, sizes);
        let among =
            |option: &Bound| option.setting.levels[self.kernel_category].is_some_and(|kernel| ran.contains(&kernel));
        among(option) || !self.options.iter().any(among)
    }

    #[inline(always)]
    fn marked_if_free(&self, mut answer: Answer, sizes: &[f64]) -> Answer {
        let no_cost = &self.model.domain.no_cost;
        if !no_cost.nodes.is_empty() && no_cost.labels(&self.option_of(&answer).setting.levels, sizes) == [1] {
            answer.notes |= Notes::NO_COST;
        }
        answer
    }

    fn batch_width(&self, sizes: &[f64], answers: &[Outcome]) -> Result<usize, QueryError> {
        let expected = answers.len() * self.free.len();
        if sizes.len() == expected {
            Ok(self.free.len())
        } else {
            Err(QueryError::WrongCount { expected, found: sizes.len() })
        }
    }

    /// Puts the free sizes among the fixed ones, and checks them.
    #[inline(always)]
    pub(crate) fn complete(&self, free: &[f64]) -> Result<Sizes, QueryError> {
        if free.len() != self.free.len() {
            return Err(QueryError::WrongCount { expected: self.free.len(), found: free.len() });
        }
        let workload = &self.model.trend.workload;
        let checked = |place: usize, value: f64| match &workload.sizes[place] {
            size if size.accepts(value) => Ok(value),
            size => {
                Err(QueryError::BadSize { column: self.size_names[place].clone(), value, expected: size.expectation() })
            }
        };
        let mut all = self.fixed;
        for (&place, &value) in self.free.iter().zip(free) {
            all[place] = checked(place, value)?;
        }
        for (alias, program) in &self.aliases {
            all[usize::from(alias.size)] = checked(alias.size.into(), program.run_one(&all)(alias.value))?;
        }
        let name = |place: u16| self.size_names[usize::from(place)].clone();
        match workload.broken_rule(&all) {
            Some(rule) => Err(QueryError::ImpossibleShape { smaller: name(rule.smaller), larger: name(rule.larger) }),
            None => Ok(all),
        }
    }
}
