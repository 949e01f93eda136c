//! Every score of a set of predictions, in one place.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::statistics::mean;
use crate::config::Metric;
use crate::model::Decision;

/// One sure and wrong prediction costs at most `-ln` of this, rather than infinity.
const LEAST_PROBABILITY: f64 = 1e-15;

/// How good some predictions are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scores {
    /// The share of rows classified rightly.
    pub accuracy: f64,
    /// The mean, over the classes present, of the share classified rightly.
    pub balanced_accuracy: f64,
    /// The mean negative log-probability of the true class.
    pub log_loss: f64,
    /// The area under the ROC curve, averaged over classes; `None` if the rows have only one.
    pub auc: Option<f64>,
    /// The mean gap between stated probability and observed frequency, in ten bins.
    pub calibration_error: f64,
}

impl Scores {
    /// The score of this name.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        match metric {
            Metric::Accuracy => Some(self.accuracy),
            Metric::BalancedAccuracy => Some(self.balanced_accuracy),
            Metric::LogLoss => Some(self.log_loss),
            Metric::Auc => self.auc,
        }
    }

    pub(crate) fn mean(all: &[Self]) -> Option<Self> {
        Some(Self {
            accuracy: mean(all.iter().map(|scores| scores.accuracy))?,
            balanced_accuracy: mean(all.iter().map(|scores| scores.balanced_accuracy))?,
            log_loss: mean(all.iter().map(|scores| scores.log_loss))?,
            auc: mean(all.iter().filter_map(|scores| scores.auc)),
            calibration_error: mean(all.iter().map(|scores| scores.calibration_error))?,
        })
    }
}

/// Labelled rows that predictions are scored on.
pub(crate) struct HeldOut {
    pub labels: Vec<u32>,
    /// Rows of one group are resampled together.
    pub groups: Option<Vec<u32>>,
    pub classes: usize,
    pub decision: Decision,
}

impl HeldOut {
    pub fn with<'a>(&'a self, probabilities: &'a [f32]) -> Predictions<'a> {
        Predictions { probabilities, truth: self }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Predictions<'a> {
    /// `[rows, classes]`.
    pub probabilities: &'a [f32],
    pub truth: &'a HeldOut,
}

impl<'a> Predictions<'a> {
    /// Each row's probabilities and true class.
    pub(super) fn rows(self) -> impl Iterator<Item = (&'a [f32], usize)> {
        self.probabilities.chunks(self.truth.classes).zip(self.truth.labels.iter().map(|&label| label as usize))
    }

    pub(super) fn hits(self) -> impl Iterator<Item = f64> {
        self.rows().map(move |(row, label)| f64::from(self.truth.decision.class(row) == label))
    }

    pub(super) fn losses(self) -> impl Iterator<Item = f64> {
        self.rows().map(|(row, label)| -f64::from(row[label]).max(LEAST_PROBABILITY).ln())
    }

    /// Rows are true classes.
    pub fn confusion(self) -> Vec<Vec<usize>> {
        let mut counts = vec![vec![0; self.truth.classes]; self.truth.classes];
        self.rows().for_each(|(row, label)| counts[label][self.truth.decision.class(row)] += 1);
        counts
    }

    /// One for each class, or of two classes only for the positive one.
    pub(super) fn rankings(self) -> Vec<Ranking> {
        let classes = self.truth.decision.positive().map_or(0..self.truth.classes, |positive| positive..positive + 1);
        let classes_per_thread = (100_000 / self.truth.labels.len().max(1)).max(1);
        classes.into_par_iter().with_min_len(classes_per_thread).map(|class| Ranking::new(self, class)).collect()
    }

    pub fn calibration_error(self) -> f64 {
        self.calibration().into_iter().map(|bin| bin.share * (bin.stated - bin.observed).abs()).sum()
    }

    /// `None` if there are no rows.
    pub fn scores(self) -> Option<Scores> {
        let hits: Vec<f64> = self.hits().collect();

        Some(Scores {
            accuracy: mean(hits.iter().copied())?,
            balanced_accuracy: mean_by_class(&hits, self.truth, |_| 1.0)?,
            log_loss: mean(self.losses())?,
            auc: mean(self.rankings().iter().filter_map(|ranking| ranking.auc(|_| 1.0))),
            calibration_error: self.calibration_error(),
        })
    }
}

/// The mean of the classes' weighted means.
pub(super) fn mean_by_class(values: &[f64], truth: &HeldOut, weight: impl Fn(usize) -> f64) -> Option<f64> {
    let mut sums = vec![(0.0, 0.0); truth.classes];
    for (row, (value, &label)) in values.iter().zip(&truth.labels).enumerate() {
        let (sum, total) = &mut sums[label as usize];
        *sum += weight(row) * value;
        *total += weight(row);
    }
    mean(sums.into_iter().filter(|(_, total)| *total > 0.0).map(|(sum, total)| sum / total))
}

/// Rows in rising order of one class's probability. Each packs the probability's bits, the row, and whether the row is
/// of that class.
pub(super) struct Ranking(Vec<u64>);

impl Ranking {
    fn new(predictions: Predictions, class: usize) -> Self {
        let pack = |(index, (row, label)): (usize, (&[f32], usize))| {
            u64::from(row[class].to_bits()) << 32 | (index as u64) << 1 | u64::from(label == class)
        };
        let mut rows: Vec<u64> = predictions.rows().enumerate().map(pack).collect();
        rows.sort_unstable();
        Self(rows)
    }

    /// The weight of the other classes' rows and of this class's at each distinct probability.
    pub fn ties(&self, weight: impl Fn(usize) -> f64) -> impl Iterator<Item = [f64; 2]> {
        self.0.chunk_by(|a, b| a >> 32 == b >> 32).map(move |tied| {
            tied.iter().fold([0.0; 2], |[others, own], &packed| {
                let weight = weight((packed as u32 >> 1) as usize);
let is_own = (packed & 1) as f64;
                [others + weight * (1.0 - is_own), own + weight * is_own]
            })
        })
    }

    pub fn auc(&self, weight: impl Fn(usize) -> f64) -> Option<f64> {
        let mut others_below = 0.0;
let mut own_total = 0.0;
let mut wins = 0.0;
        for [others, own] in self.ties(weight) {
            wins += own * (others_below + 0.5 * others);
            others_below += others;
            own_total += own;
        }
        (others_below > 0.0 && own_total > 0.0).then(|| wins / (others_below * own_total))
    }
}
