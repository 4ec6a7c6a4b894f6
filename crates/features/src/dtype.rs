//! Number formats: their spellings, their sizes, and the peak rate at which they compute.

use crate::expr::{Expr, by_category};
use Peak::{Bfloat16, Fp4, Fp8, Int8};

/// The kinds of arithmetic unit, each with a peak rate of its own. Model files hold their codes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Peak {
    Bfloat16 = 1,
    Fp8 = 2,
    Int8 = 3,
    Fp4 = 4,
}

impl Peak {
    pub fn code(self) -> f64 {
        f64::from(self as u8)
    }

    pub(crate) fn of_code(code: f64) -> Self {
        [Self::Fp4, Self::Int8, Self::Fp8].into_iter().find(|peak| code >= peak.code()).unwrap_or(Self::Bfloat16)
    }
}

/// Name, bytes for each element, and the units that compute in it.
const DTYPES: [(&str, f64, Peak); 28] = [
    ("float64", 8.0, Bfloat16),
    ("int64", 8.0, Bfloat16),
    ("uint64", 8.0, Bfloat16),
    ("float32", 4.0, Bfloat16),
    ("int32", 4.0, Bfloat16),
    ("uint32", 4.0, Bfloat16),
    ("tf32", 4.0, Bfloat16),
    ("bfloat16", 2.0, Bfloat16),
    ("fp8", 1.0, Fp8),
    ("fp8_e5m2", 1.0, Fp8),
    ("fp8_static", 1.0, Fp8),
    ("fp8_ootb", 1.0, Fp8),
    ("fp8_block", 1.0, Fp8),
    ("mxfp8", 1.03125, Fp8),
    ("sq", 1.0, Int8),
    ("int8", 1.0, Int8),
    ("uint8", 1.0, Int8),
    ("int8_wo", 1.0, Bfloat16),
    ("int4_wo", 0.5, Bfloat16),
    ("int4", 0.5, Bfloat16),
    ("fp4", 0.5, Fp4),
    // Four bits, and a one-byte scale for every thirty-two elements.
    ("mxfp4", 0.53125, Fp4),
    // Four bits, and a one-byte scale for every sixteen elements.
    ("nvfp4", 0.5625, Fp4),
    ("nvfp4_wo", 0.5625, Bfloat16),
    ("w4a16_nvfp4", 0.5625, Bfloat16),
    ("w4afp8", 0.5, Fp8),
    ("w4a8_mxfp4_mxfp8", 0.5, Fp8),
    ("w4a16_mxfp4", 0.5, Bfloat16),
];

/// PyTorch prints its dtypes with this in front.
pub(crate) const IGNORED_PREFIX: &str = "torch.";

/// A name from above, with its other spellings. Older sweeps say `float16` for runs in bfloat16.
pub(crate) const SYNONYMS: [(&str, &str); 3] = [
    ("bfloat16", "bf16 float16 fp16 f16 half"),
    ("fp8", "fp8_e4m3 fp8_e4m3fn e4m3 float8 float8_e4m3fn"),
    ("float32", "fp32 f32 float"),
];

/// For a table that measured both.
pub(crate) const SIXTEEN_BITS_APART: [(&str, &str); 2] = [("bfloat16", "bf16"), ("float16", "fp16 f16 half")];

/// Each dtype's name, and the bytes of one element.
pub fn known() -> impl Iterator<Item = (&'static str, f64)> {
    DTYPES.into_iter().map(|(name, bytes, _)| (name, bytes))
}

/// The bytes of one element of a known dtype, and the units that compute in it.
pub fn find(name: &str) -> Option<(f64, Peak)> {
    DTYPES.into_iter().find(|(known, ..)| *known == name).map(|(_, bytes, peak)| (bytes, peak))
}

pub fn is_dtype_column(column: &str) -> bool {
    column.ends_with("dtype") || matches!(column, "gemm_type" | "quant_type")
}

/// A table or a query may use this name for an op's only dtype.
pub const PLAIN_COLUMN: &str = "dtype";

/// The one dtype among these categories, if they have just one.
pub fn only_column<'a>(categories: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut dtypes = categories.filter(|column| is_dtype_column(column));
    dtypes.next().filter(|_| dtypes.next().is_none())
}

/// The bytes of one element of the dtype in a category. An unknown dtype counts as bfloat16.
pub(crate) fn bytes_per_element(column: &str) -> Expr {
    by_category(column, DTYPES.map(|(name, bytes, _)| (name, bytes)), 2.0)
}

/// The code of the peak at which the dtype in a category computes.
pub(crate) fn peak_of(column: &str) -> Expr {
    by_category(column, DTYPES.map(|(name, _, peak)| (name, peak.code())), Bfloat16.code())
}

impl From<Peak> for Expr {
    fn from(peak: Peak) -> Self {
        peak.code().into()
    }
}
