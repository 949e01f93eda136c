//! Least squares, which is CCA against one number. One decomposition serves every ridge.

use super::moments::Moments;
use super::{Block, Pair, Sample, target_inputs};
use crate::dataset::Scaling;
use crate::model::{Network, Pipeline};
use crate::task::Head;
use crate::tensors::{tensor, to_values};

/// The regression of a numeric target on the inputs. A ridge is added to the diagonal of the inputs' covariance.
pub(crate) struct LeastSquares<'a> {
    sample: Sample<'a>,
    scaling: Scaling,
    /// `None` where the target or every input is constant.
    moments: Option<Moments>,
}

impl<'a> LeastSquares<'a> {
    /// `scaling` must centre the sample's rows, which leaves the intercept unpenalised.
    pub fn new(sample: Sample<'a>, scaling: Scaling) -> Self {
        let Sample { dataset, rows, device, .. } = sample;
        let target = target_inputs(&dataset.targets);
        let target_scaling = Scaling::standardise_for_analysis(&target, rows);
        let blocks = Pair {
            x: Block { inputs: &dataset.inputs, scaling: &scaling },
            y: Block { inputs: &target, scaling: &target_scaling },
        };
        let moments = Moments::new(blocks, rows, device);
        Self { sample, scaling, moments }
    }

    /// `[rows, ridges]`, in the table's units.
    pub fn predict(&self, rows: &[u32], ridges: &[f64]) -> Vec<f64> {
        let Sample { dataset, device, .. } = self.sample;
        let head = Head::fit(&dataset.targets, self.sample.rows);
        let weights = weights(self.moments.as_ref(), dataset.inputs.width(), ridges);
        let outputs = Block { inputs: &dataset.inputs, scaling: &self.scaling }.project(rows, &weights, device);
        outputs.into_iter().map(|output| head.in_table_units(output)).collect()
    }

    pub fn pipeline(&self, ridge: f64) -> Pipeline {
        pipeline(self.sample, &self.scaling, self.moments.as_ref(), ridge)
    }
}

/// `moments` are those of the inputs under `scaling`, and of the standardised target.
pub(super) fn pipeline(sample: Sample, scaling: &Scaling, moments: Option<&Moments>, ridge: f64) -> Pipeline {
    let inputs = sample.dataset.inputs.width();
    // Both blocks are centred, so the head holds the whole intercept.
    let network = Network::linear(inputs, &weights(moments, inputs, &[ridge]), &[0.0]);
    Pipeline::new(scaling.clone(), network, Head::fit(&sample.dataset.targets, sample.rows))
}

/// `[inputs, ridges]`. Along each principal axis, the slope is its covariance with the target over its variance.
fn weights(moments: Option<&Moments>, inputs: usize, ridges: &[f64]) -> Vec<f64> {
    let Some(Moments { axes: Pair { x: axes, .. }, cross }) = moments else { return vec![0.0; inputs * ridges.len()] };
    let covariances = to_values(axes.directions.clone().transpose().matmul(cross.clone()));
    let mut slopes = Vec::with_capacity(axes.rank() * ridges.len());
    for (covariance, variance) in covariances.iter().zip(&axes.variances) {
        slopes.extend(ridges.iter().map(|ridge| covariance / (variance + ridge)));
    }
    to_values(axes.directions.clone().matmul(tensor(slopes, ridges.len(), &cross.device())))
}
