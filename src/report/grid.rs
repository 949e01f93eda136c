//! A titled table of text, which the terminal and the page each draw in their own way.

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

use super::terminal::paragraph;
use crate::wording::shortened;

/// Longer tables are cut. The stored results have every row.
const MOST_ROWS: usize = 200;
const LONGEST_CELL: usize = 120;
const LONGEST_HEADING: usize = 40;

#[derive(Serialize)]
pub(super) struct Grid {
    title: String,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    /// This many columns hold words and are aligned left. The rest hold figures.
    word_columns: usize,
    left_out: usize,
    /// The row that the page sets apart.
    marked: Option<usize>,
    /// How to read the figures.
    key: Option<String>,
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
        Self {
            title: title.into(),
            header,
            rows: shown,
            word_columns: 1,
            left_out: rows.count(),
            marked: None,
            key: None,
        }
    }

    pub fn words(self, word_columns: usize) -> Self {
        Self { word_columns, ..self }
    }

    pub fn marking(self, marked: Option<usize>) -> Self {
        Self { marked, ..self }
    }

    pub fn with_key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub fn without_column(mut self, name: &str) -> Self {
        if let Some(column) = self.header.iter().position(|heading| heading == name) {
            self.remove_column(column);
        }
        self
    }

    fn remove_column(&mut self, column: usize) {
        self.rows.iter_mut().chain([&mut self.header]).for_each(|row| drop(row.remove(column)));
        self.word_columns -= usize::from(column < self.word_columns);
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
                self.remove_column(column);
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
        paragraph(out, &self.title)?;
        writeln!(out, "{}", table.trim_fmt())?;
        if self.left_out > 0 {
            writeln!(out, " … and {} more", self.left_out)?;
        }
        self.key.iter().try_for_each(|key| paragraph(out, key))
    }
}
