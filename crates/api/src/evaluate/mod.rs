//! Scores models on held-out rows, through the predictor that users run. All errors are in percent.

mod by_time;
mod evaluation;
mod interpolation;
mod job;
mod learning_curve;
mod outlook;
mod pictures;
mod score;
mod scorer;
mod splits;

pub use evaluation::{Evaluation, IN_TRAINING, SplitScore};
pub use job::{Evaluated, EvaluationOptions, Progress, evaluate};
pub use kernelcast_trainer::splits::Split;
pub use outlook::Outlook;
pub use score::Score;
pub use splits::FITS_PER_SWEEP;
