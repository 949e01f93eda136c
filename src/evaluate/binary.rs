//! What is reported only for two classes: error rates at a threshold, and odds ratios.

use serde::Serialize;

use super::bootstrap::{Resampler, row_means};
use super::statistics::wilson;
use super::{HeldOut, quantile};
use crate::dataset::{Dataset, Encoded, Scaling, count_codes};
use crate::model::{Classifier, Decision};
use crate::random::Key;

const GROUP_SAMPLES: usize = 400;

/// A proportion of rows.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Rate {
    /// The proportion.
    pub value: f64,
    /// Wilson's 95% interval, widened to the bootstrap's where rows come in groups.
    pub interval: [f64; 2],
}

/// Error rates for two classes. A rate is `None` if no row falls in its denominator.
#[derive(Clone, Debug, Serialize)]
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

impl BinaryScores {
    /// Counts are averaged over `passes`, since repeats and seeds bring no new rows.
    pub(crate) fn new(truth: &HeldOut, passes: &[Vec<f32>], classes: &[String], key: Key) -> Option<Self> {
        let Decision::Threshold { positive, threshold } = truth.decision else { return None };
        let hits = row_means(truth.labels.len(), passes.iter().map(|pass| truth.with(pass).hits()));
        // For each rate, the rows that are right and those that are wrong.
        let tally = |weights: &[f32]| {
            let mut counts = [[0.0; 2]; 2];
            for ((hit, &label), &weight) in hits.iter().zip(&truth.labels).zip(weights) {
                let [right, wrong] = &mut counts[usize::from(label as usize == positive)];
                *right += f64::from(weight) * hit;
                *wrong += f64::from(weight) * (1.0 - hit).max(0.0);
            }
            let [[cleared, false_alarms], [found, missed]] = counts;
            [(found, missed), (cleared, false_alarms), (found, false_alarms), (cleared, missed)]
        };
        let share = |(right, wrong): (f64, f64)| (right + wrong > 1e-9).then(|| right / (right + wrong));
        let resampler = Resampler::new(truth, key);
        let samples: Vec<_> = (0..if truth.groups.is_some() { GROUP_SAMPLES } else { 0 })
            .map(|number| tally(&resampler.counts(number)))
            .collect();
        let counts = tally(&vec![1.0; hits.len()]);
        let [sensitivity, specificity, positive_predictive_value, negative_predictive_value] =
            std::array::from_fn(|rate| {
                let (right, wrong) = counts[rate];
let value = share(counts[rate])?;
                let [low, high] = wilson(right, right + wrong);
                let resampled =
                    |end| quantile(samples.iter().filter_map(|sample| share(sample[rate])), end).unwrap_or(value);
                Some(Rate { value, interval: [low.min(resampled(0.025)), high.max(resampled(0.975))] })
            });
        Some(Self {
            positive: classes[positive].clone(),
            threshold,
            sensitivity,
            specificity,
            positive_predictive_value,
            negative_predictive_value,
        })
    }
}

/// How one input multiplies the odds of the positive class in the logistic baseline. The penalty shrinks it toward 1.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OddsRatio {
    /// The input.
    pub input: String,
    /// For one unit more, or for this level in place of `reference`.
    pub odds_ratio: f64,
    /// For one standard deviation more of a number.
    pub per_standard_deviation: Option<f64>,
    /// A category's commonest level.
    pub reference: Option<String>,
}

/// `standard` gives the inputs' standard deviations.
pub(crate) fn odds_ratios(
    logistic: &Classifier,
    dataset: &Dataset,
    standard: &Scaling,
    positive: usize,
) -> Vec<OddsRatio> {
    let rows = logistic.network.weight_rows(&logistic.network.shape.last_layer());
    let slopes: Vec<f64> = rows
        .zip(&logistic.scaling.scale)
        .map(|(row, scale)| f64::from(row[positive] - row[1 - positive]) * scale)
        .collect();
    let names = dataset.schema.input_names();
let mut ratios = Vec::new();
    for (column, span) in dataset.inputs.spans() {
        let reference = match column {
            Encoded::Levels { codes, count } => {
                Some(span.start + crate::model::argmax(&count_codes(codes[..dataset.own_rows].iter().copied(), *count)))
            }
            Encoded::Numbers { .. } => None,
        };
        let varying = span.clone().filter(|&input| Some(input) != reference && standard.scale[input] != 0.0);
        ratios.extend(varying.map(|input| OddsRatio {
            input: names[input].clone(),
            odds_ratio: (slopes[input] - reference.map_or(0.0, |reference| slopes[reference])).exp(),
            per_standard_deviation:
                (reference.is_none() && input == span.start).then(|| (slopes[input] / standard.scale[input]).exp()),
            reference: reference.map(|reference| names[reference].clone()),
        }));
    }
    ratios
}
