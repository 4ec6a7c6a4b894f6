//! Number formats: their spellings, their sizes, and the peak rate at which they compute.

use crate::expr::{Expr, by_category};

/// Name, bytes for each element, and compute rate as a multiple of bfloat16's.
const DTYPES: [(&str, f64, f64); 22] = [
    ("float64", 8.0, 1.0),
    ("float32", 4.0, 1.0),
    ("tf32", 4.0, 1.0),
    ("bfloat16", 2.0, 1.0),
    ("fp8", 1.0, 2.0),
    ("fp8_e5m2", 1.0, 2.0),
    ("fp8_static", 1.0, 2.0),
    ("fp8_ootb", 1.0, 2.0),
    ("fp8_block", 1.0, 2.0),
    ("sq", 1.0, 2.0),
    ("int8", 1.0, 2.0),
    ("int8_wo", 1.0, 1.0),
    ("int4_wo", 0.5, 1.0),
    ("int4", 0.5, 1.0),
    ("fp4", 0.5, 4.0),
    // Four bits, and a one-byte scale for every thirty-two elements.
    ("mxfp4", 0.53125, 4.0),
    // Four bits, and a one-byte scale for every sixteen elements.
    ("nvfp4", 0.5625, 4.0),
    ("nvfp4_wo", 0.5625, 1.0),
    ("w4a16_nvfp4", 0.5625, 1.0),
    ("w4afp8", 0.5, 2.0),
    ("w4a8_mxfp4_mxfp8", 0.5, 2.0),
    ("w4a16_mxfp4", 0.5, 1.0),
];

/// PyTorch prints its dtypes with this in front.
pub(crate) const IGNORED_PREFIX: &str = "torch.";

/// A name from above, with its other spellings. Older sweeps say `float16` for runs in bfloat16.
pub(crate) const SYNONYMS: [(&str, &str); 3] = [
    ("bfloat16", "bf16 float16 fp16 f16 half"),
    ("fp8", "fp8_e4m3 fp8_e4m3fn e4m3 float8 float8_e4m3fn"),
    ("float32", "fp32 f32 float"),
];

pub(crate) fn is_dtype_column(column: &str) -> bool {
    column.ends_with("dtype") || matches!(column, "gemm_type" | "quant_type")
}

/// The bytes of one element of the dtype in a category. An unknown dtype counts as bfloat16.
pub(crate) fn bytes_per_element(column: &str) -> Expr {
    by_category(column, DTYPES.map(|(name, bytes, _)| (name, bytes)), 2.0)
}

/// How many times faster than bfloat16 the dtype in a category computes.
pub(crate) fn compute_rate(column: &str) -> Expr {
    by_category(column, DTYPES.map(|(name, _, rate)| (name, rate)), 1.0)
}
