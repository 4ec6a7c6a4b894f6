//! The rows nearest to a configuration under a metric, and kriging from them.

use super::metric::Metric;
use kernelcast_features::math::{exp, least};
use kernelcast_predictor::parts::vector::Vectors;
use ndarray::Array2;

pub(crate) const NEIGHBOURS: usize = 32;
const LEAF: usize = 32;
/// A search stops after this many leaves, which bounds its time on large tables.
const MOST_LEAVES: usize = 40;

/// A k-d tree over weighted columns.
pub(crate) struct Neighbours {
    pub metric: Metric,
    points: Array2<f32>,
    nodes: Vec<Node>,
}

enum Node {
    /// Its lower half follows it.
    Split {
        column: usize,
        at: f32,
        upper: usize,
    },
    Leaf {
        rows: Vec<u32>,
        columns: Vec<[f32; LEAF]>,
    },
}

/// Up to `NEIGHBOURS` rows, nearest first.
#[derive(Clone, Copy)]
pub(crate) struct Nearest {
    rows: [u32; NEIGHBOURS],
    distances: [f32; NEIGHBOURS],
    count: usize,
}

/// The best linear estimate from the nearest rows.
pub(crate) struct Kriging {
    pub nearest: Nearest,
    weights: [f32; NEIGHBOURS],
    /// What they leave unexplained, without the noise.
    pub variance: f32,
}

impl Neighbours {
    /// Only the `rows` of `columns` can be found.
    pub fn new(metric: Metric, columns: &Array2<f32>, mut rows: Vec<u32>) -> Self {
        let mut tree = Self { points: columns * &ndarray::aview1(&metric.weights), metric, nodes: Vec::new() };
        tree.grow(&mut rows);
        tree
    }

    fn grow(&mut self, rows: &mut [u32]) {
        let points = &self.points;
        if rows.len() <= LEAF || points.ncols() == 0 {
            let rows = &rows[..rows.len().min(LEAF)];
            let columns = points
                .columns()
                .into_iter()
                .map(|column| std::array::from_fn(|slot| rows.get(slot).map_or(0.0, |&row| column[row as usize])));
            return self.nodes.push(Node::Leaf { rows: rows.to_vec(), columns: columns.collect() });
        }
        let probes = || rows.iter().step_by(rows.len().div_ceil(64));
        let spread = |column: usize| {
            let centre = probes().map(|&row| points[[row as usize, column]]).sum::<f32>() / probes().count() as f32;
            probes().map(|&row| (points[[row as usize, column]] - centre).abs()).sum::<f32>()
        };
        let column = (0..points.ncols())
            .map(|column| (spread(column), column))
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map_or(0, |best| best.1);
        let value = |row: u32| points[[row as usize, column]];
        rows.sort_unstable_by(|&a, &b| value(a).total_cmp(&value(b)).then(a.cmp(&b)));
        // Grids repeat their values, and a cut between two of them separates far better.
        let middle = rows.len() / 2;
        let cuts = [
            rows.partition_point(|&row| value(row) < value(rows[middle])),
            rows.partition_point(|&row| value(row) <= value(rows[middle])),
        ];
        let cut = cuts
            .into_iter()
            .filter(|cut| cut.abs_diff(middle) < middle * 7 / 8)
            .min_by_key(|cut| cut.abs_diff(middle))
            .unwrap_or(middle);
        let (at, index) = ((value(rows[cut - 1]) + value(rows[cut])) / 2.0, self.nodes.len());
        self.nodes.push(Node::Split { column, at, upper: 0 });
        self.grow(&mut rows[..cut]);
        self.nodes[index] = Node::Split { column, at, upper: self.nodes.len() };
        self.grow(&mut rows[cut..]);
    }

    /// The rows nearest to these columns, leaving out `except`.
    pub fn nearest(&self, columns: &[f32], except: Option<usize>) -> Nearest {
        let point: Vec<f32> = columns.iter().zip(&self.metric.weights).map(|(value, weight)| value * weight).collect();
        Vectors::best().run(
            #[inline(always)]
            |_| self.search(&point, except.map_or(u32::MAX, |row| row as u32)),
        )
    }

    /// Visits the leaves in the order of the cuts that lie between them and the point.
    #[inline(always)]
    fn search(&self, point: &[f32], except: u32) -> Nearest {
        let mut nearest = Nearest { rows: [0; NEIGHBOURS], distances: [f32::MAX; NEIGHBOURS], count: 0 };
        // Distances are not negative, so their bits sort as they do.
        let mut waiting = std::collections::BinaryHeap::with_capacity(128);
        waiting.push(std::cmp::Reverse((0u32, 0usize)));
        for _ in 0..MOST_LEAVES {
            let Some(std::cmp::Reverse((apart, mut node))) = waiting.pop() else { break };
            if f32::from_bits(apart) > nearest.distances[NEIGHBOURS - 1] {
                break;
            }
            while let Node::Split { column, at, upper } = self.nodes[node] {
                let (near, far) = if point[column] < at { (node + 1, upper) } else { (upper, node + 1) };
                waiting.push(std::cmp::Reverse(((f32::from_bits(apart) + (point[column] - at).abs()).to_bits(), far)));
                node = near;
            }
            if let Node::Leaf { rows, columns } = &self.nodes[node] {
                for (&row, distance) in rows.iter().zip(distances(columns, point.iter().copied())) {
                    if distance < nearest.distances[NEIGHBOURS - 1] && row != except {
                        nearest.insert(row, distance);
                    }
                }
            }
        }
        nearest
    }

