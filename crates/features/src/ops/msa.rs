//! MiniMax-M3's sparse attention module. Index heads score every token, and each query attends to the
//! best 16 blocks of 128.

use super::common::{KEPT_TOKENS, all_causal_pairs, causal_pairs, sparse_module_columns};
use crate::definition::{Definition, Op, Work};
use crate::device::Peak;
use crate::dtype::{bytes_per_element, peak_of};
use crate::expr::{Expr, size};
use crate::observed::Observed;

const HIDDEN: f64 = 6144.0;
const HEAD_WIDTH: f64 = 128.0;
const BLOCK_TOKENS: f64 = 128.0;

pub const OPS: &[Op] = &[
    Op {
        name: "msa_context_module",
        summary: "MiniMax-M3's sparse attention module over a batch of prompts: projections, index scores, attention.",
        op_names: &["msa_context_module"],
        recognises: |_| true,
        define: |observed| define(sparse_module_columns("MiniMax-M3").prefill_sizes(), observed),
    },
    Op {
        name: "msa_generation_module",
        summary: "MiniMax-M3's sparse attention module in one decode step: projections, index scores, attention.",
        op_names: &["msa_generation_module"],
        recognises: |_| true,
        define: |observed| {
            define(sparse_module_columns("MiniMax-M3").decode_sizes().kv_len_is_isl_plus_step(), observed)
        },
    },
];

fn define(columns: Definition, observed: &Observed) -> Definition {
    let [batch, heads, new] = ["batch_size", "num_heads", "isl"].map(size);
    let (tokens, length) = (&batch * &new, &new + size("step"));
    let kv_heads = (&heads / 16.0).max(1.0);
    let index_heads: Expr = if observed.is_trtllm() { 4.0.into() } else { kv_heads.clone() };
    let weights = HIDDEN * HEAD_WIDTH * (2.0 * &heads + 2.0 * &kv_heads + &index_heads + 1.0);
    let projected = columns
        .stage([
            Work::bytes("weights", bytes_per_element("gemm_type") * &weights),
            Work::flops("projections", 2.0 * &tokens * weights).at_peak(peak_of("gemm_type")),
        ])
        .stage([Work::bytes("activations", 4.0 * &tokens * (HIDDEN + 2.0 * HEAD_WIDTH * &heads)).avoidable(1.5)])
        .stage([Work::steps("sequences", batch.clone(), 1e-4)])
        .derived_features([&tokens * heads, tokens, batch * &length, length]);
    // TRT-LLM has a kernel only for the Blackwell GPUs of data centres.
    if observed.is_trtllm() && observed.ran_kernel("default") {
        attend_densely(projected, &kv_heads)
    } else {
        attend_sparsely(projected, &kv_heads, &index_heads, observed)
    }
}

fn attend_sparsely(definition: Definition, kv_heads: &Expr, index_heads: &Expr, observed: &Observed) -> Definition {
    let [batch, heads, new] = ["batch_size", "num_heads", "isl"].map(size);
    let length = &new + size("step");
    let (kept_pairs, pairs) = (&batch * causal_pairs(&KEPT_TOKENS.into()), &batch * all_causal_pairs());
    let token_bytes = 2.0 * HEAD_WIDTH * bytes_per_element("kv_cache_dtype") * kv_heads;
    // With one KV head, TRT-LLM's time grows as if it copied the whole cache (inferred from the rows).
    let copies_cache = f64::from(observed.is_trtllm()) * (1.0 - kv_heads.above(1.0));
    definition
        .stage([
            Work::bytes("kv cache", &token_bytes * &batch * length.min(KEPT_TOKENS)),
            Work::flops("attention", 4.0 * HEAD_WIDTH * heads * &kept_pairs).at_peak(Peak::Fp8).slowed(2.0),
            // Each query has its own blocks, so a tile holds only the heads that share its keys.
            Work::flops("padded attention", 4.0 * HEAD_WIDTH * 16.0 * kv_heads * kept_pairs).avoidable(3.0),
        ])
        .stage([
            Work::flops("index scores", 2.0 * HEAD_WIDTH * index_heads * pairs).slowed(1.5),
            Work::bytes("index keys", 2.0 * HEAD_WIDTH * &batch * &length),
            // A small batch cannot share one sequence's keys among all multiprocessors.
            Work::steps("longest scan", length.clone(), if observed.is_trtllm() { 2e-6 } else { 3e-7 }),
        ])
        .stage([Work::bytes("top-k", 4.0 * &batch * new * index_heads * &length / BLOCK_TOKENS).avoidable(3.0)])
        .stage([Work::bytes("copied cache", copies_cache * 2.0 * token_bytes * batch * length).avoidable(2.0)])
}

/// The reference implementation, which gathers the whole cache, computes dense attention and masks it.
fn attend_densely(definition: Definition, kv_heads: &Expr) -> Definition {
    let [batch, heads, new] = ["batch_size", "num_heads", "isl"].map(size);
    let length = &new + size("step");
    let cached = &batch * &length;
    // One KV head is broadcast, and several are copied, which takes twice as long (inferred from the rows).
    let passes = kv_heads * kv_heads.min(2.0);
    definition
        .stage([Work::steps("dense mask", &cached * &new * &passes, 1e-6)])
        // Longer rows of scores fall out of the caches.
        .stage([Work::steps("long rows", &cached * &new * &passes * (&length / 65_536.0).min(1.0), 1e-6)])
        .stage([Work::bytes("dense scores", 4.0 * &cached * new * heads).avoidable(10.0)])
        .stage([
            Work::bytes("gathered cache", 4.0 * HEAD_WIDTH * &cached * &passes).avoidable(20.0),
            Work::steps("longest gather", length * kv_heads, 5e-6),
        ])
        // The more it has to gather, the more chunks it takes, and each reads all of it.
        .stage([Work::steps("repeated gathers", &cached * &cached * passes, 1e-12)])
}

#[test]
fn only_the_index_grows_past_the_kept_tokens() {
    use super::worked_example::assert_counts;
    let shape = "gemm_type=fp8_block kv_cache_dtype=fp8 num_heads=32 batch_size=2 step=9999";
    let expected = [
        ("weights", 786_432.0 * 71.0),
        ("kv cache", 256.0 * 2.0 * 2.0 * 2048.0),
        ("attention", 512.0 * 32.0 * 2.0 * 2048.0),
        ("index keys", 5_120_000.0),
        ("index scores", 10_240_000.0),
    ];
    assert_counts(OPS, "msa_generation_module", shape, &expected);
    assert_counts(OPS, "msa_context_module", "num_heads=16 batch_size=1 isl=4", &[("attention", 512.0 * 160.0)]);
}
