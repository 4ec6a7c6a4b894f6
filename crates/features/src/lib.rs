//! What a GPU kernel has to do: ops, their columns, and their FLOP and byte counts.
//!
//! This crate serves kernelcast's other crates, and its items may change between releases.
//! Programs depend on `kernelcast` or `kernelcast-predictor`.
//!
//! ```
//! use kernelcast_features::{Observed, ops};
//!
//! let gemm = ops::named("gemm").unwrap().workload(&Observed::default());
//! let counts = gemm.count(&[("gemm_dtype", "fp8"), ("m", "4"), ("n", "8"), ("k", "16")]).unwrap();
//! assert_eq!(counts["matmul"], 2.0 * 4.0 * 8.0 * 16.0);
//! ```

mod alignment;
mod column_map;
mod columns;
mod definition;
pub mod device;
pub mod dtype;
mod expr;
pub mod fast_math;
pub mod fused_math;
pub mod graph;
mod key;
pub mod lookalike;
mod lookup_table;
pub mod names;
mod observed;
pub mod ops;
mod parse;
pub mod product;
mod program;
pub mod python_json;
mod roles;
mod scaling;
pub mod step;
mod tiling;
mod validation;
pub mod version;
mod workload;

pub use column_map::ColumnMap;
pub use columns::{Category, CategoryValue, KERNEL, MAX_SIZE, Size, SizeKind, Zero, size_bits};
pub use definition::Op;
pub use expr::{Operator, TextMatch};
pub use key::Key;
pub use lookup_table::LookupTable;
pub use observed::{Observed, distinct};
pub use parse::{ExpressionError, ExpressionFault};
pub use program::{Program, Registers};
pub use roles::{Role, Roles};
pub use scaling::Scaled;
pub use tiling::Tiling;
pub use validation::{FailedCheck, ensure};
pub use workload::{
    Alias, MAX_CATEGORIES, MAX_DERIVED_FEATURES, MAX_REGIMES, MAX_SIZES, MAX_TERMS, Rule, Term, Unit, Workload,
};
