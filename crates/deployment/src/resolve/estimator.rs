//! One kernel's time: from its own model, or from a stand-in, or else from the data sheet.

use super::choice::{Choice, Fit};
use super::device::Device;
use super::memo::Memo;
use super::sheet_formula::SheetFormula;
use super::variant::{self, Query};
use crate::config::scheme::FP8_STATIC;
use crate::error::Result;
use crate::kernel::{Kernel, Wanted};
use kernelcast_features::device;
use kernelcast_features::fast_math::{exp, ln_f64};
use kernelcast_predictor::{Answer, Basis, Models, Prepared};

/// However much of a swept kernel is not run, this share of it is.
const MIN_SHARE_AFTER_SAVINGS: f64 = 0.35;

/// Why a kernel's time is not from a sweep of that kernel.
#[derive(Clone, Debug)]
pub struct StandIn {
    /// Of its note.
    pub code: &'static str,
    pub words: String,
    /// What it adds to the 90% half-width, in log latency.
    width: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Estimator {
    pub prepared: Option<Prepared>,
    /// The data sheet's formula for this kernel, and for the swept one. Their ratio scales the model's answer.
    formula: Option<SheetFormula>,
    swept_formula: Option<SheetFormula>,
    /// Kernels that the sweep timed along with this one, and that the engine does not run.
    savings: Vec<Prepared>,
    pub stand_ins: Vec<StandIn>,
    /// The estimates of a kernel that has one size, by that size. A table is as fast without.
    remembered: Option<Memo<Estimate>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub ms: f64,
    /// What stand-ins add to the square of a half-width.
    pub added_variance: f64,
    /// `None` for the data sheet.
    pub basis: Option<Basis>,
    pub answer: Answer,
}

impl Estimate {
    /// The 90% half-widths below and above, in log latency.
    #[inline(always)]
    pub fn widths(&self) -> [f64; 2] {
        let Answer { latency_ms, low_ms, high_ms, .. } = self.answer;
        let ratios = if self.basis.is_some() { [latency_ms / low_ms, high_ms / latency_ms] } else { [1.0; 2] };
        let widths = ratios.map(|ratio| f64::from(ln_f64(ratio)));
        if self.added_variance > 0.0 {
            widths.map(|width| (width * width + self.added_variance).sqrt())
        } else {
            widths
        }
    }

    /// The upper end of the 90% interval.
    #[inline(always)]
    pub fn high_ms(&self) -> f64 {
        self.ms * f64::from(exp(self.widths()[1] as f32))
    }
}

impl Estimator {
    pub fn of_data_sheet(kernel: &Kernel, device: &Device) -> Result<Self> {
        let words = "there is no model, so the data sheet alone answers".to_owned();
        let stand_ins = vec![StandIn { code: "data_sheet", words, width: 0.6 }];
        Ok(Self { formula: Some(SheetFormula::new(kernel, device.sheet)?), stand_ins, ..Self::default() })
    }

    /// Loads the chosen models, and so trains them if they are public.
    pub fn load(
        models: &Models,
        kernel: &Kernel,
        choice: &Choice,
        savings: &[(Kernel, Choice)],
        device: &Device,
    ) -> Result<Self> {
        let donor = device::find(&choice.device).filter(|_| choice.fit == Fit::OtherDevice);
        let swept_sheet = donor.map_or(device.sheet, |donor| donor.sheet);
        let Query { prepared, swept } = variant::prepare(models, choice.index, kernel, &device.sheet)?;

        let mut estimator = Self { prepared: Some(prepared), remembered: Some(Memo::default()), ..Self::default() };
        let mut add = |code, width, words| estimator.stand_ins.push(StandIn { code, words, width });
        let (id, name) = (&choice.id, &device.name);
        match choice.fit {
            Fit::OtherDevice => {
                add("donor", 0.35, format!("{name} has no model, so {id} is scaled by the data sheets"))
            }
            Fit::OtherFramework => add("other_framework", 0.25, format!("{id} stands in")),
            Fit::Exact => {}
        }
        let mut is_scaled = donor.is_some();
        for ((_, wanted), (_, found)) in kernel.categories.iter().zip(&swept.categories) {
            if !wanted.accepts(found.example()) {
                let [wanted, found] = [wanted, found].map(|dtype| dtype.example());
                add(
                    "other_dtype",
                    0.3,
                    format!("no sweep has {wanted}, so that of {found} is scaled by the data sheet"),
                );
                is_scaled = true;
            }
        }
        if is_scaled {
            estimator.formula = Some(SheetFormula::new(kernel, device.sheet)?);
            estimator.swept_formula = Some(SheetFormula::new(&swept, swept_sheet)?);
        } else if swept.wanted("gemm_dtype") != Some(Wanted::Dtype(FP8_STATIC)) {
            for (saved, choice) in savings {
                estimator.savings.push(variant::prepare(models, choice.index, saved, &device.sheet)?.prepared);
            }
        }
        Ok(estimator)
    }

    pub fn tabulated(&self) -> Result<Self> {
        let mut tabulated = Self { remembered: None, ..self.clone() };
        for prepared in tabulated.prepared.iter_mut().chain(&mut tabulated.savings) {
            *prepared = prepared.tabulated()?;
        }
        Ok(tabulated)
    }

    /// `sizes` are those that differ from step to step. Inlining spares copies of the answer, which stall.
    #[inline(always)]
    pub fn estimate(&self, sizes: &[f64]) -> Result<Estimate> {
        match (&self.remembered, sizes) {
            (Some(memo), &[size]) => Ok(*memo.get_or_compute(size, || self.compute(sizes))?),
            _ => self.compute(sizes),
        }
    }

    #[inline(always)]
    fn compute(&self, sizes: &[f64]) -> Result<Estimate> {
        let formula_ms =
            |formula: &Option<SheetFormula>| formula.as_ref().map_or(1.0, |formula| formula.latency_ms(sizes));
        let added_variance: f64 = self.stand_ins.iter().map(|stand_in| stand_in.width.powi(2)).sum();
        let Some(prepared) = &self.prepared else {
            return Ok(Estimate {
                ms: formula_ms(&self.formula),
                added_variance,
                basis: None,
                answer: Answer::default(),
            });
        };
        let answer = prepared.answer(sizes)?;
        let mut ms = answer.latency_ms;
        for saving in &self.savings {
            ms = (ms - saving.answer(sizes)?.latency_ms).max(MIN_SHARE_AFTER_SAVINGS * answer.latency_ms);
        }
        if self.formula.is_some() {
            ms = ms * formula_ms(&self.formula) / formula_ms(&self.swept_formula);
        }
        Ok(Estimate {
            ms,
            added_variance,
            basis: Some(if self.stand_ins.is_empty() { answer.basis } else { Basis::Transferred }),
            answer,
        })
    }
}
