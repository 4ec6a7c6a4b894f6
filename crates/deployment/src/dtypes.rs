//! The dtypes of a model's weights and cache, from the many ways in which checkpoints state them.

use crate::error::DeploymentError;
use crate::fields::Fields;
use crate::options::Options;
use kernelcast_features::dtype;
use kernelcast_features::names::{listed, value_key};
use serde_json::Value;

pub(crate) const BFLOAT16: &str = "bfloat16";

#[derive(Clone, Debug)]
pub(crate) struct Dtypes {
    /// Of attention's projections.
    pub attention: String,
    /// Of dense MLPs and shared experts.
    pub dense: String,
    pub experts: String,
    pub cache: String,
}

impl Dtypes {
    /// `fields` hold a `quantization_config`, or the `quantization` of an `hf_quant_config.json`.
    pub fn new(fields: &Fields, options: &Options) -> Result<Self, DeploymentError> {
        let field = if fields.json["quantization"].is_null() { "quantization_config" } else { "quantization" };
        let stated = &fields.json[field];
        let given = |option, value: &Option<String>| value.as_deref().map(|value| known(option, value)).transpose();

        let mut dtypes = match (given("weight_dtype", &options.weight_dtype)?, weights(stated)) {
            (Some(dtype), _) => Self::all(&dtype),
            (None, Some("w4a16_mxfp4")) => Self { experts: "w4a16_mxfp4".to_owned(), ..Self::all(BFLOAT16) },
            (None, Some(dtype)) if skips_attention(stated) => {
                Self { attention: BFLOAT16.to_owned(), ..Self::all(dtype) }
            }
            (None, Some(dtype)) => Self::all(dtype),
            (None, None) => return Err(fields.bad(field, "a known quantisation, or else the option weight_dtype")),
        };
        let has_fp8_cache = ["kv_cache_quant_algo", "kv_cache_scheme"].iter().any(|name| !stated[name].is_null());
        dtypes.cache = given("kv_cache_dtype", &options.kv_cache_dtype)?
            .unwrap_or(if has_fp8_cache { "fp8" } else { BFLOAT16 }.to_owned());
        dtypes.experts = given("expert_dtype", &options.expert_dtype)?.unwrap_or(dtypes.experts);
        Ok(dtypes)
    }

    fn all(dtype: &str) -> Self {
        Self { attention: dtype.to_owned(), dense: dtype.to_owned(), experts: dtype.to_owned(), cache: String::new() }
    }
}

/// Of a dtype that [`Dtypes::new`] gave.
pub(crate) fn bytes(dtype: &str) -> f64 {
    dtype::known().find(|(name, _)| *name == dtype).map_or(2.0, |(_, bytes)| bytes)
}

fn known(option: &'static str, value: &str) -> Result<String, DeploymentError> {
    let key = value_key(option, value);
    if dtype::known().any(|(name, _)| name == key) {
        return Ok(key);
    }
    let names = dtype::known().filter(|(_, bytes)| *bytes <= 2.0).map(|(name, _)| name);
    Err(DeploymentError::BadOption { option, value: value.to_owned(), expected: format!("one of {}", listed(names)) })
}

/// The sweeps' name for the quantisation. Engines run weights that have none in 16 bits.
fn weights(stated: &Value) -> Option<&'static str> {
    if stated.is_null() {
        return Some(BFLOAT16);
    }
    let method = stated["quant_algo"].as_str().or(stated["quant_method"].as_str())?.to_lowercase();
    match (method.as_str(), stated["bits"].as_u64()) {
        ("fp8", _) if stated["weight_block_size"].is_array() => Some("fp8_block"),
        ("fp8" | "fbgemm_fp8", _) => Some("fp8"),
        ("nvfp4", _) => Some("nvfp4"),
        ("mxfp4", _) => Some("w4a16_mxfp4"),
        ("awq" | "gptq", Some(4)) => Some("int4_wo"),
        ("awq" | "gptq", Some(8)) => Some("int8_wo"),
        ("compressed-tensors", _) => compressed_tensors(stated),
        _ => None,
    }
}

fn compressed_tensors(stated: &Value) -> Option<&'static str> {
    let groups: Vec<&Value> = stated["config_groups"].as_object()?.values().collect();
    let [group] = groups[..] else { return None };
    let (weights, quantises_input) = (&group["weights"], !group["input_activations"].is_null());
    match (weights["type"].as_str()?, weights["num_bits"].as_u64()?, quantises_input) {
        ("float", 8, true) if weights["strategy"] == "block" => Some("fp8_block"),
        ("float", 8, true) => Some("fp8"),
        ("float", 4, true) => Some("nvfp4"),
        ("int", 8, true) => Some("sq"),
        ("int", 8, false) => Some("int8_wo"),
        ("int", 4, false) => Some("int4_wo"),
        _ => None,
    }
}

/// Whether the checkpoint leaves attention's projections unquantised.
fn skips_attention(stated: &Value) -> bool {
    let lists = ["modules_to_not_convert", "exclude_modules", "ignore"].map(|name| stated[name].as_array());
    let mut names = lists.into_iter().flatten().flatten().filter_map(Value::as_str);
    names.any(|name| name.contains("self_attn") && !name.contains("norm") && !name.contains("indexer"))
}
