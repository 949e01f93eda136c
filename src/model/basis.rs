//! The pieces that a table's numbers are read through: a linear term that wild values cannot swamp, and ramps.

use rayon::prelude::*;

use super::Piece;
use crate::dataset::{Encoded, Inputs, Scaling};
use crate::summaries::thinned;

/// Tukey's outer fences lie this many interquartile ranges beyond the quartiles.
const FENCE: f64 = 3.0;
/// Quantiles are taken from about this many rows.
const MOST_RANKED: usize = 20_000;
/// A ramp's range, beside a linear term of variance 1.
const RAMP_HEIGHT: f32 = 2.0;

/// One split's view of the numbers, fitted on its training rows.
pub(crate) struct Basis {
    /// Gives each number variance 1 once it is held within its fences. Indicators are only centred.
    pub scaling: Scaling,
    /// One for each input: the scaled input, held within its fences.
    pub linear: Vec<Piece>,
    /// For each input, its present training values, scaled and in rising order. Empty for an indicator.
    ranked: Vec<Vec<f32>>,
}

/// How many ramps each input gets. It is the same for every split, so that their networks have one shape.
#[derive(Clone)]
pub(crate) struct RampCounts(pub Vec<usize>);

impl RampCounts {
    /// Up to `most` for each number, and `budget` in all. A number with two values has nothing to bend.
    pub fn new(inputs: &Inputs, rows: &[u32], most: usize, budget: usize) -> Self {
        let rows = &Vec::from_iter(thinned(rows, MOST_RANKED));
        let gaps = |column: &Encoded| {
            let mut values = ranked_values(column, rows);
            values.dedup();
            if values.len() > 2 { values.len() - 1 } else { 0 }
        };
        let gaps: Vec<usize> = inputs.columns.par_iter().map(gaps).collect();
        let total = |each: usize| gaps.iter().map(|&gaps| gaps.min(each)).sum::<usize>();
        let each = (2..=most).rev().find(|&each| total(each) <= budget).unwrap_or(0);
        let mut counts = vec![0; inputs.width()];
        inputs.spans().zip(gaps).for_each(|((_, span), gaps)| counts[span.start] = gaps.min(each));
        Self(counts)
    }

    /// The source of each of [`Basis::pieces`].
    pub fn sources(&self) -> Vec<u32> {
        let ramps = self.0.iter().zip(0..).flat_map(|(&count, source)| std::iter::repeat_n(source, count));
        (0..self.0.len() as u32).chain(ramps).collect()
    }
}

/// A number's present values in rising order; none for a category.
fn ranked_values(column: &Encoded, rows: &[u32]) -> Vec<f64> {
    let Encoded::Numbers { values, .. } = column else { return Vec::new() };
    let mut ranked: Vec<f64> = rows.iter().map(|&row| values[row as usize]).filter(|value| !value.is_nan()).collect();
    ranked.sort_unstable_by(|a, b| a.total_cmp(b));
    ranked
}

/// The range that a number's linear term is held within; `None` if it has too few values to have any that are wild.
fn fences(ranked: &[f64]) -> Option<[f64; 2]> {
    let median = *ranked.get(ranked.len() / 2)?;
    // Where most rows have one value, as zero often is, the spread is that of the others.
    let others: Vec<f64> = ranked.iter().copied().filter(|&value| value != median).collect();
    let low = others.get(others.len() / 4)?.min(median);
    let high = others[others.len() * 3 / 4].max(median);
    let reach = FENCE * (high - low);
    reach.is_normal().then_some([low - reach, high + reach])
}

impl Basis {
    /// `standard` standardises `rows`.
    pub fn fit(inputs: &Inputs, rows: &[u32], standard: &Scaling) -> Self {
        let width = inputs.width();
        let scaling = standard.with_unit_indicators(inputs);
        let mut basis =
            Self { scaling, linear: (0..width).map(Piece::identity).collect(), ranked: vec![Vec::new(); width] };
        let rows = &Vec::from_iter(thinned(rows, MOST_RANKED));
        let ranked: Vec<Vec<f64>> = inputs.columns.par_iter().map(|column| ranked_values(column, rows)).collect();
        for ((_, span), ranked) in inputs.spans().zip(ranked) {
            if standard.scale[span.start] != 0.0 {
                basis.fit_number(span.start, &ranked);
            }
        }
        basis
    }

    fn fit_number(&mut self, input: usize, ranked: &[f64]) {
        let Some([low, high]) = fences(ranked) else { return };
        // In units of the fences' range, so that no size of number overflows.
        let held = || ranked.iter().map(|value| (value.clamp(low, high) - low) / (high - low));
        let centre = crate::summaries::mean(held()).unwrap_or(0.0);
        let scale = 1.0 / (crate::summaries::variance(held()).unwrap_or(0.0).sqrt() * (high - low));
        if !scale.is_normal() {
            return;
        }
        let shift = low + centre * (high - low);
        self.scaling.shift[input] = shift;
        self.scaling.scale[input] = scale;
        let scaled = |value: f64| (((value - shift) * scale) as f32).clamp(-Piece::UNBOUNDED, Piece::UNBOUNDED);
        self.linear[input] = Piece { low: scaled(low), high: scaled(high), ..Piece::identity(input) };
        self.ranked[input] = ranked.iter().map(|&value| scaled(value)).collect();
    }

    /// Up to `ramps + 1` distinct scaled values of an input, from its least to its greatest, with about as many rows
    /// between each two. Fewer than two for an indicator or a constant.
    pub fn knots(&self, input: usize, ramps: usize) -> Vec<f32> {
        let ranked = &self.ranked[input];
        let mut knots = Vec::from_iter(ranked.first().copied());
        let mut above = &ranked[..];
        for left in (1..=ramps).rev() {
            // A common value takes one knot, and leaves the rest for the other values.
            above = &above[above.partition_point(|value| Some(value) <= knots.last())..];
            let Some(&knot) = above.get(above.len().div_ceil(left).saturating_sub(1)) else { break };
            knots.push(knot);
        }
        knots
    }

    /// The linear terms, and then each input's ramps. Those that its values leave no room for are always 0.
    pub fn pieces(&self, counts: &RampCounts) -> Vec<Piece> {
        let mut pieces = self.linear.clone();
        for (input, &count) in counts.0.iter().enumerate() {
            let knots = self.knots(input, count);
            let ramp = |index: usize| match knots.get(index..index + 2) {
                Some(ends) => Piece::ramp(input, ends[0], ends[1], RAMP_HEIGHT),
                None => Piece::ramp(input, 0.0, 0.0, RAMP_HEIGHT),
            };
            pieces.extend((0..count).map(ramp));
        }
        pieces
    }
}
