//! One network of a model, with the piecewise-linear inputs that it reads.

use super::Network;
use crate::dataset::{LARGEST_INPUT, Scaling};

/// A network's input: `clamp((z - shift) * scale, low, high)`, where `z` is the model's scaled input `source`.
///
/// A clamp is the difference of two ReLUs, so a model of pieces is still exactly a ReLU network.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Piece {
    pub source: u32,
    pub shift: f32,
    pub scale: f32,
    pub low: f32,
    pub high: f32,
}

impl Piece {
    /// A limit that no scaled input passes.
    pub const UNBOUNDED: f32 = LARGEST_INPUT as f32;

    pub fn identity(source: usize) -> Self {
        Self { source: source as u32, shift: 0.0, scale: 1.0, low: -Self::UNBOUNDED, high: Self::UNBOUNDED }
    }

    /// Rises from `-height / 2` at `start` to `height / 2` at `end`. It stays 0 if they are the same.
    pub fn ramp(source: usize, start: f32, end: f32, height: f32) -> Self {
        let scale = height / (end - start);
        Self {
            source: source as u32,
            shift: start.midpoint(end),
            scale: if scale.is_normal() { scale } else { 0.0 },
            low: -height / 2.0,
            high: height / 2.0,
        }
    }

    #[inline]
    pub fn at(self, scaled: f32) -> f32 {
        ((scaled - self.shift) * self.scale).max(self.low).min(self.high)
    }

    /// The same function of the table's cell, for a model that scales it by `to` in place of `from`.
    fn rebased(self, from: &Scaling, to: &Scaling) -> Self {
        let input = self.source as usize;
        if from.scale[input] == 0.0 || to.scale[input] == 0.0 {
            let constant = self.at(0.0);
            return Self { shift: 0.0, scale: 0.0, low: constant, high: constant, ..self };
        }
        let zero = from.shift[input] - to.shift[input] + f64::from(self.shift) / from.scale[input];
        let scale = f64::from(self.scale) * from.scale[input] / to.scale[input];
        Self { shift: (zero * to.scale[input]) as f32, scale: scale as f32, ..self }
    }
}

/// `[rows, pieces]` from scaled inputs `[rows, width]`.
pub(crate) fn expand(pieces: &[Piece], scaled: &[f32], width: usize) -> Vec<f32> {
    let mut values = Vec::with_capacity(scaled.len() / width * pieces.len());
    for row in scaled.chunks_exact(width) {
        values.extend(pieces.iter().map(|piece| piece.at(row[piece.source as usize])));
    }
    values
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    /// One for each of the network's inputs; or none, if it reads the scaled inputs as they are.
    pub pieces: Vec<Piece>,
    /// With no hidden layer, it is linear in its pieces.
    pub network: Network,
    /// The factor on its outputs, in the sum over members.
    pub weight: f32,
}

impl Member {
    pub fn new(pieces: Vec<Piece>, network: Network) -> Self {
        Self { pieces, network, weight: 1.0 }
    }

    /// Whether it reads more than one piece of some of the `width` scaled inputs.
    pub fn has_ramps(&self, width: usize) -> bool {
        self.pieces.len() > width
    }

    /// Its pieces, spelled out where it has none.
    pub fn explicit_pieces(&self) -> Vec<Piece> {
        if self.pieces.is_empty() {
            (0..self.network.shape.inputs()).map(Piece::identity).collect()
        } else {
            self.pieces.clone()
        }
    }

    pub(super) fn rebased(&self, from: &Scaling, to: &Scaling) -> Self {
        let mut member = self.clone();
        if from != to {
            member.pieces = self.explicit_pieces().into_iter().map(|piece| piece.rebased(from, to)).collect();
        }
        member
    }
}
