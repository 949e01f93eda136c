//! The step as Burn's autodiff on stacked runs. It works on every backend, and defines what the kernels must compute.

use burn::tensor::activation::log_softmax;
use burn::tensor::{DType, Device, Int, Tensor, TensorData};

use super::batches::{Batch, BatchPlan};
use super::data::{InputScaling, Matrix, TrainingSet};
use super::step::{ADAM_EPSILON, Dropout, HashRound, Hyperparameters, Stack, Step};
use crate::Backend;
use crate::config::Optimizer;
use crate::model::{Mlp, to_floats};
use crate::task::Loss;

/// GPUs need not support NaN, so missing cells hold a number above every real one.
pub(super) const MISSING: f32 = 1e30;

/// How much a kind of device is given at once.
#[derive(Clone, Copy)]
struct Budget {
    /// Floats in a layer's activations, when rows are scored.
    activations: usize,
    work_per_call: usize,
}

const CPU_BUDGET: Budget = Budget { activations: 1 << 18, work_per_call: 300_000_000 };
const GPU_BUDGET: Budget = Budget { activations: 1 << 24, work_per_call: 50_000_000_000 };

#[derive(Clone)]
pub(super) struct BurnStep<'a> {
    pub matrix: &'a Matrix,
    /// `[rows, width]`, uploaded once. A missing cell holds [`MISSING`].
    pub table: Tensor<2>,
    device: Device,
    budget: Budget,
}

impl<'a> BurnStep<'a> {
    pub fn new(matrix: &'a Matrix, backend: &Backend) -> Self {
        let dims = [matrix.rows, matrix.width];
        let values =
            matrix.values[..dims[0] * dims[1]].iter().map(|&value| if value.is_nan() { MISSING } else { value });
        let table = Tensor::from_data(TensorData::new(values.collect(), dims), &backend.device);
        let budget = if backend.is_gpu() { GPU_BUDGET } else { CPU_BUDGET };
        Self { matrix, table, device: backend.device.clone(), budget }
    }

    pub fn floats<const D: usize>(&self, values: Vec<f32>, dims: [usize; D]) -> Tensor<D> {
        Tensor::from_data(TensorData::new(values, dims), &self.device)
    }

    /// The bits of `values`, as signed integers.
    pub fn integers<const D: usize>(&self, values: Vec<u32>, dims: [usize; D]) -> Tensor<D, Int> {
        Tensor::from_data(TensorData::new(bytemuck::cast_vec::<u32, i32>(values), dims), (&self.device, DType::I32))
    }

    /// Each part is `[runs, 1, width]`.
    fn input_scaling(&self, sets: &[&TrainingSet]) -> InputScaling<Tensor<3>> {
        let width = self.matrix.width;
        let stacked = |part: fn(&TrainingSet) -> &Vec<f32>| {
            let values = sets.iter().flat_map(|&set| &part(set)[..width]).copied().collect();
            self.floats(values, [sets.len(), 1, width])
        };
        InputScaling {
            fill: stacked(|set| &set.input_scaling.fill),
            shift: stacked(|set| &set.input_scaling.shift),
            scale: stacked(|set| &set.input_scaling.scale),
            low: stacked(|set| &set.input_scaling.low),
            high: stacked(|set| &set.input_scaling.high),
        }
    }

    /// Scaled inputs `[runs, length, width]`. Lists shorter than `length` are padded with row 0.
    fn gather(&self, rows: &[&[u32]], length: usize, scaling: &InputScaling<Tensor<3>>) -> Tensor<3> {
        let InputScaling { fill, shift, scale, low, high } = scaling;
        let padded = rows.iter().flat_map(|rows| rows.iter().copied().chain(std::iter::repeat(0)).take(length));
        let dims = [rows.len(), length, self.matrix.width];
        let values = self.table.clone().select(0, self.integers(padded.collect(), [rows.len() * length])).reshape(dims);
        let filled = values.clone().mask_where(values.greater_equal_elem(MISSING), fill.clone().expand(dims));
        ((filled - shift.clone()) * scale.clone())
            .max_pair(low.clone().expand(dims))
            .min_pair(high.clone().expand(dims))
    }

