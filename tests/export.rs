//! What `export` does to a folder. `tests/python` loads its tables in AIConfigurator.

use crate::util::{Dir, gemm_table};

#[test]
fn a_fuller_table_is_kept_when_it_is_replaced() {
    let dir = Dir::with("all.csv", gemm_table());
    dir.write("few.csv", gemm_table().lines().take(13).map(|line| format!("{line}\n")).collect::<String>());
    dir.ok("train all.csv -o m");
    let folder = "out/data/h200_sxm/gemm/sglang/0.5.10";
    dir.ok("export all.csv --models m --extend m=8192 -o out");
    dir.ok("export all.csv --models m -o out");
    let whole = dir.files(folder);
    assert_eq!(whole.len(), 1);

    dir.ok("export few.csv --models m -o out").says(&["had 24 measured rows, and now has 12"]);
    assert_eq!(dir.files(folder)[".gemm_perf.parquet.replaced-1"], whole["gemm_perf.parquet"]);
    dir.ok("train out -o again").says(&["12 rows"]);
}

#[test]
fn a_table_from_aiconfigurators_layout_keeps_its_folder() {
    let dir = Dir::with("data/h200_sxm/gemm/sglang/0.5.9/gemm_perf.txt", gemm_table());
    dir.ok("train data -o m");
    dir.ok("export data --models m -o out");
    assert!(dir.path("out/data/h200_sxm/gemm/sglang/0.5.9/gemm_perf.parquet").exists());
    assert!(!dir.path("out/data/h200_sxm/gemm/sglang/0.5.10").exists());
}
