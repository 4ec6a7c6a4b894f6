//! AVX2 and FMA, through pulp's safe wrappers.

use super::kernels::{Chunk, Kernels, MAX_TREE_FEATURES, ROOTS, TREES_PER_BLOCK, TreeBlock};
use pulp::{Simd, cast, f32x8};

impl Kernels for pulp::x86::V3 {
    type Vector = [f32x8; 2];
    const CHUNKS_IN_REGISTERS: usize = 6;

    #[inline(always)]
    fn leaves(self, block: &TreeBlock, bins: &[i8; MAX_TREE_FEATURES]) -> [u8; TREES_PER_BLOCK] {
        let avx2 = self.avx2;
        // A shuffle picks among 16 bytes; bits 4 and 5 of the feature pick among three shuffles.
        let [first, second, third]: [[i8; 16]; 3] = cast(*bins);
        let (first, second, third) = (cast([first, first]), cast([second, second]), cast([third, third]));
        let mut leaves = cast(ROOTS);
        for (&features, &thresholds) in block.features.iter().zip(&block.thresholds) {
            let features = cast(features);
            let (a, b) = (avx2._mm256_shuffle_epi8(first, features), avx2._mm256_shuffle_epi8(second, features));
            let a_or_b = avx2._mm256_blendv_epi8(a, b, avx2._mm256_slli_epi16::<3>(features));
            let c = avx2._mm256_shuffle_epi8(third, features);
            let picked = avx2._mm256_blendv_epi8(a_or_b, c, avx2._mm256_slli_epi16::<2>(features));
            // The comparison gives -1 for true.
            let above = avx2._mm256_cmpgt_epi8(picked, cast(thresholds));
            leaves = avx2._mm256_sub_epi8(avx2._mm256_add_epi8(leaves, leaves), above);
        }
        cast(leaves)
    }

    #[inline(always)]
    fn load(self, chunk: &Chunk) -> Self::Vector {
        cast(chunk.0)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Vector {
        [self.splat_f32x8(value); 2]
    }

    #[inline(always)]
    fn multiply_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
        [self.mul_add_f32x8(a[0], b[0], c[0]), self.mul_add_f32x8(a[1], b[1], c[1])]
    }

    #[inline(always)]
    fn relu(self, [low, high]: Self::Vector) -> Chunk {
        let zero = self.splat_f32x8(0.0);
        Chunk(cast([self.max_f32x8(low, zero), self.max_f32x8(high, zero)]))
    }

    #[inline(always)]
    fn sum(self, [low, high]: Self::Vector) -> f32 {
        self.reduce_sum_f32s(self.add_f32x8(low, high))
    }

    #[inline(always)]
    fn positive(self, chunk: &Chunk) -> u16 {
        let ([low, high], zero) = (self.load(chunk), self.splat_f32x8(0.0));
        let low = self.avx._mm256_movemask_ps(cast(self.cmp_gt_f32x8(low, zero)));
        let high = self.avx._mm256_movemask_ps(cast(self.cmp_gt_f32x8(high, zero)));
        (low | high << 8) as u16
    }
}
