//! Reads tables of kernel timings as people save them, turns them into sweeps, audits and
//! compares those, and writes tables.
//!
//! This crate serves kernelcast's other crates, and its items may change between releases.
//! Programs depend on `kernelcast` or `kernelcast-predictor`.
//!
//! ```
//! use kernelcast_sweep::{Collection, TableLayout, Reader, Table};
//!
//! let text = "device;op_name;m;n;k;latency\nH200;gemm;1;64;64;0,004\n";
//! let table = Table::read(Reader::from_bytes("example", text.into())?)?;
//! let found = Collection::of_table(&table, &TableLayout::default())?;
//! assert_eq!(found.sweeps[0].key.op, "gemm");
//! assert_eq!(found.sweeps[0].rows[0].latency_ms, 0.004);
//! # Ok::<(), kernelcast_sweep::TableError>(())
//! ```

pub mod audit;
mod collection;
mod column;
pub mod columns;
mod error;
mod exclude;
mod hint;
mod io;
mod left_out;
pub mod limits;
mod location;
mod lockstep;
mod numbers;
mod profiles;
mod report;
mod schema;
pub mod stats;
mod sweep;
mod table;
mod unit;
mod warning;

pub use collection::Collection;
pub use error::{Problem, TableError};
pub use io::device_file::read_device_file;
pub use io::files::{files_with_endings, table_files};
pub use io::read::{Reader, Record, is_catching_panics};
pub use io::write::{ColumnType, Format, Output, TableWriter};
pub use left_out::{LeftOut, RowFault};
pub use location::Location;
pub use numbers::{NumberFault, Numbers, is_blank};
pub use profiles::aiconfigurator::Place;
pub use profiles::aiconfigurator_export;
pub use report::Report;
pub use schema::layout::{Settled, TableLayout};
pub use schema::rename::renamed;
pub use sweep::{Configuration, Row, Sweep};
pub use table::Table;
pub use unit::Unit;
pub use warning::{UnitEvidence, Unlike, Warning};
