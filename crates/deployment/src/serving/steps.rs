//! The typical steps of a load, by the number of requests that decode in them. Each is asked for once.

use super::factors::{Factor, Factors};
use super::load::{Arrivals, Load};
use crate::answer::StepAnswer;
use crate::cost::prefill_share;
use crate::deployment::Deployment;
use crate::error::Result;
use crate::group::KernelGroup;
use kernelcast_features::step::{Requests, Step};
use std::cell::RefCell;
use std::collections::BTreeMap;

/// What a prompt adds to a step of decodes is at least this share of that step, whatever the two models' errors.
const MIN_ADDED_SHARE: f64 = 0.05;

/// The GPU's time in the blocks that each copy of attention runs alone, and in those that all copies share.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub local_ms: f64,
    pub shared_ms: f64,
}

/// The times of one number of decodes, under some factors.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    pub decode: Work,
    /// What the first chunk of a prompt adds to a step, and each further one.
    pub first_chunk: Work,
    pub next_chunk: Work,
    /// The host's time for a step of decodes, and for one with a chunk.
    pub decode_launch_ms: f64,
    pub prefill_launch_ms: f64,
}

/// The steps behind those times.
pub struct Answers {
    pub decode: StepAnswer,
    pub one_chunk: StepAnswer,
    several_chunks: StepAnswer,
}

pub struct Steps<'a> {
    pub deployment: &'a Deployment,
    pub load: Load,
    /// The steps that one prompt takes, and how many of its chunks fit in a step.
    pub chunks: f64,
    pub chunks_per_step: f64,
    chunk: Requests,
    /// By the number of decodes.
    answers: RefCell<BTreeMap<u64, Answers>>,
}

impl<'a> Steps<'a> {
    pub fn new(deployment: &'a Deployment, load: &Load) -> Result<Self> {
        load.check()?;
        deployment.load_all()?;
        let budget = load.max_num_batched_tokens.unwrap_or(deployment.engine.scheduler.max_batched_tokens);
        // A prompt that is cached in full still computes its last token.
        let uncached = (load.isl - load.prefix).max(1.0);
        let chunks = (uncached / budget).ceil();
        let new = uncached / chunks;
        let chunk = Requests { count: 1.0, new: new.round(), cached: (load.prefix + (uncached - new) / 2.0).round() };
        Ok(Self { deployment, load: *load, chunks, chunks_per_step: budget / new, chunk, answers: RefCell::default() })
    }

    /// The batches that run side by side: one for each copy of attention and each stage of a pipeline.
    pub fn lanes(&self) -> f64 {
        (self.deployment.parallel.attention_dp * self.deployment.parallel.pp) as f64
    }

    /// Whether it has a pipeline, copies of attention or speculation, which none of the real runs had.
    pub fn is_untried(&self) -> bool {
        self.lanes() > 1.0 || self.deployment.speculation.drafted > 0.0
    }

    /// Between two counts of decodes whose steps are asked for, times are interpolated.
    pub fn times(&self, decodes: f64, factors: &Factors) -> Result<Times> {
        let [below, above] = self.counts_around(decodes);
        let lower = self.with_answers(below, |answers| self.times_of(answers, factors))?;
        if above == below {
            return Ok(lower);
        }
        let upper = self.with_answers(above, |answers| self.times_of(answers, factors))?;
        let mix = |lower: f64, upper: f64| lower + (upper - lower) * (decodes - below) / (above - below);
        let mix_work = |lower: Work, upper: Work| Work {
            local_ms: mix(lower.local_ms, upper.local_ms),
            shared_ms: mix(lower.shared_ms, upper.shared_ms),
        };
        Ok(Times {
            decode: mix_work(lower.decode, upper.decode),
            first_chunk: mix_work(lower.first_chunk, upper.first_chunk),
            next_chunk: mix_work(lower.next_chunk, upper.next_chunk),
            decode_launch_ms: mix(lower.decode_launch_ms, upper.decode_launch_ms),
            prefill_launch_ms: mix(lower.prefill_launch_ms, upper.prefill_launch_ms),
        })
    }

    /// Reads the steps that are nearest to this many decodes.
    pub fn with_nearest<T>(&self, decodes: f64, read: impl FnOnce(&Answers) -> T) -> Result<T> {
        self.with_answers(self.counts_around(decodes)[1], read)
    }

