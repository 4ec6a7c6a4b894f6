//! The top-k kernels of sparse attention, which pick each query's keys by the indexer's scores. Where all
//! keys are kept they don't run, and the tables hold exactly 0. `score_mode` names the made-up scores.

use super::common::{KEPT_TOKENS, all_causal_pairs};
use crate::definition::{Definition, Op, Work};
use crate::expr::{Expr, if_mentions, size};

pub const OPS: &[Op] = &[
    Op {
        name: "dsv4_csa_topk_calib",
        summary: "The top-k of DeepSeek-V4's indexer, on made-up scores. It costs nothing where all entries are kept.",
        op_names: &["dsv4_csa_topk_calib"],
        recognises: |_| true,
        define: |_| {
            define(4.0, if_mentions("model", "-pro", 1024.0, 512.0)).category("model", Some("DeepSeek-V4-Flash"))
        },
    },
    Op {
        name: "glm5_topk_module",
        summary: "The top-k of GLM-5's indexer, on made-up scores. It costs nothing up to 2048 tokens.",
        op_names: &["glm5_topk_module"],
        recognises: |_| true,
        define: |_| define(1.0, KEPT_TOKENS.into()),
    },
];

/// One score stands for `tokens_per_score` tokens, and each query keeps `kept` of them.
fn define(tokens_per_score: f64, kept: Expr) -> Definition {
    let [batch, new] = ["batch_size", "isl"].map(size);
    let (rows, row_length) = (&batch * &new, (new + size("step")) / tokens_per_score);
    Definition::default()
        .may_cost_nothing()
        .labels(["tp_size"])
        .prefill_sizes()
        .stage([
            Work::bytes("scores", 4.0 * batch * all_causal_pairs() / tokens_per_score).slowed(2.0),
            // One block scans a whole row.
            Work::steps("longest row", row_length.clone(), 2e-7),
        ])
        .stage([Work::bytes("kept indices", 4.0 * &rows * kept).avoidable(4.0)])
        .derived_features([rows, row_length])
}

#[test]
fn reads_four_bytes_for_each_score() {
    use super::worked_example::assert_counts;
    // Four queries see 4,097 to 4,100 keys: 16,394 in all.
    let shape = "num_heads=64 batch_size=2 isl=4 step=4096";
    assert_counts(OPS, "glm5_topk_module", shape, &[("scores", 4.0 * 32_788.0), ("kept indices", 65_536.0)]);
    assert_counts(OPS, "dsv4_csa_topk_calib", shape, &[("scores", 32_788.0), ("kept indices", 16_384.0)]);
}
