//! kernelcast's cost model: its parts, how it answers a query, and its file formats.
//!
//! A [`Model`] is of a kernel, or of engine steps. For a kernel's, start with `predict.rs`, which lists the stages of a
//! query; docs/method.md has the equations. The other kind is in `step/`.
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
mod kernel_model;
mod listing;
mod load_error;
mod locate;
mod mean_function;
mod metadata;
mod model;
mod predict;
mod prediction;
pub mod residual;
pub mod simd;
mod specialised;
mod stages;
pub mod step;

pub use catalog::{Catalog, Supplier, Unreadable, read_metadata};
pub use categories::EncodedCategories;
pub use domain::{Domain, Support};
pub use explain::{Explanation, NearRow, ResolvedQuery, TermCost};
pub use kernel_model::KernelModel;
pub use listing::Listed;
pub use load_error::LoadError;
pub use mean_function::{CompiledMean, MeanFunction, SheetSource};
pub use metadata::{CategoryValues, Metadata, SizeRange};
pub use model::Model;
pub use predict::Scratch;
pub use prediction::{Basis, Notes, Prediction};
pub use specialised::Specialised;
