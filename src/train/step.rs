//! The seam: advancing a stack of same-shaped runs by some minibatches.

use burn::tensor::{Device, Tensor, TensorData};

use super::batches::BatchPlan;
use super::data::TrainingSet;
use super::recipe::Recipe;
use crate::config::{Optimizer, Precision};
use crate::model::Shape;
use crate::task::Loss;

pub(super) const ADAM_EPSILON: f32 = 1e-8;

pub(super) trait Step: Sync {
    /// Takes each run through its plan, and gives the loss of each of its batches, summed over the rows.
    ///
    /// A row's cross-entropy is multiplied by its class's weight. The gradient is that of the mean over the batch.
    /// Every parameter shrinks by `rate * weight_decay` of itself, besides the optimiser's move. Then each
    /// weight of the first layer moves toward zero by `rate * sparsity`, and stops there.
    fn advance(&self, stack: &mut Stack, plans: &[BatchPlan]) -> Vec<Vec<f32>>;

    /// Each run's `[rows, outputs]` for its own rows, without dropout and before the head.
    fn outputs(&self, stack: &Stack, rows: &[&[u32]]) -> Vec<Vec<f32>>;

    /// About how many parameters × rows it gets through in a fraction of a second.
    fn work_per_call(&self) -> usize;
}

/// Runs of one shape.
pub(super) struct Stack<'a> {
    pub shape: &'a Shape,
    pub hyperparameters: Hyperparameters,
    pub sets: Vec<&'a TrainingSet>,
    /// Each is `[runs, shape.parameters()]`.
    pub state: State<Tensor<2>>,
}

impl<'a> Stack<'a> {
    pub fn new(
        shape: &'a Shape,
        recipe: &Recipe,
        sets: Vec<&'a TrainingSet>,
        parameters: Vec<f32>,
        device: &Device,
    ) -> Self {
        let dims = [sets.len(), shape.parameters()];
        let state = State {
            parameters: Tensor::<2>::from_data(TensorData::new(parameters, dims), device),
            first_moment: Tensor::<2>::zeros(dims, device),
            second_moment: Tensor::<2>::zeros(dims, device),
        };
        Self { shape, hyperparameters: Hyperparameters::new(recipe, shape), sets, state }
    }

    /// A tensor like the stack's own.
    pub fn upload(&self, values: Vec<f32>) -> Tensor<2> {
        let parameters = &self.state.parameters;
        Tensor::from_data(TensorData::new(values, parameters.dims()), &parameters.device())
    }
}

/// What a step changes: the parameters, and the optimiser's memory of each.
#[derive(Clone)]
pub(super) struct State<T> {
    pub parameters: T,
    /// Adam's running mean of the gradient, or SGD's velocity.
    pub first_moment: T,
    /// Adam's running mean of the squared gradient.
    pub second_moment: T,
}

impl<T> State<T> {
    #[inline(always)]
    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> State<U> {
        State {
            parameters: change(self.parameters),
            first_moment: change(self.first_moment),
            second_moment: change(self.second_moment),
        }
    }

    #[cfg(feature = "flex")]
    #[inline(always)]
    pub fn each_mut(&mut self) -> State<&mut T> {
        State {
            parameters: &mut self.parameters,
            first_moment: &mut self.first_moment,
            second_moment: &mut self.second_moment,
        }
    }
}

/// The settings that a step applies, the same for all runs of a stack.
#[derive(Clone, Copy)]
pub(super) struct Hyperparameters {
    pub loss: Loss,
    pub optimizer: Optimizer,
    pub momentum: f32,
    pub beta2: f32,
    pub weight_decay: f32,
    pub sparsity: f32,
    pub dropout: Option<Dropout>,
    #[cfg_attr(not(feature = "flex"), expect(dead_code, reason = "only the fused step has a choice"))]
    pub precision: Precision,
}

impl Hyperparameters {
    fn new(recipe: &Recipe, shape: &Shape) -> Self {
        Self {
            loss: recipe.loss,
            optimizer: recipe.optimizer,
            momentum: recipe.momentum as f32,
            beta2: recipe.beta2 as f32,
            weight_decay: recipe.weight_decay as f32,
            sparsity: recipe.sparsity as f32,
            dropout: Dropout::new(recipe.dropout_for(shape)),
            precision: recipe.precision,
        }
    }
}

/// Hidden unit `u` of the batch's row `r` is dropped if the top 24 bits of `hash(salt + r * units + u)` are under
/// `threshold`. Each of the hash's two rounds is a shift and xor, and then a multiplication.
#[derive(Clone, Copy)]
pub(super) struct Dropout {
    pub threshold: u32,
    /// What the units that stay are multiplied by.
    pub gain: f32,
}

#[derive(Clone, Copy)]
pub(super) struct HashRound {
    pub shift: u32,
    pub multiplier: u32,
}

impl Dropout {
    /// From Wellons's `lowbias32`.
    pub const ROUNDS: [HashRound; 2] =
        [HashRound { shift: 16, multiplier: 0x7feb_352d }, HashRound { shift: 15, multiplier: 0x846c_a68b }];
    /// The hash's low bits, which are not compared.
    pub const UNUSED_BITS: u32 = 8;

    fn new(rate: f64) -> Option<Self> {
        let hashes = f64::from(1_u32 << (u32::BITS - Self::UNUSED_BITS));
        (rate > 0.0).then(|| Self { threshold: (rate * hashes) as u32, gain: (1.0 - rate).recip() as f32 })
    }
}
