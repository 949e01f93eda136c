//! The step for small networks on a GPU: one workgroup to a run, and many steps to a launch.

mod kernel;

use burn::tensor::{Int, Tensor};
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use cubecl::prelude::{CubeCount, CubeDim};

use self::kernel::{BATCH_COUNT_AT, BATCHES_AT, CONSTANTS_AT, Geometry, HEADER_WORDS, Place, ROWS_AT, ROWS_AT_ONCE};
use super::batches::BatchPlan;
use super::burn_step::BurnStep;
use super::data::{InputScaling, StoredTargets, TargetScaling, TrainingSet};
use super::step::{Dropout, Hyperparameters, Stack, Step};
use crate::backend::GpuLimits;
use crate::config::Optimizer;
use crate::model::{Shape, to_floats};
use crate::task::Loss;

const MOST_THREADS: usize = 256;
const FEWEST_TILE_ROWS: usize = 8;
const MOST_TILE_ROWS: usize = 64;
/// Parameters × rows in one launch: a fraction of a second on an integrated GPU, so that no watchdog ends it.
const LAUNCH_WORK: usize = 2_000_000_000;
/// The turns of its loops that a thread may take in a launch. Mesa's software adapter silently leaves a loop after
/// 65,535 in all.
const HARDWARE_TURNS: usize = 2_000_000;
const SOFTWARE_TURNS: usize = 50_000;
const ON_WGPU: &str = "the kernel is chosen only on wgpu";

pub(super) struct GpuStep<'a> {
    /// Holds the table, and scores rows.
    burn: BurnStep<'a>,
    /// Each row's class, or the bits of its stored number.
    targets: Tensor<1, Int>,
    limits: GpuLimits,
}

/// Lays a network and a tile of rows out in workgroup memory; `None` if they do not fit.
fn geometry(shape: &Shape, limits: GpuLimits) -> Option<Geometry> {
    let mut layers = Vec::new();
    let mut inputs_at = 0;
    for layer in shape.layers() {
        let errors_at = inputs_at + layer.inputs + 1;
        let outputs_at = errors_at + layer.outputs;
        let inputs = layer.inputs;
        let outputs = layer.outputs;
        let weights_at = layer.weights.start;
        layers.push(Place { inputs, outputs, weights_at, inputs_at, errors_at, outputs_at });
        inputs_at = outputs_at;
    }
    let loss_at = inputs_at + shape.outputs();
    // An odd stride spreads the rows over the memory banks.
    let stride = (loss_at + 1) | 1;
    let parameters = shape.parameters();
    let threads = limits.workgroup_threads.min(MOST_THREADS);
    let room = (limits.workgroup_bytes / size_of::<f32>()).checked_sub(parameters)? / stride;
    let tile_rows = room.min(MOST_TILE_ROWS).min(threads) / ROWS_AT_ONCE * ROWS_AT_ONCE;
    (tile_rows >= FEWEST_TILE_ROWS).then_some(Geometry { layers, parameters, stride, loss_at, tile_rows, threads })
}

/// The steps that one thread may take in a launch, judged by the turns of its loops.
fn most_steps(geometry: &Geometry, batch_rows: usize, limits: GpuLimits) -> usize {
    let Geometry { layers, parameters, tile_rows, threads, .. } = geometry;
    let product = |columns: usize, depth: usize| (tile_rows / ROWS_AT_ONCE * columns).div_ceil(*threads) * (depth + 3);
    let layer = |place: &Place| product(place.outputs, place.inputs) + product(place.inputs, place.outputs);
    let ends = (tile_rows * layers[0].inputs).div_ceil(*threads) + 3 * layers[layers.len() - 1].outputs + 16;
    let tile = layers.iter().map(layer).sum::<usize>() + parameters.div_ceil(*threads) * (tile_rows + 2) + ends;
    let turns = if limits.is_software { SOFTWARE_TURNS } else { HARDWARE_TURNS };
    turns / (batch_rows.div_ceil(*tile_rows) * tile + tile_rows)
}

/// Whether the kernel can train this shape.
pub(super) fn fits(shape: &Shape, batch_rows: usize, limits: GpuLimits) -> bool {
    geometry(shape, limits).is_some_and(|geometry| most_steps(&geometry, batch_rows, limits) > 0)
}

/// All that the kernel reads besides the table, as one buffer, since WebGPU promises only eight.
///
/// It starts with each run's header. Then come, for each parameter, the places in a row of the input and the error
/// whose product is its gradient; and then each run's constants, rows and batches.
fn words(geometry: &Geometry, stack: &Stack, plans: &[BatchPlan]) -> Vec<u32> {
    let mut words = vec![0; HEADER_WORDS * plans.len()];
    for place in &geometry.layers {
        for input in place.inputs_at..=place.inputs_at + place.inputs {
            words.extend((0..place.outputs).flat_map(|output| [input as u32, (place.errors_at + output) as u32]));
        }
    }
    for (run, (plan, set)) in plans.iter().zip(&stack.sets).enumerate() {
        let header_at = run * HEADER_WORDS;
        words[header_at + BATCH_COUNT_AT] = plan.batches.len() as u32;
        let mut append = |field: usize, part: &[u32]| {
            words[header_at + field] = words.len() as u32;
            words.extend_from_slice(part);
        };
        append(CONSTANTS_AT, bytemuck::cast_slice(&constants(set, stack.shape.inputs())));
        append(ROWS_AT, &plan.rows);
        append(BATCHES_AT, bytemuck::cast_slice(&plan.batches));
    }
    words
}

