//! CCA of inputs against class indicators, and the rules that classify in its space.

use burn::tensor::Device;

use super::{Block, Moments, Solution, tensor, to_values};
use crate::dataset::{Dataset, Encoded, Inputs, Scaling};
use crate::model::{ClassShapes, Classifier, Network};

/// The ridge for classes with no spread along some direction, where the correlation would be exactly 1.
const SEPARABLE_RIDGE: f64 = 1e-3;

pub(crate) struct Discriminant<'a> {
    dataset: &'a Dataset,
    rows: &'a [u32],
    scaling: &'a Scaling,
    device: Device,
    /// `None` where the rows have one class or no input that varies.
    fit: Option<(Moments, Solution)>,
    /// `[classes, roots]`.
    means: Vec<f64>,
    counts: Vec<usize>,
    pub ridge: f64,
}

/// One indicator for each class.
pub(super) fn class_indicators(dataset: &Dataset) -> Inputs {
    Inputs { columns: vec![Encoded::Levels { codes: dataset.labels.clone(), count: dataset.classes() }] }
}

impl<'a> Discriminant<'a> {
    /// `scaling` must standardise `rows`. The ridge is raised above `ridge` where the problem needs it.
    pub fn fit(dataset: &'a Dataset, rows: &'a [u32], scaling: &'a Scaling, ridge: f64, device: &Device) -> Self {
        let indicators = class_indicators(dataset);
        let class_scaling = Scaling::standardise(&indicators, rows);
        let blocks =
            [Block { inputs: &dataset.inputs, scaling }, Block { inputs: &indicators, scaling: &class_scaling }];
        let device = device.clone();
let counts = dataset.class_counts(rows);
        let Some(moments) = Moments::new(blocks, rows, &device) else {
            return Self { dataset, rows, scaling, device, fit: None, means: Vec::new(), counts, ridge };
        };
        let mut ridge = if ridge > 0.0 { ridge } else { moments.needed_ridge(rows.len()) };
        let mut solution = moments.solve([ridge, 0.0]);
        if solution.correlations[0] > 1.0 - 1e-9 {
            ridge = SEPARABLE_RIDGE;
            solution = moments.solve([ridge, 0.0]);
        }
        // A variate's covariance with a class's indicator is the class's share of rows times its mean.
        let roots = solution.correlations.len();
        let weights = tensor(solution.sides[0].weights.clone(), roots, &device);
        let mut means = to_values(moments.cross.clone().transpose().matmul(weights));
        for (class, mean) in means.chunks_mut(roots).enumerate() {
            let factor = class_scaling.scale[class] * class_scaling.shift[class];
            mean.iter_mut().for_each(|value| *value = if factor > 0.0 { *value / factor } else { 0.0 });
        }
        Self { dataset, rows, scaling, device, fit: Some((moments, solution)), means, counts, ridge }
    }

    pub fn correlations(&self) -> &[f64] {
        self.fit.as_ref().map_or(&[], |(_, solution)| &solution.correlations)
    }

    /// `[inputs, roots]`.
    fn weights(&self) -> &[f64] {
        self.fit.as_ref().map_or(&[], |(_, solution)| &solution.sides[0].weights)
    }

    /// The unbiased variance of each variate within classes.
    fn within_variances(&self) -> Vec<f64> {
        let rows = self.rows.len();
let classes = self.counts.iter().filter(|&&count| count > 0).count();
        let correction = rows as f64 / (rows - classes).max(1) as f64;
        self.correlations().iter().map(|rho| (1.0 - rho * rho).max(1e-9) * correction).collect()
    }

    /// Nearest centroid at unit within-class variance, plus the log prior: linear discriminant analysis.
    pub fn pooled(&self) -> Classifier {
        let inputs = self.scaling.scale.len();
let classes = self.counts.len();
let variances = self.within_variances();
        let roots = variances.len();
        let mut biases: Vec<f64> =
            self.counts.iter().map(|&count| ((count as f64).max(1e-3) / self.rows.len() as f64).ln()).collect();
        let mut weights = vec![0.0; inputs * classes];
        if roots > 0 {
            let slopes: Vec<f64> =
                self.means.iter().zip(variances.iter().cycle()).map(|(mean, variance)| mean / variance).collect();
            for ((bias, mean), slope) in biases.iter_mut().zip(self.means.chunks(roots)).zip(slopes.chunks(roots)) {
                *bias -= 0.5 * mean.iter().zip(slope).map(|(mean, slope)| mean * slope).sum::<f64>();
            }
            let matrix = |values: &[f64]| tensor(values.to_vec(), roots, &self.device);
            weights = to_values(matrix(self.weights()).matmul(matrix(&slopes).transpose()));
        }
        Classifier::new(self.scaling.clone(), Network::linear(inputs, &weights, &biases))
    }

