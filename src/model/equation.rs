//! A table's linear model as an equation to quote.

use serde::{Deserialize, Serialize};

/// The linear model of a training table, with no penalty and in the table's own units. It is fitted apart from the
/// candidates, so its coefficients are not the weights of any saved model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Equation {
    /// The intercept and then the inputs, for each class in turn. Empty if there is no equation.
    pub coefficients: Vec<Coefficient>,
    /// How they were found.
    #[serde(rename = "equation")]
    pub fit: EquationFit,
}

/// How an equation was fitted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EquationFit {
    /// `None` if there is no equation.
    pub estimator: Option<Estimator>,
    /// The rows that it was fitted on.
    pub rows: usize,
    /// The class that all log-odds are against.
    pub reference_class: Option<String>,
    /// The method and its cautions in plain words, or the reason that there is no equation.
    pub summary: String,
    /// Inputs that are constant, or follow from earlier ones.
    pub left_out: Vec<String>,
}

/// What an equation's coefficients maximise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Estimator {
    /// Ordinary least squares.
    LeastSquares,
    /// The likelihood of logistic regression, which is multinomial for more than two classes.
    Logistic,
    /// The same with Firth's penalty, where the inputs separate some rows' classes perfectly.
    Firth,
}

/// What one unit more of an input adds to the target, or to the log-odds of a class.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coefficient {
    /// `(intercept)`, a column of numbers, or `column=level`.
    pub input: String,
    /// The class whose log-odds it adds to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// The coefficient.
    pub estimate: f64,
    /// `None` where there are too few independent units to tell.
    pub standard_error: Option<f64>,
    /// Its 95% interval.
    pub interval: Option<[f64; 2]>,
    /// Two-sided, against a coefficient of zero, and not corrected for the number of inputs.
    pub p: Option<f64>,
    /// For a level, the level that it is set against.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// Of a number that is not just 0 or 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standard_deviation: Option<f64>,
    /// What stands in for a missing cell, beside the coefficient of `column=(missing)`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fill: Option<f64>,
}

/// How one input multiplies the odds of the positive class, with the others held still.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OddsRatio {
    /// The input.
    pub input: String,
    /// For one unit more, or for this level in place of `reference`.
    pub odds_ratio: f64,
    /// Its 95% interval.
    pub interval: Option<[f64; 2]>,
    /// For one standard deviation more of a number that is not just 0 or 1.
    pub per_standard_deviation: Option<f64>,
    /// The level that a level is set against.
    pub reference: Option<String>,
    /// A change that the rows do show: the power of ten nearest the standard deviation, or 1 for a level.
    pub step: f64,
    /// For that much more.
    pub per_step: f64,
    /// Its 95% interval.
    pub per_step_interval: Option<[f64; 2]>,
}

impl Coefficient {
    pub(crate) const INTERCEPT: &str = "(intercept)";

    /// Whether it is the constant term.
    pub fn is_intercept(&self) -> bool {
        self.input == Self::INTERCEPT
    }

    fn odds_ratio(&self) -> OddsRatio {
        // JSON has no infinity.
        let odds = |log_odds: f64| log_odds.exp().min(f64::MAX);
        let interval = |change: f64| self.interval.map(|ends| ends.map(|end| odds(end * change)));
        let step = self.standard_deviation.map_or(1.0, |spread| 10_f64.powf(spread.log10().round()));
        OddsRatio {
            input: self.input.clone(),
            odds_ratio: odds(self.estimate),
            interval: interval(1.0),
            per_standard_deviation: self.standard_deviation.map(|spread| odds(self.estimate * spread)),
            reference: self.reference.clone(),
            step,
            per_step: odds(self.estimate * step),
            per_step_interval: interval(step),
        }
    }
}

impl Equation {
    /// Empty unless there are two classes.
    pub fn odds_ratios(&self) -> Vec<OddsRatio> {
        let Some(class) = self.coefficients.first().and_then(|first| first.class.as_ref()) else { return Vec::new() };
        if self.coefficients.iter().any(|one| one.class.as_ref() != Some(class)) {
            return Vec::new();
        }
        self.coefficients[1..].iter().map(Coefficient::odds_ratio).collect()
    }
}
