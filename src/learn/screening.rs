//! Choosing the inputs that networks read, in a table that has far more of them than rows.

use super::shared::View;
use crate::summaries::thinned;

/// Enough to rank the inputs by.
const MOST_CELLS: usize = 1 << 24;
const FEWEST_ROWS: usize = 500;

/// The `count` inputs whose size or spread differs most between the target's strata in the view's rows, in order. The
/// spread is what shows a U-shaped effect.
pub(super) fn most_telling(view: &View, count: usize) -> Vec<usize> {
    let inputs = &view.dataset.inputs;
    let width = inputs.width();
    let rows: Vec<u32> = thinned(view.rows, (MOST_CELLS / width).max(FEWEST_ROWS)).collect();
    let strata = view.dataset.targets.pick(&rows).strata();
    let scaled: Vec<f32> = inputs.scaled(&rows, &view.standard);
    let by_size = explained_shares(&scaled, &strata.labels, strata.count, |value| value);
    let by_spread = explained_shares(&scaled, &strata.labels, strata.count, f64::abs);
    let score = |input: usize| by_size[input].max(by_spread[input]);
    let mut ranked: Vec<usize> = (0..width).collect();
    ranked.sort_by(|&a, &b| score(b).total_cmp(&score(a)));
    ranked.truncate(count);
    ranked.sort_unstable();
    ranked
}

/// For each input of `scaled`, `[rows, inputs]`, the share of the variance of `measure` that lies between strata.
fn explained_shares(scaled: &[f32], labels: &[u32], strata: usize, measure: fn(f64) -> f64) -> Vec<f64> {
    let width = scaled.len() / labels.len();
    let mut rows_of = vec![Vec::new(); strata];
    scaled.chunks(width).zip(labels).for_each(|(row, &label)| rows_of[label as usize].push(row));
    let mut totals = vec![0.0; width];
    let mut squares = vec![0.0; width];
    let mut between = vec![0.0; width];
    for rows in rows_of.iter().filter(|rows| !rows.is_empty()) {
        let mut sums = vec![0.0; width];
        for row in rows {
            for ((sum, square), &value) in sums.iter_mut().zip(&mut squares).zip(*row) {
                let value = measure(value.into());
                *sum += value;
                *square += value * value;
            }
        }
        for ((between, total), sum) in between.iter_mut().zip(&mut totals).zip(sums) {
            *between += sum * sum / rows.len() as f64;
            *total += sum;
        }
    }
    let share = |input: usize| {
        let of_mean = totals[input].powi(2) / labels.len() as f64;
        // A balanced indicator has one size, and only rounding in its spread.
        (between[input] - of_mean) / (squares[input] - of_mean + 1e-6)
    };
    (0..width).map(share).collect()
}
