//! Where the kernel finds things: a network's values in a tile, and everything else in one list of words.
//!
//! A tile is `[groups, stride]` vectors, with a row in each lane. A group holds, layer by layer, the layer's inputs, a
//! constant 1, and the errors at its outputs; then the network's outputs and the loss. A layer's biases follow its
//! weights, so they are the weights of that 1.

use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};
use cubecl::prelude::*;

use crate::model::Shape;
use crate::train::batches::{Batch, BatchPlan};
use crate::train::data::{InputScaling, TargetScaling, TrainingSet};

/// One value for each of some rows.
pub type Group = Vector<f32, Const<GROUP_ROWS>>;
pub const GROUP_ROWS: usize = 4;
/// A thread takes this many units through each value that it loads, and so owns a square block of a layer's weights.
pub const BLOCK_SIDE: usize = 4;

/// A run's constants are the inputs' fills, shifts, scales, lows and highs, the target's shift and scale, and the
/// class weights.
pub const INPUT_CONSTANTS: usize = 5;
pub const TARGET_CONSTANTS: usize = 2;

/// A layer, as it is listed at the start of the words.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Place {
    pub inputs: u32,
    pub outputs: u32,
    /// Among a run's parameters.
    pub weights_at: u32,
    /// Within a group.
    pub inputs_at: u32,
    /// The hidden units of the layers before it.
    pub units_below: u32,
    pub blocks_below: u32,
}

/// Where a run's lists start among the words. The headers follow the layers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    constants_at: u32,
    rows_at: u32,
    batches_at: u32,
    batches: u32,
}

/// The same for all runs of a stack.
#[derive(Clone, Copy, CubeLaunch, CubeType)]
pub struct Sizes {
    pub layers: u32,
    pub parameters: u32,
    pub hidden_units: u32,
    pub blocks: u32,
    /// Vectors in a group. The last is the loss.
    pub stride: u32,
}

pub struct Layout {
    pub places: Vec<Place>,
    pub sizes: Sizes,
}

impl Layout {
    pub fn new(shape: &Shape) -> Self {
        let mut places = Vec::new();
        let mut inputs_at = 0;
        let mut units = 0;
        let mut blocks = 0;
        for layer in shape.layers() {
            places.push(Place {
                inputs: layer.inputs as u32,
                outputs: layer.outputs as u32,
                weights_at: layer.weights.start as u32,
                inputs_at: inputs_at as u32,
                units_below: units as u32,
                blocks_below: blocks as u32,
            });
            inputs_at += layer.inputs + 1 + layer.outputs;
            units += layer.outputs;
            blocks += (layer.inputs + 1).div_ceil(BLOCK_SIDE) * layer.outputs.div_ceil(BLOCK_SIDE);
        }
        let sizes = Sizes {
            layers: places.len() as u32,
            parameters: shape.parameters() as u32,
            hidden_units: shape.hidden_units() as u32,
            blocks: blocks as u32,
            // An odd stride spreads the groups over the memory banks.
            stride: (inputs_at + shape.outputs() + 1) as u32 | 1,
        };
        Self { places, sizes }
    }

    /// The floats that a tile of this many rows takes.
    pub fn tile_floats(&self, rows: usize) -> usize {
        rows.next_multiple_of(GROUP_ROWS) * self.sizes.stride as usize
    }

    /// The threads that each group can keep busy in the widest layer.
    pub fn threads_per_group(&self) -> usize {
        self.places.iter().map(|place| (place.outputs as usize).div_ceil(BLOCK_SIDE)).max().unwrap_or(1)
    }

    /// What one run adds to [`Self::words`], at most, apart from its rows and batches.
    pub fn most_words_besides_plan(&self) -> usize {
        let classes = self.places[self.places.len() - 1].outputs as usize;
        let constants = INPUT_CONSTANTS * self.places[0].inputs as usize + TARGET_CONSTANTS + classes;
        self.places.len() * PLACE_WORDS + HEADER_WORDS + constants
    }

    /// All that the kernel reads besides the table, as one buffer, since WebGPU promises only eight.
    pub fn words(&self, sets: &[&TrainingSet], plans: &[BatchPlan]) -> Vec<u32> {
        let width = self.places[0].inputs as usize;
        let constants: Vec<Vec<f32>> = sets.iter().map(|set| constants(set, width)).collect();
        let mut lists: Vec<&[u32]> = Vec::new();
        let mut end = self.places.len() * PLACE_WORDS + plans.len() * HEADER_WORDS;
        let mut append = |list| {
            lists.push(list);
            end += list.len();
            (end - list.len()) as u32
        };
        let headers = plans.iter().zip(&constants).map(|(plan, constants)| Header {
            constants_at: append(bytemuck::cast_slice(constants)),
            rows_at: append(&plan.rows),
            batches_at: append(bytemuck::cast_slice(&plan.batches)),
            batches: plan.batches.len() as u32,
        });
        let headers: Vec<Header> = headers.collect();
        lists.splice(..0, [bytemuck::cast_slice(&self.places), bytemuck::cast_slice(&headers)]);
        lists.concat()
    }
}

