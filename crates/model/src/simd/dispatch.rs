//! The choice of instruction set.

#[cfg(target_arch = "x86_64")]
use super::avx512::Avx512;
use super::kernels::{CHUNK, Chunk, Kernels, MAX_TREE_FEATURES, TREES_PER_BLOCK, TreeBlock};
use super::portable::Portable;

#[derive(Clone, Copy, Debug)]
pub enum Simd {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
}

impl Simd {
    /// Those that this processor runs, the widest last.
    pub fn available() -> impl Iterator<Item = Self> {
        let all = [
            Some(Self::Portable),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            Avx512::try_new().map(Self::Avx512),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Self::Neon),
        ];
        all.into_iter().flatten()
    }

    pub fn best() -> Self {
        Self::available().last().unwrap_or(Self::Portable)
    }

    /// Runs `work` compiled for this instruction set. Only what is inlined into it gains, so mark
    /// the closure and what it calls `#[inline(always)]`.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce(Self) -> T) -> T {
        match self {
            Self::Portable => work(Self::Portable),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(own) => own.vectorize(
                #[inline(always)]
                move || work(Self::Avx2(own)),
            ),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(own) => own.run(
                #[inline(always)]
                move || work(Self::Avx512(own)),
            ),
            // Every ARM build has NEON on already.
            #[cfg(target_arch = "aarch64")]
            Self::Neon(own) => work(Self::Neon(own)),
        }
    }
}

/// Inside `run` the variant is a constant, so this match costs nothing.
macro_rules! dispatch {
    ($simd:ident.$method:ident($($argument:ident),*)) => {
        match $simd {
            Simd::Portable => Portable.$method($($argument),*),
            #[cfg(target_arch = "x86_64")]
            Simd::Avx2(own) => own.$method($($argument),*),
            #[cfg(target_arch = "x86_64")]
            Simd::Avx512(own) => own.$method($($argument),*),
            #[cfg(target_arch = "aarch64")]
            Simd::Neon(own) => own.$method($($argument),*),
        }
    };
}

impl Kernels for Simd {
    #[inline(always)]
    fn leaves(self, block: &TreeBlock, bins: &[i8; MAX_TREE_FEATURES]) -> [u8; TREES_PER_BLOCK] {
        dispatch!(self.leaves(block, bins))
    }

    #[inline(always)]
    fn dense<const C: usize, const R: usize>(
        self,
        rows: [&[f32]; R],
        weights: &[[Chunk; C]],
    ) -> [[[f32; CHUNK]; C]; R] {
        dispatch!(self.dense(rows, weights))
    }

    #[inline(always)]
    fn dot<const C: usize>(self, values: &[[f32; CHUNK]; C], weights: &[Chunk; C]) -> f32 {
        dispatch!(self.dot(values, weights))
    }
}
