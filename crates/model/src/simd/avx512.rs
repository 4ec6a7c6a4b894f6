//! AVX-512. pulp has it only behind a feature that would make burn build twice, so this uses the intrinsics.
#![allow(unsafe_code)]

use super::kernels::{CHUNK, Chunk, Kernels, LEAVES, MAX_TREE_FEATURES, TREES_PER_BLOCK, TreeBlock};
use pulp::x86::V3;
use std::arch::x86_64::*;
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
}

impl Kernels for Avx512 {
    type Vector = __m512;
    const CHUNKS_IN_REGISTERS: usize = 24;

    /// A block's 32 bytes fill an AVX2 register.
    #[inline(always)]
    fn leaves(self, block: &TreeBlock, bins: &[i8; MAX_TREE_FEATURES]) -> [u8; TREES_PER_BLOCK] {
        self.0.leaves(block, bins)
    }

    /// A gather reads 32 bits, so it fetches the pair that a leaf is in, and a shift picks the leaf.
    #[inline(always)]
    fn add_leaves(self, trees: &[[i16; LEAVES]; TREES_PER_BLOCK], &reached: &[u8; TREES_PER_BLOCK]) -> i32 {
        const PAIRS: i32 = LEAVES as i32 / 2;
        // SAFETY: `self` proves AVX-512F, and the transmutes are between integers of the same size. Each gather reads
        // one of the 32 pairs of each of the 16 trees in `half`, since the pair's index is masked.
        unsafe {
            let starts = transmute::<[i32; 16], __m512i>(std::array::from_fn(|tree| PAIRS * tree as i32));
            let mut sums = _mm512_setzero_si512();
            for (half, &reached) in trees.as_chunks::<16>().0.iter().zip(reached.as_chunks::<16>().0) {
                let leaves = _mm512_cvtepu8_epi32(transmute::<[u8; 16], __m128i>(reached));
                let indices = _mm512_and_si512(_mm512_srli_epi32::<1>(leaves), _mm512_set1_epi32(PAIRS - 1));
                let pairs = _mm512_i32gather_epi32::<4>(_mm512_add_epi32(starts, indices), half.as_ptr().cast());
                let is_first = _mm512_testn_epi32_mask(leaves, _mm512_set1_epi32(1));
                let in_high_half = _mm512_mask_slli_epi32::<16>(pairs, is_first, pairs);
                sums = _mm512_add_epi32(sums, _mm512_srai_epi32::<16>(in_high_half));
            }
            _mm512_reduce_add_epi32(sums)
        }
    }

    #[inline(always)]
    fn load(self, chunk: &Chunk) -> __m512 {
        // SAFETY: both are 16 floats, and any bits are valid for either.
        unsafe { transmute::<[f32; CHUNK], __m512>(chunk.0) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        // SAFETY: `self` proves AVX-512F.
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn multiply_add(self, a: __m512, b: __m512, c: __m512) -> __m512 {
        // SAFETY: `self` proves AVX-512F.
        unsafe { _mm512_fmadd_ps(a, b, c) }
    }

    #[inline(always)]
    fn relu(self, values: __m512) -> Chunk {
        // SAFETY: `self` proves AVX-512F, and both types are 16 floats.
        Chunk(unsafe { transmute::<__m512, [f32; CHUNK]>(_mm512_max_ps(values, self.splat(0.0))) })
    }

    #[inline(always)]
    fn sum(self, values: __m512) -> f32 {
        // SAFETY: `self` proves AVX-512F.
        unsafe { _mm512_reduce_add_ps(values) }
    }

    #[inline(always)]
    fn positive(self, chunk: &Chunk) -> u16 {
        // SAFETY: `self` proves AVX-512F.
        unsafe { _mm512_cmp_ps_mask::<_CMP_GT_OQ>(self.load(chunk), self.splat(0.0)) }
    }
}
