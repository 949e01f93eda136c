//! Polars frames as a source of rows: a caller's own, or slices of Parquet files.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use polars::prelude::*;
use rayon::prelude::*;

use super::cells::TextBuilder;
use super::parquet::{self, ParquetFile};
use super::{Cells, Heading, Notation, Table, Want};
use crate::error::contain_panic;
use crate::wording::{counted, listed, quoted};
use crate::{Error, Result};

/// Whole row groups are read together up to the first number of cells. One is cut only past the second, since each
/// piece decodes it from its start.
const SLICE_CELLS: (usize, usize) = (4 << 20, 64 << 20);
/// Rows handed on at a time, few enough that the work on them stays in cache.
const CHUNK_ROWS: usize = 8192;

pub(super) struct FrameSource {
    pub names: Vec<String>,
    /// For each column, whether its type is no cell, as lists and pandas' periods are not. It reads as empty.
    is_foreign: Vec<bool>,
    parts: Parts,
}

enum Parts {
    Memory(DataFrame),
    Parquet(Vec<ParquetFile>),
}

impl FrameSource {
    pub fn memory(frame: &DataFrame) -> Self {
        Self {
            names: frame.columns().iter().map(|column| column.name().to_string()).collect(),
            is_foreign: frame.columns().iter().map(|column| column.dtype().is_nested()).collect(),
            parts: Parts::Memory(frame.clone()),
        }
    }

    /// A file, or a folder of them.
    pub fn parquet(path: &Path) -> Result<Self> {
        let files = parquet::open_all(path)?;
        let names = files[0].names.clone();
        let foreign: HashSet<&String> = files.iter().flat_map(|file| &file.foreign).collect();
        let is_foreign = names.iter().map(|name| foreign.contains(name)).collect();
        Ok(Self { names, is_foreign, parts: Parts::Parquet(files) })
    }

    pub fn describe(&self) -> String {
        let format = match &self.parts {
            Parts::Memory(_) => "a frame".into(),
            Parts::Parquet(files) if files.len() == 1 => "Parquet".into(),
            Parts::Parquet(files) => counted(files.len(), "Parquet file"),
        };
        if !self.is_foreign.contains(&true) {
            return format;
        }
        let foreign = self.names.iter().zip(&self.is_foreign).filter(|(_, is_foreign)| **is_foreign);
        format!("{format}, with {} taken as empty for a nested or unknown type", listed(foreign.map(|(name, _)| name)))
    }

    pub fn for_each_chunk(
        &self,
        heading: &Heading,
        wants: &[Want],
        each: &mut dyn FnMut(Vec<Table>) -> Result<()>,
    ) -> Result<()> {
        // Only a setting or a model asks for a column's spellings, and neither should be given blanks.
        if let Some(index) = (0..wants.len()).find(|&index| self.is_foreign[index] && wants[index] == Want::Text) {
            return Err(unreadable_type(heading, index));
        }
        let read: Vec<usize> =
            (0..wants.len()).filter(|&index| wants[index] != Want::Skip && !self.is_foreign[index]).collect();
        let mut rows_before = 0;
        let mut hand_over = |slice: Vec<Column>, length: usize| {
            if slice.len() != read.len() || slice.iter().any(|column| column.len() != length) {
                return Err(Error::table(&heading.title, "holds fewer rows or columns than it declares"));
            }
            let chunk = |&offset: &usize| {
                let rows = CHUNK_ROWS.min(length - offset);
                let blank = |(&want, &is_foreign): (&Want, &bool)| {
                    Cells::Numbers(vec![f64::NAN; if is_foreign && want != Want::Skip { rows } else { 0 }])
                };
                let mut columns: Vec<Cells> = wants.iter().zip(&self.is_foreign).map(blank).collect();
                for (&index, column) in read.iter().zip(&slice) {
                    let part = column.slice(offset as i64, rows);
                    let cells =
                        contain_panic(|| to_cells(part.as_materialized_series(), wants[index], &heading.notation).ok());
                    columns[index] = cells.ok().flatten().ok_or_else(|| unreadable_type(heading, index))?;
                }
                Ok(Table {
                    columns,
                    lines: ((rows_before + offset + 1) as u32..).take(rows).collect(),
                    empty_lines: Vec::new(),
                })
            };
            for batch in (0..length).step_by(CHUNK_ROWS).collect::<Vec<_>>().chunks(8) {
                each(batch.par_iter().map(chunk).collect::<Result<_>>()?)?;
            }
            rows_before += length;
            Ok(())
        };
        match &self.parts {
            Parts::Memory(frame) => {
                hand_over(read.iter().map(|&index| frame.columns()[index].clone()).collect(), frame.height())
            }
            Parts::Parquet(files) => {
                let names: Vec<&String> = read.iter().map(|&index| &self.names[index]).collect();
                for file in files {
                    for rows in slices(&file.groups, names.len().max(1)) {
                        hand_over(file.read(&names, rows.start, rows.len())?, rows.len())?;
                    }
                }
                Ok(())
            }
        }
    }
}

