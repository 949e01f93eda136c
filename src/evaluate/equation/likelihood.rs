//! Logistic regression against a reference class: by maximum likelihood, or with Firth's penalty where the
//! likelihood has no maximum (Firth 1993; Bull, Mak and Greenwood 2002).

use std::ops::Range;

use super::design::Design;
use super::solution::Solution;
use crate::cca::vectors::add_scaled;
use crate::linear::Inverse;
use crate::linear::lbfgs::{Evaluation, Stopping, minimise};
use crate::model::Estimator;
use crate::summaries::dot;
use crate::task::Head;

const MOST_NEWTON_STEPS: usize = 60;
const MOST_HALVINGS: i32 = 20;
/// Twice the log-likelihood that is left to gain, at which a fit ends.
const TOLERANCE: f64 = 1e-8;
const FIRTH_TOLERANCE: f64 = 1e-11;
/// Near a maximum the steps vanish. Under separation they gain nothing, yet move some row's log-odds by about 1.
const SEPARATING_MOVE: f64 = 0.1;
/// The steps of L-BFGS after each fresh measure of the information, which changes fast at first.
const FIRTH_ROUNDS: [usize; 8] = [3, 6, 12, 12, 12, 12, 24, 24];

/// Weights are `[outputs, width]`: each output is the log-odds of one class.
pub(super) struct Likelihood<'a> {
    design: &'a Design<'a>,
    /// For each place, the output of its class; `None` for the reference class.
    labels: Vec<Option<usize>>,
    outputs: usize,
    /// Each pair of outputs once, and each output with itself.
    pairs: Vec<[usize; 2]>,
}

/// What some weights make of a chunk of rows.
struct Fitted {
    loss: f64,
    /// Both are `[rows, outputs]`.
    probabilities: Vec<f64>,
    residuals: Vec<f64>,
}

impl<'a> Likelihood<'a> {
    pub fn new(design: &'a Design<'a>, labels: Vec<Option<usize>>, outputs: usize) -> Self {
        let pairs = (0..outputs).flat_map(|a| (a..outputs).map(move |b| [a, b])).collect();
        Self { design, labels, outputs, pairs }
    }

    /// `None` if neither fit converges.
    pub fn solve(&self) -> Option<Solution> {
        let (estimator, weights) = match self.maximum() {
            Some(weights) => (Estimator::Logistic, weights),
            None => (Estimator::Firth, self.firth()?),
        };
        let residuals =
            |places: Range<usize>| self.fitted(places.clone(), &self.design.matrix(places), &weights).residuals;
        Some(Solution {
            estimator,
            head: Head::Softmax,
            inverse_information: self.inverse_information(&weights),
            dispersion: 1.0,
            freedom: f64::INFINITY,
            residuals: self.design.chunks().into_iter().flat_map(residuals).collect(),
            weights,
        })
    }

    fn size(&self) -> usize {
        self.outputs * self.design.width()
    }

    /// `[rows, outputs]`.
    fn log_odds(&self, matrix: &[f64], weights: &[f64]) -> Vec<f64> {
        let width = self.design.width();
        matrix.chunks(width).flat_map(|row| weights.chunks(width).map(move |output| dot(row, output))).collect()
    }

    fn fitted(&self, places: Range<usize>, matrix: &[f64], weights: &[f64]) -> Fitted {
        let mut loss = 0.0;
        let mut probabilities = self.log_odds(matrix, weights);
        let mut residuals = Vec::with_capacity(probabilities.len());
        for (row, &label) in probabilities.chunks_mut(self.outputs).zip(&self.labels[places]) {
            let largest = row.iter().copied().fold(0.0, f64::max);
            loss += largest - label.map_or(0.0, |output| row[output]);
            row.iter_mut().for_each(|value| *value = (*value - largest).exp());
            let total = (-largest).exp() + row.iter().sum::<f64>();
            loss += total.ln();
            row.iter_mut().for_each(|value| *value /= total);
            residuals.extend(row.iter().enumerate().map(|(output, share)| f64::from(label == Some(output)) - share));
        }
        Fitted { loss, probabilities, residuals }
    }

    /// Minus the log-likelihood, and its gradient. `adjust` may add to each chunk's residuals.
    fn evaluate(&self, weights: &[f64], adjust: &(dyn Fn(&[f64], &mut Fitted) + Sync)) -> Evaluation {
        let width = self.design.width();
        let mut gradient = self.design.sum(|places, matrix| {
            let mut fitted = self.fitted(places, matrix, weights);
            adjust(matrix, &mut fitted);
            let mut sums = vec![0.0; self.size()];
            for (row, residuals) in matrix.chunks(width).zip(fitted.residuals.chunks(self.outputs)) {
                sums.chunks_mut(width).zip(residuals).for_each(|(sums, residual)| add_scaled(sums, -residual, row));
            }
            sums.push(fitted.loss);
            sums
        });
        Evaluation { loss: gradient.pop().expect("the loss was put last"), gradient }
    }

