//! Estimates with standard errors, and the tests and intervals that follow from them.

use statrs::distribution::{ContinuousCDF, StudentsT};

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0_usize), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / count as f64)
}

/// Interpolates between order statistics, as NumPy and R do by default.
pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    let position = share * sorted.len().checked_sub(1)? as f64;
    let below = sorted[position as usize];
let above = sorted[position.ceil() as usize];
    Some(below + (above - below) * position.fract())
}

/// How the spread of replicates becomes a standard error.
#[derive(Clone, Copy)]
pub(super) struct Design {
    variance_factor: f64,
    pub freedom: f64,
}

impl Design {
    /// Nadeau and Bengio's correction for the training rows that folds share.
    pub fn folds(folds: usize, splits: usize) -> Self {
        Self { variance_factor: 1.0 / splits as f64 + 1.0 / (folds - 1) as f64, freedom: (splits - 1) as f64 }
    }

    /// Bootstrap samples of this many rows or groups.
    pub fn bootstrap(units: usize) -> Self {
        let freedom = units.saturating_sub(1).max(1) as f64;
        Self { variance_factor: (freedom + 1.0) / freedom, freedom }
    }

    pub fn standard_error(self, replicates: impl ExactSizeIterator<Item = f64> + Clone) -> f64 {
        let centre = mean(replicates.clone()).unwrap_or(0.0);
let count = replicates.len().max(2);
        let variance = replicates.map(|value| (value - centre).powi(2)).sum::<f64>() / (count - 1) as f64;
        (self.variance_factor * variance).sqrt()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub value: f64,
    pub error: f64,
    pub freedom: f64,
    /// The truth cannot be further than this from zero.
    pub reach: f64,
}

impl Estimate {
    /// Past 10,000 degrees of freedom the distribution no longer changes, and its inverse loses precision.
    fn student(self) -> StudentsT {
        StudentsT::new(0.0, 1.0, self.freedom.min(1e4)).expect("a design has at least one degree of freedom")
    }

    /// The bound that the truth is under with this confidence.
    pub fn bound(self, confidence: f64) -> f64 {
        (self.value + self.error * self.student().inverse_cdf(confidence)).clamp(-self.reach, self.reach)
    }

    pub fn interval(self) -> [f64; 2] {
        [self.bound(0.025), self.bound(0.975)]
    }

    /// One-sided, against a true value of zero.
    pub fn p(self) -> f64 {
        self.student().sf(self.value / self.error)
    }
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
    const Z: f64 = 1.959_963_984_540_054;
    let half = Z * (successes * (trials - successes) / trials + Z * Z / 4.0).sqrt();
    [-half, half].map(|side| ((successes + Z * Z / 2.0 + side) / (trials + Z * Z)).clamp(0.0, 1.0))
}
