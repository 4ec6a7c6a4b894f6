//! How to read the tables of NVIDIA's AISimulate, and of AIConfigurator before it.

use crate::unit::Unit;
use kernelcast_features::KERNEL;
use kernelcast_features::device::{self, KnownDevice};
use std::path::Path;

/// Results of a run, besides its latency.
pub const MEASURED: [&str; 5] = ["power", "power_limit", "sample_count", "rank0_num_tokens", "dp_num_tokens"];
/// Columns that so many of its tables have that they tell a header from a title.
pub const COMMON_COLUMNS: [&str; 9] = [KERNEL, "batch_size", "isl", "step", "num_heads", "num_tokens", "m", "n", "k"];
/// The latency's column in the tables that have none of that name.
pub const OTHER_TARGET: &str = "avg_ms";

/// The DeepEP tables have no `latency`, and time two phases in each row. Each is the sum of these columns.
pub const PHASES: [(&str, &[&str]); 4] = [
    ("combine", &["combine_avg_t_us"]),
    ("dispatch", &["dispatch_avg_t_us"]),
    ("combine", &["combine_transmit_us", "combine_notify_us"]),
    ("dispatch", &["dispatch_transmit_us", "dispatch_notify_us"]),
];
pub const PHASE_UNIT: Unit = Unit::Microseconds;
/// The category that tells a row's phases apart.
pub const PHASE_COLUMN: &str = "phase";

/// The all-to-all tables give `latency` as the sum of two columns, and in their unit.
pub fn unit_of_latency(has_column: impl Fn(&str) -> bool) -> Option<Unit> {
    (has_column("transmit_us") && has_column("notify_us")).then_some(Unit::Microseconds)
}

/// Tables are filed under `data/<system>`, and some of them name no device.
pub fn device_of_path(path: &Path) -> Option<&'static KnownDevice> {
    let path = std::path::absolute(path).ok()?;
    let folders: Vec<_> = path.iter().collect();
    let mut systems = folders.array_windows().rev().filter(|[parent, _]| *parent == "data");
    systems.find_map(|[_, system]| device::KNOWN.iter().find(|known| *system == known.system))
}

/// Where a table is filed. Its path ends as `comm/nccl/2.27.3/nccl_perf.parquet` does.
pub struct Place<'a> {
    pub family: &'a str,
    pub backend: &'a str,
    pub version: &'a str,
    pub kind: &'a str,
}

impl<'a> Place<'a> {
    pub fn of(path: &'a Path) -> Option<Self> {
        let parts: Vec<&str> = path.iter().filter_map(|part| part.to_str()).collect();
        let [.., family, backend, version, file] = parts[..] else { return None };
        Some(Self { family, backend, version, kind: file.split_once("_perf.")?.0 })
    }
}
