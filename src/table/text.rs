//! Delimited text, read in blocks of whole records that are parsed in parallel.
//!
//! The `csv` crate splits the cells rather than Polars, whose reader has no line numbers, turns short rows into
//! missing cells and can lose rows after a stray quote.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::PathBuf;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use rayon::prelude::*;

use super::cells::TextBuilder;
use super::dialect::{Dialect, line_of};
use super::{Cells, Heading, Hints, Notation, Table, Want, header};
use crate::config::DataConfig;
use crate::files::encoding_of;
use crate::wording::counted;
use crate::{Error, Result, limits};

const SAMPLE_BYTES: usize = 1 << 20;
const BLOCK_BYTES: usize = 512 << 10;
/// Fixed, so that chunks do not depend on the number of threads.
const BLOCKS_AT_ONCE: usize = 32;

pub(super) enum Origin {
    File(PathBuf),
    Memory(Arc<[u8]>),
}

pub(super) struct TextSource {
    origin: Origin,
    encoding: &'static Encoding,
    dialect: Dialect,
    first_row_line: Option<u32>,
}

/// Tidied whole records, and the number of lines before them.
struct Block {
    bytes: Vec<u8>,
    lines_before: u32,
}

impl Block {
    /// In a table of one column, these are its empty cells.
    fn blank_lines(&self) -> Vec<u32> {
        let lines = self.bytes.split_inclusive(|&byte| byte == b'\n').zip(self.lines_before + 1..);
        lines.filter(|(text, _)| matches!(text.trim_ascii(), b"" | b"\"\"")).map(|(_, line)| line).collect()
    }
}

impl Origin {
    fn bytes(&self) -> io::Result<Box<dyn Read + Send>> {
        let raw: Box<dyn Read + Send> = match self {
            Self::File(path) => Box::new(File::open(path)?),
            Self::Memory(bytes) => Box::new(Cursor::new(bytes.clone())),
        };
        let mut raw = BufReader::new(raw);
        let is_gzip = raw.fill_buf()?.starts_with(b"\x1f\x8b");
        Ok(if is_gzip { Box::new(flate2::bufread::MultiGzDecoder::new(raw)) } else { Box::new(raw) })
    }

    /// UTF-8 passes through unchecked, so that a bad byte is reported with its line and not replaced.
    fn text(&self, encoding: &'static Encoding) -> io::Result<impl Read + Send> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(Some(encoding).filter(|&known| known != UTF_8)).bom_override(true).utf8_passthru(true);
        Ok(decoder.strip_bom(true).build(self.bytes()?))
    }
}

/// Appends up to `most` bytes, and says whether the input has ended.
fn read_up_to(input: &mut impl Read, most: usize, bytes: &mut Vec<u8>) -> io::Result<bool> {
    let start = bytes.len();
    bytes.resize(start + most, 0);
    let mut filled = start;
    while filled < bytes.len() {
        match input.read(&mut bytes[filled..])? {
            0 => break,
            count => filled += count,
        }
    }
    bytes.truncate(filled);
    Ok(filled < start + most)
}

impl TextSource {
    pub fn open(origin: Origin, title: String, options: &DataConfig, hints: &Hints) -> Result<(Heading, Self)> {
        let failed = |error| Error::table(&title, error);
        let encoding = match &options.encoding {
            Some(label) => Encoding::for_label(label.as_bytes()).ok_or_else(|| {
                Error::setting("data.encoding", "unknown encoding; try \"utf-8\" or \"windows-1252\"")
            })?,
            None => {
                let mut start = Vec::new();
                origin
                    .bytes()
                    .and_then(|bytes| bytes.take(SAMPLE_BYTES as u64).read_to_end(&mut start))
                    .map_err(failed)?;
                encoding_of(&start)
            }
        };
        let sample = sample_lines(origin.text(encoding).map_err(failed)?).map_err(failed)?;
        if sample.contains(&0) {
            let problem = "is not text, Parquet or a workbook; for UTF-16 with no byte-order mark, set data.encoding";
            return Err(Error::table(&title, problem));
        }
        let skipped = options.skip_rows.unwrap_or(0);
        let line_end = if sample.contains(&b'\n') { b'\n' } else { b'\r' };
        let sample: Vec<u8> =
            sample.split_inclusive(|&byte| byte == line_end).skip(skipped).flatten().copied().collect();

        let dialect = Dialect::detect(&sample, options)?;
        let mut records = dialect.first_records(&sample);
        records.iter_mut().for_each(|record| record.line += skipped as u32);
        let decimal =
            options.decimal.map_or_else(|| dialect.decimal_mark(&records, hints.decimal_comma, &title), Ok)?;
        let notation = Notation::new(decimal, options);
        let top = header::find_top(&records, &notation, options, &hints.names, &title)?;

        let mut format = vec![dialect.describe()];
        format.extend((decimal == ',').then(|| "decimal commas".into()));
        format.push(if top.has_header { "a header" } else { "no header" }.into());
        let titles = top.title_lines + skipped;
        format.extend((titles > 0).then(|| format!("{} skipped", counted(titles, "title line"))));
        let first_row = records
            .into_iter()
            .find(|record| Some(record.line) == top.first_row_line)
            .map(|record| record.cells)
            .unwrap_or_default();
        let heading =
            Heading { title, names: top.names, named: top.has_header, notation, format: format.join(", "), first_row };
        Ok((heading, Self { origin, encoding, dialect, first_row_line: top.first_row_line }))
    }

