//! A classifier as named tensors, for checkpoints and for the records of runs.

use serde::{Deserialize, Serialize};

use super::sealed::{Bundle, Sealed};
use super::{ClassShapes, Classifier, Network, Shape};
use crate::dataset::Scaling;
use crate::{Result, limits};

/// What it takes to find a classifier's tensors.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outline {
    /// From the inputs to the outputs.
    layer_sizes: Vec<usize>,
    /// For per-class CCA, the number of classes.
    per_class: Option<usize>,
}

fn transposed(values: &[f32], columns: usize) -> Vec<f32> {
    (0..columns).flat_map(|column| values[column..].iter().step_by(columns).copied()).collect()
}

impl Classifier {
    pub fn store(&self, tensors: &mut Bundle, prefix: &str) -> Outline {
        let Self { scaling, network, class_shapes } = self;
        for (name, values) in [("fill", &scaling.fill), ("shift", &scaling.shift), ("scale", &scaling.scale)] {
            tensors.add_list(&format!("{prefix}input.{name}"), values);
        }
        for (index, layer) in network.shape.layers().enumerate() {
            // Stored as PyTorch keeps them.
            let weights = transposed(&network.parameters[layer.weights.clone()], layer.outputs);
            tensors.add(&format!("{prefix}layers.{index}.weight"), &[layer.outputs, layer.inputs], &weights);
            tensors.add_list(&format!("{prefix}layers.{index}.bias"), network.biases(&layer));
        }
        if let Some(ClassShapes { classes, means, covariances }) = class_shapes {
            let variates = network.shape.outputs();
            tensors.add(&format!("{prefix}classes.mean"), &[*classes, variates], means);
            tensors.add(&format!("{prefix}classes.covariance"), &[*classes, variates, variates], covariances);
        }
        Outline { layer_sizes: network.shape.0.clone(), per_class: class_shapes.as_ref().map(|shapes| shapes.classes) }
    }

    pub fn restore(file: &Sealed, prefix: &str, Outline { layer_sizes, per_class }: Outline) -> Result<Self> {
        if layer_sizes.len() < 2
            || !layer_sizes.iter().chain(&per_class).all(|size| (1..=limits::INPUTS).contains(size))
        {
            return Err(file.fault("its layer sizes are impossible"));
        }
        let shape = Shape(layer_sizes);
let mut parameters = Vec::new();
        for (index, layer) in shape.layers().enumerate() {
            let weights = file.tensor(&format!("{prefix}layers.{index}.weight"), &[layer.outputs, layer.inputs])?;
            parameters.extend(transposed(&weights, layer.inputs));
            parameters.extend(file.tensor::<f32>(&format!("{prefix}layers.{index}.bias"), &[layer.outputs])?);
        }
        let per_input = |name| file.tensor(&format!("{prefix}input.{name}"), &[shape.inputs()]);
        let scaling = Scaling { fill: per_input("fill")?, shift: per_input("shift")?, scale: per_input("scale")? };
        let variates = shape.outputs();
        let class_shapes = per_class.map(|classes| {
            let means = file.tensor(&format!("{prefix}classes.mean"), &[classes, variates])?;
            let covariances = file.tensor(&format!("{prefix}classes.covariance"), &[classes, variates, variates])?;
            Ok(ClassShapes { classes, means, covariances })
        });
        Ok(Self { scaling, network: Network { shape, parameters }, class_shapes: class_shapes.transpose()? })
    }
}
