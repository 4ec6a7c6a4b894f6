//! Scores models on held-out rows, through the predictor that users run. All errors are in percent.

mod by_time;
mod curves;
mod error_map;
mod evaluation;
mod interpolation;
mod job;
mod learning_curve;
mod outlook;
mod score;
mod scorer;
mod splits;
mod staleness;
mod step_errors;
mod target;
mod verdict;

pub use evaluation::{Evaluation, IN_TRAINING, SplitScore};
pub use job::{Evaluated, EvaluationOptions, FITS_PER_SWEEP, Progress, evaluate};
pub use kernelcast_trainer::splits::Split;
pub use outlook::Outlook;
pub use score::Score;
pub use target::Target;
