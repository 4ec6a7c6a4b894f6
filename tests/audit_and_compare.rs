//! `audit` and `compare`

use crate::util::{Dir, data, gemm_table, rows};

#[test]
fn audit_names_the_slow_sparse_attention_rows_and_train_excludes_them() {
    let dir = Dir::with("t.csv", data("dsa-prefill-h100"));
    dir.ok("audit t.csv -o suspects.csv").prints(&["far from what the rest"]);
    let suspects = rows(&dir.read("suspects.csv"));
    let slow =
        suspects.iter().filter(|row| row["model"].contains("V3.2") && row["batch_size"] == "1" && row["isl"] == "4096");
    assert!(slow.count() == 8 && suspects.len() < 50, "{suspects:?}");
    dir.ok("train t.csv --exclude suspects.csv -o m").says(&[&format!("{} rows", 1000 - suspects.len())]);
}

#[test]
fn audit_finds_repeats_rooflines_and_holes() {
    let row = |m, n, ms| format!("SGLang,0.5.10,NVIDIA H200,gemm,bfloat16,{m},{n},4096,{ms}\n");
    let more = [row(1, 512, 0.009), row(2, 2048, 0.005), row(8, 2048, 0.005), row(65536, 512, 0.001)];
    let json = Dir::with("t.csv", gemm_table() + &more.concat()).ok("audit t.csv --json").json();
    let lines = |code: &str| -> Vec<u64> {
        json["models"][0]["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|found| found["finding"] == code)
            .map(|found| found["line"].as_u64().unwrap())
            .collect()
    };
    assert_eq!((lines("repeats_disagree"), lines("faster_than_roofline")), (vec![2, 26], vec![29]));
    assert_eq!(json["models"][0]["holes"], serde_json::json!([{ "configuration": "n=2048 m=4", "after_line": 27 }]));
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
