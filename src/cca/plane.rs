//! The plane of the first two canonical variates, in which a table of many inputs can be drawn.

use burn::tensor::{Device, Tensor};

use super::moments::{Axes, Solution, sign_of_largest};
use crate::tensors::{tensor, to_values};

const POWER_ITERATIONS: usize = 100;

/// Two `[inputs, 2]` matrices on standardised inputs. With one root, the second axis is the top principal component of
/// what that root leaves unexplained.
pub(crate) struct CanonicalPlane {
    /// Takes a row onto the plane.
    pub projection: Vec<f64>,
    /// Takes a point of the plane to the mean of the rows that project there.
    pub lift: Vec<f64>,
}

impl CanonicalPlane {
    /// `axes` are the first block's. `None` if they span no plane.
    pub(super) fn new(axes: &Axes, solution: &Solution, device: &Device) -> Option<Self> {
        if axes.rank() < 2 {
            return None;
        }
        // In whitened coordinates the covariance is the identity, so the lift `S A (Aᵀ S A)⁻¹` needs only
        // orthonormal axes.
        let unwhitening = axes.weighted(f64::sqrt);
        let weights = tensor(solution.sides.x.weights.clone(), solution.roots(), device);
        let variates = unwhitening.clone().transpose().matmul(weights);
        let first = normalised(variates.clone().narrow(1, 0, 1));
        let second = if solution.roots() >= 2 {
            normalised(orthogonal_part(variates.narrow(1, 1, 1), &first))
        } else {
            let component = top_residual_component(axes, &first, device);
            let loadings = to_values(unwhitening.clone().matmul(component.clone()));
            component * sign_of_largest(loadings.into_iter())
        };
        let both = Tensor::cat(vec![first, second], 1);
        let projection = to_values(axes.whitening(0.0).matmul(both.clone()));
        Some(Self { projection, lift: to_values(unwhitening.matmul(both)) })
    }
}

/// By power iteration. It and `first` are `[rank, 1]`, in whitened coordinates.
fn top_residual_component(axes: &Axes, first: &Tensor<2>, device: &Device) -> Tensor<2> {
    let variances = tensor(axes.variances.clone(), 1, device);
    let start = tensor((1..=axes.rank()).map(|index| 1.0 / index as f64).collect(), 1, device);
    let iterate = |vector: Tensor<2>, _| normalised(orthogonal_part(vector * variances.clone(), first));
    (0..POWER_ITERATIONS).fold(orthogonal_part(start, first), iterate)
}

fn normalised(vector: Tensor<2>) -> Tensor<2> {
    vector.clone() / vector.square().sum_dim(0).sqrt()
}

/// `direction` has length 1.
fn orthogonal_part(vector: Tensor<2>, direction: &Tensor<2>) -> Tensor<2> {
    vector.clone() - direction.clone().matmul(direction.clone().transpose().matmul(vector))
}
