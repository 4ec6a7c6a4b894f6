//! The reasons behind one answer.

use crate::answer::Answer;
use crate::error::QueryError;
use crate::parts::Model;
use crate::parts::vector::Vectors;
use crate::prepared::Prepared;
use kernelcast_features::{Registers, Unit};

const NEAREST_ROWS: usize = 4;

#[derive(Clone, Debug)]
pub struct Explanation {
    pub answer: Answer,
    pub terms: Vec<TermCost>,
    /// The part of the formula's time that no term accounts for: launch overhead and fixed cost.
    pub fixed_share: f64,
    pub formula_ms: f64,
    pub roofline_ms: Option<f64>,
    /// For an op with more than one.
    pub regime: Option<String>,
    pub nearest: Vec<NearRow>,
}

#[derive(Clone, Debug)]
pub struct TermCost {
    pub name: String,
    pub unit: Unit,
    pub essential: bool,
    pub count: f64,
    /// Its part of the formula's time.
    pub share: f64,
}

#[derive(Clone, Debug)]
pub struct NearRow {
    /// The sizes that the model's rows vary in.
    pub sizes: Vec<(String, f64)>,
    pub latency_ms: f64,
}

impl Prepared {
    #[doc(hidden)]
    pub fn explain(&self, sizes: &[f64]) -> Result<Explanation, QueryError> {
        let answer = self.answer(sizes)?;
        let (trend, option) = (&self.model.trend, self.option_of(&answer));
        let workload = &trend.workload;
        let sizes = &self.complete(sizes)?[..workload.sizes.len()];
        let mut registers = Registers::<1>::default();
        let cost = trend.cost(&option.compiled, sizes.as_chunks().0, &mut registers);
        let terms = workload.terms.iter().zip(cost.shares).map(|(term, [share])| TermCost {
            name: term.name.clone(),
            unit: term.unit,
            essential: term.essential,
            count: registers.get(term.count)[0],
            share: share.into(),
        });
        let terms: Vec<TermCost> = terms.collect();
        Ok(Explanation {
            answer,
            fixed_share: (1.0 - terms.iter().map(|term| term.share).sum::<f64>()).max(0.0),
            terms,
            formula_ms: f64::from(cost.log_ms[0]).exp(),
            roofline_ms: Some(trend.roofline_ms(&option.compiled, &registers)[0]).filter(|&ms| ms > 0.0),
            regime: (workload.regimes.len() > 1).then(|| workload.regimes[cost.regime[0]].clone()),
            nearest: self.nearest_rows(option.variant, sizes),
        })
    }

    /// The latency by the formula alone, with only the trees, and with only the networks.
    #[doc(hidden)]
    pub fn learners_alone(&self, sizes: &[f64], answer: &Answer) -> Result<[f64; 3], QueryError> {
        let (trend, option) = (&self.model.trend, self.option_of(answer));
        let sizes = self.complete(sizes)?;
        let (sizes, mut registers) = (sizes[..trend.workload.sizes.len()].as_chunks().0, Registers::<1>::default());
        let cost = trend.cost(&option.compiled, sizes, &mut registers);
        let [learned] = trend.learned(&option.compiled, sizes, &registers, &cost, Vectors::Portable);
        Ok([0.0, learned.trees, learned.networks].map(|correction| f64::from(cost.log_ms[0] + correction).exp()))
    }

    /// The model, the variant whose rows an answer uses, and all of its sizes in the model's order.
    #[doc(hidden)]
    pub fn resolved(&self, sizes: &[f64], answer: &Answer) -> Result<(&Model, usize, Vec<f64>), QueryError> {
        Ok((&self.model, self.option_of(answer).variant, self.complete(sizes)?[..self.model.card.sizes.len()].to_vec()))
    }

    fn nearest_rows(&self, variant: usize, sizes: &[f64]) -> Vec<NearRow> {
        let workload = &self.model.trend.workload;
        let mut rows: Vec<(f64, Vec<f64>, f64)> = Vec::new();
        self.model.surface.for_each_measured(workload, variant, &mut |row, latency_ms| {
            let gaps = workload
                .sizes
                .iter()
                .zip(row)
                .zip(sizes)
                .map(|((size, &a), &b)| (size.magnitude(a) / size.magnitude(b)).ln().abs());
            // The query's own curve counts as nearer than its neighbours.
            let distance =
                gaps.enumerate().map(|(size, gap)| if size == workload.size_axis() { gap } else { 3.0 * gap }).sum();
            rows.push((distance, row.to_vec(), latency_ms));
        });
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let near = |(_, row, latency_ms): (f64, Vec<f64>, f64)| {
            let varying = self.model.card.sizes.iter().zip(row).filter(|(seen, _)| seen.low != seen.high);
            NearRow { sizes: varying.map(|(seen, value)| (seen.column.clone(), value)).collect(), latency_ms }
        };
        rows.into_iter().take(NEAREST_ROWS).map(near).collect()
    }
}
