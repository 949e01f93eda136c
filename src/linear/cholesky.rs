//! The Cholesky factorisation, which Burn lacks, and what follows from it.

use crate::cca::vectors::add_scaled;
use crate::summaries::dot;

/// Keeps the factor finite where rounding has made the matrix singular.
const LEAST_PIVOT: f64 = 1e-12;
/// A column is collinear if the earlier ones leave less than this share of its sum of squares.
const COLLINEAR: f64 = 1e-9;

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

/// The columns that do not follow from earlier ones, from the sums of their products `[size, size]`.
pub(crate) fn independent_columns(products: &[f64], size: usize) -> Vec<usize> {
    let mut kept: Vec<usize> = Vec::new();
    let mut lower: Vec<Vec<f64>> = Vec::new();
    for (column, with_others) in products.chunks(size).enumerate() {
        let mut row: Vec<f64> = Vec::new();
        for (place, (&earlier, factors)) in kept.iter().zip(&lower).enumerate() {
            row.push((with_others[earlier] - dot(&row, &factors[..place])) / factors[place]);
        }
        let left = with_others[column] - dot(&row, &row);
        if left > COLLINEAR * with_others[column] {
            row.push(left.sqrt());
            lower.push(row);
            kept.push(column);
        }
    }
    kept
}

/// The inverse of a positive definite matrix.
pub(crate) struct Inverse {
    /// `[size, size]`.
    pub values: Vec<f64>,
    /// Of the matrix itself.
    pub log_determinant: f64,
}

impl Inverse {
    pub fn of(matrix: &[f64], size: usize) -> Self {
        let lower = cholesky(matrix, size);
        let mut values = vec![0.0; size * size];
        // Each row of the factor's inverse follows from the earlier ones, and adds its outer product.
        let mut solved: Vec<Vec<f64>> = Vec::new();
        for (index, factors) in lower.chunks(size).enumerate() {
            let mut row = vec![0.0; index + 1];
            row[index] = factors[index].recip();
            for (earlier, factor) in solved.iter().zip(factors) {
                add_scaled(&mut row, -factor / factors[index], earlier);
            }
            values.chunks_mut(size).zip(&row).for_each(|(sums, &factor)| add_scaled(sums, factor, &row));
            solved.push(row);
        }
        Self { values, log_determinant: 2.0 * lower.iter().step_by(size + 1).map(|pivot| pivot.ln()).sum::<f64>() }
    }

    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        self.values.chunks(vector.len()).map(|row| dot(row, vector)).collect()
    }
}
