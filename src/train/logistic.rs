//! Multinomial logistic regression with an L2 penalty, trained to convergence in f64 by L-BFGS.

use std::collections::VecDeque;

use rayon::prelude::*;

use crate::dataset::{Dataset, Scaling, splits};
use crate::model::{Classifier, Network};
use crate::random::Key;

/// Strongest first, so that each fit can start from the last. The penalty is `λ/2 |W|²` beside the summed loss.
const PENALTIES: [f64; 11] = [1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01];
/// With this many rows for each input the penalty hardly matters, and a weak one is taken without a search.
const AMPLE_ROWS_PER_INPUT: usize = 200;
const AMPLE_PENALTY: f64 = 0.1;
/// A weaker penalty must lower the summed held-out loss by this much. Where classes are separable, each weaker one
/// gains a sliver, and the weakest predicts badly.
const EVIDENCE: f64 = 2.0;
/// Keeps the bias of a class with no rows finite.
const BIAS_PENALTY: f64 = 1e-4;
/// Scaled rows are kept between iterations up to this many cells, and scaled afresh beyond.
const CACHED_CELLS: usize = 1 << 23;
const CHUNK_ROWS: usize = 1024;
const MOST_ITERATIONS: usize = 5000;

/// The loss over some rows. Weights are `[classes, inputs + 1]`, with each class's bias last.
struct Objective<'a> {
    dataset: &'a Dataset,
    rows: &'a [u32],
    scaling: &'a Scaling,
    cached: Option<Vec<f64>>,
    /// A guess at the curvature along each input, from its variance.
    curvatures: Vec<f64>,
}

/// Four sums at a time, which the compiler can keep in vectors.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (a, a_rest) = a.as_chunks::<4>();
let (b, b_rest) = b.as_chunks::<4>();
    let sums =
        a.iter().zip(b).fold([0.0; 4], |sums, (a, b)| std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]));
    (sums[0] + sums[2]) + (sums[1] + sums[3]) + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

