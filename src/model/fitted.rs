//! A fitted model with all that it needs to read a raw table.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Equation, Extent, Member, Pipeline, SeenRows};
use crate::config::{DataConfig, Task};
use crate::dataset::{FeatureKind, Schema};
use crate::task::{Band, Decision};
use crate::{Error, Result};

/// A fitted model, with the columns, encoding and classes that let it predict from a raw table.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) schema: Schema,
    pub(crate) pipeline: Pipeline,
    pub(crate) decision: Decision,
    /// For numbers, if enough rows were held out.
    pub(crate) band: Option<Band>,
    /// For a network, from which more training can start. `None` if it is not known.
    pub(crate) seen: Option<SeenRows>,
    /// Whether rounding the training table to f32 would change no input by a noticeable amount.
    pub(crate) fits_f32: bool,
    /// For each feature that is a number, its values in training. Empty in format 1.
    pub(crate) extents: Vec<Option<Extent>>,
    /// The settings that the training file was read with.
    pub(crate) reading: DataConfig,
    /// The column whose values were the training table's independent units.
    pub(crate) groups: Option<String>,
    pub(crate) equation: Option<Equation>,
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

impl Model {
    /// Whether it predicts classes or numbers.
    pub fn task(&self) -> Task {
        self.schema.task
    }

    /// Whether its predictions of numbers come with intervals.
    pub fn has_intervals(&self) -> bool {
        self.band.is_some()
    }

    /// The classes, in the order of the probabilities; none for numbers.
    pub fn classes(&self) -> &[String] {
        &self.schema.labels.classes
    }

    /// The columns that the model reads.
    pub fn features(&self) -> Vec<&str> {
        self.schema.feature_columns()
    }

    /// The model's inputs in order: numbers, missing-value indicators, and `column=level` for categories.
    pub fn inputs(&self) -> Vec<String> {
        self.schema.input_names()
    }

    /// The widths of the hidden layers, of the weightiest network if there are several; none for a linear model.
    pub fn hidden(&self) -> &[usize] {
        self.networks().next().map_or(&[], |member| member.network.shape.hidden())
    }

    /// The members that have hidden layers.
    pub(crate) fn networks(&self) -> impl Iterator<Item = &Member> {
        self.pipeline.body.members.iter().filter(|member| !member.network.shape.hidden().is_empty())
    }

    /// For two classes: the positive one, and the probability from which it is predicted.
    pub fn threshold(&self) -> Option<(&str, f64)> {
        let Decision::Threshold { positive, threshold } = self.decision else { return None };
        Some((&self.classes()[positive], threshold))
    }

    /// The training table's linear model, to quote. It is a separate fit, whatever this model is. `None` if the
    /// model was not compared with baselines, or is of format 1.
    pub fn equation(&self) -> Option<&Equation> {
        self.equation.as_ref()
    }

    /// All but the weights, as `trainer inspect --json` prints it.
    pub fn describe(&self) -> serde_json::Value {
        let (positive, threshold) = self.threshold().unzip();
        let member = |member: &Member| serde_json::json!({ "layers": member.network.shape.0, "weight": member.weight });
        let members: Vec<_> = self.pipeline.body.members.iter().map(member).collect();
        serde_json::json!({
            "name": self.provenance.name,
            "hidden": self.hidden(),
            "layers": self.pipeline.body.main().network.shape.0,
            "members": members,
            "parameters": self.parameters(),
            "task": self.task(),
            "intervals": self.has_intervals(),
            "target": self.schema.target,
            "classes": self.classes(),
            "positive": positive,
            "threshold": threshold,
            "features": self.features(),
            "columns": self.schema.features.iter().filter(|feature| !feature.is_level_effect()).collect::<Vec<_>>(),
            "inputs": self.inputs(),
            "groups": self.groups,
            "coefficients": self.equation().map(|equation| &equation.coefficients),
            "equation": self.equation().map(|equation| &equation.fit),
            "provenance": self.provenance,
        })
    }

    /// How the model was made.
    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// The number of weights and biases or, for a linear model of a number or two classes, of free coefficients.
    pub fn parameters(&self) -> usize {
        linear_parameters(&self.pipeline, &self.schema).unwrap_or_else(|| self.pipeline.body.parameters())
    }

    /// Refuses work that needs the model to be piecewise linear, if it is not.
    pub(crate) fn piecewise_linear(&self, job: &str) -> Result<()> {
        match self.pipeline.body.class_shapes {
            None => Ok(()),
            Some(_) => Err(Error::Model(format!(
                "per-class CCA has curved boundaries, so it cannot be {job}; use a network or cca.rule = \"pooled\""
            ))),
        }
    }
}

/// The inputs less each category's reference level, and an intercept. `None` unless the pipeline is one linear equation.
pub(crate) fn linear_parameters(pipeline: &Pipeline, schema: &Schema) -> Option<usize> {
    let body = &pipeline.body;
    let is_linear = body.is_plain() && body.main().network.shape.hidden().is_empty() && body.class_shapes.is_none();
    let categories = schema.features.iter().filter(|feature| matches!(feature.kind, FeatureKind::Category { .. }));
    (is_linear && body.outputs() <= 2).then(|| pipeline.width().saturating_sub(categories.count()) + 1)
}
