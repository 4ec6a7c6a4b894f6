//! The cost formula: a roofline model whose maxima are softened into p-norms.
//!
//! ```text
//! t_i     = exp(w_i) * prior_i * count_i            the time of work term i
//! gpu     = floor + sum over stages of (sum of t_i^p)^(1/p)
//! formula = (gpu^q + overhead^q)^(1/q)
//! ```
//!
//! An exponent of 1 adds its operands, and a large one takes the greatest.

use crate::categories::EncodedCategories;
use crate::simd::lanes;
use crate::stages::{GpuTime, Stages};
use kernelcast_features::device::DataSheet;
use kernelcast_features::fast_math::{exp, max, min};
use kernelcast_features::fused_math;
use kernelcast_features::graph::NodeId;
use kernelcast_features::{FailedCheck, MAX_REGIMES, MAX_TERMS, Registers, Workload, ensure};
use std::ops::Range;

// A parameter vector has each term's log weight, and then these four, at these offsets.
pub const LOG_FLOOR: usize = 0;
pub const LOG_OVERHEAD: usize = 1;
/// `ln(p - 1)`
pub const STAGE_EXPONENT: usize = 2;
/// `ln(q - 1)`
pub const LAUNCH_EXPONENT: usize = 3;
pub const GLOBAL_PARAMETERS: usize = 4;

/// A query's parameter vector is `shared` plus the offsets that apply to it. An empty offset is 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Formula {
    pub shared: Vec<f32>,
    /// By category, then by the code of its value.
    pub by_category: Vec<Vec<Vec<f32>>>,
    pub by_regime: Vec<Vec<f32>>,
    /// By variant, then by regime.
    pub by_variant: Vec<Vec<Vec<f32>>>,
    /// By variant, then by regime: the posterior covariance of the terms' log weights, each less the log of the
    /// fixed cost, row after row. Empty if it is not known.
    pub covariance: Vec<Vec<Vec<f32>>>,
    /// The cap on `p` and `q`.
    pub max_exponent: f64,
}

/// The formula for one choice of categories, in each regime.
#[derive(Clone, Debug, Default)]
pub struct CompiledFormula {
    /// By regime, then by term.
    pub ms_per_unit: [[f64; MAX_TERMS]; MAX_REGIMES],
    /// The node of each term's count. Past the last term, some other node.
    counts: [NodeId; MAX_TERMS],
    log_floor: [f32; MAX_REGIMES],
    log_overhead: [f32; MAX_REGIMES],
    stage_exponent: [f32; MAX_REGIMES],
    launch_exponent: [f32; MAX_REGIMES],
    /// By regime. See [`Formula::covariance`].
    covariance: Vec<[[f32; MAX_TERMS]; MAX_TERMS]>,
    last_regime: usize,
    stages: Stages,
    /// Whether it takes the faster functions of [`fused_math`].
    pub(crate) is_fused: bool,
}

/// The formula's result for `N` queries.
pub struct Cost<const N: usize> {
    pub log_ms: [f32; N],
    /// Each term's share of the time. What they leave is fixed cost.
    pub shares: [[f32; N]; MAX_TERMS],
    pub regime: [usize; N],
}

/// The p-norm exponent that a parameter stands for.
pub fn exponent(parameter: f64, max_exponent: f64) -> f64 {
    (1.0 + f64::from(exp(parameter as f32))).min(max_exponent)
}

/// The indices of each stage's terms.
pub fn stages(workload: &Workload) -> Vec<Range<usize>> {
    let (mut stages, mut first) = (Vec::new(), 0);
    for terms in workload.terms.chunk_by(|a, b| a.stage == b.stage) {
        stages.push(first..first + terms.len());
        first += terms.len();
    }
    stages
}

/// A single query does all its terms as one vector, padding included.
#[inline(always)]
fn terms_in_use<const N: usize>(workload: &Workload) -> usize {
    if N == 1 { MAX_TERMS } else { workload.terms.len() }
}

