//! What a column is for, as far as its name tells.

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
/// The names of the device's column, the usual one first.
pub const DEVICE: [&str; 3] = ["device", "hardware", "gpu"];
pub const OP: [&str; 2] = ["op_name", "op"];

/// Whether the column is a result of a run, and so never part of a configuration.
pub fn is_measured(name: &str) -> bool {
    const NAMES: [&str; 6] = ["latency", "power", "power_limit", "avg_duration", "rank0_num_tokens", "dp_num_tokens"];
    NAMES.contains(&name)
        || ["_ms", "_us", "_ns", "_gbps"].iter().any(|end| name.ends_with(end))
        || ["time_stats.", "latency(", "latency_"].iter().any(|start| name.starts_with(start))
}

/// Whether it holds the row numbers that pandas and R write, or has no name.
pub fn is_index(name: &str) -> bool {
    matches!(name, "" | "index" | "#") || name.starts_with("unnamed:") || name.starts_with("__index_level")
}

/// Whether it can never be a feature.
pub fn is_reserved(name: &str) -> bool {
    is_measured(name)
        || is_index(name)
        || matches!(name, "framework" | "version" | "source" | PREDICTED)
        || [&ANSWER[..], &AUDIT, &DEVICE, &OP].iter().any(|names| names.contains(&name))
}

/// Whether it is common enough in sweeps to tell a header from a title.
pub(crate) fn is_familiar(name: &str) -> bool {
    const SIZES: [&str; 9] = ["kernel_source", "batch_size", "isl", "step", "num_heads", "num_tokens", "m", "n", "k"];
    (is_reserved(name) && !is_index(name)) || SIZES.contains(&name)
}
