//! Polars frames as a source of rows: a caller's own, or slices of a Parquet file.

use std::fs::File;
use std::path::{Path, PathBuf};

use polars::prelude::*;
use rayon::prelude::*;

use super::cells::TextBuilder;
use super::{Cells, Heading, Notation, Table, Want};
use crate::error::contain_panic;
use crate::{Error, Result};

/// Cells in one slice of a file. A slice may decode its row group from the start, so slices are large.
const SLICE_CELLS: usize = 12 << 20;
/// Rows handed on at a time, few enough that the work on them stays in cache.
const CHUNK_ROWS: usize = 8192;

pub(super) enum FrameSource {
    Memory(DataFrame),
    Parquet { path: PathBuf, names: Vec<String>, rows: usize },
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
            let names = reader.schema()?.iter_names().map(ToString::to_string).collect();
            Ok(Self::Parquet { path: path.into(), names, rows: reader.num_rows()? })
        })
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
        let rows = match self {
            Self::Memory(frame) => frame.height(),
            Self::Parquet { rows, .. } => *rows,
        };
        let slice_rows = (SLICE_CELLS / wants.len().max(1)).max(1);
        for start in (0..rows).step_by(slice_rows) {
            let length = slice_rows.min(rows - start);
            let slice = match self {
                Self::Memory(frame) => frame.slice(start as i64, length),
                Self::Parquet { path, .. } => {
                    with_parquet(path, &heading.title, |reader| reader.with_slice(Some((start, length))).finish())?
                }
            };
            if slice.shape() != (length, wants.len()) {
                return Err(Error::table(&heading.title, "holds fewer rows or columns than it declares"));
            }
            let offsets: Vec<usize> = (0..length).step_by(CHUNK_ROWS).collect();
            for batch in offsets.chunks(8) {
                let chunks = batch.par_iter().map(|&offset| {
                    let chunk = slice.slice(offset as i64, CHUNK_ROWS);
                    let columns = chunk
                        .columns()
                        .iter()
                        .zip(wants)
                        .map(|(column, &want)| to_cells(column.as_materialized_series(), want, &heading.notation));
                    let first = (start + offset + 1) as u32;
                    Ok(Table {
                        columns: columns.collect::<PolarsResult<_>>()?,
                        lines: (first..).take(chunk.height()).collect(),
                    })
                });
                each(chunks.collect::<PolarsResult<_>>().map_err(|error| Error::table(&heading.title, error))?)?;
            }
        }
        Ok(())
    }
}

fn to_cells(series: &Series, want: Want, notation: &Notation) -> PolarsResult<Cells> {
    let dtype = series.dtype();
    if want == Want::Skip {
        return Ok(Cells::Numbers(Vec::new()));
    }
    if want == Want::Infer && (dtype.is_primitive_numeric() || dtype.is_decimal()) {
        let mut numbers = match dtype {
            DataType::Float32 => widen(series.f32()?, f64::from),
            DataType::Int32 => widen(series.i32()?, f64::from),
            DataType::Int64 => widen(series.i64()?, |value| value as f64),
            _ => widen(series.cast(&DataType::Float64)?.f64()?, |value| value),
        };
        // An infinity goes on as text, to be reported with its row like any other cell that is no number.
        if !numbers.iter().any(|value| value.is_infinite()) {
            numbers.iter_mut().for_each(|value| *value = notation.unless_sentinel(*value));
            return Ok(Cells::Numbers(numbers));
        }
    }
    let mut text = TextBuilder::default();
    if dtype.is_string() {
        series.str()?.iter().for_each(|cell| text.push(cell.unwrap_or_default()));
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
