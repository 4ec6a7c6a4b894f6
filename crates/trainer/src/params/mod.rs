//! The numbers of training that were tuned. docs/settings.md is the table of them.
//!
//! As in linfa, [`TrainParams`] has the defaults, and `check` turns it into the [`TrainValidParams`]
//! that a trainer takes.

mod interval;
mod mean_function;
mod residual_grid;
mod setting;
mod steps;
mod table;
mod transfer;

pub use interval::*;
pub use mean_function::*;
pub use residual_grid::*;
pub use setting::{InvalidSetting, Setting, Stage};
pub use steps::*;
pub use table::*;
pub use transfer::*;

use crate::random::{Rng, Stream, seeded};
use std::ops::Deref;

macro_rules! stages {
    ($($field:ident: $type:ty),* $(,)?) => {
        /// The settings of training, by stage.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct TrainParams {
            $(pub $field: $type),*
        }

        impl TrainParams {
            /// Every setting, with its value, range and reason.
            pub fn stages(&self) -> Vec<Stage> {
                vec![$(self.$field.describe(stringify!($field))),*]
            }
        }
    };
}

stages! {
    table: TableParams,
    term_search: TermSearchParams,
    formula: FormulaParams,
    gbdt: GbdtParams,
    mlp: MlpParams,
    gp_kernel: GpKernelParams,
    gp: GpParams,
    calibration: CalibrationParams,
    extrapolation: ExtrapolationParams,
    transfer_prior: TransferPriorParams,
    transfer_gp: TransferGpParams,
    zero_shot: ZeroShotParams,
    step_fit: StepFitParams,
    step_prior: StepPriorParams,
    step_correction: StepCorrectionParams,
    step_interval: StepIntervalParams,
    plan: PlanParams,
}

/// Settings that are all within their ranges.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TrainValidParams(TrainParams);

impl TrainParams {
    pub fn rng(&self, stream: Stream) -> Rng {
        seeded(self.table.seed, stream)
    }

    /// Fails with the first setting that is out of its range.
    pub fn check(self) -> Result<TrainValidParams, InvalidSetting> {
        for stage in self.stages() {
            if let Some(setting) = stage.settings.into_iter().find(|s| !(s.min..=s.max).contains(&s.value)) {
                return Err(InvalidSetting { stage: stage.name, setting });
            }
        }
        Ok(TrainValidParams(self))
    }
}

impl Deref for TrainValidParams {
    type Target = TrainParams;

    fn deref(&self) -> &TrainParams {
        &self.0
    }
}

#[test]
fn the_defaults_pass_and_a_bad_setting_is_named() {
    let mut params = TrainParams::default();
    assert!(params.clone().check().is_ok());
    params.gbdt.learning_rate = f32::NAN;
    assert_eq!(params.check().unwrap_err().to_string(), "gbdt.learning_rate is NaN, expected 0.001 to 1");
}
