//! Resampling held-out rows, and scoring stored predictions on a resample.

use std::collections::HashMap;

use rand::RngExt;

use super::metrics::{Ranking, mean_by_class};
use super::{HeldOut, mean};
use crate::config::Metric;
use crate::random::Key;

/// Draws rows, or whole groups, with replacement.
pub(super) struct Resampler {
    unit_of_row: Vec<u32>,
    pub units: usize,
    key: Key,
}

impl Resampler {
    pub fn new(truth: &HeldOut, key: Key) -> Self {
        let rows = truth.labels.len();
        let Some(groups) = &truth.groups else {
            return Self { unit_of_row: (0..rows as u32).collect(), units: rows, key };
        };
        let mut numbers = HashMap::new();
        let number = |group| {
            let next = numbers.len() as u32;
            *numbers.entry(group).or_insert(next)
        };
        Self { unit_of_row: groups.iter().map(number).collect(), units: numbers.len(), key }
    }

    /// How often each row is in this sample.
    pub fn counts(&self, sample: usize) -> Vec<f32> {
        let mut random = self.key.child(sample).stream();
let mut counts = vec![0.0; self.units];
        (0..self.units).for_each(|_| counts[random.random_range(0..self.units as u32) as usize] += 1.0);
        self.unit_of_row.iter().map(|&unit| counts[unit as usize]).collect()
    }
}

/// Each row's value, averaged over passes.
pub(super) fn row_means<I: Iterator<Item = f64>>(rows: usize, passes: impl ExactSizeIterator<Item = I>) -> Vec<f64> {
    let mut means = vec![0.0; rows];
let count = passes.len() as f64;
    passes.for_each(|pass| means.iter_mut().zip(pass).for_each(|(mean, value)| *mean += value / count));
    means
}

/// One candidate's predictions, in the form that one metric can be recomputed from under any row weights.
pub(super) enum Rescorer {
    Mean(Vec<f64>),
    MeanByClass(Vec<f64>),
    Ranked(Vec<Ranking>),
}

impl Rescorer {
    /// Each pass predicts every held-out row once. The score is the mean over passes.
    pub fn new(metric: Metric, truth: &HeldOut, passes: &[Vec<f32>]) -> Self {
        let rows = truth.labels.len();
let passes = passes.iter().map(|pass| truth.with(pass));
        match metric {
            Metric::Accuracy => Self::Mean(row_means(rows, passes.map(|pass| pass.hits()))),
            Metric::BalancedAccuracy => Self::MeanByClass(row_means(rows, passes.map(|pass| pass.hits()))),
            Metric::LogLoss => Self::Mean(row_means(rows, passes.map(|pass| pass.losses()))),
            Metric::Auc => Self::Ranked(passes.flat_map(|pass| pass.rankings()).collect()),
        }
    }

    /// The work of one score, in passes over the rows.
    pub fn cost(&self) -> usize {
        match self {
            Self::Ranked(rankings) => 4 * rankings.len(),
            _ => 1,
        }
    }

    pub fn score(&self, truth: &HeldOut, weights: &[f32]) -> Option<f64> {
        let weight = |row: usize| f64::from(weights[row]);
        match self {
            Self::Mean(values) => {
                let add = |(sum, total), (value, &weight): (&f64, &f32)| {
                    (sum + value * f64::from(weight), total + f64::from(weight))
                };
                let (sum, total) = values.iter().zip(weights).fold((0.0, 0.0), add);
                (total > 0.0).then(|| sum / total)
            }
            Self::MeanByClass(values) => mean_by_class(values, truth, weight),
            Self::Ranked(rankings) => mean(rankings.iter().filter_map(|ranking| ranking.auc(weight))),
        }
    }
}
