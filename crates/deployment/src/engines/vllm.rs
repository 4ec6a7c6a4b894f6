//! vLLM, as of release 0.24.

use super::engine::{Engine, Graphs, MemoryPolicy, Overheads, Scheduler, Setup};
use kernelcast_features::device::Peak;

pub fn defaults(setup: &Setup) -> Engine {
    let max_tokens = if setup.architecture == "GptOssForCausalLM" { 1024.0 } else { 512.0 };
    // Its server takes larger batches on the H100 and later GPUs.
    let is_large =
        setup.memory_gib >= 70.0 && setup.sheet.flops_per_s(Peak::Fp8) > setup.sheet.flops_per_s(Peak::Bfloat16);
    let (max_batched_tokens, max_requests) = if is_large { (8192.0, 1024.0) } else { (2048.0, 256.0) };
    let has_fp4_units = setup.sheet.has_fp4_units();
    Engine {
        graphs: Graphs { max_tokens, has_pieces: true, pads: true },
        // The share is `gpu_memory_utilization`. Activations and NCCL's buffers come out of it.
        memory: MemoryPolicy {
            share: 0.9,
            reserved_bytes: 2.5e9,
            cache_share: 1.0,
            with_utilization: |policy, share| MemoryPolicy { share, ..policy },
        },
        scheduler: Scheduler { mixes_phases: true, max_batched_tokens, max_requests, reserved_output_share: 0.5 },
        overheads: Overheads {
            small_kernel_ms: 0.00306,
            lag_steps: if has_fp4_units { 3.96 } else { 3.33 },
            tokenising_ms: 0.0083,
            ..Overheads::USUAL
        },
        has_fp4_units,
        quantises_inputs_of_mxfp4: false,
        has_fp8_sparse_cache: false,
        sparse_sweep_lacks_down_projection: false,
        uses_all_to_all: false,
        fuses_rotation: false,
        fuses_static_quantisation: false,
    }
}
