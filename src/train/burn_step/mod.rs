//! The step as Burn's autodiff on stacked runs. It works on every backend, and defines what the kernels must compute.

mod upload;

use burn::tensor::activation::log_softmax;
use burn::tensor::{DType, Device, Int, Tensor, TensorData};

use self::upload::{Factors, StepInputs, Uploaded, padded};
use super::batches::BatchPlan;
use super::data::{InputScaling, Matrix, TrainingSet};
use super::step::{ADAM_EPSILON, Dropout, HashRound, Hyperparameters, Stack, Step};
use crate::Backend;
use crate::config::Optimizer;
use crate::model::{Mlp, to_floats};
use crate::task::Loss;

/// GPUs need not support NaN, so missing cells hold a number above every real one.
pub(super) const MISSING: f32 = 1e30;

/// Rows of batches that are uploaded at once.
const UPLOADED_ROWS: usize = 1 << 21;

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

/// What all the steps of a call read.
struct Constants {
    scaling: InputScaling<Tensor<3>>,
    /// 0, 1, 2 and so on, `[1, 1, outputs]`.
    classes: Tensor<3>,
    /// 1 for a weight of the first layer and otherwise 0, `[1, parameters]`.
    in_first_layer: Tensor<2>,
    /// What each row and unit adds to a batch's salt, `[1, length, hidden units]`.
    counters: Tensor<3, Int>,
    /// Of each round of the dropout hash, `[1, 1, 1]`.
    multipliers: [Tensor<3, Int>; 2],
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

    fn constants(&self, stack: &Stack, length: usize) -> Constants {
        let shape = stack.shape;
        let first_weights = std::iter::repeat_n(1.0, shape.0[0] * shape.0[1]);
        let length = if stack.hyperparameters.dropout.is_some() { length } else { 1 };
        let units = shape.hidden_units();
        Constants {
            scaling: self.input_scaling(&stack.sets),
            classes: self.floats((0..shape.outputs()).map(|class| class as f32).collect(), [1, 1, shape.outputs()]),
            in_first_layer: self.floats(padded(first_weights, shape.parameters()).collect(), [1, shape.parameters()]),
            counters: self.integers((0..(length * units) as u32).collect(), [1, length, units]),
            multipliers: Dropout::ROUNDS.map(|round| self.integers(vec![round.multiplier], [1, 1, 1])),
        }
    }

    /// Scaled inputs `[runs, length, width]`, for `rows` `[runs × length]`.
    fn gather(&self, rows: Tensor<1, Int>, scaling: &InputScaling<Tensor<3>>) -> Tensor<3> {
        let InputScaling { fill, shift, scale, low, high } = scaling;
        let runs = fill.dims()[0];
        let dims = [runs, rows.dims()[0] / runs, self.matrix.width];
        let values = self.table.clone().select(0, rows).reshape(dims);
        let filled = values.clone().mask_where(values.greater_equal_elem(MISSING), fill.clone().expand(dims));
        ((filled - shift.clone()) * scale.clone())
            .max_pair(low.clone().expand(dims))
            .min_pair(high.clone().expand(dims))
    }

    /// Takes one batch of each run, and gives each run's summed loss `[runs, 1]`.
    fn take_step(&self, stack: &mut Stack, inputs: StepInputs, constants: &Constants) -> Tensor<2> {
        let StepInputs { rows, targets, weights, salts, factors } = inputs;
        let Hyperparameters { loss, dropout, .. } = stack.hyperparameters;
        let mask = dropout.map(|dropout| dropout_mask(dropout, salts, constants));
        let mut units_before = 0;
        let mlp = Mlp::trainable(stack.shape, &stack.state.parameters);
        let outputs = mlp.forward_with(self.gather(rows, &constants.scaling).autodiff(), |values| {
            let width = values.dims()[2];
            units_before += width;
            match &mask {
                Some(mask) => values * mask.clone().narrow(2, units_before - width, width).autodiff(),
                None => values,
            }
        });
        let terms = match loss {
            Loss::CrossEntropy { smoothing } => {
                let dims = outputs.dims();
                let is_label = targets.expand(dims).equal(constants.classes.clone().expand(dims));
                let smoothed = is_label.float() * (1.0 - smoothing) + smoothing / dims[2] as f32;
                log_softmax(outputs, 2) * (smoothed * weights.neg()).autodiff()
            }
            Loss::Squared => {
                let errors = outputs - targets.autodiff();
                errors.clone() * (weights * 0.5).autodiff() * errors
            }
        };
        let losses = terms.flatten::<2>(1, 2).sum_dim(1);
        let gradients = (losses.clone() * factors.per_row.clone().autodiff()).sum().backward();
        update(stack, factors, mlp.flat_gradients(&gradients), constants);
        losses.without_autodiff()
    }
}

