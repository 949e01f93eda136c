//! From a network's outputs to predictions.

use serde::{Deserialize, Serialize};

use super::Targets;
use crate::summaries::{mean, variance};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Head {
    /// The outputs are logits.
    #[default]
    Softmax,
    /// The one output is the standardised target, so the prediction is `shift + scale * output`.
    Identity { shift: f64, scale: f64 },
}

/// Predictions for some rows.
#[derive(Clone, Debug)]
pub(crate) enum Predicted {
    /// `values` is `[rows, classes]`.
    Probabilities {
        values: Vec<f32>,
        classes: usize,
    },
    Numbers(Vec<f64>),
}

impl Head {
    /// For a model that is trained on `rows`. The scale is always positive.
    pub fn fit(targets: &Targets, rows: &[u32]) -> Self {
        let Targets::Numbers(values) = targets else { return Self::Softmax };
        let values = rows.iter().map(|&row| values[row as usize]);
        let shift = mean(values.clone()).unwrap_or(0.0);
        let spread = variance(values).unwrap_or(0.0).sqrt();
        Self::Identity { shift, scale: if spread > 0.0 { spread } else { 1.0 } }
    }

    /// `outputs` is `[rows, width]`.
    pub fn apply(self, outputs: Vec<f32>, width: usize) -> Predicted {
        match self {
            Self::Softmax => Predicted::Probabilities { values: softmax(outputs, width), classes: width },
            Self::Identity { .. } => {
                Predicted::Numbers(outputs.into_iter().map(|output| self.in_table_units(output.into())).collect())
            }
        }
    }

    /// An output as a value of the target. Log-odds have no other units.
    pub fn in_table_units(self, output: f64) -> f64 {
        match self {
            Self::Softmax => output,
            Self::Identity { shift, scale } => shift + scale * output,
        }
    }

    /// What one unit of output is worth.
    pub fn scale(self) -> f64 {
        match self {
            Self::Softmax => 1.0,
            Self::Identity { scale, .. } => scale,
        }
    }
}

impl Predicted {
    pub fn probabilities(&self) -> Option<&[f32]> {
        match self {
            Self::Probabilities { values, .. } => Some(values),
            Self::Numbers(_) => None,
        }
    }

    pub fn numbers(&self) -> Option<&[f64]> {
        match self {
            Self::Probabilities { .. } => None,
            Self::Numbers(values) => Some(values),
        }
    }

    /// Adds rows of the same kind.
    pub fn append(&mut self, other: Self) {
        match (self, other) {
            (Self::Probabilities { values, .. }, Self::Probabilities { values: more, .. }) => values.extend(more),
            (Self::Numbers(values), Self::Numbers(more)) => values.extend(more),
            _ => unreachable!("one head gave both"),
        }
    }

    /// The rows of all `parts` in turn; `None` if there are no parts.
    pub fn joined(parts: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut parts = parts.into_iter();
        let mut whole = parts.next()?;
        parts.for_each(|part| whole.append(part));
        Some(whole)
    }

    pub fn pick(&self, rows: &[u32]) -> Self {
        match self {
            &Self::Probabilities { ref values, classes } => {
                let mut picked = Vec::with_capacity(rows.len() * classes);
                rows.iter().for_each(|&row| picked.extend_from_slice(&values[row as usize * classes..][..classes]));
                Self::Probabilities { values: picked, classes }
            }
            Self::Numbers(values) => Self::Numbers(crate::summaries::pick(values, rows)),
        }
    }
}

/// Turns each row of logits into probabilities.
pub(crate) fn softmax(mut values: Vec<f32>, classes: usize) -> Vec<f32> {
    for row in values.chunks_mut(classes) {
        let largest = row.iter().copied().fold(f32::MIN, f32::max);
        row.iter_mut().for_each(|value| *value = (*value - largest).exp());
        let total: f32 = row.iter().sum();
        row.iter_mut().for_each(|value| *value /= total);
    }
    values
}

/// The position of the largest value; of equals, the first.
pub(crate) fn argmax<T: PartialOrd>(values: &[T]) -> usize {
    (1..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}
