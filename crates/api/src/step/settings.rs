//! The settings of a deployment, as text. Each can be an option, a pair or a column.

use kernelcast_deployment::{DeploymentError, Options};
use kernelcast_features::device::DataSheet;
use kernelcast_sweep::Layout;

pub const SETTINGS: [&str; 13] = [
    "config",
    "device",
    "framework",
    "version",
    "tp",
    "ep",
    "pp",
    "speculative_tokens",
    "accepted_tokens",
    "cuda_graph_tokens",
    "weight_dtype",
    "expert_dtype",
    "kv_cache_dtype",
];

/// What engines and benchmarks call some of them, and some columns of loads and runs.
const ALIASES: [(&str, &[&str]); 13] = [
    ("device", &["gpu", "hardware", "gpu_name", "gpu_type", "system"]),
    ("framework", &["engine"]),
    ("tp", &["tp_size", "tensor_parallel", "tensor_parallel_size"]),
    ("ep", &["ep_size", "moe_ep", "moe_ep_size", "expert_parallel", "expert_parallel_size"]),
    ("pp", &["pp_size", "pipeline_parallel", "pipeline_parallel_size"]),
    ("speculative_tokens", &["num_speculative_tokens", "nextn"]),
    ("kv_cache_dtype", &["kv_dtype"]),
    ("isl", &["input_len"]),
    ("osl", &["output_len"]),
    ("concurrency", &["max_concurrency"]),
    ("request_rate", &["qps"]),
    ("ttft_ms", &["mean_ttft_ms"]),
    ("tpot_ms", &["mean_tpot_ms"]),
];

/// A column's name here, if it has another one elsewhere.
pub fn setting_named(column: &str) -> &str {
    ALIASES.iter().find(|(_, aliases)| aliases.contains(&column)).map_or(column, |(setting, _)| setting)
}

/// `setting` gives the value of one of [`SETTINGS`], and `sheets` replace the built-in data sheets.
pub fn options_of(
    setting: impl Fn(&str) -> Option<String>,
    sheets: &[(String, DataSheet)],
) -> Result<Options, DeploymentError> {
    let number = |option: &'static str, expected: &str, is_valid: fn(&f64) -> bool| {
        let Some(value) = setting(option) else { return Ok(None) };
        let (number, expected) = (value.parse().ok().filter(is_valid), expected.to_owned());
        number.map(Some).ok_or(DeploymentError::BadOption { option, value, expected })
    };
    let count = |option| {
        let count = number(option, "a whole number", |count| count.fract() == 0.0 && *count >= 0.0)?;
        Ok::<_, DeploymentError>(count.map(|count| count as u32))
    };
    let mut options = Options::new(&setting("device").unwrap_or_default());
    options.framework = setting("framework");
    options.version = setting("version");
    options.tp = count("tp")?.unwrap_or(1);
    options.ep = count("ep")?.unwrap_or(1);
    options.pp = count("pp")?.unwrap_or(1);
    options.speculative_tokens = count("speculative_tokens")?.unwrap_or(0);
    options.accepted_tokens = number("accepted_tokens", "a number", |mean| mean.is_finite())?;
    options.cuda_graph_tokens = count("cuda_graph_tokens")?;
    options.weight_dtype = setting("weight_dtype");
    options.expert_dtype = setting("expert_dtype");
    options.kv_cache_dtype = setting("kv_cache_dtype");
    options.set_data_sheet(Layout { sheets: sheets.to_vec(), ..Layout::default() }.sheet(&options.device));
    Ok(options)
}
