//! The logistic baseline's weights as odds ratios.

use serde::{Deserialize, Serialize};

use crate::dataset::{Dataset, Encoded, Scaling};
use crate::model::Pipeline;
use crate::task::{argmax, count_codes};

/// How one input multiplies the odds of the positive class in the logistic baseline. The penalty shrinks it toward 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    logistic: &Pipeline,
    dataset: &Dataset,
    standard: &Scaling,
    positive: usize,
) -> Vec<OddsRatio> {
    let network = &logistic.body.main().network;
    let rows = network.weight_rows(&network.shape.last_layer());
    let slope = |(row, scale): (&[f32], &f64)| f64::from(row[positive] - row[1 - positive]) * scale;
    let slopes: Vec<f64> = rows.zip(&logistic.encoder.scale).map(slope).collect();
    // JSON has no infinity.
    let odds = |log_odds: f64| log_odds.exp().min(f64::MAX);
    let names = dataset.schema.input_names();
    let mut ratios = Vec::new();
    for (column, span) in dataset.inputs.spans() {
        let reference = match column {
            Encoded::Levels { codes, count } => {
                Some(span.start + argmax(&count_codes(codes[..dataset.own_rows].iter().copied(), *count)))
            }
            Encoded::Numbers { .. } => None,
        };
        for input in span.clone().filter(|&input| Some(input) != reference && standard.scale[input] != 0.0) {
            let is_number = reference.is_none() && input == span.start;
            ratios.push(OddsRatio {
                input: names[input].clone(),
                odds_ratio: odds(slopes[input] - reference.map_or(0.0, |reference| slopes[reference])),
                per_standard_deviation: is_number.then(|| odds(slopes[input] / standard.scale[input])),
                reference: reference.map(|reference| names[reference].clone()),
            });
        }
    }
    ratios
}
