//! What a table's columns hold, which an op is bound to.

use crate::columns::{KERNEL, Size, SizeKind, Zero};
use crate::device::DataSheet;
use std::collections::BTreeMap;

/// The values in the columns of a table's configurations.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// The distinct values of each numeric column, ascending.
    pub sizes: BTreeMap<String, Vec<f64>>,
    /// The keys of each other column's values.
    pub categories: BTreeMap<String, Vec<String>>,
    pub sheet: Option<DataSheet>,
    /// Folded.
    pub framework: String,
    /// Whether only the workload's columns are wanted. It then skips the simulations that its counts need.
    pub columns_only: bool,
}

impl Observed {
    /// For an op's own columns, without a table.
    pub fn no_table() -> Self {
        Self { columns_only: true, ..Self::default() }
    }

    pub(crate) fn multiprocessors(&self) -> f64 {
        self.sheet.unwrap_or(DataSheet::TYPICAL).multiprocessors
    }

    pub(crate) fn gpus_per_node(&self) -> f64 {
        self.sheet.unwrap_or(DataSheet::TYPICAL).gpus_per_node
    }

    pub(crate) fn memory_bytes(&self) -> f64 {
        const TYPICAL: f64 = 100e9;
        self.sheet.and_then(|sheet| sheet.memory_bytes).unwrap_or(TYPICAL)
    }

    pub(crate) fn is_trtllm(&self) -> bool {
        matches!(self.framework.as_str(), "trtllm" | "trt-llm" | "tensorrt-llm")
    }

    pub(crate) fn ran_kernel(&self, key: &str) -> bool {
        self.categories.get(KERNEL).is_some_and(|kernels| kernels.iter().any(|kernel| kernel == key))
    }

    pub(crate) fn values(&self, column: &str) -> &[f64] {
        self.sizes.get(column).map_or(&[], Vec::as_slice)
    }

    /// A size that no op declares. It allows fractions and zero only if the table has them.
    pub(crate) fn size(&self, name: &str, kind: SizeKind) -> Size {
        let whole = self.values(name).iter().all(|value| value.fract() == 0.0);
        let zero = if self.values(name).contains(&0.0) { Zero::Nothing } else { Zero::Impossible };
        Size { zero, whole, ..Size::new(name, kind) }
    }

    pub fn has(&self, column: &str) -> bool {
        self.sizes.contains_key(column) || self.categories.contains_key(column)
    }
}

/// The distinct values of a column, ascending.
pub fn distinct(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted.dedup();
    sorted
}
