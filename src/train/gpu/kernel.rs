//! The CubeCL kernel. A workgroup keeps one run's weights and a tile of rows in its own memory for many steps.
//!
//! Each row of the tile holds, layer by layer, the layer's inputs, a constant 1 for its biases, and the errors at its
//! outputs; then the network's outputs and the row's loss. A layer's biases follow its weights, so they are one
//! more input's.

#![allow(missing_docs, reason = "CubeCL's macros make public items without any")]

use std::mem::offset_of;

use cubecl::prelude::*;

use crate::train::batches::Batch;
use crate::train::burn_step::MISSING;
use crate::train::step::{ADAM_EPSILON, Dropout};

/// A thread takes this many rows through each weight that it loads.
pub const ROWS_AT_ONCE: usize = 4;

/// A run's header: where its constants, its rows and its batches start, and its number of batches.
pub const HEADER_WORDS: usize = 4;
pub const CONSTANTS_AT: usize = 0;
pub const ROWS_AT: usize = 1;
pub const BATCHES_AT: usize = 2;
pub const BATCH_COUNT_AT: usize = 3;
/// A run's constants are the inputs' fills, shifts, scales, lows and highs, the target's shift and scale, and the
/// class weights.
const INPUT_CONSTANTS: usize = 5;
const TARGET_CONSTANTS: usize = 2;

const WORD: usize = size_of::<u32>();
const BATCH_WORDS: usize = size_of::<Batch>() / WORD;
const START_AT: usize = offset_of!(Batch, start) / WORD;
const LENGTH_AT: usize = offset_of!(Batch, length) / WORD;
const SALT_AT: usize = offset_of!(Batch, salt) / WORD;
const RATE_AT: usize = offset_of!(Batch, rate) / WORD;
const FIRST_CORRECTION_AT: usize = offset_of!(Batch, first_correction) / WORD;
const SECOND_CORRECTION_AT: usize = offset_of!(Batch, second_correction) / WORD;

const FIRST_SHIFT: u32 = Dropout::ROUNDS[0].shift;
const FIRST_MULTIPLIER: u32 = Dropout::ROUNDS[0].multiplier;
const SECOND_SHIFT: u32 = Dropout::ROUNDS[1].shift;
const SECOND_MULTIPLIER: u32 = Dropout::ROUNDS[1].multiplier;
const UNUSED_BITS: u32 = Dropout::UNUSED_BITS;

/// One layer's sizes, where its weights start, and where its values start in a row of the tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub inputs: usize,
    pub outputs: usize,
    pub weights_at: usize,
    pub inputs_at: usize,
    pub errors_at: usize,
    pub outputs_at: usize,
}

/// What a kernel is compiled for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    pub layers: Vec<Place>,
    pub parameters: usize,
    pub stride: usize,
    pub loss_at: usize,
    pub tile_rows: usize,
    pub threads: usize,
}

impl Geometry {
    /// The hidden units below a layer's own.
    fn units_below(&self, layer: usize) -> u32 {
        self.layers[..layer].iter().map(|place| place.outputs as u32).sum()
    }
}

/// The size of the stack, and the steps that this launch takes.
#[derive(CubeLaunch, CubeType)]
pub struct Span {
    runs: u32,
    steps: u32,
    from: u32,
    to: u32,
}

#[derive(CubeLaunch, CubeType)]
pub struct Hyperparameters {
    momentum: f32,
    beta2: f32,
    weight_decay: f32,
    sparsity: f32,
    smoothing: f32,
    dropout_threshold: u32,
    dropout_gain: f32,
}

#[cube]
fn float_at(words: &[u32], at: usize) -> f32 {
    f32::reinterpret(words[at])
}

/// For some rows from `values_at`, the sums of `depth` values times weights that lie `weight_step` apart.
#[cube]
fn weighted_sums(
    tile: &Shared<[f32]>,
    weights: &Shared<[f32]>,
    values_at: usize,
    weights_at: usize,
    #[comptime] depth: usize,
    #[comptime] weight_step: usize,
    #[comptime] stride: usize,
) -> Array<f32> {
    let mut sums = Array::<f32>::new(ROWS_AT_ONCE);
    #[unroll]
    for row in 0..ROWS_AT_ONCE {
        sums[row] = 0.0;
    }
    for k in 0..depth {
        let weight = weights[weights_at + k * weight_step];
        #[unroll]
        for row in 0..ROWS_AT_ONCE {
            sums[row] += tile[values_at + row * stride + k] * weight;
        }
    }
    sums
}

