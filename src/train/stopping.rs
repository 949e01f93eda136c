//! What the loop remembers of each run, and when a run ends before its last epoch: early stopping and divergence.

use serde::{Deserialize, Serialize};

use super::data::{Matrix, TrainingSet};
use crate::task::{Loss, softmax};

/// Keeps the logarithm finite.
const LEAST_PROBABILITY: f64 = 1e-30;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Status {
    #[default]
    Active,
    Stopped,
    Diverged,
}

/// A run's loss on its validation rows after an epoch.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Validation {
    pub epoch: usize,
    pub loss: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Monitor {
    pub status: Status,
    /// The least validation loss so far.
    pub best: Option<Validation>,
    /// The parameters that gave it.
    #[serde(skip)]
    pub best_parameters: Vec<f32>,
    /// The mean training loss in each epoch.
    #[serde(skip)]
    pub history: Vec<f32>,
}

impl Monitor {
    pub fn is_active(&self) -> bool {
        self.status == Status::Active
    }

    /// Takes the summed loss of each batch of some whole epochs over `rows` rows.
    pub fn record_training(&mut self, losses: &[f32], steps_per_epoch: usize, rows: usize) {
        for epoch in losses.chunks(steps_per_epoch) {
            let loss = (epoch.iter().map(|&loss| f64::from(loss)).sum::<f64>() / rows as f64) as f32;
            if !loss.is_finite() {
                self.status = Status::Diverged;
                return;
            }
            self.history.push(loss);
        }
    }

    /// Keeps the parameters if they are the best so far, and stops the run once its best is `patience` epochs old.
    pub fn record_validation(&mut self, latest: Validation, parameters: &[f32], patience: usize) {
        match self.best {
            Some(best) if latest.loss >= best.loss => {
                if latest.epoch - best.epoch >= patience {
                    self.status = Status::Stopped;
                }
            }
            _ => {
                self.best = Some(latest);
                parameters.clone_into(&mut self.best_parameters);
            }
        }
    }
}

/// The sum over a set's validation rows, without label smoothing. `outputs` is `[those rows, outputs]`.
pub(super) fn validation_loss(loss: Loss, matrix: &Matrix, set: &TrainingSet, outputs: Vec<f32>) -> f64 {
    match loss {
        Loss::CrossEntropy { .. } => {
            let classes = set.class_weights.len();
            let probabilities = softmax(outputs, classes);
            let losses = probabilities.chunks(classes).zip(&set.validation).map(|(given, &row)| {
                let label = matrix.labels()[row as usize] as usize;
                -f64::from(set.class_weights[label]) * f64::from(given[label]).max(LEAST_PROBABILITY).ln()
            });
            losses.sum()
        }
        Loss::Squared => {
            let losses = outputs.iter().zip(&set.validation).map(|(&output, &row)| {
                let target = set.target_scaling.apply(matrix.numbers()[row as usize]);
                0.5 * (f64::from(output) - f64::from(target)).powi(2)
            });
            losses.sum()
        }
    }
}
