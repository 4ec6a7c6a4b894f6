//! Whole MLA modules in a decode step: projections around the attention kernel.

use super::common::{Mla, is_wide_ep, module_columns};
use super::mla_decode::{Cache, Splitting, attend};
use crate::definition::{Definition, Op, Work};
use crate::device::Peak;
use crate::dtype::{bytes_per_element, peak_of};
use crate::expr::{Expr, size};
use crate::observed::Observed;

pub const OPS: &[Op] = &[
    Op {
        name: "wideep_mla_decode",
        summary: "SGLang's wide-EP MLA module in one decode step; isl is the cached length. Leaves out the \
                  down-projection.",
        op_names: &["mla_generation"],
        recognises: is_wide_ep,
        define: wide_ep,
    },
    Op {
        name: "mla_module_decode",
        summary: "A whole MLA module in one decode step, with all its projections.",
        op_names: &["mla_generation_module"],
        recognises: |_| true,
        define: whole,
    },
];

fn wide_ep(observed: &Observed) -> Definition {
    // The dtype columns are fixed labels: the collector runs fp8 weights and a bfloat16 cache.
    let cache = Cache {
        length: size("isl") + size("step") + 1.0,
        bytes: 2.0.into(),
        peak: Peak::Bfloat16.into(),
        splitting: Splitting::Limited,
    };
    let columns = module_columns().optional(["gemm_type"]).prefill_sizes().alias(
        "kv_len",
        "isl",
        size("isl") - size("step") - 1.0,
    );
    attend(
        project(columns, size("num_heads") * Mla::new().head_weights, 1.0.into(), Peak::Fp8.into()),
        &cache,
        observed,
    )
}

fn whole(observed: &Observed) -> Definition {
    let mla = Mla::new();
    // Here `step` counts the new token already.
    let length = (size("isl") + size("step") - 1.0).max(1.0);
    let cache = Cache {
        length,
        bytes: bytes_per_element("kv_cache_dtype"),
        peak: peak_of("kv_cache_dtype"),
        splitting: Splitting::OverIdleUnits,
    };
    let columns = module_columns().category("gemm_type", None).decode_sizes().alias(
        "kv_len",
        "step",
        size("step") - size("isl") + 1.0,
    );
    let weights = size("num_heads") * mla.head_weights + mla.down_weights;
    attend(project(columns, weights, bytes_per_element("gemm_type"), peak_of("gemm_type")), &cache, observed)
}

/// Adds the projections of one token for each sequence.
pub(super) fn project(definition: Definition, weights: Expr, bytes: Expr, peak: Expr) -> Definition {
    let flops = 2.0 * &weights * size("batch_size");
    definition.stage([Work::bytes("weights", bytes * weights), Work::flops("projections", flops).at_peak(peak)])
}

#[test]
fn counts_the_worked_examples() {
    use super::worked_example::assert_counts;
    let expected = [
        ("weights", 171_966_464.0),
        ("projections", 11_005_853_696.0),
        ("kv cache", 151_031_808.0),
        ("attention", 36_516_134_912.0),
    ];
    assert_counts(OPS, "wideep_mla_decode", "kv_cache_dtype=fp8 num_heads=128 batch_size=32 isl=4096", &expected);
    let expected = [("weights", 2.0 * (1_343_488.0 + 15_138_816.0)), ("kv cache", 57_600.0)];
    assert_counts(
        OPS,
        "mla_module_decode",
        "gemm_type=bf16 kv_cache_dtype=fp8 num_heads=1 batch_size=1 step=100",
        &expected,
    );
}
