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
pub(crate) use dispatch::with_kernels;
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
