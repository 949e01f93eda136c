//! The singular value decomposition by Golub and Reinsch's method, for every finite matrix.
//!
//! Burn's `svd` is host code of the same kind, but its shift loses half its digits where singular values are nearly
//! equal, as those of balanced classes are, and then it stalls and panics. Wilkinson's shift, used here, converges from
//! any start.

use burn::tensor::{Device, Tensor};

use super::vectors::add_scaled;
use crate::summaries::dot;
use crate::tensors::{tensor, to_values};

/// An entry under this share of the matrix's size is rounding error.
const NEGLIGIBLE: f64 = 4.0 * f64::EPSILON;
/// A vector this short, beside a largest cell of 1, counts as zero, since its squares would underflow.
const SHORTEST_VECTOR: f64 = 1e-100;
/// A singular value takes two or three steps. The bound only keeps a NaN from looping for ever.
const MOST_STEPS: usize = 200;

/// `matrix = left × diag(values) × rightᵀ`. With `k` the shorter side, both factors have `k` orthonormal columns.
pub(super) struct Svd {
    /// `[rows, k]`.
    pub left: Tensor<2>,
    /// From the largest.
    pub values: Vec<f64>,
    /// `[columns, k]`.
    pub right: Tensor<2>,
}

pub(super) fn svd(matrix: Tensor<2>) -> Svd {
    let [rows, columns] = matrix.dims();
    if rows < columns {
        let Svd { left, values, right } = svd(matrix.transpose());
        return Svd { left: right, values, right: left };
    }
    let device = matrix.device();
    let cells = to_values(matrix.transpose());
    let largest = cells.iter().fold(f64::MIN_POSITIVE, |largest, cell| largest.max(cell.abs()));
    let scaled = cells.chunks(rows).map(|column| column.iter().map(|cell| cell / largest).collect()).collect();
    drop(cells);

    let mut factors = Bidiagonal::reduce(scaled);
    factors.diagonalise();
    factors.into_svd(largest, &device)
}

/// Householder's reflection `I − v vᵀ`, which acts on the last entries of a vector.
struct Reflection {
    /// `v`, of squared length 2. It is empty where nothing is reflected.
    normal: Vec<f64>,
    /// The one entry that is left of the vector that it was made for.
    image: f64,
}

impl Reflection {
    /// Takes `values` onto their first axis.
    fn onto_axis(mut values: Vec<f64>) -> Self {
        let length = dot(&values, &values).sqrt();
        if length < SHORTEST_VECTOR {
            return Self { normal: Vec::new(), image: 0.0 };
        }
        // The sign that avoids cancellation.
        let image = -length.copysign(values[0]);
        values[0] -= image;
        let factor = (length * values[0].abs()).sqrt().recip();
        values.iter_mut().for_each(|value| *value *= factor);
        Self { normal: values, image }
    }

    fn apply(&self, vector: &mut [f64]) {
        let start = vector.len() - self.normal.len();
        let along = dot(&self.normal, &vector[start..]);
        add_scaled(&mut vector[start..], -along, &self.normal);
    }

    /// Reflects each row of a matrix with as many `columns` as the normal has entries, from `first_row` down.
    fn apply_to_rows(&self, columns: &mut [Vec<f64>], first_row: usize) {
        let mut along = vec![0.0; columns[0].len() - first_row];
        for (column, &entry) in columns.iter().zip(&self.normal) {
            add_scaled(&mut along, entry, &column[first_row..]);
        }
        for (column, &entry) in columns.iter_mut().zip(&self.normal) {
            add_scaled(&mut column[first_row..], -entry, &along);
        }
    }
}

/// The first `count` columns of the product of reflections, each of which acts on fewer entries than the last.
fn product_of(reflections: &[Reflection], length: usize, count: usize) -> Vec<Vec<f64>> {
    let axis = |index: usize| (0..length).map(|entry| f64::from(entry == index)).collect();
    let mut columns: Vec<Vec<f64>> = (0..count).map(axis).collect();
    for reflection in reflections.iter().rev() {
        let untouched = length - reflection.normal.len();
        columns.iter_mut().skip(untouched).for_each(|column| reflection.apply(column));
    }
    columns
}

/// Givens's rotation of a plane.
#[derive(Clone, Copy)]
struct Rotation {
    cosine: f64,
    sine: f64,
    /// The one entry that is left of the pair that it was made for.
    image: f64,
}

impl Rotation {
    /// Takes `(kept, zeroed)` to `(image, 0)`.
    fn onto_axis(kept: f64, zeroed: f64) -> Self {
        let image = kept.hypot(zeroed);
        if image < f64::MIN_POSITIVE {
            return Self { cosine: 1.0, sine: 0.0, image };
        }
        Self { cosine: kept / image, sine: zeroed / image, image }
    }

