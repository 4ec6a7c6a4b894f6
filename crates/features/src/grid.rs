//! A function that is too slow to compute for each query, tabulated at training time.

use crate::math::{exp, greatest, least, ln_wide};
use serde::{Deserialize, Serialize};

pub(crate) const MOST_INPUTS: usize = 6;

/// Interpolates the logarithm of a value between the logarithms of its inputs; flat outside them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    pub(crate) log_axes: Vec<Vec<f32>>,
    /// Row-major: the last axis varies fastest.
    pub(crate) log_values: Vec<f32>,
}

impl Grid {
    pub(crate) fn is_sound(&self, inputs: usize) -> bool {
        let cells = self.log_axes.iter().try_fold(1usize, |cells, axis| cells.checked_mul(axis.len()));
        inputs == self.log_axes.len()
            && inputs <= MOST_INPUTS
            && cells == Some(self.log_values.len())
            && !self.log_values.is_empty()
            && self.log_axes.iter().all(|axis| axis.is_sorted_by(|a, b| a < b))
            && self.log_axes.iter().flatten().chain(&self.log_values).all(|x| x.is_finite())
    }

    pub(crate) fn at(&self, inputs: impl Iterator<Item = f64>) -> f64 {
        // Most inputs lie on a grid line, so only the others add corners.
        let mut between = [(0usize, 0f32); MOST_INPUTS];
        let (mut count, mut first, mut stride) = (0, 0, self.log_values.len());
        for (axis, input) in self.log_axes.iter().zip(inputs) {
            stride /= axis.len();
            let x = least(greatest(ln_wide(greatest(input, 1e-30)), axis[0]), axis[axis.len() - 1]);
            let below = axis.partition_point(|&line| line <= x) - 1;
            first += below * stride;
            if x > axis[below] {
                between[count] = (stride, (x - axis[below]) / (axis[below + 1] - axis[below]));
                count += 1;
            }
        }
        f64::from(exp(self.blend(first, &between[..count])))
    }

    fn blend(&self, cell: usize, between: &[(usize, f32)]) -> f32 {
        let Some((&(stride, share), rest)) = between.split_first() else { return self.log_values[cell] };
        let low = self.blend(cell, rest);
        low + share * (self.blend(cell + stride, rest) - low)
    }
}
