//! The linear model that a network applies at a row: `x W1 D1 W2 D2 ... + c`, with each `D` marking the active units.

use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};

use crate::dataset::Scaling;
use crate::model::Network;
use crate::tensors::{tensor, to_values};

/// A network in f64, so that large offsets in the table's units do not swamp the intercept.
pub(crate) struct LocalModels<'a> {
    /// Each layer's weights `[inputs, outputs]` and biases `[1, outputs]`.
    layers: Vec<(Tensor<2>, Tensor<2>)>,
    scaling: &'a Scaling,
    device: &'a Device,
}

/// For each row, `log_odds = intercept + weights · inputs`, with the inputs filled and in the table's units.
pub(crate) struct Local {
    pub log_odds: Vec<f64>,
    pub intercepts: Vec<f64>,
    /// `[rows, inputs]`.
    pub weights: Vec<f64>,
}

impl<'a> LocalModels<'a> {
    pub fn new(network: &Network, scaling: &'a Scaling, device: &'a Device) -> Self {
        let wide =
            |values: &[f32], columns| tensor(values.iter().map(|&value| value.into()).collect(), columns, device);
        let layers = network.shape.layers().map(|layer| {
            (
                wide(&network.parameters[layer.weights.clone()], layer.outputs),
                wide(network.biases(&layer), layer.outputs),
            )
        });
        Self { layers: layers.collect(), scaling, device }
    }

    /// The log-odds of each row's first class against its second, at `scaled`, which is `[rows, inputs]`.
    pub fn at(&self, scaled: Vec<f64>, pairs: &[[usize; 2]]) -> Local {
        let width = self.scaling.scale.len();
        let mut values = tensor(scaled, width, self.device);
let mut masks = Vec::new();
        for (index, (weights, biases)) in self.layers.iter().enumerate() {
            if index > 0 {
                masks.push(values.clone().lower_equal_elem(0.0));
                values = relu(values);
            }
            values = values.matmul(weights.clone()) + biases.clone();
        }
        let classes = values.dims()[1];
        let contrast = pairs.iter().flat_map(|&[class, against]| {
            (0..classes).map(move |each| f64::from(each == class) - f64::from(each == against))
        });
        // Going down, `slopes` is the slope of the log-odds along each unit of a layer.
        let mut slopes = tensor(contrast.collect(), classes, self.device);
        let log_odds = to_values((values * slopes.clone()).sum_dim(1));
        let mut intercepts = tensor(vec![0.0; pairs.len()], 1, self.device);
        for (weights, biases) in self.layers.iter().rev() {
            intercepts = intercepts + slopes.clone().matmul(biases.clone().transpose());
            slopes = slopes.matmul(weights.clone().transpose());
            if let Some(inactive) = masks.pop() {
                slopes = slopes.mask_fill(inactive, 0.0);
            }
        }
        let weights = slopes * tensor(self.scaling.scale.clone(), width, self.device);
        let intercepts = intercepts - weights.clone().matmul(tensor(self.scaling.shift.clone(), 1, self.device));
        Local { log_odds, intercepts: to_values(intercepts), weights: to_values(weights) }
    }
}
