//! Engine steps from kernel models: answers for a table of steps, and the prior for a log of them.

mod kernels;
mod settings;
mod stepper;

pub use kernels::add_kernels;
pub use settings::{SETTINGS, options_of};
pub use stepper::{StepReply, Stepper};
