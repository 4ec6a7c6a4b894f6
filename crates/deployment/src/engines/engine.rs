//! What an engine does at its defaults, on one kind of GPU.

use kernelcast_features::device::DataSheet;

/// What an engine's defaults depend on.
pub struct Setup<'a> {
    pub sheet: &'a DataSheet,
    /// Of one GPU, as its driver counts.
    pub memory_gib: f64,
    pub gpus: u64,
    pub architecture: &'a str,
}

#[derive(Clone, Copy, Debug)]
pub struct Engine {
    pub graphs: Graphs,
    pub memory: MemoryPolicy,
    pub overheads: Overheads,
    pub has_fp4_units: bool,
    /// Whether MXFP4 experts get 8-bit activations, on a GPU with fp4 units.
    pub quantises_inputs_of_mxfp4: bool,
    /// Whether DeepSeek-V3.2's sparse attention has an fp8 cache unless it is told otherwise.
    pub has_fp8_sparse_cache: bool,
    /// Whether the sweeps of that attention leave out its first projection.
    pub sparse_sweep_lacks_down_projection: bool,
    /// Whether tokens reach other GPUs' experts by all-to-all, and not by all-gather and reduce-scatter.
    pub uses_all_to_all: bool,
    /// Whether its attention kernel also rotates the queries and keys, and writes to the cache.
    pub fuses_rotation: bool,
    /// Whether the kernel before a static fp8 GEMM also converts its input.
    pub fuses_static_quantisation: bool,
}

/// The steps that run as CUDA graphs, and so need no launches from the host.
#[derive(Clone, Copy, Debug)]
pub struct Graphs {
    pub max_tokens: f64,
    /// Whether a step with prefills runs as pieces of graphs, between which the host launches attention.
    pub has_pieces: bool,
    /// Whether a batch is padded to the next size that was captured.
    pub pads: bool,
}

/// The cache gets `cache_share * (share * capacity - reserved_bytes - weights)`.
#[derive(Clone, Copy, Debug)]
pub struct MemoryPolicy {
    pub share: f64,
    pub reserved_bytes: f64,
    pub cache_share: f64,
}

/// The times that no sweep shows. docs/steps.md says what they were set from.
#[derive(Clone, Copy, Debug)]
pub struct Overheads {
    /// Of a small kernel in a CUDA graph, besides its bytes.
    pub small_kernel_ms: f64,
    /// Preparing a step's inputs and sampling, besides their bytes.
    pub step_ms: f64,
    /// The host's time to launch a block, over vLLM's.
    pub launch_factor: f64,
    /// The share of a shared expert's time that a second stream does not hide.
    pub exposed_share: f64,
}