    /// Each run's summed loss `[runs, 1]`, from logits `[runs, length, classes]`.
    fn cross_entropy(&self, logits: Tensor<3>, sets: &[&TrainingSet], rows: &[&[u32]], smoothing: f32) -> Tensor<2> {
        let [_, length, classes] = logits.dims();
        // Each row's smoothed label times its weight, and zero for padding.
        let mut targets = vec![0.0; rows.len() * length * classes];
        for ((targets, rows), set) in targets.chunks_mut(length * classes).zip(rows).zip(sets) {
            for (target, &row) in targets.chunks_mut(classes).zip(*rows) {
                let label = self.matrix.labels()[row as usize] as usize;
                target.fill(set.class_weights[label] * smoothing / classes as f32);
                target[label] += set.class_weights[label] * (1.0 - smoothing);
            }
        }
        let targets = self.floats(targets, [rows.len(), length, classes]).autodiff();
        (log_softmax(logits, 2) * targets).flatten::<2>(1, 2).sum_dim(1).neg()
    }

    /// Each run's summed loss `[runs, 1]`, from outputs `[runs, length, 1]`.
    fn squared_error(&self, outputs: Tensor<3>, sets: &[&TrainingSet], rows: &[&[u32]]) -> Tensor<2> {
        let [runs, length, _] = outputs.dims();
        let mut targets = vec![0.0; runs * length];
        // One half for each row, and zero for padding.
        let mut weights = vec![0.0; runs * length];
        for (run, (rows, set)) in rows.iter().zip(sets).enumerate() {
            for (target, &row) in targets[run * length..].iter_mut().zip(*rows) {
                *target = set.target_scaling.apply(self.matrix.numbers()[row as usize]);
            }
            weights[run * length..][..rows.len()].fill(0.5);
        }
        let errors = outputs.flatten::<2>(1, 2) - self.floats(targets, [runs, length]).autodiff();
        (errors.clone() * self.floats(weights, [runs, length]).autodiff() * errors).sum_dim(1)
    }

    /// `[runs, length, hidden units]`: 0 for a dropped unit, else the gain.
    fn dropout_mask(&self, dropout: Dropout, batches: &[Batch], length: usize, units: usize) -> Tensor<3> {
        let salts = self.integers(batches.iter().map(|batch| batch.salt).collect(), [batches.len(), 1, 1]);
        let rows = self.integers((0..length).map(|row| (row * units) as u32).collect(), [1, length, 1]);
        let mut bits = salts + rows + self.integers((0..units as u32).collect(), [1, 1, units]);
        // The integers are signed, so the bits that a shift brings in are masked off.
        let shifted = |bits: Tensor<3, Int>, by: u32| {
            bits.bitwise_right_shift_scalar(by as i32).bitwise_and_scalar((u32::MAX >> by) as i32)
        };
        for HashRound { shift, multiplier } in Dropout::ROUNDS {
            bits = bits.clone().bitwise_xor(shifted(bits, shift)) * self.integers(vec![multiplier], [1, 1, 1]);
        }
        shifted(bits, Dropout::UNUSED_BITS).greater_equal_elem(dropout.threshold as i32).float() * dropout.gain
    }

    /// Takes one batch of each run, and gives each run's summed loss `[runs, 1]`.
    fn take_step(
        &self,
        stack: &mut Stack,
        plans: &[BatchPlan],
        batches: &[Batch],
        scaling: &InputScaling<Tensor<3>>,
    ) -> Tensor<2> {
        let rows: Vec<&[u32]> = plans.iter().zip(batches).map(|(plan, batch)| plan.rows_of(batch)).collect();
        let length = rows.iter().map(|rows| rows.len()).max().unwrap_or(1);
        let Hyperparameters { loss, dropout, .. } = stack.hyperparameters;
        let mask = dropout.map(|dropout| self.dropout_mask(dropout, batches, length, stack.shape.hidden_units()));
        let mut units_before = 0;
        let mlp = Mlp::trainable(stack.shape, &stack.state.parameters);
        let outputs = mlp.forward_with(self.gather(&rows, length, scaling).autodiff(), |values| {
            let width = values.dims()[2];
            units_before += width;
            match &mask {
                Some(mask) => values * mask.clone().narrow(2, units_before - width, width).autodiff(),
                None => values,
            }
        });
        let losses = match loss {
            Loss::CrossEntropy { smoothing } => self.cross_entropy(outputs, &stack.sets, &rows, smoothing),
            Loss::Squared => self.squared_error(outputs, &stack.sets, &rows),
        };
        let per_row = self.per_run(batches, |batch| 1.0 / batch.length.max(1) as f32);
        let gradients = (losses.clone() * per_row.autodiff()).sum().backward();
        self.update(stack, batches, mlp.flat_gradients(&gradients));
        losses.without_autodiff()
    }