/// `[runs, length, hidden units]`: 0 for a dropped unit, else the gain.
fn dropout_mask(dropout: Dropout, salts: Tensor<3, Int>, constants: &Constants) -> Tensor<3> {
    let mut bits = salts + constants.counters.clone();
    // The integers are signed, so the bits that a shift brings in are masked off.
    let shifted = |bits: Tensor<3, Int>, by: u32| {
        bits.bitwise_right_shift_scalar(by as i32).bitwise_and_scalar((u32::MAX >> by) as i32)
    };
    for (HashRound { shift, .. }, multiplier) in Dropout::ROUNDS.into_iter().zip(&constants.multipliers) {
        bits = bits.clone().bitwise_xor(shifted(bits, shift)) * multiplier.clone();
    }
    shifted(bits, Dropout::UNUSED_BITS).greater_equal_elem(dropout.threshold as i32).float() * dropout.gain
}

/// Burn's optimisers keep one rate and one step count for a tensor, but here each run has its own.
fn update(stack: &mut Stack, factors: Factors<Tensor<2>>, gradient: Tensor<2>, constants: &Constants) {
    let Hyperparameters { optimizer, momentum, beta2, weight_decay, sparsity, .. } = stack.hyperparameters;
    let Factors { rate, first_decay, second_decay, first_correction, second_correction, .. } = factors;
    let state = &mut stack.state;
    let remembered = state.first_moment.clone() * first_decay;
    let direction = match optimizer {
        Optimizer::Sgd => {
            state.first_moment = remembered + gradient;
            state.first_moment.clone()
        }
        Optimizer::Adam => {
            state.first_moment = remembered + gradient.clone() * (1.0 - momentum);
            state.second_moment = state.second_moment.clone() * second_decay + gradient.square() * (1.0 - beta2);
            let mean = state.first_moment.clone() * first_correction;
            let mean_square = state.second_moment.clone() * second_correction;
            mean / (mean_square.sqrt() + ADAM_EPSILON)
        }
    };
    let kept = rate.clone() * -weight_decay + 1.0;
    state.parameters = state.parameters.clone() * kept - direction * rate.clone();
    if sparsity > 0.0 {
        let threshold = constants.in_first_layer.clone() * (rate * sparsity);
        let removed = state.parameters.clone().max_pair(threshold.clone().neg()).min_pair(threshold);
        state.parameters = state.parameters.clone() - removed;
    }
}

impl Step for BurnStep<'_> {
    fn advance(&self, stack: &mut Stack, plans: &[BatchPlan]) -> Vec<Vec<f32>> {
        let steps = plans.iter().map(|plan| plan.batches.len()).max().unwrap_or(0);
        let length = plans.iter().flat_map(|plan| &plan.batches).map(|batch| batch.length as usize).max().unwrap_or(1);
        let constants = self.constants(stack, length);
        let at_once = (UPLOADED_ROWS / (plans.len() * length)).max(1);
        let mut losses = Vec::with_capacity(steps);
        for first in (0..steps).step_by(at_once) {
            let count = at_once.min(steps - first);
            let uploaded = Uploaded::new(self, stack, plans, first..first + count, length);
            losses.extend((0..count).map(|step| self.take_step(stack, uploaded.inputs(step), &constants)));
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
            let listed = pieces.iter().flat_map(|rows| padded(rows.iter().copied(), length)).collect();
            let inputs = self.gather(self.integers(listed, [rows.len() * length]), &scaling);
            let padded = to_floats(mlp.forward(inputs));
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
