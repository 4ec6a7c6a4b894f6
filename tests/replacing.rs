//! Nothing that a user has is lost: no model, no exported table and no input.

use crate::util::{Dir, filtered, gemm_table, repository};

const EXPORTED: &str = "out/data/h200_sxm/gemm/sglang/0.5.10";

/// As many rows as `gemm_table`, or more, and yet not its configurations.
fn other_tables() -> [String; 4] {
    let without_header = |table: String| table.split_once('\n').unwrap().1.to_owned();
    [
        gemm_table().replace("bfloat16", "fp8"),
        gemm_table().replace("bfloat16", "float16").replace("0.005", "0.006"),
        gemm_table().replace(",4096,", ",8192,") + &without_header(gemm_table().replace(",4096,", ",2048,")),
        filtered(&gemm_table(), |row| row["n"] == "512") + &without_header(gemm_table().replace("bfloat16", "fp8")),
    ]
}

#[test]
fn a_model_is_replaced_only_by_one_with_nearly_all_its_configurations() {
    let dir = Dir::with("first.csv", gemm_table());
    dir.ok("train first.csv -o m");
    let before = dir.files("m");
    for table in other_tables() {
        dir.write("other.csv", table);
        dir.expect(1, "train other.csv -o m").says(&["of its 24 measured", "one command", "--source", "--replace"]);
        assert_eq!(dir.files("m"), before);
    }
    dir.ok("train other.csv -o m --source second");
    assert_eq!(dir.files("m").len(), 2);

    dir.write(
        "again.csv",
        filtered(&gemm_table(), |row| row["m"] != "8" || row["n"] != "512").replace("0.005", "0.006"),
    );
    dir.ok("train again.csv -o m").says(&["replaced"]);
    dir.write("fp8.csv", &other_tables()[0]);
    dir.ok("train first.csv fp8.csv -o m").says(&["48 rows", "replaced"]);
    dir.ok("train fp8.csv -o m --replace").says(&["24 rows"]);
}

#[test]
fn a_small_variant_is_not_lost_either() {
    let many = (1..200).map(|m| format!("SGLang,0.5.10,NVIDIA H200,gemm,bfloat16,{m},256,4096,0.005\n"));
    let large = gemm_table() + &many.collect::<String>();
    let dir = Dir::with("both.csv", large.clone() + "SGLang,0.5.10,NVIDIA H200,gemm,fp8,8,256,4096,0.004\n");
    dir.write("large.csv", large);
    dir.ok("train both.csv -o m");
    dir.expect(1, "train large.csv -o m").says(&["1 of its 224", "gemm_dtype=fp8"]);
}

#[test]
fn excluded_rows_are_meant_to_go() {
    let dir = Dir::with("t.csv", gemm_table());
    dir.write("bad.csv", filtered(&gemm_table(), |row| row["n"] == "512"));
    dir.ok("train t.csv -o m");
    dir.ok("train t.csv --exclude bad.csv -o m").says(&["12 rows", "replaced"]);
}

#[test]
fn an_exported_table_is_replaced_only_by_one_with_nearly_all_its_measurements() {
    let dir = Dir::with("first.csv", gemm_table());
    dir.ok("train first.csv -o m");
    dir.ok("export first.csv --models m --extend m=8192 -o out");
    // Predicted rows are no loss.
    dir.ok("export first.csv --models m -o out");
    let before = dir.files(EXPORTED);
    dir.write("fp8.csv", &other_tables()[0]);
    dir.expect(1, "export fp8.csv --models m -o out").says(&["24 of its 24", "one command", "--replace"]);
    assert_eq!(dir.files(EXPORTED), before);
    dir.ok("export first.csv fp8.csv --models m -o out").says(&["48 measured"]);
    dir.ok("export fp8.csv --models m -o out --replace").says(&["24 measured"]);
    assert_eq!(dir.files(EXPORTED).len(), 1);

    dir.write(&format!("{EXPORTED}/gemm_perf.parquet"), "version https://git-lfs.github.com/spec/v1\n");
    dir.expect(1, "export fp8.csv --models m -o out").says(&["Git LFS", "--replace"]);
}

#[test]
fn no_output_replaces_an_input() {
    let dir = Dir::with("t.csv", gemm_table());
    dir.write("x1.json", r#"{"device": "X1", "memory_gb_per_s": 6000, "peak_tflops": {"bfloat16": 1500}}"#);
    dir.write("llm/config.json", std::fs::read(repository("examples/configs/qwen3-32b.json")).unwrap());
    dir.write("llm/generation_config.json", "{}");
    dir.write("steps.csv", "config,batch_size,kv_len\nllm,1,100\n");
    let before = (dir.files("llm"), dir.read("x1.json"));
    let step = "batch_size=1 kv_len=100 --device H200 --models builtin";
    for command in [
        "audit t.csv --device-file x1.json -o ./x1.json",
        "predict t.csv --device-file x1.json -o x1.json",
        "plan t.csv --budget 3 --device-file x1.json -o x1.json",
        "evaluate t.csv --device-file x1.json --report x1.json",
        "evaluate t.csv --config llm --held-out llm/config.json",
        "compare t.csv t.csv --device-file x1.json --report x1.json",
        &format!("step {step} --config llm --device-file x1.json -o x1.json"),
        &format!("step {step} --config llm -o llm/config.json"),
        &format!("step {step} --config llm/config.json -o llm/generation_config.json"),
        &format!("step {step} config=llm -o llm/config.json"),
        "step steps.csv --device H200 --models builtin -o llm/../llm/config.json",
    ] {
        dir.expect(1, command).says(&["is an input"]);
    }
    assert_eq!((dir.files("llm"), dir.read("x1.json")), before);
    dir.expect(1, "compare t.csv t.csv -o both --report ./both").says(&["two outputs"]);
    for _ in 0..2 {
        dir.ok(&format!("step {step} --config llm -o llm/answers.csv"));
    }
}
