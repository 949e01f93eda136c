//! A feature as a line of knots, with each sampled row in the cell between two of them.

use std::cmp::Reverse;

use super::sample::{Sample, sorted_present};
use crate::dataset::{Encoded, LARGEST_INPUT};
use crate::task::count_codes;

/// Rows of rarer levels are left out: a sample holds too few of them to measure.
const MOST_LEVELS: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Place {
    /// It lies between knots `cell` and `cell + 1`.
    pub cell: usize,
    /// How far along, from 0 to 1.
    pub share: f64,
}

impl Place {
    /// Interpolates between the heights at the knots.
    pub fn on(self, height: impl Fn(usize) -> f64) -> f64 {
        (1.0 - self.share) * height(self.cell) + self.share * height(self.cell + 1)
    }
}

pub(super) struct Axis {
    /// At least two, and rising: a number's quantiles, or the ranks of a category's levels from the commonest.
    pub positions: Vec<f64>,
    /// For each row of the sample; `None` if its number is missing or its level rare. No cell is empty.
    pub places: Vec<Option<Place>>,
    first_input: usize,
    /// The scaled inputs at each knot.
    knots: Vec<Vec<f32>>,
}

impl Axis {
    /// `None` if the feature does not vary in the sample. `most_cells` is for numbers.
    pub fn new(sample: &Sample, feature: usize, most_cells: usize) -> Option<Self> {
        let first_input = sample.spans[feature].start;
        let encoder = &sample.pipeline.encoder;
        let scaled = |offset: usize, value: f64| {
            let input = first_input + offset;
            ((value - encoder.shift[input]) * encoder.scale[input]).clamp(-LARGEST_INPUT, LARGEST_INPUT) as f32
        };
        match &sample.inputs.columns[feature] {
            Encoded::Numbers { values, .. } => {
                // A value that most rows share counts for one cell, and leaves the others to the rest.
                let all = sorted_present(values);
                let most_tied = all.len().div_ceil(most_cells);
                let sorted: Vec<f64> =
                    all.chunk_by(|a, b| a == b).flat_map(|tied| tied.iter().take(most_tied).copied()).collect();
                let last = sorted.len().checked_sub(1)?;
                let mut positions: Vec<f64> = (0..=most_cells).map(|knot| sorted[knot * last / most_cells]).collect();
                positions.dedup();
                let knots = positions.iter().map(|&value| vec![scaled(0, value)]).collect();
                Self::through(positions, values, first_input, knots)
            }
            Encoded::Levels { codes, count } => {
                let counts = count_codes(codes.iter().copied(), *count);
                let mut levels: Vec<usize> = (0..*count).filter(|&level| counts[level] > 0).collect();
                levels.sort_by_key(|&level| Reverse(counts[level]));
                levels.truncate(MOST_LEVELS);
                let rank = |&code: &u32| levels.iter().position(|&level| level == code as usize);
                let ranks: Vec<f64> = codes.iter().map(|code| rank(code).map_or(f64::NAN, |at| at as f64)).collect();
                let knot = |&level: &usize| -> Vec<f32> {
                    (0..*count).map(|input| scaled(input, f64::from(input == level))).collect()
                };
                let positions = (0..levels.len()).map(|at| at as f64).collect();
                Self::through(positions, &ranks, first_input, levels.iter().map(knot).collect())
            }
        }
    }

    /// `values` are each row's position, or NaN.
    fn through(positions: Vec<f64>, values: &[f64], first_input: usize, knots: Vec<Vec<f32>>) -> Option<Self> {
        if positions.len() < 2 {
            return None;
        }
        let place = |value: f64| {
            let cell = positions.partition_point(|&position| position < value).saturating_sub(1);
            Place { cell, share: (value - positions[cell]) / (positions[cell + 1] - positions[cell]) }
        };
        let places = values.iter().map(|&value| (!value.is_nan()).then(|| place(value))).collect();
        Some(Self { positions, places, first_input, knots })
    }

    pub fn cells(&self) -> usize {
        self.positions.len() - 1
    }

    /// Moves a row's scaled inputs to the lower knot of its cell, or with a `step` of 1 to the upper.
    pub fn move_row(&self, row: usize, step: usize, inputs: &mut [f32]) {
        if let Some(place) = self.places[row] {
            let knot = &self.knots[place.cell + step];
            inputs[self.first_input..][..knot.len()].copy_from_slice(knot);
        }
    }
}

/// The heights at the knots, from 0, of a line that rises in each cell by the mean of its rows' `rises`.
pub(super) fn heights(cells: usize, places: &[Place], rises: impl Iterator<Item = f64>) -> Vec<f64> {
    let counts = count_codes(places.iter().map(|place| place.cell as u32), cells);
    let mut heights = vec![0.0; cells + 1];
    for (place, rise) in places.iter().zip(rises) {
        heights[place.cell + 1] += rise / counts[place.cell] as f64;
    }
    let mut total = 0.0;
    for height in &mut heights {
        total += *height;
        *height = total;
    }
    heights
}
