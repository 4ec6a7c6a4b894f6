//! Groups a plan's kernels, so that those which one count of rows decides can be remembered as one sum.

use super::memo::Memo;
use crate::group::KernelGroup;
use crate::kernel::Kernel;
use crate::sizing::{RowKind, Sizing};

#[derive(Clone, Debug)]
pub struct Part {
    /// The rows whose count decides its time, as the tokens do for a layer's GEMMs. `None` for all the other kernels.
    pub rows: Option<RowKind>,
    /// Indices into the plan's kernels.
    pub kernels: Vec<usize>,
    /// By that count.
    pub times: Memo<PartTime>,
}

#[derive(Clone, Debug)]
pub struct PartTime {
    pub ms: f64,
    /// The code of each kernel's note, and the upper end of that kernel's interval.
    pub notes: Vec<(&'static str, f64)>,
}

pub fn parts<'a>(kernels: impl Iterator<Item = &'a Kernel>) -> Vec<Part> {
    let mut parts: Vec<Part> = Vec::new();
    for (index, kernel) in kernels.enumerate() {
        let rows = deciding_rows(kernel);
        match parts.iter_mut().find(|part| part.rows == rows) {
            Some(part) => part.kernels.push(index),
            None => parts.push(Part { rows, kernels: vec![index], times: Memo::default() }),
        }
    }
    parts
}

/// The times of experts, of the draft layer and of kernels on a second stream depend on the rest of the step too.
fn deciding_rows(kernel: &Kernel) -> Option<RowKind> {
    let depends_on_more = kernel.is_overlapped || matches!(kernel.group, KernelGroup::Experts | KernelGroup::Draft);
    match kernel.sizing {
        Sizing::RowKind { rows, .. } if !depends_on_more => Some(rows),
        _ => None,
    }
}
