//! SGLang, as of release 0.5.14.

use super::engine::{Engine, Graphs, MemoryPolicy, Overheads, Scheduler, Setup};

const MIB: f64 = 1024.0 * 1024.0;

pub fn defaults(setup: &Setup) -> Engine {
    // The chunk of a prefill, and the largest graph on under four GPUs and on more, follow the GPU's memory.
    let (chunk_tokens, graphs) = match setup.memory_gib {
        ..35.0 => (2048.0, [24.0, 80.0]),
        ..60.0 => (4096.0, [32.0, 160.0]),
        ..160.0 => (8192.0, [256.0, 512.0]),
        _ => (16384.0, [512.0, 512.0]),
    };
    let max_tokens: f64 = graphs[usize::from(setup.gpus >= 4)];
    let reserved_mib = 512.0 + 1.5 * chunk_tokens + 2.0 * max_tokens + 128.0 * setup.gpus as f64;
    let has_fp4_units = setup.sheet.has_fp4_units();
    // Its recipes for Blackwell look for new requests only every 10 or 30 steps.
    let (small_kernel_ms, lag_steps) = if has_fp4_units { (0.00412, 26.0) } else { (0.00367, 10.0) };
    // The option is `mem_fraction_static`, which leaves all the rest to activations and graphs.
    let with_utilization = |policy, share| MemoryPolicy { share, reserved_bytes: 0.0, ..policy };
    Engine {
        graphs: Graphs { max_tokens, has_pieces: false, pads: true },
        memory: MemoryPolicy { share: 1.0, reserved_bytes: reserved_mib * MIB, cache_share: 1.0, with_utilization },
        scheduler: Scheduler {
            mixes_phases: false,
            max_batched_tokens: chunk_tokens,
            max_requests: 4096.0,
            reserved_output_share: 0.7,
        },
        overheads: Overheads { small_kernel_ms, lag_steps, launch_factor: 1.2, ..Overheads::USUAL },
        has_fp4_units,
        quantises_inputs_of_mxfp4: true,
        has_fp8_sparse_cache: has_fp4_units,
        sparse_sweep_lacks_down_projection: true,
        uses_all_to_all: false,
        fuses_rotation: false,
        fuses_static_quantisation: false,
    }
}
