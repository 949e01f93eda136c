//! The step for the flex backend as one pass of vector code over reused buffers: forward, loss, backward and update.
//!
//! The code is written once over `pulp`'s portable vectors, and the instruction set is chosen at run time.

mod layout;
mod loss;
mod pass;
mod product;
mod transpose;
mod update;
mod vector;

use burn::backend::Flex;
use burn::tensor::Tensor;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use self::layout::Layout;
use self::pass::{Pass, Workspace};
use self::vector::Aligned;
use super::step::{Leg, Rules, Stack, Step};
use super::{Matrix, TrainingSet};
use crate::model::{Shape, to_floats};

/// A batch is cut into parts of at least this many rows and this much work, which idle threads can share. The cut
/// follows from the shapes alone and the parts are summed in order, so the number of threads changes no result.
const PART_ROWS: usize = 256;
const PART_WORK: usize = 16_000_000;
const MOST_PARTS: usize = 16;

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
        Self { matrix, instructions: Instructions::named(&std::env::var("TRAINER_SIMD").unwrap_or_default()) }
    }

    #[cfg(test)]
    pub fn with_instruction_set(matrix: &'a Matrix, name: &str) -> Self {
        Self { matrix, instructions: Instructions::named(name) }
    }
}

impl Instructions {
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
    fn advance(&self, stack: &mut Stack, legs: &[Leg]) -> Vec<Vec<f32>> {
        let tensors = [&mut stack.parameters, &mut stack.first, &mut stack.second];
        // Each tensor is moved out, so that flex holds the only reference and lends its storage without a copy.
        let mut storage = tensors.map(|tensor| {
            let tensor = std::mem::replace(tensor, Tensor::empty([1, 1], &tensor.device()));
            tensor.try_into_primitive::<Flex>().expect("the fused step is chosen only on flex")
        });
        let size = stack.shape.parameters();
        let [parameters, first, second] = storage.each_mut().map(|tensor| tensor.storage_mut::<f32>().chunks_mut(size));
        let runs = parameters.zip(first).zip(second).zip(legs.iter().zip(&stack.sets));
        let losses = runs.map(|(((parameters, first), second), (leg, set))| {
            let state = [parameters, first, second];
            self.instructions.dispatch(Advance {
                matrix: self.matrix,
                shape: stack.shape,
                rules: stack.rules,
                set,
                leg,
                state,
            })
        });
        let losses = losses.collect();
        [stack.parameters, stack.first, stack.second] = storage.map(Tensor::from_primitive::<Flex>);
        losses
    }

    fn logits(&self, stack: &Stack, rows: &[&[u32]]) -> Vec<Vec<f32>> {
        let parameters = to_floats(stack.parameters.clone());
        let runs = parameters.chunks(stack.shape.parameters()).zip(&stack.sets).zip(rows);
        let logits = runs.map(|((parameters, set), rows)| {
            self.instructions.dispatch(Logits { matrix: self.matrix, shape: stack.shape, set, parameters, rows })
        });
        logits.collect()
    }

    fn work_per_call(&self) -> usize {
        5_000_000_000
    }
}

/// One run's leg.
struct Advance<'a> {
    matrix: &'a Matrix,
    shape: &'a Shape,
    rules: Rules,
    set: &'a TrainingSet,
    leg: &'a Leg,
    /// The parameters and the optimiser's two moments.
    state: [&'a mut [f32]; 3],
}

impl WithSimd for Advance<'_> {
    type Output = Vec<f32>;

    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let Self { matrix, shape, rules, set, leg, state } = self;
        let Some(longest) = leg.batches.iter().map(|batch| batch.length as usize).max() else { return Vec::new() };
        let layout = Layout::new(shape, S::F32_LANES);
        let mut padded = state.each_ref().map(|values| layout.pack(values));
        let mut transposed = Aligned::zeros(layout.transposed_len);
        let parts_for =
            |rows: usize| (rows / PART_ROWS).min(rows * shape.parameters() / PART_WORK).clamp(1, MOST_PARTS);
        let mut parts: Vec<_> =
            (0..parts_for(longest)).map(|_| (Workspace::new(&layout, longest), Aligned::zeros(layout.len))).collect();

        let mut losses = Vec::with_capacity(leg.batches.len());
        for batch in &leg.batches {
            layout.transpose_hidden(simd, &padded[0], &mut transposed);
            let pass = Pass { simd, layout: &layout, matrix, set, parameters: &padded[0] };
            let rows = leg.rows_of(batch);
            let part_rows = rows.len().div_ceil(parts_for(rows.len()));
            let parts = &mut parts[..rows.len().div_ceil(part_rows)];
            let learn = |(index, (workspace, gradient)): (usize, &mut (Workspace, Aligned))| {
                let span = index * part_rows..rows.len().min((index + 1) * part_rows);
                pass.gradient(workspace, &transposed, (rules, batch.salt), (rows, span), gradient)
            };
            losses.push(match parts {
                [only] => learn((0, only)),
                _ => parts.par_iter_mut().enumerate().map(learn).collect::<Vec<f32>>().into_iter().sum(),
            });
            update::apply(simd, rules, batch, &mut padded, parts.iter().map(|(_, gradient)| &gradient[..]));
        }
        padded.iter().zip(state).for_each(|(padded, values)| layout.unpack(padded, values));
        losses
    }
}

struct Logits<'a> {
    matrix: &'a Matrix,
    shape: &'a Shape,
    set: &'a TrainingSet,
    parameters: &'a [f32],
    rows: &'a [u32],
}

impl WithSimd for Logits<'_> {
    type Output = Vec<f32>;

    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let Self { matrix, shape, set, parameters, rows } = self;
        let layout = Layout::new(shape, S::F32_LANES);
        let pass = Pass { simd, layout: &layout, matrix, set, parameters: &layout.pack(parameters) };
        let part_rows = (16 * PART_WORK / shape.parameters()).next_multiple_of(PART_ROWS).max(PART_ROWS);
        let mut logits = vec![0.0; rows.len() * shape.outputs()];
        logits.par_chunks_mut(part_rows * shape.outputs()).zip(rows.par_chunks(part_rows)).for_each(
            |(logits, rows)| {
                pass.logits(&mut Workspace::new(&layout, rows.len()), rows, logits);
            },
        );
        logits
    }
}
