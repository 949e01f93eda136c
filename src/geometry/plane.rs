//! A 2-D slice through the space of inputs.

use burn::tensor::Device;

use super::polygon::Affine;
use super::{Partition, Point, Window, Zones};
use crate::cca::{Block, Canonical};
use crate::dataset::{Dataset, Scaling};
use crate::model::Pipeline;

pub(crate) struct Plane {
    /// Each input in the table's units, as a function on the plane.
    inputs: Vec<Affine>,
    /// `[inputs, 2]`, from standardised inputs to the plane.
    projection: Vec<f64>,
    pub axes: [PlaneAxis; 2],
    /// Whether the plane is the whole space, so that rows lie in it and are not projections.
    pub is_whole_space: bool,
}

/// A coordinate is shown as `offset + unit * coordinate`.
#[derive(Clone, Debug)]
pub(crate) struct PlaneAxis {
    pub name: String,
    offset: f64,
    unit: f64,
}

impl PlaneAxis {
    pub fn shown(&self, coordinate: f64) -> f64 {
        self.offset + self.unit * coordinate
    }
}

impl Plane {
    /// The plane of the two canonical variates; `None` if the inputs span no plane.
    pub fn canonical(fit: &Canonical, standard: &Scaling) -> Option<Self> {
        let plane = fit.plane()?;
        let upward = if fit.correlations().len() > 1 { "second canonical variate" } else { "top residual component" };
        let axes =
            ["first canonical variate", upward].map(|name| PlaneAxis { name: name.into(), offset: 0.0, unit: 1.0 });
        Some(Self {
            inputs: unscaled(&plane.lift, standard),
            projection: plane.projection,
            axes,
            is_whole_space: false,
        })
    }

    /// The table's own space, if it has exactly two features and both are plain numbers.
    pub fn of_two_features(dataset: &Dataset, standard: &Scaling) -> Option<Self> {
        let names = dataset.schema.input_names();
        let is_plane = names.len() == 2 && dataset.schema.features.len() == 2 && !standard.scale.contains(&0.0);
        is_plane.then(|| {
            let identity = vec![1.0, 0.0, 0.0, 1.0];
            let axes = [0_usize, 1].map(|axis| PlaneAxis {
                name: names[axis].clone(),
                offset: standard.shift[axis],
                unit: standard.scale[axis].recip(),
            });
            Self { inputs: unscaled(&identity, standard), projection: identity, axes, is_whole_space: true }
        })
    }

    pub fn project(&self, block: Block, rows: &[u32], device: &Device) -> Vec<Point> {
        block.project(rows, &self.projection, device).as_chunks().0.to_vec()
    }

    /// `None` past the cap on regions.
    pub fn partition(&self, pipeline: &Pipeline, window: Window, zones: Zones) -> Option<Partition> {
        Partition::new(pipeline, &self.inputs, window, zones)
    }
}

/// `lift` is `[inputs, 2]`, from the plane to standardised inputs.
fn unscaled(lift: &[f64], standard: &Scaling) -> Vec<Affine> {
    let input = |(index, lift): (usize, &[f64])| {
        let shift = standard.shift[index];
        let scale = standard.scale[index];
        if scale == 0.0 { [0.0, 0.0, shift] } else { [lift[0] / scale, lift[1] / scale, shift] }
    };
    lift.chunks(2).enumerate().map(input).collect()
}
