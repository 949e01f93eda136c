//! The Cholesky factorisation, which Burn lacks.

use crate::summaries::dot;

/// Keeps the factor finite where rounding has made the matrix singular.
const LEAST_PIVOT: f64 = 1e-12;

/// The lower factor `[size, size]` of a positive definite matrix.
pub(crate) fn cholesky(matrix: &[f64], size: usize) -> Vec<f64> {
    let mut lower = vec![0.0; size * size];
    for i in 0..size {
        for j in 0..=i {
            let rest = matrix[i * size + j] - dot(&lower[i * size..][..j], &lower[j * size..][..j]);
            lower[i * size + j] = if i == j { rest.max(LEAST_PIVOT).sqrt() } else { rest / lower[j * size + j] };
        }
    }
    lower
}
