//! Logarithm and exponential from plain multiplies and adds.
//!
//! They give the same bits on every processor and at every vector width, which the system's
//! library does not promise, and one rounding difference can flip a tree's split. Saved models
//! depend on these exact operations.

use std::f32::consts::{LN_2, LOG2_E};

/// Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits.
pub(crate) const ROUNDER: f32 = 12_582_912.0;

/// Natural logarithm of a positive, normal `f64`, to `f32` precision.
#[inline(always)]
pub fn ln_f64(x: f64) -> f32 {
    ln_parts(split_f64(x))
}

/// Natural logarithm of a positive, normal `f32`.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    ln_parts(split(x))
}

/// A number's exponent, and its mantissa from sqrt(1/2) to sqrt(2).
#[inline(always)]
pub(crate) fn split_f64(x: f64) -> (i32, f32) {
    // Shifting by the bits of sqrt(1/2) centres the mantissa on 1.
    const ROOT_HALF: u64 = 0x3fe6_a09e_6000_0000;
    let shifted = x.to_bits().wrapping_sub(ROOT_HALF);
    let exponent = ((shifted >> 32) as i32) >> 20;
    let mantissa = ((shifted >> 29) as u32 & 0x007f_ffff) + 0x3f35_04f3;
    (exponent, f32::from_bits(mantissa))
}

#[inline(always)]
pub(crate) fn split(x: f32) -> (i32, f32) {
    let shifted = x.to_bits().wrapping_sub(0x3f35_04f3);
    ((shifted as i32) >> 23, f32::from_bits((shifted & 0x007f_ffff) + 0x3f35_04f3))
}

#[inline(always)]
fn ln_parts((exponent, mantissa): (i32, f32)) -> f32 {
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let s2 = s * s;
    let series = (2.0 + s2 * (2.0 / 3.0)) + (s2 * s2) * (2.0 / 5.0 + s2 * (2.0 / 7.0));
    exponent as f32 * LN_2 + s * series
}

/// `e` to the `x`, with `x` clamped to what an `f32` can hold.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let x = min(max(x, -87.0), 87.0);
    let rounded = x * LOG2_E + ROUNDER;
    let whole = rounded - ROUNDER;
    let r = (x - whole * 0.693_359_4) + whole * 2.121_944_4e-4;
    let r2 = r * r;
    let high = (1.0 / 24.0 + r * (1.0 / 120.0)) + r2 * (1.0 / 720.0);
    let series = (1.0 + r) + r2 * ((0.5 + r * (1.0 / 6.0)) + r2 * high);
    series * power_of_two(rounded)
}

/// For an exponent that [`ROUNDER`] was added to.
#[inline(always)]
pub(crate) fn power_of_two(rounded: f32) -> f32 {
    f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// Whether it is an integer that an `i64` holds. Unlike `fract`, this calls no library.
#[inline(always)]
pub fn is_whole(x: f64) -> bool {
    x == (x as i64) as f64
}

/// `f64::round`, which is a call into a library on most processors, and which most counts do not need.
#[inline(always)]
pub fn round(x: f64) -> f64 {
    if is_whole(x) { x } else { x.round() }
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
