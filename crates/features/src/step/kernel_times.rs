//! A deployment's kernel times as tables, which a step model takes for its prior and keeps in its file.

use super::graphs::GraphLimits;
use crate::lookup_table::LookupTable;

/// Added to a prompt's cached tokens, so that a table in logs can have none.
pub const CACHED_OFFSET: f64 = 64.0;

#[derive(Clone, Debug, PartialEq)]
pub struct KernelTimes {
    /// Says which layout and kernel models they are of.
    pub description: String,
    pub tables: Vec<KernelTable>,
    /// What the host is expected to need for a step without a CUDA graph.
    pub eager_host_ms: f64,
    /// The engine's defaults.
    pub graph_limits: GraphLimits,
}

/// The milliseconds of some kernels of one group.
#[derive(Clone, Debug, PartialEq)]
pub struct KernelTable {
    pub group: &'static str,
    pub arguments: Arguments,
    pub ms: LookupTable,
    /// Whether a donor or the data sheet answered for one of them.
    pub has_stand_in: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arguments {
    RowKind(RowKind),
    /// Their number, their mean cached length plus 1, and that length's coefficient of variation plus 1.
    Decodes,
    /// Of equal prompts: their number, their new tokens, and their cached ones plus [`CACHED_OFFSET`].
    Prefills,
}

/// What the rows of a kernel's input stand for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowKind {
    Tokens,
    /// The tokens, if the step has only decodes; and if it has a prefill.
    TokensOfDecodeStep,
    TokensOfPrefillStep,
    Decodes,
    PrefillTokens,
    /// The prefills' new and cached tokens.
    PrefillContext,
    Requests,
}