    /// `[runs, 1]`.
    fn per_run(&self, batches: &[Batch], value: impl Fn(&Batch) -> f32) -> Tensor<2> {
        self.floats(batches.iter().map(value).collect(), [batches.len(), 1])
    }

    /// Burn's optimisers keep one rate and one step count for a tensor, but here each run has its own. A run with an
    /// empty batch has a rate and a gradient of zero, and keeps its moments.
    fn update(&self, stack: &mut Stack, batches: &[Batch], gradient: Tensor<2>) {
        let Hyperparameters { optimizer, momentum, beta2, weight_decay, .. } = stack.hyperparameters;
        let state = &mut stack.state;
        let decay = |factor: f32| self.per_run(batches, |batch| if batch.length == 0 { 1.0 } else { factor });
        let remembered = state.first_moment.clone() * decay(momentum);
        let direction = match optimizer {
            Optimizer::Sgd => {
                state.first_moment = remembered + gradient;
                state.first_moment.clone()
            }
            Optimizer::Adam => {
                state.first_moment = remembered + gradient.clone() * (1.0 - momentum);
                state.second_moment = state.second_moment.clone() * decay(beta2) + gradient.square() * (1.0 - beta2);
                let mean = state.first_moment.clone() * self.per_run(batches, |batch| batch.first_correction);
                let mean_square = state.second_moment.clone() * self.per_run(batches, |batch| batch.second_correction);
                mean / (mean_square.sqrt() + ADAM_EPSILON)
            }
        };
        let kept = self.per_run(batches, |batch| 1.0 - batch.rate * weight_decay);
        state.parameters = state.parameters.clone() * kept - direction * self.per_run(batches, |batch| batch.rate);
    }
}

impl Step for BurnStep<'_> {
    fn advance(&self, stack: &mut Stack, plans: &[BatchPlan]) -> Vec<Vec<f32>> {
        let scaling = self.input_scaling(&stack.sets);
        let steps = plans.iter().map(|plan| plan.batches.len()).max().unwrap_or(0);
        let mut losses = Vec::with_capacity(steps);
        for step in 0..steps {
            let batches: Vec<Batch> =
                plans.iter().map(|plan| plan.batches.get(step).copied().unwrap_or_default()).collect();
            losses.push(self.take_step(stack, plans, &batches, &scaling));
        }
        // Read back only now, so that a GPU never waits for the host between steps.
        let losses = if steps == 0 { Vec::new() } else { to_floats(Tensor::cat(losses, 1)) };
        plans.iter().enumerate().map(|(run, plan)| losses[run * steps..][..plan.batches.len()].to_vec()).collect()
    }

    fn outputs(&self, stack: &Stack, rows: &[&[u32]]) -> Vec<Vec<f32>> {
        let mlp = Mlp::new(stack.shape, &stack.state.parameters);
        let scaling = self.input_scaling(&stack.sets);
        let width = stack.shape.outputs();
        let longest = rows.iter().map(|rows| rows.len()).max().unwrap_or(0);
        let widest = stack.shape.0.iter().copied().max().unwrap_or(1);
        let at_once = (self.budget.activations / (rows.len() * widest)).max(1);
        let mut outputs = vec![Vec::new(); rows.len()];
        for start in (0..longest).step_by(at_once) {
            let length = at_once.min(longest - start);
            let pieces: Vec<&[u32]> =
                rows.iter().map(|rows| &rows[start.min(rows.len())..rows.len().min(start + length)]).collect();
            let padded = to_floats(mlp.forward(self.gather(&pieces, length, &scaling)));
            for ((outputs, padded), piece) in outputs.iter_mut().zip(padded.chunks(length * width)).zip(pieces) {
                outputs.extend_from_slice(&padded[..piece.len() * width]);
            }
        }
        outputs
    }

    fn work_per_call(&self) -> usize {
        self.budget.work_per_call
    }
}
