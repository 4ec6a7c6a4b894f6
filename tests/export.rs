//! What `export` does to a folder. `tests/python` loads its tables in AIConfigurator.

use crate::util::{Dir, gemm_table};

#[test]
fn a_table_from_aiconfigurators_layout_keeps_its_folder() {
    let dir = Dir::with("data/h200_sxm/gemm/sglang/0.5.9/gemm_perf.txt", gemm_table());
    dir.ok("train data -o m");
    dir.ok("export data --models m -o out");
    assert!(dir.path("out/data/h200_sxm/gemm/sglang/0.5.9/gemm_perf.parquet").exists());
    assert!(!dir.path("out/data/h200_sxm/gemm/sglang/0.5.10").exists());
}
