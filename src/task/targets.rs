//! The values to predict, for each row of a table.

use rayon::prelude::*;

use crate::config::Task;
use crate::summaries::pick;

/// A numeric target is stratified by this many quantiles.
const DECILES: usize = 10;

#[derive(Clone)]
pub(crate) enum Targets {
    Classes(Classes),
    /// Finite, and in the table's units.
    Numbers(Vec<f64>),
}

#[derive(Clone)]
pub(crate) struct Classes {
    /// Each row's class, from 0.
    pub labels: Vec<u32>,
    pub count: usize,
}

impl Classes {
    /// How many of `rows` each class has.
    pub fn counts(&self, rows: &[u32]) -> Vec<usize> {
        count_codes(rows.iter().map(|&row| self.labels[row as usize]), self.count)
    }

    /// The number of classes that `rows` have.
    pub fn present(&self, rows: &[u32]) -> usize {
        self.counts(rows).into_iter().filter(|&count| count > 0).count()
    }

    pub fn pick(&self, rows: &[u32]) -> Self {
        Self { labels: pick(&self.labels, rows), count: self.count }
    }
}

impl Targets {
    pub fn task(&self) -> Task {
        match self {
            Self::Classes(_) => Task::Classification,
            Self::Numbers(_) => Task::Regression,
        }
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Classes(classes) => classes.labels.len(),
            Self::Numbers(values) => values.len(),
        }
    }

    /// The width of a model's last layer.
    pub fn outputs(&self) -> usize {
        self.classes().map_or(1, |classes| classes.count)
    }

    pub fn classes(&self) -> Option<&Classes> {
        match self {
            Self::Classes(classes) => Some(classes),
            Self::Numbers(_) => None,
        }
    }

    pub fn numbers(&self) -> Option<&[f64]> {
        match self {
            Self::Classes(_) => None,
            Self::Numbers(values) => Some(values),
        }
    }

    pub fn pick(&self, rows: &[u32]) -> Self {
        match self {
            Self::Classes(classes) => Self::Classes(classes.pick(rows)),
            Self::Numbers(values) => Self::Numbers(pick(values, rows)),
        }
    }

    /// Adds rows of the same kind.
    pub fn append(&mut self, other: Self) {
        match (self, other) {
            (Self::Classes(classes), Self::Classes(more)) => classes.labels.extend(more.labels),
            (Self::Numbers(values), Self::Numbers(more)) => values.extend(more),
            _ => unreachable!("one schema encoded both"),
        }
    }

    /// What splits are balanced by: the classes, or the deciles of a number.
    pub fn strata(&self) -> Classes {
        match self {
            Self::Classes(classes) => classes.clone(),
            Self::Numbers(values) => deciles(values),
        }
    }
}

/// Equal values share a decile, so some may be empty.
fn deciles(values: &[f64]) -> Classes {
    let mut sorted = values.to_vec();
    sorted.par_sort_unstable_by(|a, b| a.total_cmp(b));
    let cuts: Vec<f64> = (1..DECILES).filter_map(|cut| sorted.get(cut * sorted.len() / DECILES).copied()).collect();
    let labels = values.iter().map(|value| cuts.partition_point(|cut| cut < value) as u32).collect();
    Classes { labels, count: DECILES }
}

/// How often each of the codes `0..count` occurs. Larger codes are passed over.
pub(crate) fn count_codes(codes: impl IntoIterator<Item = u32>, count: usize) -> Vec<usize> {
    let mut counts = vec![0; count];
    for code in codes {
        if let Some(slot) = counts.get_mut(code as usize) {
            *slot += 1;
        }
    }
    counts
}
