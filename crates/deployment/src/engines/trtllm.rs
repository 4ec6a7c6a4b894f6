//! TensorRT-LLM's PyTorch back end, as of release 1.3.

use super::engine::{Engine, Graphs, MemoryPolicy, Overheads, Setup};

pub fn defaults(setup: &Setup) -> Engine {
    Engine {
        graphs: Graphs { max_tokens: 128.0, has_pieces: false, pads: false },
        // The cache's share is `free_gpu_memory_fraction`, of what is free after a trial step.
        memory: MemoryPolicy { share: 1.0, reserved_bytes: 5e9, cache_share: 0.9 },
        overheads: Overheads { small_kernel_ms: 0.0025, step_ms: 0.1, launch_factor: 1.45, exposed_share: 0.5 },
        has_fp4_units: setup.sheet.has_fp4_units(),
        quantises_inputs_of_mxfp4: true,
        has_fp8_sparse_cache: false,
        sparse_sweep_lacks_down_projection: false,
        // It needs NVLink between all the GPUs, as in an NVL72 rack.
        uses_all_to_all: setup.sheet.network_bytes_per_s >= setup.sheet.link_bytes_per_s,
        fuses_rotation: true,
        fuses_static_quantisation: true,
    }
}
