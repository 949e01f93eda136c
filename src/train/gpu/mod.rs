//! The step for small networks on a GPU: one workgroup to a run, and many steps to a launch.

mod kernel;

use burn::tensor::{Int, Tensor};
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use cubecl::prelude::{CubeCount, CubeDim};

use self::kernel::{Geometry, Place, ROWS_AT_ONCE};
use super::burn_step::BurnStep;
use super::step::{Leg, Stack, Step};
use crate::backend::GpuLimits;
use crate::config::Optimizer;
use crate::model::{Shape, to_floats};

const MOST_THREADS: usize = 256;
const TILE_ROWS: (usize, usize) = (8, 64);
/// Parameters × rows in one launch: a fraction of a second on an integrated GPU, so that no watchdog ends it.
const LAUNCH_WORK: usize = 2_000_000_000;

pub(super) struct GpuStep<'a> {
    /// Holds the table, and gives the logits.
    burn: BurnStep<'a>,
    labels: Tensor<1, Int>,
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
    let room = (limits.workgroup_bytes / 4).checked_sub(parameters)? / stride;
    let tile_rows = room.min(TILE_ROWS.1).min(threads) / ROWS_AT_ONCE * ROWS_AT_ONCE;
    (tile_rows >= TILE_ROWS.0).then_some(Geometry { layers, parameters, stride, loss_at, tile_rows, threads })
}

/// The steps that one thread may take in a launch, judged by the turns of its loops.
fn most_steps(geometry: &Geometry, batch_rows: usize, limits: GpuLimits) -> usize {
    let Geometry { layers, parameters, tile_rows, threads, .. } = geometry;
    let product = |columns: usize, depth: usize| (tile_rows / ROWS_AT_ONCE * columns).div_ceil(*threads) * (depth + 3);
    let layer = |place: &Place| product(place.outputs, place.inputs) + product(place.inputs, place.outputs);
    let ends = (tile_rows * layers[0].inputs).div_ceil(*threads) + 3 * layers[layers.len() - 1].outputs + 16;
    let tile = layers.iter().map(layer).sum::<usize>() + parameters.div_ceil(*threads) * (tile_rows + 2) + ends;
    // Mesa's software adapter silently leaves a loop after 65,535 turns in all.
    let turns = if limits.is_software { 50_000 } else { 2_000_000 };
    turns / (batch_rows.div_ceil(*tile_rows) * tile + tile_rows)
}

/// Whether the kernel can train this shape.
pub(super) fn fits(shape: &Shape, batch_rows: usize, limits: GpuLimits) -> bool {
    geometry(shape, limits).is_some_and(|geometry| most_steps(&geometry, batch_rows, limits) > 0)
}

/// All that the kernel reads besides the table, as one buffer, since WebGPU promises only eight.
///
/// It starts with four words for each run: where its scaling and class weights, its rows and its batches start, and
/// its number of batches. Then come, for each parameter, the places in a row of the input and the error whose
/// product is its gradient.
fn words(geometry: &Geometry, stack: &Stack, legs: &[Leg]) -> Vec<u32> {
    let mut words = vec![0; 4 * legs.len()];
    for place in &geometry.layers {
        for input in place.inputs_at..=place.inputs_at + place.inputs {
            words.extend((0..place.outputs).flat_map(|output| [input as u32, (place.errors_at + output) as u32]));
        }
    }
    for (run, (leg, set)) in legs.iter().zip(&stack.sets).enumerate() {
        let scaling = set.transform.iter().flat_map(|part| &part[..stack.shape.inputs()]);
        let constants: Vec<f32> = scaling.chain(&set.class_weights).copied().collect();
        let parts: [&[u32]; 3] = [bytemuck::cast_slice(&constants), &leg.rows, bytemuck::cast_slice(&leg.batches)];
        for (index, part) in parts.into_iter().enumerate() {
            words[4 * run + index] = words.len() as u32;
            words.extend_from_slice(part);
        }
        words[4 * run + 3] = leg.batches.len() as u32;
    }
    words
}