/// `counter` is the dropout counter of the tile's first row and first unit.
#[cube]
fn forward(
    tile: &mut Shared<[f32]>,
    weights: &Shared<[f32]>,
    groups: usize,
    counter: u32,
    hyper: &Hyperparameters,
    #[comptime] geometry: Geometry,
) {
    let stride = comptime!(geometry.stride);
    let last = comptime!(geometry.layers.len() - 1);
    let units = comptime!(geometry.units_below(last));
    #[unroll]
    for layer in 0..comptime!(last + 1) {
        let place = comptime!(geometry.layers[layer]);
        for item in range_stepped(UNIT_POS as usize, groups * place.outputs, geometry.threads) {
            let first_row = item / place.outputs * ROWS_AT_ONCE;
            let unit = item % place.outputs;
            let values_at = first_row * stride + place.inputs_at;
            let weights_at = place.weights_at + unit;
            let depth = comptime!(place.inputs + 1);
            let sums = weighted_sums(&*tile, weights, values_at, weights_at, depth, place.outputs, stride);
            #[unroll]
            for offset in 0..ROWS_AT_ONCE {
                let row = first_row + offset;
                let mut value = sums[offset];
                if comptime!(layer < last) {
                    let mut bits = counter + row as u32 * units + comptime!(geometry.units_below(layer)) + unit as u32;
                    bits = (bits ^ (bits >> FIRST_SHIFT)) * FIRST_MULTIPLIER;
                    bits = (bits ^ (bits >> SECOND_SHIFT)) * SECOND_MULTIPLIER;
                    let is_off = value < 0.0 || (bits >> UNUSED_BITS) < hyper.dropout_threshold;
                    value = select(is_off, 0.0, value * hyper.dropout_gain);
                }
                tile[row * stride + place.outputs_at + unit] = value;
            }
        }
        sync_cube();
    }
}

/// Sets one row's errors from its logits, and adds to its loss. `share` is its weight in the batch's mean.
#[cube]
fn cross_entropy(
    tile: &mut Shared<[f32]>,
    label: usize,
    weight: f32,
    share: f32,
    smoothing: f32,
    #[comptime] geometry: Geometry,
) {
    let place = comptime!(geometry.layers[geometry.layers.len() - 1]);
    let row = UNIT_POS as usize * geometry.stride;
    let mut largest = tile[row + place.outputs_at];
    let mut total = 0.0f32;
    for class in 0..place.outputs {
        largest = max(largest, tile[row + place.outputs_at + class]);
    }
    for class in 0..place.outputs {
        total += (tile[row + place.outputs_at + class] - largest).exp();
    }
    let mut loss = total.ln();
    for class in 0..place.outputs {
        let logit = tile[row + place.outputs_at + class] - largest;
        let target = smoothing / comptime!(place.outputs as f32) + select(class == label, 1.0 - smoothing, 0.0);
        loss -= target * logit;
        tile[row + place.errors_at + class] = (logit.exp() / total - target) * share;
    }
    tile[row + geometry.loss_at] += weight * loss;
}

/// The same for half the squared error, in a batch of `batch_rows`.
#[cube]
fn squared_error(tile: &mut Shared<[f32]>, target: f32, batch_rows: f32, #[comptime] geometry: Geometry) {
    let place = comptime!(geometry.layers[geometry.layers.len() - 1]);
    let row = UNIT_POS as usize * geometry.stride;
    let error = tile[row + place.outputs_at] - target;
    tile[row + place.errors_at] = error / batch_rows;
    tile[row + geometry.loss_at] += error * error * 0.5f32;
}

#[cube]
fn backward(
    tile: &mut Shared<[f32]>,
    weights: &Shared<[f32]>,
    groups: usize,
    gain: f32,
    #[comptime] geometry: Geometry,
) {
    let stride = comptime!(geometry.stride);
    let last = comptime!(geometry.layers.len() - 1);
    #[unroll]
    for above in 0..last {
        let place = comptime!(geometry.layers[last - above]);
        let below = comptime!(geometry.layers[last - above - 1]);
        for item in range_stepped(UNIT_POS as usize, groups * place.inputs, geometry.threads) {
            let first_row = item / place.inputs * ROWS_AT_ONCE;
            let unit = item % place.inputs;
            let errors_at = first_row * stride + place.errors_at;
            let weights_at = place.weights_at + unit * place.outputs;
            let sums = weighted_sums(&*tile, weights, errors_at, weights_at, place.outputs, 1usize, stride);
            #[unroll]
            for offset in 0..ROWS_AT_ONCE {
                let at = (first_row + offset) * stride + unit;
                tile[at + below.errors_at] = select(tile[at + place.inputs_at] > 0.0, sums[offset] * gain, 0.0);
            }
        }
        sync_cube();
    }
}

