//! What a user should know about how a table was read.

use crate::left_out::quoted;
use crate::location::Location;
use crate::unit::Unit;
use kernelcast_features::names::listed;
use std::sync::Arc;
use thiserror::Error;

#[derive(Clone, Debug, Error, PartialEq)]
pub enum Warning {
    #[error("{file}: passed over {count} lines that start with #, the first at line {first_line}")]
    Comments { file: Arc<str>, count: u64, first_line: u64 },
    #[error("{file}: passed over {count} rows that are marked as predicted")]
    PredictedRows { file: Arc<str>, count: usize },
    #[error(
        "{location}: the last line has no line end, so its last cell {} may be cut short; it looks whole, and is used",
        quoted(cell)
    )]
    NoLineEnd { location: Location, cell: String },
    #[error("{file}: passed over totals or units, which are no measurements: line{} {}", if lines.len() > 1 { "s" } else { "" }, listed(lines))]
    SummaryRows { file: Arc<str>, lines: Vec<u64> },
    #[error("{file}: passed over {count} runs on messages of 0 bytes, the first at line {first_line}")]
    EmptyMessages { file: Arc<str>, count: u64, first_line: u64 },
    #[error("{file}: passed over each run that ended before its first row, from line {}", listed(lines))]
    RunsWithoutRows { file: Arc<str>, lines: Vec<u64> },
    #[error(
        "{file}: passed over {count} rows with no request, as an idle engine writes, the first at line {first_line}"
    )]
    IdleSteps { file: Arc<str>, count: usize, first_line: u64 },
    #[error(
        "{file}: passed over {count} rows of ranks that waited for a busier one, whose row stands for that step; \
         --ignore dp_rank keeps them"
    )]
    WaitingRanks { file: Arc<str>, count: usize },
    #[error(
        "{file}: its ranks disagree on the time of one counter_id, so each row is taken for a step of its own. \
         If they wait for each other, give their rows of one step one counter_id; --ignore dp_rank confirms that they don't"
    )]
    IndependentRanks { file: Arc<str> },
    #[error(
        "{file}: `{column}` varies, and is no part of a step, so one model averages over it. If it changes the time, \
         --rename {column}=llm trains a model for each of its values; --ignore confirms that it doesn't"
    )]
    VariesInLog { file: Arc<str>, column: String },
    #[error("{file}: no column sum_prefill_kv_tokens, so every prefill is taken to start with an empty cache")]
    NoCachedPrefixes { file: Arc<str> },
    #[error("{file}: the table has `{column}` in {stated}, but --unit makes it {given}")]
    UnitOverridden { file: Arc<str>, column: String, stated: Unit, given: Unit },
    #[error("{file}: it has a column `{column}` of its own, so {option} fills only the empty cells")]
    OwnColumnKept { file: Arc<str>, column: String, option: &'static str },
    #[error(
        "{file}: {option} leaves out `{column}`, but rows that differ in it are up to {ratio:.2} times apart. \
         They now count as one configuration, and get a latency between theirs; keep the column to tell them apart"
    )]
    UnlikeRows { file: Arc<str>, column: String, option: &'static str, ratio: f64 },
    #[error(
        "{file}: rows with the same configuration are typically {ratio:.2} times apart, and no column says why. \
         They get their median, in an interval that holds them all"
    )]
    RepeatsDisagree { file: Arc<str>, ratio: f64 },
    #[error(
        "{file}: `{column}` has other text in most rows, and is taken for an id; --columns keeps it, and --ignore confirms this"
    )]
    TakenForId { file: Arc<str>, column: String },
    #[error("{file}: {evidence}; if the unit is wrong, --unit says it")]
    SuspectUnit { file: Arc<str>, evidence: UnitEvidence },
    #[error("{file}: `{column}` is measured, so it cannot be part of a configuration")]
    MeasuredColumn { file: Arc<str>, column: String },
    #[error(
        "{file}: `{column}` is taken for a size, but has another fraction in most rows, as a result would; \
         --ignore leaves it out, and --columns confirms it"
    )]
    MayBeResult { file: Arc<str>, column: String },
    #[error("{file}: op {op} needs a column {column}, which is not among --columns, so the generic op is used")]
    GenericOp { file: Arc<str>, column: String, op: String },
    #[error("{file}: no device column, so going by the folder: {device}")]
    DeviceFromFolder { file: Arc<str>, device: &'static str },
    #[error("{file}: `{first}` and `{second}` differ only in letter case, and count as one device")]
    DeviceSpellings { file: Arc<str>, first: String, second: String },
    #[error("{} tables have rows for {id}; kept apart as source {} ({reason})", sources.len(), listed(sources))]
    KeptApart { id: String, sources: Vec<String>, reason: Unlike },
    #[error("{file}: excluded {count} rows")]
    Excluded { file: Arc<str>, count: usize },
    #[error("{file}: {count} of its rows match none in the sweeps, the first at line {first_line}")]
    UnmatchedExclusions { file: Arc<str>, count: usize, first_line: u64 },
}

/// Why tables with one key are not one sweep.
#[derive(Clone, Debug, Error, PartialEq)]
pub enum Unlike {
    #[error(
        "{} and {} are {ratio:.2} times apart in {count} of the {shared} configurations that both have; \
         --source NAME pools them", files[0], files[1]
    )]
    Latencies { files: [Arc<str>; 2], ratio: f64, count: usize, shared: usize },
    #[error("not all have the column `{0}`; --set gives it, or --ignore leaves it out")]
    Column(String),
    #[error("their rows cannot be read as one table")]
    Unreadable,
    #[error("they name several GPUs: {}", listed(.0))]
    Gpus(Vec<String>),
    #[error("they are filed under different versions or kinds; --source NAME pools them")]
    Folders,
    #[error("logs of steps may be of different LLMs; --source NAME pools them")]
    Logs,
}

/// Why latencies look as if they were in another unit than they were read in.
#[derive(Clone, Copy, Debug, Error, PartialEq)]
pub enum UnitEvidence {
    #[error("{share} rows are over {times:.0} times faster than the data sheet allows")]
    FasterThanRoofline { share: &'static str, times: f64 },
    #[error("most rows are over {times:.0} times faster than a typical GPU can be")]
    FasterThanAnyGpu { times: f64 },
    #[error("the values stay near {value:.0} as the sizes grow, as a rate such as GB/s or TFLOP/s does")]
    LikeARate { value: f64 },
    #[error("nearly all rows take over {times:.0} times what the data sheet allows")]
    SlowerThanRoofline { times: f64 },
    #[error("many rows take under a tenth of a microsecond")]
    TooShort,
    #[error("its steps typically take {ms} ms, which is unlike any engine's")]
    UnlikeSteps { ms: f32 },
}
