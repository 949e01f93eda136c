//! The MLP as a Burn module. It holds a stack of same-shaped networks; one network is a stack of one.

use burn::module::{Module, Param, ParamId};
use burn::tensor::activation::relu;
use burn::tensor::{Gradients, Tensor};

use super::Shape;

#[derive(Module, Debug)]
pub(crate) struct Mlp {
    layers: Vec<Dense>,
}

#[derive(Module, Debug)]
struct Dense {
    /// `[runs, inputs, outputs]`.
    weight: Param<Tensor<3>>,
    /// `[runs, 1, outputs]`.
    bias: Param<Tensor<3>>,
}

impl Mlp {
    /// Cuts layers from `parameters`, which is `[runs, shape.parameters()]`.
    pub fn new(shape: &Shape, parameters: &Tensor<2>) -> Self {
        Self::with_leaves(shape, parameters, |tensor| tensor)
    }

    /// The same, with autodiff recording.
    pub fn trainable(shape: &Shape, parameters: &Tensor<2>) -> Self {
        Self::with_leaves(shape, parameters, |tensor| tensor.autodiff().require_grad())
    }

    fn with_leaves(shape: &Shape, parameters: &Tensor<2>, leaf: impl Fn(Tensor<3>) -> Tensor<3>) -> Self {
        let [runs, _] = parameters.dims();
        let cut = |range: std::ops::Range<usize>, rows: usize| {
            let tensor =
                parameters.clone().narrow(1, range.start, range.len()).reshape([runs, rows, range.len() / rows]);
            Param::initialized(ParamId::new(), leaf(tensor))
        };
        let layers =
            shape.layers().map(|layer| Dense { weight: cut(layer.weights, layer.inputs), bias: cut(layer.biases, 1) });
        Self { layers: layers.collect() }
    }

    /// `[runs, rows, inputs]` to logits `[runs, rows, outputs]`. Each hidden layer's output passes through `hidden`.
    pub fn forward_with(&self, inputs: Tensor<3>, mut hidden: impl FnMut(Tensor<3>) -> Tensor<3>) -> Tensor<3> {
        self.layers.iter().enumerate().fold(inputs, |values, (index, layer)| {
            let values = if index == 0 { values } else { hidden(relu(values)) };
            values.matmul(layer.weight.val()) + layer.bias.val()
        })
    }

    pub fn forward(&self, inputs: Tensor<3>) -> Tensor<3> {
        self.forward_with(inputs, |values| values)
    }

    /// `[runs, parameters]`, in the order of the flat list.
    pub fn flat_gradients(&self, gradients: &Gradients) -> Tensor<2> {
        let tensors = self.layers.iter().flat_map(|layer| [&layer.weight, &layer.bias]).map(|parameter| {
            let gradient = parameter.val().grad(gradients).expect("every parameter affects the loss");
            gradient.flatten::<2>(1, 2)
        });
        Tensor::cat(tensors.collect(), 1)
    }
}

/// Reads a tensor back to the host, in row-major order.
pub(crate) fn to_floats<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().try_into_vec_as().expect("a float tensor converts to f32")
}
