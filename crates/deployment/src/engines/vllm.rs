//! vLLM, as of release 0.24.

use super::engine::{Engine, Graphs, MemoryPolicy, Overheads, Setup};

pub fn defaults(setup: &Setup) -> Engine {
    let max_tokens = if setup.architecture == "GptOssForCausalLM" { 1024.0 } else { 512.0 };
    Engine {
        graphs: Graphs { max_tokens, has_pieces: true, pads: true },
        // The share is `gpu_memory_utilization`. Activations and NCCL's buffers come out of it.
        memory: MemoryPolicy { share: 0.9, reserved_bytes: 2.5e9, cache_share: 1.0 },
        overheads: Overheads { small_kernel_ms: 0.0025, step_ms: 0.1, launch_factor: 1.0, exposed_share: 0.5 },
        has_fp4_units: setup.sheet.has_fp4_units(),
        quantises_inputs_of_mxfp4: false,
        has_fp8_sparse_cache: false,
        sparse_sweep_lacks_down_projection: false,
        uses_all_to_all: false,
        fuses_rotation: false,
        fuses_static_quantisation: false,
    }
}
