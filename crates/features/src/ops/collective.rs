//! Collectives: NCCL's, and the frameworks' own all-reduce.

use super::common::NODE_REGIMES;
use crate::columns::SizeKind;
use crate::definition::{Definition, Op, Work};
use crate::dtype::bytes_per_element;
use crate::expr::{Expr, by_category, size};
use crate::observed::Observed;

pub const OPS: &[Op] = &[
    Op {
        name: "nccl",
        summary: "One NCCL or oneCCL collective, chosen by op_name. message_size counts elements, not bytes.",
        op_names: &["all_gather", "all_reduce", "alltoall", "reduce_scatter"],
        recognises: |cells| cells("nccl_dtype").is_some(),
        // An all-reduce is a reduce-scatter and then an all-gather.
        define: |observed| {
            define("nccl_dtype", by_category("op_name", [("all_reduce", 2.0)], 1.0), observed)
                .category("op_name", None)
                .labels(["num_nodes"])
        },
    },
    Op {
        name: "custom_all_reduce",
        summary: "A framework's own all-reduce. message_size counts elements, not bytes.",
        op_names: &["all_reduce"],
        recognises: |cells| cells("allreduce_dtype").is_some(),
        define: |observed| define("allreduce_dtype", 2.0.into(), observed).optional(["backend", "implementation"]),
    },
];

fn define(dtype: &str, passes: Expr, observed: &Observed) -> Definition {
    let gpus = size("num_gpus");
    let message = size("message_size") * bytes_per_element(dtype);
    let hops = &passes * (&gpus - 1.0);
    let (sent, leaves_node) = (&message * &hops / &gpus, gpus.above(observed.gpus_per_node()));

    Definition::default()
        .category(dtype, None)
        .sizes(SizeKind::Gpus, ["num_gpus"])
        .sizes(SizeKind::Batch, ["message_size"])
        .regimes(leaves_node.clone(), NODE_REGIMES)
        .stage([
            // A switch that reduces in the network moves less than a ring does.
            Work::link_bytes("link", sent.clone()).avoidable(1.0),
            // A ring is as slow as its slowest link.
            Work::network_bytes("network", &leaves_node * sent).avoidable(1.0),
            Work::bytes("buffer", message.clone()).avoidable(3.0),
        ])
        .stage([Work::steps("hops", hops, 7e-4)])
        .stage([Work::steps("network round trips", passes * leaves_node, 1e-2)])
        // Small messages use low-latency protocols, which waste bandwidth.
        .stage([Work::steps("small-message protocol", message.min(4e6), 2e-9)])
        .stage([Work::steps("medium-message protocol", message.min(6.4e7), 3e-10)])
        .derived_features([&message / gpus, message])
}

#[test]
fn messages_count_elements() {
    use super::worked_example::assert_counts;
    let shape = "nccl_dtype=half num_gpus=4 message_size=1000";
    assert_counts(OPS, "nccl", &format!("{shape} op_name=all_reduce"), &[("link", 3000.0)]);
    assert_counts(OPS, "nccl", &format!("{shape} op_name=all_gather"), &[("link", 1500.0), ("network", 0.0)]);
    assert_counts(OPS, "nccl", "op_name=all_reduce num_gpus=16 message_size=1000", &[("network", 3750.0)]);
}
