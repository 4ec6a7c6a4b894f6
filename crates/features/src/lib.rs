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

pub mod device;
pub mod dtype;
mod expr;
pub mod generic;
mod graph;
mod grid;
mod key;
pub mod math;
mod op;
pub mod ops;
mod program;
mod random;
mod routing;
pub mod text;
mod workload;

pub use graph::{Graph, NodeId};
pub use key::Key;
pub use op::{Observed, Op};
pub use program::{Program, Registers};
pub use random::Random;
pub use workload::*;
