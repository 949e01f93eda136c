//! Writing rows as CSV or Parquet, a chunk at a time.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use polars::io::parquet::write::BatchedWriter;
use polars::prelude::*;
use rayon::prelude::*;

use super::Text;
use crate::files::PendingFile;
use crate::{Error, Result};

pub(crate) enum OutputColumn {
    Text(Text),
    F32(Vec<f32>),
    F64(Vec<f64>),
    Counts(Vec<u32>),
}

impl OutputColumn {
    fn len(&self) -> usize {
        match self {
            Self::Text(text) => text.codes.len(),
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
            Self::Counts(values) => values.len(),
        }
    }
}

/// Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers and lone signs are harmless.
fn inert(text: &str) -> Cow<'_, str> {
    let harmless = text.parse::<f64>().is_ok() || text.chars().all(|c| matches!(c, '+' | '-'));
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !harmless {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// Rows as CSV, under a header if there are `names`.
pub(crate) fn csv_bytes(names: &[String], columns: &[OutputColumn]) -> Vec<u8> {
    let write = || -> csv::Result<Vec<u8>> {
        let mut csv = csv::Writer::from_writer(Vec::new());
        if !names.is_empty() {
            csv.write_record(names.iter().map(|name| inert(name).into_owned()))?;
        }
        let mut digits = zmij::Buffer::new();
        for row in 0..columns.first().map_or(0, OutputColumn::len) {
            for column in columns {
                match column {
                    OutputColumn::Text(text) => csv.write_field(inert(text.cell(row)).as_bytes()),
                    OutputColumn::F32(values) => csv.write_field(digits.format(values[row])),
                    OutputColumn::F64(values) if values[row].is_nan() => csv.write_field(""),
                    OutputColumn::F64(values) => csv.write_field(digits.format(values[row])),
                    OutputColumn::Counts(values) => csv.write_field(values[row].to_string()),
                }?;
            }
            csv.write_record(None::<&[u8]>)?;
        }
        csv.into_inner().map_err(|error| error.into_error().into())
    };
    write().expect("rows of one width can be written to memory")
}

pub(crate) fn to_frame(names: &[String], columns: &[OutputColumn]) -> PolarsResult<DataFrame> {
    let columns = names.iter().zip(columns).map(|(name, column)| match column {
        OutputColumn::Text(text) => {
            Column::new(name.into(), (0..text.codes.len()).map(|row| text.cell(row)).collect::<Vec<_>>())
        }
        OutputColumn::F32(values) => Column::new(name.into(), values),
        // NaN stands for an empty cell.
        OutputColumn::F64(values) if values.iter().any(|value| value.is_nan()) => Column::new(
            name.into(),
            values.iter().map(|value| Some(*value).filter(|value| !value.is_nan())).collect::<Vec<_>>(),
        ),
        OutputColumn::F64(values) => Column::new(name.into(), values),
        OutputColumn::Counts(values) => Column::new(name.into(), values),
    });
    DataFrame::new_infer_height(columns.collect())
}

enum Sink {
    Csv(Box<dyn Write>),
    Parquet(Box<BatchedWriter<File>>),
    /// Parquet needs the column types, which the first chunk brings.
    UnstartedParquet(File),
}

/// A table on its way to a file, which appears only when complete, or to standard output.
pub(crate) struct TableWriter {
    sink: Sink,
    file: Option<PendingFile>,
    path: PathBuf,
    names: Vec<String>,
}

impl TableWriter {
    /// The file's extension chooses the format. `inputs` are files that must not be replaced.
    pub fn create(path: Option<&Path>, inputs: &[&Path], names: Vec<String>) -> Result<Self> {
        let extension = path.and_then(Path::extension).unwrap_or_default().to_string_lossy().to_lowercase();
        if let (Some(path), "xlsx" | "xls" | "ods" | "gz" | "tsv" | "json") = (path, extension.as_str()) {
            return Err(Error::output(path, "only CSV and Parquet can be written; end the name in .csv or .parquet"));
        }
        let file = path.map(|path| PendingFile::create_apart_from(path, inputs)).transpose()?;
        let mut sink = match &file {
            Some(file) if matches!(extension.as_str(), "parquet" | "pq") => Sink::UnstartedParquet(file.writer()?),
            Some(file) => Sink::Csv(Box::new(file.writer()?)),
            None => Sink::Csv(Box::new(io::stdout())),
        };
        let path = path.unwrap_or(Path::new("standard output")).to_owned();
        if let Sink::Csv(out) = &mut sink {
            out.write_all(&csv_bytes(&names, &[])).map_err(Error::writing(&path))?;
        }
        Ok(Self { sink, file, path, names })
    }

    pub fn write(&mut self, chunks: &[Vec<OutputColumn>]) -> Result<()> {
        if let Sink::Csv(out) = &mut self.sink {
            let blocks: Vec<_> = chunks.par_iter().map(|columns| csv_bytes(&[], columns)).collect();
            return blocks.iter().try_for_each(|block| out.write_all(block)).map_err(Error::writing(&self.path));
        }
        self.write_row_group(chunks).map_err(|error| Error::output(&self.path, error))
    }

    fn write_row_group(&mut self, chunks: &[Vec<OutputColumn>]) -> PolarsResult<()> {
        let mut frames = chunks.iter().map(|columns| to_frame(&self.names, columns));
        let Some(mut frame) = frames.next().transpose()? else { return Ok(()) };
        frames.try_for_each(|more| frame.vstack_mut(&more?).map(drop))?;
        if let Sink::UnstartedParquet(file) = &self.sink {
            let writer = ParquetWriter::new(file.try_clone()?).with_compression(ParquetCompression::Snappy);
            self.sink =
                Sink::Parquet(Box::new(writer.with_statistics(StatisticsOptions::empty()).batched(frame.schema())?));
        }
        match &mut self.sink {
            Sink::Parquet(writer) => writer.write_batch(frame.rechunk_mut()),
            _ => Ok(()),
        }
    }

    pub fn finish(mut self) -> Result<()> {
        match &mut self.sink {
            Sink::Csv(out) => out.flush().map_err(Error::writing(&self.path))?,
            Sink::Parquet(writer) => drop(writer.finish().map_err(|error| Error::output(&self.path, error))?),
            Sink::UnstartedParquet(_) => return Err(Error::output(&self.path, "there are no rows to write")),
        }
        self.file.map_or(Ok(()), PendingFile::finish)
    }
}
