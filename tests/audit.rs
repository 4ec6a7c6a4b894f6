//! `audit` and `list`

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
    assert_eq!((lines("repeats_disagree"), lines("faster_than_roofline")), (vec![], vec![29]));
    assert!(lines("outlier").contains(&26) && !lines("outlier").contains(&2));
    assert_eq!(json["models"][0]["holes"], serde_json::json!([{ "configuration": "n=2048 m=4", "after_line": 27 }]));
}

#[test]
fn of_two_repeats_only_the_bad_one_is_named_and_only_once() {
    let table = gemm_table();
    let again = |line: usize, factor: f64| {
        let (start, ms) = table.lines().nth(line - 1).unwrap().rsplit_once(',').unwrap();
        format!("{start},{:.6}\n", factor * ms.parse::<f64>().unwrap())
    };
    let dir = Dir::with("t.csv", format!("{table}{}{}{}", again(4, 4.0), again(8, 1.18), again(20, 0.84)));
    let json = dir.ok("audit t.csv --json -o suspects.csv").json();
    let lines: Vec<_> =
        json["models"][0]["findings"].as_array().unwrap().iter().map(|found| found["line"].as_u64().unwrap()).collect();
    assert_eq!(lines, [26, 27, 28]);
    dir.ok("train t.csv --exclude suspects.csv -o m").says(&["24 rows"]);
}

#[test]
fn every_outlier_gets_the_note_suspect_row() {
    for name in ["dsa-prefill-h100", "mla-prefill-h100", "mla-decode-gb200"] {
        let dir = Dir::with("t.csv", data(name));
        dir.ok("audit t.csv -o suspects.csv");
        let answers = dir.ok("predict suspects.csv").rows();
        let outliers: Vec<_> = answers.iter().filter(|row| row["audit_finding"].contains("outlier")).collect();
        assert!(outliers.iter().all(|row| row["note"].contains("suspect_row")), "{outliers:?}");
        assert!(outliers.len() >= if name == "dsa-prefill-h100" { 8 } else { 1 }, "{name}");
    }
}

#[test]
fn many_tables_or_models_start_with_one_line_each() {
    let dir = Dir::new();
    for version in 1..=9 {
        dir.write(&format!("tables/{version}.csv"), gemm_table().replace("0.5.10", &format!("0.{version}.0")));
    }
    let audited = dir.ok("audit tables").stdout;
    assert!(audited.lines().skip(1).take(9).all(|line| line.starts_with("nvidia-h200--gemm")), "{audited}");
    dir.ok("train tables -o m");
    assert_eq!(dir.ok("list m").stdout.lines().count(), 10);
    let ids = |filters: &str| dir.ok(&format!("list {filters} --json")).json()["models"].as_array().unwrap().len();
    assert_eq!(
        [ids("m version=0.1.0,0.2.0 gemm_dtype=bf16"), ids("device=H200"), ids("kernel_source=fa3 isl=8")],
        [2, 2, 1]
    );
    dir.expect(1, "list m device=B200").says(&["no model has all of those values"]);
    dir.expect(2, "list m colour=red").says(&["no model has a column `colour`"]);
}
