//! The pieces that the additive model is linear in, and the quadratic penalties on their weights.

use std::f64::consts::PI;
use std::ops::Range;

use super::screening::most_telling;
use crate::cca::Sample;
use crate::dataset::{Dataset, Encoded, Scaling};
use crate::linear::covariance::Entry;
use crate::linear::loss::{BIAS_PENALTY, Loss};
use crate::model::{Basis, Member, Network, Piece, RampCounts, expand};
use crate::task::Head;

/// A curve has as many ramps as the cube root of the rows, within these limits.
const FEWEST_RAMPS: usize = 4;
const MOST_RAMPS: usize = 32;
/// Budgets for the ramps of all the curves, since tuning takes time as the cube of their number.
const RAMP_BUDGET: usize = 320;
const WEIGHT_BUDGET: usize = 1 << 16;
const ROWS_PER_RAMP: usize = 2;
/// Each further curve in a wide table is more likely to have been chosen for its noise.
const MOST_SCREENED_CURVES: usize = 16;
/// Beside its ramps, a curve may have two tails and a step.
const EXTRA_PIECES: usize = 3;
/// In a wider table, only the inputs that have curves are coupled.
const MOST_COUPLED_INPUTS: usize = 256;
/// A curve may step at its least value if this share of the rows has it, as often happens at zero.
const COMMON_SHARE: f64 = 0.1;
/// The step rises over the first of this many quantiles of the other values.
const STEP_QUANTILES: usize = 64;
/// A gap between knots counts as at least this share of the mean gap, so that crowded knots do not lock a curve.
const NARROWEST_GAP: f64 = 0.02;
/// Tuning starts from a supple curve, since one that starts stiff is slow to loosen.
const FIRST_CURVE_PENALTY: f64 = 30.0;
const FIRST_RIDGE: f64 = 1.0;

/// The room that a table's model has.
pub(super) struct Layout {
    /// For each input.
    ramps: Vec<usize>,
}

impl Layout {
    /// Where the budget cannot give every number a curve, `rows` choose those that get one.
    pub fn new(dataset: &Dataset, rows: &[u32]) -> Self {
        let most = ((dataset.own_rows as f64).cbrt().round() as usize).clamp(FEWEST_RAMPS, MOST_RAMPS);
        let budget = RAMP_BUDGET.min(WEIGHT_BUDGET / dataset.targets.outputs()).min(dataset.own_rows / ROWS_PER_RAMP);
        let RampCounts(mut ramps) = RampCounts::new(&dataset.inputs, &dataset.all_own_rows(), most, budget);
        if ramps.iter().all(|&count| count == 0) {
            let curves = (budget / most).min(MOST_SCREENED_CURVES);
            most_telling(dataset, rows, curves).into_iter().for_each(|input| ramps[input] = most);
        }
        Self { ramps }
    }

    pub fn curves(&self) -> usize {
        self.ramps.iter().filter(|&&ramps| ramps > 0).count()
    }

    pub fn pieces(&self) -> usize {
        self.ramps.len() + self.ramps.iter().sum::<usize>() + EXTRA_PIECES * self.curves()
    }

    pub fn couples_all(&self) -> bool {
        self.ramps.len() <= MOST_COUPLED_INPUTS
    }

    fn uncoupled(&self) -> usize {
        if self.couples_all() { 0 } else { self.ramps.len() - self.curves() }
    }

    pub fn most_coupled(&self) -> usize {
        1 + self.pieces() - self.uncoupled()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// On the changes of slope of one curve.
    Curve,
    /// On one tail or step.
    Extra,
    /// On all the linear terms and level effects.
    Ridge,
    /// Not tuned.
    Fixed,
}

/// `strength / 2 × w'Sw` for each output's weights `w`, beside the summed loss. `S` is positive definite on `pieces`.
pub(super) struct Penalty {
    pub kind: Kind,
    pub pieces: Range<usize>,
    /// Of `S`. Those at one place add up.
    pub entries: Vec<Entry>,
    pub first_strength: f64,
}

impl Penalty {
    /// `w'Sw`.
    pub fn roughness(&self, weights: &[f64]) -> f64 {
        self.entries.iter().map(|entry| weights[entry.row] * entry.value * weights[entry.column]).sum()
    }
}

pub(super) struct Terms {
    /// A constant 1, the pieces of each curve, the linear terms of the curves, and then the other linear terms.
    pub pieces: Vec<Piece>,
    /// Each piece is under one.
    pub penalties: Vec<Penalty>,
    /// The curvature is worked out between each two of this many first pieces, and only for itself in each other.
    pub coupled: usize,
}

impl Terms {
    /// `fixed_ridges` has a penalty for each input's linear term, if those are not to be tuned.
    pub fn new(sample: Sample, basis: &Basis, layout: &Layout, fixed_ridges: Option<&[f64]>) -> Self {
        let mut terms = Self { pieces: Vec::new(), penalties: Vec::new(), coupled: 0 };
        terms.add_ridged(&[Piece { low: 1.0, high: 1.0, ..Piece::identity(0) }], Kind::Fixed, BIAS_PENALTY);
        for (column, span) in sample.dataset.inputs.spans() {
            if let Encoded::Numbers { values, .. } = column {
                let ramps = layout.ramps[span.start];
                terms.add_number(basis, span.start, ramps, ramps > 0 && is_least_common(values, sample.rows));
            }
        }
        let mut linear = basis.linear.clone();
        linear.sort_by_key(|piece| layout.ramps[piece.source as usize] == 0);
        match fixed_ridges {
            Some(ridges) => {
                for piece in linear {
                    terms.add_ridged(&[piece], Kind::Fixed, ridges[piece.source as usize]);
                }
            }
            None => terms.add_ridged(&linear, Kind::Ridge, FIRST_RIDGE),
        }
        terms.coupled = terms.pieces.len() - layout.uncoupled();
        terms
    }

