//! Corrections to a trained network's last layer, so that its softmax gives honest probabilities.

use super::TrainingSet;
use crate::model::{Shape, softmax};

/// Sets the cap on sharpening. Less leaves narrow networks unsure, and more makes wide ones too sure.
const FACTOR_PER_SMOOTHING: f32 = 6.0;
/// Past this mean loss a run has blown up, even if its numbers are still finite.
const LARGEST_SANE_LOSS: f32 = 1e6;

/// Label smoothing makes a network too unsure. This scales its logits, which are for the set's sample, by the factor
/// that fits those rows' labels best. A network that has memorised them would ask for any factor, so there is a cap.
pub(super) fn undo_smoothing(shape: &Shape, parameters: &mut [f32], logits: &[f32], set: &TrainingSet, smoothing: f32) {
    let classes = shape.outputs();
    // The cross-entropy is convex in the factor, so its slope changes sign once.
    let mut low = 1.0;
let mut high = 1.0 + FACTOR_PER_SMOOTHING * smoothing;
    for _ in 0..8 {
        let factor = f32::midpoint(low, high);
        let given = softmax(logits.iter().map(|logit| logit * factor).collect(), classes);
        let of_row = |((given, logits), &label): ((&[f32], &[f32]), &u32)| {
            let expected: f32 = given.iter().zip(logits).map(|(probability, logit)| probability * logit).sum();
            f64::from(set.class_weights[label as usize] * (expected - logits[label as usize]))
        };
        let slope: f64 = given.chunks(classes).zip(logits.chunks(classes)).zip(&set.sample_labels).map(of_row).sum();
        *if slope > 0.0 { &mut high } else { &mut low } = factor;
    }
    parameters[shape.last_layer().weights.start..].iter_mut().for_each(|value| *value *= low);
}

/// Weighting a class multiplies the odds that are learned for it by that weight.
pub(super) fn undo_class_weights(shape: &Shape, parameters: &mut [f32], weights: &[f32]) {
    parameters[shape.last_layer().biases].iter_mut().zip(weights).for_each(|(bias, weight)| *bias -= weight.ln());
}

pub(super) fn is_sound(parameters: &[f32], logits: &[f32], history: &[f32]) -> bool {
    let sane = |weight: &f32| weight.abs() < LARGEST_SANE_LOSS;
    parameters.iter().all(sane) && logits.iter().all(|logit| logit.is_finite()) && history.last().is_none_or(sane)
}
