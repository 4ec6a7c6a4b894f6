//! The pages of `--report`: their data as JSON, and scripts that draw it.

mod comparison;
mod evaluation;
mod page;
mod steps;

pub use comparison::of_comparison;
pub use evaluation::of_evaluation;
pub use steps::StepsPage;
