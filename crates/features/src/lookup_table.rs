//! A function that is too slow to compute for each query, tabulated at training time.

use crate::fast_math::{exp, ln_f64, max, min};
use crate::validation::{FailedCheck, ensure};

const MAX_AXES: usize = 6;

/// Multilinear interpolation of a log value between log arguments. It is flat outside its axes.
#[derive(Clone, Debug, PartialEq)]
pub struct LookupTable {
    pub log_axes: Vec<Vec<f32>>,
    /// Row-major: the last axis varies fastest.
    pub log_values: Vec<f32>,
}

/// An argument that lies between two ticks of its axis.
#[derive(Clone, Copy, Default)]
struct Between {
    stride: usize,
    fraction: f32,
}

impl LookupTable {
    pub(crate) fn validate(&self, arguments: usize) -> Result<(), FailedCheck> {
        let cells = self.log_axes.iter().try_fold(1usize, |cells, axis| cells.checked_mul(axis.len()));
        ensure(arguments == self.log_axes.len() && arguments <= MAX_AXES, "a look-up has an axis for each argument")?;
        ensure(cells == Some(self.log_values.len()) && cells != Some(0), "a look-up has a value for each cell")?;
        ensure(self.log_axes.iter().all(|axis| axis.is_sorted_by(|a, b| a < b)), "a look-up's axes ascend")?;
        let mut numbers = self.log_axes.iter().flatten().chain(&self.log_values);
        ensure(numbers.all(|number| number.is_finite()), "a look-up's numbers are finite")
    }

    pub(crate) fn at(&self, arguments: impl Iterator<Item = f64>) -> f64 {
        // Most arguments lie on a tick, so only the others add corners.
        let mut between = [Between::default(); MAX_AXES];
        let (mut count, mut first_cell, mut stride) = (0, 0, self.log_values.len());
        for (axis, argument) in self.log_axes.iter().zip(arguments) {
            stride /= axis.len();
            let x = min(max(ln_f64(max(argument, 1e-30)), axis[0]), axis[axis.len() - 1]);
            let below = axis.partition_point(|&tick| tick <= x) - 1;
            first_cell += below * stride;
            if x > axis[below] {
                between[count] = Between { stride, fraction: (x - axis[below]) / (axis[below + 1] - axis[below]) };
                count += 1;
            }
        }
        f64::from(exp(self.interpolate(first_cell, &between[..count])))
    }

    fn interpolate(&self, cell: usize, between: &[Between]) -> f32 {
        let Some((first, rest)) = between.split_first() else { return self.log_values[cell] };
        let low = self.interpolate(cell, rest);
        low + first.fraction * (self.interpolate(cell + first.stride, rest) - low)
    }
}
