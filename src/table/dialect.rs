//! Working out a text file's separator and decimal mark from its first lines.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::notation::spelled_number;
use crate::config::DataConfig;
use crate::wording::quoted;
use crate::{Error, Result};

/// The separator that stands for any run of spaces and tabs.
const WHITESPACE: u8 = b' ';
const SAMPLE_RECORDS: usize = 500;

/// How lines divide into cells.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    separator: u8,
    /// Spaces come between a separator and an opening quote.
    padded_quotes: bool,
    /// Lines end in a carriage return alone.
    bare_returns: bool,
}

/// One of a file's first records, with trimmed cells.
pub(super) struct SampleRecord {
    pub line: u32,
    pub cells: Vec<String>,
}

impl Dialect {
    fn new(separator: u8, sample: &[u8]) -> Self {
        let padded_quotes = memchr::memmem::find(sample, &[separator, b' ', b'"']).is_some();
        Self { separator, padded_quotes, bare_returns: !sample.contains(&b'\n') && sample.contains(&b'\r') }
    }

    /// The user's separator, or the one that gives the most regular rows with the most numbers in them.
    pub fn detect(sample: &[u8], options: &DataConfig) -> Result<Self> {
        let separator = match options.separator.as_deref() {
            Some("tab" | "\\t") => b'\t',
            Some("whitespace" | "space") => WHITESPACE,
            Some(one) if one.len() == 1 && !one.contains(['"', '\n', '\r']) => one.as_bytes()[0],
            Some(_) => {
                return Err(Error::setting("data.separator", "must be one character, \"tab\" or \"whitespace\""));
            }
            None => {
                let merit = |separator| Self::new(separator, sample).merit(sample);
                // Of equals the last is taken: a tab or a semicolon is seldom part of a cell.
                let merits = [WHITESPACE, b',', b'|', b';', b'\t'].map(|separator| (separator, merit(separator)));
                merits.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(b',', |best| best.0)
            }
        };
        Ok(Self::new(separator, sample))
    }

    fn merit(self, sample: &[u8]) -> f64 {
        let records = self.sample_records(sample, 100);
        let width = usual_width(&records);
        let regular: Vec<_> = records.iter().filter(|record| record.cells.len() == width).collect();
        let cells = || regular.iter().rev().take(20).flat_map(|record| &record.cells);
        let numbers = cells().filter(|cell| is_number(cell)).count() as f64 / cells().count().max(1) as f64;
        let regularity = regular.len() as f64 / records.len().max(1) as f64;
        match (width, self.separator) {
            (0 | 1, _) => 0.0,
            // Spaces are common inside cells, so they separate only where nothing else does as well.
            (_, WHITESPACE) => 0.75 * regularity + 0.75 * numbers,
            _ => regularity + 0.75 * numbers,
        }
    }

    pub fn separator(self) -> u8 {
        self.separator
    }

    pub fn line_end(self) -> u8 {
        if self.bare_returns { b'\r' } else { b'\n' }
    }

    pub fn describe(self) -> String {
        let name = match self.separator {
            b',' => "comma",
            b';' => "semicolon",
            b'\t' => "tab",
            WHITESPACE => "whitespace",
            other => &quoted(&char::from(other).to_string()),
        };
        format!("{name}-separated text")
    }

