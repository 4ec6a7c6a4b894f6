//! kernelcast's cost model: its parts, how it answers a query, and its file formats.
//!
//! Start with `predict.rs`, which lists the steps of a query. docs/method.md has the equations.
//!
//! This crate serves kernelcast's other crates, and its items may change between releases.
//! Programs depend on `kernelcast` or `kernelcast-predictor`.

mod catalog;
mod categories;
pub mod decision_tree;
mod domain;
mod explain;
pub mod format;
pub mod formula;
pub mod grid;
pub mod interval;
mod listing;
mod locate;
mod mean_function;
mod metadata;
mod model;
mod predict;
mod predict_step;
mod prediction;
pub mod residual;
pub mod simd;
mod specialised;
mod stages;
pub mod steps;

pub use catalog::{Catalog, LoadError, Unreadable, read_metadata};
pub use categories::EncodedCategories;
pub use domain::{Domain, Support};
pub use explain::{Explanation, NearRow, ResolvedQuery, TermCost};
pub use listing::{Listed, Supplier};
pub use mean_function::{CompiledMean, MeanFunction, SheetSource};
pub use metadata::{CategoryValues, Metadata, SizeRange};
pub use model::Model;
pub use predict::Scratch;
pub use prediction::{Basis, Notes, Prediction};
pub use specialised::Specialised;
