//! Experts under wide expert parallelism: TRT-LLM's, and DeepSeek-V4's fused MegaMoE.

use super::common::padded_rows;
use super::routing::{Leftover, Load, busiest_rank};
use crate::columns::SizeKind;
use crate::definition::{Definition, Op, Work};
use crate::dtype::{bytes_per_element, peak_of};
use crate::expr::{Expr, if_mentions, size};
use crate::observed::Observed;

pub const OPS: &[Op] = &[
    Op {
        name: "wideep_moe",
        summary: "TRT-LLM's experts on the busiest rank, with that rank's router; num_tokens is global. No communication.",
        op_names: &["wideep_moe"],
        recognises: |_| true,
        define: wide_ep,
    },
    Op {
        name: "wideep_moe_eplb",
        summary: "As wideep_moe, with the experts placed and replicated so as to even out the load.",
        op_names: &["wideep_moe_eplb"],
        recognises: |_| true,
        define: wide_ep,
    },
    Op {
        name: "dsv4_megamoe_module",
        summary: "Dispatch, experts and combine in one fused call, on the slowest rank; num_tokens is for each rank. No \
                  router or shared expert.",
        op_names: &["dsv4_megamoe_module"],
        recognises: |_| true,
        define: |_| {
            let rows = size("num_tokens") * size("topk");
            let active_experts = (size("num_experts") / size("moe_ep_size")).min(&rows);
            let columns = Definition::default().with_expert_columns().labels([
                "global_num_tokens",
                "num_max_tokens_per_rank",
                "effective_num_max_tokens_per_rank",
            ]);
            let traffic = Work::link_bytes("link", 3.0 * size("hidden_size") * &rows).avoidable(1.0);
            experts(columns, Load { rows, active_experts }).stage([traffic])
        },
    },
];

fn wide_ep(observed: &Observed) -> Definition {
    let [tokens, slots, ranks] = ["num_tokens", "num_slots", "moe_ep_size"].map(size);
    let skewed = busiest_rank(observed, Leftover::Spread);
    let fair_rows = (&tokens * size("topk") / &ranks).max(1.0);
    let rows = if_mentions("distribution", "_eplb", 1.0, 0.0).choose(fair_rows, &skewed.rows);
    // A replica has weights of its own.
    let active_experts = (skewed.active_experts * &slots / size("num_experts")).min(&rows);
    let columns = Definition::default().sizes(SizeKind::Shape, ["num_slots"]).with_expert_columns();
    experts(columns, Load { rows, active_experts }).stage([Work::steps("router", tokens / ranks * slots, 7e-9)])
}

fn experts(columns: Definition, load: Load) -> Definition {
    let (hidden, inner) = (size("hidden_size"), size("inter_size") / size("moe_tp_size"));
    let (weights, peak): (Expr, _) = (3.0 * &hidden * &inner, peak_of("moe_dtype"));
    let Load { rows, active_experts } = &load;
    columns
        .stage([
            // The load is an estimate, so none of this is a bound.
            Work::bytes("weights", bytes_per_element("moe_dtype") * &weights * active_experts).avoidable(1.0),
            Work::flops("experts", 2.0 * &weights * rows).at_peak(&peak).avoidable(1.0),
            Work::flops("padded experts", 2.0 * weights * padded_rows(&load)).at_peak(peak).avoidable(0.5),
        ])
        .stage([Work::bytes("activations", rows * (3.0 * hidden + 10.0 * inner)).avoidable(0.6)])
        .derived_features([rows / active_experts, rows.clone(), active_experts.clone()])
}

#[test]
fn megamoe_counts_tokens_for_each_rank() {
    use super::worked_example::assert_counts;
    let layer = "moe_dtype=fp8 distribution=balanced hidden_size=100 inter_size=10 topk=2 num_experts=16 moe_tp_size=1 \
                 moe_ep_size=4 num_tokens=50";
    assert_counts(OPS, "dsv4_megamoe_module", layer, &[("experts", 6000.0 * 100.0), ("weights", 3000.0 * 4.0)]);
    let expected = [("experts", 6000.0 * 25.0), ("weights", 3000.0 * 5.0)];
    assert_counts(OPS, "wideep_moe", &format!("{layer} num_slots=20"), &expected);
}
