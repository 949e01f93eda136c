//! One row for each independent unit, on which tests hold their level.
//!
//! Plain means would not do. Those of small units vary most, in both blocks at once, and a test takes that for a
//! relation. So each mean is divided by the spread that a mean of so many rows has.

use super::vectors::add_scaled;
use super::{Block, chunk_rows, column_of};
use crate::dataset::{Encoded, Inputs, Units};
use crate::summaries::{variance, weighted_mean};

/// Means of a standardised column with less variance than this differ only by rounding, as in a balanced design.
const LEAST_VARIANCE: f64 = 1e-20;

/// A column for each input of `block`, and a row for each unit. `units` goes by position among `rows`, and has at least
/// two units and fewer than there are rows.
pub(super) fn unit_means(block: Block, rows: &[u32], units: &Units) -> Inputs {
    let sums = Sums::new(block, rows, units);
    let mut columns = Vec::new();
    for (_, span) in block.inputs.spans() {
        let inputs: Vec<InputMeans> = span.map(|input| sums.means_of(input)).collect();
        // The indicators of a category share their spreads, and so stay exactly collinear.
        let variances = variances_of_means(&inputs, &sums.sizes);
        let weighted = inputs.iter().map(|input| input.weighted(&variances));
        columns.extend(weighted.map(|values| Encoded::Numbers { values, indicator: false }));
    }
    Inputs::new(columns)
}

struct Sums {
    /// The rows in each unit.
    sizes: Vec<f64>,
    /// `[units, width]`.
    by_unit: Vec<f64>,
    /// For each input, over all rows.
    squares: Vec<f64>,
    /// The degrees of freedom within units.
    spare_rows: usize,
}

impl Sums {
    fn new(block: Block, rows: &[u32], units: &Units) -> Self {
        let width = block.inputs.width();
        let mut sizes = vec![0.0; units.count];
        let mut by_unit = vec![0.0; units.count * width];
        let mut squares = vec![0.0; width];
        let chunk_rows = chunk_rows(width);
        for (index, chunk) in rows.chunks(chunk_rows).enumerate() {
            for (offset, values) in block.inputs.scaled::<f64>(chunk, block.scaling).chunks(width).enumerate() {
                let unit = units.of((index * chunk_rows + offset) as u32) as usize;
                sizes[unit] += 1.0;
                add_scaled(&mut by_unit[unit * width..][..width], 1.0, values);
                squares.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * value);
            }
        }
        Self { sizes, by_unit, squares, spare_rows: rows.len() - units.count }
    }

    fn means_of(&self, input: usize) -> InputMeans {
        let sums = column_of(&self.by_unit, self.squares.len(), input);
        let means: Vec<f64> = sums.zip(&self.sizes).map(|(sum, size)| sum / size).collect();
        let explained: f64 = means.iter().zip(&self.sizes).map(|(mean, size)| size * mean * mean).sum();
        let count = means.len() as f64;
        InputMeans {
            variance: variance(means.iter().copied()).unwrap_or(0.0) * count / (count - 1.0),
            variance_within: (self.squares[input] - explained).max(0.0) / self.spare_rows as f64,
            means,
        }
    }
}

/// One input's mean in each unit.
struct InputMeans {
    means: Vec<f64>,
    /// Of the means.
    variance: f64,
    /// Of the rows about their unit's mean.
    variance_within: f64,
}

impl InputMeans {
    /// Centred, and divided by the square roots of `variances`.
    fn weighted(&self, variances: &[f64]) -> Vec<f64> {
        if self.variance < LEAST_VARIANCE {
            return vec![0.0; self.means.len()];
        }
        let pairs = || self.means.iter().zip(variances);
        let centre = weighted_mean(pairs().map(|(&mean, variance)| (mean, variance.recip()))).unwrap_or(0.0);
        pairs().map(|(mean, variance)| (mean - centre) / variance.sqrt()).collect()
    }
}

/// For each unit, `between + within / size`, with the components of a one-way random-effects model found by moments.
fn variances_of_means(inputs: &[InputMeans], sizes: &[f64]) -> Vec<f64> {
    let observed: f64 = inputs.iter().map(|input| input.variance).sum();
    let within: f64 = inputs.iter().map(|input| input.variance_within).sum();
    let from_within = sizes.iter().map(|size| within / size).sum::<f64>() / sizes.len() as f64;
    let between = (observed - from_within).max(0.0);
    sizes.iter().map(|size| between + within / size).collect()
}
