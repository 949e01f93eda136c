//! The account of how a table was read, which every run begins with.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Encoded, Feature, FeatureKind, Inputs, Schema};
use crate::Note;
use crate::summaries::{mean, variance};
use crate::table::is_zero_padded;
use crate::wording::counted;

/// A class with fewer rows is scored unreliably.
const RARE_CLASS_ROWS: usize = 10;
/// Whole numbers may be codes if this many rows have only so few of them.
const FEWEST_CODED_ROWS: usize = 50;
const CODES: std::ops::RangeInclusive<usize> = 3..=6;

/// How a table was read and what became of each column.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    /// A numeric target, in place of classes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub numbers: Option<NumberSummary>,
    /// Every column of the table, in order.
    pub columns: Vec<ColumnAccount>,
    /// Rows left out, spellings merged, and settings to consider.
    #[serde(flatten, with = "crate::note::in_json")]
    pub notes: Vec<Note>,
}

impl Account {
    /// The accuracy of always guessing the commonest class; 0 for numbers.
    pub(crate) fn majority_share(&self) -> f64 {
        self.classes.iter().map(|(_, rows)| *rows).max().unwrap_or(0) as f64 / self.rows as f64
    }
}

/// The values of a numeric target.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NumberSummary {
    /// The smallest.
    pub least: f64,
    /// The largest.
    pub most: f64,
    /// Their mean.
    pub mean: f64,
    /// Their standard deviation.
    pub deviation: f64,
}

impl NumberSummary {
    pub(super) fn of(values: &[f64]) -> Self {
        Self {
            least: values.iter().copied().fold(f64::INFINITY, f64::min),
            most: values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            mean: mean(values.iter().copied()).unwrap_or(0.0),
            deviation: variance(values.iter().copied()).unwrap_or(0.0).sqrt(),
        }
    }
}

/// What became of one column.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ColumnAccount {
    /// Its name.
    pub name: String,
    /// Its part in the experiment.
    pub role: Role,
    /// Its levels and missing cells, or why it was left out.
    pub detail: String,
    /// Its missing numbers, which are filled.
    #[serde(default)]
    pub filled: usize,
    /// Whether each of its levels' effect on the target is an input too.
    #[serde(default)]
    pub has_level_effects: bool,
}

/// A column's part in the experiment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Role {
    /// What is predicted.
    Target,
    /// One input.
    Number,
    /// One input, 0 or 1.
    Boolean,
    /// An input for each level.
    Category,
    /// It gives the groups, the folds or the order in time.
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

/// Writes a column's features into its account. Level effects add to what their category has written.
pub(super) fn describe(features: &[Feature], columns: &[Encoded], account: &mut ColumnAccount) {
    let rows_where = |column: &Encoded, holds: fn(f64) -> bool| match column {
        Encoded::Numbers { values, .. } => values.iter().filter(|&&value| holds(value)).count(),
        Encoded::Levels { .. } => 0,
    };
    let mut details = Vec::new();
    for (place, (feature, column)) in features.iter().zip(columns).enumerate() {
        if let FeatureKind::Number { indicator: true, .. } | FeatureKind::Boolean { indicator: true } = feature.kind {
            account.filled = rows_where(column, f64::is_nan);
            details.extend((account.filled > 0).then(|| format!("{} missing, filled with the median", account.filled)));
        }
        match &feature.kind {
            FeatureKind::Number { missing_codes, undetected, .. } => {
                account.role = Role::Number;
                details.extend(missing_codes.iter().map(|code| format!("{code} counts as missing")));
                details.extend(undetected.map(|least| format!("a limit that is not stated counts as {least}")));
            }
            FeatureKind::Boolean { .. } => account.role = Role::Boolean,
            FeatureKind::Limit { side } => {
                details.push(format!("{} {side} a limit, read as it and marked", rows_where(column, |on| on > 0.0)));
            }
            FeatureKind::Ticked { .. } if place > 0 => {}
            FeatureKind::Ticked { option, .. } => {
                account.role = Role::Category;
                details.push(counted(features.len() - usize::from(option.is_empty()), "ticked option"));
                details.extend(option.is_empty().then(|| "and an input for missing".into()));
            }
            FeatureKind::Category { levels, pooled } => {
                account.role = Role::Category;
                details.push(counted(levels.len(), "level"));
                details.extend(levels.iter().any(String::is_empty).then(|| "one for missing".into()));
                details.extend((!pooled.is_empty()).then(|| format!("and {} rare ones pooled", pooled.len())));
                let is_padded = levels.iter().chain(pooled).any(|level| is_zero_padded(level.as_bytes()));
                details.extend(is_padded.then(|| "codes with leading zeros".into()));
            }
            FeatureKind::LevelEffect { .. } => account.has_level_effects = true,
        }
    }
    if !features[0].is_level_effect() {
        account.name.clone_from(&features[0].name);
        account.detail = details.join(", ");
    }
    if features.iter().any(Feature::is_level_effect) {
        account.detail += "; each level's effect on the target is an input too";
    }
}

/// What is legal but may mislead.
pub(super) fn cautions(schema: &Schema, inputs: &Inputs, classes: &[(String, usize)]) -> Vec<Note> {
    let mut notes =
        Vec::from_iter(missing_codes(&schema.features, Some((&schema.target, &schema.labels.missing_codes))));
    let rare = classes.iter().filter(|(_, rows)| *rows < RARE_CLASS_ROWS);
    let classes: Vec<String> = rare.map(|(name, _)| name.clone()).collect();
    if !classes.is_empty() {
        notes.push(Note::RareClasses { classes });
    }
    let coded = schema.features.iter().zip(&inputs.columns).filter(|(_, column)| looks_coded(column));
    let columns: Vec<String> = coded.map(|(feature, _)| feature.name.clone()).collect();
    if !columns.is_empty() {
        notes.push(Note::CodedNumbers { columns });
    }
    notes
}

/// The codes for "missing" in these features, and in a target with its name.
pub(super) fn missing_codes(features: &[Feature], target: Option<(&String, &Vec<f64>)>) -> Option<Note> {
    let of_features = features.iter().filter_map(|feature| match &feature.kind {
        FeatureKind::Number { missing_codes, .. } => Some((&feature.name, missing_codes)),
        _ => None,
    });
    let mut columns = Vec::new();
    let mut codes: Vec<f64> = Vec::new();
    for (name, own) in of_features.chain(target) {
        columns.extend((!own.is_empty()).then(|| name.clone()));
        codes.extend(own);
    }
    codes.sort_by(f64::total_cmp);
    codes.dedup();
    (!columns.is_empty()).then_some(Note::MissingCodes { columns, codes })
}

fn looks_coded(column: &Encoded) -> bool {
    let Encoded::Numbers { values, .. } = column else { return false };
    let mut seen = HashSet::new();
    for value in values.iter().filter(|value| !value.is_nan()) {
        if value.fract() != 0.0 || (seen.insert(value.to_bits()) && seen.len() > *CODES.end()) {
            return false;
        }
    }
    values.len() >= FEWEST_CODED_ROWS && CODES.contains(&seen.len())
}
