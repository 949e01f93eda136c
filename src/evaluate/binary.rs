//! Error rates of two classes at a threshold.

use serde::{Deserialize, Serialize};

use super::HeldOut;
use super::statistics::wilson;
use crate::random::Key;
use crate::summaries::quantile;
use crate::task::{Decision, Predicted, row_means};

const SAMPLES: usize = 400;
/// A count that is averaged over passes is zero below this.
const NO_ROWS: f64 = 1e-9;

/// A proportion of rows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rate {
    /// The proportion.
    pub value: f64,
    /// Wilson's 95% interval, widened to the bootstrap's where rows are not independent.
    pub interval: [f64; 2],
}

/// Error rates for two classes. A rate is `None` if no row falls in its denominator.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BinaryScores {
    /// The positive class.
    pub positive: String,
    /// The probability from which it is predicted.
    pub threshold: f64,
    /// The share of positives that are found.
    pub sensitivity: Option<Rate>,
    /// The share of negatives that are cleared.
    pub specificity: Option<Rate>,
    /// The share of positive predictions that are right.
    pub positive_predictive_value: Option<Rate>,
    /// The share of negative predictions that are right.
    pub negative_predictive_value: Option<Rate>,
}

#[derive(Clone, Copy, Default)]
struct Confusion {
    true_positives: f64,
    false_negatives: f64,
    true_negatives: f64,
    false_positives: f64,
}

/// The rows in a rate's denominator.
struct Trials {
    right: f64,
    wrong: f64,
}

impl Trials {
    fn share(&self) -> Option<f64> {
        (self.right + self.wrong > NO_ROWS).then(|| self.right / (self.right + self.wrong))
    }
}

impl BinaryScores {
    /// Counts are averaged over `passes`, since repeats and seeds bring no new rows.
    pub(crate) fn new(held_out: &HeldOut, passes: &[Predicted], classes: &[String], key: Key) -> Option<Self> {
        let truth = held_out.truth.classes()?;
        let Decision::Threshold { positive, threshold } = truth.decision else { return None };
        let passes: Vec<&[f32]> = passes.iter().filter_map(Predicted::probabilities).collect();
        let hits = row_means(held_out.truth.rows(), passes.iter().map(|pass| truth.with(pass).hits()));
        let tally = |weights: Vec<f32>| {
            let mut counts = Confusion::default();
            for ((hit, &label), weight) in hits.iter().zip(&truth.classes.labels).zip(weights) {
                let right = f64::from(weight) * hit;
                let wrong = f64::from(weight) * (1.0 - hit).max(0.0);
                if label as usize == positive {
                    counts.true_positives += right;
                    counts.false_negatives += wrong;
                } else {
                    counts.true_negatives += right;
                    counts.false_positives += wrong;
                }
            }
            counts
        };
        let counts = tally(held_out.all_once());
        let sample_count = if held_out.units.are_rows() { 0 } else { SAMPLES };
        let samples: Vec<_> = (0..sample_count).map(|number| tally(held_out.resample(key.child(number)))).collect();
        let rows_per_unit = held_out.truth.rows() as f64 / held_out.units.count as f64;
        let rate = |trials: fn(&Confusion) -> Trials| {
            let Trials { right, wrong } = trials(&counts);
            let value = trials(&counts).share()?;
            let at = |end| quantile(samples.iter().filter_map(|sample| trials(sample).share()), end).unwrap_or(value);
            // Where all units agree, resampling them shows no spread, and only their number can bound the rate.
            let rows_per_trial = if at(0.025) == at(0.975) { rows_per_unit } else { 1.0 };
            let [low, high] = wilson(right / rows_per_trial, (right + wrong) / rows_per_trial);
            Some(Rate { value, interval: [low.min(at(0.025)), high.max(at(0.975))] })
        };
        Some(Self {
            positive: classes[positive].clone(),
            threshold,
            sensitivity: rate(|all| Trials { right: all.true_positives, wrong: all.false_negatives }),
            specificity: rate(|all| Trials { right: all.true_negatives, wrong: all.false_positives }),
            positive_predictive_value: rate(|all| Trials { right: all.true_positives, wrong: all.false_positives }),
            negative_predictive_value: rate(|all| Trials { right: all.true_negatives, wrong: all.false_negatives }),
        })
    }
}
