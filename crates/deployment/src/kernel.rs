//! One kernel of a step, as a query that lacks only the step's sizes.

use crate::answer::KernelGroup;
use crate::load::{Load, Rows};

#[derive(Clone, Debug)]
pub(crate) struct Kernel {
    pub group: KernelGroup,
    /// In each step.
    pub calls: u64,
    pub op: &'static str,
    pub categories: Vec<(&'static str, String)>,
    pub sizes: Vec<(&'static str, u64)>,
    pub load: Load,
}

/// The kernels that no sweep times. Each costs a launch, and a pass over its bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SmallKernels {
    pub launches: u64,
    pub bytes_per_token: f64,
    pub bytes_per_request: f64,
}

impl Kernel {
    pub fn new(group: KernelGroup, calls: u64, op: &'static str, load: Load) -> Self {
        Self { group, calls, op, categories: Vec::new(), sizes: Vec::new(), load }
    }

    /// Some rows times a matrix of `k` inputs and `n` outputs.
    pub fn gemm(group: KernelGroup, calls: u64, rows: Rows, [k, n]: [u64; 2], dtype: &str) -> Self {
        let load = Load::Rows { column: "m", rows, factor: 1.0 };
        Self::new(group, calls, "gemm", load).category("gemm_dtype", dtype).sizes([("n", n), ("k", k)])
    }

    pub fn category(mut self, column: &'static str, value: &str) -> Self {
        self.categories.push((column, value.to_owned()));
        self
    }

    pub fn sizes<const N: usize>(mut self, sizes: [(&'static str, u64); N]) -> Self {
        self.sizes.extend(sizes);
        self
    }
}

impl SmallKernels {
    /// Adds kernels that each read and write this many 16-bit elements for a token.
    pub fn add(&mut self, calls: u64, elements: u64) {
        self.launches += calls;
        self.bytes_per_token += 2.0 * calls as f64 * elements as f64;
    }
}
