//! Polars frames as a source of rows: a caller's own, or slices of a Parquet file.

use std::fs::File;
use std::path::{Path, PathBuf};

use polars::prelude::*;
use rayon::prelude::*;

use super::cells::TextBuilder;
use super::{Cells, Heading, Notation, Table, Want};
use crate::error::contain_panic;
use crate::wording::{listed, quoted};
use crate::{Error, Result};

/// Whole row groups are read together up to the first number of cells. One is cut only past the second, since each
/// piece decodes it from its start.
const SLICE_CELLS: (usize, usize) = (4 << 20, 64 << 20);
/// Rows handed on at a time, few enough that the work on them stays in cache.
const CHUNK_ROWS: usize = 8192;

pub(super) enum FrameSource {
    Memory(DataFrame),
    Parquet {
        path: PathBuf,
        names: Vec<String>,
        /// Columns of a type that only their writer knows, such as pandas' periods. They read as empty.
        foreign: Vec<usize>,
        /// The rows in each row group.
        groups: Vec<usize>,
    },
}

/// Polars panics on some damaged files, rather than giving an error.
fn with_parquet<T>(path: &Path, title: &str, work: impl FnOnce(ParquetReader<File>) -> PolarsResult<T>) -> Result<T> {
    let file = File::open(path).map_err(Error::reading(path))?;
    let outcome = contain_panic(|| work(ParquetReader::new(file)).map_err(|error| error.to_string()));
    outcome.flatten().map_err(|cause| Error::table(title, format!("cannot be read as Parquet: {cause}")))
}

impl FrameSource {
    pub fn parquet(path: &Path, title: &str) -> Result<Self> {
        with_parquet(path, title, |mut reader| {
            let schema = reader.schema()?;
            let names = schema.iter_names().map(ToString::to_string).collect();
            let foreign = schema
                .iter_values()
                .enumerate()
                .filter(|(_, field)| matches!(field.dtype, ArrowDataType::Extension(_)));
            let groups = reader.get_metadata()?.row_groups.iter().map(|group| group.num_rows()).collect();
            Ok(Self::Parquet { path: path.into(), names, foreign: foreign.map(|(index, _)| index).collect(), groups })
        })
    }

    pub fn describe(&self, format: &str) -> String {
        match self {
            Self::Parquet { names, foreign, .. } if !foreign.is_empty() => {
                format!(
                    "{format}, with {} taken as empty for an unknown type",
                    listed(foreign.iter().map(|&index| &names[index]))
                )
            }
            _ => format.into(),
        }
    }

    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Memory(frame) => frame.get_column_names().into_iter().map(ToString::to_string).collect(),
            Self::Parquet { names, .. } => names.clone(),
        }
    }

    pub fn for_each_chunk(
        &self,
        heading: &Heading,
        wants: &[Want],
        each: &mut dyn FnMut(Vec<Table>) -> Result<()>,
    ) -> Result<()> {
        let (groups, foreign) = match self {
            Self::Memory(frame) => (&[frame.height()][..], &[][..]),
            Self::Parquet { groups, foreign, .. } => (&groups[..], &foreign[..]),
        };
        let read: Vec<usize> =
            (0..wants.len()).filter(|index| wants[*index] != Want::Skip && !foreign.contains(index)).collect();
        let mut groups = groups.iter().copied().filter(|&rows| rows > 0).peekable();
        let width = read.len().max(1);
        let mut end = 0;
        let mut pending = 0_usize;
        while pending > 0 || groups.peek().is_some() {
            while let Some(rows) = groups.next_if(|_| pending < SLICE_CELLS.0.div_ceil(width)) {
                pending = pending.saturating_add(rows);
            }
            let start = end;
            let length = pending.min(SLICE_CELLS.1.div_ceil(width));
            (end, pending) = (start + length, pending - length);
            let slice: Vec<Column> = match self {
                Self::Memory(frame) => {
                    read.iter().map(|&index| frame.columns()[index].slice(start as i64, length)).collect()
                }
                Self::Parquet { path, .. } => with_parquet(path, &heading.title, |reader| {
                    Ok(reader
                        .with_projection(Some(read.clone()))
                        .with_slice(Some((start, length)))
                        .finish()?
                        .columns()
                        .to_vec())
                })?,
            };
            if slice.len() != read.len() || slice.iter().any(|column| column.len() != length) {
                return Err(Error::table(&heading.title, "holds fewer rows or columns than it declares"));
            }
            let chunk = |&offset: &usize| {
                let rows = CHUNK_ROWS.min(length - offset);
                let blank = |index| {
                    Cells::Numbers(vec![
                        f64::NAN;
                        if foreign.contains(&index) && wants[index] != Want::Skip { rows } else { 0 }
                    ])
                };
                let mut columns: Vec<Cells> = (0..wants.len()).map(blank).collect();
                for (&index, column) in read.iter().zip(&slice) {
                    let part = column.slice(offset as i64, rows);
                    let cells =
                        contain_panic(|| to_cells(part.as_materialized_series(), wants[index], &heading.notation).ok());
                    let problem = || {
                        format!(
                            "the type of column {} cannot be read; leave it out with data.exclude",
                            quoted(&heading.names[index])
                        )
                    };
                    columns[index] = cells.ok().flatten().ok_or_else(|| Error::table(&heading.title, problem()))?;
                }
                Ok(Table {
                    columns,
                    lines: ((start + offset + 1) as u32..).take(rows).collect(),
                    empty_lines: Vec::new(),
                })
            };
            for batch in (0..length).step_by(CHUNK_ROWS).collect::<Vec<_>>().chunks(8) {
                each(batch.par_iter().map(chunk).collect::<Result<_>>()?)?;
            }
        }
        Ok(())
    }
}

