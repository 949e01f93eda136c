//! Passing a table through a model a chunk at a time, so that memory does not grow with the table.

use std::path::Path;

use polars::prelude::DataFrame;
use rayon::prelude::*;

use super::empty_rows::EmptyRows;
use super::unfamiliar::Unfamiliar;
use crate::config::{ColumnRef, DataConfig, Task};
use crate::dataset::{Binding, Inputs};
use crate::model::Prepared;
use crate::table::{Heading, OutputColumn, Source, Table, TableWriter, Text, Want, to_frame};
use crate::task::{Band, Decision, Predicted};
use crate::wording::quoted;
use crate::{Argument, Backend, BackendChoice, Error, Model, Note, Result};

/// A table to apply a model to.
#[derive(Clone, Copy)]
pub enum Rows<'a> {
    /// A file in any format that training reads.
    File(&'a Path),
    /// A Polars frame.
    Frame(&'a DataFrame),
}

impl<'a> From<&'a DataFrame> for Rows<'a> {
    fn from(frame: &'a DataFrame) -> Self {
        Self::Frame(frame)
    }
}

impl<'a> From<&'a Path> for Rows<'a> {
    fn from(path: &'a Path) -> Self {
        Self::File(path)
    }
}

/// A model with the settings for applying it. Columns are matched by name, and extra ones are ignored.
pub struct Predictor<'a> {
    pub(super) model: &'a Model,
    backend: BackendChoice,
    pub(super) reading: DataConfig,
    /// The model's own, unless another threshold is chosen.
    pub(super) decision: Decision,
    carried: Vec<ColumnRef>,
}

/// What went into an output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Written {
    /// One for each data row.
    pub rows: usize,
    /// The backend that did the work.
    pub backend: Backend,
    /// Cells that were unlike any in training, and lines that were empty.
    pub notes: Vec<Note>,
}

/// Predictions, with what a user should know about them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Predictions {
    /// As [`Model::predict`] gives it.
    pub frame: DataFrame,
    /// Cells that were unlike any in training, and lines that were empty.
    pub notes: Vec<Note>,
}

/// Some rows on their way through a model.
pub(super) struct Chunk<'a> {
    pub table: &'a Table,
    pub binding: &'a Binding,
    pub inputs: &'a Inputs,
    pub prepared: &'a Prepared<'a>,
    pub backend: &'a Backend,
}

/// Gives the output columns for a chunk.
pub(super) type Compute<'a> = dyn Fn(&Chunk) -> Result<Vec<OutputColumn>> + Sync + 'a;

/// The columns of an output, and how to fill them.
pub(super) struct Job<'a> {
    pub names: Vec<String>,
    pub compute: Box<Compute<'a>>,
    pub note: Option<Note>,
}

impl Model {
    /// A frame with `prediction`, then `p_<class>` for each class, or for numbers the `lower` and `upper` ends of a 90%
    /// interval. [`Self::predictor`] has more choices.
    pub fn predict<'r>(&self, rows: impl Into<Rows<'r>>) -> Result<DataFrame> {
        self.predict_with_notes(rows).map(|predictions| predictions.frame)
    }

    /// The same, with notes on cells that were unlike any in training.
    pub fn predict_with_notes<'r>(&self, rows: impl Into<Rows<'r>>) -> Result<Predictions> {
        self.predictor().predict(rows).map(|(frame, written)| Predictions { frame, notes: written.notes })
    }

    /// Starts with the default backend and the usual rules for reading.
    pub fn predictor(&self) -> Predictor<'_> {
        Predictor {
            model: self,
            backend: BackendChoice::Auto,
            reading: DataConfig::default(),
            decision: self.decision,
            carried: Vec::new(),
        }
    }
}

pub(crate) fn prediction_names(classes: &[String]) -> Vec<String> {
    ["prediction".into()].into_iter().chain(classes.iter().map(|class| format!("p_{class}"))).collect()
}

pub(crate) fn prediction_columns(predicted: &Predicted, classes: &[String], decision: Decision) -> Vec<OutputColumn> {
    match predicted {
        Predicted::Numbers(values) => vec![OutputColumn::F64(values.clone())],
        Predicted::Probabilities { values, .. } => {
            let rows = || values.chunks(classes.len());
            let chosen =
                Text { codes: rows().map(|row| decision.class(row) as u32).collect(), spellings: classes.to_vec() };
            let columns = (0..classes.len()).map(|class| OutputColumn::F32(rows().map(|row| row[class]).collect()));
            [OutputColumn::Text(chosen)].into_iter().chain(columns).collect()
        }
    }
}

