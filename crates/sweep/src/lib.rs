//! Reads tables of kernel timings as people save them, turns them into sweeps, audits and
//! compares those, and writes tables.
//!
//! This crate serves kernelcast's other crates, and its items may change between releases.
//! Programs depend on `kernelcast` or `kernelcast-predictor`.
//!
//! ```
//! use kernelcast_sweep::{Collection, Layout, Reader, Table};
//!
//! let text = "device;op_name;m;n;k;latency\nH200;gemm;1;64;64;0,004\n";
//! let table = Table::read(Reader::from_bytes("example", text.into())?)?;
//! let found = Collection::of_table(&table, &Layout::default())?;
//! assert_eq!(found.sweeps[0].key.op, "gemm");
//! assert_eq!(found.sweeps[0].rows[0].latency_ms, 0.004);
//! # Ok::<(), kernelcast_sweep::TableError>(())
//! ```

pub mod aiconfigurator;
pub mod audit;
mod bind;
mod collection;
pub mod columns;
pub mod compare;
mod device_file;
mod error;
mod exclude;
mod group;
mod layout;
pub mod limits;
mod read;
mod report;
mod sweep;
mod table;
mod write;

pub use collection::{Collection, table_files};
pub use device_file::read_device_file;
pub use error::{Problem, TableError};
pub use layout::{Layout, TimeUnit};
pub use read::{NumberFault, Numbers, Reader, Record, is_catching_panics};
pub use report::{LeftOut, Reason, Report};
pub use sweep::{Configuration, Row, Sweep};
pub use table::Table;
pub use write::{Format, Kind, Output, TableWriter};
