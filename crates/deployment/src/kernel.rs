//! One kernel of a step, as a query that lacks only the step's sizes.

use crate::config::scheme::{FP8, FP8_STATIC};
use crate::group::KernelGroup;
use crate::sizing::{RowKind, Sizing};

#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    pub group: KernelGroup,
    pub op: &'static str,
    /// The most important come first.
    pub categories: Vec<(&'static str, Wanted)>,
    pub sizes: Vec<(&'static str, u64)>,
    pub sizing: Sizing,
    /// Whether it runs on a second stream, beside other kernels, while the batch is small.
    pub is_overlapped: bool,
}

/// What a kernel asks of one category of its model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wanted {
    /// This value. If no row has it, the model answers with a note.
    Is(&'static str),
    /// This dtype. If no row has it, the nearest dtype stands in.
    Dtype(&'static str),
    /// A value with one of these words. A model without one is of another kernel.
    Mentions(&'static [&'static str]),
    /// This value, if the sweep gives the choice.
    Prefers(&'static str),
}

impl Wanted {
    /// `key` is a category's value, in the form in which models compare it.
    pub fn accepts(self, key: &str) -> bool {
        match self {
            Self::Mentions(words) => words.iter().any(|word| key.contains(word)),
            // It is the same GEMM, with less to do before it.
            Self::Dtype(FP8_STATIC) if key == FP8 => true,
            Self::Is(value) | Self::Dtype(value) | Self::Prefers(value) => key.eq_ignore_ascii_case(value),
        }
    }

    /// A value that it accepts.
    pub fn example(self) -> &'static str {
        match self {
            Self::Mentions(words) => words.first().unwrap_or(&""),
            Self::Is(value) | Self::Dtype(value) | Self::Prefers(value) => value,
        }
    }
}

impl Kernel {
    pub fn new(group: KernelGroup, op: &'static str, sizing: Sizing) -> Self {
        Self { group, op, categories: Vec::new(), sizes: Vec::new(), sizing, is_overlapped: false }
    }

    /// Some rows times a matrix of `k` inputs and `n` outputs.
    pub fn gemm(group: KernelGroup, rows: RowKind, [k, n]: [u64; 2], dtype: &'static str) -> Self {
        Self::new(group, "gemm", Sizing::rows("m", rows)).dtype("gemm_dtype", dtype).sizes([("n", n), ("k", k)])
    }

    pub fn category(mut self, column: &'static str, wanted: Wanted) -> Self {
        self.categories.push((column, wanted));
        self
    }

    pub fn dtype(self, column: &'static str, dtype: &'static str) -> Self {
        self.category(column, Wanted::Dtype(dtype))
    }

    pub fn sizes<const N: usize>(mut self, sizes: [(&'static str, u64); N]) -> Self {
        self.sizes.extend(sizes);
        self
    }

    pub fn wanted(&self, column: &str) -> Option<Wanted> {
        self.categories.iter().find(|(name, _)| *name == column).map(|(_, wanted)| *wanted)
    }
}