    fn turn(self, first: &mut f64, second: &mut f64) {
        let turned = self.cosine * *first + self.sine * *second;
        *second = self.cosine * *second - self.sine * *first;
        *first = turned;
    }

    fn turn_columns(self, columns: &mut [Vec<f64>], first: usize, second: usize) {
        let [first, second] = columns.get_disjoint_mut([first, second]).expect("the two columns differ");
        first.iter_mut().zip(second.iter_mut()).for_each(|(first, second)| self.turn(first, second));
    }
}

/// A matrix as `left × B × rightᵀ`, where `B` is upper bidiagonal. The factors are lists of orthonormal columns.
struct Bidiagonal {
    left: Vec<Vec<f64>>,
    diagonal: Vec<f64>,
    /// `above[i]` is `B[i, i + 1]`.
    above: Vec<f64>,
    right: Vec<Vec<f64>>,
}

impl Bidiagonal {
    /// From the columns of a matrix that is at least as tall as it is wide.
    fn reduce(mut columns: Vec<Vec<f64>>) -> Self {
        let rows = columns[0].len();
        let count = columns.len();
        let mut of_columns = Vec::new();
        let mut of_rows = Vec::new();
        for step in 0..count {
            let reflection = Reflection::onto_axis(std::mem::take(&mut columns[step]).split_off(step));
            let rest = &mut columns[step + 1..];
            rest.iter_mut().for_each(|column| reflection.apply(column));
            of_columns.push(reflection);
            if !rest.is_empty() {
                let reflection = Reflection::onto_axis(rest.iter().map(|column| column[step]).collect());
                reflection.apply_to_rows(rest, step + 1);
                of_rows.push(reflection);
            }
        }
        Self {
            left: product_of(&of_columns, rows, count),
            diagonal: of_columns.iter().map(|reflection| reflection.image).collect(),
            above: of_rows.iter().map(|reflection| reflection.image).collect(),
            right: product_of(&of_rows, count, count),
        }
    }

    /// Drives `above` to zero, from its end.
    fn diagonalise(&mut self) {
        let size = self.diagonal.iter().chain(&self.above).fold(0.0, |size: f64, entry| size.max(entry.abs()));
        let is_negligible = |entry: f64| entry.abs() <= NEGLIGIBLE * size;
        for last in (1..self.diagonal.len()).rev() {
            for _ in 0..MOST_STEPS {
                let split = self.above[..last].iter().rposition(|&entry| is_negligible(entry));
                let first = split.map_or(0, |split| split + 1);
                if first == last {
                    break;
                }
                match (first..last).rfind(|&row| is_negligible(self.diagonal[row])) {
                    Some(row) => self.clear_row(row, last),
                    None => self.qr_step(first, last),
                }
            }
        }
    }

    /// A QR step cannot pass a zero on the diagonal, so the entry beside it is rotated into the rows below.
    fn clear_row(&mut self, row: usize, last: usize) {
        let mut bulge = std::mem::take(&mut self.above[row]);
        for below in row + 1..=last {
            let rotation = Rotation::onto_axis(self.diagonal[below], bulge);
            rotation.turn_columns(&mut self.left, below, row);
            self.diagonal[below] = rotation.image;
            bulge = 0.0;
            if below < last {
                rotation.turn(&mut self.above[below], &mut bulge);
            }
        }
    }

    /// One implicit QR step on `BᵀB`, over the rows `first..=last`: a bulge is made and chased down the diagonal.
    fn qr_step(&mut self, first: usize, last: usize) {
        let mut kept = self.shifted_corner(first, last);
        let mut bulge = self.above[first];
        for row in first..last {
            let of_columns = Rotation::onto_axis(kept, bulge);
            of_columns.turn_columns(&mut self.right, row, row + 1);
            if row > first {
                self.above[row - 1] = of_columns.image;
            }
            bulge = 0.0;
            of_columns.turn(&mut self.diagonal[row], &mut self.above[row]);
            of_columns.turn(&mut bulge, &mut self.diagonal[row + 1]);

            let of_rows = Rotation::onto_axis(self.diagonal[row], bulge);
            of_rows.turn_columns(&mut self.left, row, row + 1);
            self.diagonal[row] = of_rows.image;
            of_rows.turn(&mut self.above[row], &mut self.diagonal[row + 1]);
            kept = self.above[row];
            bulge = 0.0;
            if row + 1 < last {
                of_rows.turn(&mut bulge, &mut self.above[row + 1]);
            }
        }
    }

