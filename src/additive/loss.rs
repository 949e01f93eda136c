//! The summed loss of some rows, and its derivatives. Weights are `[outputs, pieces]`.

use burn::tensor::Tensor;
use rayon::prelude::*;

use super::terms::Terms;
use crate::cca::Sample;
use crate::cca::vectors::add_scaled;
use crate::dataset::Scaling;
use crate::linear::lbfgs::Evaluation;
use crate::model::expand;
use crate::summaries::dot;
use crate::task::{Head, Targets};
use crate::tensors::{tensor, to_values};

/// The pieces' values are kept between passes up to this many cells, and worked out afresh beyond.
pub(super) const MOST_CACHED_CELLS: usize = 1 << 23;
const CHUNK_CELLS: usize = 1 << 17;
const FEWEST_CHUNK_ROWS: usize = 256;
const CHUNKS_AT_ONCE: usize = 16;

/// The Hessian for one output's weights. All classes share it, as if each had their mean curvature. That is exact for
/// two, and spares a matrix of `(pieces × classes)²` for more.
pub(super) struct Curvature {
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

/// Cross-entropy, or half the squared error of the standardised target.
pub(super) struct Loss<'a> {
    pub sample: Sample<'a>,
    pub terms: &'a Terms,
    scaling: &'a Scaling,
    head: Head,
    chunks: Vec<&'a [u32]>,
    /// The values of the first chunks.
    cached: Vec<Tensor<2>>,
}

/// One chunk at some weights.
struct Pass {
    /// `[rows, pieces]`.
    values: Tensor<2>,
    loss: f64,
    /// The loss's slope in each output, `[rows, outputs]`.
    errors: Vec<f64>,
    /// Its mean curvature in the free outputs, `[rows]`.
    curvatures: Vec<f64>,
}

impl<'a> Loss<'a> {
    pub fn new(sample: Sample<'a>, scaling: &'a Scaling, terms: &'a Terms, head: Head) -> Self {
        let width = terms.pieces.len();
        let chunk_rows = (CHUNK_CELLS / width.max(sample.dataset.targets.outputs())).max(FEWEST_CHUNK_ROWS);
        let chunks = sample.rows.chunks(chunk_rows).collect();
        let mut loss = Self { sample, terms, scaling, head, chunks, cached: Vec::new() };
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

    pub fn evaluate(&self, weights: &[f64]) -> Evaluation {
        let sums = self.sum(weights, |pass| {
            let errors = tensor(pass.errors, self.outputs(), self.sample.device);
            let mut sums = to_values(errors.transpose().matmul(pass.values));
            sums.push(pass.loss);
            sums
        });
        Evaluation { loss: sums[weights.len()], gradient: sums[..weights.len()].to_vec() }
    }

    pub fn curvature(&self, weights: &[f64]) -> Curvature {
        let coupled = self.terms.coupled;
        let uncoupled = self.terms.pieces.len() - coupled;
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

    /// For each penalty, how many times more its pieces' gradients vary between units than they would if rows were
    /// independent; at least 1. `means` has one for each coupled piece. The rows of a unit must be together.
    pub fn design_effects(&self, weights: &[f64], means: &[f64]) -> Vec<f64> {
        let width = self.terms.pieces.len();
        let outputs = self.outputs();
        let weights = tensor(weights.to_vec(), width, self.sample.device);
        let mut by_rows = vec![0.0; width];
        let mut by_units = vec![0.0; width];
        // `[coupled, outputs]`.
        let mut unit_gradient = vec![0.0; means.len() * outputs];
        let mut units = self.sample.rows.iter().map(|&row| self.sample.dataset.units.of(row)).peekable();
        for chunk in 0..self.chunks.len() {
            let pass = self.pass(chunk, &weights);
            for (values, errors) in to_values(pass.values).chunks(width).zip(pass.errors.chunks(outputs)) {
                let unit = units.next();
                let ends_unit = units.peek() != unit.as_ref();
                let squared_error = dot(errors, errors);
                for (piece, gradient) in unit_gradient.chunks_mut(outputs).enumerate() {
                    let centred = values[piece] - means[piece];
                    by_rows[piece] += centred * centred * squared_error;
                    add_scaled(gradient, centred, errors);
                    if ends_unit {
                        by_units[piece] += dot(gradient, gradient);
                        gradient.fill(0.0);
                    }
                }
            }
        }
        let effects = self.terms.penalties.iter().map(|penalty| {
            let total = |squares: &[f64]| squares[penalty.pieces.clone()].iter().sum::<f64>();
            (total(&by_units) / total(&by_rows).max(f64::MIN_POSITIVE)).max(1.0)
        });
        effects.collect()
    }

    /// Chunks are summed in order, so the number of threads changes nothing.
    fn sum(&self, weights: &[f64], of_pass: impl Fn(Pass) -> Vec<f64> + Sync) -> Vec<f64> {
        let weights = tensor(weights.to_vec(), self.terms.pieces.len(), self.sample.device);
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

    /// `[rows, pieces]`, through f32 as in prediction.
    fn values(&self, chunk: usize) -> Tensor<2> {
        let inputs = &self.sample.dataset.inputs;
        let scaled: Vec<f32> = inputs.scaled(self.chunks[chunk], self.scaling);
        let values = expand(&self.terms.pieces, &scaled, inputs.width());
        tensor(values.into_iter().map(f64::from).collect(), self.terms.pieces.len(), self.sample.device)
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
