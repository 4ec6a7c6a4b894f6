//! AVX2 and FMA, through pulp's safe wrappers.

use super::kernels::{CHUNK, Chunk, Kernels, MAX_TREE_FEATURES, TREES_PER_BLOCK, TreeBlock};
use pulp::{Simd, cast, f32x8};

impl Kernels for pulp::x86::V3 {
    #[inline(always)]
    fn leaves(self, block: &TreeBlock, bins: &[i8; MAX_TREE_FEATURES]) -> [u8; TREES_PER_BLOCK] {
        let avx2 = self.avx2;
        // A shuffle picks among 16 bytes; bits 4 and 5 of the feature pick among three shuffles.
        let [first, second, third]: [[i8; 16]; 3] = cast(*bins);
        let (first, second, third) = (cast([first, first]), cast([second, second]), cast([third, third]));
        let mut leaves = cast([0u8; TREES_PER_BLOCK]);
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
    fn dense<const C: usize, const R: usize>(
        self,
        rows: [&[f32]; R],
        weights: &[[Chunk; C]],
    ) -> [[[f32; CHUNK]; C]; R] {
        let zero = self.splat_f32x8(0.0);
        let mut sums = [[[zero; 2]; C]; R];
        for sums in &mut sums {
            for (sum, bias) in sums.iter_mut().zip(&weights[0]) {
                *sum = cast(bias.0);
            }
        }
        let weights = &weights[1..];
        let rows: [&[f32]; R] = std::array::from_fn(|row| &rows[row][..weights.len()]);
        for (index, chunks) in weights.iter().enumerate() {
            for (sums, row) in sums.iter_mut().zip(rows) {
                let value = self.splat_f32x8(row[index]);
                for (sum, chunk) in sums.iter_mut().zip(chunks) {
                    let [low, high]: [f32x8; 2] = cast(chunk.0);
                    *sum = [self.mul_add_f32x8(value, low, sum[0]), self.mul_add_f32x8(value, high, sum[1])];
                }
            }
        }
        let mut outputs = [[[0.0; CHUNK]; C]; R];
        for (output, sum) in outputs.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            *output = cast([self.max_f32x8(sum[0], zero), self.max_f32x8(sum[1], zero)]);
        }
        outputs
    }

    #[inline(always)]
    fn dot<const C: usize>(self, values: &[[f32; CHUNK]; C], weights: &[Chunk; C]) -> f32 {
        let mut sums = [self.splat_f32x8(0.0); 2];
        for (&values, weights) in values.iter().zip(weights) {
            let (values, weights): ([f32x8; 2], [f32x8; 2]) = (cast(values), cast(weights.0));
            sums[0] = self.mul_add_f32x8(values[0], weights[0], sums[0]);
            sums[1] = self.mul_add_f32x8(values[1], weights[1], sums[1]);
        }
        self.reduce_sum_f32s(self.add_f32x8(sums[0], sums[1]))
    }
}
