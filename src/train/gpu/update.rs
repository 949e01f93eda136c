//! The gradient of one block of weights, which one thread owns, and the optimiser's move.

use cubecl::prelude::*;

use super::layout::{BLOCK_SIDE, GROUP_ROWS, Group, Layer, RunBatch, Sizes, read_layer};
use crate::train::step::ADAM_EPSILON;

const BLOCK_WEIGHTS: usize = BLOCK_SIDE * BLOCK_SIDE;

#[derive(CubeLaunch, CubeType)]
pub struct Optimiser {
    /// 1 for Adam, and 0 for SGD.
    is_adam: u32,
    momentum: f32,
    beta2: f32,
    weight_decay: f32,
    sparsity: f32,
}

/// The weights from every `input_step`-th input to every `output_step`-th output, so that neighbouring threads touch
/// neighbouring memory. The biases count as the last input's weights.
#[derive(CubeType)]
pub struct Block {
    layer: Layer,
    first_input: usize,
    input_step: usize,
    first_output: usize,
    output_step: usize,
}

/// `number` must be under `sizes.blocks`.
#[cube]
pub fn find_block(words: &[u32], sizes: &Sizes, number: usize) -> Block {
    let mut index = 0usize;
    for above in 1..sizes.layers as usize {
        index += select(read_layer(words, above).blocks_below <= number, 1usize, 0usize);
    }
    let layer = read_layer(words, index);
    let within = number - layer.blocks_below;
    let input_step = (layer.inputs + 1).div_ceil(BLOCK_SIDE);
    let output_step = layer.outputs.div_ceil(BLOCK_SIDE);
    Block { layer, first_input: within / output_step, input_step, first_output: within % output_step, output_step }
}

/// `[inputs, outputs]` of a block.
#[cube]
pub fn zero_gradients() -> Array<f32> {
    let mut gradients = Array::<f32>::new(BLOCK_WEIGHTS);
    #[unroll]
    for own in 0..BLOCK_WEIGHTS {
        gradients[own] = 0.0f32;
    }
    gradients
}

/// Adds the share of the first `groups` of a tile. It is summed apart, so that a long batch loses few digits.
#[cube]
pub fn add_gradients(gradients: &mut Array<f32>, tile: &[Group], sizes: &Sizes, block: &Block, groups: usize) {
    let mut share = zero_gradients();
    for group in 0..groups {
        let group_at = group * sizes.stride as usize;
        let mut errors = Array::<Group>::new(BLOCK_SIDE);
        #[unroll]
        for column in 0..BLOCK_SIDE {
            let output = min(block.first_output + column * block.output_step, block.layer.outputs - 1);
            errors[column] = tile[group_at + block.layer.errors_at + output];
        }
        #[unroll]
        for row in 0..BLOCK_SIDE {
            let input = min(block.first_input + row * block.input_step, block.layer.inputs);
            let inputs = tile[group_at + block.layer.inputs_at + input];
            #[unroll]
            for column in 0..BLOCK_SIDE {
                let mut sum = share[row * BLOCK_SIDE + column];
                #[unroll]
                for lane in 0..GROUP_ROWS {
                    sum = fma(inputs.extract(lane), errors[column].extract(lane), sum);
                }
                share[row * BLOCK_SIDE + column] = sum;
            }
        }
    }
    #[unroll]
    for own in 0..BLOCK_WEIGHTS {
        gradients[own] += share[own];
    }
}

/// The summed loss of the first `groups` of a tile.
#[cube]
pub fn total_loss(tile: &[Group], sizes: &Sizes, groups: usize) -> f32 {
    let mut totals = Group::new(0.0f32);
    for group in 0..groups {
        totals += tile[(group + 1) * sizes.stride as usize - 1];
    }
    let mut total = 0.0f32;
    #[unroll]
    for lane in 0..GROUP_ROWS {
        total += totals.extract(lane);
    }
    total
}

/// The three lists are one run's.
#[cube]
pub fn apply(
    weights: &mut [f32],
    first_moment: &mut [f32],
    second_moment: &mut [f32],
    gradients: &Array<f32>,
    block: &Block,
    batch: &RunBatch,
    optimiser: &Optimiser,
) {
    #[unroll]
    for own in 0..BLOCK_WEIGHTS {
        let input = block.first_input + own / BLOCK_SIDE * block.input_step;
        let output = block.first_output + own % BLOCK_SIDE * block.output_step;
        if input <= block.layer.inputs && output < block.layer.outputs {
            let at = block.layer.weights_at + input * block.layer.outputs + output;
            let gradient = gradients[own];
            let gain = select(optimiser.is_adam == 1, 1.0f32 - optimiser.momentum, 1.0f32);
            let mut direction = first_moment[at] * optimiser.momentum + gradient * gain;
            first_moment[at] = direction;
            if optimiser.is_adam == 1 {
                let square = second_moment[at] * optimiser.beta2 + gradient * gradient * (1.0f32 - optimiser.beta2);
                second_moment[at] = square;
                direction *= batch.first_correction / ((square * batch.second_correction).sqrt() + ADAM_EPSILON);
            }
            let moved = weights[at] * (1.0f32 - batch.rate * optimiser.weight_decay) - batch.rate * direction;
            let is_first_layer = block.layer.weights_at == 0 && input < block.layer.inputs;
            let threshold = select(is_first_layer, batch.rate * optimiser.sparsity, 0.0f32);
            weights[at] = moved - min(max(moved, -threshold), threshold);
        }
    }
}
