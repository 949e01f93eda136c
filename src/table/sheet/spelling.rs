//! Spelling a sheet as CSV, with a line for each row and its merged cells filled in.

use std::io::Write;
use std::ops::RangeInclusive;

use calamine::ExcelDateTime;
use memchr::{memchr, memchr3};

use super::grid::{Cell, Grid, Place, Value};
use crate::table::{Table, Want};
use crate::wording::quoted;
use crate::{Error, Result, limits};

/// Day numbers below this fall in 1900, and so are lengths of time and not dates.
const FIRST_REAL_DAY: f64 = 366.0;
const MILLISECONDS_IN_A_DAY: f64 = 86_400_000.0;
/// A longer run of empty rows is no part of the table, and is spelled as blank lines.
const MOST_EMPTY_ROWS: u32 = 1000;

pub(super) struct Spelled {
    pub csv: Vec<u8>,
    pub uncomputed: Uncomputed,
}

/// Formulas with no stored value, in order. They are an error only where a table's rows and wanted columns have them.
#[derive(Default)]
pub(in crate::table) struct Uncomputed(Vec<Formula>);

struct Formula {
    line: u32,
    /// In the table.
    column: usize,
    place: Place,
}

impl Uncomputed {
    pub fn check(&self, chunk: &Table, wants: &[Want], title: &str) -> Result<()> {
        let first_line = chunk.lines.first().copied().unwrap_or(u32::MAX);
        let from_there = self.0[self.0.partition_point(|formula| formula.line < first_line)..].iter();
        let mut within = from_there.take_while(|formula| Some(&formula.line) <= chunk.lines.last());
        let is_read = |formula: &&Formula| {
            wants.get(formula.column).is_some_and(|&want| want != Want::Skip)
                && chunk.lines.binary_search(&formula.line).is_ok()
        };
        within.find(is_read).map_or(Ok(()), |Formula { place, .. }| {
            let remedy = "recalculate the workbook in Excel or LibreOffice and save it";
            Err(Error::table(title, format!("cell {place} is a formula with no stored value; {remedy}")))
        })
    }
}

/// A value that stands in its column down to a row.
#[derive(Clone, Copy)]
struct Cover<'a> {
    cell: &'a Cell,
    last_row: u32,
}

struct Speller<'a> {
    grid: &'a Grid,
    decimal_comma: bool,
    /// The number of cells in each of the sheet's columns.
    heights: Vec<usize>,
    has_dates: Vec<bool>,
    body: RangeInclusive<u32>,
    covers: Vec<Option<Cover<'a>>>,
    /// The line that is being written, from 1.
    line: u32,
    spelled: Spelled,
}

pub(super) fn spell(grid: &Grid, decimal_comma: bool, title: &str) -> Result<Spelled> {
    let mut speller = Speller::new(grid, decimal_comma);
    let most_bytes = limits::SHEET_BYTES + limits::SHEET_BYTES_PER_CELL * grid.cells.len();
    let sheet = format!("sheet {} of {title}", quoted(&grid.name));
    let first_column = speller.heights.iter().position(|&height| height > 0).unwrap_or(0);
    let mut next_row = 0;
    let mut checked_bytes = 0;
    for cells in grid.rows() {
        let row = cells[0].place.row;
        speller.skip_rows(row - next_row, next_row > 0, first_column);
        speller.cover_with(cells);
        speller.write_row(row, first_column);
        next_row = row + 1;
        let bytes = speller.spelled.csv.len();
        if bytes > most_bytes {
            let megabytes = most_bytes >> 20;
            return Err(Error::Limit(format!(
                "{sheet} spells out to more than its limit of {megabytes} MB; \
                 remove cells far from the table, or long texts that repeat"
            )));
        }
        if bytes > checked_bytes {
            checked_bytes = bytes + bytes / 4;
            let held = size_of_val(&grid.cells[..]) + 3 * checked_bytes;
            limits::check_memory(held as f64, &sheet, "save it as CSV")?;
        }
    }
    Ok(speller.spelled)
}

