//! A log's steps as the fit takes them.

use kernelcast_features::ops::engine_step::{self, Certainty, DECODE, EAGER_DECODE};
use kernelcast_features::step::{GraphLimits, KernelTimes, Sums};
use kernelcast_features::{MAX_DERIVED_FEATURES, MAX_TERMS, Program, Registers, Workload};
use kernelcast_model::step::position;
use kernelcast_sweep::Sweep;
use std::collections::BTreeMap;

/// Steps whose positions round to the same multiples of this share a cell. A cell of `n` counts as the root of
/// `n` steps, since steps that follow each other are nearly the same.
pub(crate) const CELL_WIDTH: f64 = 0.333;
/// A longer log is thinned to about this many, in its fullest cells.
const MAX_STEPS: usize = 8000;

/// The op for one choice of the largest CUDA graphs.
pub(super) struct Form<'a> {
    pub workload: Workload,
    pub certainties: Vec<Certainty>,
    pub kernels: Option<&'a KernelTimes>,
    program: Program,
}

#[derive(Clone)]
pub(super) struct Observation {
    /// In the sweep.
    pub row: usize,
    pub log_ms: f64,
    pub regime: usize,
    /// Each term's time at its prior cost.
    pub prior_ms: [f64; MAX_TERMS],
    pub position: [f32; MAX_DERIVED_FEATURES],
    pub weight: f64,
}

impl<'a> Form<'a> {
    pub fn new(graph_limits: GraphLimits, kernels: Option<&'a KernelTimes>) -> Self {
        let (workload, certainties) = engine_step::workload(graph_limits, kernels);
        Self { program: workload.program(&[""; 0]), workload, certainties, kernels }
    }

    /// With the graphs that the log's engine has by default.
    pub fn usual(log: &'a Sweep) -> Self {
        Self::new(usual_graph_limits(log), log.kernels.as_deref())
    }

    pub fn terms(&self) -> usize {
        self.certainties.len()
    }

    pub fn observe(&self, sweep: &Sweep, row: usize, weight: f64) -> Observation {
        Observation { row, log_ms: sweep.rows[row].latency_ms.ln(), weight, ..self.at(sweep.sizes(row)) }
    }

    /// The kernels' time for the smallest step.
    pub fn single_decode_ms(&self) -> f64 {
        self.kernels_ms(&Sums { decodes: 1.0, ..Sums::default() }.sizes())
    }

    pub fn kernels_ms(&self, sizes: &[f64]) -> f64 {
        let step = self.at(sizes);
        let terms = step.prior_ms.iter().zip(&self.certainties);
        terms.filter(|(_, certainty)| **certainty != Certainty::Fixed).map(|(ms, _)| ms).sum()
    }

    fn at(&self, sizes: &[f64]) -> Observation {
        let (workload, mut registers) = (&self.workload, Registers::<1>::default());
        self.program.run(sizes.as_chunks().0, &mut registers);
        let mut prior_ms = [0.0; MAX_TERMS];
        for (ms, term) in prior_ms.iter_mut().zip(&workload.terms) {
            *ms = term.prior_cost * registers.get(term.count)[0];
        }
        let regime = registers.get(workload.regime)[0] as usize;
        Observation { row: 0, log_ms: 0.0, regime, prior_ms, position: position(workload, &registers), weight: 0.0 }
    }
}

impl Observation {
    pub fn phase(&self) -> usize {
        phase_of(self.regime)
    }
}

pub(super) fn usual_graph_limits(log: &Sweep) -> GraphLimits {
    log.kernels.as_ref().map_or_else(GraphLimits::default, |kernels| kernels.graph_limits)
}

/// 0 for steps with only decodes, and 1 for the others.
pub(super) fn phase_of(regime: usize) -> usize {
    usize::from(regime != DECODE && regime != EAGER_DECODE)
}

/// Those of these rows that a fit takes, in order, each with its weight.
pub(super) fn weighted(sweep: &Sweep, rows: impl Iterator<Item = usize>) -> Vec<(usize, f64)> {
    // The weights must be the same for every capture size, or their evidence could not be compared.
    let form = Form::new(GraphLimits::default(), None);
    let mut cells: BTreeMap<[i16; MAX_DERIVED_FEATURES], Vec<usize>> = BTreeMap::new();
    for row in rows {
        let cell = form.at(sweep.sizes(row)).position.map(|log| (f64::from(log) / CELL_WIDTH).round() as i16);
        cells.entry(cell).or_default().push(row);
    }
    let mut most_in_a_cell = MAX_STEPS;
    while most_in_a_cell > 1 && cells.values().map(|rows| rows.len().min(most_in_a_cell)).sum::<usize>() > MAX_STEPS {
        most_in_a_cell = most_in_a_cell * 3 / 4;
    }
    let mut kept = Vec::new();
    for rows in cells.values() {
        let count = rows.len().min(most_in_a_cell);
        kept.extend(
            (0..count)
                .map(|index| (rows[index * (rows.len() - 1) / (count - 1).max(1)], (count as f64).sqrt().recip())),
        );
    }
    kept.sort_by_key(|(row, _)| *row);
    kept
}
