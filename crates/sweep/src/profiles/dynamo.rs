//! The step logs of NVIDIA's Dynamo, which it calls forward-pass metrics.

use kernelcast_features::step;

/// A step's time, in seconds.
pub const WALL_TIME: &str = "wall_time";

/// The version of a record's fields, and the only one that is known.
pub const RECORD_VERSION: &str = "fpm_version";
pub const KNOWN_RECORD_VERSION: f64 = 1.0;
/// A worker's ranks each count their records.
pub const WORKER: &str = "worker_id";
pub const RANK: &str = "dp_rank";
pub const COUNTER: &str = "counter_id";

/// Recorders put a message inside these.
const ENVELOPES: [&str; 2] = ["event.fpm.", "fpm."];
/// The requests that ran. A message has the same sums for those that wait, too.
const SCHEDULED: &str = "scheduled_requests.";

/// A column's name without what Dynamo nests it in.
pub fn bare_name(column: &str) -> &str {
    let inner = ENVELOPES.iter().find_map(|start| column.strip_prefix(start)).unwrap_or(column);
    match inner {
        WALL_TIME | WORKER | RANK | COUNTER => inner,
        "version" if inner != column => RECORD_VERSION,
        _ => inner.strip_prefix(SCHEDULED).unwrap_or(column),
    }
}

pub fn is_log<'a>(columns: impl Iterator<Item = &'a str> + Clone) -> bool {
    columns.clone().any(|name| name == WALL_TIME) && columns.into_iter().any(step::columns::is_of_a_log)
}

/// A log's column `version` is that of the messages' format, and of no framework.
pub fn rename(columns: &mut [String]) {
    if is_log(columns.iter().map(String::as_str))
        && !columns.iter().any(|name| name == "framework" || name == RECORD_VERSION)
    {
        columns.iter_mut().filter(|name| *name == "version").for_each(|name| *name = RECORD_VERSION.to_owned());
    }
}

/// Whether a column is about the requests that wait, which change no step's time.
pub fn is_of_the_queue(column: &str) -> bool {
    column.contains("queued_requests.")
}
