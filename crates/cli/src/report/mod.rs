//! The pages of `--report`: their data as JSON, and scripts that draw it.

mod comparison;
mod evaluation;
mod page;
mod serving;
mod steps;

pub use comparison::of_comparison;
pub use evaluation::of_evaluation;
pub use serving::of_serving;
pub use steps::StepsPage;
