//! A ReLU network's shape, and its weights as one flat list.

use std::ops::Range;

/// The sizes of all layers, from the inputs to the outputs. With two sizes the model is linear.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Shape(pub Vec<usize>);

/// Where one layer lies in the flat list.
#[derive(Clone)]
pub(crate) struct Layer {
    pub inputs: usize,
    pub outputs: usize,
    /// `[inputs, outputs]`.
    pub weights: Range<usize>,
    pub biases: Range<usize>,
}

impl Shape {
    pub fn new(inputs: usize, hidden: &[usize], outputs: usize) -> Self {
        Self([&[inputs], hidden, &[outputs]].concat())
    }

    pub fn inputs(&self) -> usize {
        self.0[0]
    }

    pub fn hidden(&self) -> &[usize] {
        &self.0[1..self.0.len() - 1]
    }

    pub fn hidden_units(&self) -> usize {
        self.hidden().iter().sum()
    }

    pub fn outputs(&self) -> usize {
        self.0[self.0.len() - 1]
    }

    pub fn parameters(&self) -> usize {
        self.0.array_windows().map(|[inputs, outputs]| (inputs + 1) * outputs).sum()
    }

    pub fn layers(&self) -> impl Iterator<Item = Layer> {
        self.0.array_windows().scan(0, |end, &[inputs, outputs]| {
            let weights = *end..*end + inputs * outputs;
            *end = weights.end + outputs;
            Some(Layer { inputs, outputs, biases: weights.end..*end, weights })
        })
    }

    pub fn last_layer(&self) -> Layer {
        self.layers().last().expect("a shape has inputs and outputs")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Network {
    pub shape: Shape,
    /// Each layer's weights, then its biases.
    pub parameters: Vec<f32>,
}

impl Network {
    /// A linear model from its weights `[inputs, outputs]` and biases.
    pub fn linear(inputs: usize, weights: &[f64], biases: &[f64]) -> Self {
        let parameters = weights.iter().chain(biases).map(|&value| value as f32).collect();
        Self { shape: Shape::new(inputs, &[], biases.len()), parameters }
    }

    /// The weights out of each of a layer's inputs.
    pub fn weight_rows(&self, layer: &Layer) -> std::slice::ChunksExact<'_, f32> {
        self.parameters[layer.weights.clone()].chunks_exact(layer.outputs)
    }

    pub fn biases(&self, layer: &Layer) -> &[f32] {
        &self.parameters[layer.biases.clone()]
    }
}
