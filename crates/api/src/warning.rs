//! What a user should know about a job that did not fail. Reading tables has warnings of its table_column,
//! in `kernelcast-sweep`.

use crate::error::Error;
use crate::refusal::Refusal;
use kernelcast_features::names::listed;
use kernelcast_predictor::Models;
use kernelcast_sweep::aiconfigurator_export::NoDestination;
use kernelcast_trainer::TrainError;
use std::collections::BTreeSet;
use std::path::PathBuf;
use thiserror::Error;

#[derive(Debug, Error)]
pub enum Warning {
    #[error("skipped {0}")]
    Skipped(Error),
    #[error("{0}; the other models still answer")]
    UnreadableModel(String),

    #[error("every row is answered for {column}={value}, whatever its own column {table_column} says")]
    ColumnOverridden { column: String, value: String, table_column: String },
    #[error("the data sheet of {0} was not used: it serves only rows for that device that no model answers")]
    UnusedSheet(String),
    #[error("{0}: passed over, as it has no mean_ttft_ms or ttft_ms")]
    NotAResult(String),
    #[error("{0}: this run is far from what the model and the other runs say, so it counts for little")]
    WildRun(String),
    #[error("the measured runs changed no answer, as they are of another LLM or framework")]
    RunsUnused,
    #[error("passed through columns that the model does not use: {}", listed(.0))]
    UnusedColumns(BTreeSet<String>),

    #[error("the donors are no help to a log of steps without --config, which says which kernels it runs")]
    DonorsWithoutConfig,
    #[error("{model}: its prior is less sure: {note}")]
    StandIn { model: String, note: String },
    #[error("{0}: a log of steps is split by time, so --splits does not apply")]
    SplitByTime(String),

    #[error("{0}: no learning curve, for want of a donor of this op or of rows")]
    NoLearningCurve(String),
    #[error("{model}: no answer at {target}: it lacks such a column, or that is no valid shape or whole step")]
    NoOutlook { model: String, target: String },
    #[error("{model}: not checked for outliers: {error}")]
    NoOutlierCheck { model: String, error: TrainError },

    #[error("{0}: no donor has this op, so the plan goes by its work terms")]
    PlanWithoutDonor(String),
    #[error("the budget is {0} more than there are candidates left to measure")]
    BudgetLeft(usize),

    #[error("{table}: {rows} rows for {model} match no table")]
    UnmatchedCandidates { table: String, rows: usize, model: String },
    #[error("skipped {model}: {reason}")]
    NoDestination { model: String, reason: NoDestination },
    #[error("{model}: no row for {sizes:?}: {reason}")]
    NoRow { model: String, sizes: Vec<(String, f64)>, reason: Refusal },
    #[error(
        "{0}: its rows form no grid, and AIConfigurator interpolates badly between such rows; \
         --add CANDIDATES fills in a grid"
    )]
    NoGrid(String),
    #[error("{0} of those predictions come with a note, such as untested_distance, which `predict` shows")]
    NotedPredictions(usize),
    #[error("AIConfigurator also needs {}; write it, or give --device-file", .0.display())]
    NoSystemFile(PathBuf),
}

impl Warning {
    /// One for each file of the models' folder that could not be read.
    pub fn of_unreadable(models: &Models) -> impl Iterator<Item = Self> {
        models.unreadable().map(|error| Self::UnreadableModel(error.to_string()))
    }
}
