//! A fused mixture-of-experts layer on one GPU.

use super::common::TILE_ROWS;
use super::routing::{Leftover, Load, busiest_rank};
use crate::columns::KERNEL;
use crate::definition::{Definition, Op, Work};
use crate::dtype::{bytes_per_element, compute_rate};
use crate::expr::{if_mentions, size};
use crate::observed::Observed;

pub const OPS: &[Op] = &[Op {
    name: "moe",
    summary: "The fused experts of the busiest GPU; num_tokens, inter_size and num_experts are whole-layer figures. \
              No communication.",
    op_names: &["moe"],
    recognises: |_| true,
    define,
}];

fn define(observed: &Observed) -> Definition {
    let Load { rows, active_experts } = busiest_rank(observed, Leftover::Spread);
    let [tokens, hidden, experts] = ["num_tokens", "hidden_size", "num_experts"].map(size);
    let inner = size("inter_size") / size("moe_tp_size");
    let (matrices, rate) = (if_mentions(KERNEL, "nongated", 2.0, 3.0), compute_rate("moe_dtype"));
    let weights = &matrices * &hidden * &inner;
    let local_experts = &experts / size("moe_ep_size");
    let padded_rows = (&rows + TILE_ROWS / 2.0 * &active_experts).max(TILE_ROWS * &active_experts);
    // Sorting, activation and the final sum run over every routed row, local or not.
    let routed = &tokens * size("topk");

    Definition::expert_columns()
        .category(KERNEL, Some("unstated"))
        .stage([
            Work::bytes("weights", bytes_per_element("moe_dtype") * &weights * &active_experts),
            Work::flops("experts", 2.0 * &weights * &rows).at_rate(&rate),
            Work::flops("padded experts", 2.0 * matrices * &hidden * inner.max(128.0) * padded_rows)
                .at_rate(rate)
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
}
