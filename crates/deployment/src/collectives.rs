//! The kernels that move tokens between GPUs.

use crate::config::scheme::BFLOAT16;
use crate::group::KernelGroup::Collectives;
use crate::kernel::{Kernel, Wanted};
use crate::plan::Node;
use crate::sizing::{RowKind, Sizing};

/// `elements` is the whole message's size for each row.
pub fn nccl(name: &'static str, rows: RowKind, elements: u64, gpus: u64, gpus_per_node: f64) -> Node {
    let among = |elements: u64, gpus: u64| -> Node {
        let kernel = collective("nccl", rows, elements, gpus);
        kernel.category("op_name", Wanted::Is(name)).dtype("nccl_dtype", BFLOAT16).into()
    };
    let per_node = (gpus_per_node as u64).max(1);
    if gpus <= per_node || per_node == 1 {
        return among(elements, gpus);
    }
    // Each GPU of a node carries its share of the message over its own port, and the node exchanges the shares.
    Node::FirstOf(vec![vec![among(elements.div_ceil(per_node), gpus), among(elements, per_node)]])
}

/// Within a node, engines use a kernel of their own.
pub fn all_reduce(elements: u64, gpus: u64, gpus_per_node: f64) -> Node {
    let of_nccl = nccl("all_reduce", RowKind::Tokens, elements, gpus, gpus_per_node);
    if gpus as f64 > gpus_per_node {
        return of_nccl;
    }
    let custom = collective("custom_all_reduce", RowKind::Tokens, elements, gpus).dtype("allreduce_dtype", BFLOAT16);
    Node::FirstOf(vec![vec![custom.into()], vec![of_nccl]])
}

/// No sweep times a send. An all-gather of two GPUs moves as much over one link.
pub fn send(elements: u64) -> Node {
    nccl("all_gather", RowKind::Tokens, 2 * elements, 2, 2.0)
}

fn collective(op: &'static str, rows: RowKind, elements: u64, gpus: u64) -> Kernel {
    let sizing = Sizing::RowKind { column: "message_size", rows, factor: elements as f64 };
    Kernel::new(Collectives, op, sizing).sizes([("num_gpus", gpus)])
}
