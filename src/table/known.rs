//! What a training table showed. A later table may have too few rows to show by itself which lines are rows.

use std::collections::HashSet;

use super::Notation;
use super::dialect::SampleRecord;
use super::header::is_word;

#[derive(Clone)]
pub(crate) struct Known {
    /// The columns in which a new word is an error: the numbers and the target. In lower case, as `levels` are.
    closed_columns: HashSet<String>,
    levels: HashSet<String>,
}

impl Known {
    pub fn new<'a>(closed_columns: impl Iterator<Item = &'a String>, levels: impl Iterator<Item = &'a String>) -> Self {
        Self {
            closed_columns: closed_columns.map(|name| name.to_lowercase()).collect(),
            levels: levels.map(|level| level.to_lowercase()).collect(),
        }
    }

    pub(super) fn has_level(&self, cell: &str) -> bool {
        self.levels.contains(&cell.to_lowercase())
    }

    /// Whether a model could read the record as a row of a table with these `names`.
    pub(super) fn could_be_row(&self, record: &SampleRecord, names: &[String], notation: &Notation) -> bool {
        let is_misplaced = |(cell, name): (&String, &String)| {
            self.closed_columns.contains(&name.to_lowercase()) && is_word(cell, notation) && !self.has_level(cell)
        };
        record.cells.len() >= names.len() && !record.cells.iter().zip(names).any(is_misplaced)
    }
}
