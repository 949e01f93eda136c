//! Predicting from a matrix of numbers, with no frame on the way in or out.

use std::ops::Range;

use polars::prelude::{Column, DataFrame, DataType};
use rayon::prelude::*;

use super::Rows;
use super::unfamiliar::Unfamiliar;
use crate::config::Task;
use crate::dataset::Binding;
use crate::model::Prepared;
use crate::table::{Cells, Heading, Table};
use crate::task::Predicted;
use crate::wording::{counted, listed, quoted};
use crate::{Backend, Error, Model, Note, Result};

const TITLE: &str = "the array";
/// The cells of a chunk, few enough that its columns are gathered from cache.
const CHUNK_CELLS: usize = 1 << 15;

/// The numbers of a [`Matrix`], in which NaN is missing.
#[derive(Clone, Copy, Debug)]
pub enum Floats<'a> {
    /// Single precision.
    F32(&'a [f32]),
    /// Double precision.
    F64(&'a [f64]),
}

/// Numbers that stay where the caller has them, as wide as the [`MatrixPredictor`] that reads them.
#[derive(Clone, Copy, Debug)]
pub enum Matrix<'a> {
    /// One row after another.
    RowMajor(Floats<'a>),
    /// One column after another.
    ColumnMajor(Floats<'a>),
}

impl Floats<'_> {
    fn len(self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }

    fn gather(self, start: usize, step: usize, count: usize) -> Vec<f64> {
        match self {
            Self::F32(values) => (0..count).map(|index| f64::from(values[start + index * step])).collect(),
            Self::F64(values) => (0..count).map(|index| values[start + index * step]).collect(),
        }
    }
}

impl Matrix<'_> {
    fn cells(self) -> usize {
        let (Self::RowMajor(values) | Self::ColumnMajor(values)) = self;
        values.len()
    }

    fn column(self, column: usize, width: usize, rows: &Range<usize>) -> Vec<f64> {
        match self {
            Self::RowMajor(values) => values.gather(rows.start * width + column, width, rows.len()),
            Self::ColumnMajor(values) => values.gather(column * (values.len() / width) + rows.start, 1, rows.len()),
        }
    }
}

/// A model whose weights are on a device and whose columns are matched, so that even one row is cheap to predict.
///
/// Each method fills `out`, and gives notes on cells that were unlike any in training.
pub struct MatrixPredictor<'a> {
    model: &'a Model,
    prepared: Prepared<'a>,
    heading: Heading,
    binding: Binding,
}

impl Model {
    /// The names of `width` columns that have none: those of the training table, with or without its target, or else
    /// the [features](Self::features).
    pub fn columns_by_position(&self, width: usize) -> Result<Vec<&str>> {
        let all: Vec<&str> = self.schema.columns.iter().map(String::as_str).collect();
        let unlabelled = all.iter().copied().filter(|&name| name != self.schema.target).collect();
        [all, unlabelled, self.features()].into_iter().find(|names| names.len() == width).ok_or_else(|| {
            let features = self.features();
            let needed = counted(features.len(), "column");
            let problem = format!("is {width} wide, and the model reads {needed}: {}", listed(&features));
            Error::table(TITLE, problem)
        })
    }

    /// Makes ready for matrices of `width` columns, which are those of [`Self::columns_by_position`].
    pub fn matrix_predictor<'a>(&'a self, width: usize, backend: &'a Backend) -> Result<MatrixPredictor<'a>> {
        let empty = |name: &str| Column::new_empty(name.into(), &DataType::Float64);
        let columns = self.columns_by_position(width)?.into_iter().map(empty).collect();
        let frame = DataFrame::new_infer_height(columns).map_err(|error| Error::table(TITLE, error))?;
        let (source, binding) = self.predictor().open(Rows::Frame(&frame), false)?;
        let heading = Heading { title: TITLE.into(), ..source.heading.clone() };
        Ok(MatrixPredictor { model: self, prepared: self.pipeline.on(backend)?, heading, binding })
    }
}

