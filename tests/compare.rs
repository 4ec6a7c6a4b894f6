//! `compare`

use crate::util::{Dir, data, gemm_table, normal, number, rows, seeded};

/// A noisy sweep of experts. `factor` gets a row's dtype, distribution, hidden size and tokens.
fn experts(version: u64, factor: impl Fn(&str, &str, u32, u32) -> f64) -> String {
    let (mut table, mut random) =
        ("device,op_name,version,kernel_source,dtype,routing,hidden,tokens,latency\n".to_owned(), seeded(version));
    for dtype in ["bfloat16", "fp8", "fp8_block"] {
        let kernel = if dtype == "fp8" && version > 1 { "cutlass" } else { "triton" };
        for (routing, hidden) in ["balanced", "skewed", "random"]
            .into_iter()
            .flat_map(|own| [2048, 4096, 6144, 7168].map(|size| (own, size)))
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
    assert_eq!(lines[0], "The second is slower in 2 places, the worst first.");
    assert!(lines[1].starts_with("  3.4") && lines[1].ends_with("x slower: dtype=fp8"), "{text}");
    assert!(
        lines[2].contains("192 of its 192 pairs") && lines[2].ends_with("the kernel changed from triton to cutlass")
    );
    assert!(lines[3].ends_with("slower: dtype=fp8_block routing=balanced hidden=7168 tokens>=256"), "{text}");
    assert!(lines[5].contains("a lone spike: dtype=bfloat16 routing=skewed hidden=4096 tokens=8"), "{text}");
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
    dir.ok("compare a.csv b.csv --at dtype=fp8_block --fail-if-slower 1.5");
}

#[test]
fn the_gate_fails_for_a_slow_group_and_for_tables_that_share_nothing() {
    let dir = two_versions();
    dir.expect(4, "compare a.csv b.csv --fail-if-slower 1.5 -o pairs.csv").says(&["dtype=fp8: 3.4"]);
    let pairs = rows(&dir.read("pairs.csv"));
    assert!(
        pairs.len() == 576
            && pairs.iter().all(|pair| number(pair, "ratio") == number(pair, "second_ms") / number(pair, "first_ms"))
    );
    dir.ok("compare a.csv b.csv --fail-if-slower 3.6");
    dir.ok("compare a.csv a.csv --fail-if-slower 1").prints(&["The second is a copy of the first."]);
    // Twelve pairs of a dtype are no group, but all pairs always are.
    dir.ok("compare a.csv b.csv --fail-if-slower 2 --at tokens=1");
    dir.expect(4, "compare a.csv b.csv --fail-if-slower 2 --at tokens=1 --at dtype=fp8");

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
    assert!(ran.stdout.lines().count() < 10, "{}", ran.stdout);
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
