//! The step on a GPU, as a CubeCL kernel.

#![allow(missing_docs, reason = "CubeCL's macros make public items without any")]
#![allow(clippy::too_many_arguments, reason = "each buffer is a binding of its own")]
#![allow(unsafe_code, reason = "a checked launch tests every index and counts every turn of the innermost loops")]

mod arrangement;
mod kernel;
mod layout;
mod pass;
mod update;

use burn::tensor::{Int, Tensor};
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::{BufferArg, CubeCount, CubeDim};

use self::arrangement::{Resident, Spread};
use self::kernel::{CURSOR_WORDS, SpanLaunch};
use self::layout::{GROUP_ROWS, Layout, Sizes, SizesLaunch};
use self::pass::ObjectiveLaunch;
use self::update::OptimiserLaunch;
use super::batches::{Batch, BatchPlan};
use super::burn_step::BurnStep;
use super::data::StoredTargets;
use super::recipe::Recipe;
use super::step::{Dropout, Hyperparameters, Stack, State, Step};
use crate::backend::GpuLimits;
use crate::config::Optimizer;
use crate::model::{Shape, to_floats};
use crate::task::Loss;

/// Parameters × rows that are submitted at once, unless one step of one run is more: a fraction of a second on an
/// integrated GPU, so that no watchdog ends it.
const SUBMITTED_WORK: usize = 2_000_000_000;
/// Floats in the tiles of the rows that are scored at once.
const SCORING_FLOATS: usize = 1 << 24;
const ON_WGPU: &str = "the kernel is chosen only on wgpu";

pub(super) struct GpuStep<'a> {
    /// Holds the table.
    burn: BurnStep<'a>,
    /// Each row's class, or the bits of its stored number.
    targets: CubeTensor,
    limits: GpuLimits,
    /// Whether a network that fits a workgroup stays in one. `None` takes the faster way.
    pub resides: Option<bool>,
}

/// Whether the kernel can train this shape.
pub(super) fn fits(shape: &Shape, batch_rows: usize, limits: GpuLimits) -> bool {
    let layout = Layout::new(shape);
    Spread::new(&layout, batch_rows, limits).is_within(&layout, limits)
}

/// The runs on this many rows whose step is one submission, and whose buffers each fit in `room` floats.
pub(super) fn most_runs(shape: &Shape, recipe: &Recipe, rows: usize, room: usize) -> usize {
    let layout = Layout::new(shape);
    let batch_rows = recipe.batch_rows(rows);
    let words = BatchPlan::words_per_epoch(recipe, rows) + layout.most_words_besides_plan();
    (room / words.max(layout.tile_floats(batch_rows))).min(SUBMITTED_WORK / (batch_rows * shape.parameters()))
}

/// The kernel indexes plain lists, and a device may pad the rows of a matrix.
fn flat(tensor: Tensor<2>) -> CubeTensor {
    into_contiguous(tensor.flatten::<1>(0, 1).try_into_primitive::<CubeBackend>().expect(ON_WGPU))
}

fn download(list: CubeTensor) -> Vec<f32> {
    to_floats(Tensor::<1>::from_primitive::<CubeBackend>(list))
}

fn bound(list: &CubeTensor) -> BufferArg {
    list.clone().into_buffer_arg()
}

fn sizes_of(layout: &Layout) -> SizesLaunch {
    let Sizes { layers, parameters, hidden_units, blocks, stride } = layout.sizes;
    SizesLaunch::new(layers, parameters, hidden_units, blocks, stride)
}

fn objective_of(loss: Loss, dropout: Option<Dropout>) -> ObjectiveLaunch {
    let Dropout { threshold, gain } = dropout.unwrap_or(Dropout { threshold: 0, gain: 1.0 });
    let smoothing = if let Loss::CrossEntropy { smoothing } = loss { smoothing } else { 0.0 };
    ObjectiveLaunch::new(u32::from(loss == Loss::Squared), smoothing, threshold, gain)
}

fn optimiser_of(hyperparameters: Hyperparameters) -> OptimiserLaunch {
    let Hyperparameters { optimizer, momentum, beta2, weight_decay, sparsity, .. } = hyperparameters;
    OptimiserLaunch::new(u32::from(optimizer == Optimizer::Adam), momentum, beta2, weight_decay, sparsity)
}