fn to_cells(series: &Series, want: Want, notation: &Notation) -> PolarsResult<Cells> {
    let dtype = series.dtype();
    // Time zones are not compiled in, so such a time is spelled in UTC.
    if let DataType::Datetime(unit, Some(_)) = dtype {
        return to_cells(&series.to_physical_repr().into_owned().into_datetime(*unit, None), want, notation);
    }
    if want == Want::Infer && (dtype.is_primitive_numeric() || dtype.is_decimal()) {
        let mut numbers = match dtype {
            DataType::Float32 => widen(series.f32()?, f64::from),
            DataType::Int32 => widen(series.i32()?, f64::from),
            DataType::Int64 => widen(series.i64()?, |value| value as f64),
            _ => widen(series.cast(&DataType::Float64)?.f64()?, |value| value),
        };
        // An infinity goes on as text, to be reported with its row like any other cell that is no number.
        // Counting, unlike `any`, has no early exit to keep it from being vectorised.
        if numbers.iter().filter(|value| value.is_infinite()).count() == 0 {
            notation.mark_missing(&mut numbers);
            return Ok(Cells::Numbers(numbers));
        }
    }
    let mut text = TextBuilder::default();
    if dtype.is_string() {
        series.str()?.iter().for_each(|cell| text.push(cell.unwrap_or_default()));
    } else if dtype.is_float() {
        // Polars' own spelling rounds, which would merge long identifiers and blunt a numeric target.
        let spell = |value: f64| match value {
            _ if value.is_nan() => String::new(),
            _ if dtype == &DataType::Float32 => format!("{:?}", value as f32),
            _ => format!("{value:?}"),
        };
        widen(series.cast(&DataType::Float64)?.f64()?, |value| value)
            .into_iter()
            .for_each(|value| text.push(&spell(value)));
    } else {
        series.rechunk().iter().for_each(|cell| text.push(&if cell.is_null() { "".into() } else { cell.str_value() }));
    }
    Ok(Cells::Text(text.finish()))
}

fn widen<T: PolarsNumericType>(column: &ChunkedArray<T>, to_f64: impl Fn(T::Native) -> f64) -> Vec<f64> {
    let mut numbers = Vec::with_capacity(column.len());
    for array in column.downcast_iter() {
        match array.validity() {
            None => numbers.extend(array.values().iter().map(|&value| to_f64(value))),
            Some(_) => numbers.extend(array.iter().map(|value| value.map_or(f64::NAN, |&value| to_f64(value)))),
        }
    }
    numbers
}
