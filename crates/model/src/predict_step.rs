//! How a model of engine steps answers. A log has no grid, so the formula alone gives the latency.

use crate::interval::BySide;
use crate::model::Model;
use crate::prediction::{Basis, MAX_LOG_MS, MIN_LOG_MS, Notes, Prediction};
use crate::specialised::Specialised;
use crate::steps::{StepLog, StepPoint};
use kernelcast_features::Registers;

impl Model {
    pub fn step_point(&self, specialised: &Specialised, sizes: &[f64]) -> StepPoint {
        let mut registers = Registers::default();
        let cost = self.mean.cost(&specialised.mean, sizes.as_chunks().0, &mut registers);
        StepPoint::new(self.workload(), &registers, &cost)
    }

    /// Kept out of line, so that the kernels' path stays as small as it is without it.
    #[inline(never)]
    pub(crate) fn predict_step(&self, log: &StepLog, specialised: &Specialised, sizes: &[f64]) -> Prediction {
        let point = self.step_point(specialised, sizes);
        let (regime, doubt) = (&log.regimes[point.regime], log.doubt(&point));
        let [below, above]: BySide<f32> = [regime.noise_below, regime.noise_above].map(|noise| {
            ((noise * noise + doubt).sqrt() * specialised.level_factor).min(self.calibration.max_half_width)
        });
        let log_ms = point.log_ms.clamp(MIN_LOG_MS, MAX_LOG_MS);

        let (distance, size) = regime.distance(sizes);
        let mut notes = Notes::empty();
        notes.set(Notes::UNSEEN_REGIME, specialised.measured_regimes >> point.regime & 1 == 0);
        notes.set(Notes::UNTESTED_DISTANCE, distance > f64::from(self.calibration.tested_distances[usize::from(size)]));
        Prediction {
            latency_ms: log_ms.exp().into(),
            low_ms: (log_ms - below).exp().into(),
            high_ms: (log_ms + above).exp().into(),
            basis: if distance > 1.0 || !notes.is_empty() { Basis::Extrapolated } else { Basis::Interpolated },
            distance,
            distance_size: size as u8,
            notes,
            regime: point.regime as u8,
            ..Prediction::default()
        }
    }
}
