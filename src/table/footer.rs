//! Summaries and footnotes below a table of text, told by their shape. [`super::summary`] tells others by arithmetic.

use std::collections::VecDeque;

use super::blocks::Block;
use super::dialect::{Dialect, SampleRecord, line_of};
use super::header::{Content, content, first_cell, is_numeric, is_word};
use super::summary::{FEWEST_ROWS_ABOVE, Statistic, is_filler};
use super::{Heading, Known, Notation};
use crate::Note;

const MOST_LINES: usize = 40;
/// With the rows that they are compared to.
const LAST_RECORDS: usize = 300;
const NOTE_MARKS: [char; 9] = ['`', '*', '†', '‡', '#', '(', '©', '¹', '²'];

/// Where a record stands in its block.
struct Place {
    byte: usize,
    after_blank: bool,
}

/// The rows above what may be a footer.
struct Above<'a> {
    rows: &'a [SampleRecord],
    width: usize,
    notation: &'a Notation,
    known: Option<&'a Known>,
}

/// Takes the footer, if there is one, off a table's last block.
pub(super) fn cut(block: &mut Block, dialect: Dialect, heading: &Heading, known: Option<&Known>) -> Option<Note> {
    let width = Some(heading.names.len()).filter(|&width| width > 1)?;
    let (records, places) = last_records(block, dialect);
    // In a double-spaced file, a blank line sets nothing apart.
    let blanks_count = |start: usize| 4 * places[..start].iter().filter(|place| place.after_blank).count() < start;
    let is_footer = |&start: &usize| {
        let above = Above { rows: &records[..start], width, notation: &heading.notation, known };
        (start..records.len()).all(|index| {
            let is_apart = places[start..=index].iter().any(|place| place.after_blank) && blanks_count(start);
            let record = &records[index];
            // What a model could read is a row, unless it is one marked cell, as a footnote in a sheet is.
            let is_row = known.is_some_and(|known| known.could_be_row(record, &heading.names, &heading.notation))
                && !(filled(record).count() == 1 && is_marked(first_cell(record)));
            above.is_summary(record, is_apart) || (!is_row && above.is_note(record, is_apart))
        })
    };
    let start = (records.len().saturating_sub(MOST_LINES).max(1)..records.len()).find(is_footer)?;
    block.bytes.truncate(places[start].byte);
    let starts = records[start..].iter().map(|record| first_cell(record).into()).collect();
    Some(Note::Footer { line: records[start].line, starts })
}

/// Those that are not blank.
fn last_records(block: &Block, dialect: Dialect) -> (Vec<SampleRecord>, Vec<Place>) {
    let mut last = VecDeque::new();
    for record in dialect.reader(&block.bytes).into_byte_records().flatten() {
        if !record.as_slice().trim_ascii().is_empty() {
            last.push_back(record);
            last.drain(..last.len().saturating_sub(LAST_RECORDS));
        }
    }
    let mut next_line = u32::MAX;
    let describe = |record: csv::ByteRecord| {
        let line = line_of(&record, &block.bytes);
        let byte = record.position().map_or(0, |position| position.byte() as usize);
        let after_blank = line > next_line;
        next_line = line + 1 + memchr::memchr_iter(b'\n', record.as_slice()).count() as u32;
        let cells = record.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect();
        (SampleRecord { line: block.lines_before + line, cells }, Place { byte, after_blank })
    };
    last.into_iter().map(describe).unzip()
}

fn filled(record: &SampleRecord) -> impl Iterator<Item = (usize, &String)> {
    record.cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty())
}

fn is_marked(cell: &str) -> bool {
    cell.starts_with(NOTE_MARKS) || cell.ends_with(':') || cell.contains(": ")
}

impl Above<'_> {
    fn cells(&self, column: usize) -> impl Iterator<Item = &String> {
        self.rows.iter().filter_map(move |row| row.cells.get(column))
    }

    fn has_numbers(&self, column: usize) -> bool {
        matches!(content(self.rows, column, self.notation), Content::Numbers)
    }

    fn has(&self, column: usize, cell: &str) -> bool {
        self.cells(column).any(|other| other.eq_ignore_ascii_case(cell))
            || self.known.is_some_and(|known| known.has_level(cell))
    }

    fn is_word(&self, cell: &str) -> bool {
        is_word(cell, self.notation)
    }

    /// Numbers under one new label such as `Mean`, in a record that cannot be, or is set apart from, a row.
    fn is_summary(&self, record: &SampleRecord, is_apart: bool) -> bool {
        let mut words = filled(record).filter(|(_, cell)| self.is_word(cell) && !is_filler(cell));
        let (Some((column, label)), None) = (words.next(), words.next()) else { return false };
        let Some(statistic) = Statistic::named(label).filter(|_| !self.has(column, label)) else { return false };
        let is_misplaced = self.rows.len() >= FEWEST_ROWS_ABOVE && self.has_numbers(column);
        let is_total = || matches!(statistic, Statistic::Sum) && self.is_exceeded_by(record);
        is_apart || record.cells.len() != self.width || is_misplaced || is_total()
    }

    /// Whether most of a record's numbers are over twice any above them.
    fn is_exceeded_by(&self, record: &SampleRecord) -> bool {
        let size = |cell: &String| self.notation.number(cell.as_bytes()).filter(|value| !value.is_nan()).map(f64::abs);
        let vote = |(column, cell): (usize, &String)| {
            let own = size(cell)?;
            Some(self.cells(column).filter_map(size).all(|other| 2.0 * other < own))
        };
        let votes: Vec<bool> = filled(record).filter_map(vote).collect();
        self.rows.len() >= FEWEST_ROWS_ABOVE && 2 * votes.iter().filter(|&&exceeds| exceeds).count() > votes.len()
    }

    /// A record that starts with words unlike its column's, and has little else of a row.
    fn is_note(&self, record: &SampleRecord, is_apart: bool) -> bool {
        let Some((column, first)) = filled(record).next().filter(|(_, cell)| self.is_word(cell)) else { return false };
        if self.has(column, first) {
            return false;
        }
        let is_marked = is_marked(first) && !self.cells(column).any(|cell| is_marked(cell));
        let words = |cell: &String| cell.split_whitespace().count();
        let is_prose = self.cells(column).all(|cell| 2 * words(cell).max(1) < words(first));
        let is_whole = record.cells.len() == self.width;
        let fits =
            |(column, cell): (usize, &String)| self.has(column, cell) || (is_numeric(cell) && self.has_numbers(column));
        let is_like_a_row = || is_whole && filled(record).skip(1).any(fits);
        let is_alone = filled(record).count() == 1;
        match is_apart {
            // A row that was cut short starts as rows do, and is still an error.
            false => (is_marked || (is_prose && (is_alone || !is_whole))) && !is_like_a_row(),
            true if is_alone || first.ends_with(':') => true,
            true => {
                let is_misplaced = |(column, cell): (usize, &String)| self.is_word(cell) && self.has_numbers(column);
                !is_like_a_row() && (is_marked || is_prose || filled(record).any(is_misplaced))
            }
        }
    }
}
