//! Where a query lies relative to the measured rows, and what follows from that: its anchor, its
//! uncertainty, its notes and its basis.

use crate::grid::{Corners, GridLookup, KnotKind};
use crate::interval::{BySide, Uncertainty};
use crate::kernel_model::KernelModel;
use crate::prediction::{Basis, Notes, Prediction};
use crate::simd::sizes_in_lane;
use crate::specialised::Specialised;
use kernelcast_features::fast_math::{exp, ln_f64, max, min};
use kernelcast_features::{MAX_REGIMES, MAX_SIZES, SizeKind};

#[derive(Clone, Copy, Default)]
pub(crate) struct Location {
    pub grid: GridLookup,
    pub uncertainty: Uncertainty,
    notes: Notes,
    regime: u8,
    /// Whether the anchor differs from the query in any other way than by being at the end of its curve.
    pub is_off_grid: bool,
}

impl Location {
    /// Locates the query in one lane of `sizes`, and moves that lane of `anchors` from there to its anchor.
    /// `self` must be the default.
    #[inline(always)]
    pub fn find<const N: usize>(
        &mut self,
        model: &KernelModel,
        specialised: &Specialised,
        sizes: &[[f64; N]],
        lane: usize,
        anchors: &mut [[f64; N]],
        corners: &mut Corners,
    ) {
        let (workload, start) = (model.workload(), &specialised.grid_start);
        let mut magnitudes = [0.0; MAX_SIZES];
        let magnitudes = &mut magnitudes[..sizes.len()];
        for index in start.sizes..sizes.len() {
            magnitudes[index] = workload.sizes[index].magnitude(sizes[index][lane]);
        }
        let grid = &mut self.grid;
        model.grid.look_up(start, workload.tile, magnitudes, corners, grid);
        if specialised.categories.variant.is_none() {
            // The rows are another variant's.
            grid.kind = KnotKind::Filled;
            grid.residual *= f32::from(u8::from(specialised.uses_grid_residuals));
        }
        let widths = &model.calibration.prior_widths;
        self.uncertainty = Uncertainty {
            error_scale: grid.error_scale,
            repeat_spread: grid.repeat_spread,
            variance_along: grid.variance_along,
            variance_across: grid.variance_across,
            past_end: grid.past_end,
            prior_width: specialised.prior_width
                + widths.past_end * grid.past_end
                + widths.outside_curves * min(grid.outside_curves, grid.outside_curves.sqrt()),
            end_slope: grid.growth[0].formula * std::f32::consts::LOG2_E,
            ..Uncertainty::default()
        };
        self.notes = specialised.notes;

        for index in start.sizes..sizes.len() {
            let (column, range) = (&workload.sizes[index], &specialised.sizes[index]);
            let (asked, anchor) = (column.magnitude(sizes[index][lane]), magnitudes[index]);
            if asked < range.low || asked > range.high {
                let distance = max(range.low / asked, asked / range.high);
                self.grid.outside.extend_to(max(ln_f64(distance), 1e-7), index);
                if distance > 1.001 * f64::from(model.calibration.tested_distances[index]) {
                    self.notes |= Notes::UNTESTED_DISTANCE;
                }
            }
            if asked == anchor {
                continue;
            }
            anchors[index][lane] = column.value(anchor);
            let log_distance = ln_f64(asked / anchor).abs();
            let is_past_end = index + 1 == sizes.len() && self.grid.past_end > 0.0;
            if !is_past_end {
                self.is_off_grid = true;
                self.uncertainty.off_grid += log_distance;
                if column.kind == SizeKind::Batch && asked > anchor {
                    self.uncertainty.larger_batch += log_distance;
                }
            }
            if !is_past_end || !range.notes.is_empty() {
                self.uncertainty.prior_width += min(range.prior_width * log_distance, range.max_prior_width);
                self.notes |= range.notes;
            }
        }
        if !model.domain.no_cost.nodes.is_empty() && costs_nothing(model, specialised, sizes, lane) {
            self.notes |= Notes::NO_COST;
        }
    }

    /// Widens the interval if the query's knots, or all rows, ran another algorithm than that of its regime.
    #[inline(always)]
    pub fn check_regime(&mut self, model: &KernelModel, specialised: &Specialised, regime: usize) {
        self.regime = regime as u8;
        // Indexing a copy lets the lookup itself stay in registers.
        let weights = self.grid.regime_weights;
        self.uncertainty.other_regime = 1.0 - weights[regime % MAX_REGIMES];
        if specialised.measured_regimes >> regime & 1 == 0 {
            self.notes |= Notes::UNSEEN_REGIME;
            self.uncertainty.prior_width += model.calibration.prior_widths.unseen_regime;
        }
    }

    #[inline(always)]
    fn log_distance_in_all_sizes(&self) -> f32 {
        self.uncertainty.off_grid + self.grid.outside_curves + self.grid.past_end
    }

    /// Decides the basis, and puts the prediction together. `ratios` are those of `ms` to the ends of
    /// its interval. At a measured row, the measurement replaces `ms`.
    #[inline(always)]
    pub fn prediction(
        &self,
        model: &KernelModel,
        specialised: &Specialised,
        ms: f32,
        ratios: BySide<f32>,
    ) -> Prediction {
        let mut outside = self.grid.outside;
        let is_outside = outside.log_distance > 0.0;
        if is_outside && model.calibration.multiplies_distances {
            outside.log_distance = max(outside.log_distance, self.log_distance_in_all_sizes());
        }
        let mut distance = 1.0;
        if is_outside {
            // Three decimals hide the logarithms' rounding: 32 times out must not read as 32.00001.
            distance = max((f64::from(exp(outside.log_distance)) * 1e3).round_ties_even() / 1e3, 1.001);
        }
        let mut notes = self.notes;
        if distance > f64::from(model.calibration.tested_distances[usize::from(outside.size)]) {
            notes |= Notes::UNTESTED_DISTANCE;
        }

        let (latency_ms, BySide { below, above }, basis) = match self.grid.kind {
            KnotKind::Measured(measured) => {
                let half_width = model.calibration.measured_half_width(&self.uncertainty, specialised.level_factor);
                let ratio = exp(half_width);
                (measured, BySide { below: ratio, above: ratio }, Basis::Measured)
            }
            KnotKind::Outlier(measured) => {
                notes |= Notes::SUSPECT_ROW;
                // Wide enough to hold what the other rows predict.
                let miss = max(ms / measured as f32, measured as f32 / ms).min(1e5);
                (measured, BySide { below: ratios.below * miss, above: ratios.above * miss }, Basis::Measured)
            }
            KnotKind::Filled if specialised.is_transferred => (ms.into(), ratios, Basis::Transferred),
            KnotKind::Filled if is_outside || notes.intersects(Notes::UNSEEN_CATEGORY | Notes::UNSEEN_REGIME) => {
                (ms.into(), ratios, Basis::Extrapolated)
            }
            KnotKind::Filled => (ms.into(), ratios, Basis::Interpolated),
        };
        Prediction {
            latency_ms,
            low_ms: latency_ms / f64::from(below),
            high_ms: latency_ms * f64::from(above),
            basis,
            distance,
            distance_size: outside.size as u8,
            notes,
            regime: self.regime,
            uncertainty: self.uncertainty,
        }
    }
}

/// Whether the rows around the query in this lane were exactly zero.
#[cold]
fn costs_nothing<const N: usize>(
    model: &KernelModel,
    specialised: &Specialised,
    sizes: &[[f64; N]],
    lane: usize,
) -> bool {
    model.domain.no_cost.labels(&specialised.categories.codes, &sizes_in_lane(sizes, lane)) == [1]
}
