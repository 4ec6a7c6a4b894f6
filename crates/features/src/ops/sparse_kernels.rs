//! The bare kernels of sparse attention: an indexer's scores, and attention on the keys that it picked.
//! Prefill and decode shapes share a table. `num_heads` is the whole model's.

use super::common::{
    ABSORBED_FLOPS, CACHED_ELEMENTS, INDEXER_KEY_BYTES, KEPT_TOKENS, TILE_ROWS, all_causal_pairs, causal_pairs,
};
use super::dsv4_attention::{INDEXER_PAIR_FLOPS, PAIR_FLOPS, WINDOW};
use crate::definition::{Definition, Op, Work};
use crate::device::Peak;
use crate::expr::{Expr, size};

pub const OPS: &[Op] = &[
    Op {
        name: "dsv4_paged_mqa_logits_module",
        summary: "The scores of DeepSeek-V4's indexer, for every fourth token. No projections and no top-k.",
        op_names: &["dsv4_paged_mqa_logits_module"],
        recognises: |_| true,
        define: |_| scores(INDEXER_PAIR_FLOPS, 4.0),
    },
    Op {
        name: "glm5_mqa_logits_module",
        summary: "The scores of GLM-5's indexer. No projections and no top-k.",
        op_names: &["glm5_mqa_logits_module"],
        recognises: |_| true,
        define: |_| scores(2.0 * 32.0 * 128.0, 1.0),
    },
    Op {
        name: "dsv4_hca_attn_module",
        summary: "The attention kernel of DeepSeek-V4's heavily compressed attention. No projections.",
        op_names: &["dsv4_hca_attn_module"],
        recognises: |_| true,
        define: |_| {
            let pairs = causal_pairs(&WINDOW.into()) + all_causal_pairs() / 128.0;
            let padded = size("isl") * (WINDOW + (size("isl") + size("step")) / 128.0);
            attention(PAIR_FLOPS, pairs, padded)
        },
    },
    Op {
        name: "glm5_dsa_attn_module",
        summary: "GLM-5's attention kernel on the 2048 keys that each query keeps. No projections and no indexer.",
        op_names: &["glm5_dsa_attn_module"],
        recognises: |_| true,
        define: |_| attention(ABSORBED_FLOPS, causal_pairs(&KEPT_TOKENS.into()), KEPT_TOKENS * size("isl")),
    },
];

fn columns() -> Definition {
    Definition::default().labels(["tp_size"]).prefill_sizes()
}

/// One key stands for `tokens_per_key` tokens.
fn scores(pair_flops: f64, tokens_per_key: f64) -> Definition {
    let [batch, new] = ["batch_size", "isl"].map(size);
    let keys = (&new + size("step")) / tokens_per_key;
    let scores = &batch * all_causal_pairs() / tokens_per_key;
    columns()
        .stage([
            Work::flops("scores", pair_flops * &scores).at_peak(Peak::Fp8).slowed(1.6),
            // Some collectors give all sequences one cache.
            Work::bytes("keys", INDEXER_KEY_BYTES * &batch * &keys).avoidable(1.0),
            Work::steps("longest row", keys.clone(), 1e-7),
        ])
        .stage([Work::bytes("written scores", 4.0 * scores).avoidable(0.5)])
        .stage([Work::steps("queries", &batch * &new, 5e-6)])
        .derived_features([&batch * new, batch * &keys, keys])
}

/// The pairs are those of one sequence. The kernel is given `padded_pairs`, with the unused ones marked.
fn attention(pair_flops: f64, pairs: Expr, padded_pairs: Expr) -> Definition {
    let [batch, heads, new] = ["batch_size", "num_heads", "isl"].map(size);
    let tokens = &batch * &new;
    columns()
        .stage([
            Work::flops("attention", pair_flops * &heads * &batch * &pairs),
            Work::flops("padded attention", pair_flops * heads.max(TILE_ROWS) * &batch * &padded_pairs).avoidable(1.0),
            Work::bytes("gathered kv", 2.0 * CACHED_ELEMENTS * batch * &pairs).avoidable(0.5),
            Work::steps("longest row", padded_pairs / &new, 1e-5),
        ])
        .stage([Work::bytes("activations", pair_flops * &tokens * heads).avoidable(1.0)])
        .derived_features([tokens, pairs / new])
}

#[test]
fn counts_the_pairs_after_a_cached_prefix() {
    use super::worked_example::assert_counts;
    // Four queries see 4,097 to 4,100 keys: 16,394 in all.
    let shape = "num_heads=64 batch_size=2 isl=4 step=4096";
    assert_counts(OPS, "glm5_mqa_logits_module", shape, &[("scores", 8192.0 * 32_788.0), ("keys", 132.0 * 8200.0)]);
    assert_counts(OPS, "dsv4_paged_mqa_logits_module", shape, &[("scores", 4096.0 * 32_788.0)]);
    assert_counts(OPS, "glm5_dsa_attn_module", shape, &[("attention", 2176.0 * 64.0 * 8.0 * 2048.0)]);
    assert_counts(OPS, "dsv4_hca_attn_module", shape, &[("attention", 2048.0 * 64.0 * (1024.0 + 32_788.0 / 128.0))]);
}