fn unreadable_type(heading: &Heading, column: usize) -> Error {
    let name = quoted(&heading.names[column]);
    let remedy = "turn it into numbers or text, or leave it out";
    Error::table(&heading.title, format!("column {name} has a nested or unknown type that cannot be read; {remedy}"))
}

/// The rows to read at a time, from row groups of these sizes.
fn slices(groups: &[usize], width: usize) -> impl Iterator<Item = Range<usize>> {
    let mut groups = groups.iter().copied().peekable();
    let mut end = 0;
    let mut pending = 0_usize;
    std::iter::from_fn(move || {
        while let Some(rows) = groups.next_if(|_| pending < SLICE_CELLS.0.div_ceil(width)) {
            pending = pending.saturating_add(rows);
        }
        let length = pending.min(SLICE_CELLS.1.div_ceil(width));
        pending -= length;
        end += length;
        (length > 0).then_some(end - length..end)
    })
}

fn to_cells(series: &Series, want: Want, notation: &Notation) -> PolarsResult<Cells> {
    let dtype = series.dtype();
    // Time zones are not compiled in, so such a time is spelled in UTC.
    if let DataType::Datetime(unit, Some(_)) = dtype {
        return to_cells(&series.to_physical_repr().into_owned().into_datetime(*unit, None), want, notation);
    }
    let is_duration = matches!(dtype, DataType::Duration(_));
    if want == Want::Infer && (dtype.is_primitive_numeric() || dtype.is_decimal() || dtype.is_null() || is_duration) {
        let mut numbers = to_numbers(series)?;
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
    } else if dtype.is_binary() {
        series.binary()?.iter().for_each(|cell| text.push(&spell_bytes(cell.unwrap_or_default())));
    } else if dtype.is_float() || is_duration {
        // Polars' own spelling rounds, which would merge long identifiers and blunt a numeric target.
        let spell = |value: f64| match value {
            _ if value.is_nan() => String::new(),
            // pandas makes floats of whole numbers if one is missing.
            _ if value.fract() == 0.0 && value.abs() < 1e19 => format!("{:.0}", value + 0.0),
            _ if dtype == &DataType::Float32 => format!("{:?}", value as f32),
            _ => format!("{value:?}"),
        };
        for cell in to_numbers(series)?.into_iter().map(spell) {
            text.push(&if notation.decimal_comma { cell.replace('.', ",") } else { cell });
        }
    } else {
        series.rechunk().iter().for_each(|cell| text.push(&if cell.is_null() { "".into() } else { cell.str_value() }));
    }
    Ok(Cells::Text(text.finish()))
}

/// NaN where a cell is missing. A duration is in seconds.
fn to_numbers(series: &Series) -> PolarsResult<Vec<f64>> {
    Ok(match series.dtype() {
        DataType::Float32 => widen(series.f32()?, f64::from),
        DataType::Int32 => widen(series.i32()?, f64::from),
        DataType::Int64 => widen(series.i64()?, |value| value as f64),
        DataType::Duration(unit) => {
            let in_a_second = match unit {
                TimeUnit::Nanoseconds => 1e9,
                TimeUnit::Microseconds => 1e6,
                TimeUnit::Milliseconds => 1e3,
            };
            widen(series.to_physical_repr().i64()?, |ticks| ticks as f64 / in_a_second)
        }
        _ => widen(series.cast(&DataType::Float64)?.f64()?, |value| value),
    })
}

/// Older writers store text as bare bytes. Other bytes are spelled in hexadecimal, and sixteen as a UUID is.
fn spell_bytes(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && !text.contains(|letter: char| letter.is_control() && !letter.is_whitespace())
    {
        return text.into();
    }
    let dash = |index| if bytes.len() == 16 && matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" };
    bytes.iter().enumerate().map(|(index, byte)| format!("{}{byte:02x}", dash(index))).collect::<String>().into()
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
