//! The kernels so far, and the collectives between them.

use crate::answer::KernelGroup;
use crate::architecture::FeedForward;
use crate::choice::Chooser;
use crate::dtypes::BFLOAT16;
use crate::kernel::{Kernel, SmallKernels};
use crate::layout::Layout;
use crate::load::{Load, Rows};

pub(super) struct KernelList<'a> {
    pub layout: &'a Layout,
    pub chooser: &'a Chooser<'a>,
    pub kernels: Vec<Kernel>,
    pub small: SmallKernels,
}

impl KernelList<'_> {
    /// With one copy of attention, an all-reduce follows the embedding and each half of a layer. With several, two
    /// all-to-alls take the place of the one after the experts.
    pub fn add_communication(&mut self) {
        let layout = self.layout;
        let (hidden, mut all_reduces) = (layout.model.hidden as f64, 2 * layout.model.layers() + 1);
        for &(layers, block) in layout.model.feed_forward.iter().filter(|_| layout.replicas() > 1) {
            if let FeedForward::Experts(experts) = block {
                all_reduces -= layers;
                let elements = hidden * experts.top_k as f64 / layout.tp as f64;
                self.kernels.push(nccl("alltoall", 2 * layers, elements, layout.ep));
            }
        }
        if layout.tp == 1 {
            return;
        }
        let is_in_node = layout.tp as f64 <= self.chooser.sheet.gpus_per_node;
        self.kernels.push(if is_in_node && self.chooser.best_op(&["custom_all_reduce", "nccl"]) != "nccl" {
            collective("custom_all_reduce", all_reduces, hidden, layout.tp).category("allreduce_dtype", BFLOAT16)
        } else {
            nccl("all_reduce", all_reduces, hidden, layout.tp)
        });
    }
}

fn nccl(name: &str, calls: u64, elements_per_token: f64, gpus: u64) -> Kernel {
    collective("nccl", calls, elements_per_token, gpus).category("nccl_dtype", BFLOAT16).category("op_name", name)
}

fn collective(op: &'static str, calls: u64, elements_per_token: f64, gpus: u64) -> Kernel {
    let load = Load::Rows { column: "message_size", rows: Rows::Tokens, factor: elements_per_token };
    Kernel::new(KernelGroup::Collectives, calls, op, load).sizes([("num_gpus", gpus)])
}
