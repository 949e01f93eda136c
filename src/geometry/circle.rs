//! How closely a network's boundary follows the unit circle, where the true surface is known.

use std::f64::consts::PI;

use super::polygon::{Polygon, cross};
use super::zones::Cell;
use super::{Partition, Point, Segment, Zones};
use crate::dataset::builtin::CIRCLE_HALF_SIDE;
use crate::model::Pipeline;
use crate::task::Decision;

/// The area between the unit circle and the polygon of this many evenly spaced tangents; it is unbounded under three.
pub(crate) fn tangent_polygon_error(tangents: f64) -> Option<f64> {
    (tangents >= 3.0).then(|| tangents * (PI / tangents).tan() - PI)
}

pub(crate) struct CircleError {
    /// Of the model's boundary.
    pub pieces: usize,
    /// What the model puts on the wrong side of the circle.
    pub area: f64,
}

impl CircleError {
    /// `inside` is the class within the circle. `None` past the cap on regions.
    pub fn measure(pipeline: &Pipeline, inside: usize, decision: Decision) -> Option<Self> {
        let inputs = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
        let window = [[-CIRCLE_HALF_SIDE, CIRCLE_HALF_SIDE]; 2];
        let partition = Partition::new(pipeline, &inputs, window, Zones::Classes(decision))?;
        let wrong = |Cell { zone, polygon }: &Cell| {
            if *zone == inside { polygon.area() - area_in_circle(polygon) } else { area_in_circle(polygon) }
        };
        Some(Self { pieces: partition.boundary.len(), area: partition.cells.iter().map(wrong).sum() })
    }
}

/// Each edge sweeps a triangle from the centre where it runs inside the circle, and a sector where it runs outside.
fn area_in_circle(polygon: &Polygon) -> f64 {
    let dot = |a: Point, b: Point| a[0] * b[0] + a[1] * b[1];
    let swept = |[from, to]: Segment| {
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