/// Writes the constant 1 that each layer's biases are multiplied by.
#[cube]
fn set_bias_inputs(tile: &mut Shared<[f32]>, #[comptime] geometry: Geometry) {
    let stride = comptime!(geometry.stride);
    let tile_rows = comptime!(geometry.tile_rows);
    let thread = UNIT_POS as usize;
    if thread < tile_rows {
        #[unroll]
        for layer in 0..comptime!(geometry.layers.len()) {
            tile[thread * stride + comptime!(geometry.layers[layer].errors_at - 1)] = 1.0;
        }
    }
}

/// Zeroes this thread's gradients, and the loss of its row of the tile.
#[cube]
fn clear_sums(gradients: &mut Array<f32>, tile: &mut Shared<[f32]>, #[comptime] geometry: Geometry) {
    let stride = comptime!(geometry.stride);
    let tile_rows = comptime!(geometry.tile_rows);
    let owned = comptime!(geometry.parameters.div_ceil(geometry.threads));
    let thread = UNIT_POS as usize;
    #[unroll]
    for own in 0..owned {
        gradients[own] = 0.0;
    }
    if thread < tile_rows {
        tile[thread * stride + geometry.loss_at] = 0.0;
    }
}

/// Fills the tile with the scaled inputs of the rows that `words` lists from `rows_at`.
#[cube]
fn gather(
    tile: &mut Shared<[f32]>,
    table: &[f32],
    words: &[u32],
    rows_at: usize,
    rows: usize,
    constants_at: usize,
    #[comptime] geometry: Geometry,
) {
    let stride = comptime!(geometry.stride);
    let threads = comptime!(geometry.threads);
    let width = comptime!(geometry.layers[0].inputs);
    for item in range_stepped(UNIT_POS as usize, rows * width, threads) {
        let row = item / width;
        let column = item % width;
        let cell = table[words[rows_at + row] as usize * width + column];
        let at = constants_at + column;
        let filled = select(cell >= MISSING, float_at(words, at), cell);
        let scaled = (filled - float_at(words, at + width)) * float_at(words, at + 2 * width);
        tile[row * stride + column] =
            min(max(scaled, float_at(words, at + 3 * width)), float_at(words, at + 4 * width));
    }
    sync_cube();
}

/// Adds the tile's share to the gradients of this thread's parameters, whose factors are listed from `factors_at`.
#[cube]
fn add_gradients(
    gradients: &mut Array<f32>,
    tile: &Shared<[f32]>,
    words: &[u32],
    factors_at: usize,
    rows: usize,
    #[comptime] geometry: Geometry,
) {
    let count = comptime!(geometry.parameters);
    let stride = comptime!(geometry.stride);
    let threads = comptime!(geometry.threads);
    let owned = comptime!(count.div_ceil(threads));
    let thread = UNIT_POS as usize;
    #[unroll]
    for own in 0..owned {
        let at = factors_at + 2 * min(own * threads + thread, comptime!(count - 1));
        let input = words[at] as usize;
        let error = words[at + 1] as usize;
        for row in 0..rows {
            gradients[own] += tile[row * stride + input] * tile[row * stride + error];
        }
    }
    sync_cube();
}

#[cube]
fn total_loss(tile: &Shared<[f32]>, #[comptime] geometry: Geometry) -> f32 {
    let stride = comptime!(geometry.stride);
    let tile_rows = comptime!(geometry.tile_rows);
    let mut total = 0.0f32;
    for row in 0..tile_rows {
        total += tile[row * stride + geometry.loss_at];
    }
    total
}

#[cube]
fn adam_direction(first_moment: f32, second_moment: f32, words: &[u32], batch_at: usize) -> f32 {
    let spread = (second_moment * float_at(words, batch_at + SECOND_CORRECTION_AT)).sqrt() + ADAM_EPSILON;
    first_moment * float_at(words, batch_at + FIRST_CORRECTION_AT) / spread
}

