//! The part of a model that holds everywhere: the formula, and the trees and networks on its residual.

use super::formula::lanes;
use super::vector::Vectors;
use super::{
    Cost, Flag, Forest, Formula, Input, MOST_INPUTS, Network, ReadyNetwork, Setting, TREE_COLUMNS, Weights, all_finite,
    bin,
};
use kernelcast_features::device::DataSheet;
use kernelcast_features::math::greatest;
use kernelcast_features::{Program, Registers, Workload};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trend {
    pub workload: Workload,
    /// The rates that the formula's weights are relative to.
    pub sheet: DataSheet,
    /// Whether `sheet` is the device's own, and so gives a roofline.
    pub sheet_is_known: bool,
    pub formula: Formula,
    pub inputs: Vec<Input>,
    pub flags: Vec<Flag>,
    pub forest: Forest,
    /// Their mean is used.
    pub networks: Vec<Network>,
    /// The trees' weight in the blend; the networks have the rest.
    pub tree_share: f32,
}

/// A trend compiled for one setting.
#[derive(Clone, Debug)]
pub struct Compiled {
    pub program: Program,
    pub weights: Weights,
    roofline_ms: Vec<f64>,
    flag_bins: [i8; TREE_COLUMNS],
    networks: Vec<ReadyNetwork>,
}

/// What each learner alone would add to the log of the formula.
#[derive(Clone, Copy, Debug, Default)]
pub struct Learned {
    pub trees: f32,
    pub networks: f32,
}

impl Trend {
    pub fn compile(&self, setting: &Setting) -> Compiled {
        let flags: Vec<f32> = self.flags.iter().map(|flag| flag.value(setting)).collect();
        let mut flag_bins = [bin(0.0); TREE_COLUMNS];
        flag_bins[self.inputs.len()..].iter_mut().zip(&flags).for_each(|(slot, &flag)| *slot = bin(flag));
        Compiled {
            program: self.workload.program(&setting.keys),
            weights: self.formula.weights(&self.workload, &self.sheet, setting),
            roofline_ms: self.workload.roofline_weights(self.sheet_is_known.then_some(&self.sheet), &setting.keys),
            flag_bins,
            networks: self.networks.iter().map(|network| network.ready(&flags)).collect(),
        }
    }

    /// Counts the work into `registers`, and applies the formula.
    #[inline(always)]
    pub fn cost<const N: usize>(
        &self,
        compiled: &Compiled,
        sizes: &[[f64; N]],
        registers: &mut Registers<N>,
    ) -> Cost<N> {
        compiled.program.run(sizes, registers);
        compiled.weights.cost(&self.workload, registers)
    }

    /// The least time that the data sheet allows for the work in `registers`, or 0 without a sheet.
    #[inline(always)]
    pub fn roofline_ms<const N: usize>(&self, compiled: &Compiled, registers: &Registers<N>) -> [f64; N] {
        let mut least = [0.0; N];
        for (term, ms) in self.workload.terms.iter().zip(&compiled.roofline_ms) {
            let count = registers.get(term.count);
            least = lanes!(i => greatest(count[i] * ms, least[i]));
        }
        least
    }

    #[inline(always)]
    pub fn learned<const N: usize>(
        &self,
        compiled: &Compiled,
        sizes: &[[f64; N]],
        registers: &Registers<N>,
        cost: &Cost<N>,
        vectors: Vectors,
    ) -> [Learned; N] {
        let mut rows = [[0f32; MOST_INPUTS]; N];
        for (index, input) in self.inputs.iter().enumerate().take(MOST_INPUTS) {
            let raw = input.source.read(&self.workload, sizes, registers, cost);
            let scaled: [f32; N] = lanes!(i => input.scaled(raw[i]));
            rows.iter_mut().zip(scaled).for_each(|(row, value)| row[index] = value);
        }
        // One learner takes all the rows before the next starts, so that its weights stay in the cache.
        let (mut trees, mut networks) = ([0f32; N], [0f32; N]);
        for network in &compiled.networks {
            network.add_to(&mut networks, 1.0 / compiled.networks.len() as f32, &rows, vectors);
        }
        for (row, trees) in rows.iter().zip(&mut trees) {
            let mut bins = compiled.flag_bins;
            for index in 0..MOST_INPUTS {
                // Each slot is an input or a flag, and holds the bin of 0 on the other side.
                bins[index] ^= bin(row[index]) ^ bin(0.0);
            }
            *trees = self.forest.log_correction(&bins, vectors);
        }
        lanes!(i => Learned { trees: trees[i], networks: networks[i] })
    }

    #[inline(always)]
    pub fn blend(&self, learned: Learned) -> f32 {
        self.tree_share * learned.trees + (1.0 - self.tree_share) * learned.networks
    }

    pub(crate) fn is_sound(&self) -> bool {
        let sheet = &self.sheet;
        let rates = [sheet.memory_bytes_per_s, sheet.link_bytes_per_s].into_iter().chain(sheet.flops_per_s);
        self.workload.is_sound()
            && rates.into_iter().all(|rate| rate >= 1.0 && rate.is_finite())
            && self.formula.is_sound(&self.workload)
            && self.inputs.len() <= MOST_INPUTS
            && self
                .inputs
                .iter()
                .all(|input| input.source.is_sound(&self.workload) && all_finite(&[input.low, input.scale]))
            && self.flags.iter().all(|flag| (0.0..=1.0).contains(&flag.usual))
            && self.forest.is_sound()
            && self.networks.iter().all(|network| network.is_sound(self.inputs.len(), self.flags.len()))
            && (0.0..=1.0).contains(&self.tree_share)
    }
}
