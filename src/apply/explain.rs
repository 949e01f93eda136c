//! Each row's exact local linear model, as columns.

use std::path::Path;

use polars::prelude::DataFrame;

use super::predictor::{Chunk, Job};
use super::{Predictor, Rows, Written};
use crate::config::Task;
use crate::geometry::LocalModels;
use crate::table::{OutputColumn, Text};
use crate::task::{argmax, softmax};
use crate::wording::{listed, quoted};
use crate::{Argument, Error, Model, Result};

impl<'a> Predictor<'a> {
    /// A frame with `prediction`, `class`, `against`, `log_odds`, `intercept` and `w_<input>` for each input.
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

    fn explanation(&self, [class, against]: [Option<&str>; 2]) -> Result<Job<'a>> {
        let model = self.model;
        model.piecewise_linear("explained")?;
        let wanted = Wanted::new(model, class, against)?;
        let weights = model.inputs().into_iter().map(|input| format!("w_{input}"));
        let names = |first: &[&str]| first.iter().map(ToString::to_string).chain(weights).collect();
        Ok(match model.task() {
            Task::Classification => Job {
                names: names(&["prediction", "class", "against", "log_odds", "intercept"]),
                compute: Box::new(move |chunk| explain_classes(model, wanted, chunk)),
                note: None,
            },
            Task::Regression => Job {
                names: names(&["prediction", "intercept"]),
                compute: Box::new(move |chunk| Ok(local_columns(model, chunk, |_, _| 1.0))),
                note: None,
            },
        })
    }
}

/// The classes that the caller names. Each row decides what is left open.
#[derive(Clone, Copy)]
struct Wanted {
    class: Option<usize>,
    against: Option<usize>,
}

#[derive(Clone, Copy)]
struct Contrast {
    class: usize,
    against: usize,
}

impl Wanted {
    fn new(model: &Model, class: Option<&str>, against: Option<&str>) -> Result<Self> {
        let find = |argument: Argument, name: &str| {
            let problem = || match model.task() {
                Task::Regression => "the model predicts a number, and has no classes".into(),
                Task::Classification => {
                    format!("there is no class {}; the classes are {}", quoted(name), listed(model.classes()))
                }
            };
            model.schema.labels.find(name).ok_or_else(|| Error::setting(argument, problem()))
        };
        let class = class.map(|name| find(Argument::Class, name)).transpose()?;
        let against = against.map(|name| find(Argument::Against, name)).transpose()?;
        if class.is_some() && class == against {
            return Err(Error::setting(Argument::Against, "must differ from the class that is explained"));
        }
        Ok(Self { class: class.or(model.decision.positive().filter(|_| against.is_none())), against })
    }

    fn at(self, logits: &[f32]) -> Contrast {
        let best_but = |barred: Option<usize>| {
            argmax(&logits.iter().enumerate().map(|(class, logit)| (Some(class) != barred, logit)).collect::<Vec<_>>())
        };
        let class = self.class.unwrap_or_else(|| best_but(self.against));
        Contrast { class, against: self.against.unwrap_or_else(|| best_but(Some(class))) }
    }
}

fn explain_classes(model: &Model, wanted: Wanted, chunk: &Chunk) -> Result<Vec<OutputColumn>> {
    let classes = model.classes();
    let logits = chunk.prepared.outputs(chunk.inputs, &chunk.inputs.all_rows())?;
    let contrasts: Vec<Contrast> = logits.chunks(classes.len()).map(|logits| wanted.at(logits)).collect();
    let probabilities = softmax(logits, classes.len());
    let named = |codes: Vec<u32>| OutputColumn::Text(Text { codes, spellings: classes.to_vec() });
    let mut columns = vec![
        named(probabilities.chunks(classes.len()).map(|row| model.decision.class(row) as u32).collect()),
        named(contrasts.iter().map(|contrast| contrast.class as u32).collect()),
        named(contrasts.iter().map(|contrast| contrast.against as u32).collect()),
    ];
    let factor = |row: usize, output: usize| {
        f64::from(output == contrasts[row].class) - f64::from(output == contrasts[row].against)
    };
    columns.extend(local_columns(model, chunk, factor));
    Ok(columns)
}

/// The value, the intercept and each input's weight, of the sum of the outputs times `factor(row, output)`.
fn local_columns(model: &Model, chunk: &Chunk, factor: impl Fn(usize, usize) -> f64) -> Vec<OutputColumn> {
    let host = chunk.backend.host();
    let models = LocalModels::new(&model.pipeline, &host.device);
    let rows = chunk.inputs.all_rows();
    let width = chunk.inputs.width();
    let outputs = model.pipeline.body.outputs();
    let mut values = Vec::new();
    let mut intercepts = Vec::new();
    let mut weights = vec![Vec::with_capacity(rows.len()); width];
    for rows in rows.chunks(chunk.prepared.rows_at_once()) {
        let factor = &factor;
        let factors = rows.iter().flat_map(|&row| (0..outputs).map(move |output| factor(row as usize, output)));
        let local = models.at(chunk.inputs.scaled(rows, &model.pipeline.encoder), factors.collect());
        values.extend(local.values);
        intercepts.extend(local.intercepts);
        for (input, column) in weights.iter_mut().enumerate() {
            column.extend(local.weights[input..].iter().step_by(width));
        }
    }
    [values, intercepts].into_iter().chain(weights).map(OutputColumn::F64).collect()
}
