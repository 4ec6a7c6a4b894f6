//! TensorRT-LLM's PyTorch back end, as of release 1.3.

use super::engine::{Engine, Graphs, MemoryPolicy, Overheads, Scheduler, Setup};

pub fn defaults(setup: &Setup) -> Engine {
    Engine {
        graphs: Graphs { max_tokens: 128.0, has_pieces: false, pads: false },
        // The cache's share is `free_gpu_memory_fraction`, of what is free after a trial step.
        memory: MemoryPolicy {
            share: 1.0,
            reserved_bytes: 5e9,
            cache_share: 0.9,
            with_utilization: |policy, cache_share| MemoryPolicy { cache_share, ..policy },
        },
        scheduler: Scheduler {
            mixes_phases: true,
            max_batched_tokens: 8192.0,
            max_requests: 2048.0,
            reserved_output_share: 1.0,
        },
        overheads: Overheads {
            small_kernel_ms: 0.00289,
            lag_steps: 3.25,
            tokenising_ms: 0.0035,
            launch_factor: 1.45,
            ..Overheads::USUAL
        },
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
