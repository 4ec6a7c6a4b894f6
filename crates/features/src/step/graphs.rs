//! Which steps an engine runs as CUDA graphs.

/// Engines capture CUDA graphs for 1, 2, 4 and 8 tokens, and then for each multiple of this.
pub const GRAPH_STRIDE: f64 = 8.0;

/// The most tokens that engines run as a CUDA graph, unless they are set up otherwise.
pub const DEFAULT_CAPTURE_TOKENS: f64 = 512.0;

/// The most tokens of a step that runs as a graph. A larger one runs in eager mode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GraphLimits {
    pub with_prefills: f64,
    pub decodes_alone: f64,
}

impl Default for GraphLimits {
    fn default() -> Self {
        Self { with_prefills: DEFAULT_CAPTURE_TOKENS, decodes_alone: DEFAULT_CAPTURE_TOKENS }
    }
}