/// What all the launches of one call to [`Step::advance`] share.
struct Call {
    layout: Layout,
    hyperparameters: Hyperparameters,
    runs: usize,
    steps: usize,
    steps_per_submission: usize,
    table: CubeTensor,
    words: CubeTensor,
    state: State<CubeTensor>,
    losses: CubeTensor,
}

impl<'a> GpuStep<'a> {
    pub fn new(burn: BurnStep<'a>, limits: GpuLimits) -> Self {
        let words = match &burn.matrix.targets {
            StoredTargets::Labels(labels) => labels.clone(),
            StoredTargets::Numbers { values, .. } => values.iter().map(|value| value.to_bits()).collect(),
        };
        Self { targets: upload(&burn, words), burn, limits, resides: None }
    }

    fn unwritten(&self, floats: usize) -> CubeTensor {
        flat(Tensor::empty([1, floats], &self.burn.table.device()))
    }

    fn train_resident(&self, call: &Call, resident: &Resident) {
        let Call { layout, hyperparameters, state, .. } = call;
        let client = &call.table.client;
        let per_launch = call.steps_per_submission.min(resident.most_steps);
        for first in (0..call.steps).step_by(per_launch) {
            // SAFETY: the words list only the table's rows, the state and losses have a row for each workgroup, and
            // `Resident` has room for the weights and a tile. Every loop ends at one of these sizes.
            unsafe {
                kernel::resident::launch_unchecked(
                    client,
                    CubeCount::Static(call.runs as u32, 1, 1),
                    CubeDim::new_1d(resident.threads as u32),
                    bound(&call.table),
                    bound(&self.targets),
                    bound(&call.words),
                    bound(&state.parameters),
                    bound(&state.first_moment),
                    bound(&state.second_moment),
                    bound(&call.losses),
                    sizes_of(layout),
                    objective_of(hyperparameters.loss, hyperparameters.dropout),
                    optimiser_of(*hyperparameters),
                    SpanLaunch::new(call.steps as u32, first as u32, (first + per_launch) as u32),
                    resident.tile_groups as u32,
                    resident.weight_floats,
                    resident.tile_floats / GROUP_ROWS,
                );
            }
            let _ = client.flush();
        }
    }

    fn train_spread(&self, call: &Call, spread: &Spread) {
        let Call { layout, hyperparameters, state, .. } = call;
        let client = &call.table.client;
        let tiles = self.unwritten(call.runs * layout.tile_floats(spread.batch_groups * GROUP_ROWS));
        let cursor = upload(&self.burn, vec![0; CURSOR_WORDS]);
        for step in 1..=call.steps {
            // SAFETY: the words list only the table's rows; the state, losses and tiles have a row for each run; no
            // batch has more than `batch_groups`; and the cursor stays under `steps`. Every loop ends at such a size.
            unsafe {
                kernel::pass::launch_unchecked(
                    client,
                    CubeCount::Static(spread.pass_workgroups as u32, call.runs as u32, 1),
                    CubeDim::new_1d(spread.threads as u32),
                    bound(&call.table),
                    bound(&self.targets),
                    bound(&call.words),
                    bound(&state.parameters),
                    bound(&tiles),
                    bound(&cursor),
                    sizes_of(layout),
                    objective_of(hyperparameters.loss, hyperparameters.dropout),
                    spread.batch_groups as u32,
                );
                kernel::update::launch_unchecked(
                    client,
                    CubeCount::Static(spread.update_workgroups as u32, call.runs as u32, 1),
                    CubeDim::new_1d(spread.update_threads as u32),
                    bound(&call.words),
                    bound(&tiles),
                    bound(&state.parameters),
                    bound(&state.first_moment),
                    bound(&state.second_moment),
                    bound(&call.losses),
                    bound(&cursor),
                    sizes_of(layout),
                    optimiser_of(*hyperparameters),
                    spread.batch_groups as u32,
                    call.steps as u32,
                );
            }
            if step.is_multiple_of(call.steps_per_submission) {
                let _ = client.flush();
            }
        }
    }

