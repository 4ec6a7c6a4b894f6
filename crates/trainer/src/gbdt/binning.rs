//! Features as bins, and the random thresholds that one tree may split them at.

use crate::random::{Rng, sample};
use kernelcast_model::residual::bin;
use rand::Rng as _;

pub(super) struct BinnedFeature {
    /// Each row's bin.
    pub bins: Vec<i8>,
    /// The bins that occur, ascending.
    occupied: Vec<i8>,
}

/// A feature's thresholds for one tree.
pub(super) struct Thresholds {
    /// Ascending.
    pub values: Vec<i8>,
    /// For each sampled row, how many of them its bin is above.
    pub ranks: Vec<u8>,
}

impl BinnedFeature {
    pub fn new(values: impl Iterator<Item = f32>) -> Self {
        let bins: Vec<i8> = values.map(bin).collect();
        let mut occurs = [false; 256];
        for &bin in &bins {
            occurs[usize::from(bin as u8)] = true;
        }
        Self { bins, occupied: (i8::MIN..=i8::MAX).filter(|&bin| occurs[usize::from(bin as u8)]).collect() }
    }

    pub fn varies(&self) -> bool {
        self.occupied.len() > 1
    }

    /// Draws up to `count` thresholds, each between another two neighbouring occupied bins.
    pub fn draw_thresholds(&self, count: usize, rows: &[usize], rng: &mut Rng) -> Thresholds {
        let mut values = Vec::new();
        for index in sample(rng, self.occupied.len() - 1, count) {
            let (low, high) = (i32::from(self.occupied[index]), i32::from(self.occupied[index + 1]));
            // Keeps off the bins beside a training value, which a query one token away can reach.
            let margin = i32::from(high - low > 2);
            values.push(rng.gen_range(low + margin..high - margin) as i8);
        }
        let rank_of_bin: [u8; 256] =
            std::array::from_fn(|bin| values.partition_point(|&value| value < bin as i8) as u8);
        Thresholds { values, ranks: rows.iter().map(|&row| rank_of_bin[usize::from(self.bins[row] as u8)]).collect() }
    }
}