fn constants(set: &TrainingSet, width: usize) -> Vec<f32> {
    let InputScaling { fill, shift, scale, low, high } = &set.input_scaling;
    let TargetScaling { shift: target_shift, scale: target_scale } = set.target_scaling;
    let inputs = [fill, shift, scale, low, high].into_iter().flat_map(|list| &list[..width]);
    inputs.chain(&[target_shift, target_scale]).chain(&set.class_weights).copied().collect()
}

const WORD: usize = size_of::<u32>();
const PLACE_WORDS: usize = size_of::<Place>() / WORD;
const HEADER_WORDS: usize = size_of::<Header>() / WORD;
const BATCH_WORDS: usize = size_of::<Batch>() / WORD;

/// Names the word at which each field lies.
macro_rules! word_offsets {
    ($record:ty: $($name:ident = $field:ident),*) => {
        $(const $name: usize = offset_of!($record, $field) / WORD;)*
    };
}
word_offsets!(Place: INPUTS = inputs, OUTPUTS = outputs, WEIGHTS_AT = weights_at, INPUTS_AT = inputs_at);
word_offsets!(Place: UNITS_BELOW = units_below, BLOCKS_BELOW = blocks_below);
word_offsets!(Header: CONSTANTS_AT = constants_at, ROWS_AT = rows_at, BATCHES_AT = batches_at, BATCHES = batches);
word_offsets!(Batch: START = start, LENGTH = length, SALT = salt, RATE = rate);
word_offsets!(Batch: FIRST_CORRECTION = first_correction, SECOND_CORRECTION = second_correction);

/// A [`Place`] as the kernel uses it.
#[derive(CubeType)]
pub struct Layer {
    pub inputs: usize,
    pub outputs: usize,
    pub weights_at: usize,
    pub inputs_at: usize,
    pub errors_at: usize,
    pub outputs_at: usize,
    pub units_below: u32,
    pub blocks_below: usize,
}

/// One run's batch, with its places among the words.
#[derive(CubeType)]
pub struct RunBatch {
    pub constants_at: usize,
    pub rows_at: usize,
    pub length: usize,
    pub salt: u32,
    pub rate: f32,
    pub first_correction: f32,
    pub second_correction: f32,
}

#[cube]
pub fn float_at(words: &[u32], at: usize) -> f32 {
    f32::reinterpret(words[at])
}

#[cube]
pub fn read_layer(words: &[u32], index: usize) -> Layer {
    let at = index * PLACE_WORDS;
    let inputs = words[at + INPUTS] as usize;
    let outputs = words[at + OUTPUTS] as usize;
    let inputs_at = words[at + INPUTS_AT] as usize;
    let errors_at = inputs_at + inputs + 1;
    Layer {
        inputs,
        outputs,
        weights_at: words[at + WEIGHTS_AT] as usize,
        inputs_at,
        errors_at,
        outputs_at: errors_at + outputs,
        units_below: words[at + UNITS_BELOW],
        blocks_below: words[at + BLOCKS_BELOW] as usize,
    }
}

#[cube]
fn header_at(sizes: &Sizes, run: usize) -> usize {
    sizes.layers as usize * PLACE_WORDS + run * HEADER_WORDS
}

#[cube]
pub fn count_batches(words: &[u32], sizes: &Sizes, run: usize) -> u32 {
    words[header_at(sizes, run) + BATCHES]
}

/// `step` must be under [`count_batches`].
#[cube]
pub fn read_batch(words: &[u32], sizes: &Sizes, run: usize, step: u32) -> RunBatch {
    let header = header_at(sizes, run);
    let at = words[header + BATCHES_AT] as usize + step as usize * BATCH_WORDS;
    RunBatch {
        constants_at: words[header + CONSTANTS_AT] as usize,
        rows_at: (words[header + ROWS_AT] + words[at + START]) as usize,
        length: words[at + LENGTH] as usize,
        salt: words[at + SALT],
        rate: float_at(words, at + RATE),
        first_correction: float_at(words, at + FIRST_CORRECTION),
        second_correction: float_at(words, at + SECOND_CORRECTION),
    }
}
