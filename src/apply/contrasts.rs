//! What is explained at each row: a number, or the log-odds of one class against another.

use super::Predictor;
use super::predictor::Chunk;
use crate::config::Task;
use crate::geometry::Contrast;
use crate::table::{OutputColumn, Text};
use crate::task::{Decision, argmax, softmax};
use crate::wording::{listed, quoted};
use crate::{Argument, Error, Model, Result};

/// The classes that the caller names. Each row decides what is left open.
#[derive(Clone, Copy)]
pub(super) struct Question<'a> {
    model: &'a Model,
    decision: Decision,
    class: Option<usize>,
    against: Option<usize>,
}

/// What a chunk's rows make of a question.
pub(super) struct Contrasts {
    pub by_row: Vec<Contrast>,
    /// All of [`Question::names`] but the last.
    pub columns: Vec<OutputColumn>,
}

impl<'a> Question<'a> {
    pub fn new(predictor: &Predictor<'a>, [class, against]: [Option<&str>; 2]) -> Result<Self> {
        let Predictor { model, decision, .. } = *predictor;
        model.piecewise_linear("explained")?;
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
        Ok(Self { model, decision, class: class.or(decision.positive().filter(|_| against.is_none())), against })
    }

    /// The columns that an explanation begins with. The last is the explained value.
    pub fn names(self) -> Vec<String> {
        let names: &[&str] = match self.model.task() {
            Task::Classification => &["prediction", "class", "against", "log_odds"],
            Task::Regression => &["prediction"],
        };
        names.iter().map(ToString::to_string).collect()
    }

    pub fn contrasts(self, chunk: &Chunk) -> Result<Contrasts> {
        if self.model.task() == Task::Regression {
            return Ok(Contrasts { by_row: vec![Contrast::NUMBER; chunk.inputs.rows()], columns: Vec::new() });
        }
        let classes = self.model.classes();
        let logits = chunk.prepared.outputs(chunk.inputs, &chunk.inputs.all_rows())?;
        let by_row: Vec<Contrast> = logits.chunks(classes.len()).map(|logits| self.at(logits)).collect();
        let probabilities = softmax(logits, classes.len());
        let named = |codes: Vec<u32>| OutputColumn::Text(Text { codes, spellings: classes.to_vec() });
        let columns = vec![
            named(probabilities.chunks(classes.len()).map(|row| self.decision.class(row) as u32).collect()),
            named(by_row.iter().map(|contrast| contrast.output as u32).collect()),
            named(by_row.iter().filter_map(|contrast| contrast.rival).map(|rival| rival as u32).collect()),
        ];
        Ok(Contrasts { by_row, columns })
    }

    fn at(self, logits: &[f32]) -> Contrast {
        let best_but = |barred: Option<usize>| {
            argmax(&logits.iter().enumerate().map(|(class, logit)| (Some(class) != barred, logit)).collect::<Vec<_>>())
        };
        let class = self.class.unwrap_or_else(|| best_but(self.against));
        Contrast { output: class, rival: Some(self.against.unwrap_or_else(|| best_but(Some(class)))) }
    }
}
