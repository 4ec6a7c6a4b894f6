//! The ordinary model that is fitted to stand-in rows.

use crate::calibrate::USUAL_LEVEL_FACTORS;
use crate::error::TrainError;
use crate::fit::{Effort, Learnt};
use kernelcast_predictor::parts::{Calibration, Evidence, Model, Support};
use kernelcast_sweep::Sweep;
use std::sync::atomic::AtomicBool;

/// The log half-width to add where only donors have measured the categories.
const DONORS_ONLY: f64 = 0.3;

/// An ordinary fit to the stand-in rows, whose knots' spreads are to be half-widths themselves.
pub(super) fn student(ground: &Sweep, typical_width: f64, stop: &AtomicBool) -> Result<Model, TrainError> {
    let mut model = Learnt::new(ground, Effort::Quick, stop)?.into_model();
    let level_factors = USUAL_LEVEL_FACTORS.map(|factor| factor as f32);
    model.calibration = Calibration {
        typical_spread: typical_width as f32,
        factors: [1.0, 0.3, 0.5, 1.0],
        measured: 0.3,
        level_factors,
    };
    // The device's own few rows form no curves. So distance is from their ranges, and from the ends of
    // the donors' curves, past which no device was measured.
    model.surface.gridded = false;
    for curve in &mut model.surface.curves {
        (curve.log_first, curve.outside) = (-100.0, 0.0);
    }
    Ok(model)
}

/// Takes the `measured` mark off the stand-in rows' knots, and widens every knot that leans on donors.
pub(super) fn mark_stand_ins(model: &mut Model, measured: &[bool], half_widths: &[f64]) {
    let first_knot = |variant: usize| model.surface.tiers.iter().fold(variant, |node, tier| tier.starts[node] as usize);
    let starts: Vec<usize> = (0..=model.domain.variants.len()).map(first_knot).collect();
    let mut points_passed = 0;
    for (&[start, end], support) in starts.array_windows().zip(&model.domain.support) {
        let first_point = points_passed;
        for knot in &mut model.surface.knots[start..end] {
            // Knots are in the points' order, so a filled knot takes the width of the point before it.
            points_passed += usize::from(knot.evidence != Evidence::Filled);
            let point = points_passed.saturating_sub(1).max(first_point);
            if !measured[point] {
                knot.evidence = Evidence::Filled;
            }
            let extra = if *support == Support::Donors { DONORS_ONLY } else { 0.0 };
            if *support != Support::Own {
                knot.spread = half_widths[point].hypot(extra) as f32 / model.calibration.factors[0].max(0.1);
            }
        }
    }
}
