//! Whole MLA modules over a batch of prompts.

use super::common::{Mla, is_wide_ep, module_columns};
use super::mla_prefill::attend;
use crate::definition::{Definition, Op, Work};
use crate::device::Peak;
use crate::dtype::{bytes_per_element, peak_of};
use crate::expr::{Expr, size};

pub const OPS: &[Op] = &[
    Op {
        name: "wideep_mla_prefill",
        summary: "SGLang's wide-EP MLA module over a batch of prompts. Leaves out the down-projection.",
        op_names: &["mla_context"],
        recognises: is_wide_ep,
        // As in decode, the weights are fp8 and attention is bfloat16, whatever the labels say.
        define: |_| {
            define(
                module_columns().optional(["gemm_type"]),
                0.0.into(),
                1.0.into(),
                Peak::Fp8.into(),
                Peak::Bfloat16.into(),
            )
        },
    },
    Op {
        name: "mla_module_prefill",
        summary: "A whole MLA module over a batch of prompts, with all its projections.",
        op_names: &["mla_context_module"],
        recognises: |_| true,
        define: |_| {
            let columns = module_columns().category("gemm_type", None);
            define(
                columns,
                Mla::new().down_weights,
                bytes_per_element("gemm_type"),
                peak_of("gemm_type"),
                peak_of("mla_dtype"),
            )
        },
    },
];

fn define(columns: Definition, shared_weights: Expr, bytes: Expr, peak: Expr, attention_peak: Expr) -> Definition {
    let mla = Mla::new();
    let weights = size("num_heads") * &mla.head_weights + shared_weights;
    attend(project(columns.prefill_sizes(), &mla, weights, bytes, peak), 2.0 * &mla.head_width, attention_peak)
}

/// Adds the projections of every prompt token, and the activations between them.
pub(super) fn project(definition: Definition, mla: &Mla, weights: Expr, bytes: Expr, peak: Expr) -> Definition {
    let tokens = size("batch_size") * size("isl");
    definition
        .stage([
            Work::bytes("weights", bytes * &weights),
            Work::flops("projections", 2.0 * &tokens * weights).at_peak(peak),
        ])
        .stage([Work::bytes("hidden activations", 4.0 * &tokens * &mla.hidden).avoidable(1.5)])
        .stage([Work::bytes("head activations", 2.0 * tokens * size("num_heads") * &mla.head_width).avoidable(2.0)])
}

#[test]
fn only_the_whole_module_has_the_down_projection() {
    use super::worked_example::assert_counts;
    let shape = "gemm_type=fp8_block num_heads=2 batch_size=1 isl=10";
    assert_counts(OPS, "wideep_mla_prefill", shape, &[("weights", 2_686_976.0), ("attention", 640.0 * 2.0 * 55.0)]);
    assert_counts(OPS, "mla_module_prefill", shape, &[("projections", 20.0 * 17_825_792.0)]);
}
