//! Sending tokens to the GPUs that hold their experts (dispatch), and the results back (combine).
//! In all of these tables, the tokens are those of one rank.

use super::common::NODE_REGIMES;
use crate::columns::SizeKind::{Batch, Gpus, Shape};
use crate::columns::Zero;
use crate::definition::{Definition, Op, Work};
use crate::dtype::bytes_per_element;
use crate::expr::{Expr, by_category, if_mentions, size};
use crate::observed::Observed;

/// DeepEP's own tables count nodes of this many GPUs.
const GPUS_PER_NODE: f64 = 8.0;

macro_rules! trtllm_op {
    ($name:literal, $what:literal, $token_bytes:expr) => {
        Op {
            name: $name,
            summary: concat!("TRT-LLM's expert all-to-all over NVLink: ", $what, ". num_tokens is for each rank."),
            op_names: &[$name],
            recognises: |_| true,
            define: |observed| trtllm($token_bytes, observed),
        }
    };
}

pub const OPS: &[Op] = &[
    Op {
        name: "moe_a2a",
        summary: "One phase of DeepEP's all-to-all, by comm_backend. num_tokens is for each rank.",
        op_names: &["moe_a2a"],
        recognises: |_| true,
        define: |_| {
            let columns = Definition::default()
                .category("comm_backend", None)
                .category("comm_dtype", Some("default"))
                .size_with(Shape, "sms", Zero::Nothing, Some(0.0))
                .sizes(Shape, ["hidden_size", "topk", "num_experts"])
                .size_with(Gpus, "node_num", Zero::Impossible, Some(1.0))
                .sizes(Gpus, ["ep_size"]);
            let is_low_latency =
                if_mentions("comm_backend", "_ll", 1.0, 0.0).max(if_mentions("comm_backend", "generation", 1.0, 0.0));
            let narrow = by_category("comm_dtype", [("bfloat16", 2.0), ("nvfp4", 0.5625), ("fp4", 0.5625)], 1.0);
            let wide = by_category("comm_dtype", [("fp4", 0.5625)], 2.0);
            let [ranks, topk, sms] = ["ep_size", "topk", "sms"].map(size);
            deepep(
                columns,
                "num_tokens",
                Traffic { ranks, topk, is_low_latency, element_bytes: by_phase(narrow, wide), sms },
            )
        },
    },
    Op {
        name: "ll",
        summary: "One phase of DeepEP's low-latency all-to-all, on nodes of 8 GPUs. num_token is for each rank.",
        op_names: &["ll"],
        recognises: |_| true,
        define: |_| deepep(own_columns(), "num_token", own_traffic(1.0, 0.0.into())),
    },
    Op {
        name: "normal",
        summary: "One phase of DeepEP's high-throughput all-to-all, on nodes of 8 GPUs. num_token is for each rank.",
        op_names: &["normal"],
        recognises: |_| true,
        define: |_| {
            let columns = own_columns().sizes(Shape, ["combine_sms", "dispatch_sms"]);
            deepep(columns, "num_token", own_traffic(0.0, by_phase(size("dispatch_sms"), size("combine_sms"))))
        },
    },
    trtllm_op!("alltoall_prepare", "the exchange of expert indices", 4.0.into()),
    trtllm_op!("alltoall_dispatch", "dispatch", bytes_per_element("moe_dtype") * size("hidden_size")),
    trtllm_op!("alltoall_combine", "combine, in bfloat16", 2.0 * size("hidden_size")),
    trtllm_op!("alltoall_combine_low_precision", "combine, in fp4", 0.5625 * size("hidden_size")),
];

struct Traffic {
    ranks: Expr,
    topk: Expr,
    /// 1 if a token is sent once for each expert, and 0 if once for each rank or node that it reaches.
    is_low_latency: Expr,
    element_bytes: Expr,
    /// The multiprocessors that the kernel may use, or 0 for all.
    sms: Expr,
}

fn by_phase(dispatch: impl Into<Expr>, combine: impl Into<Expr>) -> Expr {
    by_category("phase", [("dispatch", 1.0)], 0.0).choose(dispatch, combine)
}

fn own_columns() -> Definition {
    Definition::default().sizes(Shape, ["hidden_size", "num_topk", "num_experts"]).sizes(Gpus, ["node_num"])
}

