//! NEON, through pulp's safe wrappers.

use super::kernels::{CHUNK, Chunk, Kernels, MAX_TREE_FEATURES, TREES_PER_BLOCK, TreeBlock};
use pulp::{Simd, cast, f32x4};
use std::arch::aarch64::{int8x16_t, uint8x16_t};

impl Kernels for pulp::aarch64::Neon {
    #[inline(always)]
    fn leaves(self, block: &TreeBlock, bins: &[i8; MAX_TREE_FEATURES]) -> [u8; TREES_PER_BLOCK] {
        let (neon, [first, second, third]): (_, [[i8; 16]; 3]) = (self.neon, cast(*bins));
        let tables: [int8x16_t; 3] = [cast(first), cast(second), cast(third)];
        let mut leaves: [uint8x16_t; 2] = [cast([0u8; 16]); 2];
        for (&features, &thresholds) in block.features.iter().zip(&block.thresholds) {
            let (features, thresholds): ([[u8; 16]; 2], [[i8; 16]; 2]) = (cast(features), cast(thresholds));
            for half in 0..2 {
                // A look-up gives 0 for an index past its 16 bytes, so one of the three has each feature.
                let (mut index, mut picked): (uint8x16_t, int8x16_t) = (cast(features[half]), cast([0i8; 16]));
                for table in tables {
                    picked = neon.vorrq_s8(picked, neon.vqtbl1q_s8(table, index));
                    index = neon.vsubq_u8(index, cast([16u8; 16]));
                }
                // The comparison gives all ones for true.
                let above = neon.vcgtq_s8(picked, cast(thresholds[half]));
                leaves[half] = neon.vsubq_u8(neon.vaddq_u8(leaves[half], leaves[half]), above);
            }
        }
        let halves: [[u8; 16]; 2] = [cast(leaves[0]), cast(leaves[1])];
        cast(halves)
    }

    #[inline(always)]
    fn dense<const C: usize, const R: usize>(
        self,
        rows: [&[f32]; R],
        weights: &[[Chunk; C]],
    ) -> [[[f32; CHUNK]; C]; R] {
        let mut outputs = [[[0.0; CHUNK]; C]; R];
        for (outputs, row) in outputs.iter_mut().zip(rows) {
            let mut sums: [[f32x4; 4]; C] = weights[0].map(|bias| cast(bias.0));
            for (&value, chunks) in row.iter().zip(&weights[1..]) {
                for (sums, chunk) in sums.iter_mut().zip(chunks) {
                    for (sum, weight) in sums.iter_mut().zip(cast::<_, [f32x4; 4]>(chunk.0)) {
                        *sum = self.mul_add_f32s(self.splat_f32s(value), weight, *sum);
                    }
                }
            }
            *outputs = sums.map(|own| cast(own.map(|sum| self.max_f32s(sum, self.splat_f32s(0.0)))));
        }
        outputs
    }

    #[inline(always)]
    fn dot<const C: usize>(self, values: &[[f32; CHUNK]; C], weights: &[Chunk; C]) -> f32 {
        let mut sum = self.splat_f32s(0.0);
        for (&values, weights) in values.iter().zip(weights) {
            for (value, weight) in cast::<_, [f32x4; 4]>(values).into_iter().zip(cast::<_, [f32x4; 4]>(weights.0)) {
                sum = self.mul_add_f32s(value, weight, sum);
            }
        }
        self.reduce_sum_f32s(sum)
    }
}
