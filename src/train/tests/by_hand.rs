//! The network, its losses and the update from their definitions, in f64 and without Burn.

use super::case::Case;
use crate::config::Optimizer;
use crate::model::Shape;
use crate::task::{Head, Targets};
use crate::train::batches::Batch;
use crate::train::step::{ADAM_EPSILON, Dropout, HashRound, Hyperparameters, State};

/// Rounding in f32 moves a sum by well under this share of the size of its terms.
const KINK_MARGIN: f64 = 2e-5;

pub(super) struct Forward {
    pub outputs: Vec<f64>,
    /// Whether rounding could decide if some unit is active.
    pub is_near_kink: bool,
}

pub(super) fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}

/// For one row. `gain` gives dropout's factor for each hidden unit, counted over all layers.
pub(super) fn forward(shape: &Shape, parameters: &[f64], inputs: &[f64], gain: impl Fn(u32) -> f64) -> Forward {
    let mut values = inputs.to_vec();
    // The summed squares of all the terms behind each value, which its rounding error grows with.
    let mut sizes: Vec<f64> = inputs.iter().map(|input| 1.0 + input * input).collect();
    let mut is_near_kink = false;
    let mut unit = 0;
    for (index, layer) in shape.layers().enumerate() {
        let mut sums = parameters[layer.biases].to_vec();
        let mut squares: Vec<f64> = sums.iter().map(|bias| bias * bias).collect();
        for ((weights, value), size) in parameters[layer.weights].chunks(layer.outputs).zip(values).zip(sizes) {
            for ((sum, square), weight) in sums.iter_mut().zip(&mut squares).zip(weights) {
                *sum += weight * value;
                *square += weight * weight * size;
            }
        }
        if index < shape.hidden().len() {
            for (sum, square) in sums.iter_mut().zip(&mut squares) {
                is_near_kink |= sum.abs() < KINK_MARGIN * square.sqrt();
                let factor = if *sum > 0.0 { gain(unit) } else { 0.0 };
                *sum *= factor;
                *square *= factor * factor;
                unit += 1;
            }
        }
        values = sums;
        sizes = squares;
    }
    Forward { outputs: values, is_near_kink }
}

pub(super) fn dropout_gain(dropout: Option<Dropout>, counter: u32) -> f64 {
    let Some(Dropout { threshold, gain }) = dropout else { return 1.0 };
    let mut bits = counter;
    for HashRound { shift, multiplier } in Dropout::ROUNDS {
        bits = (bits ^ (bits >> shift)).wrapping_mul(multiplier);
    }
    if (bits >> Dropout::UNUSED_BITS) < threshold { 0.0 } else { f64::from(gain) }
}

/// The mean loss of a case's first run, with no dropout, smoothing or class weights.
pub(super) fn mean_loss(case: &Case, parameters: &[f64]) -> f64 {
    let rows = case.dataset.all_own_rows();
    let head = Head::fit(&case.dataset.targets, &rows);
    let inputs = case.dataset.inputs.scaled::<f64>(&rows, &case.scalings[0]);
    let losses = inputs.chunks(case.shape.inputs()).enumerate().map(|(row, inputs)| {
        let outputs = forward(&case.shape, parameters, inputs, |_| 1.0).outputs;
        match &case.dataset.targets {
            Targets::Classes(classes) => {
                outputs.iter().map(|logit| logit.exp()).sum::<f64>().ln() - outputs[classes.labels[row] as usize]
            }
            Targets::Numbers(values) => {
                let target = (values[row] - head.in_table_units(0.0)) / head.scale();
                0.5 * (outputs[0] - target).powi(2)
            }
        }
    });
    losses.sum::<f64>() / rows.len() as f64
}

/// `[runs, parameters]` after one batch for each run, from the parameters `before` it and the moments `after` it.
pub(super) fn updated(
    shape: &Shape,
    hyperparameters: Hyperparameters,
    batches: &[Batch],
    before: &[f32],
    after: &State<Vec<f32>>,
) -> Vec<f32> {
    let size = shape.parameters();
    let first_weights = shape.0[0] * shape.0[1];
    let parameters = before.iter().enumerate().map(|(index, &parameter)| {
        let batch = batches[index / size];
        let first_moment = f64::from(after.first_moment[index]);
        let direction = match hyperparameters.optimizer {
            Optimizer::Sgd => first_moment,
            Optimizer::Adam => {
                let mean_square = f64::from(after.second_moment[index]) * f64::from(batch.second_correction);
                first_moment * f64::from(batch.first_correction) / (mean_square.sqrt() + f64::from(ADAM_EPSILON))
            }
        };
        let decay = f64::from(hyperparameters.weight_decay) * f64::from(parameter);
        let moved = f64::from(parameter) - f64::from(batch.rate) * (decay + direction);
        let threshold = if index % size < first_weights { batch.rate * hyperparameters.sparsity } else { 0.0 };
        (moved.signum() * (moved.abs() - f64::from(threshold)).max(0.0)) as f32
    });
    parameters.collect()
}
