//! Models of engine steps: a formula, a smooth correction of it, and an interval. docs/steps.md has the equations.

mod correction;
mod log;
mod model;
mod predict;

pub use correction::CorrectionCovariance;
pub use log::{CoveredRange, Landmark, RegimeFit, StepLog, StepPoint, position, squared_distance};
pub use model::StepModel;
pub use predict::CompiledStep;