/// `targets` has each row's class, or the bits of its number. `words` is laid out by `super::words`. The state is
/// `[runs, parameters]` and `losses` is `[runs, steps]`.
#[cube(launch)]
#[allow(clippy::too_many_arguments, reason = "each buffer is a binding of its own")]
pub fn train(
    table: &[f32],
    targets: &[u32],
    words: &[u32],
    parameters: &mut [f32],
    first_moment: &mut [f32],
    second_moment: &mut [f32],
    losses: &mut [f32],
    span: &Span,
    hyper: &Hyperparameters,
    #[comptime] is_adam: bool,
    #[comptime] is_squared: bool,
    #[comptime] geometry: Geometry,
) {
    let count = comptime!(geometry.parameters);
    let stride = comptime!(geometry.stride);
    let threads = comptime!(geometry.threads);
    let tile_rows = comptime!(geometry.tile_rows);
    let owned = comptime!(count.div_ceil(threads));
    let units = comptime!(geometry.units_below(geometry.layers.len() - 1));
    let first_weights = comptime!(geometry.layers[0].inputs * geometry.layers[0].outputs);
    let run = CUBE_POS;
    let thread = UNIT_POS as usize;
    let header_at = run * HEADER_WORDS;
    let factors_at = span.runs as usize * HEADER_WORDS;
    let constants_at = words[header_at + CONSTANTS_AT] as usize;
    let target_constants_at = constants_at + comptime!(INPUT_CONSTANTS * geometry.layers[0].inputs);

    let mut weights = Shared::<[f32]>::new_slice(count);
    let mut tile = Shared::<[f32]>::new_slice(comptime!(tile_rows * stride));
    for index in range_stepped(thread, count, threads) {
        weights[index] = parameters[run * count + index];
    }
    set_bias_inputs(&mut tile, comptime!(geometry.clone()));

    // A thread owns every `threads`-th parameter: it sums their gradients and updates them.
    let mut gradients = Array::<f32>::new(owned);
    for step in span.from..min(span.to, words[header_at + BATCH_COUNT_AT]) {
        let batch_at = words[header_at + BATCHES_AT] as usize + step as usize * BATCH_WORDS;
        let start = words[header_at + ROWS_AT] as usize + words[batch_at + START_AT] as usize;
        let length = words[batch_at + LENGTH_AT] as usize;
        clear_sums(&mut gradients, &mut tile, comptime!(geometry.clone()));
        for done in range_stepped(0usize, length, tile_rows) {
            let rows = min(length - done, tile_rows);
            let groups = rows.div_ceil(ROWS_AT_ONCE);
            gather(&mut tile, table, words, start + done, rows, constants_at, comptime!(geometry.clone()));
            // Rows that only fill up a group hold stale values, and nothing is read from them.
            let counter = words[batch_at + SALT_AT] + done as u32 * units;
            forward(&mut tile, &weights, groups, counter, hyper, comptime!(geometry.clone()));
            if thread < rows {
                let row = words[start + done + thread] as usize;
                if is_squared {
                    let centred = float_at(targets, row) - float_at(words, target_constants_at);
                    let target = centred * float_at(words, target_constants_at + 1);
                    squared_error(&mut tile, target, length as f32, comptime!(geometry.clone()));
                } else {
                    let label = targets[row] as usize;
                    let weight = float_at(words, target_constants_at + TARGET_CONSTANTS + label);
                    let share = weight / length as f32;
                    cross_entropy(&mut tile, label, weight, share, hyper.smoothing, comptime!(geometry.clone()));
                }
            }
            sync_cube();
            backward(&mut tile, &weights, groups, hyper.dropout_gain, comptime!(geometry.clone()));
            add_gradients(&mut gradients, &tile, words, factors_at, rows, comptime!(geometry.clone()));
        }

        if thread == 0 {
            losses[run * span.steps as usize + step as usize] = total_loss(&tile, comptime!(geometry.clone()));
        }
        let rate = float_at(words, batch_at + RATE_AT);
        #[unroll]
        for own in 0..owned {
            let index = own * threads + thread;
            let gradient = gradients[own];
            if index < count {
                let at = run * count + index;
                let mut direction = first_moment[at] * hyper.momentum + gradient;
                if is_adam {
                    first_moment[at] = first_moment[at] * hyper.momentum + gradient * (1.0 - hyper.momentum);
                    second_moment[at] = second_moment[at] * hyper.beta2 + gradient * gradient * (1.0 - hyper.beta2);
                    direction = adam_direction(first_moment[at], second_moment[at], words, batch_at);
                } else {
                    first_moment[at] = direction;
                }
                let moved = weights[index] * (1.0 - rate * hyper.weight_decay) - rate * direction;
                let threshold = select(index < first_weights, rate * hyper.sparsity, 0.0);
                weights[index] = moved - min(max(moved, -threshold), threshold);
            }
        }
        sync_cube();
    }
    for index in range_stepped(thread, count, threads) {
        parameters[run * count + index] = weights[index];
    }
}