    /// Rewrites whole lines in the form that the CSV reader knows: one separator between cells and `\n` at the end.
    pub fn tidy(self, lines: &[u8]) -> Cow<'_, [u8]> {
        if self.separator != WHITESPACE && !self.padded_quotes && !self.bare_returns {
            return Cow::Borrowed(lines);
        }
        let mut tidy = Vec::with_capacity(lines.len());
        let mut at_cell_start = true;
        let mut quoted_cell = false;
        let mut in_quotes = false;
        for &byte in lines {
            let byte = match byte {
                b'\r' if self.bare_returns => b'\n',
                b'\t' if self.separator == WHITESPACE && !in_quotes => WHITESPACE,
                other => other,
            };
            if at_cell_start && byte == b' ' {
                continue;
            }
            let ends_line = matches!(byte, b'\n' | b'\r');
            if ends_line && at_cell_start && tidy.last() == Some(&WHITESPACE) {
                tidy.pop();
            }
            quoted_cell = if at_cell_start { byte == b'"' } else { quoted_cell };
            in_quotes ^= quoted_cell && byte == b'"';
            at_cell_start = !in_quotes && (ends_line || byte == self.separator);
            tidy.push(byte);
        }
        Cow::Owned(tidy)
    }

    /// A reader of tidied lines.
    pub fn reader(self, lines: &[u8]) -> csv::Reader<&[u8]> {
        csv::ReaderBuilder::new().delimiter(self.separator).has_headers(false).flexible(true).from_reader(lines)
    }

    /// The first records that are not blank.
    pub fn first_records(self, sample: &[u8]) -> Vec<SampleRecord> {
        self.sample_records(sample, SAMPLE_RECORDS)
    }

    fn sample_records(self, sample: &[u8], most: usize) -> Vec<SampleRecord> {
        let end = memchr::memchr_iter(self.line_end(), sample).nth(4 * most).unwrap_or(sample.len());
        let lines = self.tidy(&sample[..end]);
        let records = self.reader(&lines).into_byte_records().flatten().map(|record| SampleRecord {
            line: line_of(&record, &lines),
            cells: record.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect(),
        });
        records.filter(|record| record.cells.iter().any(|cell| !cell.is_empty())).take(most).collect()
    }

    /// The mark that most cells can only be read with. `1,234` alone could be either, and is not guessed.
    pub fn decimal_mark(self, records: &[SampleRecord], expects_commas: bool, title: &str) -> Result<char> {
        let mut points = 0;
        let mut commas = 0;
        let mut unclear = None;
        let mut as_expected = false;
        for record in records {
            for cell in record.cells.iter().filter(|cell| cell.contains(['.', ','])) {
                match (spelled_number(cell, false), spelled_number(cell, true)) {
                    (Some(_), None) => points += 1,
                    (None, Some(_)) => commas += 1,
                    (Some(_), Some(_)) if expects_commas && cell.contains(',') => as_expected = true,
                    (Some(_), Some(_)) => {
                        let has_custom =
                            self.separator == b',' || (self.separator != b';' && cell.contains('.') && !expects_commas);
                        unclear = unclear.or((!has_custom).then_some((record.line, cell)));
                    }
                    (None, None) => {}
                }
            }
        }
        match unclear {
            _ if as_expected && points == 0 => Ok(','),
            Some((line, cell)) if points + commas == 0 => {
                let problem = format!("{} may have a decimal mark or a thousands mark; set data.decimal", quoted(cell));
                Err(Error::line(title, line, problem))
            }
            _ => Ok(if commas > points { ',' } else { '.' }),
        }
    }
}

/// The line, from 1, on which a record's first cell stands. The reader's own position precedes any blank lines.
pub(super) fn line_of(record: &csv::ByteRecord, lines: &[u8]) -> u32 {
    record.position().map_or(1, |position| {
        let breaks = lines[position.byte() as usize..].iter().take_while(|byte| matches!(byte, b'\n' | b'\r'));
        position.line() as u32 + breaks.filter(|&&byte| byte == b'\n').count() as u32
    })
}

pub(super) fn is_number(cell: &str) -> bool {
    spelled_number(cell, false).or_else(|| spelled_number(cell, true)).is_some()
}

/// The number of cells that most records have; of two as common, the larger.
pub(super) fn usual_width(records: &[SampleRecord]) -> usize {
    let mut counts = BTreeMap::new();
    records.iter().for_each(|record| *counts.entry(record.cells.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(width, _)| width)
}