impl<'a> GpuStep<'a> {
    pub fn new(burn: BurnStep<'a>, limits: GpuLimits) -> Self {
        let labels = burn.integers(burn.matrix.labels.clone(), [burn.matrix.labels.len()]);
        Self { burn, labels, limits }
    }
}

impl Step for GpuStep<'_> {
    fn advance(&self, stack: &mut Stack, legs: &[Leg]) -> Vec<Vec<f32>> {
        const ON_WGPU: &str = "the kernel is chosen only on wgpu";
        let batches = legs.iter().flat_map(|leg| &leg.batches);
        let Some(batch_rows) = batches.map(|batch| batch.length as usize).max() else {
            return vec![Vec::new(); legs.len()];
        };
        let geometry = geometry(stack.shape, self.limits).expect("the kernel is chosen only for shapes that fit");
        let steps = legs.iter().map(|leg| leg.batches.len()).max().unwrap_or(0);
        let per_launch = (LAUNCH_WORK / (legs.len() * batch_rows * geometry.parameters))
            .min(most_steps(&geometry, batch_rows, self.limits))
            .max(1);

        // The kernel indexes plain lists, and a device may pad the rows of a matrix.
        let flat = |tensor: &Tensor<2>| {
            into_contiguous(tensor.clone().flatten::<1>(0, 1).try_into_primitive::<CubeBackend>().expect(ON_WGPU))
        };
        let words = words(&geometry, stack, legs);
        let length = words.len();
        let [words, labels] = [self.burn.integers(words, [length]), self.labels.clone()]
            .map(|list| list.try_into_primitive::<CubeBackend>().expect(ON_WGPU));
        let dims = stack.parameters.dims();
let table = flat(&self.burn.table);
        let losses = flat(&self.burn.floats(vec![0.0; legs.len() * steps], [1, legs.len() * steps]));
        let state = [&stack.parameters, &stack.first, &stack.second].map(|tensor| flat(tensor).copy());

        let rules = stack.rules;
        let (threshold, gain) = rules.dropout.map_or((0, 1.0), |dropout| (dropout.threshold, dropout.gain));
        for first_step in (0..steps).step_by(per_launch) {
            let [table_list, labels, words, parameters, first, second, losses] =
                [&table, &labels, &words, &state[0], &state[1], &state[2], &losses]
                    .map(|tensor| tensor.clone().into_buffer_arg());
            kernel::train::launch(
                &table.client,
                CubeCount::Static(legs.len() as u32, 1, 1),
                CubeDim::new_1d(geometry.threads as u32),
                table_list,
                labels,
                words,
                parameters,
                first,
                second,
                losses,
                kernel::SpanLaunch::new(
                    legs.len() as u32,
                    steps as u32,
                    first_step as u32,
                    (first_step + per_launch) as u32,
                ),
                kernel::RulesLaunch::new(
                    rules.momentum,
                    rules.beta2,
                    rules.weight_decay,
                    rules.smoothing,
                    threshold,
                    gain,
                ),
                rules.optimizer == Optimizer::Adam,
                geometry.clone(),
            );
            // Launches that are submitted together count as one to a watchdog.
            let _ = table.client.flush();
        }
        [stack.parameters, stack.first, stack.second] =
            state.map(|list| Tensor::<1>::from_primitive::<CubeBackend>(list).reshape(dims));
        let losses = to_floats(Tensor::<1>::from_primitive::<CubeBackend>(losses));
        legs.iter().zip(losses.chunks(steps)).map(|(leg, losses)| losses[..leg.batches.len()].to_vec()).collect()
    }

    fn logits(&self, stack: &Stack, rows: &[&[u32]]) -> Vec<Vec<f32>> {
        self.burn.logits(stack, rows)
    }

    fn work_per_call(&self) -> usize {
        self.burn.work_per_call()
    }
}
