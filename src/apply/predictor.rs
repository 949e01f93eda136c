//! Passing a table through a model a chunk at a time, so that memory does not grow with the table.

use std::path::Path;

use polars::prelude::DataFrame;
use rayon::prelude::*;

use crate::config::{ColumnRef, DataConfig};
use crate::dataset::{Binding, Inputs, Surprises};
use crate::model::{Decision, Prepared, softmax};
use crate::table::{Heading, OutputColumn, Source, Table, TableWriter, Text, Want, to_frame};
use crate::wording::{counted, quoted};
use crate::{Backend, BackendChoice, Error, Model, Result};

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
    /// Cells that were unlike any in training, and lines that were skipped.
    pub notes: Vec<String>,
}

/// The output columns for some encoded rows.
pub(super) type Compute<'a> = dyn Fn(&Inputs, &Prepared, &Backend) -> Result<Vec<OutputColumn>> + Sync + 'a;

/// The columns of an output, and how to fill them.
pub(super) struct Job<'a> {
    pub names: Vec<String>,
    pub compute: Box<Compute<'a>>,
}

impl Model {
    /// A frame with `prediction`, then `p_<class>` for each class. [`Self::predictor`] has more choices.
    pub fn predict<'r>(&self, rows: impl Into<Rows<'r>>) -> Result<DataFrame> {
        self.predictor().predict(rows).map(|(frame, _)| frame)
    }

    /// Starts with the default backend and the usual rules for reading.
    pub fn predictor(&self) -> Predictor<'_> {
        Predictor { model: self, backend: BackendChoice::Auto, reading: DataConfig::default(), carried: Vec::new() }
    }
}

pub(crate) fn prediction_names(classes: &[String]) -> Vec<String> {
    ["prediction".into()].into_iter().chain(classes.iter().map(|class| format!("p_{class}"))).collect()
}

/// From probabilities `[rows, classes]`.
pub(crate) fn prediction_columns(probabilities: &[f32], classes: &[String], decision: Decision) -> Vec<OutputColumn> {
    let rows = || probabilities.chunks(classes.len());
    let predicted = Text { codes: rows().map(|row| decision.class(row) as u32).collect(), spellings: classes.to_vec() };
    let columns = (0..classes.len()).map(|class| OutputColumn::F32(rows().map(|row| row[class]).collect()));
    [OutputColumn::Text(predicted)].into_iter().chain(columns).collect()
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

    /// Copies these columns, as text, to the end of each output row.
    #[must_use]
    pub fn carry(self, columns: impl IntoIterator<Item = impl Into<ColumnRef>>) -> Self {
        Self { carried: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// A frame with `prediction`, then `p_<class>` for each class.
    pub fn predict<'r>(&self, rows: impl Into<Rows<'r>>) -> Result<(DataFrame, Written)> {
        self.collect(rows.into(), self.prediction())
    }

    /// The same as CSV or Parquet, by the file's extension, or as CSV on standard output.
    pub fn write_predictions<'r>(&self, rows: impl Into<Rows<'r>>, output: Option<&Path>) -> Result<Written> {
        self.write(rows.into(), self.prediction(), output)
    }

    fn prediction(&self) -> Job<'a> {
        let classes = self.model.classes();
let decision = self.model.decision;
        let compute = move |inputs: &Inputs, prepared: &Prepared, _: &Backend| {
            Ok(prediction_columns(
                &softmax(prepared.logits(inputs, &inputs.all_rows())?, classes.len()),
                classes,
                decision,
            ))
        };
        Job { names: prediction_names(classes), compute: Box::new(compute) }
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
        (source, binding): (&Source, &Binding),
        work: &(dyn Fn(&Table, &Inputs, &Prepared, &Backend) -> Result<T> + Sync),
        sink: &mut dyn FnMut(Vec<T>) -> Result<()>,
    ) -> Result<Written> {
        let backend = Backend::new(self.backend)?;
        let prepared = self.model.classifier.on(&backend)?;
        let mut rows = 0;
let mut empty_rows = 0;
let mut surprises = Surprises::default();
        source.for_each_chunk(&binding.wants, &mut |chunks| {
            let outcomes = chunks.par_iter().filter(|chunk| chunk.rows() > 0).map(|chunk| {
                let (inputs, surprises) = self.model.schema.encode(chunk, binding, &source.heading)?;
                Ok((work(chunk, &inputs, &prepared, &backend)?, surprises))
            });
            // Collected first, so that of several bad lines the earliest is named.
            let (outputs, found): (Vec<T>, Vec<Surprises>) =
                outcomes.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?;
            rows += chunks.iter().map(Table::rows).sum::<usize>();
            empty_rows += chunks.iter().map(|chunk| chunk.empty_rows).sum::<usize>();
            found.into_iter().for_each(|more| surprises.add(more));
            sink(outputs)
        })?;
        let skipped = (empty_rows > 0).then(|| {
            format!(
                "Skipped {} with only empty cells; --keep an identifier to match the rest to the table.",
                counted(empty_rows, "line")
            )
        });
        Ok(Written {
            rows,
            backend: backend.clone(),
            notes: binding.note.iter().cloned().chain(skipped).chain(surprises.notes()).collect(),
        })
    }

    /// The positions of the carried columns, whose names are added to `names`.
    fn carry_from(&self, heading: &Heading, binding: &mut Binding, names: &mut Vec<String>) -> Result<Vec<usize>> {
        let heading = Heading { names: binding.names.clone(), ..heading.clone() };
        let carried = heading.find_all("--keep", &self.carried)?;
        for &column in &carried {
            if names.contains(&heading.names[column]) {
                return Err(Error::setting(
                    "--keep",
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
        Job { mut names, compute }: Job,
        start: impl FnOnce(Vec<String>) -> Result<S>,
        add: fn(&mut S, &[Vec<OutputColumn>]) -> Result<()>,
    ) -> Result<(S, Written)> {
        let (source, mut binding) = self.open(rows, false)?;
        let carried = self.carry_from(&source.heading, &mut binding, &mut names)?;
        let mut output = start(names)?;
        let work = |chunk: &Table, inputs: &Inputs, prepared: &Prepared, backend: &Backend| {
            let mut columns = compute(inputs, prepared, backend)?;
            columns
                .extend(carried.iter().map(|&column| OutputColumn::Text(chunk.columns[column].to_text().into_owned())));
            Ok(columns)
        };
        let written = self.stream((&source, &binding), &work, &mut |chunks| add(&mut output, &chunks))?;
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