    pub fn for_each_chunk(
        &self,
        heading: &Heading,
        wants: &[Want],
        each: &mut dyn FnMut(Vec<Table>) -> Result<()>,
    ) -> Result<()> {
        let Some(first_row_line) = self.first_row_line else { return Ok(()) };
        let failed = |error| Error::table(&heading.title, error);
        let mut input = BufReader::new(self.origin.text(self.encoding).map_err(failed)?);
        // Empty rows just above the first that has values are the table's too.
        let mut rest = Vec::new();
        let mut lines = 0;
        for line in 1..first_row_line {
            let start = rest.len();
            input.read_until(self.dialect.line_end(), &mut rest).map_err(failed)?;
            if rest[start..].iter().any(|&byte| byte != self.dialect.separator() && !byte.is_ascii_whitespace()) {
                rest.clear();
                lines = line;
            }
        }
        let mut blocks = Blocks { input, dialect: self.dialect, rest, lines, ended: false };
        let mut next_batch = || -> Result<Vec<Block>> {
            std::iter::from_fn(|| blocks.next(&heading.title).transpose()).take(BLOCKS_AT_ONCE).collect()
        };
        let mut batch = next_batch()?;
        while !batch.is_empty() {
            let parse = || batch.par_iter().map(|block| self.parse(block, heading, wants)).collect::<Vec<_>>();
            let (following, chunks) = rayon::join(&mut next_batch, parse);
            each(chunks.into_iter().collect::<Result<_>>()?)?;
            batch = following?;
        }
        Ok(())
    }

    fn parse(&self, block: &Block, heading: &Heading, wants: &[Want]) -> Result<Table> {
        let mut wants = wants.to_vec();
        // Each pass either succeeds or finds more columns of text. The first row shows nearly all of them.
        loop {
            if let Some(table) = self.try_parse(block, heading, &mut wants)? {
                return Ok(table);
            }
        }
    }

