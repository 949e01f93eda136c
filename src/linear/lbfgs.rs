//! Minimising a smooth function by preconditioned L-BFGS with a backtracking line search.

use std::collections::VecDeque;

use crate::cca::vectors::add_scaled;
use crate::summaries::dot;

const MEMORY: usize = 30;
const MOST_HALVINGS: i32 = 40;
/// Armijo's condition: a step must gain this share of what its slope promises.
const SUFFICIENT_DECREASE: f64 = 1e-4;
/// Before the first step the curvature is only a guess, so only a gain this small shows a minimum.
const NO_GAIN: f64 = 1e-20;

/// A function at one point.
pub(crate) struct Evaluation {
    pub loss: f64,
    pub gradient: Vec<f64>,
}

/// When to stop.
#[derive(Clone, Copy)]
pub(crate) struct Stopping {
    /// What a Newton step may still have left to gain.
    pub tolerance: f64,
    pub most_iterations: usize,
}

/// Moves `point` until what a Newton step could still gain is under the tolerance, and says whether it got there.
/// `precondition` multiplies a vector by a guess at the inverse of the Hessian.
pub(crate) fn minimise(
    function: impl Fn(&[f64]) -> Evaluation,
    point: &mut Vec<f64>,
    precondition: impl Fn(&[f64]) -> Vec<f64>,
    stopping: Stopping,
) -> bool {
    let Stopping { tolerance, most_iterations } = stopping;
    let mut inverse_hessian = InverseHessian { precondition, steps: VecDeque::new() };
    let mut current = function(point);
    for _ in 0..most_iterations {
        let uphill = inverse_hessian.times(&current.gradient);
        let gain = dot(&current.gradient, &uphill);
        if gain < tolerance && (!inverse_hessian.steps.is_empty() || gain < NO_GAIN) {
            return true;
        }
        let accepted = (0..MOST_HALVINGS).map(|halvings| 0.5_f64.powi(halvings)).find_map(|length| {
            let mut trial = point.clone();
            add_scaled(&mut trial, -length, &uphill);
            let there = function(&trial);
            (there.loss <= current.loss - SUFFICIENT_DECREASE * length * gain).then_some((trial, there))
        });
        // No step helps only when the loss is at its least to within rounding.
        let Some((next_point, next)) = accepted else { return true };
        inverse_hessian.remember(difference(&next_point, point), difference(&next.gradient, &current.gradient));
        *point = next_point;
        current = next;
    }
    false
}

fn difference(new: &[f64], old: &[f64]) -> Vec<f64> {
    new.iter().zip(old).map(|(new, old)| new - old).collect()
}

struct Step {
    moved: Vec<f64>,
    gradient_change: Vec<f64>,
    /// The dot product of the two, which is positive.
    curvature: f64,
}

/// An estimate from a first guess and the latest steps.
struct InverseHessian<P> {
    precondition: P,
    /// From the oldest.
    steps: VecDeque<Step>,
}

impl<P: Fn(&[f64]) -> Vec<f64>> InverseHessian<P> {
    fn remember(&mut self, moved: Vec<f64>, gradient_change: Vec<f64>) {
        let curvature = dot(&moved, &gradient_change);
        if curvature > 0.0 {
            if self.steps.len() == MEMORY {
                self.steps.pop_front();
            }
            self.steps.push_back(Step { moved, gradient_change, curvature });
        }
    }

    /// Nocedal's two-loop recursion.
    fn times(&self, gradient: &[f64]) -> Vec<f64> {
        let mut rest = gradient.to_vec();
        let mut factors = Vec::new();
        for step in self.steps.iter().rev() {
            let factor = dot(&step.moved, &rest) / step.curvature;
            add_scaled(&mut rest, -factor, &step.gradient_change);
            factors.push(factor);
        }
        let size = self.steps.back().map_or(1.0, |latest| {
            latest.curvature / dot(&latest.gradient_change, &(self.precondition)(&latest.gradient_change))
        });
        let mut product: Vec<f64> = (self.precondition)(&rest).into_iter().map(|value| value * size).collect();
        for (step, factor) in self.steps.iter().zip(factors.into_iter().rev()) {
            let correction = factor - dot(&step.gradient_change, &product) / step.curvature;
            add_scaled(&mut product, correction, &step.moved);
        }
        product
    }
}
