//! DeepSeek-V4's attention modules. Each query sees a window of recent tokens, and a compressed cache:
//! all of it in heavily compressed attention (HCA), or the entries that an indexer picks in compressed
//! sparse attention (CSA).

use super::common::{INDEXER_KEY_BYTES, TILE_ROWS, all_causal_pairs, causal_pairs, sparse_module_columns};
use crate::columns::{SizeKind, Zero};
use crate::definition::{Definition, Op, Work};
use crate::device::Peak;
use crate::dtype::{bytes_per_element, peak_of};
use crate::expr::{Expr, if_mentions, size};
use crate::observed::Observed;

pub(super) const WINDOW: f64 = 128.0;
/// For each head and query-key pair. Heads are 512 wide.
pub(super) const PAIR_FLOPS: f64 = 4.0 * 512.0;
/// For each query-key pair: 64 heads of 128, which tensor parallelism does not divide.
pub(super) const INDEXER_PAIR_FLOPS: f64 = 2.0 * 64.0 * 128.0;
const CACHE_ENTRY_BYTES: f64 = 584.0;
// With dummy weights all scores tie, which sends a top-k kernel down a slow path while it has at most this many
// entries. Both limits are inferred from the rows.
const TIED_ENTRIES: f64 = 2048.0;
const SGLANG_TIED_ENTRIES: f64 = 16_384.0;

pub const OPS: &[Op] = &[
    Op {
        name: "dsv4_csa_context_module",
        summary: "DeepSeek-V4's compressed sparse attention module over a batch of prompts, with its indexer. Dummy \
                  weights make its top-k slower than in service.",
        op_names: &["dsv4_csa_context_module"],
        recognises: |_| true,
        define: |observed| Layer::new(true).prefill(observed),
    },
    Op {
        name: "dsv4_csa_generation_module",
        summary: "DeepSeek-V4's compressed sparse attention module in one decode step, with its indexer. Dummy weights \
                  make its top-k slower than in service.",
        op_names: &["dsv4_csa_generation_module"],
        recognises: |_| true,
        define: |observed| Layer::new(true).decode(observed),
    },
    Op {
        name: "dsv4_hca_context_module",
        summary: "DeepSeek-V4's heavily compressed attention module over a batch of prompts. No communication.",
        op_names: &["dsv4_hca_context_module"],
        recognises: |_| true,
        define: |observed| Layer::new(false).prefill(observed),
    },
    Op {
        name: "dsv4_hca_generation_module",
        summary: "DeepSeek-V4's heavily compressed attention module in one decode step. No communication.",
        op_names: &["dsv4_hca_generation_module"],
        recognises: |_| true,
        define: |observed| Layer::new(false).decode(observed),
    },
];

fn is_sglang(observed: &Observed) -> bool {
    observed.framework == "sglang" || observed.ran_kernel("compressed_flashmla")
}

/// The dimensions are in no column, and follow from `model`.
struct Layer {
    has_indexer: bool,
    hidden: Expr,
    weights: Expr,
    /// The compressed entries that the indexer keeps for each query.
    kept: Expr,
    ratio: Expr,
    length: Expr,
}

impl Layer {
    fn new(has_indexer: bool) -> Self {
        let by_model = |flash: f64, pro: f64| if_mentions("model", "-pro", pro, flash);
        let (hidden, query_rank, heads) = (by_model(4096.0, 7168.0), by_model(1024.0, 1536.0), size("num_heads"));
        let query = &hidden * &query_rank + 512.0 * &query_rank * &heads;
        let output = 512.0 * 1024.0 * &heads + 1024.0 * (&heads / 8.0).max(1.0) * &hidden;
        let mut weights = query + output + (512.0 + 1024.0) * &hidden;
        if has_indexer {
            // Its compressor is twice as wide, too.
            weights = weights + 8192.0 * &query_rank + (64.0 + 512.0 + 1024.0) * &hidden;
        }
        let (kept, ratio, length) = (by_model(512.0, 1024.0), size("compress_ratio"), size("isl") + size("step"));
        Self { has_indexer, hidden, weights, kept, ratio, length }
    }

    fn columns(&self) -> Definition {
        let ratio = if self.has_indexer { 4.0 } else { 128.0 };
        sparse_module_columns("DeepSeek-V4-Flash").size_with(
            SizeKind::Shape,
            "compress_ratio",
            Zero::Impossible,
            Some(ratio),
        )
    }

    /// 1 where there are more entries than the indexer keeps.
    fn is_sparse(&self) -> Expr {
        self.length.above(&self.ratio * (&self.kept + 1.0) - 1.0)
    }

    fn project(&self, definition: Definition) -> Definition {
        let tokens = size("batch_size") * size("isl");
        definition.stage([
            Work::bytes("weights", bytes_per_element("gemm_type") * &self.weights),
            Work::flops("projections", 2.0 * &tokens * &self.weights).at_peak(peak_of("gemm_type")),
        ])
    }

    /// Adds the indexer's scores, and the choice among them.
    fn index(&self, definition: Definition, pairs: Expr, choice: Work) -> Definition {
        if !self.has_indexer {
            return definition;
        }
        let (batch, entries) = (size("batch_size"), &self.length / &self.ratio);
        let scores = &batch * pairs / &self.ratio;
        definition
            .regimes(self.is_sparse(), ["all compressed entries kept", "top-k of the compressed entries"])
            .stage([
                Work::flops("indexer", INDEXER_PAIR_FLOPS * &scores).at_peak(Peak::Fp8).slowed(1.5),
                Work::bytes("indexer keys", INDEXER_KEY_BYTES * batch * &entries).slowed(1.3),
            ])
            .stage([Work::bytes("top-k", 4.0 * self.is_sparse() * scores).avoidable(3.0)])
            .stage([choice])
    }

