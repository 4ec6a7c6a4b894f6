//! Benchmarks that time a grid of steps in columns of their own. Each becomes a table of steps.

use crate::table::Table;
use kernelcast_features::device;
use kernelcast_features::names::fold;
use kernelcast_features::ops::engine_step;
use kernelcast_features::step::columns::{
    DECODE_CACHED, DECODE_VARIANCE, DECODES, PREFILL_CACHED, PREFILL_TOKENS, PREFILL_VARIANCE, PREFILLS,
};

const PREFILL_LATENCY: &str = "prefill_latency";
const DECODE_LATENCY: &str = "median_decode_latency";
const KIND: &str = "workload_kind";
const NEW_TOKENS: &str = "total_prefill_tokens";
const CACHED_TOKENS: &str = "total_kv_read_tokens";

/// `None` for any other table.
pub fn as_steps(table: &Table) -> Option<Table> {
    let has_all = |names: [&str; 4]| names.iter().all(|name| table.column(name).is_some());
    let mut steps = if has_all(["batch_size", "input_len", "output_len", PREFILL_LATENCY]) {
        of_one_batch(table)
    } else if has_all(["batch_size", KIND, NEW_TOKENS, CACHED_TOKENS]) {
        of_forward_passes(table)
    } else {
        return None;
    };
    steps.fill("op_name", engine_step::NAME);
    Some(steps)
}

/// SGLang's `bench_one_batch`. A line is a prefill and, unless it has one output token, the median decode after it.
fn of_one_batch(table: &Table) -> Table {
    let mut sources = Vec::new();
    for row in 0..table.lines.len() {
        sources.push((row, PREFILL_LATENCY));
        sources.extend(table.cell(row, DECODE_LATENCY).map(|_| (row, DECODE_LATENCY)));
    }
    let is_read = |name: &str| ["latency", "throughput", "_len"].iter().any(|end| name.ends_with(end));
    let mut steps = table.selection(&Vec::from_iter(sources.iter().map(|(row, _)| *row)), |name| !is_read(name));
    let text = |row: usize, column: &str| table.cell(row, column).unwrap_or_default().to_owned();
    let count = |row: usize, column: &str| table.numbers.parse_count(&text(row, column)).unwrap_or(f64::NAN);
    steps.add_column("isl", "input_len", |step| match sources[step] {
        (row, PREFILL_LATENCY) => text(row, "input_len"),
        _ => "1".to_owned(),
    });
    steps.add_column("step", "input_len", |step| match sources[step] {
        (_, PREFILL_LATENCY) => "0".to_owned(),
        (row, _) => (count(row, "input_len") + ((count(row, "output_len") - 1.0) / 2.0).floor()).to_string(),
    });
    steps.add_column("latency", "latency (s)", |step| text(sources[step].0, sources[step].1));
    steps.fill("framework", "sglang");
    steps
}

/// AISimulate's `fpm_forward_perf`. A row is one rank's batch of equal requests.
fn of_forward_passes(table: &Table) -> Table {
    const READ: [&str; 7] = [KIND, NEW_TOKENS, CACHED_TOKENS, "system", "backend", "backend_version", "kv_seed_regime"];
    let mut steps = table.selection(&Vec::from_iter(0..table.lines.len()), |name| !READ.contains(&name));
    let text = |row: usize, column: &str| table.cell(row, column).unwrap_or_default().to_owned();
    let sums = [
        (PREFILLS, "prefill", "batch_size"),
        (PREFILL_TOKENS, "prefill", NEW_TOKENS),
        (PREFILL_CACHED, "prefill", CACHED_TOKENS),
        (DECODES, "decode", "batch_size"),
        (DECODE_CACHED, "decode", CACHED_TOKENS),
    ];
    for (name, phase, source) in sums {
        steps.add_column(name, source, |row| match fold(&text(row, KIND)).as_str() {
            kind if kind == phase => text(row, source),
            "prefill" | "decode" => "0".to_owned(),
            // This is no number, so the row is left out and named.
            kind => format!("{KIND} {kind}"),
        });
    }
    steps.fill(PREFILL_VARIANCE, "0");
    steps.fill(DECODE_VARIANCE, "0");
    for (name, source) in [("device", "system"), ("framework", "backend"), ("version", "backend_version")] {
        if table.column(source).is_some() && table.column(name).is_none() {
            steps.add_column(name, source, |row| {
                let known = device::find(&text(row, source)).filter(|_| name == "device");
                known.map_or_else(|| text(row, source), |known| known.names[0].to_owned())
            });
        }
    }
    steps
}
