//! Trains, calibrates and evaluates kernelcast's models, and plans what to measure.
//!
//! This crate serves kernelcast's other crates, and its items may change between releases.
//! Programs depend on `kernelcast` or `kernelcast-predictor`.
//!
//! ```
//! use kernelcast_sweep::{Collection, Layout, Reader, Table};
//!
//! let rows: String = (1..=12).map(|k| format!("X1,copy,{},{}\n", 1 << k, 0.01 + 1e-4 * f64::from(1 << k))).collect();
//! let table = Table::read(Reader::from_bytes("example", format!("device,op,bytes,latency\n{rows}").into())?)?;
//! let sweep = Collection::of_table(&table, &Layout::default())?.sweeps.remove(0);
//!
//! let model = kernelcast_trainer::train(&sweep, &[], &Default::default())?;
//! assert_eq!(model.trend.workload.terms[0].name, "bytes");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod calibrate;
mod error;
pub mod evaluate;
mod fit;
mod kernel_choice;
mod leakage;
mod linalg;
mod outliers;
mod points;
mod splits;
mod train;
mod transfer;

pub use error::TrainError;
pub use leakage::derived_columns;
pub use outliers::outliers;
pub use splits::Split;
pub use train::{fingerprint, train};
pub use transfer::{Plan, from_sheet_alone, plan};