impl<'a> Speller<'a> {
    fn new(grid: &'a Grid, decimal_comma: bool) -> Self {
        let heights = grid.column_heights();
        // By majority, since a title block may have a date above a column of durations.
        let mut votes = vec![0_i64; heights.len()];
        for cell in &grid.cells {
            if let Value::Days(days) = cell.value {
                votes[cell.place.column as usize] += if days.as_f64() >= FIRST_REAL_DAY { 1 } else { -1 };
            }
        }
        let has_dates = votes.into_iter().map(|votes| votes > 0).collect();
        let body = grid.body();
        let spelled = Spelled { csv: Vec::new(), uncomputed: Uncomputed::default() };
        Self { grid, decimal_comma, covers: vec![None; heights.len()], heights, has_dates, body, line: 1, spelled }
    }

    /// Empty rows keep their lines, so that line numbers are row numbers and predictions line up with the sheet.
    fn skip_rows(&mut self, count: u32, are_inside: bool, first_column: usize) {
        if count == 0 {
            return;
        }
        let line = match are_inside && count <= MOST_EMPTY_ROWS {
            true => format!("\"\"{}\n", ",".repeat(self.heights.len() - first_column - 1)),
            false => "\n".into(),
        };
        self.spelled.csv.extend(line.repeat(count as usize).bytes());
        self.line += count;
    }

    /// Only in the table's rows: a title, a heading over several columns, the label of a summary or a footnote must
    /// stay one cell to be known for what it is.
    fn fills_across(&self, cells: &[Cell], index: usize) -> bool {
        let row = cells[index].place.row;
        let is_number = |cell: &Cell| matches!(cell.value, Value::Number(_));
        let is_late_data = || is_number(&cells[index]) || (index > 0 && cells.iter().any(is_number));
        cells.len() > 1 && row > *self.body.start() && (self.body.contains(&row) || is_late_data())
    }

    /// A merged cell fills its range.
    fn cover_with(&mut self, cells: &'a [Cell]) {
        for (index, cell) in cells.iter().enumerate() {
            let column = cell.place.column;
            let last = self.grid.merges.get(&cell.place).unwrap_or(&cell.place);
            let cover = Some(Cover { cell, last_row: last.row });
            self.covers[column as usize] = cover;
            if last.column > column && self.fills_across(cells, index) {
                let next_own = cells.get(index + 1).map_or(self.heights.len(), |next| next.place.column as usize);
                let across = column as usize + 1..next_own.min(last.column as usize + 1);
                // A column with no cells of its own is only there for the layout.
                across.filter(|&other| self.heights[other] > 0).for_each(|other| self.covers[other] = cover);
            }
        }
    }

    fn write_row(&mut self, row: u32, first_column: usize) {
        let line = self.line;
        for column in first_column..self.heights.len() {
            if let Some(Cover { cell, .. }) = self.covers[column].filter(|cover| row <= cover.last_row) {
                if matches!(cell.value, Value::Uncomputed) {
                    self.spelled.uncomputed.0.push(Formula { line, column: column - first_column, place: cell.place });
                }
                self.write_cell(cell);
            }
            self.spelled.csv.push(if column + 1 == self.heights.len() { b'\n' } else { b',' });
        }
        self.line += 1;
    }

    fn write_cell(&mut self, cell: &Cell) {
        match &cell.value {
            Value::Number(number) => self.write_number(*number),
            Value::Text(text) => self.write_text(text),
            Value::Days(days) if self.is_duration(days, cell.place) => {
                self.write_number((days.as_f64() * MILLISECONDS_IN_A_DAY).round() / 1000.0);
            }
            Value::Days(days) => {
                let (year, month, day, hour, minute, second, milli) = days.to_ymd_hms_milli();
                let fraction = if milli > 0 { format!(".{milli:03}") } else { String::new() };
                self.write_text(&format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{fraction}"));
            }
            Value::Uncomputed => {}
        }
    }

    fn is_duration(&self, days: &ExcelDateTime, place: Place) -> bool {
        days.is_duration() || (days.as_f64() < FIRST_REAL_DAY && !self.has_dates[place.column as usize])
    }

    fn write_number(&mut self, number: f64) {
        if self.decimal_comma {
            self.write_text(&number.to_string().replace('.', ","));
        } else {
            write!(self.spelled.csv, "{number}").expect("memory can be written to");
        }
    }

    fn write_text(&mut self, text: &str) {
        if memchr3(b',', b'"', b'\n', text.as_bytes()).or_else(|| memchr(b'\r', text.as_bytes())).is_some() {
            self.line += text.matches('\n').count() as u32;
            self.spelled.csv.extend(format!("\"{}\"", text.replace('"', "\"\"")).bytes());
        } else {
            self.spelled.csv.extend_from_slice(text.as_bytes());
        }
    }
}
