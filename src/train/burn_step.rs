//! The step as Burn's autodiff on stacked runs. It works on every backend, and defines what the kernels must compute.

use burn::tensor::activation::log_softmax;
use burn::tensor::{DType, Device, Int, Tensor, TensorData};

use super::step::{ADAM_EPSILON, Batch, Dropout, Leg, Stack, Step};
use super::{Matrix, TrainingSet};
use crate::Backend;
use crate::config::Optimizer;
use crate::model::{Mlp, to_floats};

#[derive(Clone)]
pub(super) struct BurnStep<'a> {
    pub matrix: &'a Matrix,
    /// `[rows, width]`, uploaded once. A missing cell holds [`MISSING`].
    pub table: Tensor<2>,
    device: Device,
    is_gpu: bool,
}

/// GPUs need not support NaN, so missing cells hold a number above every real one.
pub(super) const MISSING: f32 = 1e30;

/// Each run's fill, shift and scale, `[runs, 1, width]`.
struct Transforms([Tensor<3>; 3]);

impl<'a> BurnStep<'a> {
    pub fn new(matrix: &'a Matrix, backend: &Backend) -> Self {
        let dims = [matrix.labels.len(), matrix.width];
        let values =
            matrix.values[..dims[0] * dims[1]].iter().map(|&value| if value.is_nan() { MISSING } else { value });
        let table = Tensor::from_data(TensorData::new(values.collect(), dims), &backend.device);
        Self { matrix, table, device: backend.device.clone(), is_gpu: backend.is_gpu() }
    }

    pub fn floats<const D: usize>(&self, values: Vec<f32>, dims: [usize; D]) -> Tensor<D> {
        Tensor::from_data(TensorData::new(values, dims), &self.device)
    }

    /// The bits of `values`, as signed integers.
    pub fn integers<const D: usize>(&self, values: Vec<u32>, dims: [usize; D]) -> Tensor<D, Int> {
        Tensor::from_data(TensorData::new(bytemuck::cast_vec::<u32, i32>(values), dims), (&self.device, DType::I32))
    }

    fn transforms(&self, sets: &[&TrainingSet]) -> Transforms {
        let width = self.matrix.width;
        Transforms([0, 1, 2].map(|part| {
            self.floats(
                sets.iter().flat_map(|set| &set.transform[part][..width]).copied().collect(),
                [sets.len(), 1, width],
            )
        }))
    }

    /// Scaled inputs `[runs, length, width]`. Lists shorter than `length` are padded with row 0.
    fn gather(&self, rows: &[&[u32]], length: usize, Transforms([fill, shift, scale]): &Transforms) -> Tensor<3> {
        let padded = rows.iter().flat_map(|rows| rows.iter().copied().chain(std::iter::repeat(0)).take(length));
        let dims = [rows.len(), length, self.matrix.width];
        let values = self.table.clone().select(0, self.integers(padded.collect(), [rows.len() * length])).reshape(dims);
        let filled = values.clone().mask_where(values.greater_equal_elem(MISSING), fill.clone().expand(dims));
        (filled - shift.clone()) * scale.clone()
    }

    /// `[runs, length, classes]`: each row's smoothed label times its weight, and zero for padding.
    fn targets(&self, stack: &Stack, rows: &[&[u32]], length: usize) -> Tensor<3> {
        let classes = stack.shape.outputs();
let smoothing = stack.rules.smoothing;
        let mut targets = vec![0.0; rows.len() * length * classes];
        for ((targets, rows), set) in targets.chunks_mut(length * classes).zip(rows).zip(&stack.sets) {
            for (target, &row) in targets.chunks_mut(classes).zip(*rows) {
                let label = self.matrix.labels[row as usize] as usize;
                target.fill(set.class_weights[label] * smoothing / classes as f32);
                target[label] += set.class_weights[label] * (1.0 - smoothing);
            }
        }
        self.floats(targets, [rows.len(), length, classes])
    }

    /// `[runs, length, hidden units]`: 0 for a dropped unit, else the gain.
    fn dropout_mask(&self, dropout: Dropout, batches: &[Batch], length: usize, units: usize) -> Tensor<3> {
        let salts = self.integers(batches.iter().map(|batch| batch.salt).collect(), [batches.len(), 1, 1]);
        let rows = self.integers((0..length).map(|row| (row * units) as u32).collect(), [1, length, 1]);
        let mut bits = salts + rows + self.integers((0..units as u32).collect(), [1, 1, units]);
        // The integers are signed, so the bits that a shift brings in are masked off.
        let shifted = |bits: Tensor<3, Int>, by: i32| {
            bits.bitwise_right_shift_scalar(by).bitwise_and_scalar((1 << (32 - by)) - 1)
        };
        for (shift, multiplier) in [16, 15].into_iter().zip(Dropout::MULTIPLIERS) {
            bits = bits.clone().bitwise_xor(shifted(bits, shift)) * self.integers(vec![multiplier], [1, 1, 1]);
        }
        shifted(bits, 8).greater_equal_elem(dropout.threshold as i32).float() * dropout.gain
    }