/// A run's scaling and class weights, in the order that the kernel reads them.
fn constants(set: &TrainingSet, width: usize) -> Vec<f32> {
    let InputScaling { fill, shift, scale, low, high } = &set.input_scaling;
    let TargetScaling { shift: target_shift, scale: target_scale } = set.target_scaling;
    let inputs = [fill, shift, scale, low, high].into_iter().flat_map(|list| &list[..width]);
    inputs.chain(&[target_shift, target_scale]).chain(&set.class_weights).copied().collect()
}

impl<'a> GpuStep<'a> {
    pub fn new(burn: BurnStep<'a>, limits: GpuLimits) -> Self {
        let words = match &burn.matrix.targets {
            StoredTargets::Labels(labels) => labels.clone(),
            StoredTargets::Numbers { values, .. } => values.iter().map(|value| value.to_bits()).collect(),
        };
        let targets = burn.integers(words, [burn.matrix.rows]);
        Self { burn, targets, limits }
    }
}

impl Step for GpuStep<'_> {
    fn advance(&self, stack: &mut Stack, plans: &[BatchPlan]) -> Vec<Vec<f32>> {
        let batches = plans.iter().flat_map(|plan| &plan.batches);
        let Some(batch_rows) = batches.map(|batch| batch.length as usize).max() else {
            return vec![Vec::new(); plans.len()];
        };
        let geometry = geometry(stack.shape, self.limits).expect("the kernel is chosen only for shapes that fit");
        let steps = plans.iter().map(|plan| plan.batches.len()).max().unwrap_or(0);
        let per_launch = (LAUNCH_WORK / (plans.len() * batch_rows * geometry.parameters))
            .min(most_steps(&geometry, batch_rows, self.limits))
            .max(1);

        // The kernel indexes plain lists, and a device may pad the rows of a matrix.
        let flat = |tensor: Tensor<2>| {
            into_contiguous(tensor.flatten::<1>(0, 1).try_into_primitive::<CubeBackend>().expect(ON_WGPU))
        };
        let words = words(&geometry, stack, plans);
        let length = words.len();
        let words = self.burn.integers(words, [length]).try_into_primitive::<CubeBackend>().expect(ON_WGPU);
        let targets = self.targets.clone().try_into_primitive::<CubeBackend>().expect(ON_WGPU);
        let table = flat(self.burn.table.clone());
        let losses = flat(self.burn.floats(vec![0.0; plans.len() * steps], [1, plans.len() * steps]));
        let dims = stack.state.parameters.dims();
        let state = stack.state.clone().map(|tensor| flat(tensor).copy());

        let Hyperparameters { loss, optimizer, momentum, beta2, weight_decay, sparsity, dropout } =
            stack.hyperparameters;
        let Dropout { threshold, gain } = dropout.unwrap_or(Dropout { threshold: 0, gain: 1.0 });
        let smoothing = if let Loss::CrossEntropy { smoothing } = loss { smoothing } else { 0.0 };
        for first_step in (0..steps).step_by(per_launch) {
            kernel::train::launch(
                &table.client,
                CubeCount::Static(plans.len() as u32, 1, 1),
                CubeDim::new_1d(geometry.threads as u32),
                table.clone().into_buffer_arg(),
                targets.clone().into_buffer_arg(),
                words.clone().into_buffer_arg(),
                state.parameters.clone().into_buffer_arg(),
                state.first_moment.clone().into_buffer_arg(),
                state.second_moment.clone().into_buffer_arg(),
                losses.clone().into_buffer_arg(),
                kernel::SpanLaunch::new(
                    plans.len() as u32,
                    steps as u32,
                    first_step as u32,
                    (first_step + per_launch) as u32,
                ),
                kernel::HyperparametersLaunch::new(momentum, beta2, weight_decay, sparsity, smoothing, threshold, gain),
                optimizer == Optimizer::Adam,
                loss == Loss::Squared,
                geometry.clone(),
            );
            // Launches that are submitted together count as one to a watchdog.
            let _ = table.client.flush();
        }
        stack.state = state.map(|list| Tensor::<1>::from_primitive::<CubeBackend>(list).reshape(dims));
        let losses = to_floats(Tensor::<1>::from_primitive::<CubeBackend>(losses));
        plans.iter().zip(losses.chunks(steps)).map(|(plan, losses)| losses[..plan.batches.len()].to_vec()).collect()
    }

    fn outputs(&self, stack: &Stack, rows: &[&[u32]]) -> Vec<Vec<f32>> {
        self.burn.outputs(stack, rows)
    }

    fn work_per_call(&self) -> usize {
        self.burn.work_per_call()
    }
}
