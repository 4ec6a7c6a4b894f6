//! MLA attention over whole prompts, without the query and output projections.

use super::common::{ABSORBED_FLOPS, CACHED_ELEMENTS, all_causal_pairs, is_wide_ep, mla_columns};
use crate::columns::KERNEL;
use crate::definition::{Definition, Op, Work};
use crate::dtype::{bytes_per_element, peak_of};
use crate::expr::{Expr, by_category, size};
use crate::observed::Observed;

/// FLOPs for each head and pair, once keys and values are made for every head.
const EXPANDED_FLOPS: f64 = 640.0;

pub const OPS: &[Op] = &[
    Op {
        name: "vllm_mla_prefill",
        summary: "vLLM's MLA backend over a batch of prompts: cache write, KV up-projection and attention. No query \
                  or output projection.",
        op_names: &["context_mla"],
        recognises: |_| true,
        define: backend,
    },
    Op {
        name: "mla_prefill",
        summary: "The bare MLA attention kernel over a batch of prompts. No projections.",
        op_names: &["mla_context"],
        recognises: |cells| !is_wide_ep(cells),
        define: kernel,
    },
];

fn backend(_: &Observed) -> Definition {
    let [batch, heads, new] = ["batch_size", "num_heads", "isl"].map(size);
    let tokens = &batch * &new;
    // Short prompts go down the decode path, in absorbed form. So cost can fall as they grow.
    let long = new.above(by_category(KERNEL, [("vllm_flashmla", 128.0), ("vllm_flash_attn_mla", 512.0)], 0.0));
    let columns = mla_columns().category(KERNEL, Some("unstated")).prefill_sizes();

    attend(columns, long.choose(EXPANDED_FLOPS, ABSORBED_FLOPS), 1.0.into())
        .regimes(long, ["short prompts on the decode path", "prompts on the prefill path"])
        .stage([
            Work::flops("projections", 2.0 * 512.0 * 256.0 * &tokens * &heads),
            Work::bytes("activations", 2.0 * 640.0 * &tokens * &heads),
        ])
        .stage([Work::bytes("copies", 2.0 * 640.0 * &tokens * &heads).avoidable(2.0)])
        .stage([
            Work::bytes("cache write", CACHED_ELEMENTS * bytes_per_element("kv_cache_dtype") * tokens).avoidable(8.0)
        ])
}

fn kernel(_: &Observed) -> Definition {
    let head_tokens = size("batch_size") * size("isl") * size("num_heads");
    let absorbed = [("flash_attention", ABSORBED_FLOPS), ("triton", ABSORBED_FLOPS)];
    let columns = mla_columns().category(KERNEL, Some("unstated")).prefill_sizes();
    attend(columns, by_category(KERNEL, absorbed, EXPANDED_FLOPS), peak_of("kv_cache_dtype"))
        .stage([Work::bytes("activations", 320.0 * (2.0 + bytes_per_element("kv_cache_dtype")) * head_tokens)])
        .stage([Work::bytes("cache write", 2.0 * CACHED_ELEMENTS * size("batch_size") * size("isl")).avoidable(2.0)])
}

/// Adds causal attention, which the whole modules run too.
pub(super) fn attend(definition: Definition, flops_per_pair: Expr, peak: Expr) -> Definition {
    let [batch, heads, new] = ["batch_size", "num_heads", "isl"].map(size);
    let (tokens, prompts) = (&batch * &new, &batch * &heads);
    definition
        .stage([
            Work::flops("attention", flops_per_pair * &prompts * all_causal_pairs()).at_peak(peak),
            // The tiles on the diagonal are computed whole.
            Work::flops("diagonal tiles", EXPANDED_FLOPS * 128.0 * &prompts * new.max(128.0)).avoidable(0.4),
            Work::steps("longest block", &new + size("step"), 1e-5),
        ])
        .stage([Work::steps("prompts", batch, 1e-4)])
        .derived_features([&tokens * heads, tokens, prompts])
}

#[test]
fn counts_the_worked_example_and_the_decode_path() {
    use super::worked_example::assert_counts;
    let shape = "kernel_source=vllm_flash_attn_mla kv_cache_dtype=float16 num_heads=16 batch_size=4";
    let expected = [
        ("attention", 343_681_269_760.0),
        ("projections", 68_719_476_736.0),
        ("activations", 335_544_320.0),
        ("cache write", 18_874_368.0),
    ];
    assert_counts(OPS, "vllm_mla_prefill", &format!("{shape} isl=4096"), &expected);
    assert_counts(OPS, "vllm_mla_prefill", &format!("{shape} isl=4"), &[("attention", 2176.0 * 64.0 * 10.0)]);
    assert_counts(
        OPS,
        "mla_prefill",
        "kernel_source=triton num_heads=1 batch_size=1 isl=4",
        &[("attention", 21_760.0)],
    );
}
