//! Whether predictions mean what they say: the calibration curve, slope and intercept.

use super::influence::{Linearised, units_with};
use super::statistics::Z;
use super::{HeldOut, Rate};
use crate::dataset::Units;
use crate::summaries::{mean, quantile};
use crate::task::{CalibrationBin, Forecast, Predicted, Truth};

const MOST_BINS: usize = 10;
const FEWEST_ROWS_PER_BIN: usize = 15;
const MOST_NEWTON_STEPS: usize = 100;
/// With the slope held, nearly all probabilities may start at 0 or 1, where a step in the intercept is wild.
const LONGEST_STEP: f64 = 2.0;
const TOLERANCE: f64 = 1e-12;

/// In bins of equal count, as far as ties allow.
pub(super) fn curve(held_out: &HeldOut, predicted: &Predicted) -> Vec<CalibrationBin> {
    let HeldOut { truth, units } = held_out;
    let (stated, observed): (Vec<f64>, Vec<f64>) = match truth.with_probabilities(predicted) {
        Some(predictions) => predictions.forecasts().map(|one| (one.probability, one.outcome)).unzip(),
        None => {
            predicted.numbers().zip(truth.numbers()).map(|(a, b)| (a.to_vec(), b.values.clone())).unwrap_or_default()
        }
    };
    let bins = (stated.len() / FEWEST_ROWS_PER_BIN).clamp(1, MOST_BINS);
    let mut sorted = stated.clone();
    sorted.sort_unstable_by(f64::total_cmp);
    let edges: Vec<f64> = (1..bins).filter_map(|bin| quantile(sorted.clone(), bin as f64 / bins as f64)).collect();
    let bin_of: Vec<usize> = stated.iter().map(|value| edges.partition_point(|edge| edge < value)).collect();
    let of_bin = |bin: usize| {
        let is_inside: Vec<f64> = bin_of.iter().map(|&own| f64::from(own == bin)).collect();
        let inside = |values: &[f64]| -> Vec<f64> { values.iter().zip(&is_inside).map(|(a, b)| a * b).collect() };
        let observed = inside(&observed);
        let average = Linearised::ratio(&observed, &is_inside)?;
        let around = |reach: f64| [average.value - reach, average.value + reach];
        Some(CalibrationBin {
            stated: Linearised::ratio(&inside(&stated), &is_inside)?.value,
            observed: average.value,
            share: mean(is_inside.iter().copied())?,
            interval: match truth {
                Truth::Classes(_) => Rate::new(&observed, &is_inside, units).map(|rate| rate.interval),
                Truth::Numbers(_) => average.reach(units, units_with(&is_inside, units)).map(around),
            },
        })
    };
    (0..bins).filter_map(of_bin).collect()
}

/// The 95% interval of a calibration error. Chance alone leaves a gap in each bin, so it reaches further down than up.
pub(super) fn error_interval(error: f64, forecasts: &[Forecast], units: &Units) -> Option<[f64; 2]> {
    // The mean and the standard deviation of the size of a standard normal.
    const MEAN_SIZE: f64 = 0.798;
    const SPREAD_OF_SIZE: f64 = 0.603;
    let of_bin = |bin: usize| {
        let gap = |one: &Forecast| if one.bin() == bin { one.outcome - one.probability } else { 0.0 };
        Linearised::mean(&Vec::from_iter(forecasts.iter().map(gap)))?.error(units)
    };
    let errors: Vec<f64> = (0..Forecast::BINS).map(of_bin).collect::<Option<_>>()?;
    let reach = Z * errors.iter().map(|error| error * error).sum::<f64>().sqrt();
    let by_chance = MEAN_SIZE * errors.iter().sum::<f64>() + SPREAD_OF_SIZE * reach;
    Some([(error - by_chance).max(0.0), (error + reach).min(1.0)])
}

/// A coefficient of the logistic regression of what happened on the stated log-odds.
pub(super) struct Recalibration {
    pub coefficient: Linearised,
    /// Its standard error, if the rows are independent.
    pub error: f64,
}

/// The log-odds `intercept + slope × stated`.
#[derive(Clone, Copy)]
struct Line {
    intercept: f64,
    slope: f64,
}

/// Sums over the rows, under one line.
#[derive(Default)]
struct Sums {
    loss: f64,
    /// Of the residual times the stated log-odds to the powers 0 and 1.
    residuals: [f64; 2],
    /// Of the variance times the same to the powers 0 to 2.
    variances: [f64; 3],
}

