//! A pipeline as named tensors, for checkpoints and for the records of runs.

use serde::{Deserialize, Serialize};

use super::sealed::{Bundle, Sealed};
use super::{Body, ClassShapes, Network, Pipeline, Shape};
use crate::dataset::Scaling;
use crate::task::Head;
use crate::{Result, limits};

/// All of a pipeline but its tensors.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outline {
    /// The body's outputs are the mean of its members'.
    members: Vec<Member>,
    head: Head,
}

/// A field that is not known here would change what the member computes, so it is refused.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Member {
    /// From the inputs to the outputs.
    layer_sizes: Vec<usize>,
    /// For per-class CCA, the number of classes.
    per_class: Option<usize>,
}

fn transposed(values: &[f32], columns: usize) -> Vec<f32> {
    (0..columns).flat_map(|column| values[column..].iter().step_by(columns).copied()).collect()
}

impl Pipeline {
    pub fn store(&self, tensors: &mut Bundle, prefix: &str) -> Outline {
        let Scaling { fill, shift, scale } = &self.encoder;
        for (name, values) in [("fill", fill), ("shift", shift), ("scale", scale)] {
            tensors.add_list(&format!("{prefix}input.{name}"), values);
        }
        let network = self.body.network();
        for (index, layer) in network.shape.layers().enumerate() {
            // Stored as PyTorch keeps them.
            let weights = transposed(&network.parameters[layer.weights.clone()], layer.outputs);
            tensors.add(&format!("{prefix}layers.{index}.weight"), &[layer.outputs, layer.inputs], &weights);
            tensors.add_list(&format!("{prefix}layers.{index}.bias"), network.biases(&layer));
        }
        let mut member = Member { layer_sizes: network.shape.0.clone(), per_class: None };
        if let Body::PerClass { shapes: ClassShapes { classes, means, covariances }, .. } = &self.body {
            let variates = network.shape.outputs();
            tensors.add(&format!("{prefix}classes.mean"), &[*classes, variates], means);
            tensors.add(&format!("{prefix}classes.covariance"), &[*classes, variates, variates], covariances);
            member.per_class = Some(*classes);
        }
        Outline { members: vec![member], head: self.head }
    }

    pub fn restore(file: &Sealed, prefix: &str, outline: Outline) -> Result<Self> {
        let Ok([Member { layer_sizes, per_class }]) = <[Member; 1]>::try_from(outline.members) else {
            return Err(file.fault("it does not have exactly one member, as this release needs; upgrade trainer"));
        };
        let is_possible = |size: &usize| (1..=limits::INPUTS).contains(size);
        if layer_sizes.len() < 2 || !layer_sizes.iter().chain(&per_class).all(is_possible) {
            return Err(file.fault("its layer sizes are impossible"));
        }
        let network = restore_network(file, prefix, Shape(layer_sizes))?;
        let per_input = |name| file.finite_tensor(&format!("{prefix}input.{name}"), &[network.shape.inputs()]);
        let encoder = Scaling { fill: per_input("fill")?, shift: per_input("shift")?, scale: per_input("scale")? };
        let body = match per_class {
            None => Body::Network(network),
            Some(classes) => {
                let variates = network.shape.outputs();
                let means = file.finite_tensor(&format!("{prefix}classes.mean"), &[classes, variates])?;
                let covariances =
                    file.finite_tensor(&format!("{prefix}classes.covariance"), &[classes, variates, variates])?;
                Body::PerClass { variates: network, shapes: ClassShapes { classes, means, covariances } }
            }
        };
        Ok(Self { encoder, body, head: outline.head })
    }
}

fn restore_network(file: &Sealed, prefix: &str, shape: Shape) -> Result<Network> {
    let mut parameters = Vec::new();
    for (index, layer) in shape.layers().enumerate() {
        let weights = file.finite_tensor(&format!("{prefix}layers.{index}.weight"), &[layer.outputs, layer.inputs])?;
        parameters.extend(transposed(&weights, layer.inputs));
        parameters.extend(file.finite_tensor::<f32>(&format!("{prefix}layers.{index}.bias"), &[layer.outputs])?);
    }
    Ok(Network { shape, parameters })
}