    /// The tied scores that a batch of prompts sorts by insertion, which takes the square of a query's entries.
    fn prefill_ties(&self, observed: &Observed) -> Work {
        let cube = |tokens: Expr| (tokens.min(TIED_ENTRIES * &self.ratio) / &self.ratio).pow(3.0);
        let squares = (cube(self.length.clone()) - cube(size("step").max(&self.kept * &self.ratio))).max(0.0) / 3.0;
        let sorts = f64::from(!is_sglang(observed));
        Work::steps("tied scores", sorts * size("batch_size") * &self.ratio * squares, 2e-10)
    }

    /// The same in a decode step, where each sequence has one block.
    fn decode_ties(&self, observed: &Observed) -> Work {
        let entries = &self.length / &self.ratio;
        let waves = self.is_sparse() * (size("batch_size") / observed.multiprocessors()).max(1.0).pow(0.5);
        let up_to = |limit: f64| 1.0 - entries.above(limit + 0.75);
        if is_sglang(observed) {
            Work::steps("tied scores", waves * up_to(SGLANG_TIED_ENTRIES) * (&entries - &self.kept).min(512.0), 1.1e-4)
        } else if observed.is_trtllm() {
            Work::steps("sorted ties", waves * up_to(TIED_ENTRIES) * &entries * &entries, 2.4e-8)
        } else {
            Work::steps("top-k scan", self.is_sparse() * entries, 3e-7)
        }
    }

    fn prefill(&self, observed: &Observed) -> Definition {
        let [batch, heads, new] = ["batch_size", "num_heads", "isl"].map(size);
        let seen = if self.has_indexer { causal_pairs(&(&self.kept * &self.ratio)) } else { all_causal_pairs() };
        let pairs = &batch * (causal_pairs(&WINDOW.into()) + seen / &self.ratio);
        let definition =
            self.project(self.columns().prefill_sizes())
                .stage([Work::bytes("hidden activations", 4.0 * &batch * &new * &self.hidden).avoidable(2.0)])
                .stage([Work::bytes("head activations", 4.0 * 512.0 * &batch * &new * &heads).avoidable(2.0)])
                .stage([
                    Work::flops("attention", PAIR_FLOPS * &heads * &pairs),
                    Work::flops("padded attention", PAIR_FLOPS * heads.max(TILE_ROWS) * pairs).avoidable(1.2),
                ])
                .stage([Work::steps("prompts", batch.clone(), 2e-4)])
                .stage([Work::bytes("cached entries", CACHE_ENTRY_BYTES * &batch * size("step") / &self.ratio)
                    .avoidable(2.0)])
                .derived_features([&batch * &new * heads, batch * new, self.length.clone()]);
        self.index(definition, all_causal_pairs(), self.prefill_ties(observed))
    }

    fn decode(&self, observed: &Observed) -> Definition {
        let [batch, heads] = ["batch_size", "num_heads"].map(size);
        let entries = &self.length / &self.ratio;
        let entries = if self.has_indexer { entries.min(&self.kept) } else { entries };
        // The kernel is given the whole window, with the unused part marked.
        let (seen, padded) = (self.length.min(WINDOW) + &entries, WINDOW + entries);
        let definition = self
            .project(self.columns().decode_sizes().kv_len_is_isl_plus_step())
            .stage([Work::bytes("activations", 4.0 * &batch * (&self.hidden + 512.0 * &heads)).avoidable(2.0)])
            // Some twenty small kernels each give a sequence one block or row.
            .stage([Work::steps("sequences", batch.clone(), 1e-4)])
            .stage([
                Work::bytes("kv cache", CACHE_ENTRY_BYTES * &batch * &seen),
                Work::flops("attention", PAIR_FLOPS * &batch * &heads * &seen),
                Work::flops("padded attention", PAIR_FLOPS * &batch * heads.max(TILE_ROWS) * padded).avoidable(1.2),
            ])
            // Until the cache is long enough to be shared, one block scans all of it.
            .stage([Work::steps("lone scan", &seen / (1.0 + &seen / 256.0), 1.5e-5)])
            .derived_features([&batch * seen, batch * heads]);
        self.index(definition, self.length.clone(), self.decode_ties(observed))
    }
}

#[test]
fn only_csa_stops_attending_to_more() {
    use super::worked_example::assert_counts;
    // Flash at 64 heads: 37,748,736 query, 2,097,152 key-value, 67,108,864 output and 4,194,304 compressor weights.
    let shape = "gemm_type=fp8_block num_heads=64 batch_size=2 step=12799";
    let expected = [("weights", 111_149_056.0), ("kv cache", 584.0 * 2.0 * 228.0)];
    assert_counts(OPS, "dsv4_hca_generation_module", shape, &expected);
    let expected = [
        ("weights", 111_149_056.0 + 4_194_304.0 + 10_747_904.0),
        ("kv cache", 584.0 * 2.0 * 640.0),
        ("indexer keys", 132.0 * 2.0 * 3200.0),
    ];
    assert_counts(OPS, "dsv4_csa_generation_module", shape, &expected);
    // 256 queries have 24,640 pairs in the window, and 32,896 before compression.
    let shape = "model=DeepSeek-V4-Pro num_heads=1 batch_size=1 isl=256";
    assert_counts(OPS, "dsv4_hca_context_module", shape, &[("attention", 2048.0 * (24_640.0 + 257.0))]);
    assert_counts(OPS, "dsv4_csa_context_module", shape, &[("indexer", 16_384.0 * 8224.0), ("top-k", 0.0)]);
}
