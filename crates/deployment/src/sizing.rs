//! Turns a step into the sizes that one kernel is asked for.

use crate::batch::Batch;
use crate::uneven::{Occupancy, even_length};
use kernelcast_features::fast_math::{max, round};
pub use kernelcast_features::step::RowKind;
use kernelcast_features::step::{Counts, Requests};

/// Reading a cached key takes as long as attending to it with this many queries, over the heads that share it.
const QUERIES_PER_READ: f64 = 96.0;
/// A prompt is priced in a batch of its like that is no larger than this, which the modules' sweeps reach.
const MAX_LIKE_PROMPTS: f64 = 256.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sizing {
    /// One size, which is a multiple of some count of rows.
    RowKind { column: &'static str, rows: RowKind, factor: f64 },
    /// A batch of decodes. `column` is their cached length.
    Decodes { column: &'static str, reach: Reach, occupancy: Occupancy },
    /// Prompts in a kernel that does nothing but attend.
    Prompts(Reach),
    /// Prompts in a module that has projections too.
    PromptModules,
    /// Prompts in a recurrent layer, for which cached tokens cost nothing.
    Scans,
    /// Decodes in a recurrent layer.
    StateUpdates,
}

/// The keys that attention reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reach {
    /// The most tokens that a query sees.
    pub window: f64,
    /// The queries of one token that share a read of a key.
    pub heads_per_key: f64,
}

impl Sizing {
    pub fn rows(column: &'static str, rows: RowKind) -> Self {
        Self::RowKind { column, rows, factor: 1.0 }
    }

    /// The sizes that differ from step to step.
    pub fn columns(&self) -> Vec<&'static str> {
        match *self {
            Self::RowKind { column, .. } => vec![column],
            Self::Decodes { column, .. } => vec!["batch_size", column],
            Self::Prompts(_) => vec!["batch_size", "isl"],
            Self::PromptModules => vec!["batch_size", "isl", "step"],
            Self::Scans => vec!["batch_size", "seq_len"],
            Self::StateUpdates => vec!["batch_size"],
        }
    }

    pub fn runs_in(&self, batch: &Batch) -> bool {
        match *self {
            Self::RowKind { rows, .. } => batch.count(rows) > 0.0,
            Self::Decodes { .. } | Self::StateUpdates => batch.counts.decodes > 0.0,
            Self::Prompts(_) | Self::PromptModules | Self::Scans => batch.counts.prefills > 0.0,
        }
    }

    /// Calls `ask` with the values of those sizes, and with the weight of that query in the kernel's time.
    pub fn queries<E>(&self, batch: &Batch, mut ask: impl FnMut(&[f64], f64) -> Result<(), E>) -> Result<(), E> {
        let Batch { step, counts, decode_width, .. } = batch;
        match *self {
            _ if !self.runs_in(batch) => Ok(()),
            Self::RowKind { rows, factor, .. } => ask(&[whole(factor * batch.count(rows))], 1.0),
            Self::Decodes { reach, occupancy, .. } => {
                let cached = even_length(batch, reach.window, occupancy);
                ask(&[decode_width * counts.decodes, whole(length_of_each(cached, *decode_width, reach))], 1.0)
            }
            Self::Prompts(reach) => ask(&[counts.prefills, whole(fresh_length(&step.prefills, counts, reach))], 1.0),
            Self::PromptModules => {
                for alike in &step.prefills {
                    // With as many tokens as the step has, the batch spreads the weights' bytes as the step does.
                    let prompts = whole((counts.prefill_tokens / alike.new).min(MAX_LIKE_PROMPTS).max(alike.count));
                    ask(&[prompts, whole(alike.new), alike.cached.round()], alike.count / prompts)?;
                }
                Ok(())
            }
            Self::Scans => ask(&[counts.prefills, whole(counts.prefill_tokens / counts.prefills)], 1.0),
            // A decode reads its state once, and writes one for each token that it computes.
            Self::StateUpdates => ask(&[whole(counts.decodes * (1.0 + decode_width) / 2.0)], 1.0),
        }
    }
}

/// The nearest size that a kernel can have.
#[inline(always)]
pub fn whole(size: f64) -> f64 {
    max(round(size), 1.0)
}

/// Sweeps have no verification, so each of its `width` tokens is priced as a decode with a cache of this length. The
/// tokens share their reads, until there are so many queries that the arithmetic decides.
fn length_of_each(cached: f64, width: f64, Reach { window, heads_per_key }: Reach) -> f64 {
    let passes = (width * heads_per_key).max(QUERIES_PER_READ) / heads_per_key.max(QUERIES_PER_READ);
    if width > 1.0 { cached.min(window) * passes / width } else { cached }
}

/// The length of fresh, equal prompts that have as many query-key pairs as these. Sweeps have only such prompts.
fn fresh_length(prefills: &[Requests], counts: &Counts, Reach { window, heads_per_key }: Reach) -> f64 {
    let mut pairs = 0.0;
    for prefill in prefills {
        let padding = (QUERIES_PER_READ / heads_per_key - prefill.new).max(0.0) * prefill.cached.min(window);
        pairs += (prefill.pairs(window) + prefill.count * padding) / counts.prefills;
    }
    let without_window = (2.0 * pairs + 0.25).sqrt() - 0.5;
    if without_window <= window { without_window } else { pairs / window + (window - 1.0) / 2.0 }
}

impl Reach {
    /// Each query of sparse attention picks its own keys, so several tokens share no reads.
    pub const SPARSE: Self = Self { window: f64::INFINITY, heads_per_key: QUERIES_PER_READ };
}

#[test]
fn equal_fresh_prompts_keep_their_length() {
    for (length, window) in [(2.0, f64::INFINITY), (100.0, 128.0), (4096.0, 128.0), (4096.0, f64::INFINITY)] {
        let step = kernelcast_features::step::Step {
            prefills: vec![Requests { count: 3.0, new: length, cached: 0.0 }],
            ..Default::default()
        };
        assert_eq!(fresh_length(&step.prefills, &step.counts(), Reach { window, heads_per_key: 8.0 }).round(), length);
    }
}
