//! What each metric is like: its task, direction, margin, and how it is pooled and shown.

use std::fmt;

use crate::config::{Metric, Task};
use crate::summaries::weighted_mean;
use crate::wording::significant;

impl Task {
    /// The metrics that apply, with the usual one first.
    pub(crate) fn metrics(self) -> &'static [Metric] {
        match self {
            Self::Classification => &[Metric::Accuracy, Metric::BalancedAccuracy, Metric::LogLoss, Metric::Auc],
            Self::Regression => &[Metric::Rmse, Metric::Mae],
        }
    }

    /// The metric that every recommendation gives, whichever decides.
    pub(crate) fn usual_metric(self) -> Metric {
        self.metrics()[0]
    }
}

impl Metric {
    /// +1 if a higher score is better, else -1.
    pub fn sign(self) -> f64 {
        if self.is_loss() { -1.0 } else { 1.0 }
    }

    /// A loss has no upper end, so its margin is a share of the baseline's. The others run from 0 to 1.
    pub(crate) fn is_loss(self) -> bool {
        matches!(self, Self::LogLoss | Self::Rmse | Self::Mae)
    }

    /// Whether it is in the target's units.
    pub(crate) fn is_error(self) -> bool {
        matches!(self, Self::Rmse | Self::Mae)
    }

    /// Whether each class counts the same, however rare, so that rows which lack one cannot be compared with others.
    pub(crate) fn weighs_classes_equally(self) -> bool {
        matches!(self, Self::BalancedAccuracy | Self::Auc)
    }

    pub(crate) fn is_percentage(self) -> bool {
        matches!(self, Self::Accuracy | Self::BalancedAccuracy)
    }

    pub(crate) fn default_margin(self) -> f64 {
        if self.is_loss() { 0.02 } else { 0.01 }
    }

    /// The score over all rows, from pairs of a part's score and its weight.
    pub(crate) fn pool(self, parts: impl IntoIterator<Item = (f64, f64)>) -> Option<f64> {
        match self {
            Self::Rmse => weighted_mean(parts.into_iter().map(|(rmse, weight)| (rmse * rmse, weight))).map(f64::sqrt),
            _ => weighted_mean(parts),
        }
    }

    /// A score as it is shown: `97.3%`, `0.912` or `10.45`.
    pub(crate) fn show(self, score: f64) -> String {
        match self {
            _ if self.is_percentage() => format!("{:.1}%", 100.0 * score),
            _ if self.is_error() => significant(score, 4),
            _ => format!("{score:.3}"),
        }
    }

    /// A difference with its sign and no unit.
    pub(crate) fn signed(self, gain: f64) -> String {
        // Adding zero turns a negative zero into a positive one.
        let rounded = (gain * 1e3).round() / 1e3 + 0.0;
        match self {
            _ if self.is_percentage() => format!("{:+.1}", 100.0 * rounded),
            _ if self.is_error() => format!("{}{}", if gain < 0.0 { "-" } else { "+" }, significant(gain.abs(), 3)),
            _ => format!("{rounded:+.3}"),
        }
    }

    pub(crate) fn unit(self) -> &'static str {
        if self.is_percentage() { " points" } else { "" }
    }

    /// The size of a difference, with its unit. It has the digits of a signed one, unless they would all be zero.
    pub(crate) fn amount(self, gain: f64) -> String {
        let size = gain.abs();
        let digits = match size {
            0.0 | 5e-4.. => self.signed(size).replace('+', ""),
            _ if self.is_error() => significant(size, 3),
            _ => significant(if self.is_percentage() { 100.0 * size } else { size }, 1),
        };
        digits + self.unit()
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Accuracy => "accuracy",
            Self::BalancedAccuracy => "balanced accuracy",
            Self::LogLoss => "log-loss",
            Self::Auc => "AUC",
            Self::Rmse => "RMSE",
            Self::Mae => "MAE",
        })
    }
}
