//! The account of how a table was read, which every run begins with.

use std::collections::HashSet;

use serde::Serialize;

use super::{Encoded, Feature, FeatureKind, Inputs};
use crate::wording::{counted, listed};

/// How a table was read and what became of each column.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Account {
    /// The file's format and dialect, in a phrase.
    pub format: String,
    /// Rows that are used.
    pub rows: usize,
    /// Rows of the separate test file that are used.
    pub test_rows: usize,
    /// Each class, with its number of rows.
    pub classes: Vec<(String, usize)>,
    /// Every column of the table, in order.
    pub columns: Vec<ColumnAccount>,
    /// Rows left out, spellings merged, and settings to consider.
    pub notes: Vec<String>,
}

/// What became of one column.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnAccount {
    /// Its name.
    pub name: String,
    /// Its part in the experiment.
    pub role: Role,
    /// Its levels and missing cells, or why it was left out.
    pub detail: String,
}

/// A column's part in the experiment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Role {
    /// The labels.
    Target,
    /// One input.
    Number,
    /// One input, 0 or 1.
    Boolean,
    /// An input for each level.
    Category,
    /// It gives the groups or the folds.
    Splitting,
    /// It is not used.
    LeftOut,
}

impl std::fmt::Display for Role {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            Self::Target => "target",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Category => "category",
            Self::Splitting => "splits rows",
            Self::LeftOut => "left out",
        })
    }
}

pub(super) fn describe(feature: &Feature, column: &Encoded) -> ColumnAccount {
    let (role, mut details) = match &feature.kind {
        FeatureKind::Number { .. } => (Role::Number, Vec::new()),
        FeatureKind::Boolean { .. } => (Role::Boolean, Vec::new()),
        FeatureKind::Category { levels, pooled } => {
            let mut details = vec![counted(levels.len(), "level")];
            details.extend(levels.iter().any(String::is_empty).then(|| "one for missing".into()));
            details.extend((!pooled.is_empty()).then(|| format!("and {} rare ones pooled", pooled.len())));
            (Role::Category, details)
        }
    };
    if let Encoded::Numbers { values, indicator: true } = column {
        details
            .push(format!("{} missing, filled with the median", values.iter().filter(|value| value.is_nan()).count()));
    }
    ColumnAccount { name: feature.name.clone(), role, detail: details.join(", ") }
}

/// What is legal but may mislead, each with the setting to consider.
pub(super) fn cautions(
    features: &[Feature],
    inputs: &Inputs,
    classes: &[(String, usize)],
    repeated: usize,
) -> Vec<String> {
    let mut notes = Vec::new();
    let rare: Vec<&str> = classes.iter().filter(|(_, rows)| *rows < 10).map(|(name, _)| name.as_str()).collect();
    if !rare.is_empty() {
        notes.push(format!("Classes with under 10 rows are kept, but scored unreliably: {}.", listed(rare)));
    }
    let coded = features.iter().zip(&inputs.columns).filter(|(_, column)| match column {
        Encoded::Numbers { values, .. } => values.len() >= 50 && looks_coded(values),
        Encoded::Levels { .. } => false,
    });
    let coded: Vec<&str> = coded.map(|(feature, _)| feature.name.as_str()).collect();
    if !coded.is_empty() {
        let names = listed(coded);
        notes.push(format!("Few whole values in {names}: if they are codes, list them in data.categorical."));
    }
    if repeated > 0 {
        notes.push(format!(
            "{} with the same inputs as an earlier row: if these are copies, remove them or set evaluation.groups.",
            counted(repeated, "row")
        ));
    }
    notes
}

fn looks_coded(values: &[f64]) -> bool {
    let mut seen = HashSet::new();
    let mut present = values.iter().filter(|value| !value.is_nan());
    present.all(|value| value.fract() == 0.0 && (!seen.insert(value.to_bits()) || seen.len() <= 6)) && seen.len() > 2
}
