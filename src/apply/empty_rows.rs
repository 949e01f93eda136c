//! Lines of only empty cells. Training skips them, but an output must have a row for each, to line up with its table.

use crate::Note;
use crate::table::{Cells, Table, Text};

/// Follows a table's chunks in order. Empty lines after the last row are a spreadsheet's leftovers, and stay out.
#[derive(Default)]
pub(super) struct EmptyRows {
    /// Empty lines that no row has followed yet.
    waiting: Vec<u32>,
    restored: usize,
}

impl EmptyRows {
    /// Gives a chunk a row of missing cells for each empty line before its last row.
    pub fn restore(&mut self, chunk: &mut Table) {
        self.waiting.append(&mut chunk.empty_lines);
        let inside = self.waiting.partition_point(|line| Some(line) < chunk.lines.last());
        if inside == 0 {
            return;
        }
        self.restored += inside;
        let mut lines: Vec<u32> = self.waiting.drain(..inside).chain(chunk.lines.iter().copied()).collect();
        lines.sort_unstable();
        let old_rows: Vec<Option<usize>> = lines.iter().map(|line| chunk.lines.binary_search(line).ok()).collect();
        for column in &mut chunk.columns {
            match column {
                // A column that is not read has no cells.
                Cells::Numbers(values) if values.is_empty() => {}
                Cells::Numbers(values) => *values = spread(values, &old_rows, f64::NAN),
                Cells::Text(Text { codes, spellings }) => {
                    let empty = spellings.iter().position(String::is_empty).unwrap_or(spellings.len());
                    spellings.resize(spellings.len().max(empty + 1), String::new());
                    *codes = spread(codes, &old_rows, empty as u32);
                }
            }
        }
        chunk.lines = lines;
    }

    pub fn note(&self) -> Option<Note> {
        (self.restored > 0).then_some(Note::EmptyLines { lines: self.restored })
    }
}

fn spread<T: Copy>(cells: &[T], old_rows: &[Option<usize>], empty: T) -> Vec<T> {
    old_rows.iter().map(|row| row.map_or(empty, |row| cells[row])).collect()
}
