//! Choosing among the implementations of the step, and sizing the stacks that they are given.

use std::sync::OnceLock;

use super::burn_step::BurnStep;
use super::data::Matrix;
use super::recipe::Recipe;
use super::step::Step;
use crate::config::StepChoice;
use crate::model::Shape;
use crate::{Backend, Result};

/// Fetching a row and taking its loss cost about as much as this many parameters.
const ROW_OVERHEAD: usize = 200;
/// Parameters × rows over all the runs and epochs of a fused stack.
const FUSED_STACK_WORK: usize = 600_000_000;
const MOST_FUSED_RUNS: usize = 64;
/// A stack of the Burn step stays within a processor's cache.
const CPU_STACK_FLOATS: usize = 1 << 17;
const MOST_CPU_RUNS: usize = 256;
#[cfg(feature = "wgpu")]
const GPU_STACK_BYTES: usize = 256 << 20;
/// Enough to fill a large GPU. More make further stacks, whose batches are planned while this one trains.
#[cfg(feature = "wgpu")]
const MOST_GPU_RUNS: usize = 1024;

/// The cost of training on one row, in parameters.
pub(super) fn work_per_row(shape: &Shape) -> usize {
    shape.parameters() + ROW_OVERHEAD
}

/// The implementations that a backend offers, over one shared matrix.
pub(crate) struct Steps<'a> {
    pub(super) backend: &'a Backend,
    pub matrix: &'a Matrix,
    #[cfg_attr(not(feature = "flex"), expect(dead_code, reason = "ndarray has only the Burn step"))]
    choice: StepChoice,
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
            matrix,
            choice,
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
            && super::gpu::fits(shape, recipe.batch_rows(self.matrix.rows), limits)
        {
            let gpu = self.backend.guard(|| self.gpu.get_or_init(|| super::gpu::GpuStep::new(burn.clone(), limits)))?;
            return Ok(gpu);
        }
        Ok(burn)
    }

    /// How many runs to train as one stack. It follows from the experiment alone, so that stacks can be resumed and
    /// shared out.
    pub fn runs_per_stack(backend: &Backend, recipe: &Recipe, shape: &Shape, rows: usize) -> usize {
        if Self::is_fused(backend, recipe.step) {
            // The fused step takes runs one by one, so a stack only spares quick runs the cost of a file each.
            return (FUSED_STACK_WORK / work_per_row(shape) / rows / recipe.epochs).clamp(1, MOST_FUSED_RUNS);
        }
        let activations = recipe.batch_activations(shape, rows);
        let floats = (activations + 2 * shape.parameters()).max(rows * shape.outputs() / 4);
        #[cfg(feature = "wgpu")]
        if let Some(limits) = backend.gpu {
            let room = limits.buffer_bytes.min(GPU_STACK_BYTES) / size_of::<f32>();
            return (room / floats).min(super::gpu::most_runs(shape, recipe, rows, room)).clamp(1, MOST_GPU_RUNS);
        }
        (CPU_STACK_FLOATS / floats).clamp(1, MOST_CPU_RUNS)
    }

    /// Refuses a table that is larger than one of the device's buffers.
    #[cfg_attr(not(feature = "wgpu"), expect(unused_variables, reason = "only a GPU has such a limit"))]
    pub fn check_buffers(backend: &Backend, floats: usize) -> Result<()> {
        #[cfg(feature = "wgpu")]
        if let Some(limits) = backend.gpu.filter(|limits| size_of::<f32>() * floats > limits.buffer_bytes) {
            let needed = (size_of::<f32>() * floats) >> 20;
            let most = limits.buffer_bytes >> 20;
            return Err(crate::Error::Limit(format!(
                "this needs a buffer of {needed} MB, and {backend} allows {most} MB; \
                 use the flex backend or smaller batches"
            )));
        }
        Ok(())
    }

    /// Whether training would heed a wish for bf16.
    pub fn has_bf16(backend: &Backend, choice: StepChoice) -> bool {
        let has_instructions = cfg_select! {
            feature = "flex" => { super::fused::has_bf16() }
            _ => { false }
        };
        has_instructions && Self::is_fused(backend, choice)
    }

    pub fn is_fused(backend: &Backend, choice: StepChoice) -> bool {
        backend.is_flex() && choice == StepChoice::Auto
    }
}
