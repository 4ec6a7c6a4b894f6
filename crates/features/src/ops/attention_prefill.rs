//! Causal grouped-query attention over whole prompts.

use super::common::{causal_pairs, within_window};
use crate::definition::{Definition, Op, Work};
use crate::dtype::{bytes_per_element, peak_of};
use crate::expr::size;
use crate::observed::Observed;

pub const OPS: &[Op] = &[Op {
    name: "attention_prefill",
    summary: "The causal attention kernel over a batch of prompts (GQA, sliding window). No projections.",
    op_names: &["context_attention"],
    recognises: |_| true,
    define,
}];

fn define(_: &Observed) -> Definition {
    let [batch, heads, kv_heads, width] = ["batch_size", "num_heads", "num_key_value_heads", "head_dim"].map(size);
    let (new, peak) = (size("isl"), peak_of("attn_dtype"));
    let length = &new + size("step");
    let seen = within_window(&length);
    let (tokens, pairs) = (&batch * &new, causal_pairs(&seen));
    // A block takes 128 queries of one head, and computes the whole tile on the diagonal.
    let blocks = &batch * &heads * (&new / 128.0).max(1.0);
    let padded_pairs = &blocks * 128.0 * (&pairs / &new + 64.0);

    Definition::grouped_query_columns()
        .prefill_sizes()
        .stage([
            Work::flops("attention", 4.0 * &batch * &heads * &width * &pairs).at_peak(&peak),
            Work::flops("padded attention", 4.0 * &width * padded_pairs).at_peak(peak).avoidable(0.5),
            Work::steps("longest block", &seen * &width, 1e-7),
        ])
        .stage([
            Work::bytes("activations", 4.0 * &tokens * &heads * &width),
            Work::bytes("kv cache", 2.0 * bytes_per_element("kv_cache_dtype") * &batch * &length * &kv_heads * &width),
        ])
        .stage([Work::steps("blocks", blocks.clone(), 1e-5)])
        .stage([Work::bytes("cache write", 4.0 * &tokens * &kv_heads * &width).avoidable(1.5)])
        // Some kernels visit the tiles outside the window only to mask them.
        .stage([Work::flops("masked tiles", &tokens * &heads * &width * (&length - &seen)).avoidable(0.03)])
        .derived_features([&heads / &kv_heads, &batch * &heads, &batch * &kv_heads, seen, blocks, tokens])
}

#[test]
fn counts_pairs_inside_the_window() {
    use super::worked_example::assert_counts;
    // Queries 3 to 6 see 3, 4, 4 and 4 keys.
    let shape = "kv_cache_dtype=bf16 batch_size=1 num_heads=2 num_key_value_heads=1 head_dim=10 isl=4 step=2";
    assert_counts(OPS, "attention_prefill", &format!("{shape} window_size=4"), &[("attention", 80.0 * 15.0)]);
    assert_counts(OPS, "attention_prefill", shape, &[("attention", 80.0 * 18.0), ("kv cache", 240.0)]);
}
