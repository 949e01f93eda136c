//! Each row's exact local linear model, as columns.

use std::path::Path;

use polars::prelude::DataFrame;

use super::contrasts::{Contrasts, Question};
use super::predictor::{Chunk, Job};
use super::{Predictor, Rows, Written};
use crate::dataset::{Encoded, Feature};
use crate::geometry::{Contrast, LocalModels};
use crate::table::OutputColumn;
use crate::{Model, Result};

impl<'a> Predictor<'a> {
    /// A frame with `prediction`, `class`, `against`, `log_odds`, `intercept` and `w_<input>` for each input.
    /// A level effect is not in the table, so its value follows as `value_<input>`.
    ///
    /// Of two classes the positive one is explained; otherwise the predicted class against the runner-up. `pair` names
    /// the class and its rival instead, or either of them. For numbers the frame has `prediction`, `intercept` and the
    /// weights, and `pair` must name nothing.
    pub fn explain<'r>(&self, rows: impl Into<Rows<'r>>, pair: [Option<&str>; 2]) -> Result<(DataFrame, Written)> {
        self.collect(rows.into(), self.explanation(pair)?)
    }

    /// The same as CSV or Parquet, by the file's extension, or as CSV on standard output.
    pub fn write_explanations<'r>(
        &self,
        rows: impl Into<Rows<'r>>,
        pair: [Option<&str>; 2],
        output: Option<&Path>,
    ) -> Result<Written> {
        self.write(rows.into(), self.explanation(pair)?, output)
    }

    fn explanation(&self, pair: [Option<&str>; 2]) -> Result<Job<'a>> {
        let model = self.model;
        let question = Question::new(self, pair)?;
        let level_effects = model.schema.features.iter().filter(|feature| feature.is_level_effect());
        let mut names = question.names();
        names.push("intercept".into());
        names.extend(model.inputs().into_iter().map(|input| format!("w_{input}")));
        names.extend(level_effects.flat_map(Feature::input_names).map(|input| format!("value_{input}")));
        let compute = move |chunk: &Chunk| {
            let Contrasts { by_row, mut columns } = question.contrasts(chunk)?;
            columns.extend(local_columns(model, chunk, &by_row));
            columns.extend(model.schema.features.iter().zip(&chunk.inputs.columns).filter_map(level_effect_column));
            Ok(columns)
        };
        Ok(Job { names, compute: Box::new(compute), note: None })
    }
}

fn level_effect_column((feature, column): (&Feature, &Encoded)) -> Option<OutputColumn> {
    let Encoded::Numbers { values, .. } = column else { return None };
    feature.is_level_effect().then(|| OutputColumn::F64(values.clone()))
}

/// The value, the intercept and each input's weight.
fn local_columns(model: &Model, chunk: &Chunk, contrasts: &[Contrast]) -> Vec<OutputColumn> {
    let host = chunk.backend.host();
    let models = LocalModels::new(&model.pipeline, &host.device);
    let rows = chunk.inputs.all_rows();
    let width = chunk.inputs.width();
    let outputs = model.pipeline.body.outputs();
    let mut values = Vec::new();
    let mut intercepts = Vec::new();
    let mut weights = vec![Vec::with_capacity(rows.len()); width];
    for rows in rows.chunks(chunk.prepared.rows_at_once()) {
        let factors =
            rows.iter().flat_map(|&row| (0..outputs).map(move |output| contrasts[row as usize].factor(output)));
        let local = models.at(chunk.inputs.scaled(rows, &model.pipeline.encoder), factors.collect());
        values.extend(local.values);
        intercepts.extend(local.intercepts);
        for (input, column) in weights.iter_mut().enumerate() {
            column.extend(local.weights[input..].iter().step_by(width));
        }
    }
    [values, intercepts].into_iter().chain(weights).map(OutputColumn::F64).collect()
}
