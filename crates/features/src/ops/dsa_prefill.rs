//! DeepSeek sparse attention over a batch of prompts: MLA, and past 2048 tokens an indexer that
//! picks the keys for each query.

use super::common::{
    ABSORBED_FLOPS, CACHED_ELEMENTS, KEPT_TOKENS, Mla, TILE_ROWS, all_causal_pairs, causal_pairs, module_columns,
};
use super::mla_module_prefill::project;
use crate::definition::{Definition, Op, Work};
use crate::device::Peak;
use crate::dtype::{bytes_per_element, peak_of};
use crate::expr::size;
use crate::observed::Observed;

/// The share of the GPU's memory that SGLang's indexer scores may take. Inferred from the rows.
const SCORE_BUFFER_SHARE: f64 = 0.03;

pub const OPS: &[Op] = &[
    Op {
        name: "dsa_prefill",
        summary: "A sparse attention module (DeepSeek-V3.2, GLM-5) over a batch of prompts: projections, indexer, \
                  attention. SGLang leaves out the down-projection.",
        op_names: &["dsa_context_module"],
        recognises: |_| true,
        define: |observed| define(1.0, observed),
    },
    Op {
        name: "dsa_prefill_skip_indexer",
        summary: "As dsa_prefill, for layers that reuse an earlier layer's choice of keys. No indexer.",
        op_names: &["dsa_context_module_skip_indexer"],
        recognises: |_| true,
        define: |observed| define(0.0, observed),
    },
];

fn define(indexers: f64, observed: &Observed) -> Definition {
    let mla = Mla::new();
    let [batch, heads, new] = ["batch_size", "num_heads", "isl"].map(size);
    let length = &new + size("step");
    // Only SGLang has a dense path. The others run the sparse kernel at every length.
    let has_dense_path = !(observed.is_trtllm() || observed.framework == "vllm");
    let is_long = length.above(KEPT_TOKENS);
    let sparse = if has_dense_path { is_long.clone() } else { 1.0.into() };
    let pairs = &batch * all_causal_pairs();
    let kept_pairs = &sparse * &batch * causal_pairs(&KEPT_TOKENS.into());
    let mut weights = &heads * &mla.head_weights + indexers * &mla.indexer_weights * &sparse;
    if !has_dense_path {
        // Their sweeps also have the down-projection, which SGLang's leaves out.
        weights = weights + &mla.down_weights;
    }
    let tokens = &batch * &new;
    // SGLang has room for a score of each query with every key in the batch, and splits the queries to fit it.
    let score_bytes = 4.0 * &tokens * &batch * &length;
    let chunks = if has_dense_path {
        (score_bytes / (SCORE_BUFFER_SHARE * observed.memory_bytes())).max(1.0)
    } else {
        1.0.into()
    };
    let short_regime =
        if has_dense_path { "dense attention, up to 2048 tokens" } else { "all tokens kept, up to 2048" };
    let columns = module_columns().category("gemm_type", None).prefill_sizes();

    // Some tables say bfloat16 for weights that ran in fp8, so the bound assumes at least that rate.
    project(columns, &mla, weights, bytes_per_element("gemm_type").min(1.0), peak_of("gemm_type").max(Peak::Fp8))
        .regimes(is_long, [short_regime, "sparse attention, past 2048 tokens"])
        .stage([if has_dense_path {
            Work::flops("dense attention", 2.0 * &mla.head_width * &heads * (1.0 - &sparse) * &pairs)
        } else {
            // Every query has 2048 indices, however few of them are in use.
            Work::steps("padded indices", &tokens * heads.max(TILE_ROWS), 2e-6)
        }])
        .stage([
            // The sparse kernel pads the heads to a tile.
            Work::flops("sparse attention", ABSORBED_FLOPS * heads.max(TILE_ROWS) * &kept_pairs).avoidable(1.2),
            // An fp8 cache is no faster, since it is converted on the way.
            Work::bytes("gathered kv", 2.0 * CACHED_ELEMENTS * kept_pairs).avoidable(0.5),
        ])
        .stage([
            Work::flops("indexer", indexers * 256.0 * &mla.indexer_heads * &sparse * pairs).at_peak(Peak::Fp8),
            // One block scans all the keys of a query, once in each chunk of queries.
            Work::steps("indexer scans", indexers * sparse * chunks * &length, 2e-6),
        ])
        .stage([Work::steps("prompt heads", &batch * &heads, 2.5e-5)])
        .stage([Work::steps("prompts", batch.clone(), 2e-4)])
        .stage([Work::bytes("cached tokens", 2.0 * CACHED_ELEMENTS * &batch * size("step")).avoidable(1.0)])
        .derived_features([&tokens * &heads, batch * heads, tokens, length])
}

#[test]
fn counts_the_dense_and_the_sparse_regime() {
    use super::worked_example::assert_counts;
    let shape = "kv_cache_dtype=bfloat16 gemm_type=bfloat16 num_heads=128 batch_size=2";
    let expected = [
        ("weights", 185_925_632.0),
        ("projections", 3_046_205_554_688.0),
        ("sparse attention", 3_505_263_738_880.0),
        ("indexer", 274_945_015_808.0),
        ("gathered kv", 14_497_873_920.0),
        ("hidden activations", 234_881_024.0),
        ("head activations", 905_969_664.0 - 234_881_024.0),
        ("dense attention", 0.0),
    ];
    assert_counts(OPS, "dsa_prefill", &format!("{shape} isl=4096"), &expected);
    let expected =
        [("dense attention", 1024.0 * 128.0 * 2048.0 * 2049.0), ("weights", 128.0 * 2_326_528.0), ("indexer", 0.0)];
    assert_counts(OPS, "dsa_prefill", &format!("{shape} isl=2048 architecture=GlmMoeDsaForCausalLM"), &expected);
    assert_counts(OPS, "dsa_prefill_skip_indexer", &format!("{shape} isl=4096"), &[("indexer", 0.0)]);

    let on_vllm = OPS[0].workload(&Observed { framework: "vllm".to_owned(), ..Observed::default() });
    let counts = on_vllm.count(&[("num_heads", "16"), ("batch_size", "1"), ("isl", "4")]).unwrap();
    assert_eq!((counts["padded indices"], counts["sparse attention"]), (256.0, 2176.0 * 64.0 * 10.0));
}
