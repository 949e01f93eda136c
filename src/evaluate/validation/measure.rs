//! One score with its interval, and a list of them as flat JSON.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::config::Metric;

/// A kind of score. Among more than two classes, those of calibration are of the predicted class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Statistic {
    /// The share of rows classified rightly.
    Accuracy,
    /// The mean of that share over the classes.
    BalancedAccuracy,
    /// The area under the ROC curve.
    Auc,
    /// The mean negative log-probability of the true class.
    LogLoss,
    /// The mean squared error of the positive class's probability; summed over more than two classes.
    Brier,
    /// The mean gap between stated probability and observed frequency, in ten bins.
    CalibrationError,
    /// The coefficient of the stated log-odds in a logistic regression of the outcome. Under 1, they are too bold.
    CalibrationSlope,
    /// That regression's intercept, with the slope held at 1. Over 0, the probabilities are too low.
    CalibrationIntercept,
    /// The positives over the sum of their class's probabilities.
    ObservedOverExpected,
    /// The root of the mean squared error.
    Rmse,
    /// The mean absolute error.
    Mae,
    /// The share that is saved of the squared error of guessing the training rows' mean.
    R2,
    /// The mean of predicted less observed.
    Bias,
    /// The share of rows that lie within their 90% intervals.
    Coverage,
}

/// A score.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Measure {
    /// Its kind.
    pub statistic: Statistic,
    /// Its value.
    pub value: f64,
    /// Its 95% interval; `None` if the rows cannot give one.
    pub interval: Option<[f64; 2]>,
}

impl Measure {
    /// `None` unless the value is finite.
    pub(super) fn new(statistic: Statistic, value: f64, interval: Option<[f64; 2]>) -> Option<Self> {
        let interval = interval.filter(|ends| ends.iter().all(|end| end.is_finite()));
        value.is_finite().then_some(Self { statistic, value, interval })
    }
}

impl From<Metric> for Statistic {
    fn from(metric: Metric) -> Self {
        match metric {
            Metric::Accuracy => Self::Accuracy,
            Metric::BalancedAccuracy => Self::BalancedAccuracy,
            Metric::LogLoss => Self::LogLoss,
            Metric::Auc => Self::Auc,
            Metric::Rmse => Self::Rmse,
            Metric::Mae => Self::Mae,
        }
    }
}

impl Statistic {
    /// A value as it is shown: `97.3%`, `0.912` or `10.45`.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Accuracy | Self::BalancedAccuracy | Self::Coverage => Metric::Accuracy.show(value),
            Self::Rmse | Self::Mae | Self::Bias => Metric::Rmse.show(value),
            // Adding zero turns a negative zero into a positive one.
            _ => Metric::Auc.show((value * 1e3).round() / 1e3 + 0.0),
        }
    }

    /// Which way is better: "higher", "lower", or "near" some value.
    pub fn ideal(self) -> &'static str {
        match self {
            Self::Accuracy | Self::BalancedAccuracy | Self::Auc | Self::R2 => "higher",
            Self::LogLoss | Self::Brier | Self::CalibrationError | Self::Rmse | Self::Mae => "lower",
            Self::CalibrationSlope | Self::ObservedOverExpected => "near 1",
            Self::CalibrationIntercept | Self::Bias => "near 0",
            Self::Coverage => "near 90%",
        }
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Accuracy => Metric::Accuracy.fmt(out),
            Self::BalancedAccuracy => Metric::BalancedAccuracy.fmt(out),
            Self::Auc => Metric::Auc.fmt(out),
            Self::LogLoss => Metric::LogLoss.fmt(out),
            Self::Rmse => Metric::Rmse.fmt(out),
            Self::Mae => Metric::Mae.fmt(out),
            Self::Brier => out.write_str("Brier score"),
            Self::CalibrationError => out.write_str("calibration error"),
            Self::CalibrationSlope => out.write_str("calibration slope"),
            Self::CalibrationIntercept => out.write_str("calibration intercept"),
            Self::ObservedOverExpected => out.write_str("observed over expected"),
            Self::R2 => out.write_str("R²"),
            Self::Bias => out.write_str("mean error (predicted less observed)"),
            Self::Coverage => out.write_str("coverage of the 90% intervals"),
        }
    }
}

/// As fields such as `auc` and `auc_interval`, which are null where the rows cannot give that score.
pub(super) mod in_json {
    use serde::ser::SerializeMap;
    use serde::{Deserialize, Deserializer, Serializer};
    use serde_json::{Map, Value, json};

    use super::Measure;
    use super::Statistic::{self, *};

    const OF_CLASSES: [Statistic; 9] = [
        Accuracy,
        BalancedAccuracy,
        Auc,
        LogLoss,
        Brier,
        CalibrationError,
        CalibrationSlope,
        CalibrationIntercept,
        ObservedOverExpected,
    ];
    const OF_NUMBERS: [Statistic; 5] = [Rmse, Mae, R2, Bias, Coverage];

    fn keys(statistic: Statistic) -> [String; 2] {
        let name = json!(statistic);
        ["", "_interval"].map(|suffix| format!("{}{suffix}", name.as_str().unwrap_or_default()))
    }

    pub fn serialize<S: Serializer>(measures: &[Measure], serializer: S) -> Result<S::Ok, S::Error> {
        let has_classes = measures.iter().any(|one| one.statistic == Accuracy);
        let all: &[Statistic] = if has_classes { &OF_CLASSES } else { &OF_NUMBERS };
        let mut map = serializer.serialize_map(None)?;
        for &statistic in all {
            let measure = measures.iter().find(|one| one.statistic == statistic);
            let [value, interval] = keys(statistic);
            map.serialize_entry(&value, &measure.map(|one| one.value))?;
            map.serialize_entry(&interval, &measure.and_then(|one| one.interval))?;
        }
        map.end()
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Measure>, D::Error> {
        let fields = Value::Object(Map::deserialize(deserializer)?);
        let measure = |statistic: Statistic| {
            let [value, interval] = keys(statistic);
            Measure::new(statistic, fields[value].as_f64()?, <[f64; 2]>::deserialize(&fields[interval]).ok())
        };
        Ok(OF_CLASSES.into_iter().chain(OF_NUMBERS).filter_map(measure).collect())
    }
}
