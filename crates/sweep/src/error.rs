//! Why a whole table cannot be used.

use crate::left_out::{RowFault, quoted};
use crate::limits;
use crate::location::Location;
use crate::unit::Unit;
use crate::warning::UnitEvidence;
use kernelcast_features::names::listed;
use kernelcast_features::ops::user_formula::FormulaError;
use std::sync::Arc;
use std::{fmt, io};
use thiserror::Error;

#[derive(Debug, Error)]
pub struct TableError {
    pub file: Arc<str>,
    pub line: Option<u64>,
    pub problem: Problem,
}

#[derive(Debug, Error)]
#[non_exhaustive]
pub enum Problem {
    #[error("cannot read it: {0}")]
    Unreadable(io::Error),
    #[error("cannot write it: {0}")]
    Unwritable(io::Error),
    #[error("a Git LFS pointer, not the table itself; `git lfs pull` fetches it")]
    LfsPointer,
    #[error("{0}, not a table; expected CSV, TSV, Parquet, JSON Lines or a benchmark's log")]
    NotATable(&'static str),
    #[error("this line is not in UTF-8, as the lines before it are; save the file as UTF-8")]
    NotUtf8,
    #[error("not a readable Parquet file: {0}")]
    Parquet(String),
    #[error("not a device file: {0}")]
    DeviceFile(DeviceFileFault),
    #[error("the file is empty")]
    Empty,
    #[error("no rows below the header")]
    NoRows,
    #[error("no table files in this folder")]
    NoTables,
    #[error("found no header: expected a line of column names, separated by commas, semicolons or tabs")]
    NoHeader,
    #[error("two columns are named `{column}`, and differ: {} and {}; rename one", quoted(&cells[0]), quoted(&cells[1]))]
    RepeatedColumn { column: String, cells: [String; 2] },
    #[error("--rename would give two columns the name `{0}`")]
    RenamedTwice(String),
    #[error("a second header, with other columns than the first; save the two tables as separate files")]
    OtherHeader,
    #[error("a quote opens here and never closes")]
    OpenQuote,
    #[error("over the limit of {limit} {what}")]
    OverLimit { what: String, limit: u64 },
    #[error("it expands over {} times: a gzip bomb, not a table", limits::GZIP_RATIO)]
    GzipBomb,
    #[error("missing column `{column}` ({why})")]
    MissingColumn { column: String, why: String },
    /// All that stands in the way at once, with the table's columns.
    #[error("{}the columns are {}", in_turn(problems), listed(present))]
    Incomplete { problems: Vec<Problem>, present: Vec<String> },
    #[error("{evidence}, so `{column}` cannot be in {unit}; --unit says which unit it is in, or confirms this one")]
    WrongUnit { column: String, unit: String, evidence: UnitEvidence },
    #[error(
        "`{column}` names several GPUs, {}, and --device would pool their rows; leave it out to get a model of each",
        listed(gpus)
    )]
    SeveralGpus { column: String, gpus: Vec<String> },
    #[error(
        "like steps are {ratio:.2} times apart where `{column}` differs, so the log mixes deployments; \
         --rename {column}=llm trains a model for each, and --ignore {column} one for all"
    )]
    MixedLog { column: String, ratio: f64 },
    #[error("any of {} could be the latency, and they differ; --target says which", listed(.0))]
    AmbiguousTarget(Vec<String>),
    #[error("several targets become values of `kernel_source`, and the table has that column; --ignore leaves it out")]
    TargetsBesideKernel,
    #[error("`{column}` is in no one unit of time, or of bytes or FLOPs a second; --unit says which it is in")]
    NoTime { column: String },
    #[error("the table has `{column}` both in {first} and in {second}; --unit says which is right")]
    TwoUnits { column: String, first: Unit, second: Unit },
    #[error("`{column}` is a rate; to make a time of it, {option} must give the work that it was reckoned from")]
    RateWithoutWork { column: String, option: &'static str },
    #[error(
        "column {column} is {}, which could be two numbers: the file has no one decimal mark; \
         save it with one, and with no thousands separator",
        quoted(cell)
    )]
    DecimalMark { column: String, cell: String },
    #[error("the field `{0}` first appears here, after the answers have begun; put it on the first line too")]
    LateColumn(String),
    #[error("no numeric column is left to be a size; name the configuration with --columns")]
    NoSizes,
    #[error("column `{column}` holds `{value}` after many numbers; write CSV instead, or mend the cell")]
    MixedColumn { column: String, value: String },
    #[error(transparent)]
    Formula(Box<FormulaError>),
    #[error("the work term {term} is {count} here, expected a number from 0 up")]
    BadWork { term: String, count: f64 },
    #[error("{0}")]
    BadRow(Box<RowFault>),
}

#[derive(Debug, Error)]
pub enum DeviceFileFault {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("{field} is {value}, expected {min} to {max}")]
    OutOfRange { field: String, value: f64, min: f64, max: f64 },
    #[error("peak_tflops has `{0}`, expected float32, bfloat16, fp8, int8 or fp4")]
    UnknownDtype(String),
    #[error("peak_tflops needs bfloat16 or float32")]
    NoWidePeak,
    #[error("device is empty")]
    NoName,
}

/// One problem stays on its line, and several get a line each.
fn in_turn(problems: &[Problem]) -> String {
    if let [only] = problems {
        return format!("{only}; ");
    }
    let lines: String = problems.iter().map(|problem| format!("\n  {problem}")).collect();
    format!("{} things are needed:{lines}\n  ", problems.len())
}

impl TableError {
    /// The kind of the system's error, if that is the cause.
    pub fn io_kind(&self) -> Option<std::io::ErrorKind> {
        match &self.problem {
            Problem::Unreadable(error) | Problem::Unwritable(error) => Some(error.kind()),
            _ => None,
        }
    }
}

impl Problem {
    pub(crate) fn missing(column: &str, why: impl Into<String>) -> Self {
        Self::MissingColumn { column: column.to_owned(), why: why.into() }
    }

    pub(crate) fn over(what: &str, limit: u64) -> Self {
        Self::OverLimit { what: what.to_owned(), limit }
    }

    pub fn in_file(self, file: &str) -> TableError {
        TableError { file: file.into(), line: None, problem: self }
    }

    pub(crate) fn at(self, file: &str, line: u64) -> TableError {
        TableError { file: file.into(), line: Some(line), problem: self }
    }

    /// Recovers a problem that had to travel through `Read`.
    pub(crate) fn from_io(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Unreadable)
    }
}

impl fmt::Display for TableError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}: {}", Location::new(&self.file, line), self.problem),
            None => write!(f, "{}: {}", self.file, self.problem),
        }
    }
}
