//! The logarithm and exponential of the formula, which calls seven of them in a row.
//!
//! With `FUSED`, they are shorter polynomials of fused multiply-adds, which are faster and round
//! differently. Without it they are those of [`fast_math`], to the last bit.

use crate::fast_math::{self, ROUNDER, max, min, power_of_two, split, split_f64};
use std::f32::consts::{LN_2, LOG2_E};

/// Natural logarithm of a positive, normal `f64`, to `f32` precision.
#[inline(always)]
pub fn ln_f64<const FUSED: bool>(x: f64) -> f32 {
    if FUSED { ln_parts(split_f64(x)) } else { fast_math::ln_f64(x) }
}

/// Natural logarithm of a positive, normal `f32`.
#[inline(always)]
pub fn ln<const FUSED: bool>(x: f32) -> f32 {
    if FUSED { ln_parts(split(x)) } else { fast_math::ln(x) }
}

/// A minimax polynomial for `ln(1 + f)`, whose error is under 4e-8.
#[inline(always)]
fn ln_parts((exponent, mantissa): (i32, f32)) -> f32 {
    let f = mantissa - 1.0;
    let (f2, first_order) = (f * f, (exponent as f32).mul_add(LN_2, f));
    let low = f2.mul_add(f.mul_add(0.198_882_77, -0.249_614_65), f.mul_add(0.333_352_6, -0.500_005_84));
    let high = f2.mul_add(-0.100_346_17, f.mul_add(0.163_356_47, -0.173_259_96));
    f2.mul_add((f2 * f2).mul_add(high, low), first_order)
}

/// `e` to the `x`, with `x` clamped to what an `f32` can hold. The minimax polynomial's error is 1e-7.
#[inline(always)]
pub fn exp<const FUSED: bool>(x: f32) -> f32 {
    if !FUSED {
        return fast_math::exp(x);
    }
    let x = min(max(x, -87.0), 87.0);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let r = (rounded - ROUNDER).mul_add(-LN_2, x);
    let r2 = r * r;
    let tail = r2.mul_add(r.mul_add(0.008_312_522, 0.041_890_147), r.mul_add(0.166_671_15, 0.499_992_3));
    r2.mul_add(tail, 1.0 + r) * power_of_two(rounded)
}

#[test]
fn both_kinds_agree_with_the_standard_library() {
    use rand::{Rng, SeedableRng};
    fn check<const FUSED: bool>(log: f64) {
        let tolerance = 4e-7 * log.abs().max(1.0);
        assert!((f64::from(ln_f64::<FUSED>(log.exp())) - log).abs() < tolerance, "{log}");
        assert!((f64::from(ln::<FUSED>(log.exp() as f32)) - log).abs() < tolerance, "{log}");
        let ratio = f64::from(exp::<FUSED>(log as f32)) / f64::from(log as f32).exp();
        assert!((ratio - 1.0).abs() < 5e-7, "{log}");
        assert_eq!((ln_f64::<FUSED>(1.0), ln::<FUSED>(1.0), exp::<FUSED>(0.0)), (0.0, 0.0, 1.0));
        assert!((ln_f64::<FUSED>(1e200) - 460.517).abs() < 1e-3);
    }
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for log in (0..20_000).map(|_| rng.gen_range(-80.0..80.0)) {
        check::<false>(log);
        check::<true>(log);
    }
}
