//! Remarks on a table, a fit or a result. Each has one wording, and a code in JSON.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use crate::config::Metric;
use crate::wording::{counted, listed, quoted, significant};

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

impl Display for OutsideRange {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let [least, most] = self.range.map(|value| significant(value, 3));
        let farthest = significant(self.farthest, 3);
        let cells = counted(self.cells, "cell");
        write!(out, "{cells} of {} (as far as {farthest}, against {least} to {most})", quoted(&self.column))
    }
}

impl Note {
    /// Whether it should be read together with the verdict.
    pub fn qualifies_verdict(&self) -> bool {
        matches!(self, Self::Leak { .. } | Self::NearLeak { .. })
    }
}

impl Display for Note {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let rows_of = |rows: &usize| counted(*rows, "row");
        let cells_of =
            |cells: &usize, columns: &[String]| format!("{} of {}", counted(*cells, "cell"), listed(columns));
        match self {
            Self::TotalsRow { line } => write!(out, "Line {line} was left out as a row of totals."),
            Self::FurtherHeaders { line, starts } => {
                let lines = counted(starts.len(), "further header line");
                write!(out, "Skipped {lines} from line {line}, starting with {}.", listed(starts))
            }
            Self::Footer { line, starts } => {
                let lines = counted(starts.len(), "line");
                write!(out, "Skipped {lines} of summaries or notes from line {line}, starting with {}.", listed(starts))
            }
            Self::UnlabelledRows { rows, marks } if marks.is_empty() => {
                write!(out, "{} left out for having no target.", rows_of(rows))
            }
            Self::UnlabelledRows { rows, marks } => {
                let marks = listed(marks);
                write!(out, "{} left out for having no target. If {marks} is a class, set data.missing = [].", rows_of(rows))
            }
            Self::IncompleteRows { rows } => write!(out, "{} left out for a missing number.", rows_of(rows)),
            Self::EmptyLines { lines } => {
                let lines = counted(*lines, "line");
                write!(out, "{lines} had only empty cells, and counted as a row with every value missing.")
            }
            Self::MergedSpellings { column, sets } => {
                let column = quoted(column);
                let sets = sets.iter().map(listed).collect::<Vec<_>>().join("; ");
                write!(out, "In {column} these spellings count as one: {sets}. data.match_case = true keeps them apart.")
            }
            Self::TwinSpellings { column, spellings } => {
                let spellings = listed(spellings);
                write!(out, "In {}, only the last mark sets these apart from other values: {spellings}.", quoted(column))
            }
            Self::TrailingZeros { column, spellings } => {
                write!(out, "{} has both {}, so its last zeros count, as they do in codes.", quoted(column), listed(spellings))
            }
            Self::MissingCodes { columns, codes } => write!(
                out,
                "Read as missing in {}, as a usual code far from the other values: {}. data.missing replaces this rule.",
                listed(columns),
                listed(codes.iter().map(f64::to_string))
            ),
            Self::AtLimits { cells, columns } => {
                write!(out, "{} gave only a limit, such as `<1`, and counted as that number.", cells_of(cells, columns))
            }
            Self::UnmatchedLabels { labels } => write!(out, "data.labels lists {}, which no row has.", listed(labels)),
            Self::RareClasses { classes } => {
                write!(out, "Classes with under 10 rows are kept, but scored unreliably: {}.", listed(classes))
            }
            Self::CodedNumbers { columns } => {
                write!(out, "Few whole values in {}: if they are codes, list them in data.categorical.", listed(columns))
            }
            Self::ColumnLeftOut { column, reason } => write!(out, "{} (left out): {reason}.", quoted(column)),
            Self::ColumnFilled { column, cells } => {
                write!(out, "{}: {cells} missing, filled with the median.", quoted(column))
            }
            Self::Leak { columns, left_out } => {
                let is_one = columns.len() == 1;
                let leak = if is_one { "is the target in other units" } else { "add up to the target exactly" };
                let outcome = match (left_out, is_one) {
                    (true, true) => "so it was left out as a leak; data.keep would use it",
                    (true, false) => "so they were left out as a leak; data.keep would use them",
                    (false, _) => "so these scores show a leak, not a prediction",
                };
                write!(out, "{} {leak}, {outcome}.", listed(columns))
            }
            Self::NearLeak { column, by_blanks, agreement, numeric_target } => {
                let source = if *by_blanks { "Whether it is blank" } else { "By itself it" };
                let feat = if *numeric_target {
                    format!("has a rank correlation of {agreement:.3} with the target")
                } else {
                    format!("gives a balanced accuracy of {:.1}%", 100.0 * agreement)
                };
                write!(
                    out,
                    "{} nearly gives the target away. {source} {feat}. If it is known only after the outcome, add it to data.exclude.",
                    quoted(column)
                )
            }
            Self::MatchedByPosition => {
                out.write_str("The training table had no header, so these columns were matched by position.")
            }
            Self::UnseenLevels { cells, columns } => {
                let cells = cells_of(cells, columns);
                write!(out, "{cells} had a level not seen in training, and counted as none of the known ones.")
            }
            Self::UnexpectedlyMissing { cells, columns } => {
                write!(out, "{} had no value, and got the training median.", cells_of(cells, columns))
            }
            Self::OutsideRanges { columns } => {
                const MOST_NAMED: usize = 10;
                let mut phrases: Vec<String> = columns.iter().take(MOST_NAMED).map(ToString::to_string).collect();
                phrases.extend((columns.len() > MOST_NAMED).then(|| counted(columns.len() - MOST_NAMED, "more column")));
                let phrases = phrases.join("; ");
                write!(out, "Outside the training range, where predictions are guesses: {phrases}. Check the units.")
            }
            Self::SeenTestRows { rows } => {
                write!(out, "{} left out, since the training table has the same row or group.", rows_of(rows))
            }
            Self::InTestFile { note } => write!(out, "Test file: {note}"),
            Self::TrainingTable => out.write_str(
                "This is the model's training table, so these scores are too good; its run folder has held-out ones.",
            ),
            Self::NoInterval => out.write_str(
                "Too few rows were held out when this model was made for it to give intervals, so `lower` and `upper` are empty.",
            ),
            Self::RidgeAdded { ridge } => write!(
                out,
                "With so few rows a correlation of 1 would arise by itself, so a ridge of {ridge} was added. Judge the result by the permutation test."
            ),
            Self::PerfectCorrelation => out.write_str(
                "A correlation of 1 means that one block determines part of the other exactly; look for a column that copies another.",
            ),
            Self::TestsOnUnits { units } => write!(
                out,
                "The rows are not independent, so the tests are of the means of {units} units. Correlations and coefficients are those of all rows."
            ),
            Self::TooFewUnitsForF { units } => {
                write!(out, "{units} units are too few for F tests on so many columns, so only the permutation test applies.")
            }
            Self::NoTestsOnUnits { units } => write!(
                out,
                "No test is given: the rows make {units} independent units, which are too few or do not differ in one block's means."
            ),
            Self::Diverged { runs, networks, epoch, learning_rate } => write!(
                out,
                "{} of {} diverged and could not be used, the earliest in epoch {epoch}; lower training.learning_rate from {learning_rate:?}.",
                counted(*runs, "run"),
                listed(networks)
            ),
            Self::NotConverged { baseline, fits } => {
                write!(out, "The {baseline} baseline had not converged in {}.", counted(*fits, "fit"))
            }
            Self::BaselineRidge { ridge } => write!(
                out,
                "There are under ten rows for each input, or the classes have no spread along some direction, so CCA used a ridge of {ridge}. Its correlations on training rows are no finding."
            ),
            Self::CheckpointSawRows { rows } => {
                write!(out, "{} that the starting checkpoint may have seen are never scored.", rows_of(rows))
            }
            Self::CheckpointSawAllRows => out.write_str(
                "The starting checkpoint may have been trained on these rows, so none can be held out; evaluation.test gives a fair score.",
            ),
            Self::AucDecides { majority_share } => write!(
                out,
                "Always guessing the commonest class is {:.1}% right, so accuracy says little here; AUC decides.",
                100.0 * majority_share
            ),
            Self::PooledComparison { metric } => write!(
                out,
                "Some fold lacks a class, so {metric} is compared on the pooled out-of-fold predictions, by resampling."
            ),
            Self::UnequalFolds => out.write_str(
                "The folds differ much in size, so candidates are compared on the pooled out-of-fold predictions, by resampling.",
            ),
            Self::UnitsSpanTime => out.write_str(
                "The same subjects appear before and after each split, so these scores are for their future, not for new subjects.",
            ),
            Self::TooFewUnits { needed } => write!(
                out,
                "A verdict needs at least {needed} independent units. If the rows are independent after all, set evaluation.dependence = \"none\" and name no evaluation.groups."
            ),
            Self::LowerThreshold { threshold, sensitivity, specificity } => write!(
                out,
                "Few positives are found at this threshold. On held-out rows, one of {threshold} finds {:.1}% of them and clears {:.1}% of the negatives; set evaluation.threshold, or pass --threshold {threshold} to predict.",
                100.0 * sensitivity,
                100.0 * specificity
            ),
            Self::GroupsUnknown { column } => write!(
                out,
                "The training rows were grouped by {}, and this table lacks that column or has one group in it. The intervals take each row as independent, and may be too narrow.",
                quoted(column)
            ),
            Self::FewPositivesFound => {
                out.write_str("Few positives are found at this threshold; a lower evaluation.threshold finds more.")
            }
            Self::Text { text } => out.write_str(text),
        }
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
