//! From a table to labelled inputs: column roles, encoding, scaling and splits.

mod account;
mod blocks;
mod bookkeeping;
mod build;
pub(crate) mod builtin;
mod inputs;
mod labels;
mod levels;
mod roles;
mod scaling;
mod schema;
mod selection;
pub(crate) mod splits;
mod test_file;

pub use self::account::{Account, ColumnAccount, Role};
pub(crate) use self::blocks::column_blocks;
pub(crate) use self::build::open_source;
pub(crate) use self::inputs::{Encoded, Inputs, fingerprint};
pub(crate) use self::scaling::Scaling;
pub(crate) use self::schema::{Binding, Feature, FeatureKind, Schema, Surprises};

/// A labelled table, ready to train on. Rows of a separate test file follow the table's own.
pub(crate) struct Dataset {
    pub schema: Schema,
    pub inputs: Inputs,
    /// Each row's class.
    pub labels: Vec<u32>,
    /// Each row's line in its file.
    pub lines: Vec<u32>,
    /// The number of rows that are not from a test file.
    pub own_rows: usize,
    pub groups: Option<Vec<u32>>,
    /// Each row's fold, where a column gives them.
    pub folds: Option<Vec<u32>>,
    pub account: Account,
    /// A fingerprint of the table's cells, then of the test file's.
    pub hashes: Vec<String>,
    /// A fingerprint of the own rows as encoded, by which a model knows its training table.
    pub rows_hash: String,
}

impl Dataset {
    pub fn classes(&self) -> usize {
        self.schema.labels.classes.len()
    }

    pub fn all_own_rows(&self) -> Vec<u32> {
        (0..self.own_rows as u32).collect()
    }

    pub fn labels_of(&self, rows: &[u32]) -> Vec<u32> {
        rows.iter().map(|&row| self.labels[row as usize]).collect()
    }

    /// The accuracy of always guessing the commonest class.
    pub fn majority_share(&self) -> f64 {
        self.account.classes.iter().map(|(_, rows)| *rows).max().unwrap_or(0) as f64 / self.own_rows as f64
    }

    pub fn class_counts(&self, rows: &[u32]) -> Vec<usize> {
        count_codes(rows.iter().map(|&row| self.labels[row as usize]), self.classes())
    }
}

/// How often each of the codes `0..count` occurs. Larger codes are passed over.
pub(crate) fn count_codes(codes: impl IntoIterator<Item = u32>, count: usize) -> Vec<usize> {
    let mut counts = vec![0; count];
    for code in codes {
        if let Some(slot) = counts.get_mut(code as usize) {
            *slot += 1;
        }
    }
    counts
}
