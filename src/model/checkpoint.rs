//! A fitted model with all that it needs to read a raw table, and its file. `docs/formats.md` gives the layout.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::sealed::{Bundle, Sealed};
use super::{ClassShapes, Classifier, Decision, Network, Shape};
use crate::config::DataConfig;
use crate::dataset::{Scaling, Schema};
use crate::{Error, Result, files};

/// A fitted classifier, with the columns, encoding and classes that let it predict from a raw table.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) schema: Schema,
    pub(crate) classifier: Classifier,
    pub(crate) decision: Decision,
    /// The settings that the training file was read with.
    pub(crate) reading: DataConfig,
    pub(crate) provenance: Provenance,
}

/// How a model was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Provenance {
    /// The candidate's name, such as `32-32` or `logistic`.
    pub name: String,
    /// The release that trained it.
    pub version: String,
    /// The backend that trained it.
    pub backend: String,
    /// The number of rows that it was fitted on.
    pub rows: usize,
    /// A fingerprint of those rows, in any order.
    pub rows_hash: String,
    /// The experiment's seed.
    pub seed: u64,
    /// The settings of its fit.
    pub settings: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
struct Metadata {
    /// From the inputs to the outputs.
    layer_sizes: Vec<usize>,
    per_class: bool,
    schema: Schema,
    decision: Decision,
    reading: DataConfig,
    provenance: Provenance,
}

fn transposed(values: &[f32], columns: usize) -> Vec<f32> {
    (0..columns).flat_map(|column| values[column..].iter().step_by(columns).copied()).collect()
}

impl Model {
    /// The classes, in the order of the probabilities.
    pub fn classes(&self) -> &[String] {
        &self.schema.labels.classes
    }

    /// The columns that the model reads.
    pub fn features(&self) -> Vec<&str> {
        self.schema.features.iter().map(|feature| feature.name.as_str()).collect()
    }

    /// The model's inputs in order: numbers, missing-value indicators, and `column=level` for categories.
    pub fn inputs(&self) -> Vec<String> {
        self.schema.input_names()
    }

    /// The widths of the hidden layers; none for a linear model.
    pub fn hidden(&self) -> &[usize] {
        self.classifier.network.shape.hidden()
    }

    /// How the model was made.
    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// Writes the checkpoint. The file appears whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let Classifier { scaling, network, class_shapes } = &self.classifier;
        let mut tensors = Bundle::default();
        tensors.add_list("input.fill", &scaling.fill);
        tensors.add_list("input.shift", &scaling.shift);
        tensors.add_list("input.scale", &scaling.scale);
        for (index, layer) in network.shape.layers().enumerate() {
            // Stored as PyTorch keeps them.
            let weights = transposed(&network.parameters[layer.weights.clone()], layer.outputs);
            tensors.add(&format!("layers.{index}.weight"), &[layer.outputs, layer.inputs], &weights);
            tensors.add_list(&format!("layers.{index}.bias"), network.biases(&layer));
        }
        if let Some(ClassShapes { classes, means, covariances }) = class_shapes {
            let variates = network.shape.outputs();
            tensors.add("classes.mean", &[*classes, variates], means);
            tensors.add("classes.covariance", &[*classes, variates, variates], covariances);
        }
        let metadata = Metadata {
            layer_sizes: network.shape.0.clone(),
            per_class: class_shapes.is_some(),
            schema: self.schema.clone(),
            decision: self.decision,
            reading: self.reading.clone(),
            provenance: self.provenance.clone(),
        };
        files::write(path.as_ref(), tensors.seal(&metadata))
    }

    /// Reads a checkpoint, refusing one that is damaged or of a newer format.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (metadata, file) = Sealed::open::<Metadata>(path)?;
        let Metadata { layer_sizes, per_class, schema, decision, reading, provenance } = metadata;
        let (inputs, classes) = (schema.input_names().len(), schema.labels.classes.len());
        let consistent = layer_sizes.len() >= 2
            && layer_sizes.iter().all(|size| (1..=crate::limits::INPUTS).contains(size))
            && layer_sizes[0] == inputs
            && classes >= 2
            && (per_class || layer_sizes.last() == Some(&classes))
            && decision.positive().is_none_or(|positive| classes == 2 && positive < 2);
        if !consistent {
            return Err(Error::stored(path, "its layers do not fit its columns and classes"));
        }
        let shape = Shape(layer_sizes);
        let mut parameters = Vec::new();
        for (index, layer) in shape.layers().enumerate() {
            let weights = file.tensor(&format!("layers.{index}.weight"), &[layer.outputs, layer.inputs])?;
            parameters.extend(transposed(&weights, layer.inputs));
            parameters.extend(file.tensor::<f32>(&format!("layers.{index}.bias"), &[layer.outputs])?);
        }
        let per_input = |name| file.tensor(name, &[inputs]);
        let scaling = Scaling { fill: per_input("input.fill")?, shift: per_input("input.shift")?, scale: per_input("input.scale")? };
        let variates = shape.outputs();
        let class_shapes = per_class.then(|| {
            let means = file.tensor("classes.mean", &[classes, variates])?;
            Ok(ClassShapes { classes, means, covariances: file.tensor("classes.covariance", &[classes, variates, variates])? })
        });
        let classifier = Classifier { scaling, network: Network { shape, parameters }, class_shapes: class_shapes.transpose()? };
        Ok(Self { schema, classifier, decision, reading, provenance })
    }

    /// The network, for work that needs the model to be piecewise linear.
    pub(crate) fn piecewise_linear(&self, job: &str) -> Result<&Network> {
        match self.classifier.class_shapes {
            None => Ok(&self.classifier.network),
            Some(_) => Err(Error::Model(format!(
                "per-class CCA has curved boundaries, so it cannot be {job}; use a network or cca.rule = \"pooled\""
            ))),
        }
    }
}
