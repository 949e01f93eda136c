//! How good one model's predictions are on rows that did not train it: an experiment's, or another table's.

mod classes;
mod measure;
mod numbers;

use serde::{Deserialize, Serialize};

use self::classes::Classified;
pub use self::measure::{Measure, Statistic};
use super::binary::Risks;
use super::{BinaryScores, HeldOut, NetBenefit, calibration};
use crate::dataset::UnitCount;
use crate::task::{Band, CalibrationBin, Predicted, Scores, Truth};

/// A model's scores, calibration and thresholds. Intervals allow for the luck of these rows, by their units.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Validation {
    /// The independent units among the rows.
    pub units: UnitCount,
    /// The scores that the rows can give. In JSON each is two fields, such as `auc` and `auc_interval`.
    #[serde(flatten, with = "measure::in_json")]
    pub measures: Vec<Measure>,
    /// The calibration curve, in bins of equal count.
    pub calibration: Vec<CalibrationBin>,
    /// For two classes, by rising threshold.
    pub decision_curve: Vec<NetBenefit>,
    /// For two classes, the trade-offs: at round thresholds, the one in use and the suggested one, in rising order.
    pub thresholds: Vec<BinaryScores>,
    /// Where the threshold in use finds under a fifth of the positives, one that finds most. It is chosen on these rows.
    pub suggested_threshold: Option<BinaryScores>,
}

/// Scores within the levels of one column.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Subgroups {
    /// The column.
    pub column: String,
    /// In the order of their levels.
    pub groups: Vec<Subgroup>,
}

/// The scores of some rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Subgroup {
    /// A level, a range of numbers, `(missing)`, or `(other)` for the rarest of many levels.
    pub level: String,
    /// Its rows.
    pub rows: usize,
    /// The independent units among them.
    pub units: usize,
    /// For two classes, its rows of the positive one.
    pub positives: Option<usize>,
    /// As in [`Validation::measures`].
    #[serde(flatten, with = "measure::in_json")]
    pub measures: Vec<Measure>,
    /// For two classes.
    pub binary: Option<BinaryScores>,
}

/// One row's true and predicted number.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Prediction {
    /// The target.
    pub observed: f64,
    /// What the model made of it.
    pub predicted: f64,
}

impl Prediction {
    /// This keeps a page small.
    pub(crate) const MOST_SHOWN: usize = 1500;
}

/// Predictions to be judged.
#[derive(Clone, Copy)]
pub(crate) struct Assessment<'a> {
    pub held_out: &'a HeldOut,
    /// At least one, each of every row.
    pub passes: &'a [Predicted],
    /// Pooled over the passes.
    pub scores: Scores,
    pub classes: &'a [String],
    /// The model's prediction intervals, if these rows had no part in them.
    pub band: Option<&'a Band>,
}

impl Validation {
    /// The score of this kind, if the rows can give it.
    pub fn measure(&self, statistic: Statistic) -> Option<&Measure> {
        self.measures.iter().find(|measure| measure.statistic == statistic)
    }
}

impl Assessment<'_> {
    pub fn validation(&self) -> Validation {
        let risks = Risks::new(self.held_out, self.passes, self.classes);
        let suggested_threshold = risks.as_ref().and_then(Risks::suggestion);
        let suggested = suggested_threshold.as_ref().map(|scores| scores.threshold);
        Validation {
            units: self.held_out.units.summary(),
            measures: self.measures(),
            calibration: calibration::curve(self.held_out, &self.passes[0]),
            decision_curve: risks.as_ref().map(Risks::decision_curve).unwrap_or_default(),
            thresholds: risks.map(|risks| risks.table(suggested)).unwrap_or_default(),
            suggested_threshold,
        }
    }

    /// At the threshold in use. `None` unless there are two classes.
    pub fn binary(&self) -> Option<BinaryScores> {
        Risks::new(self.held_out, self.passes, self.classes).map(|risks| risks.scores())
    }

    fn measures(&self) -> Vec<Measure> {
        let held_out = self.held_out;
        match (&held_out.truth, self.scores) {
            (Truth::Classes(truth), Scores::Classes(scores)) => {
                let passes = self.passes.iter().filter_map(|pass| held_out.truth.with_probabilities(pass)).collect();
                Classified { held_out, classes: &truth.classes, passes, scores }.measures()
            }
            (Truth::Numbers(truth), Scores::Numbers(_)) => {
                let passes: Vec<&[f64]> = self.passes.iter().filter_map(Predicted::numbers).collect();
                numbers::measures(truth, &passes, self.band, &held_out.units)
            }
            _ => unreachable!("scores are of their own rows' task"),
        }
    }

    /// From the first pass. `None` if there are no rows.
    pub fn subgroup(&self, level: String, rows: &[u32]) -> Option<Subgroup> {
        let held_out = &HeldOut { truth: self.held_out.truth.pick(rows), units: self.held_out.units.pick(rows) };
        let passes = &[self.passes[0].pick(rows)];
        let part = Assessment { held_out, passes, scores: held_out.truth.scores(&passes[0])?, ..*self };
        let truth = self.held_out.truth.classes();
        Some(Subgroup {
            level,
            rows: rows.len(),
            units: held_out.units.count,
            positives: truth.and_then(|truth| Some(truth.classes.counts(rows)[truth.decision.positive()?])),
            measures: part.measures(),
            binary: part.binary(),
        })
    }
}
