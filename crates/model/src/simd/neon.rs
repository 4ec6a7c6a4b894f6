//! NEON, through pulp's safe wrappers.

use super::kernels::{Chunk, Kernels, MAX_TREE_FEATURES, ROOTS, TREES_PER_BLOCK, TreeBlock};
use pulp::{Simd, cast, f32x4};
use std::arch::aarch64::{int8x16_t, uint8x16_t};

impl Kernels for pulp::aarch64::Neon {
    type Vector = [f32x4; 4];
    const CHUNKS_IN_REGISTERS: usize = 6;

    #[inline(always)]
    fn leaves(self, block: &TreeBlock, bins: &[i8; MAX_TREE_FEATURES]) -> [u8; TREES_PER_BLOCK] {
        let (neon, [first, second, third]): (_, [[i8; 16]; 3]) = (self.neon, cast(*bins));
        let tables: [int8x16_t; 3] = [cast(first), cast(second), cast(third)];
        let roots: [[u8; 16]; 2] = cast(ROOTS);
        let mut leaves: [uint8x16_t; 2] = [cast(roots[0]), cast(roots[1])];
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
    fn load(self, chunk: &Chunk) -> Self::Vector {
        cast(chunk.0)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Vector {
        [self.splat_f32s(value); 4]
    }

    #[inline(always)]
    fn multiply_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
        std::array::from_fn(|part| self.mul_add_f32s(a[part], b[part], c[part]))
    }

    #[inline(always)]
    fn relu(self, values: Self::Vector) -> Chunk {
        Chunk(cast(values.map(|part| self.max_f32s(part, self.splat_f32s(0.0)))))
    }

    #[inline(always)]
    fn sum(self, [a, b, c, d]: Self::Vector) -> f32 {
        self.reduce_sum_f32s(self.add_f32s(self.add_f32s(a, b), self.add_f32s(c, d)))
    }
}
