//! A fused mixture-of-experts layer on one GPU.

use super::common::padded_rows;
use super::routing::{Leftover, Load, busiest_rank};
use crate::columns::KERNEL;
use crate::definition::{Definition, Op, Work};
use crate::dtype::{bytes_per_element, peak_of};
use crate::expr::{if_mentions, size};
use crate::observed::Observed;

/// The hidden and inner sizes of Nemotron's experts, which have no gate. Only TRT-LLM's kernel names say so.
const NON_GATED: [[f64; 2]; 5] =
    [[2688.0, 1856.0], [4096.0, 2688.0], [1024.0, 2688.0], [8192.0, 5120.0], [2048.0, 5120.0]];

pub const OPS: &[Op] = &[Op {
    name: "moe",
    summary: "The fused experts of the busiest GPU; num_tokens, inter_size and num_experts are whole-layer figures. \
              No communication.",
    op_names: &["moe"],
    recognises: |_| true,
    define,
}];

fn define(observed: &Observed) -> Definition {
    let load = busiest_rank(observed, Leftover::Spread);
    let padded_rows = padded_rows(&load);
    let Load { rows, active_experts } = load;
    let [tokens, hidden, experts] = ["num_tokens", "hidden_size", "num_experts"].map(size);
    let inner = size("inter_size") / size("moe_tp_size");
    let mut lacks_gate = if_mentions(KERNEL, "nongated", 1.0, 0.0);
    for [own_hidden, own_inner] in NON_GATED.into_iter().filter(|_| !observed.is_trtllm()) {
        lacks_gate = lacks_gate.max(hidden.equals(own_hidden) * size("inter_size").equals(own_inner));
    }
    let (matrices, peak) = (3.0 - lacks_gate, peak_of("moe_dtype"));
    let weights = &matrices * &hidden * &inner;
    let local_experts = &experts / size("moe_ep_size");
    // Sorting, activation and the final sum run over every routed row, local or not.
    let routed = &tokens * size("topk");

    Definition::default()
        .with_expert_columns()
        .category(KERNEL, Some("unstated"))
        .stage([
            Work::bytes("weights", bytes_per_element("moe_dtype") * &weights * &active_experts),
            Work::flops("experts", 2.0 * &weights * &rows).at_peak(&peak),
            Work::flops("padded experts", 2.0 * matrices * &hidden * inner.max(128.0) * padded_rows)
                .at_peak(peak)
                .avoidable(0.7),
            Work::steps("serial depth", &hidden + &inner, 2e-6),
        ])
        .stage([Work::bytes("activations", 4.0 * &rows * &hidden).avoidable(1.5)])
        .stage([Work::bytes("routed rows", 2.0 * &routed * &hidden).avoidable(0.7)])
        .stage([Work::bytes("routed activations", 2.0 * &routed * &inner).avoidable(1.3)])
        .stage([Work::bytes("tokens", 2.0 * &tokens * &hidden).avoidable(3.0)])
        .stage([Work::steps("router", &tokens * &experts, 7e-9)])
        .derived_features([&rows / &active_experts, &active_experts / &local_experts, routed / experts])
        .derived_features([inner.padded(128.0) / &inner, rows, active_experts, inner, local_experts])
}

#[test]
fn parallelism_divides_the_layer() {
    use super::worked_example::assert_counts;
    let shape = "moe_dtype=bf16 distribution=balanced hidden_size=100 inter_size=40 topk=2 num_experts=16 \
                 moe_tp_size=4 moe_ep_size=2 num_tokens=50";
    assert_counts(OPS, "moe", shape, &[("weights", 2.0 * 3000.0 * 8.0), ("experts", 6000.0 * 50.0)]);
    assert_counts(OPS, "moe", &format!("{shape} kernel_source=moe_nongated"), &[("experts", 4000.0 * 50.0)]);
    let nemotron = shape.replace("hidden_size=100 inter_size=40", "hidden_size=1024 inter_size=2688");
    assert_counts(OPS, "moe", &nemotron, &[("experts", 4.0 * 1024.0 * 672.0 * 50.0)]);
}
