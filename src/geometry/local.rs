//! The linear model that a network applies at a row: `x W1 D1 W2 D2 ... + c`, with each `D` marking the active units.
//! That of a model is the weighted sum of its members', each taken through the tangents of its pieces.

use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};

use super::tangent::Tangent;
use crate::model::{Member, Pipeline};
use crate::tensors::{tensor, to_values};

/// A model in f64, so that large offsets in the table's units do not swamp the intercept.
pub(crate) struct LocalModels<'a> {
    members: Vec<WideMember<'a>>,
    pipeline: &'a Pipeline,
}

struct WideMember<'a> {
    member: &'a Member,
    layers: Vec<Dense>,
    device: &'a Device,
}

struct Dense {
    /// `[inputs, outputs]`.
    weights: Tensor<2>,
    /// `[1, outputs]`.
    biases: Tensor<2>,
}

/// For each row, `value = intercept + weights · inputs`, with the inputs filled and in the table's units.
pub(crate) struct Local {
    /// Log-odds, or predictions in the target's units.
    pub values: Vec<f64>,
    pub intercepts: Vec<f64>,
    /// `[rows, inputs]`.
    pub weights: Vec<f64>,
}

impl Local {
    fn zeros(rows: usize, width: usize) -> Self {
        Self { values: vec![0.0; rows], intercepts: vec![0.0; rows], weights: vec![0.0; rows * width] }
    }

    fn add(&mut self, other: &Self, factor: f64) {
        let add = |sums: &mut [f64], terms: &[f64]| {
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
        };
        add(&mut self.values, &other.values);
        add(&mut self.intercepts, &other.intercepts);
        add(&mut self.weights, &other.weights);
    }
}

impl<'a> LocalModels<'a> {
    pub fn new(pipeline: &'a Pipeline, device: &'a Device) -> Self {
        let members = pipeline.body.members.iter().map(|member| WideMember::new(member, device));
        Self { members: members.collect(), pipeline }
    }

    /// A weighted sum of each row's outputs. `scaled` is `[rows, inputs]`, and `contrasts` is `[rows, outputs]`: 1 and
    /// -1 for a class and its rival, or 1 for a number.
    pub fn at(&self, scaled: Vec<f64>, contrasts: Vec<f64>) -> Local {
        let Pipeline { encoder, head, .. } = self.pipeline;
        let width = self.pipeline.width();
        let mut sum = Local::zeros(scaled.len() / width, width);
        for wide in &self.members {
            sum.add(&wide.on_scaled(&scaled, width, &contrasts), f64::from(wide.member.weight));
        }
        for (intercept, weights) in sum.intercepts.iter_mut().zip(sum.weights.chunks_exact_mut(width)) {
            for ((weight, scale), shift) in weights.iter_mut().zip(&encoder.scale).zip(&encoder.shift) {
                *weight *= scale;
                *intercept -= *weight * shift;
                *weight *= head.scale();
            }
        }
        sum.values.iter_mut().chain(&mut sum.intercepts).for_each(|value| *value = head.in_table_units(*value));
        sum
    }
}

impl<'a> WideMember<'a> {
    fn new(member: &'a Member, device: &'a Device) -> Self {
        let network = &member.network;
        let wide =
            |values: &[f32], columns| tensor(values.iter().map(|&value| value.into()).collect(), columns, device);
        let layers = network.shape.layers().map(|layer| Dense {
            weights: wide(&network.parameters[layer.weights.clone()], layer.outputs),
            biases: wide(network.biases(&layer), layer.outputs),
        });
        Self { member, layers: layers.collect(), device }
    }

    /// Its local models of the scaled inputs `[rows, width]`. A clamped piece has no slope, and adds to the intercept.
    fn on_scaled(&self, scaled: &[f64], width: usize, contrasts: &[f64]) -> Local {
        let pieces = &self.member.pieces;
        if pieces.is_empty() {
            return self.on_own_inputs(scaled.to_vec(), contrasts);
        }
        let mut tangents = Vec::with_capacity(scaled.len() / width * pieces.len());
        for row in scaled.chunks_exact(width) {
            tangents.extend(pieces.iter().map(|&piece| Tangent::new(piece, row[piece.source as usize])));
        }
        let Local { values, mut intercepts, weights: slopes } =
            self.on_own_inputs(tangents.iter().map(|tangent| tangent.value).collect(), contrasts);
        let mut weights = vec![0.0; scaled.len()];
        for (index, (tangent, slope)) in tangents.iter().zip(slopes).enumerate() {
            let row = index / pieces.len();
            let source = pieces[index % pieces.len()].source as usize;
            weights[row * width + source] += slope * tangent.slope;
            intercepts[row] += slope * tangent.intercept;
        }
        Local { values, intercepts, weights }
    }

    /// Its local models of what its first layer reads.
    fn on_own_inputs(&self, inputs: Vec<f64>, contrasts: &[f64]) -> Local {
        let mut outputs = tensor(inputs, self.member.network.shape.inputs(), self.device);
        let mut masks = Vec::new();
        for (index, layer) in self.layers.iter().enumerate() {
            if index > 0 {
                masks.push(outputs.clone().lower_equal_elem(0.0));
                outputs = relu(outputs);
            }
            outputs = outputs.matmul(layer.weights.clone()) + layer.biases.clone();
        }
        let [rows, columns] = outputs.dims();
        // Going down, `slopes` is the slope of the sum along each unit of a layer.
        let mut slopes = tensor(contrasts.to_vec(), columns, self.device);
        let values = (outputs * slopes.clone()).sum_dim(1);
        let mut intercepts = tensor(vec![0.0; rows], 1, self.device);
        for layer in self.layers.iter().rev() {
            intercepts = intercepts + slopes.clone().matmul(layer.biases.clone().transpose());
            slopes = slopes.matmul(layer.weights.clone().transpose());
            if let Some(inactive) = masks.pop() {
                slopes = slopes.mask_fill(inactive, 0.0);
            }
        }
        Local { values: to_values(values), intercepts: to_values(intercepts), weights: to_values(slopes) }
    }
}
