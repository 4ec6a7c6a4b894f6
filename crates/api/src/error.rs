//! Why a job failed.

use crate::measured::Loss;
use kernelcast_deployment::DeploymentError;
use kernelcast_features::device;
use kernelcast_features::names::listed;
use kernelcast_features::ops::user_formula::FormulaError;
use kernelcast_predictor::{FileFault, LoadError, PrepareError};
use kernelcast_sweep::{Problem, Report, TableError};
use kernelcast_trainer::TrainError;
use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use thiserror::Error;

#[derive(Debug, Error)]
pub enum Error {
    #[error("bad_value: {option} is {value}, expected {expected}")]
    BadOption { option: &'static str, value: f64, expected: &'static str },
    #[error(transparent)]
    Table(#[from] TableError),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Prepare(#[from] PrepareError),
    #[error(transparent)]
    Deployment(#[from] DeploymentError),
    #[error(transparent)]
    Usage(#[from] Usage),
    #[error(transparent)]
    Public(Box<dyn std::error::Error + Send + Sync>),
    #[error("{files}: {error}")]
    InTable { files: String, error: Box<Error> },
    #[error("{model}: {error}")]
    Train { model: String, error: TrainError },
    #[error("{model}: its {found} configurations are too few to hold any out and still have {needed} to train on")]
    TooFewToSplit { model: String, found: usize, needed: usize },
    #[error("{model}: its {found} steps are too few to train on the earlier half")]
    TooFewStepsToSplit { model: String, found: usize },
    #[error("{model}: the model cannot answer these rows: {error}")]
    Unanswerable { model: String, error: Box<PrepareError> },
    #[error("no usable rows{}", .0.messages().iter().map(|message| format!("\n{message}")).collect::<String>())]
    NoRows(Report),
    #[error("no model was trained")]
    NoModelTrained,
    #[error("no model has all of those values; without them, `list` shows what there is")]
    NoModelMatches,
    #[error("no donor has that op")]
    NoDonor,
    #[error("{} is kept: {reason}; --replace replaces it", file.display())]
    FileKept { file: PathBuf, reason: Replacement },
    #[error("two outputs are both {}; name another file for one", .0.display())]
    OutputTwice(PathBuf),
    #[error("the output {} is an input, and would be overwritten; name another file", .0.display())]
    OutputIsInput(PathBuf),
    #[error(
        "{table}: the queries already have a column `{column}`, which the answers would repeat; remove or rename it"
    )]
    AnswerColumn { table: String, column: String },
    #[error("the tables time different ops: {} against {}", listed(first), listed(second))]
    DifferentOps { first: BTreeSet<String>, second: BTreeSet<String> },
    #[error(
        "no configuration is in both tables or in reach of their models, so nothing shows that the second is no slower"
    )]
    NothingInCommon,
    #[error("{first} and {second} would be one table; export one, or pool them with --source")]
    SameDestination { first: String, second: String },
    #[error("{place}: {cause}")]
    BadRun { place: String, cause: String },
    #[error("{0}: no measured run was found; expected ttft_ms and tpot_ms, or the results of a serving benchmark")]
    NoRuns(String),
    #[error("{table}: over {limit} loads; ask for them in parts")]
    TooManyLoads { table: String, limit: usize },
    #[error("nothing to export")]
    NothingToExport,
}

/// Why replacing a model or an exported table looks like a mistake.
#[derive(Debug, Error)]
pub enum Replacement {
    #[error(
        "{0}. To pool the two, give both tables in one command. To keep both, name another folder, \
         or label this model with --source NAME"
    )]
    OfModel(Loss),
    #[error(
        "{0}. To pool the two, train on both tables and export both in one command. To keep both, name another folder"
    )]
    OfTable(Loss),
    #[error("it is of another log of steps. To keep both, name another folder, or label this model with --source NAME")]
    OtherLog,
    #[error("what it holds cannot be told ({0})")]
    Unreadable(Box<TableError>),
    #[error("the device there, `{old}`, differs from `{new}` only in letter case")]
    DeviceSpelling { old: String, new: String },
    #[error(transparent)]
    LaterRelease(FileFault),
}

