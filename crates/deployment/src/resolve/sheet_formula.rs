//! A kernel's time from a data sheet alone: its op's formula, with every weight at its prior.

use crate::error::{DeploymentError, Result};
use crate::kernel::Kernel;
use kernelcast_features::device::DataSheet;
use kernelcast_features::names::value_key;
use kernelcast_features::{MAX_SIZES, Observed, Unit, ops};
use kernelcast_model::formula::{Formula, GLOBAL_PARAMETERS, LOG_FLOOR, LOG_OVERHEAD, STAGE_EXPONENT};
use kernelcast_model::residual::ResidualModels;
use kernelcast_model::{CompiledMean, EncodedCategories, MeanFunction, SheetSource};

/// The fixed cost of a kernel in a CUDA graph. A module of attention has about ten kernels.
const FLOOR_MS: f32 = 0.004;
const MODULE_FLOOR_MS: f32 = 0.03;
/// Work that overlaps is combined in a p-norm of this order.
const OVERLAP_EXPONENT: f32 = 4.0;

#[derive(Clone, Debug)]
pub struct SheetFormula {
    mean: MeanFunction,
    compiled: CompiledMean,
    fixed: [f64; MAX_SIZES],
    /// The index of each of the sizes that differ from step to step.
    free: Vec<usize>,
}

impl SheetFormula {
    pub fn new(kernel: &Kernel, sheet: DataSheet) -> Result<Self> {
        let no_formula = || DeploymentError::BadLayout(format!("the op {} does not fit this model", kernel.op));
        Self::of_known_op(kernel, sheet).ok_or_else(no_formula)
    }

    /// `None` if the kernel is of no known op, or has a size that its op lacks.
    fn of_known_op(kernel: &Kernel, sheet: DataSheet) -> Option<Self> {
        let mut observed = Observed { sheet: Some(sheet), ..Observed::default() };
        observed.sizes.extend(kernel.sizes.iter().map(|&(column, value)| (column.to_owned(), vec![value as f64])));
        for (column, wanted) in &kernel.categories {
            observed.categories.insert((*column).to_owned(), vec![value_key(column, wanted.example())]);
        }
        let workload = ops::named(kernel.op)?.workload(&observed);

        let mut fixed = [0.0; MAX_SIZES];
        for (value, size) in fixed.iter_mut().zip(&workload.sizes) {
            *value = observed.sizes.get(&size.name).map_or(size.default.unwrap_or(1.0), |values| values[0]);
        }
        let free =
            kernel.sizing.columns().into_iter().map(|column| workload.size_index(column)).collect::<Option<_>>()?;
        let mut keys = Vec::new();
        for category in &workload.categories {
            let default = value_key(&category.name, category.default.as_deref().unwrap_or_default());
            keys.push(observed.categories.get(&category.name).map_or(default, |keys| keys[0].clone()));
        }

        let terms = workload.terms.len();
        let is_module = workload.category_index("architecture").is_some();
        let mut shared = vec![0.0; terms + GLOBAL_PARAMETERS];
        shared[terms + LOG_FLOOR] = if is_module { MODULE_FLOOR_MS } else { FLOOR_MS }.ln();
        shared[terms + LOG_OVERHEAD] = f32::EPSILON.ln();
        shared[terms + STAGE_EXPONENT] = (OVERLAP_EXPONENT - 1.0).ln();
        let formula = Formula { shared, max_exponent: OVERLAP_EXPONENT.into(), ..Formula::default() };
        let mean = MeanFunction {
            workload,
            sheet,
            sheet_source: SheetSource::Known,
            formula,
            residual: ResidualModels::default(),
        };
        let compiled = mean.compile(&EncodedCategories { codes: vec![None; keys.len()], keys, variant: None });
        Some(Self { mean, compiled, fixed, free })
    }

    /// This and `flops` take the sizes that differ from step to step.
    pub fn latency_ms(&self, free: &[f64]) -> f64 {
        f64::from(self.mean.log_formula(&self.compiled, &self.sizes(free))).exp()
    }

    pub fn flops(&self, free: &[f64]) -> f64 {
        let count = self.compiled.program.run_one(&self.sizes(free));
        let terms = self.mean.workload.terms.iter().filter(|term| term.unit == Unit::Flops && term.essential);
        terms.map(|term| count(term.count)).sum()
    }

    fn sizes(&self, free: &[f64]) -> [f64; MAX_SIZES] {
        let mut sizes = self.fixed;
        for (&index, &value) in self.free.iter().zip(free) {
            sizes[index] = value;
        }
        sizes
    }
}
