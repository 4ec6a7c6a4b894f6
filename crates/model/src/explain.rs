//! The reasons behind one prediction.

use crate::mean_function::CompiledMean;
use crate::model::Model;
use crate::residual::ResidualPrediction;
use crate::simd::Simd;
use crate::specialised::Specialised;
use kernelcast_features::{Registers, Unit};

const NEAREST_ROWS: usize = 4;
/// A row on another curve counts as this many times further away than one on the query's own.
const OTHER_CURVE_PENALTY: f64 = 3.0;

/// A query with nothing left open.
pub struct ResolvedQuery<'a> {
    pub model: &'a Model,
    pub compiled: &'a CompiledMean,
    /// Only a kernel's model is specialised to its categories.
    pub specialised: Option<&'a Specialised>,
    /// Every size, in the model's order.
    pub sizes: Vec<f64>,
}

#[derive(Clone, Debug)]
pub struct Explanation {
    pub terms: Vec<TermCost>,
    /// The share of the formula's time that no term accounts for: launch overhead and fixed cost.
    pub fixed_share: f64,
    pub formula_ms: f64,
    /// What each kind of residual model would add to the log of the formula.
    pub residuals: ResidualPrediction,
    pub roofline_ms: Option<f64>,
    /// For an op with more than one.
    pub regime: Option<String>,
}

#[derive(Clone, Debug)]
pub struct TermCost {
    pub name: String,
    pub unit: Unit,
    pub essential: bool,
    pub count: f64,
    /// Its share of the formula's time.
    pub share: f64,
}

#[derive(Clone, Debug)]
pub struct NearRow {
    /// The sizes that the model's rows vary in.
    pub sizes: Vec<(String, f64)>,
    pub latency_ms: f64,
}

impl ResolvedQuery<'_> {
    /// The variant whose rows answer.
    pub fn variant(&self) -> usize {
        self.specialised.map_or(0, |specialised| specialised.variant)
    }

    pub fn explain(&self) -> Explanation {
        let (mean, compiled, workload) = (self.model.mean(), self.compiled, self.model.workload());
        let (sizes, mut registers) = (self.sizes.as_chunks().0, Registers::<1>::default());
        let cost = mean.cost(compiled, sizes, &mut registers);
        let mut terms = Vec::new();
        for (term, [share]) in workload.terms.iter().zip(cost.shares) {
            let [count] = registers.get(term.count);
            let (name, unit, essential) = (term.name.clone(), term.unit, term.essential);
            terms.push(TermCost { name, unit, essential, count, share: share.into() });
        }
        let [residuals] = self.specialised.map_or(Simd::Portable, |specialised| specialised.simd).run(
            #[inline(always)]
            |simd| mean.residuals(compiled, sizes, &registers, &cost, simd),
        );
        Explanation {
            fixed_share: (1.0 - terms.iter().map(|term| term.share).sum::<f64>()).max(0.0),
            terms,
            formula_ms: f64::from(cost.log_ms[0]).exp(),
            residuals,
            roofline_ms: Some(mean.roofline_ms(compiled, &registers)[0]).filter(|&ms| ms > 0.0),
            regime: (workload.regimes.len() > 1).then(|| workload.regimes[cost.regime[0]].clone()),
        }
    }

    /// The few measured rows that are nearest in log sizes.
    pub fn nearest_rows(&self) -> Vec<NearRow> {
        let workload = self.model.workload();
        let asked = workload.magnitudes(&self.sizes);
        // A step's variances and pairs would only crowd its counts.
        let is_telling = |size: usize| self.specialised.is_some() || workload.sizes[size].whole;
        let mut rows = Vec::new();
        self.model.for_each_measured(self.variant(), |sizes, latency_ms| {
            let mut distance = 0.0;
            for (size, magnitude) in
                workload.magnitudes(sizes).into_iter().enumerate().filter(|(size, _)| is_telling(*size))
            {
                let penalty = if size == workload.size_axis() { 1.0 } else { OTHER_CURVE_PENALTY };
                distance += penalty * (magnitude / asked[size]).ln().abs();
            }
            rows.push((distance, sizes.to_vec(), latency_ms));
        });
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));

        let mut nearest = Vec::new();
        for (_, sizes, latency_ms) in rows.into_iter().take(NEAREST_ROWS) {
            let shown = (0..sizes.len()).filter(|&size| self.model.metadata().sizes[size].varies() && is_telling(size));
            nearest.push(NearRow {
                sizes: shown.map(|size| (workload.sizes[size].name.clone(), sizes[size])).collect(),
                latency_ms,
            });
        }
        nearest
    }
}