    /// `[runs, rows, outputs]` for each plan's only batch, with `rows` rounded up to whole groups.
    fn score(&self, stack: &Stack, layout: &Layout, plans: &[BatchPlan], rows: usize) -> Vec<f32> {
        let spread = Spread::new(layout, rows, self.limits);
        let table = flat(self.burn.table.clone());
        let outputs = self.unwritten(plans.len() * spread.batch_groups * GROUP_ROWS * stack.shape.outputs());
        // SAFETY: the words list only the table's rows, and no batch has more than the `batch_groups` that the tiles
        // and outputs have for each run. Every loop ends at one of these sizes.
        unsafe {
            kernel::score::launch_unchecked(
                &table.client,
                CubeCount::Static(spread.pass_workgroups as u32, plans.len() as u32, 1),
                CubeDim::new_1d(spread.threads as u32),
                bound(&table),
                bound(&upload(&self.burn, layout.words(&stack.sets, plans))),
                bound(&flat(stack.state.parameters.clone())),
                bound(&self.unwritten(plans.len() * layout.tile_floats(rows))),
                bound(&outputs),
                sizes_of(layout),
                objective_of(stack.hyperparameters.loss, None),
                spread.batch_groups as u32,
            );
        }
        download(outputs)
    }
}

fn upload(burn: &BurnStep, words: Vec<u32>) -> CubeTensor {
    let length = words.len();
    let list: Tensor<1, Int> = burn.integers(words, [length]);
    list.try_into_primitive::<CubeBackend>().expect(ON_WGPU)
}

impl Step for GpuStep<'_> {
    fn advance(&self, stack: &mut Stack, plans: &[BatchPlan]) -> Vec<Vec<f32>> {
        let batches = plans.iter().flat_map(|plan| &plan.batches);
        let Some(batch_rows) = batches.map(|batch| batch.length as usize).max() else {
            return vec![Vec::new(); plans.len()];
        };
        let runs = plans.len();
        let steps = plans.iter().map(|plan| plan.batches.len()).max().unwrap_or(0);
        let layout = Layout::new(stack.shape);
        let dims = stack.state.parameters.dims();
        let call = Call {
            hyperparameters: stack.hyperparameters,
            runs,
            steps,
            steps_per_submission: (SUBMITTED_WORK / (runs * batch_rows * stack.shape.parameters())).max(1),
            table: flat(self.burn.table.clone()),
            words: upload(&self.burn, layout.words(&stack.sets, plans)),
            state: stack.state.clone().map(|tensor| flat(tensor).copy()),
            losses: self.unwritten(runs * steps),
            layout,
        };
        let resident = Resident::new(&call.layout, batch_rows, self.limits);
        match resident.filter(|resident| self.resides.unwrap_or(resident.beats_spreading(runs, batch_rows))) {
            Some(resident) => self.train_resident(&call, &resident),
            None => self.train_spread(&call, &Spread::new(&call.layout, batch_rows, self.limits)),
        }
        stack.state = call.state.map(|list| Tensor::<1>::from_primitive::<CubeBackend>(list).reshape(dims));
        let losses = download(call.losses);
        plans.iter().zip(losses.chunks(steps)).map(|(plan, losses)| losses[..plan.batches.len()].to_vec()).collect()
    }

    fn outputs(&self, stack: &Stack, rows: &[&[u32]]) -> Vec<Vec<f32>> {
        let layout = Layout::new(stack.shape);
        let width = stack.shape.outputs();
        let longest = rows.iter().map(|rows| rows.len()).max().unwrap_or(0);
        let submitted_rows = (SUBMITTED_WORK / (rows.len() * stack.shape.parameters())).max(1);
        let at_once = Spread::scored_rows(&layout, rows.len(), SCORING_FLOATS).min(submitted_rows);
        let mut outputs = vec![Vec::new(); rows.len()];
        for start in (0..longest).step_by(at_once) {
            let length = at_once.min(longest - start);
            let as_plan = |rows: &&[u32]| {
                let rows = rows[start.min(rows.len())..rows.len().min(start + length)].to_vec();
                BatchPlan { batches: vec![Batch { length: rows.len() as u32, ..Batch::default() }], rows }
            };
            let plans: Vec<BatchPlan> = rows.iter().map(as_plan).collect();
            let padded = self.score(stack, &layout, &plans, length);
            let of_runs = padded.chunks(length.next_multiple_of(GROUP_ROWS) * width);
            for ((outputs, padded), plan) in outputs.iter_mut().zip(of_runs).zip(&plans) {
                outputs.extend_from_slice(&padded[..plan.rows.len() * width]);
            }
        }
        outputs
    }

    fn work_per_call(&self) -> usize {
        self.burn.work_per_call()
    }
}