    fn try_parse(&self, block: &Block, heading: &Heading, wants: &mut [Want]) -> Result<Option<Table>> {
        let width = wants.len();
        let most_rows = (memchr::memchr_iter(b'\n', &block.bytes).count() + 1).min(block.bytes.len() / width + 1);
        let room = |want: &Want| Vec::with_capacity(if *want == Want::Infer { most_rows } else { 0 });
        let mut numbers: Vec<Vec<f64>> = wants.iter().map(room).collect();
        let mut texts: Vec<TextBuilder> = wants.iter().map(|_| TextBuilder::default()).collect();
        let mut lines = Vec::with_capacity(most_rows);
        let has_quotes = memchr::memchr(b'"', &block.bytes).is_some();
        let mut found_text = false;
        let mut empty_lines = if width == 1 { block.blank_lines() } else { Vec::new() };

        let mut reader = self.dialect.reader(&block.bytes);
        let mut record = csv::ByteRecord::new();
        while reader.read_byte_record(&mut record).map_err(|error| Error::table(&heading.title, error))? {
            let line = block.lines_before + line_of(&record, &block.bytes);
            if record.as_slice().trim_ascii().is_empty() {
                empty_lines.extend((record.len() >= width && width > 1).then_some(line));
                continue;
            }
            let refuse = |problem: String| Error::line(&heading.title, line, problem);
            if has_quotes && self.swallows_rows(&record, width) {
                return Err(refuse("a quote opens here and runs over the rows below; close it or remove it".into()));
            }
            if record.len() != width
                && (record.len() < width || record.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty()))
            {
                let cells = counted(record.len(), "cell");
                return Err(refuse(format!(
                    "has {cells} where the table has {width} columns; mend or remove the line"
                )));
            }
            for (column, cell) in record.iter().take(width).enumerate() {
                match wants[column] {
                    Want::Infer => match heading.notation.number(cell) {
                        Some(value) => numbers[column].push(value),
                        None => (wants[column], found_text) = (Want::Text, true),
                    },
                    Want::Text => texts[column].push(str::from_utf8(cell).map_err(|_| {
                        refuse(
                            "is not UTF-8, as the lines above are; set data.encoding, such as \"windows-1252\"".into(),
                        )
                    })?),
                    Want::Skip => {}
                }
            }
            if found_text && lines.is_empty() {
                break;
            }
            lines.push(line);
        }
        let columns = wants.iter().zip(numbers).zip(texts).map(|((want, numbers), text)| match want {
            Want::Text => Cells::Text(text.finish()),
            _ => Cells::Numbers(numbers),
        });
        Ok((!found_text).then(|| Table { columns: columns.collect(), lines, empty_lines }))
    }

    /// A cell may hold line breaks, but not a row's worth of separators as well.
    fn swallows_rows(&self, record: &csv::ByteRecord, width: usize) -> bool {
        let separators = |text: &[u8]| memchr::memchr_iter(self.dialect.separator(), text).count();
        record.as_slice().contains(&b'\n')
            && record.iter().enumerate().any(|(column, cell)| {
                let lines: Vec<&[u8]> = cell.trim_ascii_end().split(|&byte| byte == b'\n').collect();
                // The cell's first line completes its own row, and its second is a row or the start of one.
                lines.len() > 1
                    && separators(lines[0]) + column + 1 == width
                    && (separators(lines[1]) + 1 == width || (lines.len() == 2 && separators(lines[1]) == column))
            })
    }
}

/// The whole lines at the start of a text: about a megabyte, and more if the lines are very long.
fn sample_lines(mut text: impl Read) -> io::Result<Vec<u8>> {
    let mut sample = Vec::new();
    while text.by_ref().take(SAMPLE_BYTES as u64).read_to_end(&mut sample)? == SAMPLE_BYTES {
        if memchr::memchr2_iter(b'\n', b'\r', &sample).nth(20).is_some() || sample.len() >= limits::RECORD_BYTES {
            sample.truncate(memchr::memrchr2(b'\n', b'\r', &sample).unwrap_or(0));
            break;
        }
    }
    Ok(sample)
}

/// Cuts a stream between records.
struct Blocks<R> {
    input: R,
    dialect: Dialect,
    /// What was read past the end of the last block.
    rest: Vec<u8>,
    lines: u32,
    ended: bool,
}

impl<R: Read> Blocks<R> {
    fn next(&mut self, title: &str) -> Result<Option<Block>> {
        let mut bytes = std::mem::take(&mut self.rest);
        while !self.ended {
            if bytes.len() > limits::RECORD_BYTES {
                let problem =
                    format!("the row is over the limit of {} MB; is a quote never closed?", limits::RECORD_BYTES >> 20);
                return Err(Error::line(title, self.lines + 1, problem));
            }
            let more = BLOCK_BYTES.max(bytes.len());
            self.ended = read_up_to(&mut self.input, more, &mut bytes).map_err(|error| Error::table(title, error))?;
            let whole = if self.ended { bytes.len() } else { self.whole_records(&bytes) };
            if whole > 0 {
                self.rest = bytes.split_off(whole);
                if let std::borrow::Cow::Owned(tidy) = self.dialect.tidy(&bytes) {
                    bytes = tidy;
                }
                let lines_before = self.lines;
                self.lines = lines_before.saturating_add(memchr::memchr_iter(b'\n', &bytes).count() as u32);
                return Ok(Some(Block { bytes, lines_before }));
            }
        }
        Ok(None)
    }

    /// The length of the records that are certainly complete.
    fn whole_records(&self, bytes: &[u8]) -> usize {
        let mut line_ends = memchr::memchr_iter(self.dialect.line_end(), bytes).map(|end| end + 1);
        if memchr::memchr(b'"', bytes).is_none() {
            return line_ends.next_back().unwrap_or(0);
        }
        // A line break may be inside quotes, so find the line on which the last record starts.
        let tidy = self.dialect.tidy(bytes);
        let mut reader = self.dialect.reader(&tidy);
        let mut record = csv::ByteRecord::new();
        let mut last = 1;
        while reader.read_byte_record(&mut record).unwrap_or(false) {
            last = line_of(&record, &tidy);
        }
        line_ends.take(last as usize - 1).last().unwrap_or(0)
    }
}
