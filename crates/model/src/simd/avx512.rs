//! AVX-512. pulp has it only behind a feature that would make burn build twice, so this uses the intrinsics.
#![allow(unsafe_code)]

use super::kernels::{CHUNK, Chunk, Kernels, MAX_TREE_FEATURES, TREES_PER_BLOCK, TreeBlock};
use pulp::x86::V3;
use std::arch::x86_64::{__m512, _mm512_fmadd_ps, _mm512_max_ps, _mm512_reduce_add_ps, _mm512_set1_ps};
use std::mem::transmute;

/// One exists only on a processor that has the features of `run`.
#[derive(Clone, Copy, Debug)]
pub struct Avx512(V3);

impl Avx512 {
    pub fn try_new() -> Option<Self> {
        let has_all = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        V3::try_new().filter(|_| has_all).map(Self)
    }

    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,avx512f,avx512bw,avx512dq,avx512vl")]
        fn with_features<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `try_new` found the last four features, and `V3` proves the others.
        unsafe { with_features(work) }
    }

    #[inline(always)]
    fn vector(self, values: [f32; CHUNK]) -> __m512 {
        // SAFETY: both are 16 floats, and any bits are valid for either.
        unsafe { transmute(values) }
    }

    #[inline(always)]
    fn multiply_add(self, a: __m512, b: __m512, sum: __m512) -> __m512 {
        // SAFETY: `self` proves AVX-512F.
        unsafe { _mm512_fmadd_ps(a, b, sum) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        // SAFETY: `self` proves AVX-512F.
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn relu(self, values: __m512) -> [f32; CHUNK] {
        // SAFETY: `self` proves AVX-512F, and both types are 16 floats.
        unsafe { transmute(_mm512_max_ps(values, self.splat(0.0))) }
    }
}

impl Kernels for Avx512 {
    /// A block's 32 bytes fill an AVX2 register.
    #[inline(always)]
    fn leaves(self, block: &TreeBlock, bins: &[i8; MAX_TREE_FEATURES]) -> [u8; TREES_PER_BLOCK] {
        self.0.leaves(block, bins)
    }

    #[inline(always)]
    fn dense<const C: usize, const R: usize>(
        self,
        rows: [&[f32]; R],
        weights: &[[Chunk; C]],
    ) -> [[[f32; CHUNK]; C]; R] {
        let (bias, weights) = (&weights[0], &weights[1..]);
        let rows: [&[f32]; R] = std::array::from_fn(|row| &rows[row][..weights.len()]);
        // Eight sums must be under way to hide a multiply-add's latency, so even and odd inputs get their own.
        let (mut even, mut odd) = ([[self.splat(0.0); C]; R], [[self.splat(0.0); C]; R]);
        for sums in &mut even {
            for (sum, bias) in sums.iter_mut().zip(bias) {
                *sum = self.vector(bias.0);
            }
        }
        let (pairs, last) = weights.as_chunks::<2>();
        for (index, [first, second]) in pairs.iter().enumerate() {
            for row in 0..R {
                let (a, b) = (self.splat(rows[row][2 * index]), self.splat(rows[row][2 * index + 1]));
                for chunk in 0..C {
                    even[row][chunk] = self.multiply_add(a, self.vector(first[chunk].0), even[row][chunk]);
                    odd[row][chunk] = self.multiply_add(b, self.vector(second[chunk].0), odd[row][chunk]);
                }
            }
        }
        let mut outputs = [[[0.0; CHUNK]; C]; R];
        for row in 0..R {
            for chunk in 0..C {
                let mut sum = self.multiply_add(odd[row][chunk], self.splat(1.0), even[row][chunk]);
                if let [chunks] = last {
                    sum = self.multiply_add(self.splat(rows[row][2 * pairs.len()]), self.vector(chunks[chunk].0), sum);
                }
                outputs[row][chunk] = self.relu(sum);
            }
        }
        outputs
    }

    #[inline(always)]
    fn dot<const C: usize>(self, values: &[[f32; CHUNK]; C], weights: &[Chunk; C]) -> f32 {
        let mut sum = self.splat(0.0);
        for (&values, weights) in values.iter().zip(weights) {
            sum = self.multiply_add(self.vector(values), self.vector(weights.0), sum);
        }
        // SAFETY: `self` proves AVX-512F.
        unsafe { _mm512_reduce_add_ps(sum) }
    }
}
