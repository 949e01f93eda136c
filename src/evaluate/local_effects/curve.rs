//! One column's accumulated local effect, and how far it is from a straight line.

use super::axis::{Axis, Place, heights};
use super::sample::Sample;
use crate::Result;
use crate::summaries::{mean, variance};
use crate::task::argmax;

pub(super) struct Curve {
    /// The most bent of the sample's responses, which `heights` are of.
    pub response: usize,
    /// At the knots, and centred over the rows.
    pub heights: Vec<f64>,
    pub bend: f64,
    pub spread: f64,
}

/// The bend and the spread are summed over the responses, unless `only` one is wanted.
pub(super) fn accumulate(sample: &Sample, axis: &Axis, only: Option<usize>) -> Result<Curve> {
    let rows: Vec<usize> = (0..sample.rows()).filter(|&row| axis.places[row].is_some()).collect();
    let places: Vec<Place> = axis.places.iter().flatten().copied().collect();
    let lower = sample.respond(&rows, |row, inputs| axis.move_row(row, 0, inputs))?;
    let upper = sample.respond(&rows, |row, inputs| axis.move_row(row, 1, inputs))?;
    // From 0 to 1, so that no size of number overflows when it is squared.
    let least = axis.positions[0];
    let range = axis.positions[axis.cells()] - least;
    let along: Vec<f64> = places.iter().map(|place| place.on(|knot| (axis.positions[knot] - least) / range)).collect();

    let of_response = |response: usize| {
        let rises = upper.iter().zip(&lower).skip(response).step_by(sample.responses()).map(|(high, low)| high - low);
        let at_knots = heights(axis.cells(), &places, rises);
        let at_rows: Vec<f64> = places.iter().map(|place| place.on(|knot| at_knots[knot])).collect();
        let centre = mean(at_rows.iter().copied()).unwrap_or(0.0);
        Curve {
            response,
            heights: at_knots.iter().map(|height| height - centre).collect(),
            bend: left_by_line(&along, &at_rows),
            spread: variance(at_rows.iter().copied()).unwrap_or(0.0),
        }
    };
    let responses = only.map_or(0..sample.responses(), |response| response..response + 1);
    let mut curves: Vec<Curve> = responses.map(of_response).collect();
    let bends: Vec<f64> = curves.iter().map(|curve| curve.bend).collect();
    let spread = curves.iter().map(|curve| curve.spread).sum();
    Ok(Curve { bend: bends.iter().sum(), spread, ..curves.swap_remove(argmax(&bends)) })
}

/// The variance of `y` about its least-squares line on `x`, which must vary.
fn left_by_line(x: &[f64], y: &[f64]) -> f64 {
    let centre = mean(x.iter().copied()).unwrap_or(0.0);
    let products: f64 = x.iter().zip(y).map(|(x, y)| (x - centre) * y).sum();
    let squares: f64 = x.iter().map(|x| (x - centre).powi(2)).sum();
    let slope = products / squares;
    variance(x.iter().zip(y).map(|(x, y)| y - slope * x)).unwrap_or(0.0)
}
