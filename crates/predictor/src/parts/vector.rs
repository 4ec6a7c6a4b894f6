//! The choice of vector instructions, made at run time.

#[derive(Clone, Copy, Debug)]
pub enum Vectors {
    /// Plain loops, which the compiler turns into SSE2 or NEON.
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
}

impl Vectors {
    /// The widest path that this processor runs.
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V3::try_new() {
            return Self::Avx2(simd);
        }
        Self::Portable
    }

    /// Runs `work` compiled for this path. Only what is inlined into it gains, so mark the closure
    /// and what it calls `#[inline(always)]`.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce(Self) -> T) -> T {
        match self {
            Self::Portable => work(Self::Portable),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => simd.vectorize(
                #[inline(always)]
                move || work(Self::Avx2(simd)),
            ),
        }
    }
}
