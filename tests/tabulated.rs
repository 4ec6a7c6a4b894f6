//! Tables of models whose answers jump.

use crate::util::{Dir, normal, seeded};
use kernelcast::{Basis, Models, Prepared};
use rand::Rng;

fn prepared(table: String, options: &str, fixed: &[(&str, &str)], free: &[&str]) -> Prepared {
    let dir = Dir::with("t.csv", table);
    dir.ok(&format!("train t.csv --device H200 -o m {options}"));
    Models::open(dir.path("m")).unwrap().prepare(fixed, free).unwrap()
}

fn ms(prepared: &Prepared, sizes: &[f64]) -> f64 {
    prepared.answer(sizes).unwrap().latency_ms
}

/// Holds its table to the promised deviation, and returns the share of the queries that the table answered.
#[track_caller]
fn assert_stays_near<const N: usize>(exact: &Prepared, queries: impl Iterator<Item = [u32; N]>) -> f64 {
    let (tabulated, mut deviations, mut interpolated) = (exact.tabulated().unwrap(), Vec::new(), 0.0);
    for sizes in queries.map(|sizes| sizes.map(f64::from)) {
        let [exact, near] = [exact, &tabulated].map(|prepared| prepared.answer(&sizes).unwrap());
        assert_eq!(near.kind(), exact.kind(), "{sizes:?}");
        interpolated += f64::from(u8::from(near != exact));
        deviations.push((near.latency_ms / exact.latency_ms - 1.0).abs());
    }
    deviations.sort_by(f64::total_cmp);
    let count = deviations.len();
    let (mean, p99) = (deviations.iter().sum::<f64>() / count as f64, deviations[count * 99 / 100]);
    assert!(mean < 0.002 && p99 < 0.01, "{mean} {p99}");
    interpolated / count as f64
}

fn slowdown(size: u32) -> f64 {
    if size.is_multiple_of(8) { 1.0 } else { 1.3 }
}

#[test]
fn a_gemm_keeps_its_tile_edges_and_aligned_sizes() {
    let mut table = "op_name,gemm_dtype,m,n,k,latency\n".to_owned();
    let sizes = (1..=17).chain((1..=32).flat_map(|tile| [64 * tile - 3, 64 * tile, 64 * tile + 1]));
    for (m, n) in sizes.flat_map(|m: u32| [(m, 4096), (m, 8192)]) {
        let ms = 0.01 + 1.5e-8 * slowdown(m) * f64::from(m.next_multiple_of(128) * n);
        table += &format!("gemm,bfloat16,{m},{n},4096,{ms}\n");
    }
    let exact = prepared(table, "", &[("n", "4096"), ("k", "4096")], &["m"]);
    assert!(ms(&exact, &[1001.0]) > 1.1 * ms(&exact, &[1000.0]));
    assert!(assert_stays_near(&exact, (1..=4096).map(|m| [m])) > 0.85);
}

#[test]
fn a_users_kernel_keeps_two_aligned_sizes() {
    let sizes = || (0..23).flat_map(|step| [16 + 48 * step, 21 + 48 * step]);
    let mut table = "rows,cols,latency\n".to_owned();
    for (rows, cols) in sizes().flat_map(|rows| sizes().map(move |cols| (rows, cols))) {
        let ms = (0.01 + 1e-6 * f64::from(rows * cols)) * slowdown(rows) * slowdown(cols);
        table += &format!("{rows},{cols},{ms}\n");
    }
    let exact = prepared(table, "--op mine", &[], &["rows", "cols"]);
    assert!(ms(&exact, &[481.0, 297.0]) > 1.3 * ms(&exact, &[480.0, 296.0]));
    let mut random = seeded(1);
    let queries = (0..4000).map(|_| [0; 2].map(|_| 4 * random.gen_range(4..150)));
    assert!(assert_stays_near(&exact, queries) > 0.1);
}

#[test]
fn every_row_of_a_dense_sweep_stays_measured() {
    let (mut table, mut random) = ("tokens,latency\n".to_owned(), seeded(2));
    for tokens in (10..4000).step_by(10) {
        table += &format!("{tokens},{}\n", (0.01 + 1e-4 * f64::from(tokens)) * (0.05 * normal(&mut random)).exp());
    }
    let exact = prepared(table, "--op mine", &[], &["tokens"]);
    assert_eq!(exact.tabulated().unwrap().answer(&[1230.0]).unwrap().basis, Basis::Measured);
    assert!(assert_stays_near(&exact, (1..=4000).map(|tokens| [tokens])) > 0.5);
}

/// An engine pads the product of these two sizes, so its steps lie on no tick.
#[test]
fn steps_that_the_table_does_not_know_go_to_the_exact_path() {
    let (mut table, mut random) = ("batch_size,isl,latency\n".to_owned(), seeded(3));
    for _ in 0..600 {
        let (requests, new): (u32, u32) = (random.gen_range(1..=6), random.gen_range(2..80));
        table += &format!("{requests},{new},{}\n", 1.0 + 0.1 * f64::from((requests * new).next_multiple_of(8)));
    }
    let exact = prepared(table, "--op engine_step", &[("batch_size", "3")], &["isl"]);
    assert!(ms(&exact, &[43.0]) > 1.03 * ms(&exact, &[42.0]));
    assert!(assert_stays_near(&exact, (2..=2000).map(|new| [new])) > 0.5);
}
