//! A fitted model from encoded rows to predictions: an encoder, a body and a head.

use burn::tensor::{Tensor, TensorData};
use rayon::prelude::*;

use super::{ClassShapes, Mlp, Network, to_floats};
use crate::dataset::{Inputs, Scaling};
use crate::task::{Head, Predicted};
use crate::{Backend, Result};

/// The values of one layer that are worked on at once. On a CPU they stay in cache.
const CPU_VALUES: usize = 1 << 15;
const GPU_VALUES: usize = 1 << 22;
const FEWEST_ROWS_AT_ONCE: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pipeline {
    pub encoder: Scaling,
    pub body: Body,
    pub head: Head,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    /// With no hidden layer, a linear model.
    Network(Network),
    /// `per-class` CCA: a linear map to canonical variates, and each class's shape among them.
    PerClass { variates: Network, shapes: ClassShapes },
}

impl Body {
    /// The part that is a network.
    pub fn network(&self) -> &Network {
        match self {
            Self::Network(network) | Self::PerClass { variates: network, .. } => network,
        }
    }

    pub fn outputs(&self) -> usize {
        match self {
            Self::Network(network) => network.shape.outputs(),
            Self::PerClass { shapes, .. } => shapes.classes,
        }
    }
}

/// A pipeline whose weights are on a device.
pub(crate) struct Prepared<'a> {
    pipeline: &'a Pipeline,
    backend: &'a Backend,
    mlp: Mlp,
}

impl Pipeline {
    pub fn new(encoder: Scaling, network: Network, head: Head) -> Self {
        Self { encoder, body: Body::Network(network), head }
    }

    pub fn on<'a>(&'a self, backend: &'a Backend) -> Result<Prepared<'a>> {
        let Network { shape, parameters } = self.body.network();
        let data = TensorData::new(parameters.clone(), [1, parameters.len()]);
        let mlp = backend.guard(|| Mlp::new(shape, &Tensor::from_data(data, &backend.device)))?;
        Ok(Prepared { pipeline: self, backend, mlp })
    }

    /// `outputs` is the body's, `[rows, outputs]`.
    pub fn finish(&self, outputs: Vec<f32>) -> Predicted {
        self.head.apply(outputs, self.body.outputs())
    }
}

impl Prepared<'_> {
    pub fn predict(&self, inputs: &Inputs, rows: &[u32]) -> Result<Predicted> {
        Ok(self.pipeline.finish(self.outputs(inputs, rows)?))
    }

    /// The body's outputs `[rows, outputs]`.
    pub fn outputs(&self, inputs: &Inputs, rows: &[u32]) -> Result<Vec<f32>> {
        let pieces = rows.par_chunks(self.rows_at_once());
        let outputs = pieces.map(|rows| self.outputs_of_scaled(inputs.scaled(rows, &self.pipeline.encoder)));
        Ok(outputs.collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn rows_at_once(&self) -> usize {
        let widest = self.pipeline.body.network().shape.0.iter().copied().max().unwrap_or(1);
        let values = if self.backend.is_gpu() { GPU_VALUES } else { CPU_VALUES };
        (values / widest).max(FEWEST_ROWS_AT_ONCE)
    }

    pub fn outputs_of_scaled(&self, scaled: Vec<f32>) -> Result<Vec<f32>> {
        let outputs = self.forward(scaled, |values| values)?;
        Ok(match &self.pipeline.body {
            Body::Network(_) => outputs,
            Body::PerClass { shapes, .. } => shapes.logits(&outputs),
        })
    }

    /// The network's outputs for scaled rows `[rows, inputs]`, showing each hidden layer to `hidden`.
    pub fn forward(&self, scaled: Vec<f32>, hidden: impl FnMut(Tensor<3>) -> Tensor<3>) -> Result<Vec<f32>> {
        let width = self.pipeline.body.network().shape.inputs();
        let dims = [1, scaled.len() / width, width];
        let inputs = TensorData::new(scaled, dims);
        self.backend.guard(|| to_floats(self.mlp.forward_with(Tensor::from_data(inputs, &self.backend.device), hidden)))
    }
}
