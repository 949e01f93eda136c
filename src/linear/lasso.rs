//! The sparse linear baseline: a reweighted lasso (Candès et al. 2008), by accelerated proximal gradient.
//!
//! Networks can ignore useless inputs. Without a linear model that can too, they would win on that alone.

use super::loss::Loss;
use super::{LinearFit, choose_penalty};
use crate::cca::Sample;
use crate::dataset::dealing::SetAside;
use crate::dataset::{Dataset, Scaling};
use crate::model::{Network, Pipeline};
use crate::random::Key;
use crate::summaries::dot;
use crate::task::Head;

/// With fewer inputs, or more rows for each, useless ones cost a ridge too little to decide a verdict.
const FEWEST_INPUTS: usize = 10;
const MOST_ROWS_PER_INPUT: usize = 20;
/// A penalty is this times the root of the rows, as a useless input's gradient is. Each is 0.7 of the last.
const STRONGEST: f64 = 4.0;
const PATH_STEPS: i32 = 20;
const PATH_FACTOR: f64 = 0.7;
/// The search ends at so many penalties past the best.
const PATIENCE: usize = 2;
/// An input whose weights have this size at one penalty bears half of the next, so that real effects are not shrunk.
const HALVING_SIZE: f64 = 0.5;
/// Beside the lasso, so that like inputs share their weight and separable classes keep finite ones.
const RIDGE: f64 = 0.5;
/// The path is followed on the inputs with the steepest gradients: as many as this much work allows, within limits.
const CELLS: usize = 2_000_000;
const FEWEST_KEPT: usize = 50;
const MOST_KEPT: usize = 400;
const MOST_ITERATIONS: usize = 60;
/// For each row.
const LEAST_GAIN: f64 = 1e-5;
/// A weight of zero stands for a ridge as strong as one of this size would have.
const LEAST_SIZE: f64 = 1e-4;

pub(crate) struct Lasso {
    pub fit: LinearFit,
    /// For each input, the L2 penalty that would give it the same weights.
    pub ridges: Vec<f64>,
}

/// Whether a table has so many inputs for its rows that choosing among them could matter.
pub(crate) fn may_be_sparse(dataset: &Dataset) -> bool {
    let width = dataset.inputs.width();
    width >= FEWEST_INPUTS && dataset.own_rows < MOST_ROWS_PER_INPUT * width
}

/// The penalty is chosen by cross-validation within the sample.
pub(crate) fn lasso(sample: Sample, key: Key) -> Lasso {
    let scaling = &sample.standard.with_unit_indicators(&sample.dataset.inputs);
    let head = Head::fit(&sample.dataset.targets, sample.rows);
    let design = Design { sample, scaling, head };
    let chosen = choose_penalty(sample, key, |splits| design.search(splits));
    let kept = design.steepest(sample.rows);
    let mut path = Path::new(design.loss(sample.rows, &kept));
    penalties().take_while(|&penalty| penalty >= chosen).for_each(|penalty| path.descend(penalty));

    let width = sample.dataset.inputs.width();
    let outputs = path.loss.outputs();
    let penalty = chosen * (sample.rows.len() as f64).sqrt();
    let mut weights = vec![0.0; width * outputs];
    let mut ridges = vec![penalty / LEAST_SIZE; width];
    for (&input, place) in kept.iter().zip(1..) {
        weights[input * outputs..]
            .iter_mut()
            .zip(path.of_input(&path.weights, place))
            .for_each(|(to, from)| *to = from);
        ridges[input] = RIDGE + path.thresholds[place] / path.size(&path.weights, place).max(LEAST_SIZE);
    }
    let biases: Vec<f64> = path.of_input(&path.weights, 0).collect();
    let pipeline = Pipeline::new(scaling.clone(), Network::linear(width, &weights, &biases), head);
    Lasso { fit: LinearFit { pipeline, penalty, converged: true }, ridges }
}

fn penalties() -> impl Iterator<Item = f64> {
    (0..PATH_STEPS).map(|step| STRONGEST * PATH_FACTOR.powi(step))
}

#[derive(Clone, Copy)]
struct Design<'a> {
    sample: Sample<'a>,
    scaling: &'a Scaling,
    head: Head,
}

