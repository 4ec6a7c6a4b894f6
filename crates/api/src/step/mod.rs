//! Engine steps from kernel models: answers for a table of steps, and the prior for a log of them.

mod deployments;
mod kernels;
mod named_columns;
mod settings;
mod stepper;

pub use deployments::{Deployments, SettingValues};
pub use kernels::add_kernels;
pub use named_columns::{Given, NamedColumns};
pub use settings::{SETTINGS, options_of, setting_named};
pub use stepper::{StepReply, Stepper};
