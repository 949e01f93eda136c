//! Intervals from each row's influence on a figure, summed within units: the delta method of survey statistics.
//! It takes one pass over the rows, and no random numbers.

use serde::{Deserialize, Serialize};

use super::statistics::{Z, critical_value, wilson};
use crate::cca::vectors::add_scaled;
use crate::dataset::Units;
use crate::summaries::dot;

/// A proportion of rows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rate {
    /// The proportion.
    pub value: f64,
    /// Wilson's 95% interval, on fewer trials where rows are not independent.
    pub interval: [f64; 2],
}

/// A figure whose error is, to first order, the sum of its rows' influences.
#[derive(Clone)]
pub(super) struct Linearised {
    pub value: f64,
    pub influences: Vec<f64>,
}

impl Linearised {
    /// `None` if there are no rows.
    pub fn mean(values: &[f64]) -> Option<Self> {
        Self::ratio(values, &vec![1.0; values.len()])
    }

    /// Of two sums over the rows. `None` unless the second is positive.
    pub fn ratio(above: &[f64], below: &[f64]) -> Option<Self> {
        let total = Some(below.iter().sum::<f64>()).filter(|&total| total > 0.0)?;
        let value = above.iter().sum::<f64>() / total;
        let influences = above.iter().zip(below).map(|(above, below)| (above - value * below) / total).collect();
        Some(Self { value, influences })
    }

    /// The mean of several figures of the same rows. `None` if there are none.
    pub fn average(figures: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut figures = figures.into_iter();
        let mut sum = figures.next()?;
        let mut count = 1.0;
        for more in figures {
            sum.value += more.value;
            add_scaled(&mut sum.influences, 1.0, &more.influences);
            count += 1.0;
        }
        sum.influences.iter_mut().for_each(|influence| *influence /= count);
        Some(Self { value: sum.value / count, ..sum })
    }

    /// The standard error. `None` with a single unit.
    pub fn error(&self, units: &Units) -> Option<f64> {
        let count = units.count as f64;
        // In units of the largest, so that no size of number overflows when it is squared.
        let largest = self.influences.iter().fold(f64::MIN_POSITIVE, |most, next| most.max(next.abs()));
        let sums = by_unit(self.influences.iter().map(|influence| influence / largest), units);
        (units.count > 1).then(|| largest * (dot(&sums, &sums) * count / (count - 1.0)).sqrt())
    }

    /// Half the width of the 95% interval. `informative` units have any bearing on the figure.
    pub fn reach(&self, units: &Units, informative: f64) -> Option<f64> {
        self.error(units).filter(|_| informative >= 2.0).map(|error| error * critical_value(informative - 1.0))
    }

    pub fn interval(&self, units: &Units) -> Option<[f64; 2]> {
        self.reach(units, units.count as f64).map(|reach| [self.value - reach, self.value + reach])
    }

    /// For a figure that cannot be negative, and whose errors are skewed upward.
    pub fn log_interval(&self, units: &Units) -> Option<[f64; 2]> {
        let reach = self.reach(units, units.count as f64).filter(|_| self.value > 0.0)?;
        Some([-reach, reach].map(|side| self.value * (side / self.value).exp()))
    }

    /// For a share, Wilson's interval on as many trials as would give its error (Korn and Graubard 1998), and no
    /// more than there are.
    pub fn share_interval(&self, units: &Units, informative: f64, most_trials: f64) -> [f64; 2] {
        let share = self.value.clamp(0.0, 1.0);
        let variance = share * (1.0 - share);
        let trials = match self.reach(units, informative).filter(|&reach| reach > 0.0 && variance > 0.0) {
            Some(reach) => variance * (Z / reach).powi(2),
            None => informative,
        };
        let trials = trials.min(most_trials);
        allow_for_unseen(wilson(share * trials, trials), units, informative)
    }
}

fn by_unit(values: impl Iterator<Item = f64>, units: &Units) -> Vec<f64> {
    let mut sums = vec![0.0; units.count];
    values.zip(0..).for_each(|(value, row)| sums[units.of(row) as usize] += value);
    sums
}

/// The units in which some row has a weight.
pub(super) fn units_with(weights: &[f64], units: &Units) -> f64 {
    by_unit(weights.iter().copied(), units).into_iter().filter(|&weight| weight > 0.0).count() as f64
}

/// However well some units agree, they cannot prove that all others would: a share is known no better than if each
/// were one trial, and all had the same outcome.
pub(super) fn allow_for_unseen([low, high]: [f64; 2], units: &Units, informative: f64) -> [f64; 2] {
    let unseen = wilson(0.0, informative / units.unit.per_observation())[1];
    [low.min(1.0 - unseen), high.max(unseen)]
}

impl Rate {
    /// Each row counts for some share of a trial, and of a success. `None` if there are no trials.
    pub(super) fn new(successes: &[f64], trials: &[f64], units: &Units) -> Option<Self> {
        let share = Linearised::ratio(successes, trials)?;
        let value = share.value.clamp(0.0, 1.0);
        let count: f64 = trials.iter().sum();
        let interval = match units.are_rows() {
            true => wilson(value * count, count),
            false => share.share_interval(units, units_with(trials, units), count),
        };
        Some(Self { value, interval })
    }
}
