//! The model's formula in double precision, with its gradient in the parameters.

use kernelcast_features::{MAX_TERMS, Workload};
use kernelcast_model::formula::{
    GLOBAL_PARAMETERS, LAUNCH_EXPONENT, LOG_FLOOR, LOG_OVERHEAD, STAGE_EXPONENT, exponent, stages,
};
use std::ops::Range;

/// A p-norm with this exponent is within 6% of the maximum of two operands.
pub(crate) const MAX_EXPONENT: f64 = 12.0;

/// Room for any op's parameter vector.
pub(super) type Parameters = [f64; MAX_TERMS + GLOBAL_PARAMETERS];

/// The form of one op's formula.
pub(super) struct FormulaShape {
    pub stages: Vec<Range<usize>>,
    pub terms: usize,
    pub max_exponent: f64,
}

pub(super) struct Evaluation {
    pub log_ms: f64,
    pub gradient: Parameters,
}

impl FormulaShape {
    pub fn new(workload: &Workload, max_exponent: f64) -> Self {
        Self { stages: stages(workload), terms: workload.terms.len(), max_exponent }
    }

    pub fn parameters(&self) -> usize {
        self.terms + GLOBAL_PARAMETERS
    }

    /// `log_terms` has the log of each term's time at its prior cost.
    pub fn evaluate(&self, parameters: &Parameters, log_terms: &[f64; MAX_TERMS]) -> Evaluation {
        let terms = self.terms;
        let p = exponent(parameters[terms + STAGE_EXPONENT], self.max_exponent);
        let q = exponent(parameters[terms + LAUNCH_EXPONENT], self.max_exponent);
        let log_overhead = parameters[terms + LOG_OVERHEAD];
        let log_times: [f64; MAX_TERMS] = std::array::from_fn(|term| log_terms[term] + parameters[term]);

        // First the GPU's time and its gradient.
        let mut gradient = Parameters::default();
        let mut gpu_ms = parameters[terms + LOG_FLOOR].exp();
        gradient[terms + LOG_FLOOR] = gpu_ms;
        for stage in &self.stages {
            if stage.len() == 1 {
                gradient[stage.start] = log_times[stage.start].exp();
                gpu_ms += gradient[stage.start];
                continue;
            }
            let log_top = log_times[stage.clone()].iter().copied().fold(f64::MIN, f64::max);
            let mut sum = 0.0;
            for term in stage.clone() {
                gradient[term] = (p * (log_times[term] - log_top)).exp();
                sum += gradient[term];
            }
            let log_stage_ms = log_top + sum.ln() / p;
            let stage_ms = log_stage_ms.exp();
            for term in stage.clone() {
                gradient[term] *= stage_ms / sum;
                gradient[terms + STAGE_EXPONENT] += gradient[term] * (log_times[term] - log_stage_ms) / p;
            }
            gpu_ms += stage_ms;
        }

        // Then the p-norm with the overhead, and the chain rule through it.
        let log_ratio = gpu_ms.ln() - log_overhead;
        let lesser = (-q * log_ratio.abs()).exp();
        let log_ms = log_overhead + log_ratio.max(0.0) + lesser.ln_1p() / q;
        let gpu_share = if log_ratio > 0.0 { 1.0 } else { lesser } / (1.0 + lesser);
        for slope in &mut gradient {
            *slope *= gpu_share / gpu_ms;
        }
        let per_parameter = |exponent: f64| if exponent < self.max_exponent { exponent - 1.0 } else { 0.0 };
        gradient[terms + LOG_OVERHEAD] = 1.0 - gpu_share;
        gradient[terms + STAGE_EXPONENT] *= per_parameter(p);
        gradient[terms + LAUNCH_EXPONENT] = (gpu_share * log_ratio + log_overhead - log_ms) / q * per_parameter(q);
        Evaluation { log_ms, gradient }
    }
}

#[test]
fn agrees_with_the_model_and_with_finite_differences() {
    use kernelcast_features::device::DataSheet;
    use kernelcast_features::{Observed, Registers, ops};
    use kernelcast_model::{EncodedCategories, formula::Formula};
    use rand::{Rng, SeedableRng};

    let (workload, sheet) = (ops::named("gemm").unwrap().workload(&Observed::default()), &DataSheet::TYPICAL);
    let fp8 = EncodedCategories { keys: vec!["fp8".into()], codes: vec![None], variant: None };
    let (shape, mut rng) = (FormulaShape::new(&workload, 12.0), rand_chacha::ChaCha8Rng::seed_from_u64(2));
    for _ in 0..200 {
        let mut parameters: Parameters = std::array::from_fn(|_| rng.gen_range(-1.2..1.2f32).into());
        parameters[shape.terms + LOG_FLOOR] -= 5.0;
        parameters[shape.terms + LOG_OVERHEAD] -= 5.0;
        let sizes = [(); 3].map(|()| rng.gen_range(0.0..11.0f64).exp().ceil());
        let mut registers = Registers::<1>::default();
        workload.program(&fp8.keys).run(sizes.as_chunks().0, &mut registers);
        let mut log_terms = [0.0; MAX_TERMS];
        for (index, prior_ms) in workload.prior_ms_per_unit(sheet, &fp8.keys).into_iter().enumerate() {
            log_terms[index] = (registers.get(workload.terms[index].count)[0] * prior_ms).ln();
        }
        let Evaluation { log_ms, gradient } = shape.evaluate(&parameters, &log_terms);

        // The model computes in single precision.
        let shared = parameters[..shape.parameters()].iter().map(|&value| value as f32).collect();
        let formula = Formula { shared, max_exponent: 12.0, ..Formula::default() };
        let cost = formula.compile(&workload, sheet, &fp8).cost(&workload, &registers);
        assert!((f64::from(cost.log_ms[0]) - log_ms).abs() < 1e-5);
        assert!((0..shape.terms).all(|term| (f64::from(cost.shares[term][0]) - gradient[term]).abs() < 1e-4));
        // A forward difference errs by half its step times the curvature, which is under 6 here.
        for index in 0..shape.parameters() {
            let mut moved = parameters;
            moved[index] += 1e-3;
            let difference = (shape.evaluate(&moved, &log_terms).log_ms - log_ms) / 1e-3;
            assert!((difference - gradient[index]).abs() < 3e-3, "{index}");
        }
    }
}