impl<'a> Design<'a> {
    /// Its pieces are a constant 1, and then the `kept` inputs.
    fn loss(self, rows: &'a [u32], kept: &'a [usize]) -> Loss<'a> {
        let inputs = &self.sample.dataset.inputs;
        let values = move |rows: &[u32]| {
            let scaled: Vec<f64> = inputs.scaled(rows, self.scaling);
            let of_row = |row: &[f64]| Vec::from_iter([1.0].into_iter().chain(kept.iter().map(|&input| row[input])));
            scaled.chunks(inputs.width()).flat_map(of_row).collect()
        };
        Loss::new(Sample { rows, ..self.sample }, 1 + kept.len(), Box::new(values), self.head)
    }

    /// The inputs that `rows` would bring into the model first.
    fn steepest(self, rows: &[u32]) -> Vec<usize> {
        let dataset = self.sample.dataset;
        let most = (CELLS / (rows.len() * dataset.targets.outputs())).clamp(FEWEST_KEPT, MOST_KEPT);
        let all: Vec<usize> = (0..dataset.inputs.width()).collect();
        if all.len() <= most {
            return all;
        }
        let path = Path::new(self.loss(rows, &all));
        let gradient = path.loss.evaluate(&path.weights).gradient;
        let slopes: Vec<f64> = all.iter().map(|input| path.size(&gradient, input + 1)).collect();
        let mut ranked = all.clone();
        ranked.sort_by(|&a, &b| slopes[b].total_cmp(&slopes[a]));
        ranked.truncate(most);
        ranked
    }

    fn search(self, splits: &[SetAside]) -> f64 {
        let kept: Vec<Vec<usize>> = splits.iter().map(|split| self.steepest(&split.kept)).collect();
        let folds = || splits.iter().zip(&kept);
        let mut paths: Vec<Path> = folds().map(|(split, kept)| Path::new(self.loss(&split.kept, kept))).collect();
        let held_out: Vec<Loss> = folds().map(|(split, kept)| self.loss(&split.aside, kept)).collect();
        let mut best = STRONGEST;
        let mut least = f64::INFINITY;
        let mut misses = 0;
        for penalty in penalties() {
            paths.iter_mut().for_each(|path| path.descend(penalty));
            let loss: f64 = paths.iter().zip(&held_out).map(|(path, held_out)| held_out.value(&path.weights)).sum();
            if loss < least {
                best = penalty;
                least = loss;
                misses = 0;
            } else if paths.iter().all(Path::has_inputs) {
                misses += 1;
            }
            if misses > PATIENCE {
                break;
            }
        }
        best
    }
}

/// The fit of some rows, as the penalty weakens. An input's weights for all outputs are kept or dropped together.
struct Path<'a> {
    loss: Loss<'a>,
    /// `[outputs, pieces]`.
    weights: Vec<f64>,
    /// Each piece's latest penalty on the size of its weights.
    thresholds: Vec<f64>,
    /// A bound on the loss's curvature, raised until it holds.
    curvature: f64,
}

impl<'a> Path<'a> {
    fn new(loss: Loss<'a>) -> Self {
        let curvature = 0.25 * loss.sample.rows.len() as f64;
        Self { weights: vec![0.0; loss.outputs() * loss.width], thresholds: vec![0.0; loss.width], curvature, loss }
    }

    fn of_input(&self, values: &[f64], place: usize) -> impl Iterator<Item = f64> {
        values[place..].iter().step_by(self.loss.width).copied()
    }

    fn size(&self, values: &[f64], place: usize) -> f64 {
        self.of_input(values, place).map(|value| value * value).sum::<f64>().sqrt()
    }

    fn has_inputs(&self) -> bool {
        (1..self.loss.width).any(|place| self.size(&self.weights, place) > 0.0)
    }

    fn penalty(&self, weights: &[f64]) -> f64 {
        let sizes = (1..self.loss.width).map(|place| self.size(weights, place));
        sizes.zip(&self.thresholds[1..]).map(|(size, threshold)| size * (threshold + 0.5 * RIDGE * size)).sum()
    }

    /// FISTA (Beck and Teboulle 2009), which starts afresh whenever its momentum overshoots.
    fn descend(&mut self, penalty: f64) {
        let rows = self.loss.sample.rows.len() as f64;
        for place in 1..self.loss.width {
            self.thresholds[place] = penalty * rows.sqrt() / (1.0 + self.size(&self.weights, place) / HALVING_SIZE);
        }
        // The loss flattens as the classes part.
        self.curvature /= 2.0;
        let mut least = f64::INFINITY;
        let mut ahead = self.weights.clone();
        let mut steps = 0.0;
        for _ in 0..MOST_ITERATIONS {
            let Step { weights, loss } = self.step_from(&ahead);
            let objective = loss + self.penalty(&weights);
            let gain = least - objective;
            if gain < 0.0 {
                ahead.clone_from(&self.weights);
                steps = 0.0;
                continue;
            }
            let momentum = steps / (steps + 3.0);
            ahead = weights.iter().zip(&self.weights).map(|(new, old)| new + momentum * (new - old)).collect();
            self.weights = weights;
            least = objective;
            steps += 1.0;
            if gain < LEAST_GAIN * rows {
                break;
            }
        }
    }

    fn step_from(&mut self, start: &[f64]) -> Step {
        let width = self.loss.width;
        let here = self.loss.evaluate(start);
        loop {
            let mut weights: Vec<f64> =
                start.iter().zip(&here.gradient).map(|(weight, slope)| weight - slope / self.curvature).collect();
            for place in 1..width {
                let size = self.size(&weights, place).max(f64::MIN_POSITIVE);
                let kept = (self.curvature - self.thresholds[place] / size).max(0.0) / (self.curvature + RIDGE);
                weights[place..].iter_mut().step_by(width).for_each(|weight| *weight *= kept);
            }
            let moved: Vec<f64> = weights.iter().zip(start).map(|(new, old)| new - old).collect();
            let bound = here.loss + dot(&here.gradient, &moved) + 0.5 * self.curvature * dot(&moved, &moved);
            let loss = self.loss.value(&weights);
            if loss > bound + 1e-9 * (1.0 + bound.abs()) {
                self.curvature *= 2.0;
            } else {
                return Step { weights, loss };
            }
        }
    }
}

/// Where a step ends.
struct Step {
    weights: Vec<f64>,
    loss: f64,
}
