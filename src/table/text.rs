//! Delimited text, read in blocks of whole records that are parsed in parallel.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use rayon::prelude::*;

use super::blocks::{Block, Blocks, row_too_long};
use super::dialect::{Dialect, SampleRecord, usual_width};
use super::parse::Parser;
use super::ticks::CommaLists;
use super::{Body, Heading, Hints, Known, Notation, Source, Table, Want, footer, header};
use crate::config::DataConfig;
use crate::files::encoding_of;
use crate::wording::counted;
use crate::{Error, Note, Result, limits};

const SAMPLE_BYTES: usize = 1 << 20;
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
    /// Their cells, such as `1,3`, may be lists of options, which only the whole column can tell.
    listing_columns: HashSet<usize>,
    further_headers: Option<Note>,
    seeks_footer: bool,
    known: Option<Box<Known>>,
    footer: OnceLock<Note>,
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
        if sample.len() > limits::RECORD_BYTES
            && memchr::memchr2(b'\n', b'\r', &sample[..=limits::RECORD_BYTES]).is_none()
        {
            return Err(row_too_long(&title, 1));
        }
        let skipped = options.skip_rows.unwrap_or(0);
        let line_end = if sample.contains(&b'\n') { b'\n' } else { b'\r' };
        let sample: Vec<u8> =
            sample.split_inclusive(|&byte| byte == line_end).skip(skipped).flatten().copied().collect();

        let dialect = find_dialect(&sample, options, &hints.names)?;
        let mut records = dialect.first_records(&sample);
        records.iter_mut().for_each(|record| record.line += skipped as u32);
        let lists = CommaLists::among(&records, dialect.separator() == b',', hints);
        let find_decimal =
            || dialect.decimal_mark(lists.others.as_deref().unwrap_or(&records), hints.decimal_comma, &title);
        let decimal = options.decimal.map_or_else(find_decimal, Ok)?;
        let notation = Notation::new(decimal, options);
        let top = header::find_top(&records, &notation, options, hints, &title)?;

        let mut format = vec![dialect.describe()];
        format.extend((decimal == ',').then(|| "decimal commas".into()));
        format.push(if top.has_header { "a header" } else { "no header" }.into());
        let titles = top.title_lines + skipped;
        format.extend((titles > 0).then(|| format!("{} skipped", counted(titles, "title line"))));
        if encoding != UTF_8 {
            let remedy = if options.encoding.is_none() { "; if not, set data.encoding" } else { "" };
            format.push(format!("encoded as {}{remedy}", encoding.name()));
        }
        let first_row = records
            .into_iter()
            .find(|record| Some(record.line) == top.first_row_line)
            .map(|record| record.cells)
            .unwrap_or_default();
        let heading =
            Heading { title, names: top.names, named: top.has_header, notation, format: format.join(", "), first_row };
        let source = Self {
            origin,
            encoding,
            dialect,
            first_row_line: top.first_row_line,
            listing_columns: lists.possible,
            further_headers: top.further_headers,
            seeks_footer: !options.as_given,
            known: hints.known.clone().map(Box::new),
            footer: OnceLock::new(),
        };
        Ok((heading, source))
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
        let mut blocks = Blocks::new(rest, input, lines, self.dialect, &heading.title);
        let mut next_batch = || -> Result<Vec<Block>> {
            let mut batch: Vec<Block> =
                std::iter::from_fn(|| blocks.next().transpose()).take(BLOCKS_AT_ONCE).collect::<Result<_>>()?;
            if let Some(last) = batch.last_mut().filter(|block| block.is_last && self.seeks_footer)
                && let Some(note) = footer::cut(last, self.dialect, heading, self.known.as_deref())
            {
                self.footer.get_or_init(|| note);
            }
            Ok(batch)
        };
        let mut wants = wants.to_vec();
        for (column, want) in wants.iter_mut().enumerate() {
            if *want == Want::Infer && self.listing_columns.contains(&column) {
                *want = Want::Text;
            }
        }
        let parser = Parser { dialect: self.dialect, heading };
        let mut batch = next_batch()?;
        while !batch.is_empty() {
            let parse = || batch.par_iter().map(|block| parser.parse(block, &wants)).collect::<Vec<_>>();
            let (following, chunks) = rayon::join(&mut next_batch, parse);
            each(chunks.into_iter().collect::<Result<_>>()?)?;
            batch = following?;
        }
        Ok(())
    }
}

impl Source {
    /// The lines that were skipped as no part of the table. Those below it are known once all rows have been read.
    pub fn notes(&self) -> Vec<Note> {
        let Body::Text(text) = &self.body else { return Vec::new() };
        text.further_headers.iter().chain(text.footer.get()).cloned().collect()
    }
}

/// Decimal commas can pass for separators in a table that is set out with spaces. Its header then has none.
fn find_dialect(sample: &[u8], options: &DataConfig, names: &[&str]) -> Result<Dialect> {
    let found = Dialect::detect(sample, options)?;
    let lacks_commas = |line: &[u8]| !line.contains(&b',') && !line.trim_ascii().is_empty();
    let may_be_spaced = sample.split(|&byte| byte == found.line_end()).take(header::MOST_TITLES).any(lacks_commas);
    if options.separator.is_some() || found.separator() != b',' || !may_be_spaced {
        return Ok(found);
    }
    let has_header = |dialect: Dialect| {
        let records = dialect.first_records(sample);
        let width = usual_width(&records);
        let is_expected = |cell: &String| names.iter().any(|name| name.eq_ignore_ascii_case(cell));
        let is_header = |record: &SampleRecord| {
            let is_cut = |cell: &String| cell.contains(',') && dialect.separator() != b',';
            record.cells.len() == width && record.cells.iter().any(is_expected) && !record.cells.iter().any(is_cut)
        };
        width > 1 && records.iter().take(header::MOST_TITLES).any(is_header)
    };
    let spaced =
        Dialect::detect(sample, &DataConfig { separator: Some("whitespace".into()), ..DataConfig::default() })?;
    Ok(if !has_header(found) && has_header(spaced) { spaced } else { found })
}

/// The whole lines at the start of a text: about a megabyte, and more if the lines are very long.
fn sample_lines(mut text: impl Read) -> io::Result<Vec<u8>> {
    let mut sample = Vec::new();
    while text.by_ref().take(SAMPLE_BYTES as u64).read_to_end(&mut sample)? == SAMPLE_BYTES {
        if memchr::memchr2_iter(b'\n', b'\r', &sample).nth(20).is_some() || sample.len() > limits::RECORD_BYTES {
            sample.truncate(memchr::memrchr2(b'\n', b'\r', &sample).unwrap_or(sample.len()));
            break;
        }
    }
    Ok(sample)
}
