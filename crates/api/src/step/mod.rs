//! Engine steps from kernel models: answers for a table of steps, and the prior for a log of them.

mod deployments;
mod kernels;
mod named_columns;
mod settings;
mod step_models;
mod stepper;

pub use deployments::Deployments;
pub use kernels::{add_kernels, with_deployment};
pub use named_columns::{Given, NamedColumns};
pub use settings::{SETTINGS, SettingValues, options_of, setting_named};
pub use stepper::{StepReply, Stepper};
