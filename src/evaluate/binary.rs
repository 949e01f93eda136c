//! Error rates of two classes at a threshold, and what other thresholds would give.

use serde::{Deserialize, Serialize};

use super::{HeldOut, Rate};
use crate::dataset::Units;
use crate::task::{Decision, Predicted};

/// A threshold that finds a smaller share of the positives is likely not the one wanted.
const LOW_SENSITIVITY: f64 = 0.2;
/// One that is suggested in its place finds at least this share.
const USEFUL_SENSITIVITY: f64 = 0.5;
/// Suggestions are one of these times a power of ten. So few leave little room to fit the rows' luck.
const ROUND_DIGITS: [f64; 11] = [10.0, 15.0, 20.0, 25.0, 30.0, 40.0, 50.0, 60.0, 70.0, 80.0, 90.0];
const TABLE_THRESHOLDS: [f64; 20] =
    [1e-4, 2e-4, 5e-4, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99];
/// The table reaches down to this share of each class's own share of the rows.
const TABLE_REACH: f64 = 0.099;
const CURVE_POINTS: u32 = 99;

/// Error rates for two classes. A rate is `None` if no row falls in its denominator.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BinaryScores {
    /// The positive class.
    pub positive: String,
    /// The probability from which it is predicted.
    pub threshold: f64,
    /// The share of positives that are found.
    pub sensitivity: Option<Rate>,
    /// The share of negatives that are cleared.
    pub specificity: Option<Rate>,
    /// The share of positive predictions that are right.
    pub positive_predictive_value: Option<Rate>,
    /// The share of negative predictions that are right.
    pub negative_predictive_value: Option<Rate>,
    /// The share of rows that are predicted positive.
    #[serde(default)]
    pub flagged: f64,
    /// See [`NetBenefit`].
    #[serde(default)]
    pub net_benefit: f64,
}

/// A point of a decision curve: true positives for each row, less false ones weighted by the threshold's odds.
/// Treating no row has a net benefit of 0.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NetBenefit {
    /// The probability from which treating is worth its cost.
    pub threshold: f64,
    /// Of treating the rows that the model puts there or above.
    pub model: f64,
    /// Of treating every row.
    pub treat_all: f64,
}

/// Shares of all rows that are predicted positive.
#[derive(Clone, Copy)]
struct Flagged {
    rightly: f64,
    wrongly: f64,
}

impl Flagged {
    fn net_benefit(self, threshold: f64) -> f64 {
        self.rightly - self.wrongly * threshold / (1.0 - threshold).max(f64::EPSILON)
    }
}

impl BinaryScores {
    pub(crate) fn finds_few(&self) -> bool {
        self.sensitivity.is_some_and(|found| found.value < LOW_SENSITIVITY)
    }
}

/// Probabilities of the positive class. Counts are averaged over passes, since repeats and seeds bring no new rows.
pub(super) struct Risks<'a> {
    positive: &'a str,
    threshold: f64,
    units: &'a Units,
    /// For each row, 1 or 0.
    is_positive: Vec<f64>,
    passes: Vec<Vec<f64>>,
    /// Of all passes, in rising order.
    of_positives: Vec<f64>,
    of_negatives: Vec<f64>,
}

impl<'a> Risks<'a> {
    /// `None` unless there are two classes.
    pub fn new(held_out: &'a HeldOut, passes: &[Predicted], classes: &'a [String]) -> Option<Self> {
        let truth = held_out.truth.classes()?;
        let Decision::Threshold { positive, threshold } = truth.decision else { return None };
        let labels = &truth.classes.labels;
        let of_pass = |pass: &[f32]| pass.chunks(2).map(|row| f64::from(row[positive])).collect();
        let passes: Vec<Vec<f64>> = passes.iter().filter_map(Predicted::probabilities).map(of_pass).collect();
        let sorted = |class: usize| {
            let rows = passes.iter().flat_map(|pass| pass.iter().zip(labels));
            let mut risks: Vec<f64> = rows.filter(|(_, label)| **label as usize == class).map(|row| *row.0).collect();
            risks.sort_unstable_by(f64::total_cmp);
            risks
        };
        Some(Self {
            positive: &classes[positive],
            threshold,
            units: &held_out.units,
            is_positive: labels.iter().map(|&label| f64::from(label as usize == positive)).collect(),
            of_positives: sorted(positive),
            of_negatives: sorted(1 - positive),
            passes,
        })
    }

