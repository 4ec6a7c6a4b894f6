//! Plain loops, which the compiler vectorises as far as it can.

use super::kernels::{CHUNK, Chunk, Kernels, MAX_TREE_FEATURES, TREES_PER_BLOCK, TreeBlock};
use kernelcast_features::fast_math::max;

#[derive(Clone, Copy)]
pub struct Portable;

impl Kernels for Portable {
    #[inline(always)]
    fn leaves(self, block: &TreeBlock, bins: &[i8; MAX_TREE_FEATURES]) -> [u8; TREES_PER_BLOCK] {
        let mut leaves = [0u8; TREES_PER_BLOCK];
        for (features, thresholds) in block.features.iter().zip(&block.thresholds) {
            for tree in 0..TREES_PER_BLOCK {
                leaves[tree] = leaves[tree] * 2 + u8::from(bins[usize::from(features[tree])] > thresholds[tree]);
            }
        }
        leaves
    }

    #[inline(always)]
    fn dense<const C: usize, const R: usize>(
        self,
        rows: [&[f32]; R],
        weights: &[[Chunk; C]],
    ) -> [[[f32; CHUNK]; C]; R] {
        let mut outputs = [weights[0].map(|bias| bias.0); R];
        // A chunk at a time, since SSE2 has too few registers for more.
        for (output, row) in outputs.iter_mut().zip(rows) {
            for (chunk, output) in output.iter_mut().enumerate() {
                let mut sums = *output;
                for (value, weights) in row.iter().zip(&weights[1..]) {
                    for (sum, weight) in sums.iter_mut().zip(weights[chunk].0) {
                        *sum += value * weight;
                    }
                }
                *output = sums.map(|sum| max(sum, 0.0));
            }
        }
        outputs
    }

    #[inline(always)]
    fn dot<const C: usize>(self, values: &[[f32; CHUNK]; C], weights: &[Chunk; C]) -> f32 {
        let mut sums = [0f32; CHUNK];
        for (values, weights) in values.iter().zip(weights) {
            for lane in 0..CHUNK {
                sums[lane] += values[lane] * weights.0[lane];
            }
        }
        sums.iter().sum()
    }
}
