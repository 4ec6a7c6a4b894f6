//! The step logs of NVIDIA's Dynamo, which it calls forward-pass metrics.

/// A step's time, in seconds.
pub const WALL_TIME: &str = "wall_time";

/// Recorders put a message inside these.
const ENVELOPES: [&str; 2] = ["event.fpm.", "fpm."];
/// The requests that ran. A message has the same sums for those that wait, too.
const SCHEDULED: &str = "scheduled_requests.";

/// A column's name without what Dynamo nests it in.
pub fn bare_name(column: &str) -> &str {
    let inner = ENVELOPES.iter().find_map(|start| column.strip_prefix(start)).unwrap_or(column);
    inner.strip_prefix(SCHEDULED).or((inner == WALL_TIME).then_some(inner)).unwrap_or(column)
}