    fn inverse_information(&self, weights: &[f64]) -> Inverse {
        let width = self.design.width();
        // `[width, pairs, width]`.
        let blocks = self.design.sum(|places, matrix| {
            let probabilities = self.fitted(places.clone(), matrix, weights).probabilities;
            let mut weighted = Vec::with_capacity(matrix.len() * self.pairs.len());
            for (row, shares) in matrix.chunks(width).zip(probabilities.chunks(self.outputs)) {
                for &[a, b] in &self.pairs {
                    let covariance = shares[a] * (f64::from(a == b) - shares[b]);
                    weighted.extend(row.iter().map(|value| value * covariance));
                }
            }
            self.design.cross(matrix, weighted, places.len())
        });
        let size = self.size();
        let mut information = vec![0.0; size * size];
        for ([i, j], value) in self.block_cells().zip(blocks) {
            information[i * size + j] = value;
            information[j * size + i] = value;
        }
        Inverse::of(&information, size)
    }

    /// Where each value of `[width, pairs, width]` lies in a symmetric matrix over all weights.
    fn block_cells(&self) -> impl Iterator<Item = [usize; 2]> {
        let width = self.design.width();
        let of_row = move |i: usize| {
            self.pairs.iter().flat_map(move |&[a, b]| (0..width).map(move |j| [a * width + i, b * width + j]))
        };
        (0..width).flat_map(of_row)
    }

    /// By Newton's method. `None` under separation.
    fn maximum(&self) -> Option<Vec<f64>> {
        let evaluate = |weights: &[f64]| self.evaluate(weights, &|_, _| {});
        let mut weights = vec![0.0; self.size()];
        let mut current = evaluate(&weights);
        for _ in 0..MOST_NEWTON_STEPS {
            let uphill = self.inverse_information(&weights).times(&current.gradient);
            let moved = |length: f64| {
                let mut trial = weights.clone();
                add_scaled(&mut trial, -length, &uphill);
                trial
            };
            if dot(&uphill, &current.gradient) < TOLERANCE {
                let is_still = |places: Range<usize>| {
                    self.log_odds(&self.design.matrix(places), &uphill).iter().all(|by| by.abs() < SEPARATING_MOVE)
                };
                return self.design.chunks().into_iter().all(is_still).then(|| moved(1.0));
            }
            // The loss of many rows is rounded by more than the last steps gain.
            let allowed = current.loss * (1.0 + 1e-12);
            let trials = (0..MOST_HALVINGS).map(|halvings| moved(0.5_f64.powi(halvings)));
            let (there, next) =
                trials.map(|trial| (evaluate(&trial), trial)).find(|(there, _)| there.loss <= allowed)?;
            current = there;
            weights = next;
        }
        None
    }

    fn firth(&self) -> Option<Vec<f64>> {
        let mut weights = vec![0.0; self.size()];
        let has_converged = FIRTH_ROUNDS.into_iter().any(|most_iterations| {
            let inverse = self.inverse_information(&weights);
            let stopping = Stopping { tolerance: FIRTH_TOLERANCE, most_iterations };
            minimise(|at| self.penalised(at), &mut weights, |vector| inverse.times(vector), stopping)
        });
        has_converged.then_some(weights)
    }

    /// The loss less half the log-determinant of the information.
    fn penalised(&self, weights: &[f64]) -> Evaluation {
        let width = self.design.width();
        let outputs = self.outputs;
        let inverse = self.inverse_information(weights);
        let blocks: Vec<f64> = self.block_cells().map(|[i, j]| inverse.values[i * self.size() + j]).collect();
        let adjust = |matrix: &[f64], fitted: &mut Fitted| {
            let halves = self.design.product(matrix, &blocks);
            let rows = matrix.chunks(width).zip(halves.chunks(width * self.pairs.len()));
            let fits = fitted.probabilities.chunks(outputs).zip(fitted.residuals.chunks_mut(outputs));
            let mut pulls = vec![0.0; outputs];
            for ((row, halves), (shares, residuals)) in rows.zip(fits) {
                // With V the covariance of the row's log-odds and p its shares, the pulls are diag(V) − 2 V p.
                pulls.fill(0.0);
                for (&[a, b], half) in self.pairs.iter().zip(halves.chunks(width)) {
                    let covariance = dot(half, row);
                    pulls[a] -= 2.0 * covariance * shares[b];
                    pulls[b] += covariance * if a == b { 1.0 } else { -2.0 * shares[a] };
                }
                let usual = dot(&pulls, shares);
                for ((residual, share), pull) in residuals.iter_mut().zip(shares).zip(&pulls) {
                    *residual += 0.5 * share * (pull - usual);
                }
            }
        };
        let Evaluation { loss, gradient } = self.evaluate(weights, &adjust);
        Evaluation { loss: loss - 0.5 * inverse.log_determinant, gradient }
    }
}
