//! Fitting the weights, and tuning each penalty by the marginal likelihood: the Fellner–Schall update (Wood and
//! Fasiolo 2017). A curve that the rows do not ask for stiffens to a straight line, whatever the others do.

use super::terms::{Kind, Penalty, Terms};
use super::units::design_effects;
use crate::cca::vectors::add_scaled;
use crate::linear::covariance::{Covariance, Entry};
use crate::linear::lbfgs::{self, Evaluation, Stopping};
use crate::linear::loss::{Curvature, Loss};
use crate::summaries::dot;

/// Each round fits the weights, and then updates the penalties on the loss's quadratic model, which reads no rows.
const ROUNDS: usize = 3;
const UPDATES_PER_ROUND: usize = 3;
/// Their tolerances are for each row.
const ROUGHLY: Stopping = Stopping { tolerance: 2e-5, most_iterations: 15 };
const FULLY: Stopping = Stopping { tolerance: 1e-6, most_iterations: 500 };
/// A bend's degrees of freedom count this many times (Kim and Gu 2004), so that few straight columns bend by chance.
const CAUTION: f64 = 1.4;
/// One update moves a penalty by at most this factor.
const LARGEST_CHANGE: f64 = 30.0;
const STIFFEST: f64 = 1e8;
/// Separable classes would drive the penalties to nothing. A number with no noise may all but do so.
const WEAKEST_FOR_CLASSES: f64 = 1e-2;
const WEAKEST_FOR_NUMBERS: f64 = 1e-6;
/// Fewer degrees of freedom than this are rounding error.
const LEAST_FREEDOM: f64 = 1e-9;

pub(super) struct Smoother<'a> {
    terms: &'a Terms,
    /// `[outputs, pieces]`.
    pub weights: Vec<f64>,
    pub curvature: Curvature,
    /// For each penalty.
    strengths: Vec<f64>,
}

impl<'a> Smoother<'a> {
    /// Settles the penalties, and leaves the weights near their best.
    pub fn tune(loss: &Loss, terms: &'a Terms) -> Self {
        let weights = vec![0.0; loss.outputs() * terms.pieces.len()];
        let curvature = loss.curvature(&weights, terms.coupled);
        let mut smoother = Self { terms, weights, curvature, strengths: Vec::new() };
        let design_effects = smoother.design_effects(loss);
        let first = |(penalty, effect): (&Penalty, &f64)| match penalty.kind {
            Kind::Fixed => penalty.first_strength,
            _ => penalty.first_strength * effect,
        };
        smoother.strengths = terms.penalties.iter().zip(&design_effects).map(first).collect();
        for _ in 0..ROUNDS {
            smoother.minimise(loss, ROUGHLY);
            if !loss.is_squared_error() {
                smoother.curvature = loss.curvature(&smoother.weights, terms.coupled);
            }
            let here = loss.evaluate(&smoother.weights);
            for _ in 0..UPDATES_PER_ROUND {
                smoother.update_strengths(loss, &here, &design_effects);
            }
        }
        smoother
    }

    /// Says whether the weights converged.
    pub fn finish(&mut self, loss: &Loss) -> bool {
        self.minimise(loss, FULLY)
    }

    pub fn weakest_on_a_curve(&self) -> f64 {
        let penalties = self.terms.penalties.iter().zip(&self.strengths);
        let curves = penalties.filter(|(penalty, _)| penalty.kind == Kind::Curve);
        curves.map(|(_, &strength)| strength).fold(STIFFEST, f64::min)
    }

    /// The rows of one unit are less evidence than as many independent ones. How much less is judged from the errors
    /// of straight lines, since supple curves could learn each unit by heart.
    fn design_effects(&mut self, loss: &Loss) -> Vec<f64> {
        if loss.sample.dataset.units.are_rows() {
            return vec![1.0; self.terms.penalties.len()];
        }
        let straight = |penalty: &Penalty| match penalty.kind {
            Kind::Curve | Kind::Extra => STIFFEST,
            Kind::Ridge | Kind::Fixed => penalty.first_strength,
        };
        self.strengths = self.terms.penalties.iter().map(straight).collect();
        self.minimise(loss, ROUGHLY);
        // The first piece is constant, so the curvature's first row is in proportion to the pieces' sums.
        let sums = &self.curvature.coupled[..self.terms.coupled];
        let means: Vec<f64> = sums.iter().map(|sum| sum / sums[0]).collect();
        design_effects(loss, self.terms, &self.weights, &means)
    }

