//! Multinomial logistic regression with an L2 penalty, trained to convergence in f64 by L-BFGS.

use super::coordinates::Coordinates;
use super::covariance::{Covariance, Entry};
use super::lbfgs::{self, Stopping};
use super::loss::{BIAS_PENALTY, Loss};
use super::{LinearFit, UNTESTED_PENALTY, choose_penalty};
use crate::cca::Sample;
use crate::cca::vectors::add_scaled;
use crate::dataset::dealing::SetAside;
use crate::model::{Network, Pipeline};
use crate::random::Key;
use crate::summaries::dot;
use crate::task::Head;

/// Strongest first, so that each fit can start from the last. The penalty is `λ/2 |W|²` beside the summed loss.
const PENALTIES: [f64; 11] = [1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01];
/// A weaker penalty must lower the summed held-out loss by this much. Where classes are separable, each weaker one
/// gains a sliver, and the weakest predicts badly.
const EVIDENCE: f64 = 2.0;
/// The search ends at a penalty that is no better than the best, and more than this many times weaker.
const PATIENCE: f64 = 5.0;
/// Their tolerances are the loss that may be left to gain for each row.
const FIRST_STEPS: Stopping = Stopping { tolerance: 1e-4, most_iterations: 6 };
const SEARCHING: Stopping = Stopping { tolerance: 1e-6, most_iterations: 5000 };
const FULLY: Stopping = Stopping { tolerance: 1e-10, most_iterations: 5000 };
/// With more coordinates, the full curvature costs more than the steps that it saves.
const MOST_COUPLED: usize = 400;

/// For a target of classes. The penalty is chosen by cross-validation within the sample.
pub(crate) fn logistic(sample: Sample, key: Key) -> LinearFit {
    let design = Design::new(sample);
    let penalty = choose_penalty(sample, key, |splits| design.search(splits));
    design.fit(penalty)
}

/// What every fit on one sample shares.
pub(super) struct Design<'a> {
    sample: Sample<'a>,
    coordinates: Coordinates<'a>,
}

impl<'a> Design<'a> {
    pub fn new(sample: Sample<'a>) -> Self {
        Self { sample, coordinates: Coordinates::new(sample) }
    }

    fn loss<'s>(&'s self, rows: &'s [u32]) -> Loss<'s> {
        let values = Box::new(|rows: &[u32]| self.coordinates.values(rows));
        Loss::new(Sample { rows, ..self.sample }, self.coordinates.count(), values, Head::Softmax)
    }

    pub fn fit(&self, penalty: f64) -> LinearFit {
        let mut fit = Fit::new(self.loss(self.sample.rows));
        // The curvature at zero says little about that at the end.
        fit.minimise(penalty, FIRST_STEPS);
        let converged = fit.minimise(penalty, FULLY);
        let biases: Vec<f64> = fit.weights.iter().step_by(fit.loss.width).copied().collect();
        let weights = self.coordinates.input_weights(&fit.weights);
        let network = Network::linear(self.sample.dataset.inputs.width(), &weights, &biases);
        let pipeline = Pipeline::new(self.coordinates.scaling.clone(), network, Head::Softmax);
        LinearFit { pipeline, penalty, converged }
    }

    /// Weakens the penalty for as long as the held-out loss may still fall.
    fn search(&self, splits: &[SetAside]) -> f64 {
        let mut fits: Vec<Fit> = splits.iter().map(|split| Fit::new(self.loss(&split.kept))).collect();
        let held_out: Vec<Loss> = splits.iter().map(|split| self.loss(&split.aside)).collect();
        let mut best_loss = f64::INFINITY;
        let mut best_penalty = UNTESTED_PENALTY;
        for penalty in PENALTIES {
            let mut loss = 0.0;
            for (fit, held_out) in fits.iter_mut().zip(&held_out) {
                fit.minimise(penalty, SEARCHING);
                loss += held_out.value(&fit.weights);
            }
            // On few rows, all the strong penalties leave the weights near zero, so a tie says nothing of weaker ones.
            let is_on_flat_start = best_penalty == PENALTIES[0] && loss < best_loss + EVIDENCE;
            if loss < best_loss - EVIDENCE {
                best_loss = loss;
                best_penalty = penalty;
            } else if penalty < best_penalty / PATIENCE && !is_on_flat_start {
                break;
            }
        }
        best_penalty
    }
}

/// Some rows, with their weights at the latest penalty.
struct Fit<'a> {
    loss: Loss<'a>,
    /// `[classes, coordinates]`, with each class's bias first.
    weights: Vec<f64>,
}

impl<'a> Fit<'a> {
    fn new(loss: Loss<'a>) -> Self {
        Self { weights: vec![0.0; loss.outputs() * loss.width], loss }
    }

    /// Says whether the weights converged.
    fn minimise(&mut self, penalty: f64, stopping: Stopping) -> bool {
        let Self { loss, weights } = self;
        let mut penalties = vec![penalty; loss.width];
        penalties[0] = BIAS_PENALTY;
        let coupled = if loss.width <= MOST_COUPLED { loss.width } else { 1 };
        let diagonal = penalties.iter().enumerate().map(|(row, &value)| Entry { row, column: row, value });
        let covariance = Covariance::new(&loss.curvature(weights, coupled), diagonal);
        let penalised = |weights: &[f64]| {
            let mut evaluation = loss.evaluate(weights);
            let pulls = weights.iter().zip(penalties.iter().cycle()).map(|(weight, penalty)| weight * penalty);
            let pulls: Vec<f64> = pulls.collect();
            evaluation.loss += 0.5 * dot(&pulls, weights);
            add_scaled(&mut evaluation.gradient, 1.0, &pulls);
            evaluation
        };
        let stopping = Stopping { tolerance: stopping.tolerance * loss.sample.rows.len() as f64, ..stopping };
        lbfgs::minimise(penalised, weights, |vector| covariance.times(vector), stopping)
    }
}
