//! Scoring probabilities against true classes.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Classes, argmax};
use crate::summaries::mean;

/// One sure and wrong prediction costs at most `-ln` of this, rather than infinity.
const LEAST_PROBABILITY: f64 = 1e-15;
/// Ranking fewer rows than this is not worth a thread.
const ROWS_PER_THREAD: usize = 100_000;

/// How good some predicted classes and their probabilities are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClassScores {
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

/// Rows with like predictions: of a number, of the positive class of two, or else of the predicted class.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CalibrationBin {
    /// Their mean probability, or predicted number.
    pub stated: f64,
    /// How often that class was the true one, or their mean target.
    pub observed: f64,
    /// Their share of all rows.
    pub share: f64,
    /// The 95% interval of `observed`.
    pub interval: Option<[f64; 2]>,
}

/// What one row's prediction says of the positive class of two, or else of the predicted class.
#[derive(Clone, Copy)]
pub(crate) struct Forecast {
    pub probability: f64,
    pub log_odds: f64,
    /// 1 if that class is the true one, and else 0.
    pub outcome: f64,
}

impl Forecast {
    /// Of equal width, for the calibration error.
    pub const BINS: usize = 10;

    pub fn bin(&self) -> usize {
        ((self.probability * Self::BINS as f64) as usize).min(Self::BINS - 1)
    }
}

/// How probabilities become a class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "rule")]
pub(crate) enum Decision {
    #[default]
    Likeliest,
    /// For two classes.
    Threshold { positive: usize, threshold: f64 },
}

impl Decision {
    pub fn class(self, probabilities: &[f32]) -> usize {
        match self {
            Self::Likeliest => argmax(probabilities),
            Self::Threshold { positive, threshold } if f64::from(probabilities[positive]) >= threshold => positive,
            Self::Threshold { positive, .. } => 1 - positive,
        }
    }

    /// Whether a stored rule can apply to this many classes.
    pub fn suits(self, classes: usize) -> bool {
        match self {
            Self::Likeliest => true,
            Self::Threshold { positive, threshold } => classes == 2 && positive < 2 && (0.0..=1.0).contains(&threshold),
        }
    }

    pub fn positive(self) -> Option<usize> {
        match self {
            Self::Likeliest => None,
            Self::Threshold { positive, .. } => Some(positive),
        }
    }
}

/// The true classes of some rows.
#[derive(Clone)]
pub(crate) struct ClassTruth {
    pub classes: Classes,
    pub decision: Decision,
}

impl ClassTruth {
    pub fn with<'a>(&'a self, probabilities: &'a [f32]) -> ClassPredictions<'a> {
        ClassPredictions { probabilities, truth: self }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ClassPredictions<'a> {
    /// `[rows, classes]`.
    probabilities: &'a [f32],
    truth: &'a ClassTruth,
}

impl<'a> ClassPredictions<'a> {
    /// Each row's probabilities and true class.
    fn rows(self) -> impl Iterator<Item = (&'a [f32], usize)> {
        let Classes { labels, count } = &self.truth.classes;
        self.probabilities.chunks(*count).zip(labels.iter().map(|&label| label as usize))
    }

    /// For each row, 1 if it is classified rightly and else 0.
    pub fn hits(self) -> impl Iterator<Item = f64> {
        self.rows().map(move |(row, label)| f64::from(self.truth.decision.class(row) == label))
    }

    pub fn log_losses(self) -> impl Iterator<Item = f64> {
        self.rows().map(|(row, label)| -f64::from(row[label]).max(LEAST_PROBABILITY).ln())
    }

    /// Each row's part of the Brier score, which by custom counts only one of two classes.
    pub fn squared_errors(self) -> impl Iterator<Item = f64> {
        self.rows().map(|(row, label)| {
            let square = |(class, &stated): (usize, &f32)| (f64::from(stated) - f64::from(class == label)).powi(2);
            row.iter().enumerate().map(square).sum::<f64>() * if row.len() == 2 { 0.5 } else { 1.0 }
        })
    }

    /// Rows are true classes.
    pub fn confusion(self) -> Vec<Vec<usize>> {
        let classes = self.truth.classes.count;
        let mut counts = vec![vec![0; classes]; classes];
        self.rows().for_each(|(row, label)| counts[label][self.truth.decision.class(row)] += 1);
        counts
    }

    /// One for each class, or of two classes only for the positive one.
    pub fn rankings(self) -> Vec<Ranking> {
        let Classes { labels, count } = &self.truth.classes;
        let classes = self.truth.decision.positive().map_or(0..*count, |positive| positive..positive + 1);
        let classes_per_thread = (ROWS_PER_THREAD / labels.len().max(1)).max(1);
        classes.into_par_iter().with_min_len(classes_per_thread).map(|class| Ranking::new(self, class)).collect()
    }

