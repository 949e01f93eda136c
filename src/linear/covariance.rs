//! The inverse of the penalised curvature. It preconditions the fit, and is the weights' posterior covariance.

use super::cholesky;
use super::loss::Curvature;
use crate::cca::vectors::add_scaled;
use crate::summaries::dot;

/// The diagonal grows by this share, so that rounding cannot make the curvature of two like columns indefinite.
const JITTER: f64 = 1e-10;

/// One entry of a sparse matrix `[pieces, pieces]`.
pub(crate) struct Entry {
    pub row: usize,
    pub column: usize,
    pub value: f64,
}

pub(crate) struct Covariance {
    /// For the coupled pieces it is `UU'`, with `U` upper triangular. These are its rows, from the diagonal on.
    factor: Vec<Vec<f64>>,
    /// For the other pieces it is diagonal.
    variances: Vec<f64>,
}

impl Covariance {
    pub fn new(curvature: &Curvature, penalties: impl Iterator<Item = Entry>) -> Self {
        let size = curvature.coupled.len().isqrt();
        let mut coupled = curvature.coupled.clone();
        coupled.iter_mut().step_by(size + 1).for_each(|diagonal| *diagonal *= 1.0 + JITTER);
        let mut uncoupled = curvature.uncoupled.clone();
        for Entry { row, column, value } in penalties {
            if row < size {
                coupled[row * size + column] += value;
            } else {
                uncoupled[row - size] += value;
            }
        }
        let lower = cholesky(&coupled, size);
        // Row `j` of `U` is column `j` of the inverse of `lower`, by forward substitution.
        let factor_row = |j: usize| {
            let mut solved: Vec<f64> = Vec::with_capacity(size - j);
            for i in j..size {
                let known = dot(&lower[i * size..][j..i], &solved);
                solved.push((f64::from(i == j) - known) / lower[i * size + i]);
            }
            solved
        };
        Self { factor: (0..size).map(factor_row).collect(), variances: uncoupled.into_iter().map(f64::recip).collect() }
    }

    /// An entry on the diagonal, or between two coupled pieces.
    pub fn at(&self, row: usize, column: usize) -> f64 {
        let last = row.max(column);
        match last.checked_sub(self.factor.len()) {
            Some(uncoupled) => self.variances[uncoupled],
            None => dot(&self.factor[row][last - row..], &self.factor[column][last - column..]),
        }
    }

    /// Multiplies each row of `[outputs, pieces]`.
    pub fn times(&self, vectors: &[f64]) -> Vec<f64> {
        let size = self.factor.len();
        let mut products = Vec::with_capacity(vectors.len());
        for vector in vectors.chunks(size + self.variances.len()) {
            let mut whitened = vec![0.0; size];
            for (j, row) in self.factor.iter().enumerate() {
                add_scaled(&mut whitened[j..], vector[j], row);
            }
            products.extend(self.factor.iter().enumerate().map(|(j, row)| dot(row, &whitened[j..])));
            products.extend(vector[size..].iter().zip(&self.variances).map(|(value, variance)| value * variance));
        }
        products
    }
}
