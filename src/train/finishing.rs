//! Corrections to a trained network's last layer, so that its softmax gives honest probabilities.

use super::data::{Matrix, TrainingSet};
use crate::model::Shape;
use crate::task::softmax;

/// Sets the cap on sharpening. Less leaves narrow networks unsure, and more makes wide ones too sure.
const FACTOR_PER_SMOOTHING: f32 = 6.0;
const BISECTIONS: usize = 8;
/// Past this mean loss or this weight a run has blown up, even if its numbers are still finite.
const LARGEST_SANE_VALUE: f32 = 1e6;

/// Label smoothing makes a network too unsure. This finds the factor on its `logits`, which are for the set's
/// temperature rows, that fits their labels best. A network that has memorised them would ask for any factor, so
/// there is a cap.
pub(super) fn fit_inverse_temperature(matrix: &Matrix, set: &TrainingSet, logits: &[f32], smoothing: f32) -> f32 {
    let classes = set.class_weights.len();
    let labels = matrix.labels();
    let slope_of_row = |((given, logits), &row): ((&[f32], &[f32]), &u32)| {
        let label = labels[row as usize] as usize;
        let expected: f32 = given.iter().zip(logits).map(|(probability, logit)| probability * logit).sum();
        f64::from(set.class_weights[label] * (expected - logits[label]))
    };
    // The cross-entropy is convex in the factor, so its slope changes sign once.
    let mut low = 1.0;
    let mut high = 1.0 + FACTOR_PER_SMOOTHING * smoothing;
    for _ in 0..BISECTIONS {
        let factor = f32::midpoint(low, high);
        let given = softmax(logits.iter().map(|logit| logit * factor).collect(), classes);
        let rows = given.chunks(classes).zip(logits.chunks(classes)).zip(&set.temperature_rows);
        if rows.map(slope_of_row).sum::<f64>() > 0.0 {
            high = factor;
        } else {
            low = factor;
        }
    }
    low
}

/// Temperature scaling (Guo et al. 2017), folded into the last layer.
pub(super) fn scale_temperature(shape: &Shape, parameters: &mut [f32], inverse_temperature: f32) {
    parameters[shape.last_layer().weights.start..].iter_mut().for_each(|value| *value *= inverse_temperature);
}

/// Weighting a class multiplies the odds that are learned for it by that weight. This divides them by it again.
pub(super) fn correct_priors(shape: &Shape, parameters: &mut [f32], weights: &[f32]) {
    parameters[shape.last_layer().biases].iter_mut().zip(weights).for_each(|(bias, weight)| *bias -= weight.ln());
}

pub(super) fn is_sound(parameters: &[f32], outputs: &[f32], history: &[f32]) -> bool {
    let sane = |value: &f32| value.abs() < LARGEST_SANE_VALUE;
    parameters.iter().all(sane) && outputs.iter().all(|output| output.is_finite()) && history.last().is_none_or(sane)
}
