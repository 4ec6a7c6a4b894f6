//! The choice of instruction set.

#[cfg(target_arch = "x86_64")]
use super::avx512::Avx512;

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
            Self::Avx2(avx2) => avx2.vectorize(
                #[inline(always)]
                move || work(Self::Avx2(avx2)),
            ),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(avx512) => avx512.run(
                #[inline(always)]
                move || work(Self::Avx512(avx512)),
            ),
            // Every ARM build has NEON on already.
            #[cfg(target_arch = "aarch64")]
            Self::Neon(neon) => work(Self::Neon(neon)),
        }
    }
}
