//! Prediction intervals from held-out residuals (cross-conformal), scaled by the spread at each prediction.

use serde::{Deserialize, Serialize};

use crate::summaries::mean;

/// The share of new rows that an interval should hold.
pub(crate) const COVERAGE: f64 = 0.9;
/// The spread is measured in bins of predictions, each of at least this many units.
const UNITS_PER_BIN: usize = 80;
const MOST_BINS: usize = 12;
/// With fewer rows, even the largest residuals on each side would not reach the coverage.
const FEWEST_ROWS: usize = 19;
/// No bin's spread is taken as less than this share of the whole's, so that a bin with no error divides nothing by 0.
const LEAST_SPREAD: f64 = 1e-3;

/// An interval is `prediction + [lower, upper] * spread`, where the spread is piecewise linear in the prediction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Band {
    /// In rising order. Beyond the ends the spread stays level.
    knots: Vec<Knot>,
    lower: f64,
    upper: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Knot {
    prediction: f64,
    /// The mean absolute residual there.
    spread: f64,
}

#[derive(Clone, Copy)]
struct Residual {
    prediction: f64,
    value: f64,
}

impl Band {
    /// Each pass has a held-out prediction for every value. `units` is the number of independent units among them.
    pub fn fit(values: &[f64], passes: &[&[f64]], units: usize) -> Option<Self> {
        if values.len() < FEWEST_ROWS || passes.is_empty() {
            return None;
        }
        let pairs = passes.iter().flat_map(|pass| pass.iter().zip(values));
        let mut residuals: Vec<Residual> =
            pairs.map(|(&prediction, value)| Residual { prediction, value: value - prediction }).collect();
        residuals.sort_by(|a, b| a.prediction.total_cmp(&b.prediction));
        let mut band = Self { knots: knots(&residuals, units)?, lower: 0.0, upper: 0.0 };

        let mut scaled: Vec<f64> = residuals.iter().map(|one| one.value / band.spread(one.prediction)).collect();
        scaled.sort_by(|a, b| a.total_cmp(b));
        // A new row is one more among the rows, which leaves each tail a little less.
        let rows = values.len() as f64;
        let tail = (1.0 - COVERAGE) / 2.0 * (rows + 1.0) / rows - 1.0 / rows;
        let beyond = (tail.max(0.0) * scaled.len() as f64) as usize;
        // An interval always holds its own prediction.
        band.lower = scaled[beyond].min(0.0);
        band.upper = scaled[scaled.len() - 1 - beyond].max(0.0);
        Some(band)
    }

    fn spread(&self, prediction: f64) -> f64 {
        let after = self.knots.partition_point(|knot| knot.prediction < prediction);
        let left = self.knots[after.saturating_sub(1)];
        let right = self.knots[after.min(self.knots.len() - 1)];
        if right.prediction <= left.prediction {
            return left.spread;
        }
        let along = (prediction - left.prediction) / (right.prediction - left.prediction);
        left.spread + along * (right.spread - left.spread)
    }

    pub fn interval(&self, prediction: f64) -> [f64; 2] {
        let spread = self.spread(prediction);
        [self.lower, self.upper].map(|end| prediction + end * spread)
    }

    /// Whether a band from a file can be used.
    pub fn is_sound(&self) -> bool {
        !self.knots.is_empty()
            && self.knots.is_sorted_by_key(|knot| knot.prediction)
            && self.knots.iter().all(|knot| knot.spread > 0.0)
            && (self.lower..=self.upper).contains(&0.0)
    }
}

/// `residuals` are in the order of their predictions.
fn knots(residuals: &[Residual], units: usize) -> Option<Vec<Knot>> {
    let spread_of = |part: &[Residual]| mean(part.iter().map(|one| one.value.abs()));
    let least = (LEAST_SPREAD * spread_of(residuals)?).max(f64::MIN_POSITIVE);
    let bins = (units / UNITS_PER_BIN).clamp(1, MOST_BINS);
    let knot = |bin: usize| {
        let part = &residuals[bin * residuals.len() / bins..(bin + 1) * residuals.len() / bins];
        Some(Knot { prediction: part.get(part.len() / 2)?.prediction, spread: spread_of(part)?.max(least) })
    };
    (0..bins).map(knot).collect()
}