fn add_scaled(sum: &mut [f64], factor: f64, values: &[f64]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

impl<'a> Objective<'a> {
    fn new(dataset: &'a Dataset, rows: &'a [u32], scaling: &'a Scaling, standard: &Scaling) -> Self {
        let cached = (rows.len() * scaling.scale.len() <= CACHED_CELLS).then(|| dataset.inputs.scaled(rows, scaling));
        let variances = scaling
            .scale
            .iter()
            .zip(&standard.scale)
            .map(|(used, unit)| if *unit == 0.0 { 1.0 } else { (used / unit).powi(2) });
        let curvatures = variances
            .chain([1.0])
            .map(|variance| variance * rows.len() as f64 * 0.2 / dataset.classes() as f64)
            .collect();
        Self { dataset, rows, scaling, cached, curvatures }
    }

    fn chunk(&self, index: usize, weights: &[f64]) -> (f64, Vec<f64>) {
        let width = self.scaling.scale.len();
let start = index * CHUNK_ROWS;
        let rows = &self.rows[start..self.rows.len().min(start + CHUNK_ROWS)];
        let scaled: std::borrow::Cow<[f64]> = match &self.cached {
            Some(all) => all[start * width..][..rows.len() * width].into(),
            None => self.dataset.inputs.scaled(rows, self.scaling).into(),
        };
        let mut loss = 0.0;
let mut gradient = vec![0.0; weights.len()];
let mut odds = vec![0.0; self.dataset.classes()];
        for (inputs, &row) in scaled.chunks(width).zip(rows) {
            let label = self.dataset.labels[row as usize] as usize;
            odds.iter_mut()
                .zip(weights.chunks(width + 1))
                .for_each(|(logit, class)| *logit = dot(&class[..width], inputs) + class[width]);
            let largest = odds.iter().copied().fold(f64::MIN, f64::max);
            loss += largest - odds[label];
            odds.iter_mut().for_each(|logit| *logit = (*logit - largest).exp());
            let total: f64 = odds.iter().sum();
            loss += total.ln();
            for (class, gradient) in gradient.chunks_mut(width + 1).enumerate() {
                let error = odds[class] / total - f64::from(u8::from(class == label));
                add_scaled(&mut gradient[..width], error, inputs);
                gradient[width] += error;
            }
        }
        (loss, gradient)
    }

    fn penalty_at(&self, index: usize, penalty: f64) -> f64 {
        if (index + 1).is_multiple_of(self.curvatures.len()) { BIAS_PENALTY } else { penalty }
    }

    /// Chunks are summed in order, so the number of threads changes nothing.
    fn loss_and_gradient(&self, weights: &[f64], penalty: f64) -> (f64, Vec<f64>) {
        let mut gradient: Vec<f64> =
            weights.iter().enumerate().map(|(index, weight)| self.penalty_at(index, penalty) * weight).collect();
        let mut loss = if penalty > 0.0 { 0.5 * dot(&gradient, weights) } else { 0.0 };
        let chunks: Vec<usize> = (0..self.rows.len().div_ceil(CHUNK_ROWS)).collect();
        for batch in chunks.chunks(64) {
            for (more, slope) in
                batch.par_iter().with_min_len(4).map(|&index| self.chunk(index, weights)).collect::<Vec<_>>()
            {
                loss += more;
                add_scaled(&mut gradient, 1.0, &slope);
            }
        }
        (loss, gradient)
    }

    /// Stops when the loss per row that a Newton step could still gain is under `tolerance`. Says whether it did.
    fn minimise(&self, weights: &mut Vec<f64>, penalty: f64, tolerance: f64) -> bool {
        const MEMORY: usize = 30;
        let guess =
            |index: usize| (self.curvatures[index % self.curvatures.len()] + self.penalty_at(index, penalty)).recip();
        let inverse_curvature: Vec<f64> = (0..weights.len()).map(guess).collect();
        let precondition = |vector: &[f64]| {
            vector.iter().zip(&inverse_curvature).map(|(value, factor)| value * factor).collect::<Vec<_>>()
        };
        // Each recent move, the change in gradient over it, and their product.
        let mut recent: VecDeque<(Vec<f64>, Vec<f64>, f64)> = VecDeque::new();
        let (mut loss, mut gradient) = self.loss_and_gradient(weights, penalty);
        for _ in 0..MOST_ITERATIONS {
            let mut direction = gradient.clone();
            let mut factors = Vec::new();
            for (moved, changed, product) in recent.iter().rev() {
                factors.push(dot(moved, &direction) / product);
                add_scaled(&mut direction, -factors[factors.len() - 1], changed);
            }
            let size =
                recent.back().map_or(1.0, |(_, changed, product)| product / dot(changed, &precondition(changed)));
            direction = precondition(&direction).into_iter().map(|value| value * size).collect();
            for ((moved, changed, product), factor) in recent.iter().zip(factors.into_iter().rev()) {
                let correction = factor - dot(changed, &direction) / product;
                add_scaled(&mut direction, correction, moved);
            }
            let descent = dot(&gradient, &direction);
            if descent < tolerance * self.rows.len() as f64 && (!recent.is_empty() || descent < 1e-20) {
                return true;
            }
            let accepted = (0..40).map(|halvings| 0.5_f64.powi(halvings)).find_map(|length| {
                let mut trial = weights.clone();
                add_scaled(&mut trial, -length, &direction);
                let (trial_loss, trial_gradient) = self.loss_and_gradient(&trial, penalty);
                (trial_loss <= loss - 1e-4 * length * descent).then_some((trial, trial_loss, trial_gradient))
            });
            // No step helps only when the loss is at its least to within rounding.
            let Some((next, next_loss, next_gradient)) = accepted else { return true };
            let difference =
                |new: &[f64], old: &[f64]| new.iter().zip(old).map(|(new, old)| new - old).collect::<Vec<_>>();
            let moved = difference(&next, weights);
let changed = difference(&next_gradient, &gradient);
            let product = dot(&moved, &changed);
            if product > 0.0 {
                if recent.len() == MEMORY {
                    recent.pop_front();
                }
                recent.push_back((moved, changed, product));
            }
            (*weights, loss, gradient) = (next, next_loss, next_gradient);
        }
        false
    }
}

pub(crate) struct Logistic {
    pub classifier: Classifier,
    pub penalty: f64,
    pub converged: bool,
}

/// Fits on `rows`, which `standard` standardises. The penalty is chosen by cross-validation within them.
pub(crate) fn fit(dataset: &Dataset, rows: &[u32], standard: &Scaling, key: Key) -> Logistic {
    let scaling = standard.with_unit_indicators(&dataset.inputs);
    let ample = rows.len() >= AMPLE_ROWS_PER_INPUT * scaling.scale.len();
    let penalty = if ample { AMPLE_PENALTY } else { choose_penalty(dataset, rows, &scaling, standard, key) };
    fit_with_penalty(dataset, rows, scaling, standard, penalty)
}

pub(super) fn fit_with_penalty(
    dataset: &Dataset,
    rows: &[u32],
    scaling: Scaling,
    standard: &Scaling,
    penalty: f64,
) -> Logistic {
    let width = scaling.scale.len();
let classes = dataset.classes();
    let mut by_class = vec![0.0; classes * (width + 1)];
    let converged = Objective::new(dataset, rows, &scaling, standard).minimise(&mut by_class, penalty, 1e-10);
    let by_input: Vec<f64> =
        (0..=width).flat_map(|input| by_class[input..].iter().step_by(width + 1).copied()).collect();
    let (weights, biases) = by_input.split_at(width * classes);
    Logistic { classifier: Classifier::new(scaling, Network::linear(width, weights, biases)), penalty, converged }
}

fn choose_penalty(dataset: &Dataset, rows: &[u32], scaling: &Scaling, standard: &Scaling, key: Key) -> f64 {
    let folds = splits::deal(dataset, rows, &[1.0; 4], key);
    // On a large table one fold judges well enough.
    let judges = if rows.len() > 2000 { 1 } else { folds.len() };
    let rests: Vec<Vec<u32>> = (0..judges).map(|fold| splits::all_but(&folds, fold)).collect();
    let objective = |rows| Objective::new(dataset, rows, scaling, standard);
    let usable = rests.iter().zip(&folds).filter(|(rest, fold)| !rest.is_empty() && !fold.is_empty());
    let start = vec![0.0; dataset.classes() * (scaling.scale.len() + 1)];
    let mut fits: Vec<_> = usable.map(|(rest, fold)| (objective(rest), objective(fold), start.clone())).collect();
    let mut best = (f64::INFINITY, 1.0);
    for penalty in PENALTIES.into_iter().filter(|_| !rests[0].is_empty()) {
        let held_out = fits.iter_mut().map(|(training, held_out, weights)| {
            training.minimise(weights, penalty, 1e-6);
            held_out.loss_and_gradient(weights, 0.0).0
        });
        let loss: f64 = held_out.sum();
        if loss < best.0 - EVIDENCE {
            best = (loss, penalty);
        } else if penalty < best.1 / 5.0 {
            break;
        }
    }
    best.1
}
