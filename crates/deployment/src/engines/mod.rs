//! The engines, as data.

mod engine;
mod sglang;
mod trtllm;
mod vllm;

pub use engine::{Engine, Graphs, MemoryPolicy, Overheads};

use engine::Setup;
use kernelcast_features::device::DataSheet;

type Defaults = fn(&Setup) -> Engine;

/// Under the sweeps' names for them. The first is taken where nothing decides, and for a framework that is not here.
pub const ENGINES: [(&str, Defaults); 3] =
    [("vllm", vllm::defaults), ("sglang", sglang::defaults), ("trtllm", trtllm::defaults)];

pub fn defaults(framework: &str, sheet: &DataSheet, gpus: u64, architecture: &str) -> Engine {
    let (_, defaults) = ENGINES.iter().find(|(name, _)| *name == framework).unwrap_or(&ENGINES[0]);
    let memory_gib = sheet.memory_bytes.unwrap_or(f64::INFINITY) / f64::from(1 << 30);
    defaults(&Setup { sheet, memory_gib, gpus, architecture })
}
