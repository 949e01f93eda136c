//! The seam: advancing a stack of same-shaped runs by some minibatches.

use std::sync::OnceLock;

use burn::tensor::{Device, Tensor, TensorData};

use super::burn_step::BurnStep;
use super::{Matrix, Recipe, TrainingSet};
use crate::config::{Optimizer, StepChoice};
use crate::model::Shape;
use crate::{Backend, Result};

pub(super) const ADAM_EPSILON: f32 = 1e-8;

/// One step of one run.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Batch {
    /// Where its rows start in the leg's list.
    pub start: u32,
    pub length: u32,
    /// Chooses the dropout mask.
    pub salt: u32,
    pub rate: f32,
    /// The factors that unbias Adam's two moments at this step.
    pub unbias: [f32; 2],
}

/// The steps that one run takes in one call. A run that has stopped has none.
#[derive(Default)]
pub(super) struct Leg {
    pub rows: Vec<u32>,
    pub batches: Vec<Batch>,
}

impl Leg {
    pub fn rows_of(&self, batch: &Batch) -> &[u32] {
        &self.rows[batch.start as usize..][..batch.length as usize]
    }
}

/// The settings that a step applies, the same for all runs of a stack.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub optimizer: Optimizer,
    pub momentum: f32,
    pub beta2: f32,
    pub weight_decay: f32,
    pub smoothing: f32,
    pub dropout: Option<Dropout>,
}

/// Hidden unit `u` of the batch's row `r` is dropped if the top 24 bits of `hash(salt + r * units + u)` are under
/// `threshold`, where `hash` is a shift by 16 and xor, a multiplication, a shift by 15 and xor, and a multiplication.
#[derive(Clone, Copy)]
pub(super) struct Dropout {
    pub threshold: u32,
    /// What the units that stay are multiplied by.
    pub gain: f32,
}

impl Dropout {
    /// From Wellons's `lowbias32`.
    pub const MULTIPLIERS: [u32; 2] = [0x7feb_352d, 0x846c_a68b];
}

impl Rules {
    pub fn new(recipe: &Recipe, shape: &Shape) -> Self {
        let rate = recipe.dropout_for(shape);
        Self {
            optimizer: recipe.optimizer,
            momentum: recipe.momentum as f32,
            beta2: recipe.beta2 as f32,
            weight_decay: recipe.weight_decay as f32,
            smoothing: recipe.label_smoothing as f32,
            dropout: (rate > 0.0)
                .then(|| Dropout { threshold: (rate * f64::from(1 << 24)) as u32, gain: (1.0 - rate).recip() as f32 }),
        }
    }
}

/// Runs of one shape. The tensors are `[runs, shape.parameters()]`.
pub(super) struct Stack<'a> {
    pub shape: &'a Shape,
    pub rules: Rules,
    pub sets: Vec<&'a TrainingSet>,
    pub parameters: Tensor<2>,
    /// Adam's first moment, or SGD's velocity.
    pub first: Tensor<2>,
    pub second: Tensor<2>,
}

impl<'a> Stack<'a> {
    pub const STATE_NAMES: [&'static str; 3] = ["parameters", "first", "second"];

    pub fn new(
        shape: &'a Shape,
        rules: Rules,
        sets: Vec<&'a TrainingSet>,
        parameters: Vec<f32>,
        device: &Device,
    ) -> Self {
        let dims = [sets.len(), shape.parameters()];
        let parameters = Tensor::from_data(TensorData::new(parameters, dims), device);
        Self { shape, rules, sets, parameters, first: Tensor::zeros(dims, device), second: Tensor::zeros(dims, device) }
    }

    /// A tensor like the stack's own.
    pub fn upload(&self, values: Vec<f32>) -> Tensor<2> {
        Tensor::from_data(TensorData::new(values, self.parameters.dims()), &self.parameters.device())
    }
}

pub(super) trait Step: Sync {
    /// Takes each run through its leg, and gives the loss of each of its batches, summed over the rows.
    ///
    /// A row's loss is its class's weight times the cross-entropy with its smoothed label. The gradient is that of the
    /// mean over the batch. Every parameter shrinks by `rate * weight_decay` of itself, besides the optimiser's move.
    fn advance(&self, stack: &mut Stack, legs: &[Leg]) -> Vec<Vec<f32>>;

