//! faer's Cholesky factorisation, for vectors that are slices.

use faer::linalg::solvers::{DenseSolveCore, Llt, Solve};
use faer::{Col, Mat, Side};

/// A symmetric positive definite matrix as `L L^T`.
pub(crate) struct Cholesky(Llt<f64>);

impl Cholesky {
    /// Reads the lower triangle. `None` if the matrix is not positive definite.
    pub fn new(matrix: &Mat<f64>) -> Option<Self> {
        matrix.llt(Side::Lower).ok().map(Self)
    }

    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let mut solution: Col<f64> = vector.iter().copied().collect();
        self.0.solve_in_place(solution.as_mat_mut());
        solution.iter().copied().collect()
    }

    /// `L^-1 v`, whose squared length is `v^T A^-1 v`.
    pub fn whiten(&self, vector: &[f64]) -> Vec<f64> {
        let mut solution: Col<f64> = vector.iter().copied().collect();
        self.0.L().solve_lower_triangular_in_place(solution.as_mat_mut());
        solution.iter().copied().collect()
    }

    /// The rows of `L^-1 B`, where `entry` gives `B`. If `A` is `B B^T`, they are an orthonormal basis of its rows.
    pub fn whiten_all(&self, rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Vec<Vec<f64>> {
        let mut solution = Mat::from_fn(rows, columns, entry);
        self.0.L().solve_lower_triangular_in_place(solution.as_mut());
        solution.row_iter().map(|row| row.iter().copied().collect()).collect()
    }

    pub fn log_determinant(&self) -> f64 {
        2.0 * (0..self.0.L().nrows()).map(|index| self.0.L()[(index, index)].ln()).sum::<f64>()
    }

    pub fn inverse(&self) -> Mat<f64> {
        self.0.inverse()
    }
}

/// `target += scale * source`
#[inline(always)]
pub(crate) fn add_scaled(target: &mut [f64], scale: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += scale * source;
    }
}

/// It keeps four running sums, so that it vectorises in a fixed order.
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..4 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

/// The sum of `term` over pairs. It keeps eight running sums, so that it vectorises in a fixed order.
#[inline(always)]
pub(crate) fn sum_over_pairs(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b))).sum()
}
