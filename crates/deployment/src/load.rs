//! Turns a step into the sizes that one kernel is asked for.

use kernelcast_features::fast_math::min;
pub(crate) use kernelcast_features::step::Rows;
use kernelcast_features::step::{Requests, Step, Sums};

/// Reading a cached key takes as long as attending to it with this many queries, over the heads that share it.
const QUERIES_PER_READ: f64 = 96.0;
/// Uneven decodes cost as if each were longer by this share of their standard deviation, at most.
const IMBALANCE: f64 = 0.5;
/// A prompt is priced in a batch of its like that is no larger than this, which the modules' sweeps reach.
const MAX_LIKE_PROMPTS: f64 = 256.0;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Load {
    /// One size, which is a multiple of some count of rows.
    Rows { column: &'static str, rows: Rows, factor: f64 },
    /// A batch of decodes. `column` is their cached length plus `offset`.
    Decodes { column: &'static str, offset: f64, window: f64, waves_per_request: f64 },
    /// Prompts in a kernel that does nothing but attend.
    Prompts { window: f64, heads_per_key: f64 },
    /// Prompts in a module that has projections too.
    PromptModules,
}

impl Load {
    /// The sizes that differ from step to step.
    pub fn columns(&self) -> Vec<&'static str> {
        match *self {
            Self::Rows { column, .. } => vec![column],
            Self::Decodes { column, .. } => vec!["batch_size", column],
            Self::Prompts { .. } => vec!["batch_size", "isl"],
            Self::PromptModules => vec!["batch_size", "isl", "step"],
        }
    }

    /// Calls `ask` with the values of those sizes, and with the weight of that query in the kernel's time.
    pub fn queries<E>(
        &self,
        step: &Step,
        sums: &Sums,
        mut ask: impl FnMut(&[f64], f64) -> Result<(), E>,
    ) -> Result<(), E> {
        match *self {
            Self::Rows { rows, factor, .. } if rows.count(sums) > 0.0 => ask(&[whole(factor * rows.count(sums))], 1.0),
            Self::Decodes { offset, window, waves_per_request, .. } if sums.decodes > 0.0 => {
                let cached = even_length(&step.decodes, sums, window, waves_per_request * sums.decodes);
                ask(&[sums.decodes, whole(cached + offset)], 1.0)
            }
            Self::Prompts { window, heads_per_key } if sums.prefills > 0.0 => {
                ask(&[sums.prefills, whole(fresh_length(&step.prefills, sums, window, heads_per_key))], 1.0)
            }
            Self::PromptModules => {
                for own in &step.prefills {
                    // With as many tokens as the step has, the batch spreads the weights' bytes as the step does.
                    let batch = whole((sums.prefill_tokens / own.new).min(MAX_LIKE_PROMPTS).max(own.count));
                    ask(&[batch, whole(own.new), own.cached.round()], own.count / batch)?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// The nearest size that a kernel can have.
pub(crate) fn whole(size: f64) -> f64 {
    size.round().max(1.0)
}

/// The cached length of an even batch that takes as long as these decodes.
///
/// The longest request finishes last. That matters most at one wave of blocks: with fewer the kernel splits long
/// caches, and with more the short ones fill the gaps.
fn even_length(decodes: &[Requests], sums: &Sums, window: f64, waves: f64) -> f64 {
    if decodes.iter().all(|own| own.cached >= window) {
        return sums.decode_cached / sums.decodes;
    }
    let (mut sum, mut sum_of_squares) = (0.0, 0.0);
    for own in decodes {
        let seen = min(own.cached, window);
        sum += own.count * seen;
        sum_of_squares += own.count * seen * seen;
    }
    let (mean, mean_square) = (sum / sums.decodes, sum_of_squares / sums.decodes);
    let deviation = (mean_square - mean * mean).max(0.0).sqrt();
    mean + IMBALANCE * waves.min(1.0 / waves) * deviation
}

/// The length of fresh, equal prompts that have as many query-key pairs as these. Sweeps have only such prompts.
fn fresh_length(prefills: &[Requests], sums: &Sums, window: f64, heads_per_key: f64) -> f64 {
    let mut pairs = 0.0;
    for own in prefills {
        let padding = (QUERIES_PER_READ / heads_per_key - own.new).max(0.0) * own.cached.min(window);
        pairs += (own.pairs(window) + own.count * padding) / sums.prefills;
    }
    let without_window = (2.0 * pairs + 0.25).sqrt() - 0.5;
    if without_window <= window { without_window } else { pairs / window + (window - 1.0) / 2.0 }
}

#[test]
fn an_even_batch_keeps_its_length() {
    for (length, window) in [(2.0, f64::INFINITY), (100.0, 128.0), (4096.0, 128.0), (4096.0, f64::INFINITY)] {
        let step = Step {
            prefills: vec![Requests { count: 3.0, new: length, cached: 0.0 }],
            decodes: vec![Requests { count: 5.0, new: 1.0, cached: length }],
        };
        assert_eq!(fresh_length(&step.prefills, &step.sums(), window, 8.0).round(), length);
        assert_eq!(even_length(&step.decodes, &step.sums(), window, 1.0).round(), length);
    }
}
