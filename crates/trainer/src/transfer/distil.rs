//! Distillation: an ordinary model that is fitted to pseudo-labels. It then needs no donor to answer,
//! and is as fast as any other.

use crate::error::TrainError;
use crate::pipeline;
use crate::residual_models::Effort;
use crate::trainer::Trainer;
use kernelcast_model::grid::KnotKind;
use kernelcast_model::interval::ByKind;
use kernelcast_model::{KernelModel, Support};
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::mean;

/// The log half-width to add where only donors measured the categories.
const DONOR_CATEGORY_WIDTH: f64 = 0.3;
/// A distilled model's knots hold whole half-widths, so its gap and shape factors are small.
const FACTORS: ByKind<f32> = ByKind { scatter: 1.0, gap: 0.3, shape: 0.5, beyond: 1.0 };
/// A measured row's half-width, as a share of its neighbours'.
const MEASURED_FACTOR: f32 = 0.3;

/// Fits the support set. `half_widths` are those of its configurations' 90% intervals.
pub(super) fn distil(trainer: &Trainer, support: &Sweep, half_widths: &[f64]) -> Result<KernelModel, TrainError> {
    /// A log magnitude below any size's.
    const BEFORE_ALL_SIZES: f32 = -100.0;
    let mut model = pipeline::fit(trainer, support, Effort::Distilled)?.model;
    // Errors against pseudo-labels mean nothing, so the knots are to hold the half-widths themselves.
    model.calibration.mean_error_scale = mean(half_widths.iter().copied()) as f32;
    model.calibration.factors = FACTORS;
    model.calibration.measured_factor = MEASURED_FACTOR;
    // The device's own few rows form no curves. So distance is from their ranges, and from the ends of
    // the donors' curves, past which no device was measured.
    model.grid.gridded = false;
    for curve in &mut model.grid.curves {
        curve.log_first = BEFORE_ALL_SIZES;
    }
    Ok(model)
}

/// Marks the pseudo-labels' knots as filled, and gives every knot that leans on donors its half-width.
/// The last two arguments have an entry for each configuration that the model was fitted to.
pub(super) fn mark_pseudo_labels(model: &mut KernelModel, is_measured: &[bool], half_widths: &[f64]) {
    let scatter_factor = model.calibration.factors.scatter.max(0.1);
    let mut rows_passed = 0;
    for (variant, &support) in model.domain.support.iter().enumerate() {
        let (knots, first_row) = (model.grid.first_knot(variant)..model.grid.first_knot(variant + 1), rows_passed);
        let extra_width = if support == Support::Donors { DONOR_CATEGORY_WIDTH } else { 0.0 };
        for knot in &mut model.grid.knots[knots] {
            // Knots are in the rows' order, so a filled knot takes the width of the row before it.
            rows_passed += usize::from(knot.kind != KnotKind::Filled);
            let row = rows_passed.saturating_sub(1).max(first_row);
            if !is_measured[row] {
                knot.kind = KnotKind::Filled;
            }
            if support != Support::Own {
                knot.error_scale = half_widths[row].hypot(extra_width) as f32 / scatter_factor;
            }
        }
    }
}