impl Formula {
    fn parameters(&self, categories: &EncodedCategories, regime: usize) -> Vec<f32> {
        let mut offsets = Vec::new();
        for (by_code, code) in self.by_category.iter().zip(&categories.codes) {
            offsets.extend(code.and_then(|code| by_code.get(usize::from(code))));
        }
        offsets.extend(self.by_regime.get(regime));
        offsets.extend(categories.variant.and_then(|variant| self.by_variant.get(variant)?.get(regime)));

        let mut parameters = self.shared.clone();
        for offset in offsets {
            for (parameter, offset) in parameters.iter_mut().zip(offset) {
                *parameter += offset;
            }
        }
        parameters
    }

    /// Gives `compiled` the covariance of a variant.
    pub(crate) fn attach_covariance(&self, compiled: &mut CompiledFormula, variant: usize, terms: usize) {
        for values in self.covariance.get(variant).into_iter().flatten() {
            let mut matrix = [[0.0; MAX_TERMS]; MAX_TERMS];
            for (index, &value) in values.iter().enumerate() {
                matrix[index / terms][index % terms] = value;
            }
            compiled.covariance.push(matrix);
        }
    }

    pub fn compile(&self, workload: &Workload, sheet: &DataSheet, categories: &EncodedCategories) -> CompiledFormula {
        let prior_ms = workload.prior_ms_per_unit(sheet, &categories.keys);
        let mut compiled = CompiledFormula {
            last_regime: workload.regimes.len() - 1,
            stages: Stages::new(stages(workload)),
            counts: std::array::from_fn(|term| workload.terms.get(term).map_or(0, |term| term.count)),
            ..Default::default()
        };
        for regime in 0..workload.regimes.len() {
            let parameters = self.parameters(categories, regime);
            let (log_weights, global) = parameters.split_at(prior_ms.len());
            for (term, (log_weight, prior_ms)) in log_weights.iter().zip(&prior_ms).enumerate() {
                compiled.ms_per_unit[regime][term] = prior_ms * f64::from(exp(*log_weight));
            }
            compiled.log_floor[regime] = global[LOG_FLOOR];
            compiled.log_overhead[regime] = global[LOG_OVERHEAD];
            compiled.stage_exponent[regime] = exponent(global[STAGE_EXPONENT].into(), self.max_exponent) as f32;
            compiled.launch_exponent[regime] = exponent(global[LAUNCH_EXPONENT].into(), self.max_exponent) as f32;
        }
        compiled
    }

    pub(crate) fn validate(&self, workload: &Workload) -> Result<(), FailedCheck> {
        ensure(self.shared.len() == workload.terms.len() + GLOBAL_PARAMETERS, "the formula weighs each term")?;
        ensure((1.0..=100.0).contains(&self.max_exponent), "the formula's largest exponent is from 1 to 100")?;
        let is_square = |values: &Vec<f32>| values.len() == workload.terms.len().pow(2);
        ensure(self.covariance.iter().flatten().all(is_square), "the formula's covariance has each pair of terms")?;
        let offsets =
            self.by_category.iter().chain(&self.by_variant).chain(&self.covariance).flatten().chain(&self.by_regime);
        let mut parameters = offsets.flatten().chain(&self.shared);
        ensure(parameters.all(|parameter| parameter.is_finite()), "the formula's parameters are finite")
    }
}

impl CompiledFormula {
    /// The formula at the work counts in `registers`.
    #[inline(always)]
    pub fn cost<const N: usize>(&self, workload: &Workload, registers: &Registers<N>) -> Cost<N> {
        let regime = self.regime(workload, registers);
        self.with_overhead(workload, self.gpu_time(workload, registers, &regime), regime)
    }

    #[inline(always)]
    pub(crate) fn regime<const N: usize>(&self, workload: &Workload, registers: &Registers<N>) -> [usize; N] {
        let index = registers.get(workload.regime);
        if self.last_regime == 0 { [0; N] } else { lanes!(i => (index[i] as usize).min(self.last_regime)) }
    }

