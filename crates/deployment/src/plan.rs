//! What one GPU runs and holds. A plan knows nothing of the kernel models that will time it.

use crate::group::KernelGroup;
use crate::kernel::Kernel;
use crate::memory::Footprint;
use crate::sizing::RowKind;
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Kernel(Kernel),
    Pass(Pass),
    /// Ways to time one job, such as a sweep of a whole module or else its parts. Each starts with its main kernel, and
    /// the first of those with the best model is taken.
    FirstOf(Vec<Vec<Node>>),
}

/// Small kernels that no sweep times, such as a norm. Each costs a launch, and a pass over its bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pass {
    pub group: KernelGroup,
    pub rows: RowKind,
    pub launches: f64,
    pub bytes_per_row: f64,
}

/// What the host needs to launch some kernels, with vLLM's code.
#[derive(Clone, Copy, Debug, Default)]
pub struct LaunchTime {
    /// Without a CUDA graph.
    pub eager_ms: f64,
    /// Where all but attention runs as pieces of graphs.
    pub piecewise_ms: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Each with its calls in a step, over all pipeline stages.
    pub nodes: Vec<(Node, f64)>,
    /// Of one GPU of each stage.
    pub stages: Vec<Footprint>,
    pub launch_time: LaunchTime,
    /// The weights of one GPU of each stage together, and those of them that a token does not pass.
    pub parameters: f64,
    pub idle_parameters: f64,
    /// The weights in each dtype, outside the routed experts and in them.
    pub dense_dtypes: BTreeMap<&'static str, f64>,
    pub expert_dtypes: BTreeMap<&'static str, f64>,
    pub cache_dtype: Option<&'static str>,
}

impl Node {
    /// A small kernel that reads and writes this many 16-bit elements for each row.
    pub fn pass(rows: RowKind, elements: u64) -> Self {
        Self::Pass(Pass { group: KernelGroup::SmallKernels, rows, launches: 1.0, bytes_per_row: 2.0 * elements as f64 })
    }

    pub fn move_to(&mut self, group: KernelGroup) {
        match self {
            Self::Kernel(kernel) => kernel.group = group,
            Self::Pass(pass) => pass.group = group,
            Self::FirstOf(ways) => ways.iter_mut().flatten().for_each(|node| node.move_to(group)),
        }
    }
}

impl From<Kernel> for Node {
    fn from(kernel: Kernel) -> Self {
        Self::Kernel(kernel)
    }
}

/// Adds to the total of an item, in a list that has one for each.
pub fn tally<T: PartialEq>(totals: &mut Vec<(T, f64)>, item: T, amount: f64) {
    match totals.iter_mut().find(|(known, _)| *known == item) {
        Some((_, total)) => *total += amount,
        None => totals.push((item, amount)),
    }
}
