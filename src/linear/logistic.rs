//! Multinomial logistic regression with an L2 penalty, trained to convergence in f64 by L-BFGS.

use std::borrow::Cow;

use rayon::prelude::*;

use super::lbfgs::{self, Evaluation};
use super::{LinearFit, UNTESTED_PENALTY, choose_penalty};
use crate::cca::Sample;
use crate::cca::vectors::add_scaled;
use crate::dataset::dealing::SetAside;
use crate::dataset::{Inputs, Scaling};
use crate::model::{Network, Pipeline};
use crate::random::Key;
use crate::summaries::dot;
use crate::task::{Classes, Head};

/// Strongest first, so that each fit can start from the last. The penalty is `λ/2 |W|²` beside the summed loss.
const PENALTIES: [f64; 11] = [1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01];
/// A weaker penalty must lower the summed held-out loss by this much. Where classes are separable, each weaker one
/// gains a sliver, and the weakest predicts badly.
const EVIDENCE: f64 = 2.0;
/// The search ends at a penalty that is no better than the best, and more than this many times weaker.
const PATIENCE: f64 = 5.0;
/// Keeps the bias of a class with no rows finite.
const BIAS_PENALTY: f64 = 1e-4;
/// The loss per row that may be left to gain, in the final fit and in the search.
const FINAL_TOLERANCE: f64 = 1e-10;
const SEARCH_TOLERANCE: f64 = 1e-6;
/// A typical `p (1 − p)`, summed over the classes.
const CURVATURE_PER_ROW: f64 = 0.2;
/// Scaled rows are kept between iterations up to this many cells, and scaled afresh beyond.
const CACHED_CELLS: usize = 1 << 23;
const CHUNK_ROWS: usize = 1024;
const CHUNKS_AT_ONCE: usize = 64;
const FEWEST_CHUNKS_PER_THREAD: usize = 4;

/// The penalty is chosen by cross-validation within the sample.
pub(crate) fn logistic(sample: Sample, classes: &Classes, key: Key) -> LinearFit {
    let design = Design::new(sample, classes);
    let penalty = choose_penalty(sample, key, |splits| design.search(splits));
    design.fit(sample.rows, penalty)
}

/// What every fit on one sample shares. Weights are `[classes, inputs + 1]`, with each class's bias last.
pub(super) struct Design<'a> {
    inputs: &'a Inputs,
    classes: &'a Classes,
    scaling: Scaling,
    /// Of each scaled input, and then 1 for the bias.
    variances: Vec<f64>,
}

impl<'a> Design<'a> {
    pub fn new(sample: Sample<'a>, classes: &'a Classes) -> Self {
        let inputs = &sample.dataset.inputs;
        let scaling = sample.standard.with_unit_indicators(inputs);
        let scales = scaling.scale.iter().zip(&sample.standard.scale);
        let variances = scales.map(|(used, standard)| if *standard == 0.0 { 1.0 } else { (used / standard).powi(2) });
        let variances = variances.chain([1.0]).collect();
        Self { inputs, classes, scaling, variances }
    }

    fn width(&self) -> usize {
        self.scaling.scale.len()
    }

    fn zero_weights(&self) -> Vec<f64> {
        vec![0.0; self.classes.count * (self.width() + 1)]
    }

    fn penalty_at(&self, index: usize, penalty: f64) -> f64 {
        if (index + 1).is_multiple_of(self.width() + 1) { BIAS_PENALTY } else { penalty }
    }

    pub fn fit(&self, rows: &[u32], penalty: f64) -> LinearFit {
        let width = self.width();
        let mut by_class = self.zero_weights();
        let converged = Objective::new(self, rows).minimise(&mut by_class, penalty, FINAL_TOLERANCE);
        let by_input: Vec<f64> =
            (0..=width).flat_map(|input| by_class[input..].iter().step_by(width + 1).copied()).collect();
        let (weights, biases) = by_input.split_at(width * self.classes.count);
        let pipeline = Pipeline::new(self.scaling.clone(), Network::linear(width, weights, biases), Head::Softmax);
        LinearFit { pipeline, penalty, converged }
    }

