//! A model learns an effect where the rows show it, and nowhere else.

use crate::util::{Dir, GEMM, TOKENS, assert_near, gemm_ms, gemm_shapes, normal, number, seeded, shapes_table};

/// Trains on a GEMM with a further size from 1 to 8, and holds the answers at 32 to `ms`.
fn assert_follows_count(ms: fn([u32; 3], f64) -> f64) {
    let mut table = "groups,m,n,k,latency\n".to_owned();
    for count in [1.0, 2.0, 4.0, 8.0] {
        for shape @ [m, n, k] in gemm_shapes(&[1, 64, 512, 4096]) {
            table += &format!("{count},{m},{n},{k},{:.6}\n", ms(shape, count));
        }
    }
    let dir = Dir::with("t.csv", table);
    dir.ok(&format!("train t.csv {GEMM} -o m"));
    for m in [1, 512, 4096] {
        let predicted = dir.ok(&format!("predict --models m groups=32 m={m} n=4096 k=4096")).latency();
        assert_near(predicted, ms([m, 4096, 4096], 32.0), 0.15);
    }
}

#[test]
fn a_size_that_the_op_does_not_know_scales_the_work_that_the_rows_show() {
    // A batch of GEMMs, one whose items share their weight, groups that share their tokens, and a part of one.
    assert_follows_count(|shape, count| 0.004 + count * (gemm_ms(shape) - 0.004));
    assert_follows_count(|[m, n, k], count| gemm_ms([m * count as u32, n, k]));
    assert_follows_count(|shape @ [_, n, k], count| gemm_ms(shape).max(0.004 + count * f64::from(2 * n * k) / 3e9));
    assert_follows_count(|shape, count| 0.004 + 4.0 * (gemm_ms(shape) - 0.004) / count);
    assert_follows_count(|shape, _| gemm_ms(shape));
}

#[test]
fn an_alignment_effect_holds_only_at_the_scale_that_shows_it() {
    let small_ones = [1, 2, 4, 8, 16, 17, 20, 24, 28, 32, 64];
    let tokens = Vec::from_iter(small_ones.into_iter().chain((1..40).map(|step| 104 * step)));
    let shapes = Vec::from_iter(tokens.iter().flat_map(|&m| [[m, 2048, 1024], [m, 4096, 4096]]));
    let dir = Dir::with("t.csv", shapes_table(&shapes, 1, |[m, ..]| if m % 8 == 0 { 1.0 } else { 0.7 }));
    for op in ["gemm", "own"] {
        dir.ok(&format!("train t.csv --device X1 --op {op} -o {op}"));
        let ask = |m: u32| dir.ok(&format!("predict --models {op} m={m} n=4096 k=4096")).latency();
        assert_near(ask(2001), ask(2000), 0.02);
    }
}

#[test]
fn an_alignment_effect_that_every_scale_shows_is_learned() {
    let tokens = Vec::from_iter((3..13).flat_map(|power| [1 << power, (1 << power) + 1, 3 << power, (3 << power) + 5]));
    let shapes = Vec::from_iter(tokens.iter().flat_map(|&m| [[m, 2048, 1024], [m, 4096, 4096]]));
    let dir = Dir::with("t.csv", shapes_table(&shapes, 1, |[m, ..]| if m % 8 == 0 { 1.0 } else { 1.4 }));
    dir.ok(&format!("train t.csv {GEMM} -o m"));
    let ask = |m: u32| dir.ok(&format!("predict --models m m={m} n=4096 k=4096")).latency();
    assert_near(ask(2601) / ask(2600), 1.4, 0.1);
}

#[test]
fn a_suspect_row_leaves_its_neighbours_in_their_intervals() {
    let (shapes, mut random, mut suspects) = (gemm_shapes(&TOKENS), seeded(3), 0);
    for (seed, factor) in (0..).zip([1.8, 0.55, 1.5, 1.9, 0.6, 3.0]) {
        let bad @ [m, n, k] = shapes[12 + (normal(&mut random).abs() * 1e4) as usize % (shapes.len() - 12)];
        let dir = Dir::with("t.csv", shapes_table(&shapes, seed, |shape| if shape == bad { factor } else { 1.0 }));
        dir.ok(&format!("train t.csv {GEMM} -o m"));
        suspects +=
            usize::from(dir.ok(&format!("predict --models m m={m} n={n} k={k}")).stderr.contains("suspect_row"));
        for near @ [m, n, k] in [[m - m / 16, n, k], [m + m / 16, n, k], [m, n + 64, k], [m, n, k - 64]] {
            let answer = &dir.ok(&format!("predict --models m m={m} n={n} k={k}")).rows()[0];
            let interval = number(answer, "latency_low")..=number(answer, "latency_high");
            assert!(interval.contains(&gemm_ms(near)), "{factor} times at {bad:?}: {} in {answer:?}", gemm_ms(near));
        }
    }
    assert_eq!(suspects, 6);
}
