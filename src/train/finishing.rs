//! Corrections to a trained network's last layer, so that its softmax gives honest probabilities.

use crate::model::{Shape, softmax};

const SAMPLE_ROWS: usize = 1024;
/// Past this mean loss a run has blown up, even if its numbers are still finite.
const LARGEST_SANE_LOSS: f32 = 1e6;

/// Evenly spaced training rows, enough to fit one number.
pub(super) fn sample(rows: &[u32]) -> Vec<u32> {
    rows.iter().copied().step_by(rows.len().div_ceil(SAMPLE_ROWS)).collect()
}

/// Label smoothing teaches a network `(1 - ε) p + ε / classes` in place of `p`. The exact inverse is not linear in the
/// logits, so this scales them by the one factor that comes closest to it on some training rows. It uses no labels.
pub(super) fn undo_smoothing(shape: &Shape, parameters: &mut [f32], logits: &[f32], smoothing: f32) {
    let classes = shape.outputs();
    let mut wanted = softmax(logits.to_vec(), classes);
    for row in wanted.chunks_mut(classes) {
        row.iter_mut().for_each(|probability| *probability = (*probability - smoothing / classes as f32).max(0.0));
        let total: f32 = row.iter().sum();
        row.iter_mut().for_each(|probability| *probability /= total);
    }
    // The cross-entropy with `wanted` is convex in the factor, so its slope changes sign once.
    let (mut low, mut high) = (1.0, 4.0);
    for _ in 0..10 {
        let factor = f32::midpoint(low, high);
        let given = softmax(logits.iter().map(|logit| logit * factor).collect(), classes);
        let slope: f64 = given
            .iter()
            .zip(&wanted)
            .zip(logits)
            .map(|((given, wanted), logit)| f64::from((given - wanted) * logit))
            .sum();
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