    /// `noise` has each row's variance about its surroundings.
    pub fn krige(&self, nearest: Nearest, noise: &[f32]) -> Kriging {
        Vectors::best().run(
            #[inline(always)]
            |_| self.solve(nearest, noise),
        )
    }

    #[inline(always)]
    fn solve(&self, nearest: Nearest, noise: &[f32]) -> Kriging {
        let count = nearest.count;
        let mut columns = vec![[0f32; NEIGHBOURS]; self.points.ncols()];
        for (slot, row) in nearest.rows().enumerate() {
            columns.iter_mut().zip(self.points.row(row)).for_each(|(column, &value)| column[slot] = value);
        }
        let mut matrix = [[0f32; NEIGHBOURS]; NEIGHBOURS];
        for (slot, row) in nearest.rows().enumerate() {
            matrix[slot] = correlations(distances(&columns, columns.iter().map(|column| column[slot])));
            matrix[slot][slot] += noise[row] / self.metric.variance;
        }
        let target = correlations(nearest.distances);

        let mut weights = target;
        for pivot in 0..count {
            let (row, inverse) = (matrix[pivot], 1.0 / matrix[pivot][pivot]);
            for below in pivot + 1..count {
                let factor = row[below] * inverse;
                for slot in 0..NEIGHBOURS {
                    matrix[below][slot] -= factor * row[slot];
                }
                weights[below] -= factor * weights[pivot];
            }
        }
        for pivot in (0..count).rev() {
            let known: f32 = (pivot + 1..count).map(|slot| matrix[pivot][slot] * weights[slot]).sum();
            weights[pivot] = (weights[pivot] - known) / matrix[pivot][pivot];
        }
        let explained: f32 = weights[..count].iter().zip(target).map(|(weight, target)| weight * target).sum();
        Kriging { nearest, weights, variance: self.metric.variance * (1.0 - explained).max(1e-5) }
    }
}

#[inline(always)]
fn distances(columns: &[[f32; LEAF]], point: impl Iterator<Item = f32>) -> [f32; LEAF] {
    let mut sums = [0f32; LEAF];
    for (column, value) in columns.iter().zip(point) {
        for slot in 0..LEAF {
            sums[slot] += (column[slot] - value).abs();
        }
    }
    sums
}

#[inline(always)]
fn correlations(mut distances: [f32; NEIGHBOURS]) -> [f32; NEIGHBOURS] {
    for distance in &mut distances {
        // The cap keeps products of correlations from turning subnormal, which is slow.
        *distance = exp(-least(*distance, 12.0));
    }
    distances
}

impl Nearest {
    pub fn rows(&self) -> impl Iterator<Item = usize> + Clone {
        self.rows[..self.count].iter().map(|&row| row as usize)
    }

    #[inline(always)]
    fn insert(&mut self, row: u32, distance: f32) {
        let mut slot = self.count.min(NEIGHBOURS - 1);
        self.count = slot + 1;
        while slot > 0 && self.distances[slot - 1] > distance {
            (self.rows[slot], self.distances[slot]) = (self.rows[slot - 1], self.distances[slot - 1]);
            slot -= 1;
        }
        (self.rows[slot], self.distances[slot]) = (row, distance);
    }
}

impl Kriging {
    pub fn estimate(&self, value: impl Fn(usize) -> f32) -> f32 {
        self.nearest.rows().zip(self.weights).map(|(row, weight)| weight * value(row)).sum()
    }
}

#[test]
fn finds_the_nearest_rows_and_interpolates_them() {
    let mut random = kernelcast_features::Random::new(5);
    let columns = Array2::from_shape_fn((3000, 2), |_| random.unit() as f32);
    let metric = Metric { weights: vec![1.0, 2.0], variance: 1.0, noise: 1e-3 };
    let tree = Neighbours::new(metric.clone(), &columns, (0..3000).collect());
    let value = |row: usize| (3.0 * columns[[row, 0]]).sin() + columns[[row, 1]];
    for row in 0..50 {
        let point = columns.row(row).to_vec();
        let mut others: Vec<usize> = (0..3000).filter(|&other| other != row).collect();
        others.sort_by_cached_key(|&other| metric.distance(&point, &columns.row(other).to_vec()).to_bits());
        let nearest = tree.nearest(&point, Some(row));
        assert_eq!(nearest.rows().take(8).collect::<Vec<_>>(), others[..8]);
        assert!((tree.krige(nearest, &[1e-3; 3000]).estimate(value) - value(row)).abs() < 0.03);
    }
}