    pub fn forecasts(self) -> impl Iterator<Item = Forecast> {
        self.rows().map(move |(row, label)| {
            let class = self.truth.decision.positive().unwrap_or_else(|| argmax(row));
            let probability = f64::from(row[class]);
            // Near 1 a probability has lost its digits, and the other classes' have not.
            let rest: f64 = row[..class].iter().chain(&row[class + 1..]).copied().map(f64::from).sum();
            let log_odds = (probability.max(LEAST_PROBABILITY) / rest.max(LEAST_PROBABILITY)).ln();
            Forecast { probability, log_odds, outcome: f64::from(class == label) }
        })
    }

    pub fn calibration_error(self) -> f64 {
        let mut gaps = [0.0; Forecast::BINS];
        self.forecasts().for_each(|one| gaps[one.bin()] += one.probability - one.outcome);
        gaps.into_iter().map(f64::abs).sum::<f64>() / self.truth.classes.labels.len() as f64
    }

    /// `None` if there are no rows.
    pub fn scores(self) -> Option<ClassScores> {
        let hits: Vec<f64> = self.hits().collect();
        Some(ClassScores {
            accuracy: mean(hits.iter().copied())?,
            balanced_accuracy: mean_by_class(&hits, &self.truth.classes, |_| 1.0)?,
            log_loss: mean(self.log_losses())?,
            auc: mean(self.rankings().iter().filter_map(|ranking| ranking.auc(|_| 1.0))),
            calibration_error: self.calibration_error(),
        })
    }
}

/// The mean of the classes' weighted means.
pub(super) fn mean_by_class(values: &[f64], classes: &Classes, weight: impl Fn(usize) -> f64) -> Option<f64> {
    let mut sums = vec![0.0; classes.count];
    let mut totals = vec![0.0; classes.count];
    for (row, (value, &label)) in values.iter().zip(&classes.labels).enumerate() {
        sums[label as usize] += weight(row) * value;
        totals[label as usize] += weight(row);
    }
    mean(sums.into_iter().zip(totals).filter(|(_, total)| *total > 0.0).map(|(sum, total)| sum / total))
}

/// Rows in rising order of one class's probability. Each packs the probability's bits, the row, and whether the row is
/// of that class.
pub(crate) struct Ranking(Vec<u64>);

/// The weight of the rows that have one probability.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tie {
    pub negatives: f64,
    pub positives: f64,
}

impl Ranking {
    fn new(predictions: ClassPredictions, class: usize) -> Self {
        let pack = |(index, (row, label)): (usize, (&[f32], usize))| {
            u64::from(row[class].to_bits()) << 32 | (index as u64) << 1 | u64::from(label == class)
        };
        let mut rows: Vec<u64> = predictions.rows().enumerate().map(pack).collect();
        rows.sort_unstable_by_key(|&packed| packed);
        Self(rows)
    }

    /// From the lowest probability up.
    pub fn ties(&self, weight: impl Fn(usize) -> f64) -> impl Iterator<Item = Tie> {
        self.0.chunk_by(|a, b| a >> 32 == b >> 32).map(move |tied| {
            let mut tie = Tie::default();
            for &packed in tied {
                let weight = weight((packed as u32 >> 1) as usize);
                let is_positive = (packed & 1) as f64;
                tie.negatives += weight * (1.0 - is_positive);
                tie.positives += weight * is_positive;
            }
            tie
        })
    }

    /// Each row's influence on the AUC, from the share of the other class that it outranks (DeLong et al. 1988).
    pub fn influences(&self) -> Option<Vec<f64>> {
        let auc = self.auc(|_| 1.0)?;
        let positives = self.0.iter().filter(|&&packed| packed & 1 == 1).count() as f64;
        let negatives = self.0.len() as f64 - positives;
        let influence = |share: f64, rows: f64| (share - auc) / (rows * (rows - 1.0).max(1.0)).sqrt();
        let mut influences = vec![0.0; self.0.len()];
        let mut rows = self.0.iter();
        let mut below = Tie::default();
        for tie in self.ties(|_| 1.0) {
            let of_negative = influence(1.0 - (below.positives + 0.5 * tie.positives) / positives, negatives);
            let of_positive = influence((below.negatives + 0.5 * tie.negatives) / negatives, positives);
            for &packed in rows.by_ref().take((tie.negatives + tie.positives) as usize) {
                influences[(packed as u32 >> 1) as usize] = if packed & 1 == 1 { of_positive } else { of_negative };
            }
            below.negatives += tie.negatives;
            below.positives += tie.positives;
        }
        Some(influences)
    }

    pub(super) fn auc(&self, weight: impl Fn(usize) -> f64) -> Option<f64> {
        let mut below = Tie::default();
        let mut wins = 0.0;
        for tie in self.ties(weight) {
            wins += tie.positives * (below.negatives + 0.5 * tie.negatives);
            below.negatives += tie.negatives;
            below.positives += tie.positives;
        }
        (below.negatives > 0.0 && below.positives > 0.0).then(|| wins / (below.negatives * below.positives))
    }
}