/// A mistake in a job's arguments, rather than in its files.
#[derive(Debug, Error)]
pub enum Usage {
    #[error("`builtin` names the embedded models; write ./builtin for a folder of that name")]
    BuiltinAsFolder,
    #[error("that would train every public model, which takes hours; {0}")]
    AllOfPublic(&'static str),
    #[error("the candidates are of several models: {}; measure one at a time", listed(.0))]
    SeveralSweeps(Vec<String>),
    #[error("with no TABLE, give --device-file, or --device with one of: {}",
        listed(device::KNOWN.iter().map(|known| known.names[0])))]
    NoDataSheet,
    #[error("{option}: no table has a size `{column}`; they have {}", listed(known))]
    UnknownSize { option: &'static str, column: String, known: BTreeSet<String> },
    #[error("--at: the tables have no column `{0}`")]
    UnknownColumn(String),
    #[error("--at: {column} is `{value}`, expected {expected}")]
    BadTarget { column: String, value: String, expected: &'static str },
    #[error("no model has a column `{0}`")]
    UnknownFilter(String),
    #[error("the models are named twice; give one folder")]
    SecondFolder,
    #[error("--at: these lists make over {0} combinations")]
    TooManyTargets(usize),
    #[error("`{0}` has an empty column or value; expected COLUMN=VALUE or COLUMN=A,B,C")]
    EmptyPair(String),
    #[error("{0} is given twice; write {0}=A,B for several values")]
    RepeatedPair(String),
    #[error("`{0}` is a second table; expected one, or COLUMN=VALUE pairs")]
    SecondTable(String),
    #[error("beside a table, {0} takes one value")]
    ListBesideTable(String),
    #[error("{column}={values}: commas separate values here, so write numbers without them")]
    ThousandsSeparator { column: String, values: String },
    #[error("these lists make over {0} combinations; put the queries in a table")]
    TooManyCombinations(usize),
    #[error(transparent)]
    Formula(Box<FormulaError>),
    #[error("a load needs {0}: give it as a pair, or as a column")]
    NoLoadColumn(&'static str),
    #[error("{0} is {1}, expected milliseconds above 0")]
    BadLatencyTarget(&'static str, f64),
    #[error("--max-gpus limits a search, which needs --max-ttft or --max-tpot")]
    MaxGpusWithoutTargets,
    #[error("give --{0}, or a column {0}")]
    NoSetting(&'static str),
    #[error("`{0}` describes neither the question nor a deployment; expected one of {known}", known = .1.join(", "))]
    UnknownStepColumn(String, Vec<&'static str>),
    #[error("--{0} describes the model of a config; give --config too")]
    NeedsConfig(String),
    #[error("the logs are of several LLMs, {}, and --config is of one; leave it out, or train each apart", listed(.0))]
    OneConfigForSeveral(BTreeSet<String>),
    #[error("--{0} is for a log of engine steps, and no table is one")]
    OnlyForSteps(String),
    #[error("give a table or a grid, not both; --device and --op add to a table")]
    TableAndGrid,
}

impl From<FormulaError> for Error {
    fn from(error: FormulaError) -> Self {
        Usage::Formula(error.into()).into()
    }
}

impl Error {
    pub(crate) fn training(model: impl ToString, error: TrainError) -> Self {
        Self::Train { model: model.to_string(), error }
    }

    pub(crate) fn writing(path: &Path, error: io::Error) -> Self {
        Problem::Unwritable(error).in_file(&path.display().to_string()).into()
    }

    /// What the operating system reported, if a file could not be read or written.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        match self {
            Self::Table(error) => error.io_kind(),
            Self::InTable { error, .. } => error.io_kind(),
            Self::Load(LoadError::File { fault: FileFault::Unreadable(error), .. }) => Some(error.kind()),
            Self::Deployment(DeploymentError::Unreadable { error, .. }) => Some(error.kind()),
            _ => None,
        }
    }
}
