//! What release 0.1.0 had in its code, and later formats store in the file.
//!
//! Format-1 files keep their answers only as long as these stay as they are, so none of them refers to
//! today's settings.

use crate::grid::Interpolation;
use crate::interval::{ExtrapolationWidths, PriorWidths};
use kernelcast_features::SizeKind;
use kernelcast_features::names::Spellings;

pub const MIN_ROWS_TO_FILL_IN: u32 = 3;
pub const MAX_EXPONENT: f64 = 12.0;
pub const UNLIMITED_MAGNITUDE: f64 = 1_048_576.0;
pub const TESTED_DISTANCE: f32 = 4.0;
/// `ln(4)`
pub const UNIT_LOG_DISTANCE: f32 = 2.0 * std::f32::consts::LN_2;
pub const MAX_HALF_WIDTH: f32 = 12.0;
pub const UNSEEN_VALUE_WIDTH: f32 = 0.8;
pub const LEVELS: [f64; 9] = [0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999];

pub const INTERPOLATION: Interpolation =
    Interpolation { max_corners: 16, nugget_range: 0.3, nugget_range_outside: 0.2, correlation_across_tiles: 0.7 };

pub const EXTRAPOLATION: ExtrapolationWidths = ExtrapolationWidths {
    local: 1.0,
    weights: 0.0,
    off_grid_growth: 0.0,
    off_grid_distance: 0.0,
    slowdown: 0.0,
    larger_batch: 0.0,
};

pub const PRIOR_WIDTHS: PriorWidths = PriorWidths {
    unseen_combination: 0.35,
    unseen_regime: 1.1,
    past_end: 0.02,
    off_grid: 0.08,
    outside_curves: 0.0,
    single_value: 0.3,
    max_single_value_distance: f32::MAX,
    unscaled: 0.3,
    unscaled_single_value: 1.0,
};

pub fn spellings(column: &str) -> Spellings {
    const SYNONYMS: [(&str, &str); 3] = [
        ("bfloat16", "bf16 float16 fp16 f16 half"),
        ("fp8", "fp8_e4m3 fp8_e4m3fn e4m3 float8 float8_e4m3fn"),
        ("float32", "fp32 f32 float"),
    ];
    let mut spellings = Spellings::default();
    if column.ends_with("dtype") || matches!(column, "gemm_type" | "quant_type") {
        spellings.ignored_prefix = "torch.".to_owned();
        spellings.synonyms = SYNONYMS.map(|(key, others)| (key.to_owned(), others.to_owned())).into();
    }
    spellings
}

/// The release went by these names.
pub fn size_kind(column: &str) -> SizeKind {
    match column {
        "batch_size" => SizeKind::Batch,
        "isl" | "step" => SizeKind::Length,
        "num_heads" => SizeKind::Heads,
        "num_gpus" | "moe_ep_size" | "moe_tp_size" => SizeKind::Gpus,
        _ => SizeKind::Shape,
    }
}