    /// Each run's summed loss `[runs, 1]`, and the gradient of its mean loss `[runs, parameters]`.
    fn loss_and_gradient(
        &self,
        stack: &Stack,
        legs: &[Leg],
        batches: &[Batch],
        transforms: &Transforms,
    ) -> (Tensor<2>, Tensor<2>) {
        let rows: Vec<&[u32]> = legs.iter().zip(batches).map(|(leg, batch)| leg.rows_of(batch)).collect();
        let length = rows.iter().map(|rows| rows.len()).max().unwrap_or(1);
        let mask =
            stack.rules.dropout.map(|dropout| self.dropout_mask(dropout, batches, length, stack.shape.hidden_units()));
        let mut units_before = 0;
        let mlp = Mlp::trainable(stack.shape, &stack.parameters);
        let logits = mlp.forward_with(self.gather(&rows, length, transforms).autodiff(), |values| {
            let width = values.dims()[2];
            units_before += width;
            match &mask {
                Some(mask) => values * mask.clone().narrow(2, units_before - width, width).autodiff(),
                None => values,
            }
        });
        let losses = (log_softmax(logits, 2) * self.targets(stack, &rows, length).autodiff())
            .flatten::<2>(1, 2)
            .sum_dim(1)
            .neg();
        let per_row = self.per_run(batches, |batch| 1.0 / batch.length.max(1) as f32);
        let gradients = (losses.clone() * per_row.autodiff()).sum().backward();
        (losses.without_autodiff(), mlp.flat_gradients(&gradients))
    }

    /// `[runs, 1]`.
    fn per_run(&self, batches: &[Batch], value: impl Fn(&Batch) -> f32) -> Tensor<2> {
        self.floats(batches.iter().map(value).collect(), [batches.len(), 1])
    }

    /// Burn's optimisers keep one rate and one step count for a tensor, but here each run has its own. A run with an
    /// empty batch has a rate and a gradient of zero, and keeps its moments.
    fn update(&self, stack: &mut Stack, batches: &[Batch], gradient: Tensor<2>) {
        let rules = stack.rules;
        let decay = |factor: f32| self.per_run(batches, |batch| if batch.length == 0 { 1.0 } else { factor });
        let first = stack.first.clone() * decay(rules.momentum);
        let direction = match rules.optimizer {
            Optimizer::Sgd => {
                stack.first = first + gradient;
                stack.first.clone()
            }
            Optimizer::Adam => {
                stack.first = first + gradient.clone() * (1.0 - rules.momentum);
                stack.second = stack.second.clone() * decay(rules.beta2) + gradient.square() * (1.0 - rules.beta2);
                let unbias = |moment: usize| self.per_run(batches, |batch| batch.unbias[moment]);
                stack.first.clone() * unbias(0) / ((stack.second.clone() * unbias(1)).sqrt() + ADAM_EPSILON)
            }
        };
        let kept = self.per_run(batches, |batch| 1.0 - batch.rate * rules.weight_decay);
        stack.parameters = stack.parameters.clone() * kept - direction * self.per_run(batches, |batch| batch.rate);
    }
}

impl Step for BurnStep<'_> {
    fn advance(&self, stack: &mut Stack, legs: &[Leg]) -> Vec<Vec<f32>> {
        let transforms = self.transforms(&stack.sets);
        let steps = legs.iter().map(|leg| leg.batches.len()).max().unwrap_or(0);
        let mut losses = Vec::with_capacity(steps);
        for step in 0..steps {
            let batches: Vec<Batch> =
                legs.iter().map(|leg| leg.batches.get(step).copied().unwrap_or_default()).collect();
            let (loss, gradient) = self.loss_and_gradient(stack, legs, &batches, &transforms);
            self.update(stack, &batches, gradient);
            losses.push(loss);
        }
        // Read back only now, so that a GPU never waits for the host between steps.
        let losses = if steps == 0 { Vec::new() } else { to_floats(Tensor::cat(losses, 1)) };
        legs.iter().enumerate().map(|(run, leg)| losses[run * steps..][..leg.batches.len()].to_vec()).collect()
    }

    fn logits(&self, stack: &Stack, rows: &[&[u32]]) -> Vec<Vec<f32>> {
        let mlp = Mlp::new(stack.shape, &stack.parameters);
let transforms = self.transforms(&stack.sets);
        let classes = stack.shape.outputs();
let longest = rows.iter().map(|rows| rows.len()).max().unwrap_or(0);
        let widest = stack.shape.0.iter().copied().max().unwrap_or(1);
        let at_once = ((if self.is_gpu { 1 << 24 } else { 1 << 18 }) / (rows.len() * widest)).max(1);
        let mut logits = vec![Vec::new(); rows.len()];
        for start in (0..longest).step_by(at_once) {
            let length = at_once.min(longest - start);
            let pieces: Vec<&[u32]> =
                rows.iter().map(|rows| &rows[start.min(rows.len())..rows.len().min(start + length)]).collect();
            let padded = to_floats(mlp.forward(self.gather(&pieces, length, &transforms)));
            for ((logits, padded), piece) in logits.iter_mut().zip(padded.chunks(length * classes)).zip(pieces) {
                logits.extend_from_slice(&padded[..piece.len() * classes]);
            }
        }
        logits
    }

    fn work_per_call(&self) -> usize {
        if self.is_gpu { 50_000_000_000 } else { 300_000_000 }
    }
}
