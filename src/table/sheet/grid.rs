//! The filled cells of a sheet, held so that empty ones cost nothing.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::RangeInclusive;
use std::rc::Rc;

use calamine::ExcelDateTime;

/// Sparse cells past more empty columns than this are no part of the table, whichever row they are in.
const WIDEST_GAP: usize = 100;

/// Counted from 0, and ordered as a sheet is read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Place {
    pub row: u32,
    pub column: u32,
}

pub(super) enum Value {
    Number(f64),
    /// A workbook stores a repeated text once, and so does this.
    Text(Rc<str>),
    /// A number of days that is shown as a date or a time.
    Days(ExcelDateTime),
    /// A formula that no spreadsheet has worked out.
    Uncomputed,
}

pub(super) struct Cell {
    pub place: Place,
    pub value: Value,
}

pub(super) struct Grid {
    pub name: String,
    /// In order of place.
    pub cells: Vec<Cell>,
    /// The last place of each merged range, by its first.
    pub merges: HashMap<Place, Place>,
}

impl From<(u32, u32)> for Place {
    fn from((row, column): (u32, u32)) -> Self {
        Self { row, column }
    }
}

impl fmt::Display for Place {
    /// As a spreadsheet names it: `AB12`.
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let digits = std::iter::successors(Some(self.column), |column| (column / 26).checked_sub(1));
        let letters: Vec<char> = digits.map(|digit| char::from(b'A' + (digit % 26) as u8)).collect();
        write!(out, "{}{}", letters.iter().rev().collect::<String>(), u64::from(self.row) + 1)
    }
}

impl Grid {
    /// The rows that have cells.
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = &[Cell]> {
        self.cells.chunk_by(|left, right| left.place.row == right.place.row)
    }

    /// The first of the rows with the most cells: the header, or a row below it.
    fn fullest_row(&self) -> &[Cell] {
        self.rows().min_by_key(|row| Reverse(row.len())).unwrap_or_default()
    }

    /// The number of columns that a cell is merged across.
    fn span(&self, cell: &Cell) -> usize {
        self.merges.get(&cell.place).map_or(0, |last| last.column.saturating_sub(cell.place.column)) as usize + 1
    }

    /// The rows from the header to the last ordinary one.
    pub fn body(&self) -> RangeInclusive<u32> {
        let fullest = self.fullest_row();
        let is_ordinary = |row: &&[Cell]| 2 * row.len() > fullest.len() && row.iter().all(|cell| self.span(cell) == 1);
        let row_of = |cells: &[Cell]| cells.first().map_or(0, |cell| cell.place.row);
        row_of(fullest)..=self.rows().rfind(is_ordinary).map_or(0, row_of)
    }

    /// Removes the headings of sections: cells that are alone in a row of the table, and merged across most of it.
    pub fn take_headings(&mut self) -> Vec<Cell> {
        let body = self.body();
        let half = (self.fullest_row().len() / 2).max(1);
        let is_heading =
            |row: &&[Cell]| matches!(row, [only] if body.contains(&only.place.row) && self.span(only) > half);
        let rows: HashSet<u32> = self.rows().filter(is_heading).map(|row| row[0].place.row).collect();
        self.cells.extract_if(.., |cell| rows.contains(&cell.place.row)).collect()
    }

    /// The number of cells in each column, from the sheet's first to the last that has any.
    pub fn column_heights(&self) -> Vec<usize> {
        let mut heights = vec![0; self.cells.iter().map(|cell| cell.place.column as usize + 1).max().unwrap_or(0)];
        self.cells.iter().for_each(|cell| heights[cell.place.column as usize] += 1);
        heights
    }

    /// Removes the few cells that stand apart from the table, past an empty column, and have no header.
    pub fn take_strays(&mut self) -> Vec<Cell> {
        let heights = self.column_heights();
        let tallest = heights.iter().copied().max().unwrap_or(0);
        let top = self.fullest_row().first().map_or(0, |cell| cell.place.row);
        let mut is_headed = vec![false; heights.len()];
        for cell in self.cells.iter().take_while(|cell| cell.place.row <= top) {
            is_headed[cell.place.column as usize] = true;
        }
        let mut is_stray = Vec::with_capacity(heights.len());
        let mut gap = 0;
        for band in heights.chunk_by(|left, right| (*left == 0) == (*right == 0)) {
            let has_header = is_headed[is_stray.len()..][..band.len()].contains(&true);
            let is_sparse = band.iter().all(|height| 10 * height < tallest);
            is_stray.extend(std::iter::repeat_n(is_sparse && (!has_header || gap > WIDEST_GAP), band.len()));
            gap = band.len();
        }
        self.cells.extract_if(.., |cell| is_stray[cell.place.column as usize]).collect()
    }
}