    /// `(d² − shift) / d` for the first diagonal entry `d`. Of the two eigenvalues of the last 2 × 2 block of `BᵀB`,
    /// Wilkinson's shift is the nearer to its last entry.
    fn shifted_corner(&self, first: usize, last: usize) -> f64 {
        // This form keeps its digits where the two are nearly equal.
        let difference_of_squares = |a: f64, b: f64| (a - b) * (a + b);
        let corner = self.diagonal[first];
        let upper = self.diagonal[last - 1];
        let lower = self.diagonal[last];
        let above_upper = if last - 1 > first { self.above[last - 2] } else { 0.0 };
        let above_lower = self.above[last - 1];
        let gap = difference_of_squares(upper, lower) + difference_of_squares(above_upper, above_lower);
        let ratio = gap / (2.0 * above_lower * upper);
        let root = ratio + ratio.hypot(1.0).copysign(ratio);
        (difference_of_squares(corner, lower) + above_lower * (upper / root - above_lower)) / corner
    }

    /// For a diagonal `B`, of a matrix that was divided by `scale`.
    fn into_svd(mut self, scale: f64, device: &Device) -> Svd {
        for (column, value) in self.left.iter_mut().zip(&self.diagonal) {
            column.iter_mut().for_each(|entry| *entry *= value.signum());
        }
        let mut order: Vec<usize> = (0..self.diagonal.len()).collect();
        order.sort_by(|&a, &b| self.diagonal[b].abs().total_cmp(&self.diagonal[a].abs()));
        let in_order = |columns: &[Vec<f64>]| {
            let cells = order.iter().flat_map(|&index| columns[index].iter().copied()).collect();
            tensor(cells, columns[0].len(), device).transpose()
        };
        let values = order.iter().map(|&index| self.diagonal[index].abs() * scale).collect();
        Svd { left: in_order(&self.left), values, right: in_order(&self.right) }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::Key;
    use crate::{Backend, BackendChoice};

    fn host() -> Device {
        Backend::new(BackendChoice::Auto).unwrap().host().device
    }

    /// Checks that the factors are orthonormal and rebuild the matrix, and gives the singular values.
    fn checked_values(cells: Vec<f64>, columns: usize, device: &Device) -> Vec<f64> {
        let is_zero = |matrix: Tensor<2>| to_values(matrix).iter().all(|cell| cell.abs() < 1e-12);
        let matrix = tensor(cells, columns, device);
        let Svd { left, values, right } = svd(matrix.clone());
        let count = values.len();
        let identity =
            tensor((0..count * count).map(|at| f64::from(at / count == at % count)).collect(), count, device);
        assert!(values.is_sorted_by(|a, b| a >= b));
        for factor in [&left, &right] {
            assert!(is_zero(factor.clone().transpose().matmul(factor.clone()) - identity.clone()));
        }
        assert!(is_zero((left * tensor(values.clone(), count, device)).matmul(right.transpose()) - matrix));
        values
    }

    #[test]
    fn the_factors_rebuild_the_matrix_even_where_singular_values_crowd() {
        let device = host();
        let mut random = Key::new(0).stream();
        for trial in 0..400 {
            let rows: usize = random.random_range(1..12);
            let columns: usize = random.random_range(1..12);
            let noise = 10_f64.powi(-(trial % 16));
            let cells = (0..rows * columns)
                .map(|at| f64::from(at / columns == at % columns) + noise * random.random_range(-1.0..1.0));
            checked_values(cells.collect(), columns, &device);
        }
    }

    #[test]
    fn balanced_classes_have_equal_singular_values_and_one_of_zero() {
        let device = host();
        for classes in 2..60_usize {
            let between = -1.0 / (classes - 1) as f64;
            let correlations =
                (0..classes * classes).map(|at| if at / classes == at % classes { 1.0 } else { between });
            let values = checked_values(correlations.collect(), classes, &device);
            assert!(values[..classes - 1].iter().all(|value| (value - (1.0 - between)).abs() < 1e-12));
            assert!(values[classes - 1] < 1e-12);
        }
    }

    #[test]
    fn sparse_matrices_of_low_rank_still_get_orthonormal_factors() {
        let device = host();
        let mut random = Key::new(1).stream();
        for trial in 0..200 {
            let rows: usize = random.random_range(1..9);
            let columns: usize = random.random_range(1..9);
            let density = f64::from(trial % 5) / 4.0;
            checked_values(
                (0..rows * columns).map(|_| f64::from(random.random_bool(density))).collect(),
                columns,
                &device,
            );
        }
    }
}
