//! `train`: what it writes, what it replaces, and the tables that it takes.

use crate::util::{Dir, data, gemm_table, number, seeded};
use rand::seq::SliceRandom;
use std::process::Stdio;

#[test]
fn the_same_rows_give_the_same_bytes_in_any_order_and_on_any_threads() {
    let table = data("moe-decode-h200");
    let mut lines: Vec<&str> = table.lines().collect();
    lines[1..].shuffle(&mut seeded(1));
    let dir = Dir::with("a.csv", &table);
    dir.write("b.txt", lines.join("\n") + "\n");
    dir.ok("train a.csv -o a --threads 1");
    dir.ok("train b.txt -o b --threads 3");
    assert!(dir.files("a").len() == 1 && dir.files("a") == dir.files("b"));
}

#[test]
fn a_folder_is_added_to_and_guarded() {
    let dir = Dir::with("a.csv", gemm_table());
    dir.write("b.csv", gemm_table().replace("0.5.10", "0.5.1"));
    dir.write("few.csv", gemm_table().lines().take(10).map(|line| format!("{line}\n")).collect::<String>());
    dir.ok("train a.csv -o m");
    dir.write("m/.kernelcast-partial-left", "by a killed run");
    dir.ok("train a.csv b.csv -o m").says(&["1 trained, 1 unchanged"]);
    let before = dir.files("m");
    assert_eq!(before.len(), 2);
    dir.expect(1, "train few.csv -o m").says(&["15 of its 24", "--replace"]);
    assert_eq!(dir.files("m"), before);
    dir.ok("train few.csv -o m --replace").says(&["replaced"]);
    assert!(dir.ok("predict --models m version=latest m=1 n=512").rows()[0]["model_id"].ends_with("0.5.10"));
}

#[test]
fn two_runs_into_one_folder_both_land() {
    let dir = Dir::with("a.csv", gemm_table());
    dir.write("b.csv", gemm_table().replace("H200", "B200"));
    let children =
        ["a", "b"].map(|table| dir.command(&format!("train {table}.csv -o m")).stderr(Stdio::null()).spawn().unwrap());
    assert!(children.map(|mut child| child.wait().unwrap().success()) == [true; 2]);
    assert_eq!(dir.ok("list --models m --json").json()["models"].as_array().unwrap().len(), 2);
}

#[test]
fn broken_and_tiny_tables_are_named_and_the_rest_train() {
    let dir = Dir::with("in/good.csv", gemm_table());
    dir.write("in/deep/tiny.csv", "device,op,x,latency\nX1,copy,1,1.0\n");
    dir.write("in/pointer.txt", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n");
    dir.write("in/meta.yaml", "a: 1");
    dir.expect(3, "train in -o m").says(&["tiny.csv", "a model needs 8", "Git LFS pointer", "1 trained"]);
}

#[test]
fn repeats_are_combined_and_their_spread_kept() {
    let row = |ms| format!("SGLang,0.5.10,NVIDIA H200,gemm,bfloat16,3,512,4096,{ms}\n");
    let dir = Dir::with("t.csv", gemm_table() + &row(0.0055) + &row(0.005) + &row(0.0051));
    dir.ok("train t.csv -o m");
    assert_eq!(dir.ok("predict --models m m=3 n=512").rows()[0]["predicted_latency"], "0.0051");
    assert_eq!(dir.ok("list --models m --json").json()["models"][0]["noise"], 10.0);
}

#[test]
fn the_generic_op_finds_its_terms_and_extrapolates() {
    let time_us = |rows: f64, width: f64, workers: f64| 20.0 + 1e-4 * rows * rows * width / workers;
    let mut table = "rows,width,workers,power,time_us\n".to_owned();
    for (rows, width, workers) in (0..72)
        .map(|index| (f64::from(8 << (index % 8)), f64::from(16 << (index / 8 % 3)), f64::from(1 << (index / 24))))
    {
        table += &format!("{rows},{width},{workers},{},{}\n", 100.0 + rows, time_us(rows, width, workers));
    }
    let dir = Dir::with("t.csv", table);
    dir.ok("train t.csv -o m --target time_us --unit us --device X1 --op scan");
    let predicted = number(&dir.ok("predict --models m rows=8192 width=128 workers=2").rows()[0], "predicted_latency");
    assert!((1e3 * predicted / time_us(8192.0, 128.0, 2.0) - 1.0).abs() < 0.08, "{predicted}");
}

#[test]
fn a_known_op_keeps_a_column_that_it_does_not_know() {
    let with = |mode: &str, factor: f64| -> String {
        let line = |line: &str| {
            line.rsplit_once(',')
                .map(|(start, ms)| format!("{start},{},{mode}\n", factor * ms.parse::<f64>().unwrap()))
                .unwrap()
        };
        gemm_table().lines().skip(1).map(line).collect()
    };
    let dir = Dir::with(
        "t.csv",
        format!("{},mode\n{}{}", gemm_table().lines().next().unwrap(), with("graph", 1.0), with("eager", 1.5)),
    );
    dir.ok("train t.csv -o m");
    let answers = dir.ok("predict --models m m=700 n=512 mode=graph,eager").rows();
    assert!((number(&answers[1], "predicted_latency") / number(&answers[0], "predicted_latency") - 1.5).abs() < 0.08);
}

#[test]
fn the_kernel_follows_the_shape_and_zeros_mean_no_cost() {
    let row = |length: u32| {
        format!(
            "X1,topk,{},{length},{}\n",
            if length <= 1024 { "short" } else { "long" },
            if length <= 4 { 0.0 } else { f64::from(length) / 1e3 }
        )
    };
    let dir = Dir::with(
        "t.csv",
        format!("device,op,kernel_source,length,latency\n{}", (0..16).map(|power| row(1 << power)).collect::<String>()),
    );
    dir.expect(3, "train t.csv -o m --strict").says(&["3 rows with a latency of exactly zero: lines 2-4"]);
    let answers = dir.ok("predict --models m length=3,1000,5000").rows();
    assert!(answers[0]["note"].starts_with("no_cost: ") && answers[1]["note"].is_empty());
    assert!(
        answers[1]["filled_in"].ends_with("kernel_source=short")
            && answers[2]["filled_in"].ends_with("kernel_source=long")
    );
}

#[test]
fn tables_in_microseconds_are_read_as_such() {
    let rows = |row: fn(u32) -> String| (0..10).map(|power| row(1 << power)).collect::<String>();
    let dir = Dir::with(
        "in/a.csv",
        format!("device,op_name,n,latency,transmit_us,notify_us\n{}", rows(|n| format!("X,a2a,{n},{n},{n},0\n"))),
    );
    dir.write(
        "in/b.csv",
        format!(
            "device,op_name,n,combine_avg_t_us,dispatch_avg_t_us\n{}",
            rows(|n| format!("X,exchange,{n},{n},{}\n", 2 * n))
        ),
    );
    dir.ok("train in -o m");
    assert_eq!(dir.ok("predict --models m op=a2a n=8").rows()[0]["predicted_latency"], "0.008");
    assert_eq!(dir.ok("predict --models m op=exchange phase=dispatch n=8").rows()[0]["predicted_latency"], "0.016");
}
