//! A titled table of text, which the terminal and the page each draw in their own way.

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

use crate::wording::shortened;

/// Longer tables are cut. The stored results have every row.
const MOST_ROWS: usize = 200;
const LONGEST_CELL: usize = 120;
const LONGEST_HEADING: usize = 40;

#[derive(Serialize)]
pub(super) struct Grid {
    pub title: String,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    /// This many columns hold words and are aligned left. The rest hold figures.
    word_columns: usize,
    left_out: usize,
}

impl Grid {
    pub fn new<H: AsRef<str>>(
        title: impl Into<String>,
        header: impl IntoIterator<Item = H>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let mut rows = rows.into_iter();
        let shown: Vec<Vec<String>> = rows
            .by_ref()
            .take(MOST_ROWS)
            .map(|row| row.iter().map(|cell| shortened(cell, LONGEST_CELL)).collect())
            .collect();
        let header = header.into_iter().map(|name| shortened(name.as_ref(), LONGEST_HEADING)).collect();
        Self { title: title.into(), header, rows: shown, word_columns: 1, left_out: rows.count() }
    }

    pub fn all_words(self) -> Self {
        Self { word_columns: self.header.len(), ..self }
    }

    pub fn first(mut self, rows: usize) -> Self {
        self.left_out += self.rows.len().saturating_sub(rows);
        self.rows.truncate(rows);
        self
    }

    /// `None` if there are no rows. Columns with no entries are dropped.
    pub fn unless_empty(mut self) -> Option<Self> {
        for column in (0..self.header.len()).rev() {
            if self.rows.iter().all(|row| row[column].is_empty()) {
                self.rows.iter_mut().chain([&mut self.header]).for_each(|row| drop(row.remove(column)));
            }
        }
        (!self.rows.is_empty()).then_some(self)
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(&self.header).add_rows(&self.rows);
        table
            .column_iter_mut()
            .skip(self.word_columns)
            .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        writeln!(out, "{}\n{}", self.title, table.trim_fmt())?;
        if self.left_out > 0 { writeln!(out, " … and {} more", self.left_out) } else { Ok(()) }
    }
}