/// The lower and upper ends, which are empty without a band.
fn interval_columns(predictions: &[f64], band: Option<&Band>) -> [OutputColumn; 2] {
    let interval = |&prediction: &f64| band.map_or([f64::NAN; 2], |band| band.interval(prediction));
    let (lower, upper) = predictions.iter().map(interval).map(<(f64, f64)>::from).unzip();
    [OutputColumn::F64(lower), OutputColumn::F64(upper)]
}

impl<'a> Predictor<'a> {
    /// Chooses the backend.
    #[must_use]
    pub fn backend(self, backend: BackendChoice) -> Self {
        Self { backend, ..self }
    }

    /// Overrides what is worked out from a file, such as its separator, and maps labels for [`Self::evaluate`].
    #[must_use]
    pub fn reading(self, reading: DataConfig) -> Self {
        Self { reading, ..self }
    }

    /// Predicts the positive class of two from this probability up, in place of the model's own threshold.
    pub fn threshold(self, threshold: f64) -> Result<Self> {
        let refuse = |problem: String| Err(Error::setting(Argument::Threshold, problem));
        match (self.decision.positive(), self.model.classes().len()) {
            (None, 0) => refuse("needs two classes, and the model predicts a number".into()),
            (None, classes) => refuse(format!("needs two classes, and the model has {classes}")),
            (Some(positive), _) if threshold > 0.0 && threshold < 1.0 => {
                Ok(Self { decision: Decision::Threshold { positive, threshold }, ..self })
            }
            (Some(_), _) => refuse(format!("must be a probability above 0 and below 1, not {threshold}")),
        }
    }

    /// Copies these columns, as text, to the end of each output row.
    #[must_use]
    pub fn carry(self, columns: impl IntoIterator<Item = impl Into<ColumnRef>>) -> Self {
        Self { carried: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// The frame of [`Model::predict`], and then any carried columns.
    pub fn predict<'r>(&self, rows: impl Into<Rows<'r>>) -> Result<(DataFrame, Written)> {
        self.collect(rows.into(), self.prediction())
    }

    /// The same as CSV or Parquet, by the file's extension, or as CSV on standard output.
    pub fn write_predictions<'r>(&self, rows: impl Into<Rows<'r>>, output: Option<&Path>) -> Result<Written> {
        self.write(rows.into(), self.prediction(), output)
    }

