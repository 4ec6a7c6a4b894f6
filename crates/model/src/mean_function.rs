//! The part of a model that holds everywhere: the formula, plus the residual models' prediction.
//! The residual grid stores how far training's best estimate lies from it.

use crate::categories::EncodedCategories;
use crate::formula::{CompiledFormula, Cost, Formula};
use crate::residual::{CompiledResidual, FeatureContext, ResidualModels, ResidualPrediction};
use crate::simd::{Simd, lanes};
use kernelcast_features::device::{self, DataSheet};
use kernelcast_features::fast_math::max;
use kernelcast_features::{FailedCheck, MAX_TERMS, Program, Registers, Workload, ensure};
use tinyvec::ArrayVec;

#[derive(Clone, Debug, PartialEq)]
pub struct MeanFunction {
    pub workload: Workload,
    /// The rates that the formula's weights are relative to.
    pub sheet: DataSheet,
    pub sheet_source: SheetSource,
    pub formula: Formula,
    pub residual: ResidualModels,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SheetSource {
    /// The device has no sheet, and so no roofline.
    Guessed,
    Known,
    /// From a release whose built-in sheets have been corrected since.
    Superseded,
}

/// A mean function for one choice of categories.
#[derive(Clone, Debug)]
pub struct CompiledMean {
    pub program: Program,
    pub formula: CompiledFormula,
    roofline_weights: ArrayVec<[f64; MAX_TERMS]>,
    residual: CompiledResidual,
}

impl MeanFunction {
    /// Its device's data sheet, as it is known today. Answers go by the one that it was trained with.
    pub fn current_sheet(&self, device: &str) -> Option<DataSheet> {
        match self.sheet_source {
            SheetSource::Guessed => None,
            SheetSource::Known => Some(self.sheet),
            SheetSource::Superseded => Some(device::find(device).map_or(self.sheet, |known| known.sheet)),
        }
    }

    pub fn compile(&self, categories: &EncodedCategories) -> CompiledMean {
        self.compile_for_sizes(categories, &[])
    }

    /// The same, for queries in which some sizes always have these values.
    pub(crate) fn compile_for_sizes(&self, categories: &EncodedCategories, fixed: &[Option<f64>]) -> CompiledMean {
        let program = self.workload.program_for_sizes(&categories.keys, fixed);
        let known_sheet = (self.sheet_source != SheetSource::Guessed).then_some(&self.sheet);
        CompiledMean {
            formula: self.formula.compile(&self.workload, &self.sheet, categories),
            roofline_weights: self.workload.roofline_weights(known_sheet, &categories.keys).into_iter().collect(),
            residual: self.residual.compile(categories, &self.workload, &program, fixed),
            program,
        }
    }

    /// Counts the work of `N` queries into `registers`, and applies the formula. `sizes` has one entry
    /// for each size column.
    #[inline(always)]
    pub fn cost<const N: usize>(
        &self,
        compiled: &CompiledMean,
        sizes: &[[f64; N]],
        registers: &mut Registers<N>,
    ) -> Cost<N> {
        compiled.program.run(sizes, registers);
        compiled.formula.cost(&self.workload, registers)
    }

    /// The log of the formula for one query.
    pub fn log_formula(&self, compiled: &CompiledMean, sizes: &[f64]) -> f32 {
        self.cost(compiled, sizes.as_chunks().0, &mut Registers::<1>::default()).log_ms[0]
    }

    /// The residual models' predictions for the queries that `cost` was last called with.
    #[inline(always)]
    pub fn residuals<const N: usize>(
        &self,
        compiled: &CompiledMean,
        sizes: &[[f64; N]],
        registers: &Registers<N>,
        cost: &Cost<N>,
        simd: Simd,
    ) -> [ResidualPrediction; N] {
        let context = FeatureContext { workload: &self.workload, sizes, registers, cost };
        self.residual.predict(&compiled.residual, &context, simd)
    }

    /// The shortest time that the data sheet allows for the work in `registers`, or 0 without a sheet.
    #[inline(always)]
    pub fn roofline_ms<const N: usize>(&self, compiled: &CompiledMean, registers: &Registers<N>) -> [f64; N] {
        let mut roofline = [0.0; N];
        for (term, ms) in self.workload.terms.iter().zip(&compiled.roofline_weights) {
            let count = registers.get(term.count);
            roofline = lanes!(i => max(count[i] * ms, roofline[i]));
        }
        roofline
    }

    pub(crate) fn validate(&self) -> Result<(), FailedCheck> {
        self.workload.validate()?;
        let sheet = &self.sheet;
        let bandwidths = [sheet.memory_bytes_per_s, sheet.link_bytes_per_s, sheet.network_bytes_per_s];
        for rate in bandwidths.into_iter().chain(sheet.peak_flops_per_s) {
            ensure(rate >= 1.0 && rate.is_finite(), "the data sheet's rates are positive")?;
        }
        self.formula.validate(&self.workload)?;
        self.residual.validate(&self.workload)
    }
}
