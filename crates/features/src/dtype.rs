//! Number formats: their spellings, their sizes, and the peak rate at which they compute.

use crate::expr::{Expr, by_level};

/// Name, bytes for each element, and compute rate as a multiple of bfloat16's.
const DTYPES: [(&str, f64, f64); 16] = [
    ("float32", 4.0, 1.0),
    ("bfloat16", 2.0, 1.0),
    ("fp8", 1.0, 2.0),
    ("fp8_static", 1.0, 2.0),
    ("fp8_ootb", 1.0, 2.0),
    ("fp8_block", 1.0, 2.0),
    ("sq", 1.0, 2.0),
    ("int8", 1.0, 2.0),
    ("int8_wo", 1.0, 1.0),
    ("int4_wo", 0.5, 1.0),
    // Four bits, and a one-byte scale for every sixteen elements.
    ("nvfp4", 0.5625, 4.0),
    ("nvfp4_wo", 0.5625, 1.0),
    ("w4a16_nvfp4", 0.5625, 1.0),
    ("w4afp8", 0.5, 2.0),
    ("w4a8_mxfp4_mxfp8", 0.5, 2.0),
    ("w4a16_mxfp4", 0.5, 1.0),
];

/// The usual name of a lower-case dtype. Older sweeps say `float16` for runs in bfloat16.
pub fn canonical(name: &str) -> &str {
    match name.strip_prefix("torch.").unwrap_or(name) {
        "bf16" | "float16" | "fp16" | "f16" | "half" => "bfloat16",
        "fp8_e4m3" | "fp8_e4m3fn" | "e4m3" | "float8" | "float8_e4m3fn" => "fp8",
        "fp32" | "f32" | "float" => "float32",
        other => other,
    }
}

pub(crate) fn bytes_per_element(column: &str) -> Expr {
    by_level(column, DTYPES.map(|(name, bytes, _)| (name, bytes)), 2.0)
}

pub(crate) fn compute_rate(column: &str) -> Expr {
    by_level(column, DTYPES.map(|(name, _, rate)| (name, rate)), 1.0)
}
