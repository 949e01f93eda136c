//! The keys that say which table to read, and how.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Builtin, ColumnRef, Task, Word, in_any_case};

section! {
    /// The `[data]` table.
    pub struct DataConfig {
        /// The table's file.
        pub path: Option<PathBuf>,
        /// A built-in table, in place of `path`.
        #[serde(deserialize_with = "in_any_case")]
        pub builtin: Option<Builtin>,
        /// The size of a generated built-in table.
        pub rows: Option<usize>,
        /// The column to predict.
        pub target: Option<ColumnRef>,
        /// Whether the target holds classes or numbers.
        #[serde(deserialize_with = "in_any_case")]
        pub task: Option<Task>,
        /// Use exactly these columns.
        pub features: Option<Vec<ColumnRef>>,
        /// Leave out these columns.
        pub exclude: Vec<ColumnRef>,
        /// Use these columns even if they look like identifiers, dates or copies of the label.
        pub keep: Vec<ColumnRef>,
        /// Numbers that are really codes.
        pub categorical: Vec<ColumnRef>,
        /// Columns to read as plain numbers, although they look like codes or ticked options, or hold a value such as -999.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub numeric: Vec<ColumnRef>,
        /// Use every row and column as it is: leave out no identifier, leak, copy or total, and read no number as a code.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub as_given: bool,
        /// The most levels of a category that get an input of their own; rarer ones are pooled.
        pub max_levels: Option<usize>,
        /// Leave out rows with a missing number, instead of filling it.
        pub drop_incomplete: bool,
        /// Keep apart labels and levels that differ only in letter case, or as `1` and `1.0` do.
        pub match_case: bool,
        /// Names for the columns of a file with no header.
        pub names: Option<Vec<String>>,
        /// One character, `"tab"` or `"whitespace"`.
        pub separator: Option<String>,
        /// The decimal mark, `.` or `,`.
        pub decimal: Option<char>,
        /// Whether the first row holds the names.
        pub header: Option<bool>,
        /// Lines above the header, or above the first row if there is no header.
        pub skip_rows: Option<usize>,
        /// The sheet of a workbook.
        pub sheet: Option<String>,
        /// The text encoding, such as `"windows-1252"`.
        pub encoding: Option<String>,
        /// The cells that mean "missing", in place of the usual marks.
        pub missing: Option<Vec<Word>>,
        /// Each class, with the labels in the file, or the ranges of numbers, that belong to it.
        pub labels: BTreeMap<String, Vec<Word>>,
    }
}
