//! A 2-D slice through the space of inputs.

use burn::tensor::Device;

use super::{Partition, Point};
use crate::cca::{Block, Discriminant};
use crate::dataset::{Dataset, Scaling};
use crate::model::Classifier;

pub(crate) struct Plane {
    /// Each input in the table's units, as a function `a u + b v + c` on the plane.
    inputs: Vec<[f64; 3]>,
    /// `[inputs, 2]`, from standardised inputs to the plane.
    projection: Vec<f64>,
    /// Each axis's name, and the offset and unit that turn a coordinate into what is shown.
    pub axes: [(String, f64, f64); 2],
    /// Whether the plane is the whole space, so that rows lie in it and are not projections.
    pub is_whole_space: bool,
}

impl Plane {
    /// The plane of the two canonical variates; `None` if the inputs span no plane.
    pub fn canonical(fit: &Discriminant, standard: &Scaling) -> Option<Self> {
        let [projection, lift] = fit.plane()?;
        let second = if fit.correlations().len() > 1 { "second canonical variate" } else { "top residual component" };
        let axes = ["first canonical variate", second].map(|name| (name.into(), 0.0, 1.0));
        Some(Self { inputs: unscaled(&lift, standard), projection, axes, is_whole_space: false })
    }

    /// The table's own space, if it has exactly two features and both are plain numbers.
    pub fn of_two_features(dataset: &Dataset, standard: &Scaling) -> Option<Self> {
        let names = dataset.schema.input_names();
        let is_plane = names.len() == 2 && dataset.schema.features.len() == 2 && !standard.scale.contains(&0.0);
        is_plane.then(|| {
            let identity = vec![1.0, 0.0, 0.0, 1.0];
            let axes = [0, 1].map(|axis| (names[axis].clone(), standard.shift[axis], standard.scale[axis].recip()));
            Self { inputs: unscaled(&identity, standard), projection: identity, axes, is_whole_space: true }
        })
    }

    pub fn project(&self, block: Block, rows: &[u32], device: &Device) -> Vec<Point> {
        block.project(rows, &self.projection, device).as_chunks().0.to_vec()
    }

    /// `None` past the cap on regions.
    pub fn partition(&self, model: &Classifier, window: [[f64; 2]; 2]) -> Option<Partition> {
        Partition::new(&model.network, &scaled(&self.inputs, &model.scaling), window)
    }
}

fn unscaled(lift: &[f64], standard: &Scaling) -> Vec<[f64; 3]> {
    let input = |((lift, &shift), &scale): ((&[f64], &f64), &f64)| {
        if scale == 0.0 { [0.0, 0.0, shift] } else { [lift[0] / scale, lift[1] / scale, shift] }
    };
    lift.chunks(2).zip(&standard.shift).zip(&standard.scale).map(input).collect()
}

/// Inputs in the table's units, as a model sees them.
pub(super) fn scaled(inputs: &[[f64; 3]], scaling: &Scaling) -> Vec<[f64; 3]> {
    inputs
        .iter()
        .zip(&scaling.shift)
        .zip(&scaling.scale)
        .map(|(([a, b, c], shift), scale)| [a * scale, b * scale, (c - shift) * scale])
        .collect()
}