    fn flagged(&self, threshold: f64) -> Flagged {
        let all = (self.of_positives.len() + self.of_negatives.len()) as f64;
        let share = |risks: &[f64]| (risks.len() - risks.partition_point(|&risk| risk < threshold)) as f64 / all;
        Flagged { rightly: share(&self.of_positives), wrongly: share(&self.of_negatives) }
    }

    fn everyone(&self) -> Flagged {
        self.flagged(0.0)
    }

    /// At the threshold in use.
    pub fn scores(&self) -> BinaryScores {
        self.at(self.threshold)
    }

    fn at(&self, threshold: f64) -> BinaryScores {
        // Whole counts are divided last, so that a row which every pass flags is cleared by exactly none.
        let times = |row: usize| self.passes.iter().filter(|pass| pass[row] >= threshold).count();
        let rows = 0..self.is_positive.len();
        let is_flagged: Vec<f64> = rows.map(|row| times(row) as f64 / self.passes.len() as f64).collect();
        let not = |shares: &[f64]| -> Vec<f64> { shares.iter().map(|share| 1.0 - share).collect() };
        let is_cleared = not(&is_flagged);
        let is_negative = not(&self.is_positive);
        let rate = |wanted: &[f64], among: &[f64]| {
            Rate::new(&Vec::from_iter(wanted.iter().zip(among).map(|(a, b)| a * b)), among, self.units)
        };
        let flagged = self.flagged(threshold);
        BinaryScores {
            positive: self.positive.into(),
            threshold,
            sensitivity: rate(&is_flagged, &self.is_positive),
            specificity: rate(&is_cleared, &is_negative),
            positive_predictive_value: rate(&self.is_positive, &is_flagged),
            negative_predictive_value: rate(&is_negative, &is_cleared),
            flagged: flagged.rightly + flagged.wrongly,
            net_benefit: flagged.net_benefit(threshold),
        }
    }

    /// Where the threshold in use finds few positives, the round one with the most sensitivity plus specificity
    /// (Youden's index). `None` if none does better than flagging rows at random.
    pub fn suggestion(&self) -> Option<BinaryScores> {
        let everyone = self.everyone();
        let sensitivity = |threshold: f64| self.flagged(threshold).rightly / everyone.rightly;
        let youden = |threshold: f64| sensitivity(threshold) - self.flagged(threshold).wrongly / everyone.wrongly;
        let round = (2..=7).flat_map(|places| ROUND_DIGITS.map(|digits| digits / f64::from(10_u32.pow(places))));
        let useful = round.filter(|&threshold| sensitivity(threshold) >= USEFUL_SENSITIVITY && youden(threshold) > 0.0);
        let best = useful.max_by(|&a, &b| youden(a).total_cmp(&youden(b)).then(a.total_cmp(&b)))?;
        (sensitivity(self.threshold) < LOW_SENSITIVITY).then(|| self.at(best))
    }

    /// At round thresholds that part the rows, at the one in use, and at one more.
    pub fn table(&self, also: Option<f64>) -> Vec<BinaryScores> {
        let everyone = self.everyone();
        let range = TABLE_REACH * everyone.rightly..=1.0 - TABLE_REACH * everyone.wrongly;
        let parts_rows = |&threshold: &f64| {
            let Flagged { rightly, wrongly } = self.flagged(threshold);
            range.contains(&threshold) && rightly + wrongly > 0.0 && wrongly < everyone.wrongly
        };
        let mut thresholds: Vec<f64> = TABLE_THRESHOLDS.into_iter().filter(parts_rows).chain(also).collect();
        thresholds.push(self.threshold);
        thresholds.sort_by(f64::total_cmp);
        thresholds.dedup();
        thresholds.into_iter().map(|threshold| self.at(threshold)).collect()
    }

    /// In steps of 0.01, or finer ones if positives are so rare that the first two would pass their share.
    pub fn decision_curve(&self) -> Vec<NetBenefit> {
        let everyone = self.everyone();
        let per_unit = [1e2, 1e3, 1e4].into_iter().find(|steps| everyone.rightly * steps >= 2.0).unwrap_or(1e5);
        let point = |step: u32| {
            let threshold = f64::from(step) / per_unit;
            let model = self.flagged(threshold).net_benefit(threshold);
            NetBenefit { threshold, model, treat_all: everyone.net_benefit(threshold) }
        };
        (1..=CURVE_POINTS).map(point).collect()
    }
}