    fn minimise(&mut self, loss: &Loss, stopping: Stopping) -> bool {
        let covariance = self.covariance();
        let mut weights = self.weights.clone();
        let penalised = |weights: &[f64]| {
            let mut evaluation = loss.evaluate(weights);
            let of_penalties = self.penalty_gradient(weights);
            evaluation.loss += 0.5 * dot(&of_penalties, weights);
            add_scaled(&mut evaluation.gradient, 1.0, &of_penalties);
            evaluation
        };
        let precondition = |vector: &[f64]| covariance.times(vector);
        let stopping = Stopping { tolerance: stopping.tolerance * loss.sample.rows.len() as f64, ..stopping };
        let converged = lbfgs::minimise(penalised, &mut weights, precondition, stopping);
        self.weights = weights;
        converged
    }

    fn covariance(&self) -> Covariance {
        Covariance::new(&self.curvature, self.terms.entries(&self.strengths))
    }

    fn penalty_gradient(&self, weights: &[f64]) -> Vec<f64> {
        let width = self.terms.pieces.len();
        let mut gradient = vec![0.0; weights.len()];
        for (gradient, weights) in gradient.chunks_mut(width).zip(weights.chunks(width)) {
            for Entry { row, column, value } in self.terms.entries(&self.strengths) {
                gradient[row] += value * weights[column];
            }
        }
        gradient
    }

    /// Sets each penalty to the noise, times its degrees of freedom, over its roughness. `here` is the loss at the
    /// present weights.
    fn update_strengths(&mut self, loss: &Loss, here: &Evaluation, design_effects: &[f64]) {
        let terms = self.terms;
        let covariance = self.covariance();
        let mut gradient = self.penalty_gradient(&self.weights);
        add_scaled(&mut gradient, 1.0, &here.gradient);
        // A Newton step gives the weights that the present penalties would lead to.
        let mut weights = self.weights.clone();
        add_scaled(&mut weights, -1.0, &covariance.times(&gradient));

        let freedom = |(penalty, strength): (&Penalty, &f64)| {
            let products = penalty.entries.iter().map(|entry| entry.value * covariance.at(entry.row, entry.column));
            (penalty.pieces.len() as f64 - strength * products.sum::<f64>()).max(LEAST_FREEDOM)
        };
        let freedoms: Vec<f64> = terms.penalties.iter().zip(&self.strengths).map(freedom).collect();
        let spare_rows = (loss.sample.rows.len() as f64 - freedoms.iter().sum::<f64>()).max(1.0);
        let dispersion = if loss.is_squared_error() { 2.0 * here.loss / spare_rows } else { 1.0 };
        let weakest = if loss.is_squared_error() { WEAKEST_FOR_NUMBERS } else { WEAKEST_FOR_CLASSES };

        for (index, (penalty, strength)) in terms.penalties.iter().zip(&mut self.strengths).enumerate() {
            let caution = match penalty.kind {
                Kind::Curve | Kind::Extra => CAUTION,
                Kind::Ridge => 1.0,
                Kind::Fixed => continue,
            };
            let roughness: f64 = weights.chunks(terms.pieces.len()).map(|weights| penalty.roughness(weights)).sum();
            let noise = caution * dispersion * design_effects[index];
            let best = noise * loss.free_outputs() * freedoms[index] / roughness.max(f64::MIN_POSITIVE);
            *strength = best.clamp(*strength / LARGEST_CHANGE, *strength * LARGEST_CHANGE).clamp(weakest, STIFFEST);
        }
    }
}
