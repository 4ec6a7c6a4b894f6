//! Plain loops, which the compiler vectorises as far as it can.

use super::kernels::{CHUNK, Chunk, Kernels, MAX_TREE_FEATURES, ROOTS, TREES_PER_BLOCK, TreeBlock};
use kernelcast_features::fast_math::max;

#[derive(Clone, Copy)]
pub struct Portable;

impl Kernels for Portable {
    type Vector = [f32; CHUNK];

    #[inline(always)]
    fn leaves(self, block: &TreeBlock, bins: &[i8; MAX_TREE_FEATURES]) -> [u8; TREES_PER_BLOCK] {
        let mut leaves: [u8; TREES_PER_BLOCK] = pulp::cast(ROOTS);
        for (features, thresholds) in block.features.iter().zip(&block.thresholds) {
            for tree in 0..TREES_PER_BLOCK {
                leaves[tree] = leaves[tree] * 2 + u8::from(bins[usize::from(features[tree])] > thresholds[tree]);
            }
        }
        leaves
    }

    #[inline(always)]
    fn load(self, chunk: &Chunk) -> Self::Vector {
        chunk.0
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Vector {
        [value; CHUNK]
    }

    #[inline(always)]
    fn multiply_add(self, a: Self::Vector, b: Self::Vector, mut c: Self::Vector) -> Self::Vector {
        for lane in 0..CHUNK {
            c[lane] += a[lane] * b[lane];
        }
        c
    }

    #[inline(always)]
    fn relu(self, values: Self::Vector) -> Chunk {
        Chunk(values.map(|value| max(value, 0.0)))
    }

    #[inline(always)]
    fn sum(self, values: Self::Vector) -> f32 {
        values.iter().sum()
    }
}
