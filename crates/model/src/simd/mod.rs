//! Vector code. Each kernel has a portable twin, and the choice between them is made at run time.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod dispatch;
pub(crate) mod kernels;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;

pub use dispatch::Simd;
use kernelcast_features::MAX_SIZES;
pub(crate) use portable::Portable;

/// Builds an array of `N` lanes, one for each query, in a loop that is certain to be inlined and so vectorised.
macro_rules! lanes {
    ($lane:ident => $value:expr) => {{
        let mut values = [Default::default(); N];
        #[allow(clippy::needless_range_loop)]
        for $lane in 0..N {
            values[$lane] = $value;
        }
        values
    }};
}
pub(crate) use lanes;

/// One query's sizes, and then zeros.
#[inline(always)]
pub fn sizes_in_lane<const N: usize>(sizes: &[[f64; N]], lane: usize) -> [f64; MAX_SIZES] {
    std::array::from_fn(|size| sizes.get(size).map_or(0.0, |by_lane| by_lane[lane]))
}

/// Evaluates `$body` with `$own` as the instruction set's [`Kernels`](kernels::Kernels). Inside `run` the
/// variant is a constant, so this match costs nothing.
macro_rules! with_kernels {
    ($simd:expr, $kernels:ident => $body:expr) => {
        match $simd {
            Simd::Portable => {
                let $kernels = $crate::simd::Portable;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            Simd::Avx2($kernels) => $body,
            #[cfg(target_arch = "x86_64")]
            Simd::Avx512($kernels) => $body,
            #[cfg(target_arch = "aarch64")]
            Simd::Neon($kernels) => $body,
        }
    };
}
pub(crate) use with_kernels;
