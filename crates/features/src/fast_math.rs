//! Logarithm and exponential from plain multiplies and adds.
//!
//! They give the same bits on every processor and at every vector width, which the system's
//! library does not promise, and one rounding difference can flip a tree's split. Saved models
//! depend on these exact operations.

use std::f32::consts::{LN_2, LOG2_E};

/// Natural logarithm of a positive, normal `f64`, to `f32` precision.
#[inline(always)]
pub fn ln_f64(x: f64) -> f32 {
    // Shifting by the bits of sqrt(1/2) centres the mantissa on 1.
    const ROOT_HALF: u64 = 0x3fe6_a09e_6000_0000;
    let shifted = x.to_bits().wrapping_sub(ROOT_HALF);
    let exponent = ((shifted >> 32) as i32) >> 20;
    let mantissa = ((shifted >> 29) as u32 & 0x007f_ffff) + 0x3f35_04f3;
    ln_parts(exponent, f32::from_bits(mantissa))
}

/// Natural logarithm of a positive, normal `f32`.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    let shifted = x.to_bits().wrapping_sub(0x3f35_04f3);
    ln_parts((shifted as i32) >> 23, f32::from_bits((shifted & 0x007f_ffff) + 0x3f35_04f3))
}

#[inline(always)]
fn ln_parts(exponent: i32, mantissa: f32) -> f32 {
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let s2 = s * s;
    let series = (2.0 + s2 * (2.0 / 3.0)) + (s2 * s2) * (2.0 / 5.0 + s2 * (2.0 / 7.0));
    exponent as f32 * LN_2 + s * series
}

/// `e` to the `x`, with `x` clamped to what an `f32` can hold.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let x = min(max(x, -87.0), 87.0);
    let rounded = x * LOG2_E + ROUNDER;
    let whole = rounded - ROUNDER;
    let r = (x - whole * 0.693_359_4) + whole * 2.121_944_4e-4;
    let r2 = r * r;
    let high = (1.0 / 24.0 + r * (1.0 / 120.0)) + r2 * (1.0 / 720.0);
    let series = (1.0 + r) + r2 * ((0.5 + r * (1.0 / 6.0)) + r2 * high);
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// `f64::round`, which is a call into a library on most processors, and which most counts do not need.
#[inline(always)]
pub fn round(x: f64) -> f64 {
    if x == (x as i64) as f64 { x } else { x.round() }
}

/// The larger value, or `floor` if `x` is NaN. One instruction, unlike `f32::max`.
#[inline(always)]
pub fn max<T: PartialOrd>(x: T, floor: T) -> T {
    if x > floor { x } else { floor }
}

/// The smaller value, or `ceiling` if `x` is NaN.
#[inline(always)]
pub fn min<T: PartialOrd>(x: T, ceiling: T) -> T {
    if x < ceiling { x } else { ceiling }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{Rng, SeedableRng};

    #[test]
    fn agrees_with_the_standard_library() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for _ in 0..20_000 {
            let log = rng.gen_range(-80.0..80.0f64);
            let tolerance = 4e-7 * log.abs().max(1.0);
            assert!((f64::from(ln_f64(log.exp())) - log).abs() < tolerance, "{log}");
            assert!((f64::from(ln(log.exp() as f32)) - log).abs() < tolerance, "{log}");
            let ratio = f64::from(exp(log as f32)) / f64::from(log as f32).exp();
            assert!((ratio - 1.0).abs() < 5e-7, "{log}");
        }
        assert_eq!((ln_f64(1.0), ln(1.0), exp(0.0)), (0.0, 0.0, 1.0));
        assert!((ln_f64(1e200) - 460.517).abs() < 1e-3);
    }
}
