//! Integrated gradients (Sundararajan et al. 2017), exactly: what each input adds along a straight path.
//!
//! A model's gradient changes only where a piece reaches a limit or a unit switches, so the integral is a finite sum.

use super::switches::{Crossing, Walk, Walkable};
use super::tangent::Tangent;
use crate::dataset::LARGEST_INPUT;
use crate::model::{Member, Piece, Pipeline};
use crate::task::Head;

/// What is explained: one output, less another if it has a rival.
#[derive(Clone, Copy)]
pub(crate) struct Contrast {
    pub output: usize,
    pub rival: Option<usize>,
}

impl Contrast {
    /// The one output of a model of numbers.
    pub const NUMBER: Self = Self { output: 0, rival: None };

    /// Of values that go one to an output.
    pub(super) fn of(self, values: &[f32]) -> f64 {
        f64::from(values[self.output]) - self.rival.map_or(0.0, |rival| values[rival].into())
    }

    pub fn factor(self, output: usize) -> f64 {
        f64::from(output == self.output) - f64::from(Some(output) == self.rival)
    }
}

/// In log-odds or the target's units. `base` and the parts add up to `value`.
pub(crate) struct Attribution {
    /// At the path's start.
    pub base: f64,
    /// At its end.
    pub value: f64,
    /// One for each input.
    pub parts: Vec<f64>,
}

/// A model's paths from one start.
pub(crate) struct Paths<'a> {
    /// Scaled inputs.
    start: Vec<f64>,
    members: Vec<PathMember<'a>>,
    head: Head,
}

struct PathMember<'a> {
    member: &'a Member,
    pieces: Vec<Piece>,
    /// The pieces' values at the start.
    start: Vec<f64>,
    /// `None` if it is linear in its pieces.
    network: Option<Walkable<'a>>,
}

fn read(pieces: &[Piece], scaled: &[f64]) -> Vec<f64> {
    pieces.iter().map(|&piece| Tangent::new(piece, scaled[piece.source as usize]).value).collect()
}

impl<'a> Paths<'a> {
    /// `start` holds scaled inputs.
    pub fn new(pipeline: &'a Pipeline, start: Vec<f64>) -> Self {
        let prepare = |member: &'a Member| {
            let pieces = member.explicit_pieces();
            let start = read(&pieces, &start);
            PathMember { member, network: Walkable::new(&member.network, &start), pieces, start }
        };
        let members = pipeline.body.members.iter().map(prepare).collect();
        Self { start, members, head: pipeline.head }
    }

    /// Along the path to one row of scaled inputs.
    pub fn to(&self, end: &[f64], contrast: Contrast) -> Attribution {
        let end: Vec<f64> = end.iter().map(|value| value.clamp(-LARGEST_INPUT, LARGEST_INPUT)).collect();
        let mut sum = Attribution { base: 0.0, value: 0.0, parts: vec![0.0; end.len()] };
        for path in &self.members {
            let own = match &path.network {
                Some(network) => Walk::new(network, contrast).run(&path.crossings(&self.start, &end)),
                None => path.linear(&end, contrast),
            };
            let weight = f64::from(path.member.weight);
            sum.base += weight * own.base;
            sum.value += weight * own.value;
            for (piece, part) in path.pieces.iter().zip(own.parts) {
                sum.parts[piece.source as usize] += weight * self.head.scale() * part;
            }
        }
        Attribution { base: self.head.in_table_units(sum.base), value: self.head.in_table_units(sum.value), ..sum }
    }
}

impl PathMember<'_> {
    /// With one part for each piece.
    fn linear(&self, end: &[f64], contrast: Contrast) -> Attribution {
        let network = &self.member.network;
        let layer = network.shape.last_layer();
        let bias = contrast.of(network.biases(&layer));
        let mut sum = Attribution { base: bias, value: bias, parts: Vec::with_capacity(self.pieces.len()) };
        for ((weights, start), end) in network.weight_rows(&layer).zip(&self.start).zip(read(&self.pieces, end)) {
            let weight = contrast.of(weights);
            sum.base += weight * start;
            sum.value += weight * end;
            sum.parts.push(weight * (end - start));
        }
        sum
    }

    /// The stretch of the path on which each piece lies between its limits, for those that move at all.
    fn crossings(&self, start: &[f64], end: &[f64]) -> Vec<Crossing> {
        let crossing = |(input, piece): (usize, &Piece)| {
            let source = piece.source as usize;
            let scale = f64::from(piece.scale);
            let rate = Some((end[source] - start[source]) * scale).filter(|rate| rate.is_normal())?;
            let unclamped = (start[source] - f64::from(piece.shift)) * scale;
            let [low, high] = [piece.low, piece.high].map(|limit| (f64::from(limit) - unclamped) / rate);
            let from = low.min(high).max(0.0);
            let to = low.max(high).min(1.0);
            (from < to).then_some(Crossing { input, rate, from, to })
        };
        self.pieces.iter().enumerate().filter_map(crossing).collect()
    }
}
