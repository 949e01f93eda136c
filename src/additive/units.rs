//! How much less evidence related rows give than independent ones.

use super::terms::Terms;
use crate::cca::vectors::add_scaled;
use crate::linear::loss::Loss;
use crate::summaries::dot;
use crate::tensors::to_values;

/// For each penalty, how many times more its pieces' gradients vary between units than they would if rows were
/// independent; at least 1. `means` has one for each coupled piece. The rows of a unit must be together.
pub(super) fn design_effects(loss: &Loss, terms: &Terms, weights: &[f64], means: &[f64]) -> Vec<f64> {
    let width = terms.pieces.len();
    let outputs = loss.outputs();
    let mut by_rows = vec![0.0; width];
    let mut by_units = vec![0.0; width];
    // `[coupled, outputs]`.
    let mut unit_gradient = vec![0.0; means.len() * outputs];
    let mut units = loss.sample.rows.iter().map(|&row| loss.sample.dataset.units.of(row)).peekable();
    for pass in loss.passes(weights) {
        for (values, errors) in to_values(pass.values).chunks(width).zip(pass.errors.chunks(outputs)) {
            let unit = units.next();
            let ends_unit = units.peek() != unit.as_ref();
            let squared_error = dot(errors, errors);
            for (piece, gradient) in unit_gradient.chunks_mut(outputs).enumerate() {
                let centred = values[piece] - means[piece];
                by_rows[piece] += centred * centred * squared_error;
                add_scaled(gradient, centred, errors);
                if ends_unit {
                    by_units[piece] += dot(gradient, gradient);
                    gradient.fill(0.0);
                }
            }
        }
    }
    let effects = terms.penalties.iter().map(|penalty| {
        let total = |squares: &[f64]| squares[penalty.pieces.clone()].iter().sum::<f64>();
        (total(&by_units) / total(&by_rows).max(f64::MIN_POSITIVE)).max(1.0)
    });
    effects.collect()
}
