//! Where parameters lie in the kernel's padded buffers.
//!
//! A hidden layer is `[inputs, outputs]`, so that vectors run along its units. The output layer often has only a
//! few units, so it is `[outputs, inputs]` and its vectors run along rows of the batch. Padding is zero and stays so.

use pulp::Simd;

use super::strided::Strided;
use super::transpose::transpose;
use super::vector::{Aligned, MOST_LANES};
use crate::model::{Layer, Shape};

pub(super) struct Slot {
    pub layer: Layer,
    /// The distance between rows of the weights. A hidden layer's activations have the same.
    pub stride: usize,
    pub weights: usize,
    pub biases: usize,
    /// Where a hidden layer's `[outputs, inputs]` copy starts. The first layer needs none.
    pub transposed: usize,
}

impl Slot {
    /// The layer's weights in a padded buffer of parameters or gradients.
    #[inline(always)]
    pub fn weights_in<'a>(&self, padded: &'a [f32]) -> Strided<&'a [f32]> {
        Strided::new(&padded[self.weights..], self.stride)
    }

    #[inline(always)]
    pub fn weights_in_mut<'a>(&self, padded: &'a mut [f32]) -> Strided<&'a mut [f32]> {
        Strided::new(&mut padded[self.weights..], self.stride)
    }
}

pub(super) struct Layout {
    pub hidden: Vec<Slot>,
    pub output: Slot,
    pub lanes: usize,
    pub len: usize,
    pub transposed_len: usize,
}

/// Rows a multiple of this many floats apart would crowd into a few cache sets.
const CROWDED_STRIDE: usize = 128;

/// Whole vectors, and a cache line more where rows would crowd.
pub(super) fn stride_for(width: usize, lanes: usize) -> usize {
    let padded = width.next_multiple_of(lanes);
    if padded.is_multiple_of(CROWDED_STRIDE) { padded + MOST_LANES } else { padded }
}

impl Layout {
    pub fn new(shape: &Shape, lanes: usize) -> Self {
        let mut len = 0;
        let mut transposed_len = 0;
        let mut slots = Vec::new();
        for (index, layer) in shape.layers().enumerate() {
            let is_output = index == shape.hidden().len();
            let rows = if is_output { layer.outputs } else { layer.inputs };
            let columns = if is_output { layer.inputs } else { layer.outputs };
            // Whole squares are transposed.
            let rows = if index == 0 || is_output { rows } else { rows.next_multiple_of(lanes) };
            let stride = stride_for(columns, lanes);
            let padded_outputs = layer.outputs.next_multiple_of(lanes);
            let weights = len;
            let biases = len + rows * stride;
            let transposed = transposed_len;
            len = biases + padded_outputs;
            if index > 0 && !is_output {
                transposed_len += padded_outputs * stride_for(layer.inputs, lanes);
            }
            slots.push(Slot { layer, stride, weights, biases, transposed });
        }
        let output = slots.pop().expect("a shape has an output layer");
        Self { hidden: slots, output, lanes, len, transposed_len }
    }

    /// Calls `copy` with the flat position, padded position and length of each stretch that the two layouts share.
    fn for_each_stretch(&self, mut copy: impl FnMut(usize, usize, usize)) {
        for Slot { layer, stride, weights, .. } in &self.hidden {
            (0..layer.inputs)
                .for_each(|row| copy(layer.weights.start + row * layer.outputs, weights + row * stride, layer.outputs));
        }
        let Slot { layer, stride, weights, .. } = &self.output;
        for (index, flat) in layer.weights.clone().enumerate() {
            copy(flat, weights + index % layer.outputs * stride + index / layer.outputs, 1);
        }
        self.hidden
            .iter()
            .chain([&self.output])
            .for_each(|slot| copy(slot.layer.biases.start, slot.biases, slot.layer.outputs));
    }

    pub fn pack(&self, flat: &[f32]) -> Aligned {
        let mut padded = Aligned::zeros(self.len);
        self.for_each_stretch(|from, to, length| padded[to..][..length].copy_from_slice(&flat[from..][..length]));
        padded
    }

    pub fn unpack(&self, padded: &[f32], flat: &mut [f32]) {
        self.for_each_stretch(|to, from, length| flat[to..][..length].copy_from_slice(&padded[from..][..length]));
    }

    /// Refreshes the copies that the backward pass multiplies by.
    pub fn transpose_hidden<S: Simd>(&self, simd: S, parameters: &[f32], transposed: &mut [f32]) {
        for (below, slot) in self.hidden.iter().zip(&self.hidden[1..]) {
            let copy = Strided::new(&mut transposed[slot.transposed..], below.stride);
            transpose(simd, slot.layer.inputs, slot.layer.outputs, slot.weights_in(parameters), copy);
        }
    }
}
