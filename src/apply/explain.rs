//! Each row's exact local linear model, as columns.

use std::path::Path;

use polars::prelude::DataFrame;

use super::predictor::Job;
use super::{Predictor, Rows, Written};
use crate::dataset::Inputs;
use crate::geometry::LocalModels;
use crate::model::{Prepared, argmax, softmax};
use crate::table::{OutputColumn, Text};
use crate::wording::{listed, quoted};
use crate::{Backend, Error, Result};

impl<'a> Predictor<'a> {
    /// A frame with `prediction`, `class`, `against`, `log_odds`, `intercept` and `w_<input>` for each input.
    ///
    /// Of two classes the positive one is explained; otherwise the predicted class against the runner-up. `pair` names
    /// the class and its rival instead, or either of them.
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
        let network = model.piecewise_linear("explained")?;
let scaling = &model.classifier.scaling;
let classes = model.classes();
        let find = |key: &str, name: &str| {
            model.schema.labels.find(name).ok_or_else(|| {
                Error::setting(key, format!("there is no class {}; the classes are {}", quoted(name), listed(classes)))
            })
        };
        let class = class.map(|name| find("--class", name)).transpose()?;
let against = against.map(|name| find("--against", name)).transpose()?;
        if class.is_some() && class == against {
            return Err(Error::setting("--against", "must differ from --class"));
        }
        let class = class.or(model.decision.positive().filter(|_| against.is_none()));

        let compute = move |inputs: &Inputs, prepared: &Prepared, backend: &Backend| {
            let rows = inputs.all_rows();
let host = backend.host();
            let logits = prepared.logits(inputs, &rows)?;
            let pair = |logits: &[f32]| {
                let best_but = |barred: Option<usize>| {
                    argmax(
                        &logits
                            .iter()
                            .enumerate()
                            .map(|(each, logit)| (Some(each) != barred, logit))
                            .collect::<Vec<_>>(),
                    )
                };
                let class = class.unwrap_or_else(|| best_but(against));
                [class, against.unwrap_or_else(|| best_but(Some(class)))]
            };
            let pairs: Vec<[usize; 2]> = logits.chunks(classes.len()).map(pair).collect();
            let named = |codes: Vec<u32>| OutputColumn::Text(Text { codes, spellings: classes.to_vec() });
            let predicted = softmax(logits, classes.len())
                .chunks(classes.len())
                .map(|row| model.decision.class(row) as u32)
                .collect();
            let [explained, rivals] = [0, 1].map(|side| pairs.iter().map(|pair| pair[side] as u32).collect());

            let models = LocalModels::new(network, scaling, &host.device);
let width = inputs.width();
            let mut figures = vec![Vec::with_capacity(rows.len()); 2 + width];
let at_once = prepared.rows_at_once();
            for (rows, pairs) in rows.chunks(at_once).zip(pairs.chunks(at_once)) {
                let local = models.at(inputs.scaled(rows, scaling), pairs);
                figures[0].extend(local.log_odds);
                figures[1].extend(local.intercepts);
                figures[2..]
                    .iter_mut()
                    .enumerate()
                    .for_each(|(input, column)| column.extend(local.weights[input..].iter().step_by(width)));
            }
            Ok([predicted, explained, rivals]
                .map(named)
                .into_iter()
                .chain(figures.into_iter().map(OutputColumn::F64))
                .collect())
        };
        let names = ["prediction", "class", "against", "log_odds", "intercept"].map(String::from).into_iter();
        Ok(Job {
            names: names.chain(model.inputs().iter().map(|input| format!("w_{input}"))).collect(),
            compute: Box::new(compute),
        })
    }
}