    /// Each run's logits `[rows, classes]` for its own rows, without dropout.
    fn logits(&self, stack: &Stack, rows: &[&[u32]]) -> Vec<Vec<f32>>;

    /// About how many parameters × rows it gets through in a fraction of a second.
    fn work_per_call(&self) -> usize;
}

/// The implementations that a backend offers, over one shared matrix.
pub(crate) struct Steps<'a> {
    pub(super) backend: &'a Backend,
    #[cfg_attr(not(feature = "flex"), expect(dead_code, reason = "ndarray has only the Burn step"))]
    choice: StepChoice,
    matrix: &'a Matrix,
    /// Made when first needed, since it uploads the matrix.
    burn: OnceLock<BurnStep<'a>>,
    #[cfg(feature = "flex")]
    fused: super::fused::FusedStep<'a>,
    #[cfg(feature = "wgpu")]
    gpu: OnceLock<super::gpu::GpuStep<'a>>,
}

impl<'a> Steps<'a> {
    pub fn new(backend: &'a Backend, choice: StepChoice, matrix: &'a Matrix) -> Self {
        Self {
            backend,
            choice,
            matrix,
            burn: OnceLock::new(),
            #[cfg(feature = "flex")]
            fused: super::fused::FusedStep::new(matrix),
            #[cfg(feature = "wgpu")]
            gpu: OnceLock::new(),
        }
    }

    #[cfg_attr(not(feature = "wgpu"), expect(unused_variables, reason = "only the GPU kernel is limited in shape"))]
    pub(super) fn for_shape(&self, shape: &Shape, recipe: &Recipe) -> Result<&dyn Step> {
        #[cfg(feature = "flex")]
        if Self::is_fused(self.backend, self.choice) {
            return Ok(&self.fused);
        }
        let burn = self.backend.guard(|| self.burn.get_or_init(|| BurnStep::new(self.matrix, self.backend)))?;
        #[cfg(feature = "wgpu")]
        if let Some(limits) = self.backend.gpu
            && self.choice == StepChoice::Auto
            && super::gpu::fits(shape, recipe.batch_rows(self.matrix.labels.len()), limits)
        {
            return Ok(self
                .backend
                .guard(|| self.gpu.get_or_init(|| super::gpu::GpuStep::new(burn.clone(), limits)))?);
        }
        Ok(burn)
    }

    /// How many runs to train as one stack. It follows from the experiment alone, so that stacks can be resumed and shared out.
    pub fn runs_per_stack(backend: &Backend, recipe: &Recipe, shape: &Shape, rows: usize) -> usize {
        if Self::is_fused(backend, recipe.step) {
            // The fused step takes runs one by one, so a stack only spares quick runs the cost of a file each.
            return (600_000_000 / (shape.parameters() + 200) / rows / recipe.epochs).clamp(1, 64);
        }
        let activations = recipe.batch_rows(rows) * shape.0.iter().sum::<usize>();
        let floats = (activations + 2 * shape.parameters()).max(rows * shape.outputs() / 4);
        #[cfg(feature = "wgpu")]
        if let Some(limits) = backend.gpu {
            return (limits.buffer_bytes.min(256 << 20) / 4 / floats).clamp(1, 8192);
        }
        ((1 << 17) / floats).clamp(1, 256)
    }

    /// Refuses a table that is larger than one of the device's buffers.
    #[cfg_attr(not(feature = "wgpu"), expect(unused_variables, reason = "only a GPU has such a limit"))]
    pub fn check_buffers(backend: &Backend, floats: usize) -> Result<()> {
        #[cfg(feature = "wgpu")]
        if let Some(limits) = backend.gpu.filter(|limits| 4 * floats > limits.buffer_bytes) {
            let needed = (4 * floats) >> 20;
let most = limits.buffer_bytes >> 20;
            return Err(crate::Error::Limit(format!(
                "this needs a buffer of {needed} MB, and {backend} allows {most} MB; use --backend flex or smaller batches"
            )));
        }
        Ok(())
    }
    pub fn is_fused(backend: &Backend, choice: StepChoice) -> bool {
        backend.name() == "flex" && choice == StepChoice::Auto
    }
}
