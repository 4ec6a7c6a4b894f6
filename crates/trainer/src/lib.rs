//! Trains and calibrates kernelcast's models, and plans what to measure.
//!
//! Start with `train.rs`, `calibration/mod.rs` and `pipeline.rs`, which list the stages. docs/method.md has the equations.
//!
//! This crate serves kernelcast's other crates, and its items may change between releases.
//! Programs depend on `kernelcast` or `kernelcast-predictor`.
//!
//! ```
//! use kernelcast_sweep::{Collection, TableLayout, Reader, Table};
//! use kernelcast_trainer::{TrainParams, Trainer};
//!
//! let rows: String = (1..=12).map(|k| format!("X1,copy,{},{}\n", 1 << k, 0.01 + 1e-4 * f64::from(1 << k))).collect();
//! let table = Table::read(Reader::from_bytes("example", format!("device,op,bytes,latency\n{rows}").into())?)?;
//! let sweep = Collection::of_table(&table, &TableLayout::default())?.sweeps.remove(0);
//!
//! let mut params = TrainParams::default();
//! params.gbdt.learning_rate = 0.1;
//! let model = Trainer::new(params.check()?).train(&sweep, &[])?;
//! assert_eq!(model.workload().terms[0].name, "bytes");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod audit;
mod calibration;
mod dataset;
mod decision_tree;
mod design;
mod error;
mod featuriser;
mod fingerprint;
mod formula;
mod gbdt;
mod generic;
mod gp;
mod grid;
mod kernel_choice;
mod linalg;
mod mlp;
pub mod params;
mod pipeline;
mod plan;
mod prior_interval;
pub mod random;
#[cfg(test)]
mod reference;
mod residual_models;
pub mod splits;
mod steps;
mod student;
mod suspects;
mod train;
mod trainer;
mod transfer;

pub use audit::Outliers;
pub use dataset::{Dataset, Points};
pub use design::Plan;
pub use error::TrainError;
pub use formula::priors::CorpusPriors;
pub use params::{TrainParams, TrainValidParams};
pub use trainer::{MIN_CONFIGURATIONS, Trainer};
