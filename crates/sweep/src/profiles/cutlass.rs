//! The CSV of NVIDIA's CUTLASS profiler.

use crate::left_out::RowFault;
use csv::StringRecord;
use kernelcast_features::{KERNEL, Role};

/// A row's time, in milliseconds.
pub const RUNTIME: &str = "runtime";

const DTYPE: &str = "gemm_dtype";
/// The profiler's names, and ours. `A` is the first matrix, as in `f16:column`.
const NAMES: [(&str, &str); 4] =
    [("provider", "framework"), ("operationkind", "op_name"), ("operation", KERNEL), ("a", DTYPE)];
/// The profiler's names for types that we know under others.
const DTYPES: [(&str, &str); 8] = [
    ("fe4m3", "fp8"),
    ("fe5m2", "fp8_e5m2"),
    ("fe2m1", "fp4"),
    ("s8", "int8"),
    ("u8", "uint8"),
    ("s4", "int4"),
    ("s32", "int32"),
    ("f64", "float64"),
];
/// These say how a row was made, or repeat what its kernel's name says.
const BOOKKEEPING: [&str; 11] =
    ["problem", "disposition", "status", "b", "c", "d", "op_class", "accum", "stages", "min_cc", "max_cc"];
const STARTS_OF_BOOKKEEPING: [&str; 4] = ["cta_", "cluster_", "warps_", "inst_"];
const DERIVED: [&str; 5] = ["bytes", "flops", "flops/byte", "gb/s", "gflops"];

/// Where a table has the columns whose cells need more than a new name.
pub struct Profile {
    disposition: usize,
    status: usize,
    dtype: Option<usize>,
}

pub fn is_table<'a>(columns: impl Iterator<Item = &'a str> + Clone) -> bool {
    ["problem", "disposition", "status"].iter().all(|wanted| columns.clone().any(|name| name == *wanted))
}

/// Gives a table's columns our names, unless the user has added a column of such a name.
pub fn rename(columns: &mut [String]) {
    if !is_table(columns.iter().map(String::as_str)) {
        return;
    }
    for (theirs, ours) in NAMES {
        if !columns.iter().any(|name| name == ours) {
            columns.iter_mut().filter(|name| *name == theirs).for_each(|name| *name = ours.to_owned());
        }
    }
}

/// Of a column that is no part of a configuration.
pub fn role(column: &str) -> Option<Role> {
    if BOOKKEEPING.contains(&column) || STARTS_OF_BOOKKEEPING.iter().any(|start| column.starts_with(start)) {
        return Some(Role::Bookkeeping);
    }
    DERIVED.contains(&column).then_some(Role::Derived)
}

impl Profile {
    pub fn of(columns: &[String]) -> Option<Self> {
        let position = |wanted: &str| columns.iter().position(|name| name == wanted);
        position("problem")?;
        Some(Self { disposition: position("disposition")?, status: position("status")?, dtype: position(DTYPE) })
    }

    /// Why a row's time is not that of a working kernel, if it isn't. A row need not have been verified.
    pub fn failure(&self, cells: &StringRecord) -> Option<RowFault> {
        let (disposition, status) = (cells.get(self.disposition)?, cells.get(self.status)?);
        let failed = |column: &str, cell: &str| RowFault::FailedRun { column: column.into(), cell: cell.into() };
        if !status.eq_ignore_ascii_case("success") {
            return Some(failed("Status", status));
        }
        matches!(disposition.to_lowercase().as_str(), "failed" | "incorrect")
            .then(|| failed("Disposition", disposition))
    }

    /// The cells, with the first matrix's type in place of its type and layout. The kernel's name has the layout.
    pub fn with_plain_dtype(&self, cells: &StringRecord) -> StringRecord {
        let mut plain = StringRecord::new();
        for (index, mut cell) in cells.iter().enumerate() {
            if Some(index) == self.dtype {
                cell = cell.split(':').next().unwrap_or(cell);
                cell = DTYPES.iter().find(|(theirs, _)| *theirs == cell).map_or(cell, |(_, ours)| ours);
            }
            plain.push_field(cell);
        }
        plain
    }
}
