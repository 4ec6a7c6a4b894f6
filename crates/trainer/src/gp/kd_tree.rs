//! Approximate nearest neighbours under the kernel's distance: a k-d tree, searched best bin first.

use super::kernel::ArdKernel;
use crate::featuriser::FeatureRow;
use kernelcast_model::simd::Simd;
use ndarray::Array2;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The rows that a search returns, and that a leaf holds: a whole number of vectors.
pub(super) const NEIGHBOURS: usize = 32;
/// A search of the k-d tree stops after this many leaves, which bounds its time on large tables.
const MAX_LEAVES: usize = 16;
/// The rows in those leaves.
const PLACES: u32 = (MAX_LEAVES * NEIGHBOURS) as u32;

pub(crate) struct KdTree {
    pub kernel: ArdKernel,
    /// Each row's features, in length scales.
    pub(super) points: Array2<f32>,
    nodes: Vec<Node>,
}

enum Node {
    /// Its lower half is the next node.
    Split {
        feature: usize,
        threshold: f32,
        upper: usize,
    },
    Leaf {
        rows: Vec<u32>,
        features: Vec<[f32; NEIGHBOURS]>,
    },
}

/// Up to [`NEIGHBOURS`] rows, nearest first.
#[derive(Clone, Copy)]
pub(crate) struct Neighbours {
    rows: [u32; NEIGHBOURS],
    count: u32,
}

impl KdTree {
    pub fn new(kernel: ArdKernel, features: &Array2<f32>) -> Self {
        let points = features * &ndarray::aview1(&kernel.inverse_length_scales);
        let mut tree = Self { kernel, points, nodes: Vec::new() };
        tree.grow(&mut Vec::from_iter(0..features.nrows() as u32));
        tree
    }

    fn grow(&mut self, rows: &mut [u32]) {
        if rows.len() <= NEIGHBOURS || self.points.ncols() == 0 {
            let rows = &rows[..rows.len().min(NEIGHBOURS)];
            return self.nodes.push(Node::Leaf { rows: rows.to_vec(), features: self.gather(rows) });
        }
        let feature = self.widest_feature(rows);
        let value = |row: u32| self.points[[row as usize, feature]];
        let mut sorted: Vec<(f32, u32)> = rows.iter().map(|&row| (value(row), row)).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        rows.iter_mut().zip(sorted).for_each(|(row, (_, sorted))| *row = sorted);

        // Grids repeat their values, and a cut between two of them separates far better than one at the
        // median, as long as it leaves each side a sixteenth.
        let middle = rows.len() / 2;
        let before = rows.partition_point(|&row| value(row) < value(rows[middle]));
        let after = rows.partition_point(|&row| value(row) <= value(rows[middle]));
        let nearer = if middle - before <= after - middle { before } else { after };
        let cut = if nearer.abs_diff(middle) < middle * 7 / 8 { nearer } else { middle };

        let (threshold, index) = ((value(rows[cut - 1]) + value(rows[cut])) / 2.0, self.nodes.len());
        self.nodes.push(Node::Split { feature, threshold, upper: 0 });
        self.grow(&mut rows[..cut]);
        self.nodes[index] = Node::Split { feature, threshold, upper: self.nodes.len() };
        self.grow(&mut rows[cut..]);
    }

    /// The feature with the largest mean absolute deviation, on a few of the rows.
    fn widest_feature(&self, rows: &[u32]) -> usize {
        const PROBES: usize = 64;
        let (mut widest, mut widest_deviation) = (0, 0.0);
        for (feature, column) in self.points.columns().into_iter().enumerate() {
            let values = rows.iter().step_by(rows.len().div_ceil(PROBES)).map(|&row| column[row as usize]);
            let centre = values.clone().sum::<f32>() / values.len() as f32;
            let deviation: f32 = values.map(|value| (value - centre).abs()).sum();
            if deviation >= widest_deviation {
                widest = feature;
                widest_deviation = deviation;
            }
        }
        widest
    }

    /// Up to [`NEIGHBOURS`] rows' points, by feature. The slots that are left lie infinitely far away.
    fn gather(&self, rows: &[u32]) -> Vec<[f32; NEIGHBOURS]> {
        let mut features = vec![[f32::INFINITY; NEIGHBOURS]; self.points.ncols()];
        for (slot, &row) in rows.iter().enumerate() {
            for (feature, &value) in features.iter_mut().zip(self.points.row(row as usize)) {
                feature[slot] = value;
            }
        }
        features
    }

    /// The rows nearest to these features, leaving out `except`.
    pub fn nearest(&self, features: &[f32], except: Option<usize>) -> Neighbours {
        let point: Vec<f32> =
            features.iter().zip(&self.kernel.inverse_length_scales).map(|(x, rate)| x * rate).collect();
        Simd::best().run(
            #[inline(always)]
            |simd| self.search(simd, &point, except.map_or(u32::MAX, |row| row as u32)),
        )
    }

    /// For each row, the other rows that are nearest to it.
    pub fn nearest_to_each(&self, rows: &[FeatureRow]) -> Vec<Neighbours> {
        let nearest = |(index, row): (usize, &FeatureRow)| self.nearest(&row.features, Some(index));
        rows.par_iter().enumerate().with_min_len(256).map(nearest).collect()
    }

