//! Scores of either task, and computing one of them again under other row weights.

use serde::{Deserialize, Serialize};

use super::classes::{Ranking, mean_by_class};
use super::{ClassPredictions, ClassScores, ClassTruth, Classes, Decision, Head, NumberScores, NumberTruth};
use super::{Predicted, Targets};
use crate::config::Metric;
use crate::summaries::{mean, pick, weighted_mean};

const SAME_TASK: &str = "a model predicts what its table holds";

/// How good some predictions are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Scores {
    /// Of classes.
    Classes(ClassScores),
    /// Of numbers.
    Numbers(NumberScores),
}

impl Scores {
    /// The score of this name, if it applies.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        match metric {
            Metric::Accuracy => Some(self.classes()?.accuracy),
            Metric::BalancedAccuracy => Some(self.classes()?.balanced_accuracy),
            Metric::LogLoss => Some(self.classes()?.log_loss),
            Metric::Auc => self.classes()?.auc,
            Metric::Rmse => Some(self.numbers()?.rmse),
            Metric::Mae => Some(self.numbers()?.mae),
        }
    }

    /// The scores, if they are of classes.
    pub fn classes(&self) -> Option<ClassScores> {
        match *self {
            Self::Classes(scores) => Some(scores),
            Self::Numbers(_) => None,
        }
    }

    /// The scores, if they are of numbers.
    pub fn numbers(&self) -> Option<NumberScores> {
        match *self {
            Self::Classes(_) => None,
            Self::Numbers(scores) => Some(scores),
        }
    }

    /// The score that follows the training loss: log-loss or RMSE.
    pub(crate) fn loss(&self) -> f64 {
        match self {
            Self::Classes(scores) => scores.log_loss,
            Self::Numbers(scores) => scores.rmse,
        }
    }
}

/// What some rows really are.
#[derive(Clone)]
pub(crate) enum Truth {
    Classes(ClassTruth),
    Numbers(NumberTruth),
}

impl Truth {
    /// `head` is that of the model to score, which knows the mean of its training rows.
    pub fn new(targets: Targets, head: Head, decision: Decision) -> Self {
        match targets {
            Targets::Classes(classes) => Self::Classes(ClassTruth { classes, decision }),
            Targets::Numbers(values) => Self::Numbers(NumberTruth::new(values, head.in_table_units(0.0))),
        }
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Classes(truth) => truth.classes.labels.len(),
            Self::Numbers(truth) => truth.values.len(),
        }
    }

    pub fn pick(&self, rows: &[u32]) -> Self {
        match self {
            Self::Classes(truth) => Self::Classes(ClassTruth { classes: truth.classes.pick(rows), ..*truth }),
            Self::Numbers(NumberTruth { values, guess_errors }) => {
                Self::Numbers(NumberTruth { values: pick(values, rows), guess_errors: pick(guess_errors, rows) })
            }
        }
    }

    pub fn classes(&self) -> Option<&ClassTruth> {
        match self {
            Self::Classes(truth) => Some(truth),
            Self::Numbers(_) => None,
        }
    }

    pub fn numbers(&self) -> Option<&NumberTruth> {
        match self {
            Self::Classes(_) => None,
            Self::Numbers(truth) => Some(truth),
        }
    }

    /// `None` for numbers.
    pub fn with_probabilities<'a>(&'a self, predicted: &'a Predicted) -> Option<ClassPredictions<'a>> {
        Some(self.classes()?.with(predicted.probabilities()?))
    }

    /// `None` if there are no rows.
    pub fn scores(&self, predicted: &Predicted) -> Option<Scores> {
        match self {
            Self::Classes(_) => self.with_probabilities(predicted)?.scores().map(Scores::Classes),
            Self::Numbers(truth) => truth.scores(predicted.numbers()?).map(Scores::Numbers),
        }
    }

    /// Empty for numbers.
    pub fn confusion(&self, predicted: &Predicted) -> Vec<Vec<usize>> {
        self.with_probabilities(predicted).map(ClassPredictions::confusion).unwrap_or_default()
    }

    /// The scores of several runs as one. Each comes with its weight, and together they cover these rows.
    pub fn pool(&self, runs: &[(Scores, f64)]) -> Option<Scores> {
        let pooled = |metric: Metric| {
            metric.pool(runs.iter().filter_map(|(scores, weight)| Some((scores.get(metric)?, *weight))))
        };
        Some(match self {
            Self::Classes(_) => Scores::Classes(ClassScores {
                accuracy: pooled(Metric::Accuracy)?,
                balanced_accuracy: pooled(Metric::BalancedAccuracy)?,
                log_loss: pooled(Metric::LogLoss)?,
                auc: pooled(Metric::Auc),
                calibration_error: weighted_mean(
                    runs.iter().filter_map(|(scores, weight)| Some((scores.classes()?.calibration_error, *weight))),
                )?,
            }),
            Self::Numbers(truth) => {
                let rmse = pooled(Metric::Rmse)?;
                Scores::Numbers(NumberScores { rmse, mae: pooled(Metric::Mae)?, r2: truth.r2(rmse) })
            }
        })
    }

    /// The score of predicting the same for every row.
    pub fn guessing(&self, metric: Metric) -> f64 {
        let shares = || {
            let Classes { labels, count } = &self.classes().expect(SAME_TASK).classes;
            let counts = super::count_codes(labels.iter().copied(), *count);
            counts.into_iter().filter(|&rows| rows > 0).map(|rows| rows as f64 / labels.len() as f64)
        };
        let errors = || self.numbers().expect(SAME_TASK).guess_errors.iter();
        match metric {
            Metric::Accuracy => shares().fold(0.0, f64::max),
            Metric::BalancedAccuracy => 1.0 / shares().count() as f64,
            Metric::LogLoss => shares().map(|share| -share * share.ln()).sum(),
            Metric::Auc => 0.5,
            Metric::Rmse => mean(errors().map(|error| error * error)).unwrap_or(0.0).sqrt(),
            Metric::Mae => mean(errors().map(|error| error.abs())).unwrap_or(0.0),
        }
    }
}

