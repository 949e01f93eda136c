//! What each of the table's columns added for a row, beside a typical row, and the row's main reasons in words.

use std::path::Path;

use polars::prelude::DataFrame;
use rayon::prelude::*;

use super::columns::Column;
use super::contrasts::{Contrasts, Question};
use super::predictor::{Chunk, Job};
use super::{Predictor, Rows, Written};
use crate::dataset::{Encoded, FeatureKind, Scaling};
use crate::geometry::{Attribution, Contrast, Paths};
use crate::table::{Cells, OutputColumn, Text};
use crate::task::argmax;
use crate::wording::{shortened, significant};
use crate::{Model, Result};

const REASONS: usize = 3;
/// Of a name or a cell, in a reason.
const MOST_CHARACTERS: usize = 60;
/// Rows that are scaled together, and go to one thread.
const ROWS_AT_ONCE: usize = 32;

impl<'a> Predictor<'a> {
    /// A frame with `prediction`, `class`, `against` and `log_odds` as [`Self::explain`] has them, or for numbers only
    /// `prediction`; then `base`, `c_<column>` for each column, and `reason_1` to `reason_3` in words.
    ///
    /// `base` is the value at a typical row. It and the columns' contributions add up to the log-odds or the number.
    pub fn contributions<'r>(
        &self,
        rows: impl Into<Rows<'r>>,
        pair: [Option<&str>; 2],
    ) -> Result<(DataFrame, Written)> {
        self.collect(rows.into(), self.attribution(pair)?)
    }

    /// The same as CSV or Parquet, by the file's extension, or as CSV on standard output.
    pub fn write_contributions<'r>(
        &self,
        rows: impl Into<Rows<'r>>,
        pair: [Option<&str>; 2],
        output: Option<&Path>,
    ) -> Result<Written> {
        self.write(rows.into(), self.attribution(pair)?, output)
    }

    fn attribution(&self, pair: [Option<&str>; 2]) -> Result<Job<'a>> {
        let question = Question::new(self, pair)?;
        let explainer = Explainer::new(self.model);
        let mut names = question.names();
        names.push("base".into());
        names.extend(explainer.columns.iter().map(|column| format!("c_{}", column.name)));
        names.extend((1..=REASONS).map(|rank| format!("reason_{rank}")));
        let compute = move |chunk: &Chunk| {
            let Contrasts { by_row, mut columns } = question.contrasts(chunk)?;
            columns.extend(explainer.output(chunk, &by_row));
            Ok(columns)
        };
        Ok(Job { names, compute: Box::new(compute), note: None })
    }
}

struct Explainer<'a> {
    model: &'a Model,
    columns: Vec<Column<'a>>,
    paths: Paths<'a>,
}

struct ExplainedRow {
    /// With one part for each column.
    attribution: Attribution,
    /// Empty where fewer columns made any difference.
    reasons: [String; REASONS],
}

/// The median of a number, which is its value in the typical row.
///
/// All else has its mean there, so that a level is set against the mix of levels in training, and the commonest can be
/// a reason too. A number with two values is as good as a category, and is treated as one.
fn typical_number(model: &Model, column: &Column) -> Option<f64> {
    let own = column.own();
    let is_number = matches!(model.schema.features[own.index].kind, FeatureKind::Number { .. });
    let is_two_valued = model.extents.get(own.index).copied().flatten().is_some_and(|extent| extent.is_two_valued);
    (is_number && !is_two_valued).then(|| model.pipeline.encoder.fill[own.inputs.start])
}

/// Without the long tail that a mean of two decimals, or a number stored in f32, may have.
fn tidy_number(value: f64) -> String {
    let rounded = format!("{value:.6e}").parse().unwrap_or(value);
    format!("{:?}", if value.abs() >= 1e6 { value } else { rounded }).trim_end_matches(".0").into()
}

impl<'a> Explainer<'a> {
    fn new(model: &'a Model) -> Self {
        let Scaling { shift, scale, .. } = &model.pipeline.encoder;
        let columns = Column::all(&model.schema);
        // Scaled inputs are 0 at their means.
        let mut typical = vec![0.0; model.pipeline.width()];
        for column in &columns {
            let input = column.own().inputs.start;
            if let Some(median) = typical_number(model, column) {
                typical[input] = (median - shift[input]) * scale[input];
            }
        }
        Self { model, columns, paths: Paths::new(&model.pipeline, typical) }
    }

