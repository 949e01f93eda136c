//! Coefficients on the standardised terms, and finding them by least squares.

use super::design::Design;
use crate::linear::Inverse;
use crate::model::Estimator;
use crate::summaries::dot;
use crate::task::Head;

/// There is one output for a number, and one for each class but the reference.
pub(super) struct Solution {
    pub estimator: Estimator,
    /// From an output to the target's units.
    pub head: Head,
    /// `[outputs, width]`.
    pub weights: Vec<f64>,
    /// Times `dispersion`, this is the weights' covariance if the rows are independent.
    pub inverse_information: Inverse,
    pub dispersion: f64,
    /// Of the t distribution that the weights then have.
    pub freedom: f64,
    /// Observed less fitted, `[places, outputs]`.
    pub residuals: Vec<f64>,
}

/// Of an estimate that follows Student's t.
#[derive(Clone, Copy)]
pub(super) struct Uncertainty {
    pub variance: f64,
    pub freedom: f64,
}

/// There must be more rows than terms.
pub(super) fn least_squares(design: &Design, values: &[f64]) -> Solution {
    let width = design.width();
    let head = Head::fit(&design.dataset.targets, &design.rows);
    let standardised = |&row: &u32| (values[row as usize] - head.in_table_units(0.0)) / head.scale();
    let targets: Vec<f64> = design.rows.iter().map(standardised).collect();
    let inverse_information = Inverse::of(&design.products(), width);
    let moments = design.sum(|places, matrix| design.cross(matrix, targets[places.clone()].to_vec(), places.len()));
    let weights = inverse_information.times(&moments);
    let mut residuals = targets;
    for places in design.chunks() {
        let matrix = design.matrix(places.clone());
        residuals[places].iter_mut().zip(matrix.chunks(width)).for_each(|(rest, row)| *rest -= dot(row, &weights));
    }
    let freedom = (residuals.len() - width) as f64;
    let dispersion = dot(&residuals, &residuals) / freedom;
    Solution { estimator: Estimator::LeastSquares, head, weights, inverse_information, dispersion, freedom, residuals }
}
