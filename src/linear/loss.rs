//! The summed loss of a model that is linear in some pieces, and its derivatives. Weights are `[outputs, pieces]`.

use burn::tensor::Tensor;
use rayon::prelude::*;

use super::lbfgs::Evaluation;
use crate::cca::Sample;
use crate::cca::vectors::add_scaled;
use crate::summaries::dot;
use crate::task::{Head, Targets};
use crate::tensors::{tensor, to_values};

/// The pieces' values are kept between passes up to this many cells, and worked out afresh beyond.
pub(crate) const MOST_CACHED_CELLS: usize = 1 << 23;
/// Keeps the bias of a class with no rows finite.
pub(crate) const BIAS_PENALTY: f64 = 1e-4;
const CHUNK_CELLS: usize = 1 << 17;
const FEWEST_CHUNK_ROWS: usize = 256;
const CHUNKS_AT_ONCE: usize = 16;

/// The Hessian for one output's weights. All classes share it, as if each had their mean curvature. That is exact for
/// two, and spares a matrix of `(pieces × classes)²` for more.
pub(crate) struct Curvature {
    /// `[coupled, coupled]`.
    pub coupled: Vec<f64>,
    /// The diagonal, for the other pieces.
    pub uncoupled: Vec<f64>,
}

impl Curvature {
    pub fn scale(&mut self, factor: f64) {
        self.coupled.iter_mut().chain(&mut self.uncoupled).for_each(|value| *value *= factor);
    }
}

/// Gives the pieces of some rows, `[rows, pieces]`.
pub(crate) type Values<'a> = Box<dyn Fn(&[u32]) -> Vec<f64> + Sync + 'a>;

/// Cross-entropy, or half the squared error of the standardised target.
pub(crate) struct Loss<'a> {
    pub sample: Sample<'a>,
    /// The number of pieces.
    pub width: usize,
    values: Values<'a>,
    head: Head,
    chunks: Vec<&'a [u32]>,
    /// The values of the first chunks.
    cached: Vec<Tensor<2>>,
}

/// One chunk at some weights.
pub(crate) struct Pass {
    /// `[rows, pieces]`.
    pub values: Tensor<2>,
    loss: f64,
    /// The loss's slope in each output, `[rows, outputs]`.
    pub errors: Vec<f64>,
    /// Its mean curvature in the free outputs, `[rows]`.
    curvatures: Vec<f64>,
}

impl<'a> Loss<'a> {
    pub fn new(sample: Sample<'a>, width: usize, values: Values<'a>, head: Head) -> Self {
        let chunk_rows = (CHUNK_CELLS / width.max(sample.dataset.targets.outputs())).max(FEWEST_CHUNK_ROWS);
        let chunks = sample.rows.chunks(chunk_rows).collect();
        let mut loss = Self { sample, width, values, head, chunks, cached: Vec::new() };
        let kept = loss.chunks.len().min(MOST_CACHED_CELLS / (chunk_rows * width));
        loss.cached = (0..kept).into_par_iter().map(|chunk| loss.values(chunk)).collect();
        loss
    }

    pub fn outputs(&self) -> usize {
        self.sample.dataset.targets.outputs()
    }

    /// Adding one number to all the logits changes nothing, so one of them is not free.
    pub fn free_outputs(&self) -> f64 {
        (self.outputs() as f64 - 1.0).max(1.0)
    }

    pub fn is_squared_error(&self) -> bool {
        self.sample.dataset.targets.numbers().is_some()
    }

    pub fn value(&self, weights: &[f64]) -> f64 {
        self.sum(weights, |pass| vec![pass.loss])[0]
    }

    pub fn evaluate(&self, weights: &[f64]) -> Evaluation {
        let sums = self.sum(weights, |pass| {
            let errors = tensor(pass.errors, self.outputs(), self.sample.device);
            let mut sums = to_values(errors.transpose().matmul(pass.values));
            sums.push(pass.loss);
            sums
        });
        Evaluation { loss: sums[weights.len()], gradient: sums[..weights.len()].to_vec() }
    }

