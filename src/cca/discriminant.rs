//! The rules that classify in the space of the canonical variates.

use super::canonical::Fit;
use super::{Block, Sample};
use crate::model::{Body, ClassShapes, Member, Network, Pipeline};
use crate::task::{Classes, Head};
use crate::tensors::{tensor, to_values};

const LEAST_VARIANCE: f64 = 1e-9;
/// A class with no rows counts as this many, so that its log prior is finite.
const ROWS_OF_ABSENT_CLASS: f64 = 1e-3;
/// This share of the pooled covariance keeps a class's own invertible.
const POOLED_SHARE: f64 = 1e-6;
/// A class with no rows gets only this share of it, and so is never the nearest.
const POOLED_SHARE_OF_ABSENT_CLASS: f64 = 1e-9;

/// The classes as the canonical variates see them.
pub(super) struct Discriminant<'a> {
    sample: Sample<'a>,
    labels: &'a [u32],
    /// The sample's rows in each class.
    counts: Vec<usize>,
    /// `[inputs, roots]`.
    weights: &'a [f64],
    /// `[classes, roots]`.
    means: Vec<f64>,
    /// The unbiased variance of each variate within classes.
    variances: Vec<f64>,
}

impl<'a> Discriminant<'a> {
    pub fn new(sample: Sample<'a>, classes: &'a Classes, fit: &'a Fit) -> Self {
        let Fit { moments, solution, target_scaling } = fit;
        let roots = solution.roots();
        let weights = &solution.sides.x.weights;

        // A variate's covariance with a class's indicator is the class's share of rows times its mean.
        let covariances = moments.cross.clone().transpose().matmul(tensor(weights.clone(), roots, sample.device));
        let mut means = to_values(covariances);
        for (class, mean) in means.chunks_mut(roots).enumerate() {
            let factor = target_scaling.scale[class] * target_scaling.shift[class];
            mean.iter_mut().for_each(|value| *value = if factor > 0.0 { *value / factor } else { 0.0 });
        }

        let rows = sample.rows.len();
        let correction = rows as f64 / (rows - classes.present(sample.rows)).max(1) as f64;
        let variances =
            solution.correlations.iter().map(|rho| (1.0 - rho * rho).max(LEAST_VARIANCE) * correction).collect();
        Self { sample, labels: &classes.labels, counts: classes.counts(sample.rows), weights, means, variances }
    }

    /// Nearest centroid at unit within-class variance, plus the log prior: linear discriminant analysis.
    pub fn pooled(&self) -> Pipeline {
        let roots = self.variances.len();
        let slopes: Vec<f64> =
            self.means.iter().zip(self.variances.iter().cycle()).map(|(mean, variance)| mean / variance).collect();
        let mut biases = log_priors(&self.counts);
        for ((bias, mean), slope) in biases.iter_mut().zip(self.means.chunks(roots)).zip(slopes.chunks(roots)) {
            *bias -= 0.5 * mean.iter().zip(slope).map(|(mean, slope)| mean * slope).sum::<f64>();
        }
        let matrix = |values: &[f64]| tensor(values.to_vec(), roots, self.sample.device);
        let weights = to_values(matrix(self.weights).matmul(matrix(&slopes).transpose()));
        classifier(self.sample, &weights, &biases)
    }

    /// Least Mahalanobis distance under each class's own covariance, with no determinant or prior.
    pub fn per_class(self) -> Pipeline {
        let roots = self.variances.len();
        let mut covariances = self.scatters();
        for (matrix, &count) in covariances.chunks_mut(roots * roots).zip(&self.counts) {
            self.scatter_to_covariance(matrix, count);
        }
        let variates = Network::linear(self.sample.dataset.inputs.width(), self.weights, &vec![0.0; roots]);
        let shapes = ClassShapes { classes: self.counts.len(), means: self.means, covariances };
        let body = Body { class_shapes: Some(shapes), ..Body::of(Member::new(Vec::new(), variates)) };
        Pipeline { encoder: self.sample.standard.clone(), body, head: Head::Softmax }
    }

    /// Each class's sums of products about its mean, `[classes, roots, roots]`.
    fn scatters(&self) -> Vec<f64> {
        let Sample { dataset, rows, standard, device } = self.sample;
        let roots = self.variances.len();
        let scores = Block { inputs: &dataset.inputs, scaling: standard }.project(rows, self.weights, device);
        let mut scatters = vec![0.0; self.counts.len() * roots * roots];
        for (score, &row) in scores.chunks(roots).zip(rows) {
            let class = self.labels[row as usize] as usize;
            let deviation = |root: usize| score[root] - self.means[class * roots + root];
            for (cell, sum) in scatters[class * roots * roots..][..roots * roots].iter_mut().enumerate() {
                *sum += deviation(cell / roots) * deviation(cell % roots);
            }
        }
        scatters
    }

    /// A class with too few rows to have a shape borrows the pooled one.
    fn scatter_to_covariance(&self, matrix: &mut [f64], count: usize) {
        let roots = self.variances.len();
        let has_shape = count > roots;
        let own_weight = if has_shape { 1.0 / (count - 1) as f64 } else { 0.0 };
        let pooled_weight = match count {
            0 => POOLED_SHARE_OF_ABSENT_CLASS,
            _ if has_shape => POOLED_SHARE,
            _ => 1.0,
        };
        matrix.iter_mut().for_each(|sum| *sum *= own_weight);
        for (cell, variance) in matrix.iter_mut().step_by(roots + 1).zip(&self.variances) {
            *cell += pooled_weight * variance;
        }
    }
}

/// The rule for rows that give no variate.
pub(super) fn priors_only(sample: Sample, classes: &Classes) -> Pipeline {
    let weights = vec![0.0; sample.dataset.inputs.width() * classes.count];
    classifier(sample, &weights, &log_priors(&classes.counts(sample.rows)))
}

fn log_priors(counts: &[usize]) -> Vec<f64> {
    let rows = counts.iter().sum::<usize>() as f64;
    counts.iter().map(|&count| ((count as f64).max(ROWS_OF_ABSENT_CLASS) / rows).ln()).collect()
}

/// `weights` is `[inputs, classes]`.
fn classifier(sample: Sample, weights: &[f64], biases: &[f64]) -> Pipeline {
    let network = Network::linear(sample.dataset.inputs.width(), weights, biases);
    Pipeline::new(sample.standard.clone(), network, Head::Softmax)
}
