//! The stages of a query to a kernel's model. Single queries and batches, from files of every format, all take this path.
//!
//! `N` queries run side by side, each in one lane of every array. Latencies are logarithms until the last step.

use crate::grid::{Corners, extrapolate, extrapolation_variance};
use crate::interval::BySide;
use crate::kernel_model::KernelModel;
use crate::locate::Location;
use crate::prediction::{MAX_LOG_MS, MIN_LOG_MS, Prediction};
use crate::simd::{Simd, lanes};
use crate::specialised::Specialised;
use kernelcast_features::fast_math::{exp, ln_f64, max, min};
use kernelcast_features::{MAX_SIZES, Registers};
use std::cell::RefCell;

/// A roofline below this share of the latency cannot bind, whatever the rounding, and its logarithm is spared.
const NEAR_ROOFLINE: f64 = 0.999;

/// Working memory for `N` queries.
pub struct Scratch<const N: usize> {
    registers: Registers<N>,
    corners: Corners,
    anchors: [[f64; N]; MAX_SIZES],
}

impl<const N: usize> Default for Scratch<N> {
    fn default() -> Self {
        Self { registers: Registers::default(), corners: Corners::default(), anchors: [[0.0; N]; MAX_SIZES] }
    }
}

#[inline(always)]
fn to_ms<const N: usize>(log_ms: &[f32; N]) -> [f32; N] {
    lanes!(i => exp(min(max(log_ms[i], MIN_LOG_MS), MAX_LOG_MS)))
}

impl KernelModel {
    /// Predicts `N` queries whose sizes are valid. `sizes` has one entry for each size column.
    #[inline(always)]
    pub fn predict_lanes<const N: usize>(
        &self,
        specialised: &Specialised,
        sizes: &[[f64; N]],
        scratch: &mut Scratch<N>,
        simd: Simd,
    ) -> [Prediction; N] {
        let (mean, compiled) = (&self.mean, &specialised.mean);
        let Scratch { registers, corners, anchors } = scratch;

        // Start the formula: count the query's work, and add up its time on the GPU.
        compiled.program.run(sizes, registers);
        let roofline_ms = mean.roofline_ms(compiled, registers);
        let regime = compiled.formula.regime(&mean.workload, registers);
        let gpu = compiled.formula.gpu_time(&mean.workload, registers, &regime);

        // 1. Find the anchor, which is the nearest point that the grid covers, and read the grid there. This stands
        //    between the formula's two halves, so that the processor has work while it waits for their logarithms.
        let anchors = &mut anchors[..sizes.len()];
        // A plain copy would call `memcpy`, across which no vector register survives.
        anchors.iter_mut().zip(sizes).for_each(|(anchor, size)| *anchor = lanes!(i => size[i] + 0.0));
        let mut at = [Location::default(); N];
        for (lane, query) in at.iter_mut().enumerate() {
            query.find(self, specialised, sizes, lane, anchors, corners);
        }
        let is_off_grid = at.iter().any(|query| query.is_off_grid);
        let is_past_end = at.iter().any(|query| query.grid.past_end > 0.0);
        let is_outside = is_off_grid || is_past_end;

        // 2. Finish the formula. At the anchor, add to it the residual models and the grid's residual.
        let at_query = compiled.formula.with_overhead(&mean.workload, gpu, regime);
        let at_anchor = if is_outside { &mean.cost(compiled, anchors, registers) } else { &at_query };
        let residuals = mean.residuals(compiled, anchors, registers, at_anchor, simd);
        let weight = mean.residual.tree_weight;
        let mut log_ms: [f32; N] = lanes!(i => at_anchor.log_ms[i] + residuals[i].blend(weight) + at[i].grid.residual);

        // 3. If the query is off the grid, let the formula alone carry the answer to the query's own curve.
        let mut on_curve = at_anchor.log_ms;
        if is_off_grid {
            on_curve = at_query.log_ms;
            if is_past_end {
                let axis = sizes.len() - 1;
                let along = lanes!(i => if at[i].grid.past_end > 0.0 { anchors[axis][i] } else { sizes[axis][i] });
                anchors.copy_from_slice(sizes);
                anchors[axis] = along;
                on_curve = mean.cost(compiled, anchors, registers).log_ms;
            }
            for (lane, query) in at.iter_mut().enumerate() {
                query.uncertainty.growth_off_grid = on_curve[lane] - at_anchor.log_ms[lane];
                log_ms[lane] += query.uncertainty.growth_off_grid;
            }
        }

        // 4. If it is past the end of that curve, add the formula's growth, with the curve's corrections to it.
        if is_past_end {
            for (lane, Location { grid, uncertainty, .. }) in at.iter_mut().enumerate() {
                uncertainty.growth_past_end = at_query.log_ms[lane] - on_curve[lane];
                uncertainty.curve_variance = extrapolation_variance(&grid.growth, grid.past_end);
                log_ms[lane] += extrapolate(&grid.growth, grid.past_end, uncertainty.growth_past_end);
            }
        }

        // 5. Keep it above the roofline.
        let mut ms = to_ms(&log_ms);
        let is_near =
            |lane: usize| roofline_ms[lane] > NEAR_ROOFLINE * f64::from(ms[lane]) || at[lane].grid.roofline_slack > 0.0;
        if (0..N).any(is_near) {
            let log_roofline: [f32; N] = lanes!(i => ln_f64(min(max(roofline_ms[i], 1e-30), 1e300)));
            ms = to_ms(&lanes!(i => max(log_ms[i], log_roofline[i] + at[i].grid.roofline_slack)));
        }

        // 6. Add the interval, the basis and the notes.
        for (lane, query) in at.iter_mut().enumerate() {
            query.check_regime(self, specialised, at_query.regime[lane]);
            if is_outside {
                query.uncertainty.weight_variance = compiled.formula.growth_variance(at_anchor, &at_query, lane);
            }
        }
        let half_widths: [_; N] =
            lanes!(i => self.calibration.half_widths(&at[i].uncertainty, specialised.level_factor));
        let below: [f32; N] = lanes!(i => exp(half_widths[i].below));
        let above: [f32; N] = if is_outside { lanes!(i => exp(half_widths[i].above)) } else { below };
        lanes!(i => at[i].prediction(self, specialised, ms[i], BySide { below: below[i], above: above[i] }))
    }

    /// Predicts one query whose sizes are valid.
    pub fn predict(&self, specialised: &Specialised, sizes: &[f64]) -> Prediction {
        self.predict_as(specialised, sizes, |prediction| *prediction)
    }

    /// The same, through `convert`, so that the fields which it leaves are never written or copied.
    #[inline(always)]
    pub fn predict_as<T>(&self, specialised: &Specialised, sizes: &[f64], convert: impl FnOnce(&Prediction) -> T) -> T {
        thread_local! {
            // Clearing it for each query would take a twentieth of the time.
            static SCRATCH: RefCell<Scratch<1>> = RefCell::default();
        }
        SCRATCH.with_borrow_mut(|scratch| {
            specialised.simd.run(
                #[inline(always)]
                |simd| convert(&self.predict_lanes::<1>(specialised, sizes.as_chunks().0, scratch, simd)[0]),
            )
        })
    }
}
