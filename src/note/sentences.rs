//! The one wording of each note.

use std::fmt::{self, Display, Formatter};

use super::{Note, OutsideRange};
use crate::wording::{counted, listed, quoted, significant};

impl Display for Note {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let at_lines = |lines: &[u32]| {
            format!("on {}, from line {}", counted(lines.len(), "line"), lines.first().copied().unwrap_or_default())
        };
        let rows_of = |rows: &usize| counted(*rows, "row");
        let cells_of =
            |cells: &usize, columns: &[String]| format!("{} of {}", counted(*cells, "cell"), listed(columns));
        match self {
            Self::TotalsRow { line } => write!(out, "Line {line} was left out as a row of totals."),
            Self::FurtherHeaders { line, starts } => {
                let lines = counted(starts.len(), "further header line");
                write!(out, "Skipped {lines} from line {line}, starting with {}.", listed(starts))
            }
            Self::RepeatedHeaders { lines } => write!(out, "Skipped the header again {}.", at_lines(lines)),
            Self::Subtotals { lines } => write!(out, "Skipped subtotals {}.", at_lines(lines)),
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
                write!(out, "{} has {}, so its last zeros count, as they do in codes.", quoted(column), listed(spellings))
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
            Self::NoBf16 => out.write_str(
                "Training is in f32, since bf16 needs the flex backend's fused step and a processor with AVX-512 BF16.",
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

impl Display for OutsideRange {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let [least, most] = self.range.map(|value| significant(value, 3));
        let farthest = significant(self.farthest, 3);
        let cells = counted(self.cells, "cell");
        write!(out, "{cells} of {} (as far as {farthest}, against {least} to {most})", quoted(&self.column))
    }
}
