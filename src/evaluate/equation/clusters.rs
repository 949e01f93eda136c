//! Errors that allow for related rows: the sandwich of Liang and Zeger (1986), with Stata's small-sample factor.

use super::design::Design;
use super::solution::{Solution, Uncertainty};
use crate::cca::vectors::add_scaled;
use crate::evaluate::FEWEST_UNITS;
use crate::summaries::dot;

/// Terms that differ only between units fit the units' luck, and hide it. This many units for each keep that small.
const UNITS_PER_TERM: f64 = 3.0;
/// The same happens to a term that varies in few of the units: under half of them, and under this many.
const AMPLE_UNITS_OF_TERM: f64 = 10.0;
/// A level that only one unit has cannot be told from that unit's luck at all.
const FEWEST_UNITS_OF_TERM: f64 = 2.0;
const UNITS_AT_ONCE: usize = 1024;

pub(super) struct Clusters {
    units: f64,
    /// For each column of the design, Kish's effective number of the units that its variance is spread over.
    units_of_term: Vec<f64>,
    /// The sum over units of their scores' outer products, times the small-sample factor.
    scatter: Vec<f64>,
}

/// Sums over one unit's rows.
#[derive(Clone)]
struct UnitSums {
    values: Vec<f64>,
    squares: Vec<f64>,
    /// `[outputs, width]`.
    scores: Vec<f64>,
}

fn for_each_unit(design: &Design, solution: &Solution, mut visit: impl FnMut(UnitSums)) {
    let width = design.width();
    let outputs = solution.weights.len() / width;
    let unit_at = |place: usize| design.rows.get(place).map(|&row| design.dataset.units.of(row));
    let empty = UnitSums { values: vec![0.0; width], squares: vec![0.0; width], scores: vec![0.0; outputs * width] };
    let mut sums = empty.clone();
    for places in design.chunks() {
        for (row, place) in design.matrix(places.clone()).chunks(width).zip(places) {
            add_scaled(&mut sums.values, 1.0, row);
            sums.squares.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value);
            for (scores, &residual) in sums.scores.chunks_mut(width).zip(&solution.residuals[place * outputs..]) {
                add_scaled(scores, residual, row);
            }
            if unit_at(place + 1) != unit_at(place) {
                visit(std::mem::replace(&mut sums, empty.clone()));
            }
        }
    }
}

impl Clusters {
    /// `None` if there are too few units for any error to be trusted.
    pub fn new(design: &Design, solution: &Solution) -> Option<Self> {
        let size = solution.weights.len();
        let rows = design.rows.len() as f64;
        let mut units = 0;
        // The sum over columns of the share of their variance that lies between units.
        let mut terms_between_units = 0.0;
        let mut squares = vec![0.0; design.width()];
        let mut squared_squares = vec![0.0; design.width()];
        let mut scatter = vec![0.0; size * size];
        let mut waiting: Vec<f64> = Vec::new();
        let mut rows_seen = 0.0;
        for_each_unit(design, solution, |unit| {
            // The first column is of ones.
            let own_rows = unit.values[0];
            units += 1;
            rows_seen += own_rows;
            terms_between_units += dot(&unit.values, &unit.values) / (own_rows * rows);
            add_scaled(&mut squares, 1.0, &unit.squares);
            squared_squares.iter_mut().zip(&unit.squares).for_each(|(sum, value)| *sum += value * value);
            waiting.extend(unit.scores);
            if waiting.len() == UNITS_AT_ONCE * size || rows_seen == rows {
                add_scaled(&mut scatter, 1.0, &design.cross(&waiting, waiting.clone(), waiting.len() / size));
                waiting.clear();
            }
        });
        let count = units as f64;
        if units < FEWEST_UNITS || count < UNITS_PER_TERM * terms_between_units {
            return None;
        }
        let factor = count / (count - 1.0) * (rows - 1.0) / (rows - size as f64);
        scatter.iter_mut().for_each(|value| *value *= factor);
        let units_of_term = squares.iter().zip(&squared_squares).map(|(sum, of_squares)| sum * sum / of_squares);
        Some(Self { units: count, units_of_term: units_of_term.collect(), scatter })
    }

    fn is_concentrated(&self, column: usize) -> bool {
        self.units_of_term[column] < AMPLE_UNITS_OF_TERM.min(self.units / 2.0)
    }

    pub fn has_concentrated_term(&self) -> bool {
        (0..self.units_of_term.len()).any(|column| self.is_concentrated(column))
    }

    /// Of a contrast of the weights that is about one column, given its product with the inverse of the information.
    pub fn uncertainty(&self, solved: &[f64], column: usize) -> Option<Uncertainty> {
        let rows = self.scatter.chunks(solved.len()).zip(solved);
        let variance: f64 = rows.map(|(row, factor)| factor * dot(row, solved)).sum();
        if !self.is_concentrated(column) {
            return Some(Uncertainty { variance, freedom: self.units - 1.0 });
        }
        // As if only those units had been seen.
        let units = Some(self.units_of_term[column]).filter(|&units| units >= FEWEST_UNITS_OF_TERM)?;
        Some(Uncertainty { variance: variance * units / (units - 1.0), freedom: units - 1.0 })
    }
}
