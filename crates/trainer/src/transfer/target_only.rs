//! The model that the new rows give with no donors. It is blended in with the weight that does best in
//! cross-validation, which guards against negative transfer.

use crate::error::TrainError;
use crate::pipeline;
use crate::residual_models::Effort;
use crate::trainer::Trainer;
use kernelcast_model::{KernelModel, Specialised};
use kernelcast_sweep::stats::mean;
use kernelcast_sweep::{Configuration, Sweep};
use rayon::prelude::*;

/// The folds that set the weight of the target-only model. Each is a whole fit.
const FOLDS: usize = 7;

pub(super) struct TargetOnly {
    model: Option<VariantModels>,
    pub weight: f64,
    /// For each measured row, the blend's log error when that row is held out.
    pub errors: Vec<f64>,
}

struct VariantModels {
    model: KernelModel,
    /// For each of the support set's variants that the model's rows have.
    specialised: Vec<Option<Specialised>>,
}

impl TargetOnly {
    /// `measured` are configurations of the `support` set, and `donor_errors` their leave-one-out errors with donors.
    pub fn fit(
        trainer: &Trainer,
        support: &Sweep,
        measured: &[&Configuration],
        donor_errors: &[f64],
    ) -> Result<Self, TrainError> {
        // The fit after the last fold holds nothing out.
        let fit_without = |fold: usize| {
            let kept = (0..measured.len()).filter(|index| index % FOLDS != fold);
            let rows = kept.flat_map(|index| measured[index].rows.iter().copied()).collect();
            VariantModels::fit(trainer, support, rows, if fold == FOLDS { Effort::Full } else { Effort::Fold })
        };
        let mut fits = (0..=FOLDS).into_par_iter().map(fit_without).collect::<Result<Vec<_>, _>>()?;

        let mut errors_alone = donor_errors.to_vec();
        for (index, configuration) in measured.iter().enumerate() {
            let row = configuration.rows[0];
            if let Some(log_ms) = fits[index % FOLDS].log_ms(support.rows[row].variant as usize, support.sizes(row)) {
                errors_alone[index] = configuration.latency_ms.ln() - log_ms;
            }
        }
        let errors_at = |weight: f64| {
            donor_errors.iter().zip(&errors_alone).map(move |(donor, alone)| donor + weight * (alone - donor))
        };
        let error_at = |weight: &f64| mean(errors_at(*weight).map(f64::abs));
        let tenths = (0..=10).map(|tenths| f64::from(tenths) / 10.0);
        let weight = tenths.min_by(|a, b| error_at(a).total_cmp(&error_at(b))).unwrap_or(0.0);
        Ok(Self { errors: errors_at(weight).collect(), weight, model: fits.pop() })
    }

    /// One that changes nothing.
    pub fn none(donor_errors: Vec<f64>) -> Self {
        Self { model: None, weight: 0.0, errors: donor_errors }
    }

    /// Blends its answer into the one that the donors lead to.
    pub fn blend(&self, variant: usize, sizes: &[f64], with_donors: f64) -> f64 {
        let alone = self.model.as_ref().and_then(|model| model.log_ms(variant, sizes));
        alone.map_or(with_donors, |alone| with_donors + self.weight * (alone - with_donors))
    }
}

impl VariantModels {
    fn fit(trainer: &Trainer, support: &Sweep, rows: Vec<usize>, effort: Effort) -> Result<Self, TrainError> {
        let model = pipeline::fit(trainer, &support.subset(rows), effort)?.model;
        let variants = (0..support.variants.len()).map(|variant| model.encode(support.keys_of(variant)));
        let specialised =
            variants.map(|variant| variant.variant.is_some().then(|| model.specialise(variant))).collect();
        Ok(Self { model, specialised })
    }

    fn log_ms(&self, variant: usize, sizes: &[f64]) -> Option<f64> {
        Some(self.model.predict(self.specialised[variant].as_ref()?, sizes).latency_ms.ln())
    }
}
