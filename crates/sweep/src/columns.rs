//! What a column is for, as far as its name tells.

use crate::profiles;
use kernelcast_features::step;

/// The column that was measured, unless the user names another.
pub const LATENCY: &str = "latency";
/// What `predict` adds to a query, in order.
pub const ANSWER: [&str; 9] = [
    "predicted_latency",
    "latency_low",
    "latency_high",
    "basis",
    "distance",
    "model_id",
    "note",
    "distance_axis",
    "filled_in",
];
/// What `audit -o` adds to a row.
pub const AUDIT: [&str; 2] = ["audit_finding", "audit_place"];
/// Marks the rows of an export that nobody measured.
pub const PREDICTED: &str = "is_predicted";
/// The names of the device's column, the commonest first.
pub const DEVICE: [&str; 3] = ["device", "hardware", "gpu"];
pub const OP: [&str; 2] = ["op_name", "op"];
pub const OTHER_KEYS: [&str; 3] = ["framework", "version", "source"];

/// Whether the name is that of a result of a run.
pub fn is_measured(name: &str) -> bool {
    name == LATENCY
        || profiles::is_measured(name)
        || ["_ms", "_us", "_ns", "_gbps"].iter().any(|end| name.ends_with(end))
        || ["latency(", "latency_"].iter().any(|start| name.starts_with(start))
}

/// Whether it holds the row numbers that pandas and R write, or has no name.
pub fn is_index(name: &str) -> bool {
    matches!(name, "" | "index" | "#") || name.starts_with("unnamed:") || name.starts_with("__index_level")
}

/// Whether it is no part of a configuration, unless it separates rows.
pub fn is_reserved(name: &str) -> bool {
    is_measured(name)
        || is_index(name)
        || name == PREDICTED
        || [&ANSWER[..], &AUDIT, &DEVICE, &OP, &OTHER_KEYS].iter().any(|names| names.contains(&name))
}

/// Whether it is common enough in sweeps to tell a header from a title.
pub(crate) fn is_familiar(name: &str) -> bool {
    (is_reserved(name) && !is_index(name))
        || profiles::aiconfigurator::COMMON_COLUMNS.contains(&name)
        || step::columns::is_of_a_log(name)
}
