//! The linear model that a network applies at a row: `x W1 D1 W2 D2 ... + c`, with each `D` marking the active units.

use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};

use crate::model::Pipeline;
use crate::tensors::{tensor, to_values};

/// A network in f64, so that large offsets in the table's units do not swamp the intercept.
pub(crate) struct LocalModels<'a> {
    layers: Vec<Dense>,
    pipeline: &'a Pipeline,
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

impl<'a> LocalModels<'a> {
    pub fn new(pipeline: &'a Pipeline, device: &'a Device) -> Self {
        let network = pipeline.body.network();
        let wide =
            |values: &[f32], columns| tensor(values.iter().map(|&value| value.into()).collect(), columns, device);
        let layers = network.shape.layers().map(|layer| Dense {
            weights: wide(&network.parameters[layer.weights.clone()], layer.outputs),
            biases: wide(network.biases(&layer), layer.outputs),
        });
        Self { layers: layers.collect(), pipeline, device }
    }

    /// A weighted sum of each row's outputs. `scaled` is `[rows, inputs]`, and `contrasts` is `[rows, outputs]`: 1 and
    /// -1 for a class and its rival, or 1 for a number.
    pub fn at(&self, scaled: Vec<f64>, contrasts: Vec<f64>) -> Local {
        let Pipeline { encoder, head, .. } = self.pipeline;
        let width = encoder.scale.len();
        let mut outputs = tensor(scaled, width, self.device);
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
        let mut slopes = tensor(contrasts, columns, self.device);
        let values = (outputs * slopes.clone()).sum_dim(1);
        let mut intercepts = tensor(vec![0.0; rows], 1, self.device);
        for layer in self.layers.iter().rev() {
            intercepts = intercepts + slopes.clone().matmul(layer.biases.clone().transpose());
            slopes = slopes.matmul(layer.weights.clone().transpose());
            if let Some(inactive) = masks.pop() {
                slopes = slopes.mask_fill(inactive, 0.0);
            }
        }
        let weights = slopes * tensor(encoder.scale.clone(), width, self.device);
        let intercepts = intercepts - weights.clone().matmul(tensor(encoder.shift.clone(), 1, self.device));
        let in_table_units =
            |sums: Tensor<2>| -> Vec<f64> { to_values(sums).into_iter().map(|sum| head.in_table_units(sum)).collect() };
        Local {
            values: in_table_units(values),
            intercepts: in_table_units(intercepts),
            weights: to_values(weights).into_iter().map(|weight| weight * head.scale()).collect(),
        }
    }
}
