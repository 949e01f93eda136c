//! Where a piece bends, and the straight line that it follows at a value, in f64.

use crate::model::Piece;

/// A piece is stored in f32, so a knot that two ramps share is in two places, within this share of their terms.
const KNOT_ROUNDING: f64 = 4.0 * f32::EPSILON as f64;

/// A piece equals `slope * z + intercept` around some scaled input `z`.
#[derive(Clone, Copy)]
pub(super) struct Tangent {
    pub value: f64,
    pub slope: f64,
    pub intercept: f64,
}

/// A scaled input at which a piece reaches a limit.
#[derive(Clone, Copy)]
pub(super) struct Kink {
    pub at: f64,
    /// Places within this distance cannot be told from it.
    pub rounding: f64,
}

fn rounding(piece: Piece, scaled: f64) -> f64 {
    let shift = f64::from(piece.shift);
    KNOT_ROUNDING * (shift.abs() + (scaled - shift).abs())
}

impl Tangent {
    pub fn new(piece: Piece, scaled: f64) -> Self {
        let [shift, scale, low, high] = [piece.shift, piece.scale, piece.low, piece.high].map(f64::from);
        let value = ((scaled - shift) * scale).max(low).min(high);
        // Rows often lie on a knot. They take the slope of its outer side, where rounding would give both or neither.
        let beyond = (scaled + rounding(piece, scaled).copysign(scaled) - shift) * scale;
        let slope = if low < beyond && beyond < high { scale } else { 0.0 };
        Self { value, slope, intercept: value - slope * scaled }
    }
}

/// A constant piece has none.
pub(super) fn kinks(piece: Piece) -> impl Iterator<Item = Kink> {
    let bends = piece.scale != 0.0 && piece.low < piece.high;
    [piece.low, piece.high].into_iter().filter(move |_| bends).map(move |limit| {
        let at = f64::from(piece.shift) + f64::from(limit) / f64::from(piece.scale);
        Kink { at, rounding: rounding(piece, at) }
    })
}
