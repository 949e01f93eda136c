//! Cutting a stream of delimited text between records, so that the parts can be parsed in parallel.

use std::borrow::Cow;
use std::io::{self, Read};

use super::dialect::Dialect;
use crate::{Error, Result, limits};

const BLOCK_BYTES: usize = 512 << 10;

/// Tidied whole records, and the number of lines before them.
pub(super) struct Block {
    pub bytes: Vec<u8>,
    pub lines_before: u32,
    pub line_breaks: usize,
    /// The last block is a full one at least, or else the only one, so it shows what lies above a table's footer.
    pub is_last: bool,
}

impl Block {
    /// In a table of one column, these are its empty cells.
    pub fn blank_lines(&self) -> Vec<u32> {
        let lines = self.bytes.split_inclusive(|&byte| byte == b'\n').zip(self.lines_before + 1..);
        lines.filter(|(text, _)| matches!(text.trim_ascii(), b"" | b"\"\"")).map(|(_, line)| line).collect()
    }
}

pub(super) struct Blocks<'a, R> {
    input: R,
    title: &'a str,
    dialect: Dialect,
    /// What was read past the end of the last cut.
    rest: Vec<u8>,
    lines: u32,
    ended: bool,
    /// Cut already, to learn whether the one before it was the last.
    ahead: Option<Block>,
}

impl<'a, R: Read> Blocks<'a, R> {
    /// The stream is `start` and then `input`, and has `lines` above it.
    pub fn new(start: Vec<u8>, input: R, lines: u32, dialect: Dialect, title: &'a str) -> Self {
        Self { input, title, dialect, rest: start, lines, ended: false, ahead: None }
    }

    pub fn next(&mut self) -> Result<Option<Block>> {
        let Some(mut block) = self.ahead.take().map_or_else(|| self.cut(), |block| Ok(Some(block)))? else {
            return Ok(None);
        };
        self.ahead = self.cut()?;
        block.is_last = self.ended;
        if let Some(last) = self.ahead.take_if(|_| block.is_last) {
            block.bytes.extend(last.bytes);
            block.line_breaks += last.line_breaks;
        }
        Ok(Some(block))
    }

    fn cut(&mut self) -> Result<Option<Block>> {
        let mut bytes = std::mem::take(&mut self.rest);
        while !self.ended {
            if bytes.len() > limits::RECORD_BYTES {
                return Err(row_too_long(self.title, self.lines + 1));
            }
            let more = BLOCK_BYTES.max(bytes.len()).min(limits::RECORD_BYTES + 1 - bytes.len());
            self.ended =
                read_up_to(&mut self.input, more, &mut bytes).map_err(|error| Error::table(self.title, error))?;
            let whole = if self.ended { bytes.len() } else { self.whole_records(&bytes) };
            if whole > 0 {
                self.rest = bytes.split_off(whole);
                if let Cow::Owned(tidy) = self.dialect.tidy(&bytes) {
                    bytes = tidy;
                }
                let lines_before = self.lines;
                let line_breaks = memchr::memchr_iter(b'\n', &bytes).count();
                self.lines = lines_before.saturating_add(line_breaks as u32);
                return Ok(Some(Block { bytes, lines_before, line_breaks, is_last: false }));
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
        // A line break may be inside quotes. A quote opens at the start of a cell, or as the second of a doubled one.
        let tidy = self.dialect.tidy(bytes);
        let mut in_quotes = false;
        let mut closed_at = None;
        let mut lines = 0;
        let mut whole_lines = 0;
        for at in memchr::memchr2_iter(b'"', b'\n', &tidy) {
            if tidy[at] == b'\n' {
                lines += 1;
                whole_lines = if in_quotes { whole_lines } else { lines };
            } else if in_quotes {
                in_quotes = false;
                closed_at = Some(at);
            } else {
                let ends_cell = |byte: u8| byte == self.dialect.separator() || matches!(byte, b'\n' | b'\r');
                in_quotes = at == 0 || ends_cell(tidy[at - 1]) || closed_at == Some(at - 1);
            }
        }
        line_ends.take(whole_lines).last().unwrap_or(0)
    }
}

pub(super) fn row_too_long(title: &str, line: u32) -> Error {
    let problem = format!("the row is over the limit of {} MiB; is a quote never closed?", limits::RECORD_BYTES >> 20);
    Error::line(title, line, problem)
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
