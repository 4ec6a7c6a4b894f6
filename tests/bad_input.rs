//! Bad input gets a message that names the place and the cause, and loses nothing.

use crate::util::{Dir, MLA, data, gemm_table};
use std::io::Write;

fn row(m: &str, latency: &str) -> String {
    format!("SGLang,0.5.10,NVIDIA H200,gemm,bfloat16,{m},512,4096,{latency}\n")
}

#[test]
fn bad_rows_are_named_by_line_and_column() {
    let bad = [
        row("lots", "1.0"),
        "\r\n".into(),
        row("-3", "1.0"),
        row("3", "-1"),
        row("3", ""),
        row("3", "NaN"),
        row("2.5", "1.0"),
        "SGLang,0.5.10\n".into(),
    ];
    let dir = Dir::with("t.csv", gemm_table() + &bad.concat());
    let ran = dir.expect(3, "train t.csv -o m");
    ran.says(&[
        "t.csv, line 26: column m is `lots`, expected a whole number",
        "line 28: column m is `-3`",
        "line 32: column m is `2.5`",
    ]);
    ran.says(&["3 rows with no usable latency: lines 29-31", "line 33: 2 fields, expected 9", "24 rows"]);
    dir.expect(1, "train t.csv -o strict --strict").says(&["t.csv, line 26"]);
    assert!(!dir.path("strict").exists());
}

#[test]
fn unusable_tables_are_refused_with_the_cause() {
    let mut bomb = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    bomb.write_all(
        format!("device,op,n,latency\n{}", format!("{},copy,1,1\n", "X".repeat(4000)).repeat(10_000)).as_bytes(),
    )
    .unwrap();
    let wide: Vec<String> = (0..1001).map(|column| format!("c{column}")).collect();
    let levels: String = (0..3003).map(|row| format!("X,copy,a{},{row},1\n", row % 1001)).collect();
    let cases: [(Vec<u8>, &str); 13] = [
        (
            gemm_table().replace(",k,", ",depth,").into(),
            "missing column `k` (op gemm needs it; --rename or --set can give it, and --op names another kernel)",
        ),
        (gemm_table().replace("latency", "time").into(), "missing column `latency`"),
        (gemm_table().replace("device", "where").into(), "--device"),
        (gemm_table().replace(",k,", ",M,").into(), "two columns are named `m`"),
        ((gemm_table() + "\"open,1\n" + &row("1", "1")).into(), "line 26: a quote opens"),
        (
            (gemm_table() + "framework,version,device,op_name,gemm_dtype,m,n,other,latency\n").into(),
            "line 26: a second header",
        ),
        (Vec::new(), "empty"),
        (b"PK\x03\x04rest".into(), "Excel workbook"),
        (b"PAR1 and then nothing".into(), "not a readable Parquet file"),
        (bomb.finish().unwrap(), "gzip bomb"),
        ((gemm_table() + &"x".repeat(3 << 20)).into(), "line 26: over the limit of 1048576 bytes in one line"),
        (format!("{}\n{}\n", wide.join(","), ["1"; 1001].join(",")).into(), "limit of 1000 columns"),
        (format!("device,op,kind,n,latency\n{levels}").into(), "1000 distinct values in column kind"),
    ];
    for (contents, cause) in cases {
        Dir::with("t.csv", contents).expect(1, "train t.csv -o m").says(&["t.csv", cause]);
    }
}

#[test]
fn a_last_line_that_may_be_cut_is_left_out_or_warned_of() {
    Dir::with("t.csv", gemm_table() + row("3", "0.00").trim_end())
        .expect(3, "train t.csv -o m")
        .says(&["line 26", "may be cut short"]);
    Dir::with("t.csv", gemm_table().trim_end()).ok("train t.csv -o m").says(&[
        "line 25",
        "may be cut short",
        "24 rows",
    ]);
}

#[test]
fn an_impossible_shape_is_refused() {
    let dir = Dir::with("t.csv", data("moe-decode-h200").replacen(",8,256,", ",300,256,", 1));
    dir.expect(1, "train t.csv -o m --strict").says(&["line 2: topk is 300, above num_experts, which is 256"]);
    dir.expect(1, "predict op_name=moe_generation distribution=uniform moe_ep_size=8 num_tokens=8 topk=300")
        .says(&["topk is above num_experts"]);
}

#[test]
fn a_damaged_model_file_is_named() {
    let dir = Dir::with("t.csv", gemm_table());
    dir.ok("train t.csv -o m");
    let whole = dir.files("m").into_values().next().unwrap();
    let changed = |at: usize| {
        whole.iter().enumerate().map(|(index, byte)| byte ^ if index == at { 32 } else { 0 }).collect::<Vec<u8>>()
    };
    for (bytes, cause) in [
        (whole[..whole.len() / 2].to_vec(), "cut off"),
        (changed(whole.len() / 2), "checksum"),
        (changed(8), "format 34"),
        (changed(0), "not a kernelcast model"),
    ] {
        dir.write("bad/x.kcm", bytes);
        dir.expect(1, "predict --models bad m=1 n=512").says(&["x.kcm", cause]);
        dir.expect(1, "list --models bad").says(&["x.kcm", cause]);
    }
}

#[test]
fn inputs_and_earlier_outputs_survive() {
    let dir = Dir::with("q.csv", "batch_size,isl\n1,1\n");
    dir.expect(1, &format!("predict q.csv {MLA} -o ./q.csv")).says(&["is an input"]);
    dir.ok(&format!("predict q.csv {MLA} -o a.csv"));
    let answers = dir.read("a.csv");
    dir.expect(1, "predict a.csv").says(&["already have a column `predicted_latency`"]);
    dir.write("late.csv", format!("batch_size,isl\n{}\"1,1\n1,1\n", "1,1\n".repeat(20_000)));
    dir.expect(1, &format!("predict late.csv {MLA} -o a.csv")).says(&["line 20002"]);
    assert_eq!(
        (dir.read("a.csv"), dir.read("q.csv"), dir.files(".").len()),
        (answers, "batch_size,isl\n1,1\n".into(), 3)
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    Dir::new()
        .expect(1, &format!("predict {MLA} batch_size=1 isl=1 -o /dev/full"))
        .says(&["/dev/full", "No space left"]);
}

#[test]
fn device_names_stay_inside_the_folder_and_apart() {
    let dir = Dir::with("a.csv", gemm_table().replace("NVIDIA H200", "../../My GPU"));
    dir.write("b.csv", gemm_table().replace("NVIDIA H200", "../../my gpu").replace("0.005", "0.006"));
    dir.ok("train a.csv -o m");
    assert!(dir.files("m").keys().all(|name| name.starts_with("my-gpu--gemm")) && dir.files("m").len() == 1);
    dir.expect(1, "train b.csv -o m").says(&["only in letter case"]);
}
