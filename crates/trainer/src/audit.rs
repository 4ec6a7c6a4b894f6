//! The rows that `audit` reports as far from what the rest of their table predicts.

use crate::error::TrainError;
use crate::pipeline;
use crate::residual_models::Effort;
use crate::steps;
use crate::suspects::MIN_ERROR;
use crate::trainer::Trainer;
use kernelcast_sweep::Sweep;
use kernelcast_sweep::audit::{Check, Finding};

#[derive(Default)]
pub struct Outliers {
    pub findings: Vec<Finding>,
    /// For each of the sweep's rows, what the other configurations predict, if that is known.
    pub expected_ms: Vec<Option<f64>>,
}

impl Trainer {
    /// It makes the very fit that `train` does, so a model has the note `suspect_row` for each of these.
    pub fn outliers(&self, sweep: &Sweep) -> Result<Outliers, TrainError> {
        if sweep.is_log() {
            return Ok(Outliers { findings: steps::stalls(self, sweep)?, expected_ms: Vec::new() });
        }
        let (configurations, timed) = (sweep.configurations(), sweep.timed());
        self.check_enough(configurations.len())?;
        let mut outliers = Outliers { findings: Vec::new(), expected_ms: vec![None; sweep.rows.len()] };
        let expectations = pipeline::fit(self, &timed, Effort::Full)?.expectations;
        for (configuration, expectation) in configurations.iter().zip(expectations) {
            let expected_ms = f64::from(expectation.log_ms).exp();
            for &row in &configuration.rows {
                outliers.expected_ms[row] = Some(expected_ms);
                // One bad repeat can make a configuration suspect. The others are still good rows.
                let is_off = (sweep.rows[row].latency_ms / expected_ms).ln().abs() > MIN_ERROR.into();
                outliers.findings.extend((expectation.is_suspect && is_off).then_some(Finding {
                    check: Check::Outlier,
                    row,
                    expected_ms,
                }));
            }
        }
        Ok(outliers)
    }
}