    fn prediction(&self) -> Job<'a> {
        let Self { model, decision, .. } = *self;
        let compute = move |chunk: &Chunk| {
            let predicted = chunk.prepared.predict(chunk.inputs, &chunk.inputs.all_rows())?;
            let mut columns = prediction_columns(&predicted, model.classes(), decision);
            columns.extend(
                predicted.numbers().into_iter().flat_map(|values| interval_columns(values, model.band.as_ref())),
            );
            Ok(columns)
        };
        let mut job = Job { names: prediction_names(model.classes()), compute: Box::new(compute), note: None };
        if model.task() == Task::Regression {
            job.names.extend(["lower".into(), "upper".into()]);
            job.note = (!model.has_intervals()).then_some(Note::NoInterval);
        }
        job
    }

    pub(super) fn open(&self, rows: Rows, with_target: bool) -> Result<(Source, Binding)> {
        self.reading.check()?;
        let Model { schema, reading: trained, .. } = self.model;
        match rows {
            Rows::File(path) => schema.open_table(path, &self.reading, trained, with_target),
            Rows::Frame(frame) => {
                let missing = self.reading.missing.clone().or(trained.missing.clone());
                let source = Source::from_frame(
                    frame,
                    &DataConfig { missing, match_case: schema.labels.match_case, ..self.reading.clone() },
                )?;
                schema.bind(&source.heading, with_target).map(|binding| (source, binding))
            }
        }
    }

    /// Encodes each chunk, works on the chunks in parallel, and hands on what comes of them in order.
    pub(super) fn stream<T: Send>(
        &self,
        source: &Source,
        binding: &Binding,
        work: &(dyn Fn(&Chunk) -> Result<T> + Sync),
        sink: &mut dyn FnMut(Vec<T>) -> Result<()>,
    ) -> Result<Written> {
        let backend = Backend::new(self.backend)?;
        let prepared = self.model.pipeline.on(&backend)?;
        let mut rows = 0;
        let mut empty_rows = EmptyRows::default();
        let mut unfamiliar = Unfamiliar::default();
        source.for_each_chunk(&binding.wants, &mut |mut chunks| {
            chunks.iter_mut().for_each(|chunk| empty_rows.restore(chunk));
            let outcomes = chunks.par_iter().filter(|chunk| chunk.rows() > 0).map(|chunk| {
                let (inputs, unfamiliar) = Unfamiliar::encode(self.model, chunk, binding, &source.heading)?;
                Ok((
                    work(&Chunk { table: chunk, binding, inputs: &inputs, prepared: &prepared, backend: &backend })?,
                    unfamiliar,
                ))
            });
            // Collected first, so that of several bad lines the earliest is named.
            let (outputs, found): (Vec<T>, Vec<Unfamiliar>) =
                outcomes.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?;
            rows += chunks.iter().map(Table::rows).sum::<usize>();
            found.into_iter().for_each(|more| unfamiliar.add(more));
            sink(outputs)
        })?;
        let notes = binding.note.iter().cloned().chain(source.notes()).chain(empty_rows.note());
        Ok(Written { rows, backend: backend.clone(), notes: notes.chain(unfamiliar.notes(self.model)).collect() })
    }

    /// The positions of the carried columns, whose names are added to `names`.
    fn carry_from(&self, heading: &Heading, binding: &mut Binding, names: &mut Vec<String>) -> Result<Vec<usize>> {
        let heading = Heading { names: binding.names.clone(), ..heading.clone() };
        let carried = heading.find_all(Argument::Carried, &self.carried)?;
        for &column in &carried {
            if names.contains(&heading.names[column]) {
                return Err(Error::setting(
                    Argument::Carried,
                    format!("the output already has a column {}", quoted(&heading.names[column])),
                ));
            }
            names.push(heading.names[column].clone());
            binding.wants[column] = Want::Text;
        }
        Ok(carried)
    }

    fn run<S>(
        &self,
        rows: Rows,
        Job { mut names, compute, note }: Job,
        start: impl FnOnce(Vec<String>) -> Result<S>,
        add: fn(&mut S, &[Vec<OutputColumn>]) -> Result<()>,
    ) -> Result<(S, Written)> {
        let (source, mut binding) = self.open(rows, false)?;
        let carried = self.carry_from(&source.heading, &mut binding, &mut names)?;
        let mut output = start(names)?;
        let work = |chunk: &Chunk| {
            let as_text = |&column: &usize| OutputColumn::Text(chunk.table.columns[column].to_text().into_owned());
            Ok(compute(chunk)?.into_iter().chain(carried.iter().map(as_text)).collect())
        };
        let mut written = self.stream(&source, &binding, &work, &mut |chunks| add(&mut output, &chunks))?;
        written.notes.extend(note);
        if written.rows == 0 {
            return Err(Error::table(&source.heading.title, "has no data rows"));
        }
        Ok((output, written))
    }

    pub(super) fn write(&self, rows: Rows, job: Job, output: Option<&Path>) -> Result<Written> {
        let table = if let Rows::File(path) = rows { Some(path) } else { None };
        let inputs: Vec<&Path> = table.into_iter().chain(self.model.loaded_from.as_deref()).collect();
        let (writer, written) =
            self.run(rows, job, |names| TableWriter::create(output, &inputs, names), TableWriter::write)?;
        writer.finish().map(|()| written)
    }

    pub(super) fn collect(&self, rows: Rows, job: Job) -> Result<(DataFrame, Written)> {
        let append = |(names, frame): &mut (Vec<String>, DataFrame), chunks: &[Vec<OutputColumn>]| {
            let stacked = chunks.iter().try_for_each(|columns| frame.vstack_mut(&to_frame(names, columns)?).map(drop));
            stacked.map_err(|error| Error::table("the output", error))
        };
        self.run(rows, job, |names| Ok((names, DataFrame::empty())), append)
            .map(|((_, frame), written)| (frame, written))
    }
}
