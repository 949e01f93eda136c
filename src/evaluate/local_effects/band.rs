//! How sure a curve is, and where its column has data.

use super::axis::Axis;
use super::curve::{Curve, accumulate};
use super::sample::Sample;
use super::{CURVE_CELLS, Probe};
use crate::Result;
use crate::dataset::{Dataset, Encoded};
use crate::evaluate::statistics::critical_value;
use crate::model::Pipeline;
use crate::task::count_codes;

const FEWEST_REFITS: usize = 3;
const HISTOGRAM_BINS: usize = 24;

/// A model of some of the rows.
pub(crate) struct Refit<'a> {
    pub pipeline: &'a Pipeline,
    pub rows: usize,
}

/// The delete-a-group jackknife. A model of `m` of the `n` rows differs from that of all by `n / m − 1` times the
/// latter's variance. Folds keep units whole, so this allows for related rows.
pub(super) struct Jackknife<'a> {
    replicates: Vec<Replicate<'a>>,
}

struct Replicate<'a> {
    /// Of the same rows as the curves'.
    sample: Sample<'a>,
    /// From its distance to a standard error.
    factor: f64,
}

impl<'a> Jackknife<'a> {
    pub fn new(probe: &Probe<'a>, refits: &[Refit<'a>], sampled_rows: usize) -> Result<Self> {
        let all = probe.dataset.own_rows;
        let replicate = |&Refit { pipeline, rows }: &Refit<'a>| {
            let factor = (rows as f64 / (all - rows) as f64).sqrt();
            Ok(Replicate { sample: Sample::draw(&Probe { pipeline, ..*probe }, sampled_rows)?, factor })
        };
        let usable = refits.iter().filter(|refit| refits.len() >= FEWEST_REFITS && refit.rows < all);
        Ok(Self { replicates: usable.map(replicate).collect::<Result<_>>()? })
    }

    /// An interval for each of the curve's heights, or for none.
    pub fn band(&self, feature: usize, curve: &Curve) -> Result<Vec<[f64; 2]>> {
        let count = self.replicates.len();
        if count < FEWEST_REFITS {
            return Ok(Vec::new());
        }
        let mut lengths = vec![0.0_f64; curve.heights.len()];
        for Replicate { sample, factor } in &self.replicates {
            let Some(axis) = Axis::new(sample, feature, CURVE_CELLS) else { return Ok(Vec::new()) };
            let heights = accumulate(sample, &axis, Some(curve.response))?.heights;
            for ((length, height), other) in lengths.iter_mut().zip(&curve.heights).zip(heights) {
                *length = length.hypot(factor * (other - height));
            }
        }
        let reach = critical_value((count - 1) as f64) / (count as f64).sqrt();
        let interval = |(height, length): (&f64, &f64)| [height - reach * length, height + reach * length];
        let is_finite = lengths.iter().all(|length| length.is_finite());
        Ok(curve.heights.iter().zip(&lengths).filter(|_| is_finite).map(interval).collect())
    }
}

/// Shares of a number's values, from the first of `positions` to the last.
pub(super) fn histogram(dataset: &Dataset, feature: usize, positions: &[f64]) -> Vec<f64> {
    let (Encoded::Numbers { values, .. }, &[least, .., most]) = (&dataset.inputs.columns[feature], positions) else {
        return Vec::new();
    };
    let present = || values[..dataset.own_rows].iter().filter(|value| !value.is_nan());
    let bin = |value: &f64| {
        (((value - least) / (most - least) * HISTOGRAM_BINS as f64) as u32).min(HISTOGRAM_BINS as u32 - 1)
    };
    let counts = count_codes(present().filter(|value| (least..=most).contains(*value)).map(bin), HISTOGRAM_BINS);
    let all = present().count() as f64;
    counts.into_iter().map(|count| count as f64 / all).collect()
}
