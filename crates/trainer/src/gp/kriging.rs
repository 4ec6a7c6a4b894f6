//! Simple kriging from the nearest rows: the posterior of a zero-mean Gaussian process at one point.
//!
//! ```text
//! L L^T = K + noise      mean = (L^-1 k) . (L^-1 y)      variance = k(x, x) - |L^-1 k|^2
//! ```
//!
//! The systems are small and many, so a library's overhead would take most of the time. Each lane of a vector
//! factorises another system, with `k` and `y` as two more rows, which turns them into `L^-1 k` and `L^-1 y`.

use super::kd_tree::{KdTree, NEIGHBOURS, Neighbours};
use kernelcast_features::fast_math::{exp, max, min};
use kernelcast_model::simd::Simd;

/// The points that are kriged side by side.
pub(super) const LANES: usize = 16;
/// A row with this noise variance gets no weight.
pub(super) const UNMEASURED: f32 = 1e4;
/// The rows of `k` and `y`.
const QUERY: usize = NEIGHBOURS;
const VALUES: usize = NEIGHBOURS + 1;
/// The cap keeps products of correlations from turning subnormal, which is slow.
const MAX_DISTANCE: f32 = 12.0;
/// Rounding must not leave a variance that is smaller than this share of the prior's.
const MIN_VARIANCE_SHARE: f32 = 1e-5;

type Lanes = [f32; LANES];

/// A point to krige at.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub features: &'a [f32],
    pub neighbours: &'a Neighbours,
}

#[derive(Clone, Copy)]
pub(super) struct Kriged {
    pub mean: f32,
    /// Without a new measurement's noise.
    pub variance: f32,
}

/// Working memory, and what is known of the rows.
pub(super) struct Kriging<'a> {
    tree: &'a KdTree,
    /// For each row, its value and the variance of that value's noise.
    values: &'a [f32],
    noise: &'a [f32],
    /// By neighbour, with the site itself last; then by feature.
    points: Vec<Lanes>,
    /// Only the lower triangle is used.
    matrix: Vec<[Lanes; NEIGHBOURS]>,
}

impl<'a> Kriging<'a> {
    pub fn new(tree: &'a KdTree, values: &'a [f32], noise: &'a [f32]) -> Self {
        let points = vec![[0.0; LANES]; (QUERY + 1) * tree.points.ncols()];
        Self { tree, values, noise, points, matrix: vec![[[0.0; LANES]; NEIGHBOURS]; VALUES + 1] }
    }

    /// For up to [`LANES`] sites.
    pub fn at(&mut self, sites: &[Site]) -> Vec<Kriged> {
        self.load(sites);
        Simd::best().run(
            #[inline(always)]
            |_| {
                self.correlate();
                self.factorise();
            },
        );
        let mut kriged = Vec::new();
        for lane in 0..sites.len() {
            let (mut mean, mut explained) = (0.0, 0.0);
            for (weight, value) in self.matrix[QUERY].iter().zip(&self.matrix[VALUES]) {
                mean += weight[lane] * value[lane];
                explained += weight[lane] * weight[lane];
            }
            let variance = self.tree.kernel.variance * (1.0 - explained).max(MIN_VARIANCE_SHARE);
            kriged.push(Kriged { mean, variance });
        }
        kriged
    }

    /// Fills the points, the diagonal and `y`. A slot with no neighbour gets a row that has no weight.
    fn load(&mut self, sites: &[Site]) {
        let (kernel, features) = (&self.tree.kernel, self.tree.points.ncols());
        let all_points = self.tree.points.as_slice().unwrap_or_default();
        let (of_neighbours, of_sites) = self.points.split_at_mut(QUERY * features);
        for slot in 0..NEIGHBOURS {
            let mut points = [&all_points[..features]; LANES];
            for (lane, site) in sites.iter().enumerate() {
                let (row, noise) = site.neighbours.get(slot).map_or((0, UNMEASURED), |row| (row, self.noise[row]));
                self.matrix[slot][slot][lane] = 1.0 + noise / kernel.variance;
                self.matrix[VALUES][slot][lane] = self.values[row];
                points[lane] = &all_points[row * features..][..features];
            }
            transpose(&points, &mut of_neighbours[slot * features..][..features]);
        }
        for (lane, site) in sites.iter().enumerate() {
            for ((lanes, value), rate) in of_sites.iter_mut().zip(site.features).zip(&kernel.inverse_length_scales) {
                lanes[lane] = value * rate;
            }
        }
    }

    /// Fills `K` below its diagonal, and `k`.
    #[inline(always)]
    fn correlate(&mut self) {
        let features = self.tree.points.ncols();
        for row in 1..=QUERY {
            let point = &self.points[row * features..][..features];
            for (column, entry) in self.matrix[row][..row].iter_mut().enumerate() {
                let mut distance = [0.0; LANES];
                for (a, b) in point.iter().zip(&self.points[column * features..]) {
                    for lane in 0..LANES {
                        distance[lane] += (a[lane] - b[lane]).abs();
                    }
                }
                *entry = distance;
            }
            for entry in self.matrix[row][..row].as_flattened_mut() {
                *entry = exp(-min(*entry, MAX_DISTANCE));
            }
        }
    }

    /// Cholesky-Crout, in place. The diagonal is left as it is.
    #[inline(always)]
    fn factorise(&mut self) {
        for column in 0..NEIGHBOURS {
            let (above, below) = self.matrix.split_at_mut(column + 1);
            let pivot_row = &above[column];
            let mut scale = less_products(pivot_row[column], &pivot_row[..column], pivot_row);
            for value in &mut scale {
                *value = 1.0 / max(*value, MIN_VARIANCE_SHARE).sqrt();
            }
            for row in below {
                let rest = less_products(row[column], &pivot_row[..column], row);
                for lane in 0..LANES {
                    row[column][lane] = rest[lane] * scale[lane];
                }
            }
        }
    }
}

/// Four points at a time make one store of each feature.
fn transpose(points: &[&[f32]; LANES], by_feature: &mut [Lanes]) {
    for (group, [a, b, c, d]) in points.as_chunks().0.iter().enumerate() {
        for ((((lanes, a), b), c), d) in by_feature.iter_mut().zip(*a).zip(*b).zip(*c).zip(*d) {
            lanes.as_chunks_mut().0[group] = [*a, *b, *c, *d];
        }
    }
}

/// `start`, less the dot product of `a` and `b`.
#[inline(always)]
fn less_products(mut start: Lanes, a: &[Lanes], b: &[Lanes]) -> Lanes {
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            start[lane] -= a[lane] * b[lane];
        }
    }
    start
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
    let values = Vec::from_iter((0..GP_ROWS).map(|row| gp_target(row) as f32));
    let mut kriging = Kriging::new(&tree, &values, &[GP_NOISE as f32; GP_ROWS]);
    let points =
        [0, GP_ROWS, GP_ROWS + 1, GP_ROWS + 2].map(|row| (gp_point(row), tree.nearest(&gp_point(row), Some(row))));
    let kriged = kriging.at(&points.each_ref().map(|(features, neighbours)| Site { features, neighbours }));
    assert!((gp_target(0) - f64::from(kriged[0].mean) - SKLEARN_ERROR_WITHOUT_FIRST_ROW).abs() < GP_TOLERANCE);
    for (query, kriged) in kriged[1..].iter().enumerate() {
        assert!((f64::from(kriged.mean) - SKLEARN_MEANS[query]).abs() < GP_TOLERANCE);
        assert!((f64::from(kriged.variance).sqrt() - SKLEARN_DEVIATIONS[query]).abs() < GP_TOLERANCE);
    }
}
