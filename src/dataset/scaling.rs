//! Filling and affine scaling, fitted on training rows only.

use rayon::prelude::*;

use super::{Encoded, Inputs};
use crate::task::count_codes;

/// For each input, `((value, or fill if missing) - shift) * scale`. A scale of 0 turns an input off.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Scaling {
    pub fill: Vec<f64>,
    pub shift: Vec<f64>,
    pub scale: Vec<f64>,
}

impl FromIterator<[f64; 3]> for Scaling {
    fn from_iter<I: IntoIterator<Item = [f64; 3]>>(inputs: I) -> Self {
        let (fill, shift, scale) = inputs.into_iter().map(|[fill, shift, scale]| (fill, shift, scale)).collect();
        Self { fill, shift, scale }
    }
}

impl Scaling {
    /// Fills with the median, then gives every input mean 0 and variance 1 over `rows`.
    pub fn standardise(inputs: &Inputs, rows: &[u32]) -> Self {
        Self::fit(inputs, rows, true)
    }

    /// The same for use on these rows alone, so that a column with nothing to fill need not have its median found.
    pub fn standardise_for_analysis(inputs: &Inputs, rows: &[u32]) -> Self {
        Self::fit(inputs, rows, false)
    }

    fn fit(inputs: &Inputs, rows: &[u32], fills_later_rows: bool) -> Self {
        let indicator = |ones: usize| {
            let share = ones as f64 / rows.len() as f64;
            [0.0, share, if ones == 0 || ones == rows.len() { 0.0 } else { (share * (1.0 - share)).sqrt().recip() }]
        };
        let fit = |column: &Encoded| match column {
            Encoded::Numbers { values, indicator: marked } => {
                let mut present = Vec::with_capacity(rows.len());
                present.extend(rows.iter().map(|&row| values[row as usize]).filter(|value| !value.is_nan()));
                let missing = rows.len() - present.len();
                std::iter::once(standardise_numbers(present, missing, fills_later_rows || missing > 0))
                    .chain(marked.then(|| indicator(missing)))
                    .collect()
            }
            Encoded::Levels { codes, count } => {
                count_codes(rows.iter().map(|&row| codes[row as usize]), *count).into_iter().map(indicator).collect()
            }
        };
        inputs.columns.par_iter().map(fit).collect::<Vec<Vec<_>>>().into_iter().flatten().collect()
    }

    /// Leaves indicators centred but unscaled. Standardised, a rare level would be a huge input and easy to overfit.
    pub fn with_unit_indicators(&self, inputs: &Inputs) -> Self {
        let mut scaling = self.clone();
        for (column, span) in inputs.spans() {
            let numbers = usize::from(matches!(column, Encoded::Numbers { .. }));
            scaling.scale[span].iter_mut().skip(numbers).filter(|scale| **scale != 0.0).for_each(|scale| *scale = 1.0);
        }
        scaling
    }
}

/// Fill, shift and scale for a column with these values and this many missing cells.
fn standardise_numbers(mut present: Vec<f64>, missing: usize, needs_median: bool) -> [f64; 3] {
    let count = present.len();
    if count == 0 {
        return [0.0; 3];
    }
    // The median of the first rows is central enough to measure deviations from.
    let ranked = if needs_median { count } else { count.min(count / 16 + 1000) };
    let (below, &mut upper, _) = present[..ranked].select_nth_unstable_by(ranked / 2, f64::total_cmp);
    let median = if ranked % 2 == 1 { upper } else { below.iter().copied().fold(f64::MIN, f64::max).midpoint(upper) };
    // Deviations are taken from the median and in units of the largest, so that no size of number overflows.
    let unit = present
        .iter()
        .map(|value| (value - median).abs())
        .fold(0.0, |most, next| if next > most { next } else { most });
    if unit <= 4.0 * f64::EPSILON * median.abs() || !unit.recip().is_normal() {
        return [median, median, 0.0];
    }
    let rows = (count + missing) as f64;
    let per_unit = unit.recip();
    let deviations = present.iter().map(|value| (value - median) * per_unit);
    let (sum, squares) = deviations.fold((0.0, 0.0), |(sum, squares), value| (sum + value, squares + value * value));
    // The mean is within a few deviations of that median, so this difference loses only a few bits.
    let variance = squares / rows - (sum / rows).powi(2);
    [median, median + unit * sum / rows, per_unit / variance.sqrt()]
}
