//! Held-out rows, and resampling them by their units.

use rand::RngExt;

use crate::config::Metric;
use crate::dataset::Units;
use crate::random::Key;
use crate::task::Truth;

/// Rows that predictions are scored on.
pub(crate) struct HeldOut {
    pub truth: Truth,
    pub units: Units,
}

impl HeldOut {
    /// How often each row is in the sample of units that `key` draws with replacement.
    pub(super) fn resample(&self, key: Key) -> Vec<f32> {
        let units = self.units.count;
        let mut random = key.stream();
        let mut counts = vec![0.0; units];
        (0..units).for_each(|_| counts[random.random_range(0..units as u32) as usize] += 1.0);
        (0..self.truth.rows() as u32).map(|row| counts[self.units.of(row) as usize]).collect()
    }

    pub(super) fn all_once(&self) -> Vec<f32> {
        vec![1.0; self.truth.rows()]
    }

    /// For each class that is present, the units that hold it. Empty for numbers.
    pub(super) fn units_by_class(&self) -> Vec<usize> {
        let Some(truth) = self.truth.classes() else { return Vec::new() };
        let mut pairs: Vec<[u32; 2]> =
            truth.classes.labels.iter().zip(0..).map(|(&class, row)| [class, self.units.of(row)]).collect();
        pairs.sort_unstable_by_key(|&[class, unit]| u64::from(class) << 32 | u64::from(unit));
        pairs.dedup();
        pairs.chunk_by(|a, b| a[0] == b[0]).map(<[_]>::len).collect()
    }

    /// The number of units that bounds how well a score can be known. Where classes count equally the rarest sets it,
    /// and with more than two, one class moves the score less.
    pub(super) fn effective_units(&self, metric: Metric) -> f64 {
        let all = self.units.count as f64;
        if !metric.weighs_classes_equally() {
            return all;
        }
        let by_class = self.units_by_class();
        let rarest = by_class.iter().copied().min().unwrap_or(1);
        all.min((rarest * by_class.len().max(2)) as f64 / 2.0)
    }
}
