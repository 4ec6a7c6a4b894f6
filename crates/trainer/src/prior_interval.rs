//! The parts of an interval that come from the settings and from the fit itself, before any cross-validation.

use crate::dataset::Dataset;
use crate::featuriser::{FeatureRow, Featuriser};
use crate::params::{LEVEL, PRIOR_LEVEL_FACTORS, PriorWidthParams, Provenance, TrainParams};
use crate::random::{Stream, sample};
use kernelcast_model::interval::{Calibration, LevelFactor};
use kernelcast_model::{EncodedCategories, MeanFunction};
use kernelcast_sweep::stats::{quantile, shrunk};

/// Its factors are 0. `rows` are those of `data`, under `mean`.
pub(crate) fn uncalibrated(
    params: &TrainParams,
    provenance: Provenance,
    mean: &MeanFunction,
    data: &Dataset,
    rows: &[FeatureRow],
    mean_error_scale: f32,
) -> Calibration {
    let errors = rows.iter().enumerate().map(|(index, row)| (data.log_ms(index) - f64::from(row.log_formula)).abs());
    // On a handful of rows, the formula's own errors flatter it.
    let formula_error =
        (quantile(errors, LEVEL) as f32).max(params.calibration.prior_scatter as f32 * mean_error_scale);
    let sampled = sample(&mut params.rng(Stream::CalibrationRows), rows.len(), params.prior_widths.sampled_rows);
    let unseen_value_width = |category| unseen_value_width(&params.prior_widths, mean, data, rows, &sampled, category);
    Calibration {
        mean_error_scale,
        factors: [0.0; 4],
        measured_factor: 0.0,
        levels: PRIOR_LEVEL_FACTORS.map(|(level, factor)| LevelFactor { level, factor: factor as f32 }).into(),
        unit_log_distance: params.cross_validation.distance.ln(),
        extrapolation: params.extrapolation.for_model(formula_error),
        other_regime_width: params.extrapolation.other_regime * formula_error,
        hidden_growth_share: params.prior_widths.hidden_growth_share(provenance),
        unseen_value_widths: (0..data.categories.len()).map(unseen_value_width).collect(),
        tested_distances: vec![1.0; mean.workload.sizes.len()],
        multiplies_distances: true,
        max_half_width: params.calibration.max_half_width,
        prior_widths: params.prior_widths.for_model(),
    }
}

/// Goes by how far the `sampled` rows' predictions move if their value of the category is taken for an unseen one.
fn unseen_value_width(
    params: &PriorWidthParams,
    mean: &MeanFunction,
    data: &Dataset,
    rows: &[FeatureRow],
    sampled: &[usize],
    category: usize,
) -> f32 {
    let values = data.categories[category].values.len();
    if values < params.min_values {
        return params.unseen_value as f32;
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
    shrunk(variance, other_values, params.unseen_value.powi(2), params.unseen_value_samples).sqrt() as f32
}