    /// Visits the leaves in the order of the summed distance to the cuts between them and the point.
    #[inline(always)]
    fn search(&self, simd: Simd, point: &[f32], except: u32) -> Neighbours {
        let (mut nearest, mut leaves) = (Candidates([Candidates::NONE; NEIGHBOURS]), [&[][..]; MAX_LEAVES]);
        // Distances are not negative, so their bits sort as they do.
        let entry = |to_cuts: f32, node: usize| Reverse(u64::from(to_cuts.to_bits()) << 32 | node as u64);
        let mut waiting = BinaryHeap::with_capacity(128);
        waiting.push(entry(0.0, 0));
        for (visit, leaf) in leaves.iter_mut().enumerate() {
            let Some(Reverse(next)) = waiting.pop() else { break };
            let (to_cuts, mut node) = (f32::from_bits((next >> 32) as u32), next as u32 as usize);
            if to_cuts > nearest.furthest() {
                break;
            }
            while let Node::Split { feature, threshold, upper } = self.nodes[node] {
                let (near, far) = if point[feature] < threshold { (node + 1, upper) } else { (upper, node + 1) };
                let to_far = to_cuts + (point[feature] - threshold).abs();
                if to_far <= nearest.furthest() {
                    waiting.push(entry(to_far, far));
                }
                node = near;
            }
            if let Node::Leaf { rows, features } = &self.nodes[node] {
                *leaf = &rows[..];
                nearest.add(visit, &distances(simd, features, point), rows, except);
            }
        }
        let mut found = Neighbours { rows: [0; NEIGHBOURS], count: 0 };
        for key in nearest.0.into_iter().take_while(|&key| key != Candidates::NONE) {
            let place = (key % PLACES) as usize;
            found.rows[found.count as usize] = leaves[place / NEIGHBOURS][place % NEIGHBOURS];
            found.count += 1;
        }
        found
    }
}

/// The Manhattan distance from a point to each of a leaf's rows. Inlined, its sums would not stay in vectors.
#[inline(never)]
fn distances(simd: Simd, features: &[[f32; NEIGHBOURS]], point: &[f32]) -> [f32; NEIGHBOURS] {
    simd.run(
        #[inline(always)]
        |_| {
            let mut sums = [0f32; NEIGHBOURS];
            for (feature, value) in features.iter().zip(point) {
                for slot in 0..NEIGHBOURS {
                    sums[slot] += (feature[slot] - value).abs();
                }
            }
            sums
        },
    )
}

impl Neighbours {
    pub(super) fn get(&self, rank: usize) -> Option<usize> {
        self.rows[..self.count as usize].get(rank).map(|&row| row as usize)
    }

    pub fn rows(&self) -> impl Iterator<Item = usize> + Clone {
        self.rows[..self.count as usize].iter().map(|&row| row as usize)
    }
}

/// The nearest rows so far, ascending. Each is one number: the bits of its distance, of which the lowest give way to its
/// place among the visited leaves. So an insertion is a few vector instructions, with no branch.
struct Candidates([u32; NEIGHBOURS]);

impl Candidates {
    const NONE: u32 = f32::MAX.to_bits();

    #[inline(always)]
    fn furthest(&self) -> f32 {
        f32::from_bits(self.0[NEIGHBOURS - 1])
    }

    /// Takes in those of a leaf's `rows` that are among the nearest.
    #[inline(always)]
    fn add(&mut self, visit: usize, distances: &[f32; NEIGHBOURS], rows: &[u32], except: u32) {
        let mut nearer = 0u32;
        for (slot, &distance) in distances.iter().enumerate() {
            nearer |= u32::from(distance < self.furthest()) << slot;
        }
        while nearer != 0 {
            let slot = nearer.trailing_zeros() as usize % NEIGHBOURS;
            nearer &= nearer - 1;
            if rows.get(slot).is_some_and(|&row| row != except) {
                self.insert(distances[slot].to_bits() / PLACES * PLACES + (visit * NEIGHBOURS + slot) as u32);
            }
        }
    }

    /// The larger keys move up by one, and the last drops out.
    #[inline(always)]
    fn insert(&mut self, key: u32) {
        let keys = self.0;
        for slot in 0..NEIGHBOURS {
            let before = if slot == 0 { 0 } else { keys[slot - 1] };
            self.0[slot] = before.max(key).min(keys[slot]);
        }
    }
}

#[test]
fn finds_the_rows_that_a_full_sort_does() {
    use rand::{Rng, SeedableRng};
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(5);
    let features = Array2::from_shape_fn((3000, 2), |_| rng.gen_range(0.0..1.0));
    let kernel = ArdKernel { inverse_length_scales: vec![1.0, 2.0], variance: 1.0, noise: 1e-3 };
    let tree = KdTree::new(kernel, &features);
    for row in 0..50 {
        let point = features.row(row).to_vec();
        let mut others: Vec<usize> = (0..3000).filter(|&other| other != row).collect();
        let distance = |other| (point[0] - features[[other, 0]]).abs() + 2.0 * (point[1] - features[[other, 1]]).abs();
        others.sort_by_cached_key(|&other| distance(other).to_bits());
        // The search is approximate, so only the nearest few are certain.
        assert_eq!(tree.nearest(&point, Some(row)).rows().take(8).collect::<Vec<_>>(), others[..8]);
    }
}
