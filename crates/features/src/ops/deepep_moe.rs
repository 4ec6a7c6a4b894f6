//! One GPU's experts under DeepEP: gate and up GEMMs, activation, down GEMM.

use super::common::padded_rows;
use super::routing::{Leftover, Load, busiest_rank};
use crate::definition::{Definition, Op, Work};
use crate::dtype::{bytes_per_element, peak_of};
use crate::expr::size;
use crate::observed::Observed;

pub const OPS: &[Op] = &[
    Op {
        name: "deepep_moe_decode",
        summary: "The experts of the busiest GPU in a DeepEP decode step; num_tokens is global. No routing, \
                  communication or shared expert.",
        op_names: &["moe_generation"],
        recognises: |_| true,
        define,
    },
    Op {
        name: "deepep_moe_prefill",
        summary: "The experts of the busiest GPU in a DeepEP prefill; num_tokens is global. No routing, communication \
                  or shared expert.",
        op_names: &["moe_context"],
        recognises: |_| true,
        define,
    },
];

fn define(observed: &Observed) -> Definition {
    let load = busiest_rank(observed, Leftover::ToHeaviest);
    let padded_rows = padded_rows(&load);
    let Load { rows, active_experts } = load;
    let (hidden, inner) = (size("hidden_size"), size("inter_size") / size("moe_tp_size"));
    let (weights, peak) = (3.0 * &hidden * &inner, peak_of("moe_dtype"));
    let local_experts = size("num_experts") / size("moe_ep_size");

    Definition::default()
        .with_expert_columns()
        .alias("tokens_per_rank", "num_tokens", size("num_tokens") * size("moe_ep_size"))
        .stage([
            Work::bytes("weights", bytes_per_element("moe_dtype") * &weights * &active_experts),
            Work::flops("experts", 2.0 * &weights * &rows).at_peak(&peak),
            Work::flops("padded experts", 2.0 * &weights * padded_rows).at_peak(peak).avoidable(0.5),
        ])
        .stage([Work::bytes("activations", &rows * (3.0 * hidden + 10.0 * inner)).avoidable(0.6)])
        .stage([Work::steps("expert slots", local_experts.clone(), 4e-4)])
        .derived_features([&rows / &active_experts, &active_experts / local_experts, rows, active_experts])
}

#[cfg(test)]
mod tests {
    use super::OPS;
    use crate::ops::worked_example::{assert_counts, counts};

    const LAYER: &str = "moe_dtype=fp8_block hidden_size=7168 inter_size=2048 topk=8 num_experts=256 moe_tp_size=1";

    #[test]
    fn counts_the_uniform_worked_example() {
        let expected = [("weights", 352_321_536.0), ("experts", 22_548_578_304.0), ("activations", 10_747_904.0)];
        let shape = format!("{LAYER} distribution=uniform num_tokens=1024 moe_ep_size=32");
        assert_counts(OPS, "deepep_moe_decode", &shape, &expected);
    }

    #[test]
    fn skew_idles_experts_at_small_ep_and_overloads_a_rank_at_large_ep() {
        let over_uniform = |term: &str, shape: &str| {
            let [skewed, uniform] = ["power_law_1.2", "uniform"]
                .map(|distribution| counts(&OPS[0], &format!("{LAYER} distribution={distribution} {shape}"))[term]);
            skewed / uniform
        };
        assert!(over_uniform("weights", "num_tokens=32 moe_ep_size=2") < 0.6);
        assert!(over_uniform("experts", "num_tokens=32768 moe_ep_size=256") > 16.0);
    }
}