    /// In full among the first `coupled` pieces.
    pub fn curvature(&self, weights: &[f64], coupled: usize) -> Curvature {
        let uncoupled = self.width - coupled;
        let mut sums = self.sum(weights, |pass| {
            let roots = pass.curvatures.iter().map(|curvature| curvature.sqrt()).collect();
            let weighted = pass.values * tensor(roots, 1, self.sample.device);
            let first = weighted.clone().narrow(1, 0, coupled);
            let mut sums = to_values(first.clone().transpose().matmul(first));
            if uncoupled > 0 {
                let rest = weighted.narrow(1, coupled, uncoupled);
                sums.extend(to_values((rest.clone() * rest).sum_dim(0)));
            }
            sums
        });
        let uncoupled = sums.split_off(coupled * coupled);
        Curvature { coupled: sums, uncoupled }
    }

    /// Chunks are summed in order, so the number of threads changes nothing.
    fn sum(&self, weights: &[f64], of_pass: impl Fn(Pass) -> Vec<f64> + Sync) -> Vec<f64> {
        let weights = tensor(weights.to_vec(), self.width, self.sample.device);
        let mut total = Vec::new();
        for start in (0..self.chunks.len()).step_by(CHUNKS_AT_ONCE) {
            let batch = start..self.chunks.len().min(start + CHUNKS_AT_ONCE);
            let parts: Vec<Vec<f64>> = batch.into_par_iter().map(|chunk| of_pass(self.pass(chunk, &weights))).collect();
            for part in parts {
                total.resize(part.len(), 0.0);
                add_scaled(&mut total, 1.0, &part);
            }
        }
        total
    }

    /// The chunks in order.
    pub fn passes(&self, weights: &[f64]) -> impl Iterator<Item = Pass> {
        let weights = tensor(weights.to_vec(), self.width, self.sample.device);
        (0..self.chunks.len()).map(move |chunk| self.pass(chunk, &weights))
    }

    fn values(&self, chunk: usize) -> Tensor<2> {
        tensor((self.values)(self.chunks[chunk]), self.width, self.sample.device)
    }

    fn pass(&self, chunk: usize, weights: &Tensor<2>) -> Pass {
        let rows = self.chunks[chunk];
        let values = self.cached.get(chunk).cloned().unwrap_or_else(|| self.values(chunk));
        let mut errors = to_values(values.clone().matmul(weights.clone().transpose()));
        let mut curvatures = vec![1.0; rows.len()];
        let mut loss = 0.0;
        for ((outputs, curvature), &row) in errors.chunks_mut(self.outputs()).zip(&mut curvatures).zip(rows) {
            match &self.sample.dataset.targets {
                Targets::Numbers(targets) => {
                    outputs[0] -= (targets[row as usize] - self.head.in_table_units(0.0)) / self.head.scale();
                    loss += 0.5 * outputs[0] * outputs[0];
                }
                Targets::Classes(classes) => {
                    let label = classes.labels[row as usize] as usize;
                    let logit = outputs[label];
                    loss += softmax(outputs) - logit;
                    *curvature = (1.0 - dot(outputs, outputs)).max(0.0) / self.free_outputs();
                    outputs[label] -= 1.0;
                }
            }
        }
        Pass { values, loss, errors, curvatures }
    }
}

/// Turns logits into probabilities, and gives their log-sum-exp.
fn softmax(logits: &mut [f64]) -> f64 {
    let largest = logits.iter().copied().fold(f64::MIN, f64::max);
    logits.iter_mut().for_each(|logit| *logit = (*logit - largest).exp());
    let total: f64 = logits.iter().sum();
    logits.iter_mut().for_each(|odds| *odds /= total);
    largest + total.ln()
}