    /// Weakens the penalty for as long as the held-out loss may still fall.
    fn search(&self, splits: &[SetAside]) -> f64 {
        let mut folds: Vec<Fold> = splits.iter().map(|split| Fold::new(self, split)).collect();
        let mut best_loss = f64::INFINITY;
        let mut best_penalty = UNTESTED_PENALTY;
        for penalty in PENALTIES {
            let loss: f64 = folds.iter_mut().map(|fold| fold.held_out_loss(penalty)).sum();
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

/// One split of the search, with its weights at the latest penalty.
struct Fold<'a> {
    training: Objective<'a>,
    held_out: Objective<'a>,
    weights: Vec<f64>,
}

impl<'a> Fold<'a> {
    fn new(design: &'a Design<'a>, split: &'a SetAside) -> Self {
        let training = Objective::new(design, &split.kept);
        let held_out = Objective::new(design, &split.aside);
        Self { training, held_out, weights: design.zero_weights() }
    }

    fn held_out_loss(&mut self, penalty: f64) -> f64 {
        self.training.minimise(&mut self.weights, penalty, SEARCH_TOLERANCE);
        self.held_out.evaluate(&self.weights, 0.0).loss
    }
}

/// The summed cross-entropy of some rows.
struct Objective<'a> {
    design: &'a Design<'a>,
    rows: &'a [u32],
    /// The scaled rows, `[rows, inputs]`.
    cached: Option<Vec<f64>>,
}

impl<'a> Objective<'a> {
    fn new(design: &'a Design<'a>, rows: &'a [u32]) -> Self {
        let cached = (rows.len() * design.width() <= CACHED_CELLS).then(|| design.inputs.scaled(rows, &design.scaling));
        Self { design, rows, cached }
    }

    /// `tolerance` is for each row. Says whether it was reached.
    fn minimise(&self, weights: &mut Vec<f64>, penalty: f64, tolerance: f64) -> bool {
        let Design { classes, variances, .. } = self.design;
        let rows = self.rows.len() as f64;
        let curvature = |index: usize| {
            let of_loss = variances[index % variances.len()] * rows * CURVATURE_PER_ROW / classes.count as f64;
            of_loss + self.design.penalty_at(index, penalty)
        };
        let curvatures: Vec<f64> = (0..weights.len()).map(curvature).collect();
        lbfgs::minimise(|weights| self.evaluate(weights, penalty), weights, &curvatures, tolerance * rows)
    }

    /// Chunks are summed in order, so the number of threads changes nothing.
    fn evaluate(&self, weights: &[f64], penalty: f64) -> Evaluation {
        let mut gradient: Vec<f64> =
            weights.iter().enumerate().map(|(index, weight)| self.design.penalty_at(index, penalty) * weight).collect();
        let mut loss = if penalty > 0.0 { 0.5 * dot(&gradient, weights) } else { 0.0 };
        let starts: Vec<usize> = (0..self.rows.len()).step_by(CHUNK_ROWS).collect();
        for batch in starts.chunks(CHUNKS_AT_ONCE) {
            let batch = batch.par_iter().with_min_len(FEWEST_CHUNKS_PER_THREAD);
            for chunk in batch.map(|&start| self.evaluate_chunk(start, weights)).collect::<Vec<_>>() {
                loss += chunk.loss;
                add_scaled(&mut gradient, 1.0, &chunk.gradient);
            }
        }
        Evaluation { loss, gradient }
    }

    fn evaluate_chunk(&self, start: usize, weights: &[f64]) -> Evaluation {
        let Design { inputs, classes, scaling, .. } = self.design;
        let width = self.design.width();
        let rows = &self.rows[start..self.rows.len().min(start + CHUNK_ROWS)];
        let scaled: Cow<[f64]> = match &self.cached {
            Some(all) => Cow::Borrowed(&all[start * width..][..rows.len() * width]),
            None => Cow::Owned(inputs.scaled::<f64>(rows, scaling)),
        };
        let mut loss = 0.0;
        let mut gradient = vec![0.0; weights.len()];
        let mut odds = vec![0.0_f64; classes.count];
        for (values, &row) in scaled.chunks(width).zip(rows) {
            let label = classes.labels[row as usize] as usize;
            for (logit, class) in odds.iter_mut().zip(weights.chunks(width + 1)) {
                *logit = dot(&class[..width], values) + class[width];
            }
            let largest = odds.iter().copied().fold(f64::MIN, f64::max);
            loss += largest - odds[label];
            odds.iter_mut().for_each(|logit| *logit = (*logit - largest).exp());
            let total: f64 = odds.iter().sum();
            loss += total.ln();
            for (class, gradient) in gradient.chunks_mut(width + 1).enumerate() {
                let error = odds[class] / total - f64::from(class == label);
                add_scaled(&mut gradient[..width], error, values);
                gradient[width] += error;
            }
        }
        Evaluation { loss, gradient }
    }
}
