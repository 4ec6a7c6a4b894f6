//! Where AISimulate and AIConfigurator 0.12.0 look for a table, and how they want it spelled.

use super::aiconfigurator::Place;
use kernelcast_features::device::{self, DataSheet};
use kernelcast_features::names::{fold, value_key, words};
use kernelcast_features::{CategoryValue, Key};
use std::path::{Path, PathBuf};
use thiserror::Error;

/// An op's name or the start of it, its family, and its kind of table. An empty kind is the op's name.
const TABLES: [(&str, &str, &str); 34] = [
    ("gemm", "gemm", ""),
    ("attention_prefill", "attention", "context_attention"),
    ("attention_decode", "attention", "generation_attention"),
    ("encoder_attention", "encoder_attention", ""),
    ("mla_prefill", "mla", "context_mla"),
    ("vllm_mla_prefill", "mla", "context_mla"),
    ("mla_decode", "mla", "generation_mla"),
    ("wideep_mla_prefill", "mla", "wideep_context_mla"),
    ("wideep_mla_decode", "mla", "wideep_generation_mla"),
    ("mla_module_prefill", "mla", "mla_context_module"),
    ("mla_module_decode", "mla", "mla_generation_module"),
    ("mla_gen_*", "mla_bmm", "mla_bmm"),
    ("dsa_prefill*", "sparse_attention", "dsa_context_module"),
    ("dsa_decode*", "sparse_attention", "dsa_generation_module"),
    ("dsv4_megamoe_module", "moe", ""),
    ("dsv4_*", "sparse_attention", ""),
    ("glm5_*", "sparse_attention", ""),
    ("msa_*", "msa", ""),
    ("moe", "moe", ""),
    ("deepep_moe_prefill", "moe", "wideep_context_moe"),
    ("deepep_moe_decode", "moe", "wideep_generation_moe"),
    ("nccl", "comm", ""),
    ("custom_all_reduce", "comm", "custom_allreduce"),
    ("alltoall_*", "comm", "trtllm_alltoall"),
    ("compute_scale", "quantize", "computescale"),
    ("scale_matrix", "quantize", ""),
    ("gdn", "linear_attention", ""),
    ("mamba2", "linear_attention", ""),
    ("kda", "kda", ""),
    ("pre", "mhc", "mhc_module"),
    ("post", "mhc", "mhc_module"),
    ("fused_post_pre", "mhc", "mhc_module"),
    ("expand", "mhc", "mhc_module"),
    ("contract", "mhc", "mhc_module"),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Destination {
    pub system: String,
    /// The folder's version, if it is a table of NCCL's own.
    pub nccl_version: Option<String>,
    /// Below the systems folder.
    pub path: PathBuf,
    /// Of rows that the loader takes for one, most tables keep the first.
    pub last_row_wins: bool,
}

/// Why a sweep has no table.
#[derive(Debug, Error, PartialEq)]
pub enum NoDestination {
    #[error("AIConfigurator has no table of plain latencies for op {0}")]
    UnknownOp(String),
    #[error("its {column} `{value}` cannot name a folder, which AIConfigurator needs")]
    BadFolderName { column: &'static str, value: String },
}

const NCCL: &str = "nccl";

/// Where a sweep's rows go, or why they can go nowhere. `kernels` are its values of `kernel_source`, and
/// `source` is its file. AIConfigurator goes by folders, not by a table's cells, so a table from its layout keeps its place.
pub fn destination(key: &Key, kernels: &[CategoryValue], source: &Path) -> Result<Destination, NoDestination> {
    let matches =
        |pattern: &str| pattern.strip_suffix('*').map_or(pattern == key.op, |start| key.op.starts_with(start));
    let (_, family, kind) =
        TABLES.iter().find(|(pattern, ..)| matches(pattern)).ok_or_else(|| NoDestination::UnknownOp(key.op.clone()))?;
    let collectives =
        (key.op == NCCL).then(|| if kernels.iter().any(|kernel| kernel.key == "oneccl") { "oneccl" } else { "nccl" });
    let kind = collectives.unwrap_or(if kind.is_empty() { &key.op } else { kind });
    let backend = collectives.map_or_else(|| fold(&key.framework), str::to_owned);
    let system =
        device::find(&key.device).map_or_else(|| words(&key.device).join("_"), |known| known.system.to_owned());
    let by_rows = Place { family, backend: &backend, version: &key.version, kind };
    let Place { family, backend, version, kind } =
        Place::of(source).filter(|place| place.family == *family).unwrap_or(by_rows);
    for (column, part) in [("device", system.as_str()), ("framework", backend), ("version", version), ("op_name", kind)]
    {
        if part.is_empty() || part.starts_with('.') || !part.chars().all(|c| c.is_alphanumeric() || "._-+".contains(c))
        {
            return Err(NoDestination::BadFolderName { column, value: part.to_owned() });
        }
    }
    Ok(Destination {
        path: ["data", &system, family, backend, version, &format!("{kind}_perf.parquet")].iter().collect(),
        nccl_version: (backend == NCCL).then(|| version.to_owned()),
        last_row_wins: kind.starts_with("dsa_") || kind.starts_with("msa_"),
        system,
    })
}

/// A category's value as the loader knows it.
pub fn spelling(column: &str, value: &str) -> String {
    match value_key(column, value) {
        key if key == fold(value) && !column.contains("type") => value.to_owned(),
        key if key == "bfloat16" && column == "nccl_dtype" => "half".to_owned(),
        _ if value == "fp8_e4m3" => value.to_owned(),
        key => key,
    }
}

/// Just enough to let AIConfigurator load a system's tables.
pub fn system_file(system: &str, sheet: &DataSheet, nccl_version: Option<&str>) -> String {
    let [bfloat16, fp8, int8, fp4] = sheet.peak_flops_per_s;
    let architecture = device::find(system)
        .and_then(|known| known.sm_version)
        .map(|version| format!("  sm_version: {version}\n"))
        .unwrap_or_default();
    format!(
        "# Written by kernelcast: enough to look up latencies. To plan a deployment,
# put AIConfigurator's own {system}.yaml here instead.
data_dir: data/{system}
gpu:
  mem_bw: {:.0}
  bfloat16_tc_flops: {bfloat16:.0}
  fp8_tc_flops: {fp8:.0}
  int8_tc_flops: {int8:.0}
  fp4_tc_flops: {fp4:.0}
{architecture}node:
  num_gpus_per_node: {gpus:.0}
  intra_node_bw: {link:.0}
  inter_node_bw: {:.0}
misc:
  nccl_version: '{}'
",
        sheet.memory_bytes_per_s,
        sheet.network_bytes_per_s,
        nccl_version.unwrap_or("none"),
        gpus = sheet.gpus_per_node,
        link = sheet.link_bytes_per_s,
    )
}

#[test]
fn paths_follow_the_layout_and_never_leave_it() {
    let key = |device: &str, op: &str, version: &str| Key {
        device: device.into(),
        op: op.into(),
        framework: "SGLang".into(),
        version: version.into(),
        ..Key::default()
    };
    let path = |key: Key| destination(&key, &[], Path::new("t.csv")).map(|destination| destination.path);
    assert_eq!(
        path(key("NVIDIA H200", "dsa_decode_skip_indexer", "1")),
        Ok("data/h200_sxm/sparse_attention/sglang/1/dsa_generation_module_perf.parquet".into())
    );
    assert_eq!(path(key("../My GPU", "nccl", "2.23")), Ok("data/my_gpu/comm/nccl/2.23/nccl_perf.parquet".into()));
    assert!(path(key("H200", "gemm", "../..")).is_err() && path(key("H200", "msa_/../x", "1")).is_err());
    assert_eq!(
        [spelling("mla_dtype", "float16"), spelling("nccl_dtype", "BF16"), spelling("model", "A/B")],
        ["bfloat16", "half", "A/B"]
    );
}
