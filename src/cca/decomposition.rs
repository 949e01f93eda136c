//! The singular value decomposition, for every finite matrix.

use burn::tensor::Tensor;

use crate::error::contain_panic;
use crate::tensors::{tensor, to_values};

const SWEEPS: usize = 60;

/// `U [rows, k]`, the `k` singular values from the largest, and `V [columns, k]`, where `k` is the shorter side.
pub(super) fn svd(matrix: Tensor<2>) -> (Tensor<2>, Vec<f64>, Tensor<2>) {
    // Burn's iteration can stall where singular values are equal but for rounding, as those of balanced classes are.
    match contain_panic(|| burn::linalg::svd::<2, 1>(matrix.clone(), SWEEPS)) {
        Ok((left, values, right)) => (left, to_values(values), right.transpose()),
        Err(_) => by_rotations(matrix),
    }
}

/// Jacobi's one-sided method, which is slower but always converges: rotate pairs of columns until all are orthogonal.
fn by_rotations(matrix: Tensor<2>) -> (Tensor<2>, Vec<f64>, Tensor<2>) {
    let [rows, count] = matrix.dims();
let device = matrix.device();
    if rows < count {
        let (right, values, left) = by_rotations(matrix.transpose());
        return (left, values, right);
    }
    // Each column is followed by its column of the identity, in which the rotations accumulate.
    let extend = |(at, column): (usize, &[f64])| {
        column.iter().copied().chain((0..count).map(|index| f64::from(index == at))).collect()
    };
    let mut columns: Vec<Vec<f64>> = to_values(matrix.transpose()).chunks(rows).enumerate().map(extend).collect();
    let dot = |a: &[f64], b: &[f64]| a[..rows].iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for _ in 0..SWEEPS {
        let mut is_orthogonal = true;
        for pair in (1..count).flat_map(|second| (0..second).map(move |first| [first, second])) {
            let [a, b] = columns.get_disjoint_mut(pair).expect("the two differ");
            let across = dot(a, b);
let squares = [dot(a, a), dot(b, b)];
            if across.abs() > 1e-14 * (squares[0] * squares[1]).sqrt().max(1e-100) {
                let (sine, cosine) = (0.5 * (2.0 * across / (squares[0] - squares[1])).atan()).sin_cos();
                a.iter_mut().zip(b).for_each(|(a, b)| (*a, *b) = (cosine * *a + sine * *b, cosine * *b - sine * *a));
                is_orthogonal = false;
            }
        }
        if is_orthogonal {
            break;
        }
    }
    columns.sort_by(|a, b| dot(b, b).total_cmp(&dot(a, a)));
    let values: Vec<f64> = columns.iter().map(|column| dot(column, column).sqrt()).collect();
    let both = tensor(columns.concat(), rows + count, &device).transpose();
    let left = both.clone().narrow(0, 0, rows)
        / tensor(values.iter().map(|value| value.max(1e-300)).collect(), count, &device);
    (left, values, both.narrow(0, rows, count))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::Key;
    use crate::{Backend, BackendChoice};

    #[test]
    fn the_factors_rebuild_the_matrix_even_where_singular_values_crowd() {
        let device = Backend::new(BackendChoice::Auto).unwrap().host().device;
let mut random = Key::new(0).stream();
        for trial in 0..120 {
            let [rows, columns] = [0; 2].map(|_| random.random_range(1..12));
            let noise = 10_f64.powi(-(trial % 16));
let count = rows.min(columns);
            let cells = (0..rows * columns)
                .map(|at| f64::from(at / columns == at % columns) + noise * random.random_range(-1.0..1.0));
            let matrix = tensor(cells.collect(), columns, &device);
            let is_zero = |matrix: Tensor<2>| to_values(matrix).iter().all(|cell| cell.abs() < 1e-12);
            let identity =
                tensor((0..count * count).map(|at| f64::from(at % (count + 1) == 0)).collect(), count, &device);
            for (left, values, right) in [svd(matrix.clone()), by_rotations(matrix.clone())] {
                assert!(values.is_sorted_by(|a, b| a >= b));
                assert!(
                    [&left, &right]
                        .iter()
                        .all(|&side| is_zero(side.clone().transpose().matmul(side.clone()) - identity.clone()))
                );
                assert!(is_zero((left * tensor(values, count, &device)).matmul(right.transpose()) - matrix.clone()));
            }
        }
    }
}
