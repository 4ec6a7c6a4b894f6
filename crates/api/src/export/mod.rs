//! Writes measured and predicted rows as the tables that AIConfigurator loads.

mod candidates;
mod files;
mod job;
mod rows;

pub use files::WrittenTable;
pub use job::{Export, ExportOptions};
