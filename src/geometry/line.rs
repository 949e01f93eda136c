//! The exact polyline that a model makes of a table's only feature.

use super::polygon::{Affine, Polygon, Window, value};
use super::{Partition, Point, Zones};
use crate::dataset::{Dataset, Encoded, FeatureKind, Scaling};
use crate::model::Pipeline;

/// The line is widened to a strip, across which nothing changes, so that the walk over a plane serves for it too.
const STRIP: Window = [[0.0, 1.0]; 2];

pub(crate) struct Line {
    /// Each input in the table's units, as a function on the strip. The first is the feature.
    inputs: Vec<Affine>,
}

impl Line {
    /// The feature's range, where it is not missing; `None` unless the table's only feature is a number that varies.
    pub fn of_one_feature(dataset: &Dataset, standard: &Scaling) -> Option<Self> {
        let [feature] = &dataset.schema.features[..] else { return None };
        let Encoded::Numbers { values, .. } = &dataset.inputs.columns[0] else { return None };
        let own = || values[..dataset.own_rows].iter().copied();
        let span = [own().fold(f64::INFINITY, f64::min), own().fold(f64::NEG_INFINITY, f64::max)];
        let varies = matches!(feature.kind, FeatureKind::Number { .. }) && standard.scale[0] != 0.0;
        varies.then(|| Self::new(span, dataset.inputs.width()))
    }

    /// Of `width` inputs, all but the first are held at 0.
    pub(super) fn new([from, to]: [f64; 2], width: usize) -> Self {
        let mut inputs = vec![[0.0; 3]; width];
        inputs[0] = [to - from, 0.0, from];
        Self { inputs }
    }

    /// `None` past the cap on regions.
    pub fn partition(&self, pipeline: &Pipeline) -> Option<Partition> {
        Partition::new(pipeline, &self.inputs, STRIP, Zones::Bands(&[]))
    }

    /// The ends and the kinks from left to right, in the table's units. `None` past the cap on regions.
    pub fn polyline(&self, pipeline: &Pipeline) -> Option<Vec<Point>> {
        let mut pieces: Vec<[Point; 2]> = Vec::new();
        let mut add = |region: &Polygon, outputs: &[Affine]| {
            let along = || region.0.iter().map(|corner| corner[0]);
            let ends = [along().fold(f64::INFINITY, f64::min), along().fold(f64::NEG_INFINITY, f64::max)];
            pieces.push(ends.map(|end| {
                [value(self.inputs[0], [end, 0.0]), pipeline.head.in_table_units(value(outputs[0], [end, 0.0]))]
            }));
        };
        Partition::visiting(pipeline, &self.inputs, STRIP, Zones::Bands(&[]), &mut add)?;
        pieces.sort_by(|a, b| a[0][0].total_cmp(&b[0][0]));
        let last = pieces.last()?[1];
        Some(pieces.iter().map(|piece| piece[0]).chain([last]).collect())
    }
}
