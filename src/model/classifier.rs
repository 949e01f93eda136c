//! From encoded rows to class scores, probabilities and a predicted class.

use burn::tensor::{Tensor, TensorData};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Mlp, Network, to_floats};
use crate::dataset::{Inputs, Scaling};
use crate::{Backend, Result};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Classifier {
    pub scaling: Scaling,
    pub network: Network,
    /// For `per-class` CCA, whose network gives canonical variates rather than logits.
    pub class_shapes: Option<ClassShapes>,
}

/// Each class's mean `[classes, variates]` and covariance `[classes, variates, variates]` in canonical space.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClassShapes {
    pub classes: usize,
    pub means: Vec<f64>,
    pub covariances: Vec<f64>,
}

impl ClassShapes {
    /// Minus half the squared Mahalanobis distance of each row of `[rows, variates]` from each class.
    fn logits(&self, variates: &[f32]) -> Vec<f32> {
        let size = self.means.len() / self.classes;
        let factors: Vec<Vec<f64>> =
            self.covariances.chunks(size * size).map(|matrix| cholesky(matrix, size)).collect();
        let mut solved = vec![0.0; size];
        let mut logits = Vec::new();
        for row in variates.chunks(size) {
            for (factor, mean) in factors.iter().zip(self.means.chunks(size)) {
                for i in 0..size {
                    let known: f64 = (0..i).map(|j| factor[i * size + j] * solved[j]).sum();
                    solved[i] = (f64::from(row[i]) - mean[i] - known) / factor[i * size + i];
                }
                logits.push((-0.5 * solved.iter().map(|value| value * value).sum::<f64>()).max(-1e30) as f32);
            }
        }
        logits
    }
}

/// The lower factor of a positive definite matrix. Burn has none.
fn cholesky(matrix: &[f64], size: usize) -> Vec<f64> {
    let mut lower = vec![0.0; size * size];
    for i in 0..size {
        for j in 0..=i {
            let rest = matrix[i * size + j] - (0..j).map(|k| lower[i * size + k] * lower[j * size + k]).sum::<f64>();
            lower[i * size + j] = if i == j { rest.max(1e-12).sqrt() } else { rest / lower[j * size + j] };
        }
    }
    lower
}

/// A classifier whose weights are on a device.
pub(crate) struct Prepared<'a> {
    classifier: &'a Classifier,
    backend: &'a Backend,
    mlp: Mlp,
}

impl Classifier {
    pub fn new(scaling: Scaling, network: Network) -> Self {
        Self { scaling, network, class_shapes: None }
    }

    pub fn classes(&self) -> usize {
        self.class_shapes.as_ref().map_or(self.network.shape.outputs(), |shapes| shapes.classes)
    }

    pub fn on<'a>(&'a self, backend: &'a Backend) -> Result<Prepared<'a>> {
        let Network { shape, parameters } = &self.network;
        let data = TensorData::new(parameters.clone(), [1, parameters.len()]);
        let mlp = backend.guard(|| Mlp::new(shape, &Tensor::from_data(data, &backend.device)))?;
        Ok(Prepared { classifier: self, backend, mlp })
    }
}

impl Prepared<'_> {
    /// `[rows, classes]`.
    pub fn logits(&self, inputs: &Inputs, rows: &[u32]) -> Result<Vec<f32>> {
        let pieces = rows.par_chunks(self.rows_at_once());
        let logits = pieces.map(|rows| self.logits_of_scaled(inputs.scaled(rows, &self.classifier.scaling)));
        Ok(logits.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Few enough on a CPU that a layer's values stay in cache.
    pub fn rows_at_once(&self) -> usize {
        let widest = self.classifier.network.shape.0.iter().copied().max().unwrap_or(1);
        ((if self.backend.is_gpu() { 1 << 22 } else { 1 << 15 }) / widest).max(64)
    }

    pub fn logits_of_scaled(&self, scaled: Vec<f32>) -> Result<Vec<f32>> {
        let outputs = self.forward(scaled, |values| values)?;
        Ok(self.classifier.class_shapes.as_ref().map(|shapes| shapes.logits(&outputs)).unwrap_or(outputs))
    }

    /// The network's outputs for scaled rows `[rows, inputs]`, showing each hidden layer to `hidden`.
    pub fn forward(&self, scaled: Vec<f32>, hidden: impl FnMut(Tensor<3>) -> Tensor<3>) -> Result<Vec<f32>> {
        let width = self.classifier.network.shape.inputs();
        let dims = [1, scaled.len() / width, width];
        let inputs = TensorData::new(scaled, dims);
        self.backend.guard(|| to_floats(self.mlp.forward_with(Tensor::from_data(inputs, &self.backend.device), hidden)))
    }
}

/// Turns each row of logits into probabilities.
pub(crate) fn softmax(mut values: Vec<f32>, classes: usize) -> Vec<f32> {
    for row in values.chunks_mut(classes) {
        let largest = row.iter().copied().fold(f32::MIN, f32::max);
        row.iter_mut().for_each(|value| *value = (*value - largest).exp());
        let total: f32 = row.iter().sum();
        row.iter_mut().for_each(|value| *value /= total);
    }
    values
}

/// The position of the largest value; of equals, the first.
pub(crate) fn argmax<T: PartialOrd>(values: &[T]) -> usize {
    (1..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}

/// How probabilities become a class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "rule")]
pub(crate) enum Decision {
    #[default]
    Likeliest,
    /// For two classes.
    Threshold { positive: usize, threshold: f64 },
}

impl Decision {
    pub fn class(self, probabilities: &[f32]) -> usize {
        match self {
            Self::Likeliest => argmax(probabilities),
            Self::Threshold { positive, threshold } if f64::from(probabilities[positive]) >= threshold => positive,
            Self::Threshold { positive, .. } => 1 - positive,
        }
    }

    pub fn positive(self) -> Option<usize> {
        match self {
            Self::Likeliest => None,
            Self::Threshold { positive, .. } => Some(positive),
        }
    }
}