    /// The value, the base, the contributions and the reasons.
    fn output(&self, chunk: &Chunk, contrasts: &[Contrast]) -> Vec<OutputColumn> {
        let pipeline = &self.model.pipeline;
        let all_rows = chunk.inputs.all_rows();
        let explain_some = |rows: &[u32]| -> Vec<ExplainedRow> {
            let scaled: Vec<f64> = chunk.inputs.scaled(rows, &pipeline.encoder);
            let rows = rows.iter().map(|&row| row as usize).zip(scaled.chunks(pipeline.width()));
            rows.map(|(row, scaled)| self.explain(chunk, row, scaled, contrasts[row])).collect()
        };
        let mut rows: Vec<ExplainedRow> = all_rows.par_chunks(ROWS_AT_ONCE).flat_map_iter(explain_some).collect();
        let numbers = |number: &dyn Fn(&Attribution) -> f64| {
            OutputColumn::F64(rows.iter().map(|row| number(&row.attribution)).collect())
        };
        let mut output = vec![numbers(&|row| row.value), numbers(&|row| row.base)];
        output.extend((0..self.columns.len()).map(|column| numbers(&|row| row.parts[column])));
        for rank in 0..REASONS {
            let spellings = rows.iter_mut().map(|row| std::mem::take(&mut row.reasons[rank])).collect();
            output.push(OutputColumn::Text(Text { codes: all_rows.clone(), spellings }));
        }
        output
    }

    fn explain(&self, chunk: &Chunk, row: usize, scaled: &[f64], contrast: Contrast) -> ExplainedRow {
        let by_input = self.paths.to(scaled, contrast);
        let total = |column: &Column| column.inputs().fold(0.0, |sum, input| sum + by_input.parts[input]);
        let parts: Vec<f64> = self.columns.iter().map(total).collect();
        let mut sizes: Vec<f64> = parts.iter().map(|part| part.abs()).collect();
        let reasons = std::array::from_fn(|_| {
            let largest = argmax(&sizes);
            if std::mem::take(&mut sizes[largest]) == 0.0 {
                return String::new();
            }
            format!("{} {}", self.cause(chunk, row, &self.columns[largest]), self.effect(parts[largest], contrast))
        });
        ExplainedRow { attribution: Attribution { parts, ..by_input }, reasons }
    }

    /// Such as `age = 61 (typically 49)`.
    fn cause(&self, chunk: &Chunk, row: usize, column: &Column) -> String {
        let name = shortened(column.name, MOST_CHARACTERS);
        let feature = column.own().index;
        let cell = match (&chunk.inputs.columns[feature], &chunk.table.columns[chunk.binding.features[feature]]) {
            (Encoded::Numbers { values, .. }, _) if values[row].is_nan() => String::new(),
            (_, Cells::Numbers(values)) => tidy_number(values[row]),
            (_, Cells::Text(text)) => shortened(text.cell(row), MOST_CHARACTERS),
        };
        match typical_number(self.model, column) {
            _ if cell.is_empty() => format!("a missing {name}"),
            Some(median) => format!("{name} = {cell} (typically {})", tidy_number(median)),
            None => format!("{name} = {cell}"),
        }
    }

    /// Such as `raises the log-odds of relapse = yes by 0.79`.
    fn effect(&self, contribution: f64, contrast: Contrast) -> String {
        let classes = self.model.classes();
        let class = |class: usize| shortened(&classes[class], MOST_CHARACTERS);
        let subject = match contrast.rival {
            None => shortened(&self.model.schema.target, MOST_CHARACTERS),
            Some(_) if classes.len() == 2 => {
                let target = shortened(&self.model.schema.target, MOST_CHARACTERS);
                format!("the log-odds of {target} = {}", class(contrast.output))
            }
            Some(rival) => format!("the log-odds of {} against {}", class(contrast.output), class(rival)),
        };
        let verb = if contribution > 0.0 { "raises" } else { "lowers" };
        format!("{verb} {subject} by {}", significant(contribution.abs(), 2))
    }
}
