//! DeepSeek sparse attention in a decode step. Past 2048 tokens only the indexer's work grows.

use super::common::{ABSORBED_FLOPS, CACHED_ELEMENTS, INDEXER_KEY_BYTES, KEPT_TOKENS, Mla, TILE_ROWS, module_columns};
use super::mla_module_decode::project;
use crate::definition::{Definition, Op, Work};
use crate::device::Peak;
use crate::dtype::{bytes_per_element, peak_of};
use crate::expr::size;
use crate::observed::Observed;

const ALL_KEPT: &str = "all tokens kept, up to 2048";

pub const OPS: &[Op] = &[
    Op {
        name: "dsa_decode",
        summary: "A sparse attention module (DeepSeek-V3.2, GLM-5) in one decode step: projections, indexer, \
                  attention. SGLang leaves out the down-projection.",
        op_names: &["dsa_generation_module"],
        recognises: |_| true,
        define: |observed| define(1.0, observed),
    },
    Op {
        name: "dsa_decode_skip_indexer",
        summary: "As dsa_decode, for layers that reuse an earlier layer's choice of keys. No indexer.",
        op_names: &["dsa_generation_module_skip_indexer"],
        recognises: |_| true,
        define: |observed| define(0.0, observed),
    },
];

fn define(indexers: f64, observed: &Observed) -> Definition {
    let mla = Mla::new();
    let [batch, heads] = ["batch_size", "num_heads"].map(size);
    let length = size("isl") + size("step");
    let (kept, sparse) = (length.min(KEPT_TOKENS), length.above(KEPT_TOKENS));
    let scored = indexers * &batch * &length;
    let weights = &heads * &mla.head_weights + indexers * &mla.indexer_weights;
    let columns = module_columns().category("gemm_type", None).decode_sizes().kv_len_is_isl_plus_step();
    // TRT-LLM is slow at the one length where a single token has to go, probably because dummy scores tie.
    let spikes = f64::from(observed.is_trtllm()) * indexers * length.equals(KEPT_TOKENS + 1.0);
    let projected = project(columns, weights, bytes_per_element("gemm_type"), peak_of("gemm_type"));
    let in_regimes = if observed.is_trtllm() {
        let regime = &sparse + length.above(12_288.0) + length.above(200_000.0);
        projected.regimes(
            regime,
            [ALL_KEPT, "top-k of up to 12,288 tokens", "top-k of up to 200,000 tokens", "top-k of over 200,000 tokens"],
        )
    } else {
        projected.regimes(sparse.clone(), [ALL_KEPT, "top-k of over 2048 tokens"])
    };

    in_regimes
        .stage([
            Work::bytes("kv cache", CACHED_ELEMENTS * bytes_per_element("kv_cache_dtype") * &batch * &kept)
                .avoidable(0.4),
            Work::flops("attention", ABSORBED_FLOPS * &batch * &heads * &kept).at_peak(Peak::Fp8),
            Work::flops("padded attention", ABSORBED_FLOPS * KEPT_TOKENS * &batch * heads.max(TILE_ROWS))
                .avoidable(1.0),
        ])
        .stage([
            Work::bytes("indexer keys", INDEXER_KEY_BYTES * &scored),
            Work::flops("indexer", 256.0 * &mla.indexer_heads * &scored).at_peak(Peak::Fp8),
        ])
        .stage([Work::steps("top-k scan", indexers * &sparse * &length, 3e-7)])
        .stage([Work::steps("top-k rows", indexers * sparse * &batch, 2e-4)])
        .stage([Work::steps(
            "tied scores",
            spikes * batch.above(1.0) * (&batch / observed.multiprocessors()).max(1.0),
            0.12,
        )])
        .stage([Work::steps("sequences", batch.clone(), 3e-4)])
        .stage([Work::bytes("activations", ABSORBED_FLOPS * &batch * &heads).avoidable(1.0)])
        .derived_features([&batch * length, batch * heads])
}

#[test]
fn only_the_indexer_grows_past_the_kept_tokens() {
    use super::worked_example::assert_counts;
    let shape = "gemm_type=fp8_block kv_cache_dtype=fp8 num_heads=1 batch_size=1 step=9999";
    let expected = [
        ("kv cache", 576.0 * 2048.0),
        ("indexer keys", 1_320_000.0),
        ("indexer", 163_840_000.0),
        ("weights", 15_302_656.0),
    ];
    assert_counts(OPS, "dsa_decode", shape, &expected);
}
