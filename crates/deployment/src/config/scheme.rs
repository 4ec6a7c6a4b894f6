//! How one matrix is quantised, from the words that each quantiser has for it.

use kernelcast_features::dtype;
use kernelcast_features::names::value_key;
use serde_json::Value;

pub const BFLOAT16: &str = "bfloat16";
pub const FP8: &str = "fp8";
/// fp8 whose activations' scale is in the checkpoint, so that no kernel has to find it.
pub const FP8_STATIC: &str = "fp8_static";
/// MXFP4 weights with 16-bit activations, and with 8-bit ones.
pub const MXFP4: &str = "w4a16_mxfp4";
pub const MXFP4_MXFP8: &str = "w4a8_mxfp4_mxfp8";

const USUAL_GROUP: f64 = 128.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scheme {
    /// As the sweeps name it.
    pub dtype: &'static str,
    /// For each weight, with its share of the scales.
    pub bytes: f64,
    /// The side of the square of weights that share a scale, or 1. No GPU can hold a part of one.
    pub block: u64,
}

impl Scheme {
    pub const UNQUANTISED: Self = Self { dtype: BFLOAT16, bytes: 2.0, block: 1 };

    /// A dtype in any spelling, with its usual scales.
    pub fn named(name: &str) -> Option<Self> {
        let key = value_key("dtype", name);
        let (dtype, bytes) = dtype::known().find(|(known, _)| *known == key)?;
        Some(match dtype {
            "fp8_block" => Self::fp8_blocks(128),
            "int4_wo" | "int4" | "w4afp8" => Self { dtype, bytes: bytes + 2.0 / USUAL_GROUP, block: 1 },
            MXFP4 | MXFP4_MXFP8 => Self { dtype, bytes: bytes + 1.0 / 32.0, block: 1 },
            _ => Self { dtype, bytes, block: 1 },
        })
    }

    /// From a `quant_algo` of NVIDIA's Model Optimizer.
    pub fn of_algorithm(algorithm: &str) -> Option<Self> {
        Self::named(match algorithm.to_uppercase().as_str() {
            "FP8" => FP8_STATIC,
            "FP8_PER_CHANNEL_PER_TOKEN" => FP8,
            "FP8_BLOCK_SCALES" | "FP8_PB_WO" => "fp8_block",
            "MXFP8" => "mxfp8",
            "NVFP4" | "NVFP4_AWQ" => "nvfp4",
            "W4A16_NVFP4" => "w4a16_nvfp4",
            "W4A16_MXFP4" => MXFP4,
            "W4A8_MXFP4_MXFP8" | "W4A8_MXFP4_FP8" => MXFP4_MXFP8,
            "W4A16" | "W4A16_AWQ" | "W4A16_GPTQ" => "int4_wo",
            "W4A8_AWQ" => "w4afp8",
            "W8A16" => "int8_wo",
            "W8A8_SQ_PER_CHANNEL" => "sq",
            _ => return None,
        })
    }

    /// From a `quantization_config` whose `quant_method` holds for all its matrices.
    pub fn of_method(stated: &Value) -> Option<Self> {
        match stated["quant_method"].as_str()?.to_lowercase().as_str() {
            "fp8" if stated["weight_block_size"].is_array() => Self::of_block_size(&stated["weight_block_size"]),
            "fp8" if stated["activation_scheme"] == "static" => Self::named(FP8_STATIC),
            "fp8" | "fbgemm_fp8" => Self::named(FP8),
            "awq" | "gptq" => {
                let has_zero_points = stated["zero_point"] == true || stated["sym"] == false;
                Self::integers(stated["bits"].as_u64()?, &stated["group_size"], has_zero_points)
            }
            _ => None,
        }
    }

    /// From one of the `config_groups` of compressed-tensors.
    pub fn of_group(group: &Value) -> Option<Self> {
        let (weights, inputs) = (&group["weights"], &group["input_activations"]);
        let has_groups_of_32 = weights["group_size"] == 32;
        match (weights["type"].as_str()?, weights["num_bits"].as_u64()?, inputs["num_bits"].as_u64()) {
            ("float", 8, _) if weights["strategy"] == "block" => Self::of_block_size(&weights["block_structure"]),
            ("float", 8, Some(8)) if has_groups_of_32 => Self::named("mxfp8"),
            ("float", 8, Some(8)) => Self::named(if inputs["dynamic"] == true { FP8 } else { FP8_STATIC }),
            // Engines run 8-bit weights with 16-bit activations in one kernel, be they floats or integers.
            ("float", 8, None) => Self::named("int8_wo"),
            ("float", 4, None) => Self::named(if has_groups_of_32 { MXFP4 } else { "w4a16_nvfp4" }),
            ("float", 4, Some(_)) => Self::named(if has_groups_of_32 { MXFP4_MXFP8 } else { "nvfp4" }),
            ("int", 8, Some(8)) => Self::named("sq"),
            ("int", 4, Some(8)) => Self::named("w4afp8"),
            ("int", bits, None) => Self::integers(bits, &weights["group_size"], weights["symmetric"] == false),
            _ => None,
        }
    }

    fn of_block_size(sides: &Value) -> Option<Self> {
        sides[0].as_u64().filter(|side| (1..=4096).contains(side)).map(Self::fp8_blocks)
    }

    fn fp8_blocks(side: u64) -> Self {
        Self { dtype: "fp8_block", bytes: 1.0 + 4.0 / (side * side) as f64, block: side }
    }

    /// Each group of weights has a 16-bit scale. A group size of -1 means one for each row, which weighs nothing.
    fn integers(bits: u64, group_size: &Value, has_zero_points: bool) -> Option<Self> {
        let (dtype, weight_bytes) = match bits {
            4 => ("int4_wo", 0.5),
            8 => ("int8_wo", 1.0),
            _ => return None,
        };
        let group_bytes = if has_zero_points { 2.0 + weight_bytes } else { 2.0 };
        let group = group_size.as_f64().filter(|&size| size >= 1.0).unwrap_or(f64::INFINITY);
        Some(Self { dtype, bytes: weight_bytes + group_bytes / group, block: 1 })
    }
}
