//! Symmetric positive definite systems. Every sum runs in a fixed order, so results are repeatable.

use ndarray::Array2;

/// A matrix as `U^T U`, with `U` upper triangular.
pub(crate) struct Cholesky {
    upper: Vec<f64>,
    size: usize,
}

/// `target += scale * source`
#[inline(always)]
pub(crate) fn add_scaled(target: &mut [f64], scale: f64, source: &[f64]) {
    target.iter_mut().zip(source).for_each(|(target, source)| *target += scale * source);
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Cholesky {
    /// `None` if the matrix is not positive definite.
    pub fn new(matrix: Array2<f64>) -> Option<Self> {
        let size = matrix.nrows();
        let mut upper = matrix.into_raw_vec_and_offset().0;
        for pivot in 0..size {
            let (row, below) = upper[pivot * size..].split_at_mut(size);
            let root = Some(row[pivot].sqrt()).filter(|root| *root > 0.0)?;
            row[pivot..].iter_mut().for_each(|value| *value /= root);
            for (column, other) in
                (pivot + 1..).zip(below.chunks_exact_mut(size)).filter(|(column, _)| row[*column] != 0.0)
            {
                add_scaled(&mut other[column..], -row[column], &row[column..]);
            }
        }
        Some(Self { upper, size })
    }

    fn row(&self, index: usize) -> &[f64] {
        &self.upper[index * self.size..(index + 1) * self.size]
    }

    /// Solves `U^T x = vector`. The squared length of `x` is the vector's under the inverse matrix.
    pub fn whiten(&self, mut vector: Vec<f64>) -> Vec<f64> {
        for index in 0..self.size {
            vector[index] /= self.row(index)[index];
            let (solved, rest) = vector.split_at_mut(index + 1);
            add_scaled(rest, -solved[index], &self.row(index)[index + 1..]);
        }
        vector
    }

    pub fn solve(&self, vector: Vec<f64>) -> Vec<f64> {
        let mut x = self.whiten(vector);
        for index in (0..self.size).rev() {
            x[index] = (x[index] - dot(&self.row(index)[index + 1..], &x[index + 1..])) / self.row(index)[index];
        }
        x
    }

    /// Row-major.
    pub fn inverse(&self) -> Vec<f64> {
        let size = self.size;
        let mut inverse = vec![0.0; size * size];
        // Each row of the inverse follows from the rows below it (Takahashi's recurrence).
        for index in (0..size).rev() {
            let (upper, (row, below)) = (self.row(index), inverse[index * size..].split_at_mut(size));
            for (column, other) in (index + 1..).zip(below.chunks_exact(size)) {
                add_scaled(&mut row[index + 1..], -upper[column] / upper[index], &other[index + 1..]);
            }
            row[index] = (1.0 / upper[index] - dot(&upper[index + 1..], &row[index + 1..])) / upper[index];
            (index + 1..).zip(below.chunks_exact_mut(size)).for_each(|(column, other)| other[index] = row[column]);
        }
        inverse
    }
}

#[test]
fn solves_and_inverts() {
    let matrix = ndarray::array![[4.0, 2.0, 1.0], [2.0, 5.0, 0.0], [1.0, 0.0, 3.0]];
    let factor = Cholesky::new(matrix.clone()).unwrap();
    let x = factor.solve(vec![11.0, 12.0, 10.0]);
    assert!(x.iter().zip([1.0, 2.0, 3.0]).all(|(got, expected)| (got - expected).abs() < 1e-12));
    let product = matrix.dot(&Array2::from_shape_vec((3, 3), factor.inverse()).unwrap());
    assert!((product - Array2::<f64>::eye(3)).iter().all(|error| error.abs() < 1e-12));
    assert!(Cholesky::new(ndarray::array![[1.0, 2.0], [2.0, 1.0]]).is_none());
}
