//! Remarks on a table, a fit or a result. Each has one wording, and a code in JSON.

mod sentences;

use serde::{Deserialize, Serialize};

use crate::config::Metric;

/// Something that a user should know. `Display` gives it as a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "code", rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's sentence says what it and its fields mean")]
pub enum Note {
    // Reading a table.
    TotalsRow {
        line: u32,
    },
    /// `starts` has the first cell of each line.
    FurtherHeaders {
        line: u32,
        starts: Vec<String>,
    },
    RepeatedHeaders {
        lines: Vec<u32>,
    },
    Subtotals {
        lines: Vec<u32>,
    },
    Footer {
        line: u32,
        starts: Vec<String>,
    },
    UnlabelledRows {
        rows: usize,
        marks: Vec<String>,
    },
    IncompleteRows {
        rows: usize,
    },
    EmptyLines {
        lines: usize,
    },
    MergedSpellings {
        column: String,
        sets: Vec<Vec<String>>,
    },
    TwinSpellings {
        column: String,
        spellings: Vec<String>,
    },
    TrailingZeros {
        column: String,
        spellings: Vec<String>,
    },
    MissingCodes {
        columns: Vec<String>,
        codes: Vec<f64>,
    },
    /// Cells such as `<0.26` that no input marks.
    AtLimits {
        cells: usize,
        columns: Vec<String>,
    },
    UnmatchedLabels {
        labels: Vec<String>,
    },
    RareClasses {
        classes: Vec<String>,
    },
    CodedNumbers {
        columns: Vec<String>,
    },
    ColumnLeftOut {
        column: String,
        reason: String,
    },
    ColumnFilled {
        column: String,
        cells: usize,
    },

    /// Columns that are the target in other units, or that add up to it.
    Leak {
        columns: Vec<String>,
        left_out: bool,
    },
    /// One column by itself predicts the target almost perfectly.
    NearLeak {
        column: String,
        by_blanks: bool,
        /// Balanced accuracy, or for a numeric target the size of Spearman's correlation.
        agreement: f64,
        numeric_target: bool,
    },

    // Reading a later table.
    MatchedByPosition,
    UnseenLevels {
        cells: usize,
        columns: Vec<String>,
    },
    UnexpectedlyMissing {
        cells: usize,
        columns: Vec<String>,
    },
    OutsideRanges {
        columns: Vec<OutsideRange>,
    },
    SeenTestRows {
        rows: usize,
    },
    InTestFile {
        note: Box<Note>,
    },
    TrainingTable,
    NoInterval,

    // CCA by itself.
    RidgeAdded {
        ridge: f64,
    },
    PerfectCorrelation,
    TestsOnUnits {
        units: usize,
    },
    TooFewUnitsForF {
        units: usize,
    },
    NoTestsOnUnits {
        units: usize,
    },

    // An experiment.
    Diverged {
        runs: usize,
        networks: Vec<String>,
        /// The earliest in which one did, from 1.
        #[serde(default)]
        epoch: usize,
        learning_rate: f64,
    },
    NotConverged {
        baseline: String,
        fits: usize,
    },
    BaselineRidge {
        ridge: f64,
    },
    CheckpointSawRows {
        rows: usize,
    },
    CheckpointSawAllRows,
    NoBf16,
    AucDecides {
        majority_share: f64,
    },
    PooledComparison {
        metric: Metric,
    },
    UnequalFolds,
    UnitsSpanTime,
    TooFewUnits {
        needed: usize,
    },
    FewPositivesFound,
    LowerThreshold {
        threshold: f64,
        sensitivity: f64,
        specificity: f64,
    },
    GroupsUnknown {
        column: String,
    },

    /// From stored results that have only the sentence.
    Text {
        text: String,
    },
}

/// The cells of one column that lie outside the range that the model was trained on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutsideRange {
    /// The column's name.
    pub column: String,
    /// How many lie outside.
    pub cells: usize,
    /// The least and the greatest value in training.
    pub range: [f64; 2],
    /// The cell that lies farthest out.
    pub farthest: f64,
}

impl Note {
    /// Whether it should be read together with the verdict.
    pub fn qualifies_verdict(&self) -> bool {
        matches!(self, Self::Leak { .. } | Self::NearLeak { .. })
    }
}

/// For `#[serde(flatten, with = "crate::note::in_json")]`: the sentences as `notes`, and the codes as `coded_notes`.
pub(crate) mod in_json {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Note;

    #[derive(Serialize, Deserialize)]
    struct Both {
        notes: Vec<String>,
        coded_notes: Option<Vec<Note>>,
    }

    pub fn serialize<S: Serializer>(notes: &[Note], out: S) -> Result<S::Ok, S::Error> {
        Both { notes: notes.iter().map(Note::to_string).collect(), coded_notes: Some(notes.to_vec()) }.serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<Note>, D::Error> {
        let Both { notes, coded_notes } = Both::deserialize(source)?;
        Ok(coded_notes.unwrap_or_else(|| notes.into_iter().map(|text| Note::Text { text }).collect()))
    }
}
