//! The settings of a deployment, as text. Each can be an option, a pair or a column.

use kernelcast_deployment::{DeploymentError, Options};
use kernelcast_features::device::DataSheet;
use kernelcast_features::step::settings::{self, LLM};
use kernelcast_sweep::TableLayout;
use std::path::Path;

pub const SETTINGS: [&str; 14] = [
    "config",
    LLM,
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

/// The value of each of [`SETTINGS`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SettingValues(pub [Option<String>; SETTINGS.len()]);

impl SettingValues {
    pub fn get(&self, setting: &str) -> Option<&str> {
        self.0[SETTINGS.iter().position(|known| *known == setting)?].as_deref()
    }

    pub fn set(&mut self, setting: &str, value: impl ToString) {
        if let Some(index) = SETTINGS.iter().position(|known| *known == setting) {
            self.0[index] = Some(value.to_string());
        }
    }
}

/// What benchmarks call the settings that no step model keeps, and some columns of loads and runs.
const ALIASES: [(&str, &[&str]); 8] = [
    ("device", &["gpu", "hardware", "gpu_name", "gpu_type", "system"]),
    ("framework", &["engine"]),
    ("isl", &["input_len"]),
    ("osl", &["output_len"]),
    ("concurrency", &["max_concurrency"]),
    ("request_rate", &["qps"]),
    ("ttft_ms", &["mean_ttft_ms"]),
    ("tpot_ms", &["mean_tpot_ms"]),
];

/// A column's name here, if it has another one elsewhere.
pub fn setting_named(column: &str) -> &str {
    let alias = ALIASES.iter().find(|(_, aliases)| aliases.contains(&column)).map(|(setting, _)| *setting);
    // Beside a config, a column such as `model` is only a label.
    alias.or(settings::named(column).filter(|name| *name != LLM && SETTINGS.contains(name))).unwrap_or(column)
}

/// The name of a config's file, or of its folder if the file has the usual one.
pub fn llm_of_config(config: &str) -> String {
    let path = std::path::absolute(config).unwrap_or_default();
    let named = if path.ends_with("config.json") { path.parent() } else { Some(&*path) };
    // Hugging Face's cache has `models--ORG--NAME/snapshots/HASH`.
    let in_cache = named.and_then(Path::parent).filter(|folder| folder.ends_with("snapshots")).and_then(Path::parent);
    let name = in_cache.or(named).and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    let name = if in_cache.is_some() { name.rsplit("--").next().unwrap_or(&name) } else { &name };
    name.strip_suffix(".json").unwrap_or(name).to_owned()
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
    options.set_data_sheet(TableLayout { sheets: sheets.to_vec(), ..TableLayout::default() }.sheet(&options.device));
    Ok(options)
}

#[test]
fn a_config_names_its_llm() {
    for config in [
        "a/Qwen3-32B.json",
        "a/Qwen3-32B/",
        "a/Qwen3-32B/config.json",
        "models--Qwen--Qwen3-32B/snapshots/92/config.json",
    ] {
        assert_eq!(llm_of_config(config), "Qwen3-32B", "{config}");
    }
}
