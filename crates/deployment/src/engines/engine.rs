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
    pub scheduler: Scheduler,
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
    /// The policy under the engine's own option for the share of memory.
    pub with_utilization: fn(Self, f64) -> Self,
}

/// How requests become steps.
#[derive(Clone, Copy, Debug)]
pub struct Scheduler {
    /// Whether decodes go on in a step that has a prefill.
    pub mixes_phases: bool,
    pub max_batched_tokens: f64,
    pub max_requests: f64,
    /// The share of a request's output that has room in the cache while it runs. Where nothing is set aside, half of
    /// the output is there on average.
    pub reserved_output_share: f64,
}

/// What no sweep shows. docs/serving.md says how these were fitted to real runs.
#[derive(Clone, Copy, Debug)]
pub struct Overheads {
    /// Of a small kernel in a CUDA graph, besides its bytes.
    pub small_kernel_ms: f64,
    /// Preparing a step's inputs and sampling, and what each request adds to that.
    pub step_ms: f64,
    pub request_ms: f64,
    /// The host's time to launch a block, over vLLM's.
    pub launch_factor: f64,
    /// The share of a shared expert's time that a second stream does not hide.
    pub exposed_share: f64,
    /// A long prefill's time in a server over that of a lone step, as constant load lowers the GPU's clock.
    pub prefill_factor: f64,
    /// The experts' time in a decode over that in their sweeps. Real tokens reach fewer experts than the sweeps' do.
    pub decode_experts_factor: f64,
    /// The decode steps of a busy engine that pass before it starts on a new request.
    pub lag_steps: f64,
    /// The server's time for a request, for each token of its prompt, and for each request before it in a burst.
    pub server_ms: f64,
    pub tokenising_ms: f64,
    pub burst_ms: f64,
    /// A closed loop's requests end in waves, so a new one meets the prompts of this many steps.
    pub wave_steps: f64,
}

impl Overheads {
    pub const USUAL: Self = Self {
        small_kernel_ms: 0.003,
        step_ms: 0.1,
        request_ms: 0.0033,
        launch_factor: 1.0,
        exposed_share: 0.5,
        prefill_factor: 1.093,
        decode_experts_factor: 0.945,
        lag_steps: 3.3,
        server_ms: 4.4,
        tokenising_ms: 0.006,
        burst_ms: 1.5,
        wave_steps: 4.65,
    };
}
