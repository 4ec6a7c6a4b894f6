//! How a model of engine steps answers.

use super::log::StepPoint;
use super::model::StepModel;
use crate::categories::EncodedCategories;
use crate::mean_function::CompiledMean;
use crate::prediction::{Basis, MAX_LOG_MS, MIN_LOG_MS, Notes, Prediction};
use kernelcast_features::Registers;
use std::sync::Arc;

/// A step model that is ready to answer.
#[derive(Clone, Debug)]
pub struct CompiledStep {
    pub model: Arc<StepModel>,
    pub mean: CompiledMean,
    /// See [`LevelFactor::at`](crate::interval::LevelFactor::at).
    pub level_factor: f32,
}

impl CompiledStep {
    pub fn new(model: Arc<StepModel>) -> Self {
        let no_categories = EncodedCategories { keys: Vec::new(), codes: Vec::new(), variant: Some(0) };
        Self { mean: model.mean.compile(&no_categories), model, level_factor: 1.0 }
    }

    pub fn point(&self, sizes: &[f64]) -> StepPoint {
        let mut registers = Registers::default();
        let cost = self.model.mean.cost(&self.mean, sizes.as_chunks().0, &mut registers);
        StepPoint::new(&self.model.mean.workload, &registers, &cost)
    }

    /// Takes the sizes of a valid step.
    pub fn predict(&self, sizes: &[f64]) -> Prediction {
        let (model, point) = (&*self.model, self.point(sizes));
        let (regime, estimate) = (&model.log.regimes[point.regime], model.log.estimate(&point));
        let [below, above] = [regime.noise_below, regime.noise_above].map(|noise| {
            ((noise * noise + estimate.squared_width).sqrt() * self.level_factor).min(model.max_half_width)
        });
        let log_ms = estimate.log_ms.clamp(MIN_LOG_MS, MAX_LOG_MS);

        let (distance, size) = regime.distance(sizes);
        let mut notes = Notes::empty();
        notes.set(Notes::UNSEEN_REGIME, model.measured_regimes >> point.regime & 1 == 0);
        notes.set(Notes::UNTESTED_DISTANCE, distance > f64::from(model.tested_distance));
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