impl MatrixPredictor<'_> {
    /// Each row's class, as its position among [`Model::classes`].
    pub fn classes(&self, matrix: Matrix, out: &mut [u32]) -> Result<Vec<Note>> {
        let classes = self.model.classes().len();
        self.fill(Task::Classification, matrix, out, 1, |predicted, out| {
            let rows = predicted.probabilities().unwrap_or_default().chunks(classes);
            out.iter_mut().zip(rows).for_each(|(class, row)| *class = self.model.decision.class(row) as u32);
        })
    }

    /// `[rows, classes]`.
    pub fn probabilities(&self, matrix: Matrix, out: &mut [f32]) -> Result<Vec<Note>> {
        self.fill(Task::Classification, matrix, out, self.model.classes().len(), |predicted, out| {
            out.copy_from_slice(predicted.probabilities().unwrap_or_default());
        })
    }

    /// Each row's number.
    pub fn numbers(&self, matrix: Matrix, out: &mut [f64]) -> Result<Vec<Note>> {
        self.fill(Task::Regression, matrix, out, 1, |predicted, out| {
            out.copy_from_slice(predicted.numbers().unwrap_or_default());
        })
    }

    fn fill<T: Send>(
        &self,
        task: Task,
        matrix: Matrix,
        out: &mut [T],
        per_row: usize,
        write: impl Fn(&Predicted, &mut [T]) + Sync,
    ) -> Result<Vec<Note>> {
        if task != self.model.task() {
            let predicts = if task == Task::Regression { "classes, not a number" } else { "a number, not classes" };
            return Err(Error::Model(format!("the model predicts {predicts}")));
        }
        let width = self.heading.names.len();
        let rows = out.len() / per_row;
        if rows * per_row != out.len() || rows * width != matrix.cells() {
            let problem = format!("has {} cells, not the output's {rows} rows of {width}", matrix.cells());
            return Err(Error::table(TITLE, problem));
        }
        let chunk_rows = self.prepared.rows_at_once().max(CHUNK_CELLS / width);
        let outcomes = out.par_chunks_mut(chunk_rows * per_row).enumerate().map(|(chunk, out)| {
            let start = chunk * chunk_rows;
            let table = self.table(matrix, start..start + out.len() / per_row)?;
            let (inputs, found) = Unfamiliar::encode(self.model, &table, &self.binding, &self.heading)?;
            write(&self.prepared.predict(&inputs, &inputs.all_rows())?, out);
            Ok(found)
        });
        let mut unfamiliar = Unfamiliar::default();
        // Collected first, so that of several bad rows the earliest is named.
        for outcome in outcomes.collect::<Vec<Result<Unfamiliar>>>() {
            unfamiliar.add(outcome?);
        }
        Ok(unfamiliar.notes(self.model))
    }

    fn table(&self, matrix: Matrix, rows: Range<usize>) -> Result<Table> {
        let Heading { names, notation, .. } = &self.heading;
        let lines: Vec<u32> = (rows.start as u32 + 1..).take(rows.len()).collect();
        let mut columns = vec![Cells::Numbers(Vec::new()); names.len()];
        for &column in &self.binding.features {
            let mut values = matrix.column(column, names.len(), &rows);
            // Counting, unlike a search, has no early exit to keep it from being vectorised.
            if values.iter().filter(|value| value.is_infinite()).count() > 0 {
                let row = values.iter().take_while(|value| !value.is_infinite()).count();
                let problem = format!("{} in column {} is not a finite number", values[row], quoted(&names[column]));
                return Err(Error::line(TITLE, lines[row], problem));
            }
            notation.mark_missing(&mut values);
            columns[column] = Cells::Numbers(values);
        }
        Ok(Table { columns, lines, empty_lines: Vec::new() })
    }
}
