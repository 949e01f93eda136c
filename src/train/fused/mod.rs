//! The step for the flex backend as one pass of vector code over reused buffers: forward, loss, backward and update.
//!
//! The code is written once over `pulp`'s portable vectors, and the instruction set is chosen at run time.

#[cfg(target_arch = "x86_64")]
mod bf16;
mod dropout;
mod layout;
mod loss;
mod pass;
mod product;
mod strided;
#[cfg(test)]
mod tests;
mod transpose;
mod update;
mod vector;

use burn::backend::Flex;
use burn::tensor::Tensor;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use self::layout::Layout;
use self::pass::{Part, Pass, Workspace};
use self::vector::Aligned;
use super::batches::BatchPlan;
use super::data::{Matrix, TrainingSet};
use super::step::{Hyperparameters, Stack, State, Step};
use crate::config::Precision;
use crate::model::{Shape, to_floats};

/// A batch is cut into parts of at least this many rows and this much work, which idle threads can share. The cut
/// follows from the shapes alone and the parts are summed in order, so the number of threads changes no result.
const PART_ROWS: usize = 256;
const PART_WORK: usize = 16_000_000;
const MOST_PARTS: usize = 16;
/// Scoring is cut more coarsely, since each of its parts makes its own workspace.
const SCORING_PART_WORK: usize = 16 * PART_WORK;
const WORK_PER_CALL: usize = 5_000_000_000;

#[cfg(test)]
pub(super) const INSTRUCTION_SETS: [&str; 5] = ["widest", "avx2", "scalar", "four lanes", "sixteen lanes"];

pub(super) struct FusedStep<'a> {
    matrix: &'a Matrix,
    instructions: Instructions,
}

#[derive(Clone, Copy)]
enum Instructions {
    Native(Arch),
    /// Plain code in the shape of NEON's vectors or of AVX-512's, so that any machine can test those paths.
    #[cfg(test)]
    FourLanes,
    #[cfg(test)]
    SixteenLanes,
}

impl<'a> FusedStep<'a> {
    pub fn new(matrix: &'a Matrix) -> Self {
        Self { matrix, instructions: Instructions::chosen() }
    }

    #[cfg(test)]
    pub fn with_instruction_set(matrix: &'a Matrix, name: &str) -> Self {
        Self { matrix, instructions: Instructions::named(name) }
    }
}

/// Whether the instructions in use include products of bf16.
pub(super) fn has_bf16() -> bool {
    cfg_select! {
        target_arch = "x86_64" => {
            matches!(Instructions::chosen(), Instructions::Native(Arch::V4(_))) && bf16::Bf16::detect().is_some()
        }
        _ => { false }
    }
}

impl Instructions {
    fn chosen() -> Self {
        Self::named(&std::env::var("TRAINER_SIMD").unwrap_or_default())
    }

    /// The widest that the processor has, unless a narrower one is named, so that each can be tested and timed.
    fn named(name: &str) -> Self {
        match name {
            "scalar" => Self::Native(Arch::Scalar),
            #[cfg(target_arch = "x86_64")]
            "avx2" => Self::Native(pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3)),
            #[cfg(test)]
            "four lanes" => Self::FourLanes,
            #[cfg(test)]
            "sixteen lanes" => Self::SixteenLanes,
            _ => Self::Native(Arch::new()),
        }
    }

    fn dispatch<Work: WithSimd>(self, work: Work) -> Work::Output {
        match self {
            Self::Native(arch) => arch.dispatch(work),
            #[cfg(test)]
            Self::FourLanes => work.with_simd(pulp::Scalar128b),
            #[cfg(test)]
            Self::SixteenLanes => work.with_simd(pulp::Scalar512b),
        }
    }
}

impl Step for FusedStep<'_> {
    fn advance(&self, stack: &mut Stack, plans: &[BatchPlan]) -> Vec<Vec<f32>> {
        // Each tensor is moved out, so that flex holds the only reference and lends its storage without a copy.
        let mut storage = stack.state.each_mut().map(|tensor| {
            let tensor = std::mem::replace(tensor, Tensor::empty([1, 1], &tensor.device()));
            tensor.try_into_primitive::<Flex>().expect("the fused step is chosen only on flex")
        });
        let Stack { shape, hyperparameters, .. } = *stack;
        let mut runs = storage.each_mut().map(|tensor| tensor.storage_mut::<f32>().chunks_mut(shape.parameters()));
        let mut losses = Vec::with_capacity(plans.len());
        for (plan, &set) in plans.iter().zip(&stack.sets) {
            let state = runs.each_mut().map(|runs| runs.next().expect("the stack has a row for each run"));
            let advance = Advance { matrix: self.matrix, shape, hyperparameters, set, plan, state };
            losses.push(self.instructions.dispatch(advance));
        }
        stack.state = storage.map(Tensor::<2>::from_primitive::<Flex>);
        losses
    }

    fn outputs(&self, stack: &Stack, rows: &[&[u32]]) -> Vec<Vec<f32>> {
        let parameters = to_floats(stack.state.parameters.clone());
        let runs = parameters.chunks(stack.shape.parameters()).zip(&stack.sets).zip(rows);
        let outputs = runs.map(|((parameters, set), rows)| {
            self.instructions.dispatch(Outputs { matrix: self.matrix, shape: stack.shape, set, parameters, rows })
        });
        outputs.collect()
    }

    fn work_per_call(&self) -> usize {
        WORK_PER_CALL
    }
}

