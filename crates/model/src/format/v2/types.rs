//! The wire types of format 2's small sections. The names of their fields are the format.

use crate::format::common::{CategoryValue, DecisionTree, SizeRange, Support};
use crate::format::wire::{Wire, wire_enum, wire_struct};
use crate::{domain, interval, listing, metadata};

wire_struct!(Key for kernelcast_features::Key {
    device: String,
    op: String,
    framework: String,
    version: String,
    source: String,
    #[serde(default)]
    deployment: Vec<(String, String)>,
});
wire_struct!(Metadata for metadata::Metadata {
    key: Key,
    summary: String,
    op_names: Vec<String>,
    categories: Vec<CategoryValues>,
    sizes: Vec<SizeRange>,
    aliases: Vec<String>,
    #[serde(default)]
    roles: Roles,
    rows: u64,
    configurations: u64,
    fingerprint: u64,
    noise: Option<f32>,
    cross_validation_errors: Vec<(String, f32)>,
    donors: Vec<(String, f32)>,
});
wire_struct!(Listed for listing::Listed { metadata: Metadata, variants: Vec<Vec<u16>>, table: String, table_bytes: u64 });
wire_struct!(CategoryValues for metadata::CategoryValues {
    column: String,
    values: Vec<CategoryValue>,
    spellings: Spellings,
});
wire_struct!(Spellings for kernelcast_features::names::Spellings {
    ignored_prefix: String,
    synonyms: Vec<(String, String)>,
    #[serde(default)]
    match_case: bool,
});
wire_struct!(Roles for kernelcast_features::Roles {
    columns: Vec<(String, Role)>,
    unit: String,
    may_be_empty: Vec<String>,
});
wire_enum!(Role for kernelcast_features::Role {
    Target, Key, Size, Category, Measurement, Derived, Bookkeeping, LeftOut
});

impl Default for Roles {
    fn default() -> Self {
        Self::encode(&Default::default())
    }
}

wire_struct!(Domain for domain::Domain {
    variants: Vec<Vec<u16>>,
    regimes: Vec<u8>,
    support: Vec<Support>,
    kernels: DecisionTree,
    no_cost: DecisionTree,
    min_rows_to_fill_in: u32,
});

wire_struct!(Calibration for interval::Calibration {
    mean_error_scale: f32,
    factors: Factors,
    measured_factor: f32,
    levels: Vec<LevelFactor>,
    unit_log_distance: f32,
    extrapolation: ExtrapolationWidths,
    other_regime_width: f32,
    hidden_growth_share: f32,
    unseen_value_widths: Vec<f32>,
    tested_distances: Vec<f32>,
    multiplies_distances: bool,
    max_half_width: f32,
    prior_widths: PriorWidths,
    #[serde(default)]
    implied_sizes: Vec<u32>,
});
wire_struct!(ExtrapolationWidths for interval::ExtrapolationWidths {
    local: f32,
    weights: f32,
    off_grid_growth: f32,
    off_grid_distance: f32,
    slowdown: f32,
    larger_batch: f32,
});
wire_struct!(LevelFactor for interval::LevelFactor { level: f64, factor: f32 });
wire_struct!(PriorWidths for interval::PriorWidths {
    unseen_combination: f32,
    unseen_regime: f32,
    past_end: f32,
    off_grid: f32,
    outside_curves: f32,
    single_value: f32,
    max_single_value_distance: f32,
    unscaled: f32,
    unscaled_single_value: f32,
});

/// For scatter, gap, shape and beyond.
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct Factors([f32; 4]);

impl Wire for Factors {
    type Runtime = interval::ByKind<f32>;

    fn encode(runtime: &Self::Runtime) -> Self {
        Self(runtime.to_array())
    }

    fn decode(self) -> Self::Runtime {
        interval::ByKind::from_array(self.0)
    }
}