    /// A closed loop's own count is asked for as it is. Otherwise the counts are 1, 2, 3, 4, 6, 8, 12 and so on.
    fn counts_around(&self, decodes: f64) -> [f64; 2] {
        let power = decodes.log2().floor().exp2();
        let stride = (power / 2.0).max(1.0);
        let mut ends = [(decodes / stride).floor() * stride, (decodes / stride).ceil() * stride];
        if let Arrivals::Concurrency(users) = self.load.arrivals {
            let each = (users / self.lanes()).ceil();
            if (ends[0]..=ends[1]).contains(&each) {
                ends = if decodes == each {
                    [each; 2]
                } else if decodes < each {
                    [ends[0], each]
                } else {
                    [each, ends[1]]
                };
            }
        }
        ends
    }

    fn with_answers<T>(&self, decodes: f64, read: impl FnOnce(&Answers) -> T) -> Result<T> {
        if let Some(answers) = self.answers.borrow().get(&(decodes as u64)) {
            return Ok(read(answers));
        }
        let beside_prompts = if self.deployment.engine.scheduler.mixes_phases { decodes - 1.0 } else { 0.0 };
        let answers = Answers {
            decode: self.answer(0.0, decodes)?,
            one_chunk: self.answer(1.0, beside_prompts)?,
            several_chunks: self.answer(self.several(), beside_prompts)?,
        };
        Ok(read(self.answers.borrow_mut().entry(decodes as u64).or_insert(answers)))
    }

    fn several(&self) -> f64 {
        self.chunks_per_step.floor().clamp(2.0, 256.0)
    }

    /// The decodes are spread evenly over their outputs. Two groups have that mean and variance.
    fn answer(&self, chunks: f64, decodes: f64) -> Result<StepAnswer> {
        let Load { isl, osl, .. } = self.load;
        let (half, spread) = ((decodes / 2.0).floor(), osl / 12f64.sqrt());
        let groups = [(half, -spread), (half, spread), (decodes - 2.0 * half, 0.0)];
        let decode =
            |(count, offset): (f64, f64)| Requests { count, new: 1.0, cached: (isl + osl / 2.0 + offset).round() };
        self.deployment.served_step(&Step {
            prefills: Vec::from_iter((chunks > 0.0).then_some(Requests { count: chunks, ..self.chunk })),
            decodes: groups.into_iter().filter(|(count, _)| *count > 0.0).map(decode).collect(),
            ..Step::default()
        })
    }

    fn times_of(&self, answers: &Answers, factors: &Factors) -> Times {
        let decode = work(&answers.decode, &Factors::ONES, 1.0);
        // Measured steps ran under load already.
        let is_measured = self.deployment.step_model.is_some();
        let prefill_factor = if is_measured { 1.0 } else { self.deployment.engine.overheads.prefill_factor };
        let [one, several] =
            [(&answers.one_chunk, 1.0), (&answers.several_chunks, self.several())].map(|(answer, chunks)| {
                let slowdown = prefill_share(chunks * self.chunk.new) * (prefill_factor - 1.0);
                work(answer, &Factors::ONES, 1.0 + slowdown)
            });
        let without_chunk = if self.deployment.engine.scheduler.mixes_phases { decode } else { Work::default() };
        let scale = factors[Factor::Speed] * factors[Factor::Prefill];
        let added = |more: Work, less: Work, chunks: f64| {
            let each = |more: f64, less: f64| scale * (more - less).max(MIN_ADDED_SHARE * more) / chunks;
            Work { local_ms: each(more.local_ms, less.local_ms), shared_ms: each(more.shared_ms, less.shared_ms) }
        };
        // A server that is set up for a load captures graphs up to its largest batch.
        let decode_launch_ms = if self.deployment.has_given_graphs { answers.decode.launch_ms } else { 0.0 };
        Times {
            decode: work(&answers.decode, factors, 1.0),
            first_chunk: added(one, without_chunk, 1.0),
            next_chunk: added(several, one, self.several() - 1.0),
            decode_launch_ms: factors[Factor::Launch] * decode_launch_ms,
            prefill_launch_ms: factors[Factor::Launch] * answers.one_chunk.launch_ms,
        }
    }
}

impl Work {
    pub fn total_ms(self) -> f64 {
        self.local_ms + self.shared_ms
    }
}

/// `clock_factor` slows all but the small kernels.
fn work(answer: &StepAnswer, factors: &Factors, clock_factor: f64) -> Work {
    let mut work = Work::default();
    for time in answer.breakdown() {
        let ms = time.latency_ms * factors[Factor::Speed] * factors[Factor::of_group(time.group)];
        match time.group {
            KernelGroup::Host => {}
            KernelGroup::SmallKernels => work.local_ms += ms,
            KernelGroup::Experts | KernelGroup::Collectives => work.shared_ms += clock_factor * ms,
            _ => work.local_ms += clock_factor * ms,
        }
    }
    work
}
