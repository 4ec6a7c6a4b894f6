//! Simple kriging from the nearest rows: the posterior of a zero-mean Gaussian process at one point.
//!
//! ```text
//! weights = (K + noise)^-1 k      mean = weights . y      variance = k(x, x) - weights . k
//! ```

use super::kd_tree::{KdTree, NEIGHBOURS, Neighbours, distances};
use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};
use kernelcast_features::fast_math::{exp, min};
use kernelcast_model::simd::Simd;

pub(super) struct Kriging {
    pub neighbours: Neighbours,
    weights: Col<f32>,
    /// Without a new measurement's noise.
    pub variance: f32,
}

impl Kriging {
    /// `noise` has each row's noise variance.
    pub fn new(tree: &KdTree, neighbours: Neighbours, noise: &[f32]) -> Self {
        let (count, prior_variance) = (neighbours.count, tree.kernel.variance);
        let mut among = Mat::<f32>::zeros(count, count);
        let to_point = Simd::best().run(
            #[inline(always)]
            |_| {
                let features = tree.gather(neighbours.as_slice());
                for (slot, row) in neighbours.rows().enumerate() {
                    let mut column = correlations(distances(&features, features.iter().map(|feature| feature[slot])));
                    column[slot] += noise[row] / prior_variance;
                    among.col_as_slice_mut(slot).copy_from_slice(&column[..count]);
                }
                correlations(neighbours.distances)
            },
        );
        let mut weights: Col<f32> = to_point[..count].iter().copied().collect();
        match among.llt(Side::Lower) {
            Ok(factor) => factor.solve_in_place(weights.as_mat_mut()),
            // The prior is all that is left.
            Err(_) => weights.fill(0.0),
        }
        let explained: f32 = weights.iter().zip(to_point).map(|(weight, correlation)| weight * correlation).sum();
        Self { neighbours, weights, variance: prior_variance * (1.0 - explained).max(1e-5) }
    }

    /// The posterior mean, when each row has this value.
    pub fn mean(&self, value: impl Fn(usize) -> f32) -> f32 {
        self.neighbours.rows().zip(self.weights.iter()).map(|(row, weight)| weight * value(row)).sum()
    }
}

#[inline(always)]
fn correlations(mut distances: [f32; NEIGHBOURS]) -> [f32; NEIGHBOURS] {
    for distance in &mut distances {
        // The cap keeps products of correlations from turning subnormal, which is slow.
        *distance = exp(-min(*distance, 12.0));
    }
    distances
}

#[test]
fn agrees_with_scikit_learn() {
    use super::kernel::ArdKernel;
    use crate::reference::*;
    let inverse_length_scales = GP_INVERSE_LENGTH_SCALES.to_vec();
    let kernel = ArdKernel { inverse_length_scales, variance: GP_VARIANCE as f32, noise: GP_NOISE as f32 };
    let features = ndarray::Array2::from_shape_fn((GP_ROWS, 2), |(row, feature)| gp_point(row)[feature]);
    // All the rows fit into one neighbourhood, so local kriging is the exact posterior.
    let tree = KdTree::new(kernel, &features);
    let krige = |row, except| Kriging::new(&tree, tree.nearest(&gp_point(row), except), &[GP_NOISE as f32; GP_ROWS]);
    let mean = |kriging: &Kriging| f64::from(kriging.mean(|row| gp_target(row) as f32));
    for query in 0..3 {
        let kriging = krige(GP_ROWS + query, None);
        assert!((mean(&kriging) - SKLEARN_MEANS[query]).abs() < GP_TOLERANCE);
        assert!((f64::from(kriging.variance).sqrt() - SKLEARN_DEVIATIONS[query]).abs() < GP_TOLERANCE);
    }
    assert!((gp_target(0) - mean(&krige(0, Some(0))) - SKLEARN_ERROR_WITHOUT_FIRST_ROW).abs() < GP_TOLERANCE);
}
