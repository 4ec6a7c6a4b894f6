//! One kernel's time: from the device's own model, or else from another's, or else from the data sheet.

use crate::choice::{Chooser, Fit};
use crate::error::DeploymentError;
use crate::kernel::Kernel;
use crate::sheet_formula::SheetFormula;
use kernelcast_features::fast_math::ln_f64;
use kernelcast_features::{KERNEL, device};
use kernelcast_model::Model;
use kernelcast_predictor::{Answer, Basis, Models, PrepareError, Prepared, QueryError};

/// What a stand-in adds to the 90% half-width of a kernel, in log latency.
const OTHER_FRAMEWORK_WIDTH: f64 = 0.25;
const OTHER_DEVICE_WIDTH: f64 = 0.35;
const DATA_SHEET_WIDTH: f64 = 0.6;
/// Of a category that a kernel leaves open, values with these words are what an engine runs by default.
const USUAL: [&str; 3] = ["graph", "bfloat16", "true"];

#[derive(Clone, Debug)]
pub(crate) enum Estimator {
    Model {
        prepared: Box<Prepared>,
        fit: Fit,
    },
    /// Scaled by the ratio of the formula on this device's sheet to that on the donor's.
    Donor {
        prepared: Box<Prepared>,
        formulas: Box<[SheetFormula; 2]>,
    },
    DataSheet(Box<SheetFormula>),
}

#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    pub ms: f64,
    /// The 90% half-widths below and above, in log latency.
    pub widths: [f64; 2],
    /// `None` for the data sheet.
    pub basis: Option<Basis>,
    pub answer: Answer,
}

impl Estimator {
    pub fn new(models: &Models, chooser: &Chooser, kernel: &Kernel) -> Result<Self, DeploymentError> {
        let formula = |sheet| SheetFormula::new(kernel, sheet);
        let Some((index, metadata)) = chooser.model_for(kernel)? else {
            return Ok(Self::DataSheet(formula(chooser.sheet)?.into()));
        };
        let model = models.catalog().model(index).map_err(PrepareError::from)?;
        let prepared = prepare(models, &model, kernel)?.into();
        Ok(match (chooser.fit(metadata), device::find(&metadata.key.device)) {
            (Fit::OtherDevice, Some(donor)) => {
                Self::Donor { prepared, formulas: [formula(chooser.sheet)?, formula(donor.sheet)?].into() }
            }
            (fit, _) => Self::Model { prepared, fit },
        })
    }

    pub fn prepared(&self) -> Option<&Prepared> {
        match self {
            Self::Model { prepared, .. } | Self::Donor { prepared, .. } => Some(prepared),
            Self::DataSheet(_) => None,
        }
    }

    pub fn tabulate(&mut self) -> Result<(), PrepareError> {
        if let Self::Model { prepared, .. } | Self::Donor { prepared, .. } = self {
            **prepared = prepared.tabulated()?;
        }
        Ok(())
    }

    pub fn is_own(&self) -> bool {
        matches!(self, Self::Model { fit: Fit::Own, .. })
    }

    pub fn estimate(&self, sizes: &[f64]) -> Result<Estimate, QueryError> {
        let (answer, scale, added_width) = match self {
            Self::Model { prepared, fit: Fit::Own } => (prepared.answer(sizes)?, 1.0, 0.0),
            Self::Model { prepared, .. } => (prepared.answer(sizes)?, 1.0, OTHER_FRAMEWORK_WIDTH),
            Self::Donor { prepared, formulas } => (
                prepared.answer(sizes)?,
                formulas[0].latency_ms(sizes) / formulas[1].latency_ms(sizes),
                OTHER_DEVICE_WIDTH,
            ),
            Self::DataSheet(formula) => {
                let (ms, answer) = (formula.latency_ms(sizes), Answer::default());
                return Ok(Estimate { ms, widths: [DATA_SHEET_WIDTH; 2], basis: None, answer });
            }
        };
        let ratios = [answer.latency_ms / answer.low_ms, answer.high_ms / answer.latency_ms];
        Ok(Estimate {
            ms: scale * answer.latency_ms,
            widths: ratios.map(|ratio| (f64::from(ln_f64(ratio)).powi(2) + added_width * added_width).sqrt()),
            basis: Some(if self.is_own() { answer.basis } else { Basis::Transferred }),
            answer,
        })
    }
}

/// Fixes the kernel's columns, and the model's other categories at their usual values.
fn prepare(models: &Models, model: &Model, kernel: &Kernel) -> Result<Prepared, PrepareError> {
    let categories = &model.metadata.categories;
    let wanted = |column: &str| kernel.categories.iter().find(|(own, _)| *own == column).map(|(_, value)| value);
    let codes: Vec<_> = categories.iter().map(|seen| seen.code(&seen.spellings.key(wanted(&seen.column)?))).collect();
    let usual_values = |variant: &usize| {
        model.variant(*variant).keys.iter().filter(|key| USUAL.iter().any(|word| key.contains(word))).count()
    };
    let variant = model.domain.closest_variants(&codes).into_iter().rev().max_by_key(usual_values).unwrap_or(0);

    let mut fixed = vec![("model_id", model.metadata.key.id())];
    for (seen, &code) in categories.iter().zip(&model.domain.variants[variant]) {
        let own = if seen.column == KERNEL { "best" } else { &seen.values[usize::from(code)].spelling };
        fixed.push((&seen.column, wanted(&seen.column).map_or(own, String::as_str).to_owned()));
    }
    fixed.extend(kernel.sizes.iter().map(|&(column, value)| (column, value.to_string())));
    let fixed: Vec<(&str, &str)> = fixed.iter().map(|(column, value)| (*column, value.as_str())).collect();
    models.prepare(&fixed, &kernel.load.columns())
}
