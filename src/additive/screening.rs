//! Choosing which numbers get curves, in a table that has too many for all to have one.

use rayon::prelude::*;

use crate::dataset::{Dataset, Encoded};
use crate::summaries::pick;
use crate::task::Classes;

/// Each number is cut into this many parts of equal size.
const PARTS: usize = 5;
/// Enough to see any bend that could matter.
const MOST_ROWS: usize = 5000;

/// The inputs of the `count` numbers that the target depends on most in `rows`, in whatever shape.
pub(super) fn most_telling(dataset: &Dataset, rows: &[u32], count: usize) -> Vec<usize> {
    let rows: Vec<u32> = rows.iter().copied().step_by(rows.len().div_ceil(MOST_ROWS)).collect();
    let strata = dataset.targets.pick(&rows).strata();
    let columns: Vec<_> = dataset.inputs.spans().collect();
    let scored = columns.into_par_iter().filter_map(|(column, span)| match column {
        Encoded::Numbers { values, .. } => Some((dependence(&pick(values, &rows), &strata)?, span.start)),
        Encoded::Levels { .. } => None,
    });
    let mut scored: Vec<(f64, usize)> = scored.collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(count).map(|(_, input)| input).collect()
}

/// Pearson's chi-square of a number's parts against the strata. `None` if it has too few parts to bend.
fn dependence(values: &[f64], strata: &Classes) -> Option<f64> {
    let mut sorted: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    sorted.sort_unstable_by(|a, b| a.total_cmp(b));
    let cuts: Vec<f64> = (1..PARTS).filter_map(|cut| sorted.get(cut * sorted.len() / PARTS).copied()).collect();
    let mut counts = vec![[0.0; PARTS]; strata.count];
    for (value, &stratum) in values.iter().zip(&strata.labels).filter(|(value, _)| !value.is_nan()) {
        counts[stratum as usize][cuts.partition_point(|cut| cut < value)] += 1.0;
    }
    let in_part: [f64; PARTS] = std::array::from_fn(|part| counts.iter().map(|stratum| stratum[part]).sum());
    let of_stratum = |observed: &[f64; PARTS]| {
        let share = observed.iter().sum::<f64>() / sorted.len() as f64;
        let cells = observed.iter().zip(in_part.map(|rows| share * rows)).filter(|(_, expected)| *expected > 0.0);
        cells.map(|(observed, expected)| (observed - expected).powi(2) / expected).sum::<f64>()
    };
    let chi_square = counts.iter().map(of_stratum).sum();
    sorted.dedup();
    (sorted.len() > 2).then_some(chi_square)
}
