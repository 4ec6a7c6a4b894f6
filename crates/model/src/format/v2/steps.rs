//! The wire types of a step model's sections `DOMN`, `GRID` and `CALI`. The names of their fields are the format.

use super::types::LevelFactor;
use crate::format::packed::Packed;
use crate::format::wire::{Wire, wire_enum, wire_struct};
use crate::mean_function::MeanFunction;
use crate::metadata::Metadata;
use crate::step::{self, StepModel};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Domain {
    /// It has one entry.
    regimes: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct Calibration {
    levels: Vec<LevelFactor>,
    /// The first holds for every size.
    tested_distances: Vec<f32>,
    max_half_width: f32,
}

wire_struct!(StepLog for step::StepLog {
    landmarks: Vec<Landmark>,
    regimes: Vec<RegimeFit>,
    weight_factor: f32,
    width_per_distance: f32,
    min_width: f32,
    #[serde(default = "no_correction")]
    correction: CorrectionCovariance,
    #[serde(default = "tokens_so_far")]
    prompt_variance: PromptVariance,
    #[serde(default)]
    unstated_unevenness: f64,
});
wire_struct!(Landmark for step::Landmark {
    sizes: Packed<f64>,
    latency_ms: f64,
    position: Packed<f32>,
    #[serde(default)]
    regime: u8,
    #[serde(default)]
    weight: f32,
});
wire_struct!(RegimeFit for step::RegimeFit {
    covariance: Packed<f32>,
    noise_below: f32,
    noise_above: f32,
    ranges: Vec<CoveredRange>,
});
wire_struct!(CoveredRange for step::CoveredRange { size: u16, per: Option<u16>, offset: f64, low: f64, high: f64 });
wire_struct!(CorrectionCovariance for step::CorrectionCovariance {
    variance: f32,
    rate: f32,
    variance_in_tokens: f32,
    rate_in_tokens: f32,
});
wire_enum!(PromptVariance for kernelcast_features::step::PromptVariance { WholePrompts, TokensSoFar });

fn no_correction() -> CorrectionCovariance {
    Wire::encode(&Default::default())
}

fn tokens_so_far() -> PromptVariance {
    PromptVariance::TokensSoFar
}

pub fn encode(model: &StepModel) -> (Domain, StepLog, Calibration) {
    let calibration = Calibration {
        levels: Wire::encode(&model.levels),
        tested_distances: vec![model.tested_distance],
        max_half_width: model.max_half_width,
    };
    (Domain { regimes: vec![model.measured_regimes] }, StepLog::encode(&model.log), calibration)
}

pub fn decode(metadata: Metadata, mean: MeanFunction, sections: (Domain, StepLog, Calibration)) -> StepModel {
    let (domain, log, calibration) = sections;
    StepModel {
        metadata,
        mean,
        log: log.decode(),
        measured_regimes: domain.regimes.first().copied().unwrap_or(0),
        levels: calibration.levels.decode(),
        // A file without one fails the model's check.
        tested_distance: calibration.tested_distances.first().copied().unwrap_or(0.0),
        max_half_width: calibration.max_half_width,
    }
}
