//! `compare`

use crate::util::{Dir, GEMM, TOKENS, data, gemm_shapes, gemm_table, normal, number, rows, seeded, shapes_table};

/// A noisy sweep of experts. `factor` gets a row's dtype, distribution, hidden size and tokens.
fn experts(version: u64, factor: impl Fn(&str, &str, u32, u32) -> f64) -> String {
    let (mut table, mut random) =
        ("device,op_name,version,kernel_source,dtype,routing,hidden,tokens,latency\n".to_owned(), seeded(version));
    for dtype in ["bfloat16", "fp8", "fp8_block"] {
        let kernel = if dtype == "fp8" && version > 1 { "cutlass" } else { "triton" };
        for (routing, hidden) in ["balanced", "skewed", "random"]
            .into_iter()
            .flat_map(|group| [2048, 4096, 6144, 7168].map(|size| (group, size)))
        {
            for tokens in (0..16).map(|power| 1 << power) {
                let ms = (0.02 + 1e-7 * f64::from(hidden * tokens))
                    * factor(dtype, routing, hidden, tokens)
                    * (0.01 * normal(&mut random)).exp();
                table += &format!("X1,experts,{version},{kernel},{dtype},{routing},{hidden},{tokens},{ms:.6}\n");
            }
        }
    }
    table
}

/// One large regression, one that hides in a group which is faster on average, and a spike.
fn two_versions() -> Dir {
    let dir = Dir::with("a.csv", experts(1, |_, _, _, _| 1.0));
    let changed = experts(2, |dtype, routing, hidden, tokens| match (dtype, routing, hidden, tokens) {
        ("fp8", ..) => 3.4,
        ("fp8_block", "balanced", 7168, 256..) => 2.0,
        ("fp8_block", ..) => 0.75,
        (_, "skewed", 4096, 8) => 9.0,
        _ => 1.0,
    });
    dir.write("b.csv", changed);
    dir
}

#[test]
fn the_first_lines_name_each_regression_once_and_mark_a_spike() {
    let text = two_versions().ok("compare a.csv b.csv").stdout;
    let lines: Vec<&str> = text.lines().collect();
    assert_eq!(lines[0], "The second is slower in 2 places, the worst first. It is faster in 1 place.");
    assert!(lines[1].starts_with("  3.4") && lines[1].ends_with("x slower: dtype=fp8"), "{text}");
    assert!(
        lines[2].contains("192 of its 192 pairs") && lines[2].ends_with("the kernel changed from triton to cutlass")
    );
    assert!(lines[3].ends_with("slower: dtype=fp8_block routing=balanced hidden=7168 tokens>=256"), "{text}");
    assert!(lines[5].contains("a lone spike: dtype=bfloat16 routing=skewed hidden=4096 tokens=8"), "{text}");
    assert!(lines[8].ends_with("x faster: dtype=fp8_block"), "{text}");
}

#[test]
fn noise_alone_gives_no_finding() {
    for seed in 2..8 {
        let dir = Dir::with("a.csv", experts(1, |_, _, _, _| 1.0));
        dir.write("b.csv", experts(seed, |_, _, _, _| 1.0));
        assert_eq!(dir.ok("compare a.csv b.csv --json").json()["comparisons"][0]["findings"], serde_json::json!([]));
    }
}

#[test]
fn at_narrows_all_of_it_and_takes_lists() {
    let dir = two_versions();
    let overall = |at: &str| {
        dir.ok(&format!("compare a.csv b.csv --json {at}")).json()["comparisons"][0]["best_kernel"]["overall"].clone()
    };
    assert!(overall("--at dtype=fp8_block")["ratio"].as_f64() < Some(0.8) && overall("")["ratio"].as_f64() > Some(1.3));
    assert_eq!(overall("--at dtype=fp8,bf16 --at tokens=1,2.0 --at tokens=4")["configurations"], 2 * 12 * 3);
    dir.ok("compare a.csv b.csv --at dtype=fp8_block --at tokens=1,2 --fail-if-slower 1.5");
    dir.expect(4, "compare a.csv b.csv --at dtype=fp8_block --fail-if-slower 1.5").says(&["tokens>=256"]);
}

#[test]
fn the_gate_fails_for_a_slow_group_and_for_tables_that_share_nothing() {
    let dir = two_versions();
    dir.expect(4, "compare a.csv b.csv --fail-if-slower 1.5 -o pairs.csv").says(&["dtype=fp8: 3.4"]);
    let pairs = rows(&dir.read("pairs.csv"));
    assert!(
        pairs.len() == 576
            && pairs.iter().all(|pair| (number(pair, "ratio") - number(pair, "second_ms") / number(pair, "first_ms"))
                .abs()
                < 1e-12)
    );
    dir.ok("compare a.csv b.csv --fail-if-slower 3.6");
    dir.ok("compare a.csv a.csv --fail-if-slower 1").prints(&["The second is a copy of the first."]);
    dir.expect(4, "compare a.csv b.csv --fail-if-slower 2 --at tokens=1").says(&["dtype=fp8", "12 pairs"]);

    dir.write("c.csv", dir.read("a.csv").replace("balanced", "even").replace("skewed", "odd").replace("random", "any"));
    dir.ok("compare a.csv c.csv").prints(&["No configuration is in both"]);
    dir.expect(1, "compare a.csv c.csv --fail-if-slower 100").says(&["no configuration is in both"]);
}

