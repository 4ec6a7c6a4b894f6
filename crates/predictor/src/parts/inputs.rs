//! What the trees and the networks see of a query.

use super::formula::lanes;
use super::{Cost, Setting};
use kernelcast_features::math::{greatest, least, ln_wide};
use kernelcast_features::{Registers, Workload};
use serde::{Deserialize, Serialize};

pub const MOST_INPUTS: usize = 32;
/// The trees see the inputs, and then the flags.
pub const TREE_COLUMNS: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    LogSize(u16),
    LogHint(u16),
    Share(u16),
    FixedShare,
    LogFormula,
    InRegime(u16),
}

/// A source, mapped so that its training range is 0 to 1 and clipped there. Far from the data the
/// correction then levels off, and the formula sets the slope.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub source: Source,
    pub low: f32,
    pub scale: f32,
}

/// Whether a category has one level.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flag {
    pub category: u16,
    pub level: u16,
    /// Its mean over the training rows, which stands in where the category's value is unseen.
    pub usual: f32,
}

impl Source {
    #[inline(always)]
    pub fn read<const N: usize>(
        self,
        workload: &Workload,
        sizes: &[[f64; N]],
        registers: &Registers<N>,
        cost: &Cost<N>,
    ) -> [f32; N] {
        match self {
            Self::LogSize(size) => {
                let (column, values) = (&workload.sizes[usize::from(size)], &sizes[usize::from(size)]);
                lanes!(i => ln_wide(greatest(column.magnitude(values[i]), 1e-30)))
            }
            Self::LogHint(hint) => {
                let values = registers.get(workload.hints[usize::from(hint)]);
                lanes!(i => ln_wide(greatest(values[i], 1e-30)))
            }
            Self::Share(term) => cost.shares[usize::from(term)],
            Self::FixedShare => {
                let mut left = [1f32; N];
                for share in &cost.shares[..workload.terms.len()] {
                    left = lanes!(i => left[i] - share[i]);
                }
                left
            }
            Self::LogFormula => cost.log_ms,
            Self::InRegime(regime) => lanes!(i => f32::from(u8::from(cost.regime[i] == usize::from(regime)))),
        }
    }

    pub(crate) fn is_sound(self, workload: &Workload) -> bool {
        match self {
            Self::LogSize(size) => usize::from(size) < workload.sizes.len(),
            Self::LogHint(hint) => usize::from(hint) < workload.hints.len(),
            Self::Share(term) => usize::from(term) < workload.terms.len(),
            Self::FixedShare | Self::LogFormula | Self::InRegime(_) => true,
        }
    }
}

impl Input {
    #[inline(always)]
    pub fn scaled(&self, raw: f32) -> f32 {
        least(greatest((raw - self.low) * self.scale, 0.0), 1.0)
    }
}

impl Flag {
    pub fn value(&self, setting: &Setting) -> f32 {
        let level = setting.levels.get(usize::from(self.category)).copied().flatten();
        level.map_or(self.usual, |level| f32::from(u8::from(level == self.level)))
    }
}

/// The trees' view of an input from 0 to 1: one of 256 bins, counted from -128.
#[inline(always)]
pub fn bin(input: f32) -> i8 {
    // Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits.
    (input * 255.0 + (12_582_912.0 - 128.0)).to_bits() as i8
}
