//! The choice of instruction set.

use super::kernels::{CHUNK, Chunk, Kernels, MAX_TREE_FEATURES, TREES_PER_BLOCK, TreeBlock};
use super::portable::Portable;

#[derive(Clone, Copy, Debug)]
pub enum Simd {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
}

impl Simd {
    /// The widest instruction set that this processor runs.
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = pulp::x86::V3::try_new() {
            return Self::Avx2(avx2);
        }
        Self::Portable
    }

    /// Runs `work` compiled for this instruction set. Only what is inlined into it gains, so mark
    /// the closure and what it calls `#[inline(always)]`.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce(Self) -> T) -> T {
        match self {
            Self::Portable => work(Self::Portable),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => avx2.vectorize(
                #[inline(always)]
                move || work(Self::Avx2(avx2)),
            ),
        }
    }
}

// Inside `run` the variant is a constant, so these matches cost nothing.
impl Kernels for Simd {
    #[inline(always)]
    fn leaves(self, block: &TreeBlock, bins: &[i8; MAX_TREE_FEATURES]) -> [u8; TREES_PER_BLOCK] {
        match self {
            Self::Portable => Portable.leaves(block, bins),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => avx2.leaves(block, bins),
        }
    }

    #[inline(always)]
    fn dense<const C: usize, const R: usize>(
        self,
        rows: [&[f32]; R],
        weights: &[[Chunk; C]],
    ) -> [[[f32; CHUNK]; C]; R] {
        match self {
            Self::Portable => Portable.dense(rows, weights),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => avx2.dense(rows, weights),
        }
    }

    #[inline(always)]
    fn dot<const C: usize>(self, values: &[[f32; CHUNK]; C], weights: &[Chunk; C]) -> f32 {
        match self {
            Self::Portable => Portable.dot(values, weights),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => avx2.dot(values, weights),
        }
    }
}
