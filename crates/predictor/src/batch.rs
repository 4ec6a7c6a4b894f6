//! Many queries at once.

use crate::answer::Answer;
use crate::error::QueryError;
use crate::kernel_query::KernelQuery;
use crate::prepared::{ModelQuery, Prepared};
use kernelcast_features::MAX_SIZES;
use kernelcast_model::Scratch;
use kernelcast_model::simd::{Simd, sizes_in_lane};
use std::num::NonZeroUsize;
use std::sync::Mutex;

/// Queries that a batch computes side by side.
const LANES: usize = 16;
const MAX_KERNELS_IN_LANES: usize = 8;
/// Threads take this many rows at a time.
const ROWS_PER_TASK: usize = 4096;

impl Prepared {
    /// Answers many queries on this thread, faster than one by one. `sizes` holds
    /// them one after the other, and `answers` has a slot for each.
    pub fn answer_batch(&self, sizes: &[f64], answers: &mut [Result<Answer, QueryError>]) -> Result<(), QueryError> {
        self.check_lengths(sizes.len(), answers.len())?;
        self.answer_rows(sizes, answers);
        Ok(())
    }

    /// As [`answer_batch`](Self::answer_batch), on this many threads, or on all cores for `None`.
    pub fn answer_batch_parallel(
        &self,
        sizes: &[f64],
        answers: &mut [Result<Answer, QueryError>],
        threads: Option<NonZeroUsize>,
    ) -> Result<(), QueryError> {
        self.check_lengths(sizes.len(), answers.len())?;
        let threads = threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let helpers = threads.min(answers.len().div_ceil(ROWS_PER_TASK)).saturating_sub(1);
        let tasks = Mutex::new(answers.chunks_mut(ROWS_PER_TASK).enumerate());
        let work = || {
            while let Some((task, answers)) = tasks.lock().ok().and_then(|mut tasks| tasks.next()) {
                self.answer_rows(&sizes[task * ROWS_PER_TASK * self.free_names.len()..], answers);
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..helpers {
                // If the system refuses a thread, the others do its share.
                let _ = std::thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        Ok(())
    }

    fn check_lengths(&self, sizes: usize, answers: usize) -> Result<(), QueryError> {
        let expected = answers * self.free_names.len();
        if sizes == expected { Ok(()) } else { Err(QueryError::WrongCount { expected, found: sizes }) }
    }

    /// Fills `answers` from the first rows of `sizes`.
    pub(crate) fn answer_rows(&self, sizes: &[f64], answers: &mut [Result<Answer, QueryError>]) {
        if let (ModelQuery::Kernel(query), None) = (&self.kind, &self.table)
            && query.runs_every_kernel()
        {
            return query.kernels[0].simd.run(
                #[inline(always)]
                |simd| query.answer_in_lanes(sizes, answers, simd),
            );
        }
        for (index, answer) in answers.iter_mut().enumerate() {
            *answer = self.answer(row(sizes, self.free_names.len(), index));
        }
    }
}

impl KernelQuery {
    /// Without `best` each query runs one kernel, so running them all would be the slower way.
    fn runs_every_kernel(&self) -> bool {
        self.kernels.len() == 1 || (self.wants_fastest && self.kernels.len() <= MAX_KERNELS_IN_LANES)
    }

    #[inline(always)]
    fn answer_in_lanes(&self, sizes: &[f64], answers: &mut [Result<Answer, QueryError>], simd: Simd) {
        let mut by_kernel = [[Answer::default(); LANES]; MAX_KERNELS_IN_LANES];
        let mut scratch = Scratch::default();
        // Lanes with no valid query keep these sizes, or an earlier query's.
        let mut columns = [[1.0; LANES]; MAX_SIZES];
        let columns = &mut columns[..self.model.workload().sizes.len()];
        for (chunk, answers) in answers.chunks_mut(LANES).enumerate() {
            for (lane, answer) in answers.iter_mut().enumerate() {
                match self.complete(row(sizes, self.free.len(), chunk * LANES + lane), &mut self.fixed_sizes.clone()) {
                    Ok(all) => {
                        columns.iter_mut().zip(all).for_each(|(column, &size)| column[lane] = size);
                        *answer = Ok(Answer::default());
                    }
                    Err(error) => *answer = Err(error),
                }
            }
            for (index, (kernel, of_kernel)) in self.kernels.iter().zip(&mut by_kernel).enumerate() {
                let predictions = self.model.predict_lanes(kernel, columns, &mut scratch, simd);
                for (answer, prediction) in of_kernel.iter_mut().zip(&predictions) {
                    *answer = Answer::new(prediction, index);
                }
            }
            for (lane, answer) in answers.iter_mut().enumerate().filter(|(_, answer)| answer.is_ok()) {
                *answer = match self.kernels.len() {
                    1 => Ok(by_kernel[0][lane]),
                    _ => self.choose_kernel(&sizes_in_lane(columns, lane), |index| by_kernel[index][lane]),
                };
            }
        }
    }
}

#[inline(always)]
fn row(sizes: &[f64], width: usize, index: usize) -> &[f64] {
    &sizes[index * width..(index + 1) * width]
}
