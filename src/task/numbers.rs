//! Scoring predicted numbers against true ones.

use serde::{Deserialize, Serialize};

use crate::summaries::mean;

/// How good some predicted numbers are. Errors are in the target's units.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NumberScores {
    /// The root of the mean squared error.
    pub rmse: f64,
    /// The mean absolute error.
    pub mae: f64,
    /// The share that is saved of the squared error of guessing the training rows' mean; `None` if that is exact.
    pub r2: Option<f64>,
}

/// The true values of some rows.
#[derive(Clone)]
pub(crate) struct NumberTruth {
    pub values: Vec<f64>,
    /// Each row's error if the mean of the rows that trained its model is guessed.
    pub guess_errors: Vec<f64>,
}

impl NumberTruth {
    pub fn new(values: Vec<f64>, training_mean: f64) -> Self {
        Self { guess_errors: values.iter().map(|value| value - training_mean).collect(), values }
    }

    /// Truth less prediction.
    pub fn residuals(&self, predicted: &[f64]) -> impl Iterator<Item = f64> {
        self.values.iter().zip(predicted).map(|(value, predicted)| value - predicted)
    }

    pub fn r2(&self, rmse: f64) -> Option<f64> {
        let guessing = mean(self.guess_errors.iter().map(|error| error * error)).filter(|&squares| squares > 0.0)?;
        Some(1.0 - rmse * rmse / guessing)
    }

    /// `None` if there are no rows.
    pub fn scores(&self, predicted: &[f64]) -> Option<NumberScores> {
        let rmse = mean(self.residuals(predicted).map(|residual| residual * residual))?.sqrt();
        Some(NumberScores { rmse, mae: mean(self.residuals(predicted).map(f64::abs))?, r2: self.r2(rmse) })
    }
}