/// Takes one run through its plan.
struct Advance<'a> {
    matrix: &'a Matrix,
    shape: &'a Shape,
    hyperparameters: Hyperparameters,
    set: &'a TrainingSet,
    plan: &'a BatchPlan,
    state: State<&'a mut [f32]>,
}

/// What one part of a batch writes to.
struct Buffers {
    workspace: Workspace,
    gradient: Aligned,
}

impl WithSimd for Advance<'_> {
    type Output = Vec<f32>;

    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let Self { matrix, shape, hyperparameters, set, plan, mut state } = self;
        let Some(longest) = plan.batches.iter().map(|batch| batch.length as usize).max() else { return Vec::new() };
        let layout = Layout::new(shape, S::F32_LANES);
        let mut padded = state.each_mut().map(|values| layout.pack(values));
        let mut transposed = Aligned::zeros(layout.transposed_len);
        let parts_for =
            |rows: usize| (rows / PART_ROWS).min(rows * shape.parameters() / PART_WORK).clamp(1, MOST_PARTS);
        let mut buffers: Vec<Buffers> = (0..parts_for(longest))
            .map(|_| Buffers { workspace: Workspace::new(&layout, longest), gradient: Aligned::zeros(layout.len) })
            .collect();

        let mut losses = Vec::with_capacity(plan.batches.len());
        for batch in &plan.batches {
            layout.transpose_hidden(simd, &padded.parameters, &mut transposed);
            let pass = Pass {
                simd,
                layout: &layout,
                matrix,
                set,
                parameters: &padded.parameters,
                precision: hyperparameters.precision,
            };
            let rows = plan.rows_of(batch);
            let part_rows = rows.len().div_ceil(parts_for(rows.len()));
            let buffers = &mut buffers[..rows.len().div_ceil(part_rows)];
            let learn = |(index, buffers): (usize, &mut Buffers)| {
                let part = Part {
                    batch: rows,
                    span: index * part_rows..rows.len().min((index + 1) * part_rows),
                    salt: batch.salt,
                    hyperparameters: &hyperparameters,
                    transposed: &transposed,
                };
                pass.gradient(&mut buffers.workspace, &part, &mut buffers.gradient)
            };
            losses.push(match buffers {
                [only] => learn((0, only)),
                _ => buffers.par_iter_mut().enumerate().map(learn).collect::<Vec<f32>>().into_iter().sum(),
            });
            let gradients = buffers.iter().map(|buffers| &buffers.gradient[..]);
            update::apply(simd, hyperparameters, batch, &mut padded, gradients);
            if hyperparameters.sparsity > 0.0 {
                let first_weights = &mut padded.parameters[..layout.hidden[0].biases];
                update::soft_threshold(simd, first_weights, batch.rate * hyperparameters.sparsity);
            }
        }
        layout.unpack(&padded.parameters, state.parameters);
        layout.unpack(&padded.first_moment, state.first_moment);
        layout.unpack(&padded.second_moment, state.second_moment);
        losses
    }
}

/// Scores some rows with one run's network.
struct Outputs<'a> {
    matrix: &'a Matrix,
    shape: &'a Shape,
    set: &'a TrainingSet,
    parameters: &'a [f32],
    rows: &'a [u32],
}

impl WithSimd for Outputs<'_> {
    type Output = Vec<f32>;

    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let Self { matrix, shape, set, parameters, rows } = self;
        let layout = Layout::new(shape, S::F32_LANES);
        let pass = Pass {
            simd,
            layout: &layout,
            matrix,
            set,
            parameters: &layout.pack(parameters),
            precision: Precision::F32,
        };
        let part_rows = (SCORING_PART_WORK / shape.parameters()).next_multiple_of(PART_ROWS).max(PART_ROWS);
        let mut outputs = vec![0.0; rows.len() * shape.outputs()];
        outputs.par_chunks_mut(part_rows * shape.outputs()).zip(rows.par_chunks(part_rows)).for_each(
            |(outputs, rows)| {
                pass.outputs(&mut Workspace::new(&layout, rows.len()), rows, outputs);
            },
        );
        outputs
    }
}
