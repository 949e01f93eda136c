//! From a block of delimited text to columns.
//!
//! The `csv` crate defines how cells are split, rather than Polars, whose reader has no line numbers, turns short rows
//! into missing cells and can lose rows after a stray quote. A block with nothing unusual in it is split in place.

use std::str::Utf8Error;

use super::blocks::Block;
use super::cells::TextBuilder;
use super::dialect::{Dialect, line_of};
use super::{Cells, Heading, Notation, Table, Want};
use crate::wording::counted;
use crate::{Error, Result};

/// Separators that cannot be part of a number with a decimal point.
const PLAIN_SEPARATORS: &[u8] = b",;\t| ";

pub(super) struct Parser<'a> {
    pub dialect: Dialect,
    pub heading: &'a Heading,
}

/// The columns of one pass over a block.
struct Columns<'a> {
    notation: &'a Notation,
    wants: Vec<Want>,
    numbers: Vec<Vec<f64>>,
    texts: Vec<TextBuilder>,
    lines: Vec<u32>,
    empty_lines: Vec<u32>,
    /// Some column has turned out to hold text, so the pass serves only to find others that do.
    found_text: bool,
}

impl<'a> Columns<'a> {
    fn new(wants: Vec<Want>, block: &Block, notation: &'a Notation) -> Self {
        let most_rows = (block.line_breaks + 1).min(block.bytes.len() / wants.len() + 1);
        let room = |want: &Want| Vec::with_capacity(if *want == Want::Infer { most_rows } else { 0 });
        Self {
            notation,
            numbers: wants.iter().map(room).collect(),
            texts: wants.iter().map(|_| TextBuilder::default()).collect(),
            lines: Vec::with_capacity(most_rows),
            empty_lines: if wants.len() == 1 { block.blank_lines() } else { Vec::new() },
            found_text: false,
            wants,
        }
    }

    fn push(&mut self, column: usize, cell: &[u8]) -> std::result::Result<(), Utf8Error> {
        match self.wants[column] {
            Want::Infer => match self.notation.number_unless_code(cell) {
                Some(value) => self.numbers[column].push(value),
                None => {
                    self.wants[column] = Want::Text;
                    self.found_text = true;
                }
            },
            Want::Text => self.texts[column].push(str::from_utf8(cell)?),
            Want::Skip => {}
        }
        Ok(())
    }

    /// Whether to go on. The first row shows nearly all columns of text, so a pass that finds any there ends at once.
    fn end_row(&mut self, line: u32) -> bool {
        self.lines.push(line);
        !self.found_text || self.lines.len() > 1
    }

    fn finish(self) -> Table {
        let columns = self.wants.iter().zip(self.numbers).zip(self.texts).map(|((want, numbers), text)| match want {
            Want::Text => Cells::Text(text.finish()),
            _ => Cells::Numbers(numbers),
        });
        Table { columns: columns.collect(), lines: self.lines, empty_lines: self.empty_lines }
    }
}

impl Parser<'_> {
    pub fn parse(&self, block: &Block, wants: &[Want]) -> Result<Table> {
        let start = |wants: Vec<Want>| Columns::new(wants, block, &self.heading.notation);
        let mut columns = start(wants.to_vec());
        let mut is_plain = PLAIN_SEPARATORS.contains(&self.dialect.separator());
        // Each pass succeeds, finds more columns of text, or finds that the block is not plain.
        loop {
            if !is_plain {
                self.split_any(block, &mut columns)?;
            } else if self.split_plain(block, &mut columns).is_none() {
                is_plain = false;
                columns = start(columns.wants);
                continue;
            }
            if !columns.found_text {
                return Ok(columns.finish());
            }
            columns = start(columns.wants);
        }
    }

    /// Parses numbers where they lie. `None` unless each line is one whole row, with no quote inside a quoted cell.
    fn split_plain(&self, block: &Block, columns: &mut Columns) -> Option<()> {
        let separator = self.dialect.separator();
        let notation = &self.heading.notation;
        let last = columns.wants.len() - 1;
        let mut rest = &block.bytes[..];
        let mut line = block.lines_before;
        while !rest.is_empty() {
            let mut is_blank = true;
            for column in 0..=last {
                let after_cell = |bytes| if column == last { after_line(bytes) } else { after(separator, bytes) };
                if columns.wants[column] == Want::Infer
                    && !notation.decimal_comma
                    && let Some((value, length)) = notation.leading_number(rest)
                    && let Some(following) = after_cell(&rest[length..])
                {
                    columns.numbers[column].push(value);
                    is_blank = false;
                    rest = following;
                    continue;
                }
                let (cell, following) = leading_cell(rest, separator)?;
                rest = after_cell(following)?;
                is_blank &= cell.trim_ascii().is_empty();
                columns.push(column, cell).ok()?;
            }
            line += 1;
            if is_blank {
                return None;
            }
            if !columns.end_row(line) {
                break;
            }
        }
        Some(())
    }

    fn split_any(&self, block: &Block, columns: &mut Columns) -> Result<()> {
        let title = &self.heading.title;
        let width = columns.wants.len();
        let has_quotes = memchr::memchr(b'"', &block.bytes).is_some();
        let mut reader = self.dialect.reader(&block.bytes);
        let mut record = csv::ByteRecord::new();
        while reader.read_byte_record(&mut record).map_err(|error| Error::table(title, error))? {
            let line = block.lines_before + line_of(&record, &block.bytes);
            if record.as_slice().trim_ascii().is_empty() {
                columns.empty_lines.extend((record.len() >= width && width > 1).then_some(line));
                continue;
            }
            let refuse = |problem: &str| Error::line(title, line, problem);
            if has_quotes && self.swallows_rows(&record, width) {
                return Err(refuse("a quote opens here and runs over the rows below; close it or remove it"));
            }
            if record.len() < width || record.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty()) {
                let cells = counted(record.len(), "cell");
                return Err(refuse(&format!(
                    "has {cells} where the table has {width} columns; mend or remove the line"
                )));
            }
            for (column, cell) in record.iter().take(width).enumerate() {
                columns.push(column, cell).map_err(|_| {
                    refuse("is not UTF-8, as the lines above are; set data.encoding, such as \"windows-1252\"")
                })?;
            }
            if !columns.end_row(line) {
                break;
            }
        }
        Ok(())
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

/// The cell that `bytes` start with, and what follows it. `None` if its quotes do not close on this line.
fn leading_cell(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let Some(quoted) = bytes.strip_prefix(b"\"") else {
        return Some(bytes.split_at(memchr::memchr3(separator, b'\n', b'\r', bytes).unwrap_or(bytes.len())));
    };
    let (cell, following) = quoted.split_at(memchr::memchr2(b'"', b'\n', quoted)?);
    Some((cell, after(b'"', following)?))
}

#[inline]
fn after(byte: u8, bytes: &[u8]) -> Option<&[u8]> {
    bytes.split_first().filter(|(first, _)| **first == byte).map(|(_, rest)| rest)
}

#[inline]
fn after_line(bytes: &[u8]) -> Option<&[u8]> {
    match bytes {
        [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] => Some(rest),
        [] => Some(bytes),
        _ => None,
    }
}
