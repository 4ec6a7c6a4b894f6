//! DeepSeek-V4's manifold-constrained hyper-connections (mHC), which mix several residual streams.

use crate::columns::SizeKind::{Batch, Shape};
use crate::columns::Zero;
use crate::definition::{Definition, Op, Work};
use crate::expr::size;

pub const OPS: &[Op] = &[
    Op {
        name: "pre",
        summary: "mHC's mixing of the residual streams before a sublayer. A row covers num_sites calls.",
        op_names: &["pre"],
        recognises: |_| true,
        define: |_| {
            let [tokens, hidden, streams, sites] = ["num_tokens", "hidden_size", "hc_mult", "num_sites"].map(size);
            let weights = &streams * (&streams + 2.0) * &streams * &hidden;
            columns()
                .stage([
                    // It runs as if it read the streams twice.
                    Work::bytes("streams", 2.0 * &sites * &tokens * hidden * (streams + 1.0)).slowed(1.7),
                    Work::flops("mixing", 2.0 * &sites * tokens * &weights),
                ])
                .stage([Work::bytes("weights", 4.0 * sites * weights).avoidable(1.0)])
        },
    },
    Op {
        name: "post",
        summary: "mHC's mixing of a sublayer's output into the residual streams. A row covers num_sites calls.",
        op_names: &["post"],
        recognises: |_| true,
        define: |_| {
            let [tokens, hidden, streams, sites] = ["num_tokens", "hidden_size", "hc_mult", "num_sites"].map(size);
            columns().stage([
                Work::bytes("streams", 2.0 * &sites * tokens * &hidden * (2.0 * streams + 1.0)),
                Work::steps("one token", sites * hidden, 3e-7),
            ])
        },
    },
];

fn columns() -> Definition {
    Definition::default()
        .size_with(Shape, "num_sites", Zero::Impossible, Some(2.0))
        .sizes(Shape, ["hc_mult", "hidden_size"])
        .sizes(Batch, ["num_tokens"])
}

#[test]
fn a_row_covers_both_sites() {
    use super::worked_example::assert_counts;
    let shape = "hc_mult=4 hidden_size=100 num_tokens=10";
    assert_counts(OPS, "pre", shape, &[("streams", 20_000.0), ("mixing", 2.0 * 20.0 * 24.0 * 400.0)]);
    assert_counts(OPS, "post", shape, &[("streams", 36_000.0)]);
}