impl Line {
    fn probability(self, forecast: &Forecast) -> f64 {
        (1.0 + (-self.intercept - self.slope * forecast.log_odds).exp()).recip()
    }

    fn sums(self, forecasts: &[Forecast]) -> Sums {
        let mut sums = Sums::default();
        for forecast in forecasts {
            let Forecast { log_odds: stated, outcome, .. } = *forecast;
            let log_odds = self.intercept + self.slope * stated;
            let probability = self.probability(forecast);
            let residual = outcome - probability;
            let variance = probability * (1.0 - probability);
            sums.loss += log_odds.max(0.0) - outcome * log_odds - probability.max(1.0 - probability).ln();
            sums.residuals[0] += residual;
            sums.residuals[1] += residual * stated;
            sums.variances[0] += variance;
            sums.variances[1] += variance * stated;
            sums.variances[2] += variance * stated * stated;
        }
        sums
    }
}

impl Sums {
    /// The rows of the inverse of the information. A slope that is held has none.
    fn covariance(&self, holds_slope: bool) -> [[f64; 2]; 2] {
        let [a, b, c] = self.variances;
        if holds_slope {
            return [[a.recip(), 0.0], [0.0; 2]];
        }
        [[c, -b], [-b, a]].map(|row| row.map(|value| value / (a * c - b * b)))
    }
}

impl Recalibration {
    /// `None` if the stated log-odds separate the outcomes, since the slope is then infinite.
    pub fn slope(forecasts: &[Forecast]) -> Option<Self> {
        let ends = |outcome: f64| {
            let stated = || forecasts.iter().filter(move |one| one.outcome == outcome).map(|one| one.log_odds);
            Some(stated().reduce(f64::min)?..=stated().reduce(f64::max)?)
        };
        let failed = ends(0.0)?;
        let happened = ends(1.0)?;
        let overlap = failed.start() < happened.end() && happened.start() < failed.end();
        overlap.then(|| Self::fit(forecasts, false))?
    }

    /// With the slope held at 1. `None` if all outcomes are the same.
    pub fn intercept(forecasts: &[Forecast]) -> Option<Self> {
        forecasts.iter().any(|one| one.outcome != forecasts[0].outcome).then(|| Self::fit(forecasts, true))?
    }

    /// By Newton's method. Gives the intercept if the slope is held, and otherwise the slope.
    fn fit(forecasts: &[Forecast], holds_slope: bool) -> Option<Self> {
        let mut line = Line { intercept: 0.0, slope: f64::from(holds_slope) };
        let mut sums = line.sums(forecasts);
        for _ in 0..MOST_NEWTON_STEPS {
            let covariance = sums.covariance(holds_slope);
            let step = covariance.map(|row| row[0] * sums.residuals[0] + row[1] * sums.residuals[1]);
            if step[0] * sums.residuals[0] + step[1] * sums.residuals[1] < TOLERANCE {
                let wanted = usize::from(!holds_slope);
                // Stata's small-sample factor, as for the equation.
                let rows = forecasts.len() as f64;
                let factor = if holds_slope { 1.0 } else { ((rows - 1.0) / (rows - 2.0)).sqrt() };
                let [constant, by_stated] = covariance[wanted].map(|value| factor * value);
                let influence =
                    |one: &Forecast| (one.outcome - line.probability(one)) * (constant + by_stated * one.log_odds);
                let value = [line.intercept, line.slope][wanted];
                let coefficient = Linearised { value, influences: forecasts.iter().map(influence).collect() };
                return Some(Self { coefficient, error: covariance[wanted][wanted].sqrt() });
            }
            let longest = if holds_slope { (LONGEST_STEP / step[0].abs()).min(1.0) } else { 1.0 };
            let moved = |halvings: i32| {
                let length = longest * 0.5_f64.powi(halvings);
                let trial = Line { intercept: line.intercept + length * step[0], slope: line.slope + length * step[1] };
                (trial, trial.sums(forecasts))
            };
            // The loss of many rows is rounded by more than the last steps gain.
            let allowed = sums.loss * (1.0 + 1e-9);
            (line, sums) = (0..30).map(moved).find(|(_, there)| there.loss <= allowed)?;
        }
        None
    }
}