    /// Least Mahalanobis distance under each class's own covariance, with no determinant or prior.
    pub fn per_class(&self) -> Classifier {
        let variances = self.within_variances();
let classes = self.counts.len();
        let roots = variances.len();
        if roots == 0 {
            return self.pooled();
        }
        let scores = Block { inputs: &self.dataset.inputs, scaling: self.scaling }.project(
            self.rows,
            self.weights(),
            &self.device,
        );
        let mut covariances = vec![0.0; classes * roots * roots];
        for (score, class) in scores.chunks(roots).zip(self.dataset.labels_of(self.rows)) {
            let mean = &self.means[class as usize * roots..];
            for (cell, sum) in covariances[class as usize * roots * roots..][..roots * roots].iter_mut().enumerate() {
                *sum += (score[cell / roots] - mean[cell / roots]) * (score[cell % roots] - mean[cell % roots]);
            }
        }
        for (covariance, &count) in covariances.chunks_mut(roots * roots).zip(&self.counts) {
            // A class with too few rows to have a shape borrows the pooled one, and one with none is never nearest.
            let (own, pooled) = if count > roots {
                (1.0 / (count - 1) as f64, 1e-6)
            } else {
                (0.0, if count == 0 { 1e-9 } else { 1.0 })
            };
            covariance.iter_mut().for_each(|sum| *sum *= own);
            covariance
                .iter_mut()
                .step_by(roots + 1)
                .zip(&variances)
                .for_each(|(cell, variance)| *cell += pooled * variance);
        }
        let network = Network::linear(self.scaling.scale.len(), self.weights(), &vec![0.0; roots]);
        let class_shapes = Some(ClassShapes { classes, means: self.means.clone(), covariances });
        Classifier { scaling: self.scaling.clone(), network, class_shapes }
    }

    /// The canonical plane, as two `[inputs, 2]` matrices on standardised inputs: one projects a row onto it, and the
    /// other lifts a point of it to the mean of the rows that project there. With one root, the second axis is the
    /// top principal component of what that root leaves unexplained. `None` if the inputs span no plane.
    pub fn plane(&self) -> Option<[Vec<f64>; 2]> {
        let (moments, solution) = self.fit.as_ref().filter(|(moments, _)| moments.ranks()[0] >= 2)?;
        let axes = &moments.axes[0];
let roots = solution.correlations.len();
        // In whitened coordinates the covariance is the identity, so the lift `S A (Aᵀ S A)⁻¹` needs only
        // orthonormal axes.
        let whitened =
            axes.weighted(f64::sqrt).transpose().matmul(tensor(self.weights().to_vec(), roots, &self.device));
        let unit = |vector: burn::tensor::Tensor<2>| vector.clone() / vector.square().sum_dim(0).sqrt();
        let first = unit(whitened.clone().narrow(1, 0, 1));
        let without_first = |vector: burn::tensor::Tensor<2>| {
            vector.clone() - first.clone().matmul(first.clone().transpose().matmul(vector))
        };
        let second = if roots >= 2 {
            unit(without_first(whitened.narrow(1, 1, 1)))
        } else {
            let variances = tensor(axes.variances.clone(), 1, &self.device);
            let start = tensor((1..=axes.variances.len()).map(|index| 1.0 / index as f64).collect(), 1, &self.device);
            (0..100).fold(without_first(start), |vector, _| unit(without_first(vector * variances.clone())))
        };
        let both = burn::tensor::Tensor::cat(vec![first, second], 1);
        Some([axes.whitening(0.0), axes.weighted(f64::sqrt)].map(|basis| to_values(basis.matmul(both.clone()))))
    }
}
