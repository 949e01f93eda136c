//! The numbers that logistic regression is linear in: a constant 1, and then the scaled inputs or a rotation of them.

use burn::tensor::Tensor;

use super::cholesky;
use crate::cca::Sample;
use crate::cca::vectors::add_scaled;
use crate::dataset::Scaling;
use crate::tensors::{tensor, to_values};

/// A table is rotated if it has this many inputs for each row, and no more rows than are quick to factorise.
const INPUTS_PER_ROW: usize = 3;
const MOST_ROTATED_ROWS: usize = 2000;
/// Centred rows depend on each other, so the diagonal of their products grows by this share of its mean.
const JITTER: f64 = 1e-9;

pub(super) struct Coordinates<'a> {
    sample: Sample<'a>,
    pub scaling: Scaling,
    rotation: Option<Rotation>,
}

/// Under an L2 penalty the best weights are a sum of rows, and no rotation changes them. So `n` rows need only `n`
/// coordinates, however many inputs they have.
struct Rotation {
    /// The sample's scaled inputs `X`, `[rows, inputs]`.
    inputs: Tensor<2>,
    /// The same rows in the new coordinates: the lower factor of `XX'`, `[rows, rows]`.
    lower: Vec<f64>,
    /// For each row of the table, its place in the sample.
    place_of: Vec<usize>,
}

impl<'a> Coordinates<'a> {
    pub fn new(sample: Sample<'a>) -> Self {
        let inputs = &sample.dataset.inputs;
        let scaling = sample.standard.with_unit_indicators(inputs);
        let rows = sample.rows.len();
        let is_wide = inputs.width() >= INPUTS_PER_ROW * rows && rows <= MOST_ROTATED_ROWS;
        Self { sample, rotation: is_wide.then(|| Rotation::new(sample, &scaling)), scaling }
    }

    pub fn count(&self) -> usize {
        1 + if self.rotation.is_some() { self.sample.rows.len() } else { self.sample.dataset.inputs.width() }
    }

    /// `[rows, count]`, for rows of the sample.
    pub fn values(&self, rows: &[u32]) -> Vec<f64> {
        let width = self.count() - 1;
        let mut values = Vec::with_capacity(rows.len() * self.count());
        let mut add = |row: &[f64]| {
            values.push(1.0);
            values.extend_from_slice(row);
        };
        match &self.rotation {
            Some(Rotation { lower, place_of, .. }) => {
                rows.iter().for_each(|&row| add(&lower[place_of[row as usize] * width..][..width]));
            }
            None => self.sample.dataset.inputs.scaled(rows, &self.scaling).chunks(width).for_each(add),
        }
        values
    }

    /// The weights of the scaled inputs `[inputs, classes]`, from those of the coordinates `[classes, count]`.
    pub fn input_weights(&self, weights: &[f64]) -> Vec<f64> {
        let device = self.sample.device;
        let width = self.count() - 1;
        let by_class = weights.chunks(self.count()).map(|weights| &weights[1..]);
        let by_input = match &self.rotation {
            Some(rotation) => {
                let of_rows = by_class.flat_map(|weights| rotation.row_weights(weights)).collect();
                tensor(of_rows, width, device).matmul(rotation.inputs.clone())
            }
            None => tensor(by_class.flatten().copied().collect(), width, device),
        };
        to_values(by_input.transpose())
    }
}

impl Rotation {
    fn new(sample: Sample, scaling: &Scaling) -> Self {
        let Sample { dataset, rows, device, .. } = sample;
        let size = rows.len();
        let inputs = tensor(dataset.inputs.scaled(rows, scaling), dataset.inputs.width(), device);
        let mut products = to_values(inputs.clone().matmul(inputs.clone().transpose()));
        let jitter = JITTER * products.iter().step_by(size + 1).sum::<f64>() / size as f64;
        products.iter_mut().step_by(size + 1).for_each(|diagonal| *diagonal += jitter);
        let mut place_of = vec![0; dataset.rows()];
        rows.iter().enumerate().for_each(|(place, &row)| place_of[row as usize] = place);
        Self { inputs, lower: cholesky(&products, size), place_of }
    }

    /// The factor on each row, in the sum of rows that `weights` stand for: the `a` of `L'a = weights`.
    fn row_weights(&self, weights: &[f64]) -> Vec<f64> {
        let mut solved = weights.to_vec();
        for (place, row) in self.lower.chunks(weights.len()).enumerate().rev() {
            let factor = solved[place] / row[place];
            solved[place] = factor;
            add_scaled(&mut solved[..place], -factor, row);
        }
        solved
    }
}
