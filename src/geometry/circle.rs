//! How closely a network's boundary follows the unit circle, where the true surface is known.

use std::f64::consts::PI;

use super::plane::scaled;
use super::polygon::{Polygon, cross};
use super::{Partition, Point};
use crate::dataset::builtin::CIRCLE_HALF_SIDE;
use crate::model::Classifier;

/// The area between the unit circle and the polygon of this many evenly spaced tangents; it is unbounded under three.
pub(crate) fn tangent_polygon_error(tangents: f64) -> Option<f64> {
    (tangents >= 3.0).then(|| tangents * (PI / tangents).tan() - PI)
}

/// The pieces of a model's boundary, and the area that it puts on the wrong side of the circle.
pub(crate) fn circle_fit(model: &Classifier, inside: usize) -> Option<(usize, f64)> {
    let inputs = scaled(&[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], &model.scaling);
    let partition = Partition::new(&model.network, &inputs, [[-CIRCLE_HALF_SIDE, CIRCLE_HALF_SIDE]; 2])?;
    let wrong = |(class, cell): &(usize, Polygon)| {
        if *class == inside { cell.area() - area_in_circle(cell) } else { area_in_circle(cell) }
    };
    Some((partition.boundary.len(), partition.cells.iter().map(wrong).sum()))
}

/// Each edge sweeps a triangle from the centre where it runs inside the circle, and a sector where it runs outside.
fn area_in_circle(polygon: &Polygon) -> f64 {
    let dot = |a: Point, b: Point| a[0] * b[0] + a[1] * b[1];
    let swept = |(from, to): (Point, Point)| {
        let step = [to[0] - from[0], to[1] - from[1]];
        let length = dot(step, step).max(f64::MIN_POSITIVE);
let toward = -dot(from, step);
        let half_chord = (toward * toward - length * (dot(from, from) - 1.0)).max(0.0).sqrt();
        let at = |along: f64| [0, 1].map(|axis| from[axis] + (along / length).clamp(0.0, 1.0) * step[axis]);
        let enters = at(toward - half_chord);
let leaves = at(toward + half_chord);
        let angle = |a: Point, b: Point| cross(a, b).atan2(dot(a, b));
        angle(from, enters) + cross(enters, leaves) + angle(leaves, to)
    };
    polygon.edges().map(swept).sum::<f64>() / 2.0
}