    /// The pieces pass through f32, as in prediction.
    pub fn loss<'a>(&'a self, sample: Sample<'a>, scaling: &'a Scaling, head: Head) -> Loss<'a> {
        let inputs = &sample.dataset.inputs;
        let values = |rows: &[u32]| {
            expand(&self.pieces, &inputs.scaled(rows, scaling), inputs.width()).into_iter().map(f64::from).collect()
        };
        Loss::new(sample, self.pieces.len(), Box::new(values), head)
    }

    /// The curve lies within the fences. Each tail beyond has a slope and a penalty of its own, so that it can carry
    /// a straight line on, or give a wild value its own effect, without bending the curve.
    fn add_number(&mut self, basis: &Basis, input: usize, ramps: usize, has_step: bool) {
        let mut knots = basis.knots(input, ramps);
        let [least, _, .., greatest] = knots[..] else { return };
        let Piece { low, high, .. } = basis.linear[input];
        knots.iter_mut().for_each(|knot| *knot = knot.clamp(low, high));
        knots.dedup();
        if knots.len() > 2 {
            self.add_curve(input, &knots);
        }
        let mut add_extra =
            |start: f32, end: f32| self.add_ridged(&[Piece::ramp(input, start, end, 1.0)], Kind::Extra, FIRST_RIDGE);
        if least < low {
            add_extra(least, low);
        }
        if greatest > high {
            add_extra(high, greatest);
        }
        if has_step {
            add_extra(least, basis.knots(input, STEP_QUANTILES)[1]);
        }
    }

    /// A ramp's slope is its weight over its gap. The slopes themselves bear about as much penalty as the gentlest
    /// bend, which leaves the straight line to the linear term.
    fn add_curve(&mut self, input: usize, knots: &[f32]) {
        let first = self.pieces.len();
        let count = knots.len() - 1;
        self.pieces.extend(knots.array_windows().map(|&[low, high]| Piece::ramp(input, low, high, 1.0)));
        let mean_gap = f64::from(knots[count] - knots[0]) / count as f64;
        let gap = |ramp: usize| (f64::from(knots[ramp + 1] - knots[ramp]) / mean_gap).max(NARROWEST_GAP);
        let entry = |row: usize, column: usize, on_slopes: f64| Entry {
            row: first + row,
            column: first + column,
            value: on_slopes / (gap(row) * gap(column)),
        };
        let gentlest_bend = (PI / count as f64).powi(2);
        let mut entries: Vec<Entry> = (0..count).map(|ramp| entry(ramp, ramp, gentlest_bend)).collect();
        for right in 1..count {
            let left = right - 1;
            entries.extend([entry(left, left, 1.0), entry(right, right, 1.0)]);
            entries.extend([entry(left, right, -1.0), entry(right, left, -1.0)]);
        }
        let pieces = first..first + count;
        self.penalties.push(Penalty { kind: Kind::Curve, pieces, entries, first_strength: FIRST_CURVE_PENALTY });
    }

    fn add_ridged(&mut self, added: &[Piece], kind: Kind, first_strength: f64) {
        let pieces = self.pieces.len()..self.pieces.len() + added.len();
        let entries = pieces.clone().map(|piece| Entry { row: piece, column: piece, value: 1.0 }).collect();
        self.pieces.extend_from_slice(added);
        self.penalties.push(Penalty { kind, pieces, entries, first_strength });
    }

    /// The entries of the sum of the penalties, each at its strength.
    pub fn entries(&self, strengths: &[f64]) -> impl Iterator<Item = Entry> {
        self.penalties.iter().zip(strengths).flat_map(|(penalty, &strength)| {
            penalty.entries.iter().map(move |entry| Entry { value: strength * entry.value, ..*entry })
        })
    }

    /// The model of `weights` `[outputs, pieces]`, padded with dead pieces to have `count`.
    pub fn member(&self, weights: &[f64], count: usize) -> Member {
        let width = self.pieces.len();
        let outputs = weights.len() / width;
        let mut by_piece: Vec<f64> =
            (0..width).flat_map(|piece| weights[piece..].iter().step_by(width).copied()).collect();
        by_piece.resize((1 + count) * outputs, 0.0);
        let (biases, slopes) = by_piece.split_at(outputs);
        let mut pieces = self.pieces[1..].to_vec();
        pieces.resize(count, Piece::ramp(0, 0.0, 0.0, 1.0));
        Member::new(pieces, Network::linear(count, slopes, biases))
    }
}

fn is_least_common(values: &[f64], rows: &[u32]) -> bool {
    let values = rows.iter().map(|&row| values[row as usize]);
    let least = values.clone().fold(f64::INFINITY, f64::min);
    values.filter(|&value| value == least).count() as f64 > COMMON_SHARE * rows.len() as f64
}
