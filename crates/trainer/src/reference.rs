//! Inputs that the tests share with `tests/reference/reference_numbers.py`, and scikit-learn's
//! Gaussian process on them.

/// Evenly spread numbers from 0 to 1.
pub fn weyl(row: usize, prime: u8) -> f64 {
    ((row + 1) as f64 * f64::from(prime).sqrt()).fract()
}

pub const GP_ROWS: usize = 24;
pub const GP_VARIANCE: f64 = 0.04;
pub const GP_NOISE: f64 = 1e-3;
pub const GP_INVERSE_LENGTH_SCALES: [f32; 2] = [2.0, 0.5];

pub fn gp_point(row: usize) -> [f32; 2] {
    [weyl(row, 2) as f32, weyl(row, 3) as f32]
}

pub fn gp_target(row: usize) -> f64 {
    0.2 * (5.0 * weyl(row, 2)).sin() + 0.1 * weyl(row, 3)
}

/// At the three points that follow the training rows.
pub const SKLEARN_MEANS: [f64; 3] = [0.21645, -0.10228, 0.23564];
pub const SKLEARN_DEVIATIONS: [f64; 3] = [0.08302, 0.09128, 0.08323];
pub const SKLEARN_ERROR_WITHOUT_FIRST_ROW: f64 = 0.00922;
/// Both sides solve the same equations. Those numbers have five decimals, and our kernel is in single precision.
pub const GP_TOLERANCE: f64 = 2e-5;
