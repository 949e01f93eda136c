//! Estimates with standard errors, and the tests and intervals that follow from them.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::summaries::weighted_mean;

/// Past this, Student's distribution no longer changes, and its inverse loses precision.
const MOST_FREEDOM: f64 = 1e4;
/// The normal distribution has 95% of its weight within this of its mean.
pub(super) const Z: f64 = 1.959_963_984_540_054;

/// How the spread of replicates becomes a standard error.
#[derive(Clone)]
pub(super) struct Design {
    variance_factor: f64,
    /// 1, but for asking what other errors would lead to.
    pub error_factor: f64,
    pub freedom: f64,
    /// Of each replicate. Empty if they are equal.
    weights: Vec<f64>,
}

impl Design {
    /// Nadeau and Bengio's correction for the training rows that splits share. There is a weight for each split.
    pub fn folds(weights: Vec<f64>, test_to_train: f64, units: usize) -> Self {
        let splits = weights.len();
        let freedom = (splits.min(units).max(2) - 1) as f64;
        Self { variance_factor: 1.0 / splits as f64 + test_to_train, error_factor: 1.0, freedom, weights }
    }

    /// Expects what `times` as many splits would give, if they spread as these do.
    pub fn expect_more_splits(&mut self, times: f64, units: usize) {
        let splits = self.weights.len() as f64;
        if splits > 0.0 {
            self.variance_factor += 1.0 / (times * splits) - 1.0 / splits;
            self.freedom = (times * splits).min(units as f64).max(2.0) - 1.0;
        }
    }

    /// Bootstrap samples of this many units.
    pub fn bootstrap(units: usize) -> Self {
        let freedom = units.saturating_sub(1).max(1) as f64;
        Self { variance_factor: (freedom + 1.0) / freedom, error_factor: 1.0, freedom, weights: Vec::new() }
    }

    pub fn standard_error(&self, replicates: impl ExactSizeIterator<Item = f64> + Clone) -> f64 {
        let weights = || self.weights.iter().copied().chain(std::iter::repeat(1.0));
        let count = replicates.len().max(2) as f64;
        let centre = weighted_mean(replicates.clone().zip(weights())).unwrap_or(0.0);
        let squares = replicates.map(|value| (value - centre).powi(2));
        let variance = weighted_mean(squares.zip(weights())).unwrap_or(0.0) * count / (count - 1.0);
        self.error_factor * (self.variance_factor * variance).sqrt()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub value: f64,
    pub error: f64,
    pub freedom: f64,
    /// What one unit can move the value by. A kind of unit that makes up `k / n` of all is missed by `n` units with a
    /// chance of `exp(-k)`, so no bound is nearer than `k` times this, however well the units agree: the rule of three.
    pub resolution: f64,
    /// The truth cannot be further than this from zero.
    pub reach: f64,
}

impl Estimate {
    fn student(self) -> StudentsT {
        student(self.freedom.min(MOST_FREEDOM))
    }

    /// How far the truth lies on one side with no more than this chance.
    fn distance(self, chance: f64) -> f64 {
        (self.error * self.student().inverse_cdf(1.0 - chance)).max(-chance.ln() * self.resolution)
    }

    /// The bound that the truth is over with no more than this chance.
    pub fn upper_bound(self, chance: f64) -> f64 {
        (self.value + self.distance(chance)).clamp(-self.reach, self.reach)
    }

    pub fn interval(self) -> [f64; 2] {
        let distance = self.distance(0.025);
        [-distance, distance].map(|side| (self.value + side).clamp(-self.reach, self.reach))
    }

    /// One-sided, against a true value of zero.
    pub fn p(self) -> f64 {
        self.student().sf(self.value / self.error.max(f64::MIN_POSITIVE))
    }

    /// The least p that so few units allow.
    pub fn least_p(self) -> f64 {
        if self.value > 0.0 { (-self.value / self.resolution).exp() } else { 0.0 }
    }
}

fn student(freedom: f64) -> StudentsT {
    StudentsT::new(0.0, 1.0, freedom).expect("there is at least one degree of freedom")
}

/// The standard errors on each side of a 95% interval. The freedom may be infinite.
pub(super) fn critical_value(freedom: f64) -> f64 {
    // The first term of Fisher's expansion is exact enough where the inverse is not.
    if freedom > MOST_FREEDOM { Z + (Z.powi(3) + Z) / (4.0 * freedom) } else { student(freedom).inverse_cdf(0.975) }
}

pub(super) fn two_sided_p(t: f64, freedom: f64) -> f64 {
    2.0 * student(freedom).sf(t.abs())
}

/// Holm's step-down adjustment, for `tests` tests of which these have a p-value.
pub(super) fn holm(p_values: &[f64], tests: usize) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut adjusted = p_values.to_vec();
    let mut running = 0.0_f64;
    for (rank, index) in order.into_iter().enumerate() {
        running = running.max(p_values[index] * (tests - rank) as f64).min(1.0);
        adjusted[index] = running;
    }
    adjusted
}

/// Wilson's 95% interval for a proportion.
pub(super) fn wilson(successes: f64, trials: f64) -> [f64; 2] {
    let half = Z * (successes * (trials - successes) / trials + Z * Z / 4.0).sqrt();
    [-half, half].map(|side| ((successes + Z * Z / 2.0 + side) / (trials + Z * Z)).clamp(0.0, 1.0))
}
