//! Reads a load from a row's cells.

use crate::refusal::Refusal;
use kernelcast_deployment::serving::{Arrivals, Load};
use kernelcast_features::step::columns::Cells;

pub const COLUMNS: [&str; 9] = [
    "isl",
    "osl",
    "concurrency",
    "request_rate",
    "num_prompts",
    "prefix",
    "max_num_batched_tokens",
    "max_num_seqs",
    "gpu_memory_utilization",
];

/// With `may_lack_arrivals`, a row that has neither `concurrency` nor `request_rate` gets one user.
pub fn read_load(row: &impl Cells, may_lack_arrivals: bool) -> Result<Load, Refusal> {
    let bad = |words: &str| Refusal::BadLoad(format!("bad_value: {words}"));
    let needed =
        |column| number(row, column)?.ok_or_else(|| bad(&format!("{column} is missing, expected a number of tokens")));
    let mut load = Load::closed_loop(needed("isl")?, needed("osl")?, 1.0);
    // Benchmarks write an endless rate for a closed loop.
    let is_endless = row.text("request_rate").is_some_and(|text| text.parse() == Ok(f64::INFINITY));
    let rate = if is_endless && row.text("concurrency").is_some() { None } else { number(row, "request_rate")? };
    load.arrivals = match (number(row, "concurrency")?, rate) {
        (Some(_), Some(_)) => return Err(bad("concurrency and request_rate are both given, expected one")),
        (Some(users), None) if users.fract() != 0.0 => {
            return Err(bad(&format!("concurrency is `{users}`, expected a whole number")));
        }
        (Some(users), None) => Arrivals::Concurrency(users),
        (None, Some(rate)) => Arrivals::RequestRate(rate),
        (None, None) if may_lack_arrivals => load.arrivals,
        (None, None) => return Err(bad("concurrency and request_rate are both missing, expected one")),
    };
    load.num_prompts = number(row, "num_prompts")?;
    load.prefix = number(row, "prefix")?.unwrap_or(0.0);
    load.max_num_batched_tokens = number(row, "max_num_batched_tokens")?;
    load.max_num_seqs = number(row, "max_num_seqs")?;
    load.gpu_memory_utilization = number(row, "gpu_memory_utilization")?;
    load.check().map_err(|error| Refusal::BadLoad(error.to_string()))?;
    Ok(load)
}

/// `None` for an empty cell.
pub fn number(row: &impl Cells, column: &str) -> Result<Option<f64>, Refusal> {
    let Some(cell) = row.text(column) else { return Ok(None) };
    let refusal = || Refusal::NotANumber { column: column.to_owned(), cell, expected: "a number" };
    row.number(column).filter(|number| number.is_finite()).map(Some).ok_or_else(refusal)
}
