//! The second-order accumulated local effect of two features.

use super::axis::{Axis, Place, heights};
use super::sample::Sample;
use crate::Result;
use crate::summaries::variance;

/// The effect's variance over the rows, summed over the responses.
pub(super) fn strength(sample: &Sample, first: &Axis, second: &Axis) -> Result<f64> {
    let is_placed = |&row: &usize| first.places[row].is_some() && second.places[row].is_some();
    let rows: Vec<usize> = (0..sample.rows()).filter(is_placed).collect();
    if rows.is_empty() {
        return Ok(0.0);
    }
    // What the four corners of a row's cell differ by, beyond a step along each side. It is 0 for any sum of curves.
    let mut twists = vec![0.0; rows.len() * sample.responses()];
    for [down, across] in [[0, 0], [0, 1], [1, 0], [1, 1]] {
        let corner = sample.respond(&rows, |row, inputs| {
            first.move_row(row, down, inputs);
            second.move_row(row, across, inputs);
        })?;
        let sign = if down == across { 1.0 } else { -1.0 };
        twists.iter_mut().zip(corner).for_each(|(twist, response)| *twist += sign * response);
    }
    let grid = Grid::new(first, second, &rows);
    let of_response =
        |response: usize| grid.variance(twists.iter().copied().skip(response).step_by(sample.responses()));
    Ok((0..sample.responses()).map(of_response).sum())
}

/// Rows in the cells that two axes make. The first axis runs down, and the second across.
struct Grid {
    down: Vec<Place>,
    across: Vec<Place>,
    height: usize,
    width: usize,
    /// The rows in each cell, `[height, width]`.
    counts: Vec<usize>,
    /// For each cell, the nearest that has rows.
    nearest: Vec<usize>,
}

impl Grid {
    fn new(first: &Axis, second: &Axis, rows: &[usize]) -> Self {
        let down: Vec<Place> = rows.iter().filter_map(|&row| first.places[row]).collect();
        let across: Vec<Place> = rows.iter().filter_map(|&row| second.places[row]).collect();
        let height = first.cells();
        let width = second.cells();
        let mut counts = vec![0; height * width];
        down.iter().zip(&across).for_each(|(down, across)| counts[down.cell * width + across.cell] += 1);
        let distance =
            |a: usize, b: usize| (a / width).abs_diff(b / width).pow(2) + (a % width).abs_diff(b % width).pow(2);
        let nearest_to = |cell: usize| {
            (0..counts.len())
                .filter(|&other| counts[other] > 0)
                .min_by_key(|&other| distance(cell, other))
                .unwrap_or(cell)
        };
        let nearest = (0..counts.len()).map(nearest_to).collect();
        Self { down, across, height, width, counts, nearest }
    }

    /// The heights at the knots, `[height + 1][width + 1]`, from each row's twist.
    fn accumulate(&self, twists: impl Iterator<Item = f64>) -> Vec<Vec<f64>> {
        let mut means = vec![0.0; self.counts.len()];
        for ((down, across), twist) in self.down.iter().zip(&self.across).zip(twists) {
            let cell = down.cell * self.width + across.cell;
            means[cell] += twist / self.counts[cell] as f64;
        }
        let mut line = vec![0.0; self.width + 1];
        let mut surface = vec![line.clone()];
        for cells in self.nearest.chunks_exact(self.width) {
            let mut total = 0.0;
            for (height, &cell) in line[1..].iter_mut().zip(cells) {
                total += means[cell];
                *height += total;
            }
            surface.push(line.clone());
        }
        surface
    }

    /// Of the accumulated surface over the rows, less its own first-order effects.
    fn variance(&self, twists: impl Iterator<Item = f64>) -> f64 {
        let surface = self.accumulate(twists);
        let places = || self.down.iter().zip(&self.across);
        let rises_down =
            places().map(|(down, across)| across.on(|knot| surface[down.cell + 1][knot] - surface[down.cell][knot]));
        let rises_across =
            places().map(|(down, across)| down.on(|knot| surface[knot][across.cell + 1] - surface[knot][across.cell]));
        let own_down = heights(self.height, &self.down, rises_down);
        let own_across = heights(self.width, &self.across, rises_across);
        let joint = |a: usize, b: usize| surface[a][b] - own_down[a] - own_across[b];
        let at_rows: Vec<f64> = places().map(|(down, across)| down.on(|a| across.on(|b| joint(a, b)))).collect();
        variance(at_rows.iter().copied()).unwrap_or(0.0)
    }
}