fn own_traffic(is_low_latency: f64, sms: Expr) -> Traffic {
    let (ranks, topk) = (GPUS_PER_NODE * size("node_num"), size("num_topk"));
    Traffic { ranks, topk, is_low_latency: is_low_latency.into(), element_bytes: by_phase(1.0, 2.0), sms }
}

/// How many of `targets` a token's experts lie on, under random routing.
fn reached(targets: &Expr, topk: &Expr) -> Expr {
    targets * (1.0 - (1.0 - 1.0 / targets).pow(topk))
}

fn deepep(columns: Definition, token_column: &str, traffic: Traffic) -> Definition {
    let Traffic { ranks, topk, is_low_latency, element_bytes, sms } = traffic;
    let (tokens, nodes) = (size(token_column), size("node_num"));
    let payload = &tokens * size("hidden_size") * element_bytes;
    let copies = |targets: &Expr| is_low_latency.choose(&topk, reached(targets, &topk));
    let leaving = |targets: &Expr| &payload * copies(targets) * (targets - 1.0) / targets;
    let copied = &payload * copies(&ranks);

    columns
        .category("phase", None)
        .sizes(Batch, [token_column])
        .regimes(nodes.above(1.0), NODE_REGIMES)
        .stage([
            Work::link_bytes("link", leaving(&ranks)).avoidable(1.3),
            Work::network_bytes("network", leaving(&nodes)).avoidable(1.0),
            // One multiprocessor copies about 15 GB/s.
            Work::steps("copies", sms.above(0.0) * &copied / sms.max(1.0), 6e-8),
            // In low-latency mode, each expert's rows are sent one after the other.
            Work::steps("rows of one expert", &is_low_latency * &tokens * &topk / size("num_experts"), 1e-3),
        ])
        // It grows with the share of the peers that are on other nodes.
        .stage([Work::steps("network round trips", (&nodes - 1.0) / &nodes, 2.5e-2)])
        .stage([Work::steps("tokens", tokens, 2e-5)])
        .derived_features([copied])
}

fn trtllm(token_bytes: Expr, observed: &Observed) -> Definition {
    let [tokens, topk, ranks] = ["num_tokens", "topk", "moe_ep_size"].map(size);
    let payload = &tokens * token_bytes;
    let (sent, on_other_nodes) = (&payload * topk.min(&ranks - 1.0), (&ranks - observed.gpus_per_node()).max(0.0));
    Definition::default()
        .category("moe_dtype", Some("bfloat16"))
        .sizes(Shape, ["hidden_size", "topk", "num_experts"])
        .sizes(Gpus, ["moe_ep_size"])
        .sizes(Batch, ["num_tokens"])
        .regimes(on_other_nodes.above(0.0), NODE_REGIMES)
        .stage([
            Work::network_bytes("network", &sent * on_other_nodes / &ranks).avoidable(1.0),
            Work::link_bytes("link", sent).avoidable(1.0),
            Work::bytes("buffers", 2.0 * &payload * topk.min(&ranks)).avoidable(1.0),
        ])
        .stage([Work::steps("routed rows", tokens * topk, 5e-7)])
        .stage([Work::steps("peers", ranks, 1e-4)])
        .derived_features([payload])
}

#[test]
fn counts_the_copies_that_leave_the_gpu() {
    use super::worked_example::{assert_counts, counts};
    let shape = "hidden_size=1000 num_topk=8 num_experts=256 num_token=10";
    assert_counts(OPS, "ll", &format!("{shape} node_num=1 phase=dispatch"), &[("link", 70_000.0), ("network", 0.0)]);
    assert_counts(
        OPS,
        "ll",
        &format!("{shape} node_num=2 phase=combine"),
        &[("link", 150_000.0), ("network", 80_000.0)],
    );
    // Eight experts reach 7 * (1 - (7/8)^8) = 4.595 other ranks.
    let normal = counts(&OPS[2], &format!("{shape} node_num=1 phase=dispatch dispatch_sms=20 combine_sms=20"));
    assert!((normal["link"] / 45_950.0 - 1.0).abs() < 1e-3, "{normal:?}");
    let shape = "moe_dtype=fp8 hidden_size=1000 topk=8 num_experts=256 moe_ep_size=4 num_tokens=10";
    assert_counts(OPS, "alltoall_dispatch", shape, &[("link", 30_000.0)]);
}
