//! The steps of a query. Single queries and batches, from files of every format, all take this path.
//!
//! `N` queries run side by side, each in one lane of every array. Latencies are logarithms until the last step.

use crate::grid::{Corners, extrapolate};
use crate::locate::Location;
use crate::model::Model;
use crate::prediction::Prediction;
use crate::simd::{Simd, lanes};
use crate::specialised::Specialised;
use kernelcast_features::fast_math::{exp, ln_f64, max, min};
use kernelcast_features::{MAX_SIZES, Registers};

// These keep a latency and both ends of its interval within an `f32`.
const MIN_LOG_MS: f32 = -60.0;
const MAX_LOG_MS: f32 = 74.0;

/// Working memory for `N` queries.
#[derive(Default)]
pub struct Scratch<const N: usize> {
    registers: Registers<N>,
    corners: Corners,
}

impl Model {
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
        let Scratch { registers, corners } = scratch;

        // 1. Find the anchor, which is the nearest point that the grid covers, and read the grid there.
        let mut anchors = [[0.0; N]; MAX_SIZES];
        let anchors = &mut anchors[..sizes.len()];
        let mut at: [Location; N] = lanes!(i => Location::find(self, specialised, sizes, i, anchors, corners));

        // 2. At the anchor, add up the formula, the residual models and the grid's residual.
        let cost = mean.cost(compiled, anchors, registers);
        let residuals = mean.residuals(compiled, anchors, registers, &cost, simd);
        let weight = mean.residual.tree_weight;
        let mut log_ms: [f32; N] = lanes!(i => cost.log_ms[i] + residuals[i].blend(weight) + at[i].grid.residual);
        let (mut log_formula, mut regime) = (cost.log_ms, cost.regime);

        // 3. If the query is off the grid, let the formula alone carry the answer to the query's own curve.
        if at.iter().any(|query| query.is_off_grid) {
            let axis = sizes.len() - 1;
            let along = lanes!(i => if at[i].grid.past_end > 0.0 { anchors[axis][i] } else { sizes[axis][i] });
            anchors.copy_from_slice(sizes);
            anchors[axis] = along;
            let cost = mean.cost(compiled, anchors, registers);
            log_ms = lanes!(i => log_ms[i] + (cost.log_ms[i] - log_formula[i]));
            (log_formula, regime) = (cost.log_ms, cost.regime);
        }

        // 4. If it is past the end of that curve, add the formula's growth, with the curve's corrections to it.
        if at.iter().any(|query| query.grid.past_end > 0.0) {
            let cost = mean.cost(compiled, sizes, registers);
            let growth: [f32; N] = lanes!(i => cost.log_ms[i] - log_formula[i]);
            log_ms = lanes!(i => log_ms[i] + extrapolate(&at[i].grid.growth, at[i].grid.past_end, growth[i]));
            regime = cost.regime;
        }

        // 5. Keep it above the roofline. By now the registers hold the work of the query itself.
        let roofline_ms = mean.roofline_ms(compiled, registers);
        let log_roofline: [f32; N] = lanes!(i => ln_f64(min(max(roofline_ms[i], 1e-30), 1e300)));
        log_ms = lanes!(i => max(log_ms[i], log_roofline[i] + at[i].grid.roofline_slack));
        let ms: [f32; N] = lanes!(i => exp(min(max(log_ms[i], MIN_LOG_MS), MAX_LOG_MS)));

        // 6. Add the interval, the basis and the notes.
        for (query, regime) in at.iter_mut().zip(regime) {
            query.check_regime(self, specialised, regime);
        }
        let half_width: [f32; N] =
            lanes!(i => self.calibration.half_width(&at[i].uncertainty, specialised.level_factor));
        let ratio: [f32; N] = lanes!(i => exp(half_width[i]));
        lanes!(i => at[i].prediction(self, specialised, ms[i], ratio[i]))
    }

    /// Predicts one query whose sizes are valid.
    pub fn predict(&self, specialised: &Specialised, sizes: &[f64]) -> Prediction {
        specialised.simd.run(
            #[inline(always)]
            |simd| self.predict_lanes::<1>(specialised, sizes.as_chunks().0, &mut Scratch::default(), simd)[0],
        )
    }
}