    /// The floor plus the stages.
    #[inline(always)]
    pub(crate) fn gpu_time<const N: usize>(
        &self,
        workload: &Workload,
        registers: &Registers<N>,
        regime: &[usize; N],
    ) -> GpuTime<N> {
        let mut times = [[0f64; N]; MAX_TERMS];
        for (term, (time, &count)) in times[..terms_in_use::<N>(workload)].iter_mut().zip(&self.counts).enumerate() {
            let count = registers.get(count);
            *time = if N > 1 && self.last_regime == 0 {
                lanes!(i => count[i] * self.ms_per_unit[0][term])
            } else {
                lanes!(i => count[i] * self.ms_per_unit[regime[i] % MAX_REGIMES][term])
            };
        }
        let (log_floor, p) = (self.in_regime(&self.log_floor, regime), self.in_regime(&self.stage_exponent, regime));
        if self.is_fused {
            self.stages.add_up::<N, true>(&times, &log_floor, &p)
        } else {
            self.stages.add_up::<N, false>(&times, &log_floor, &p)
        }
    }

    /// The p-norm of the GPU's time and the launch overhead.
    #[inline(always)]
    pub(crate) fn with_overhead<const N: usize>(
        &self,
        workload: &Workload,
        gpu: GpuTime<N>,
        regime: [usize; N],
    ) -> Cost<N> {
        if self.is_fused {
            self.add_overhead::<N, true>(workload, gpu, regime)
        } else {
            self.add_overhead::<N, false>(workload, gpu, regime)
        }
    }

    #[inline(always)]
    fn add_overhead<const N: usize, const FUSED: bool>(
        &self,
        workload: &Workload,
        gpu: GpuTime<N>,
        regime: [usize; N],
    ) -> Cost<N> {
        let GpuTime { log_largest, total, parts: mut shares } = gpu;
        let log_overhead = self.in_regime(&self.log_overhead, &regime);
        let q = self.in_regime(&self.launch_exponent, &regime);
        let log_ratio: [f32; N] = lanes!(i => log_largest[i] + fused_math::ln::<FUSED>(total[i]) - log_overhead[i]);
        let lesser: [f32; N] = lanes!(i => fused_math::exp::<FUSED>(-min(q[i] * log_ratio[i].abs(), 40.0)));
        let log_ms =
            lanes!(i => log_overhead[i] + max(log_ratio[i], 0.0) + fused_math::ln::<FUSED>(1.0 + lesser[i]) / q[i]);

        let to_share: [f32; N] =
            lanes!(i => (if log_ratio[i] > 0.0 { 1.0 } else { lesser[i] }) / ((1.0 + lesser[i]) * total[i]));
        for share in &mut shares[..terms_in_use::<N>(workload)] {
            *share = lanes!(i => share[i] * to_share[i]);
        }
        Cost { log_ms, shares, regime }
    }

    /// The posterior variance of the formula's log growth in one lane, by the delta method. The derivative of the log
    /// of the formula in a term's log weight is that term's share.
    #[inline(always)]
    pub(crate) fn growth_variance<const N: usize>(&self, from: &Cost<N>, to: &Cost<N>, lane: usize) -> f32 {
        let Some(covariance) = self.covariance.get(to.regime[lane]) else { return 0.0 };
        let change: [f32; MAX_TERMS] = std::array::from_fn(|term| to.shares[term][lane] - from.shares[term][lane]);
        let mut product = [0f32; MAX_TERMS];
        for (row, change) in covariance.iter().zip(change) {
            for (sum, value) in product.iter_mut().zip(row) {
                *sum += change * value;
            }
        }
        max(product.iter().zip(change).map(|(product, change)| product * change).sum(), 0.0)
    }

    #[inline(always)]
    fn in_regime<T: Copy + Default, const N: usize>(&self, values: &[T; MAX_REGIMES], regime: &[usize; N]) -> [T; N] {
        if self.last_regime == 0 { [values[0]; N] } else { lanes!(i => values[regime[i] % MAX_REGIMES]) }
    }
}
