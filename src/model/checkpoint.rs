//! A fitted model with all that it needs to read a raw table, and its file. `docs/formats.md` gives the layout.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::sealed::{Bundle, Sealed};
use super::{Classifier, Decision, Network, Outline};
use crate::config::DataConfig;
use crate::dataset::Schema;
use crate::{Error, Result, files};

/// A fitted classifier, with the columns, encoding and classes that let it predict from a raw table.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) schema: Schema,
    pub(crate) classifier: Classifier,
    pub(crate) decision: Decision,
    /// Whether rounding the training table to f32 would change no input by a noticeable amount.
    pub(crate) fits_f32: bool,
    /// The settings that the training file was read with.
    pub(crate) reading: DataConfig,
    pub(crate) provenance: Provenance,
    /// No output may replace this file.
    pub(crate) loaded_from: Option<PathBuf>,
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
    #[serde(flatten)]
    outline: Outline,
    schema: Schema,
    decision: Decision,
    fits_f32: bool,
    reading: DataConfig,
    provenance: Provenance,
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

    /// For two classes: the positive one, and the probability from which it is predicted.
    pub fn threshold(&self) -> Option<(&str, f64)> {
        let Decision::Threshold { positive, threshold } = self.decision else { return None };
        Some((&self.classes()[positive], threshold))
    }

    /// All but the weights, as `trainer inspect --json` prints it.
    pub fn describe(&self) -> serde_json::Value {
        let (positive, threshold) = self.threshold().unzip();
        serde_json::json!({
            "name": self.provenance.name,
            "hidden": self.hidden(),
            "layers": self.classifier.network.shape.0,
            "parameters": self.parameters(),
            "target": self.schema.target,
            "classes": self.classes(),
            "positive": positive,
            "threshold": threshold,
            "features": self.features(),
            "columns": self.schema.features,
            "inputs": self.inputs(),
            "provenance": self.provenance,
        })
    }

    /// How the model was made.
    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// The number of weights and biases.
    pub fn parameters(&self) -> usize {
        self.classifier.network.parameters.len()
    }

    /// Writes the checkpoint. The file appears whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::write(path.as_ref(), self.to_bytes())
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut tensors = Bundle::default();
        let Self { schema, classifier, decision, fits_f32, reading, provenance, loaded_from: _ } = self.clone();
        let outline = classifier.store(&mut tensors, "");
        tensors.seal(&Metadata { outline, schema, decision, fits_f32, reading, provenance })
    }

    /// Reads a checkpoint, refusing one that is damaged or of a newer format.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (Metadata { outline, schema, decision, fits_f32, reading, provenance }, file) = Sealed::open(path)?;
        let classifier = Classifier::restore(&file, "", outline)?;
        let classes = schema.labels.classes.len();
        let consistent = classifier.network.shape.inputs() == schema.input_names().len()
            && classifier.classes() == classes
            && decision.positive().is_none_or(|positive| classes == 2 && positive < 2);
        if !consistent {
            return Err(Error::stored(path, "its layers do not fit its columns and classes"));
        }
        Ok(Self { schema, classifier, decision, fits_f32, reading, provenance, loaded_from: Some(path.into()) })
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
