//! The parts of an interval that come from the settings and from the fit itself, before any cross-validation.

use crate::dataset::Dataset;
use crate::featuriser::{FeatureRow, Featuriser};
use crate::formula::priors::Provenance;
use crate::generic::Ensemble;
use crate::params::{LEVEL, PRIOR_LEVEL_FACTORS, TrainParams};
use crate::random::{Stream, sample};
use crate::splits::BEYOND_DISTANCE;
use kernelcast_model::interval::{ByKind, Calibration, ExtrapolationWidths, LevelFactor, PriorWidths};
use kernelcast_model::{EncodedCategories, MeanFunction};
use kernelcast_sweep::stats::{quantile, shrunk};

/// Keeps both ends of an interval within an `f32`.
pub(crate) const MAX_HALF_WIDTH: f32 = 12.0;
/// A category's value that no row had may be twice as fast or as slow.
const UNSEEN_VALUE_WIDTH: f64 = 0.8;
/// That counts as this many values, beside how much the category's measured values differ.
const UNSEEN_VALUE_SAMPLES: f64 = 0.3;
/// Fewer values say too little of the next, and keep the prior.
const MIN_VALUES: usize = 4;
/// Their differences are worked out at this many rows.
const SAMPLED_ROWS: usize = 300;

/// Log half-widths at 90% for what no fold can test. They are judgements. Tests hold `unseen_regime`,
/// `outside_curves` and `single_value` to 85% coverage on real rows.
const PRIOR_WIDTHS: PriorWidths = PriorWidths {
    unseen_combination: 0.35,
    unseen_regime: 0.6,
    past_end: 0.0,
    off_grid: 0.0,
    outside_curves: 0.15,
    single_value: 0.2,
    max_single_value_distance: 1.4,
    unscaled: 0.3,
    // Such a size may well scale the latency in proportion.
    unscaled_single_value: 1.0,
};

/// Its factors are 0. `rows` are those of `data`, under `mean`.
pub(crate) fn uncalibrated(
    params: &TrainParams,
    provenance: Provenance,
    ensemble: &Ensemble,
    mean: &MeanFunction,
    data: &Dataset,
    rows: &[FeatureRow],
    mean_error_scale: f32,
) -> Calibration {
    let errors = rows.iter().enumerate().map(|(index, row)| (data.log_ms(index) - f64::from(row.log_formula)).abs());
    // On a handful of rows, the formula's own errors flatter it.
    let formula_error =
        (quantile(errors, LEVEL) as f32).max(params.calibration.prior_scatter as f32 * mean_error_scale);
    let sampled = sample(&mut params.rng(Stream::CalibrationRows), rows.len(), SAMPLED_ROWS);
    let unseen_value_width = |category| unseen_value_width(mean, data, rows, &sampled, category);
    let widths = &params.extrapolation;
    Calibration {
        mean_error_scale,
        factors: ByKind::default(),
        measured_factor: 0.0,
        levels: PRIOR_LEVEL_FACTORS.map(|(level, factor)| LevelFactor { level, factor: factor as f32 }).into(),
        unit_log_distance: BEYOND_DISTANCE.ln() as f32,
        extrapolation: ExtrapolationWidths {
            local: 0.0,
            weights: widths.weights,
            off_grid_growth: widths.off_grid_growth * formula_error,
            off_grid_distance: widths.off_grid_distance,
            slowdown: if provenance == Provenance::Generic { 0.0 } else { widths.slowdown },
            larger_batch: if provenance == Provenance::Generic {
                widths.generic_larger_batch
            } else {
                widths.larger_batch
            },
        },
        other_regime_width: widths.other_regime * formula_error,
        hidden_growth_share: match provenance {
            Provenance::Corpus => widths.hidden_growth,
            Provenance::Unchecked => widths.unchecked_hidden_growth,
            Provenance::Generic if ensemble.is_flat => widths.flat_hidden_growth,
            Provenance::Generic => widths.generic_hidden_growth,
        },
        unseen_value_widths: (0..data.categories.len()).map(unseen_value_width).collect(),
        tested_distances: vec![1.0; mean.workload.sizes.len()],
        multiplies_distances: true,
        max_half_width: MAX_HALF_WIDTH,
        prior_widths: PRIOR_WIDTHS,
        implied_sizes: ensemble.implied_sizes.clone(),
    }
}

/// Goes by how far the `sampled` rows' predictions move if their value of the category is taken for an unseen one.
fn unseen_value_width(
    mean: &MeanFunction,
    data: &Dataset,
    rows: &[FeatureRow],
    sampled: &[usize],
    category: usize,
) -> f32 {
    let values = data.categories[category].values.len();
    if values < MIN_VALUES {
        return UNSEEN_VALUE_WIDTH as f32;
    }
    let mut unseen: Vec<EncodedCategories> = data.variants.clone();
    for variant in &mut unseen {
        (variant.codes[category], variant.variant) = (None, None);
    }
    let featuriser = Featuriser::new(mean, &unseen);
    let log_ms = |row: &FeatureRow| f64::from(row.log_formula + row.residuals.blend(mean.residual.tree_weight));
    let shift =
        |&row: &usize| log_ms(&featuriser.row(data.points.variant(row), data.points.sizes(row))) - log_ms(&rows[row]);
    let other_values = (values - 1) as f64;
    // A new value differs from the mean of `n` by more than they do, since each pulled that mean toward itself.
    let variance = quantile(sampled.iter().map(|row| shift(row).powi(2)), LEVEL) * (other_values + 2.0) / other_values;
    shrunk(variance, other_values, UNSEEN_VALUE_WIDTH.powi(2), UNSEEN_VALUE_SAMPLES).sqrt() as f32
}