#[test]
fn folders_pair_like_with_like() {
    let dir = Dir::new();
    for (file, version) in [("a/1", 1), ("a/2", 2), ("a/3", 3), ("b/1", 1), ("b/4", 4)] {
        dir.write(&format!("{file}.csv"), experts(version, |_, _, _, _| 1.0));
    }
    dir.write("b/2.csv", experts(2, |_, _, _, _| 1.1));
    dir.write("b/gemm.csv", gemm_table());
    let ran = dir.ok("compare a b");
    ran.prints(&[
        "1.csv  copies",
        "2.csv  1.10x slower",
        "only in the first: 3.csv",
        "only in the second: 4.csv",
        "only in the second: gemm.csv",
    ]);
    assert!(ran.stdout.lines().count() < 12, "{}", ran.stdout);
}

#[test]
fn compare_tells_the_shared_kernel_from_the_best() {
    let dir = Dir::with("a.csv", data("mla-decode-h200"));
    dir.write("b.csv", data("mla-decode-gb200"));
    let command = "compare a.csv b.csv --at num_heads=128 --at batch_size=16 --at isl=16384";
    let json = dir.ok(&format!("{command} --json")).json();
    let ratio = |pairing: &str| json["comparisons"][0][pairing]["pairs"][0]["ratio"].as_f64().unwrap();
    assert!((ratio("same_kernel") - 2.1).abs() < 0.05 && (1.0 / ratio("best_kernel") - 1.6).abs() < 0.05);
    dir.ok(command).prints(&["version: 0.5.10 against 0.5.8.post1", "only the second has trtllm_mla"]);
    assert_eq!(
        dir.ok("compare a.csv a.csv --json").json()["comparisons"][0]["same_kernel"]["overall"]["within_noise"],
        1056
    );
    dir.write("c.csv", gemm_table());
    dir.expect(1, "compare a.csv c.csv").says(&["different ops"]);
}

/// The same GEMMs twice, the second time changed by `factor`.
fn gemms(second: &[u32], factor: impl Fn([u32; 3]) -> f64) -> Dir {
    let dir = Dir::with("a.csv", shapes_table(&gemm_shapes(&TOKENS), 1, |_| 1.0));
    dir.write("b.csv", shapes_table(&gemm_shapes(second), 2, factor));
    dir
}

#[test]
fn the_gate_fails_on_any_finding_that_slow_and_passes_a_lone_spike() {
    let gate = |status: i32, limit: f64, factor: fn([u32; 3]) -> f64| {
        gemms(&TOKENS, factor).expect(status, &format!("compare a.csv b.csv {GEMM} --fail-if-slower {limit}"))
    };
    gate(4, 1.2, |[m, ..]| if m == 1 { 3.0 } else { 1.0 }).says(&["m=1: "]);
    gate(4, 1.2, |[m, n, _]| if m == 64 && n == 2048 { 1.3 } else { 1.0 }).says(&["3 pairs"]);
    gate(4, 1.08, |[_, n, _]| if n == 8192 { 1.12 } else { 1.0 });
    gate(4, 1.2, |[m, ..]| if m == 1 { 1.4 } else { 0.5 });
    gate(4, 2.0, |[m, ..]| if m == 1 { 2.2 } else { 1.6 });
    gate(4, 1.2, |[m, n, k]| if (m + n / 512 + k / 128) % 11 == 0 { 2.0 } else { 1.0 });
    gate(0, 1.2, |[m, ..]| if m == 1 { 1.15 } else { 1.0 });
    gate(0, 1.2, |shape| if shape == [16, 2048, 1024] { 30.0 } else { 1.0 }).prints(&["a lone spike"]);
    let spike = gemms(&TOKENS, |shape| if shape == [16, 2048, 1024] { 30.0 } else { 1.0 });
    spike.ok(&format!("compare a.csv b.csv {GEMM} --at n=2048 --at k=1024 --fail-if-slower 1.2"));
}

#[test]
fn a_change_of_the_whole_table_is_the_verdict() {
    for (factor, words) in
        [(1.12, "1.12x slower"), (1.04, "1.04x slower"), (2.0, "2.00x slower"), (0.8, "1.25x faster")]
    {
        let ran = gemms(&TOKENS, |_| factor).ok(&format!("compare a.csv b.csv {GEMM}"));
        assert_eq!(ran.stdout.lines().next().unwrap(), format!("The second is {words} throughout."));
    }
    gemms(&TOKENS, |_| 1.12).ok(&format!("compare a.csv b.csv {GEMM} --at m=1 --at n=1024")).prints(&["too few"]);
}

#[test]
fn sweeps_with_no_shape_in_common_are_compared_through_their_models() {
    let others = [8, 32, 96, 192, 384, 768, 1536, 3072, 6144];
    let gate = format!("compare a.csv b.csv {GEMM} --fail-if-slower 1.2");
    gemms(&others, |_| 1.0).ok(&gate).prints(&["No group of pairs is clearly slower", "models give one side"]);
    gemms(&others, |[_, n, _]| if n == 8192 { 1.5 } else { 1.0 }).expect(4, &gate).says(&["n=8192"]);

    let json = gemms(&others, |_| 1.3).expect(4, &format!("{gate} --json")).json();
    let overall = &json["comparisons"][0]["same_kernel"]["overall"];
    let [low, ratio, high] =
        [&overall["interval"][0], &overall["ratio"], &overall["interval"][1]].map(|value| value.as_f64().unwrap());
    assert!(1.0 < low && low < 1.3 && 1.3 < high && (ratio - 1.3).abs() < 0.03, "{overall}");
}
