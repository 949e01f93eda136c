//! The `per-class` rule of CCA: the distance of a row from each class, under that class's own covariance.

use crate::linear::cholesky;

/// Each class's mean `[classes, variates]` and covariance `[classes, variates, variates]` in canonical space.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClassShapes {
    pub classes: usize,
    pub means: Vec<f64>,
    pub covariances: Vec<f64>,
}

impl ClassShapes {
    /// Minus half the squared Mahalanobis distance of each row of `[rows, variates]` from each class.
    pub fn logits(&self, variates: &[f32]) -> Vec<f32> {
        let size = self.means.len() / self.classes;
        let factors: Vec<Vec<f64>> =
            self.covariances.chunks(size * size).map(|matrix| cholesky(matrix, size)).collect();
        let mut solved = vec![0.0; size];
        let mut logits = Vec::new();
        for row in variates.chunks(size) {
            for (factor, mean) in factors.iter().zip(self.means.chunks(size)) {
                for i in 0..size {
                    let known: f64 = (0..i).map(|j| factor[i * size + j] * solved[j]).sum();
                    solved[i] = (f64::from(row[i]) - mean[i] - known) / factor[i * size + i];
                }
                logits.push((-0.5 * solved.iter().map(|value| value * value).sum::<f64>()).max(-1e30) as f32);
            }
        }
        logits
    }
}