/// One candidate's predictions, in the form that one metric can be recomputed from under any row weights.
pub(crate) enum Rescorer<'a> {
    Mean(Vec<f64>),
    RootMean(Vec<f64>),
    MeanByClass(Vec<f64>, &'a Classes),
    Ranked(Vec<Ranking>),
}

impl<'a> Rescorer<'a> {
    /// Each pass predicts every row once. The score is pooled over passes.
    pub fn new(metric: Metric, truth: &'a Truth, passes: &[Predicted]) -> Self {
        let rows = truth.rows();
        let classified = || passes.iter().map(|pass| truth.with_probabilities(pass).expect(SAME_TASK));
        let hits = || row_means(rows, classified().map(ClassPredictions::hits));
        let errors = |size: fn(f64) -> f64| {
            let truth = truth.numbers().expect(SAME_TASK);
            row_means(rows, passes.iter().map(|pass| truth.residuals(pass.numbers().expect(SAME_TASK)).map(size)))
        };
        match metric {
            Metric::Accuracy => Self::Mean(hits()),
            Metric::BalancedAccuracy => Self::MeanByClass(hits(), &truth.classes().expect(SAME_TASK).classes),
            Metric::LogLoss => Self::Mean(row_means(rows, classified().map(ClassPredictions::log_losses))),
            Metric::Auc => Self::Ranked(classified().flat_map(ClassPredictions::rankings).collect()),
            Metric::Rmse => Self::RootMean(errors(|residual| residual * residual)),
            Metric::Mae => Self::Mean(errors(f64::abs)),
        }
    }

    /// The work of one score, in passes over the rows.
    pub fn cost(&self) -> usize {
        const PASSES_PER_RANKING: usize = 4;
        match self {
            Self::Ranked(rankings) => PASSES_PER_RANKING * rankings.len(),
            _ => 1,
        }
    }

    pub fn score(&self, weights: &[f32]) -> Option<f64> {
        let weight = |row: usize| f64::from(weights[row]);
        let average = |values: &[f64]| weighted_mean(values.iter().copied().zip(weights.iter().map(|&w| w.into())));
        match self {
            Self::Mean(values) => average(values),
            Self::RootMean(squares) => average(squares).map(f64::sqrt),
            Self::MeanByClass(values, classes) => mean_by_class(values, classes, weight),
            Self::Ranked(rankings) => mean(rankings.iter().filter_map(|ranking| ranking.auc(weight))),
        }
    }
}

/// Each row's value, averaged over passes.
pub(crate) fn row_means<I: Iterator<Item = f64>>(rows: usize, passes: impl ExactSizeIterator<Item = I>) -> Vec<f64> {
    let count = passes.len() as f64;
    let mut means = vec![0.0; rows];
    passes.for_each(|pass| means.iter_mut().zip(pass).for_each(|(mean, value)| *mean += value / count));
    means
}
