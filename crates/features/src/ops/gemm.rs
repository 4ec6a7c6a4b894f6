//! Dense matrix multiply: `m` tokens times an `n` by `k` weight.

use crate::alignment::misalignment;
use crate::columns::SizeKind;
use crate::definition::{Definition, Op, Work};
use crate::dtype::{bytes_per_element, peak_of};
use crate::expr::size;
use crate::observed::Observed;

pub const OPS: &[Op] = &[Op {
    name: "gemm",
    summary: "One matrix multiply of m tokens by an n x k weight, with the input's quantisation where the dtype needs \
              it.",
    op_names: &["gemm"],
    recognises: |_| true,
    define,
}];

fn define(observed: &Observed) -> Definition {
    let [m, n, k] = ["m", "n", "k"].map(size);
    let peak = peak_of("gemm_dtype");
    let units = observed.multiprocessors();
    // Output tiles run in waves of one for each multiprocessor, and a part of a wave costs a whole one.
    let tiles = m.tiles(128.0) * n.tiles(128.0);
    let wide_tiles = m.tiles(128.0) * n.tiles(256.0);
    let waves = tiles.padded(units);
    let padding = [64.0, 128.0, 256.0].map(|tile| m.padded(tile) / &m);
    let unfilled_waves = [waves.clone() / &tiles, wide_tiles.padded(units) / &wide_tiles];
    let steps = padding.into_iter().chain(misalignment(&m, observed.values("m"))).chain(unfilled_waves);
    // On round sizes alone, the residual models would mistake "small" for "off a tile's edge", and invent steps.
    let shows_steps = observed.values("m").iter().filter(|&&m| m > 16.0 && m % 8.0 != 0.0).count() >= 3;

    // Products start with the weight's shape, so that a prepared query has that part worked out.
    Definition::default()
        .category("gemm_dtype", Some("unstated"))
        .sizes(SizeKind::Shape, ["n", "k"])
        .sizes(SizeKind::Batch, ["m"])
        .tiled(16.0)
        .stage([
            Work::flops("matmul", 2.0 * &n * &k * &m).at_peak(&peak),
            Work::flops("padded matmul", 2.0 * n.padded(128.0) * &k * m.padded(64.0)).at_peak(&peak).avoidable(0.6),
            Work::flops("whole waves", 2.0 * 128.0 * 128.0 * &k * &waves).at_peak(&peak).avoidable(0.2),
            Work::bytes("weights", bytes_per_element("gemm_dtype") * &n * &k),
            Work::bytes("output", 2.0 * &n * &m),
        ])
        .stage([Work::bytes("input", 2.0 * &k * &m).avoidable(1.0)])
        .stage([Work::steps("serial depth", k, 2e-7)])
        .derived_features(steps.into_iter().filter(|_| shows_steps))
        .derived_features([if shows_steps { tiles } else { m * n }])
}

#[test]
fn counts_a_worked_example() {
    use super::worked_example::assert_counts;
    let expected = [("matmul", 2e9), ("weights", 0.5625e7), ("output", 4e5), ("input", 1e6)];
    assert_counts(OPS, "gemm", "gemm_dtype=nvfp4 m=100 n=2000 k=5000", &expected);
}
