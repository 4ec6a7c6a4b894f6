//! Answers tables of engine steps from kernel models. Rows with the same settings share one deployment.

mod settings;
mod stepper;

pub use settings::{SETTINGS, options_of};
pub use stepper::{StepReply, Stepper};
