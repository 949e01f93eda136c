//! What the report draws from single rows and exact regions.

use crate::evaluate::Prediction;
use crate::geometry::{Partition, PlaneAxis, Point, Window};

#[derive(Clone, Debug, Default)]
pub(crate) struct Pictures {
    /// False for results that were read back, so that a missing picture says nothing of the table.
    pub are_known: bool,
    /// For numbers, the rising values of the target that part the bands of colour.
    pub levels: Vec<f64>,
    pub canonical: Option<Scatter>,
    pub slice: Option<Slice>,
    /// In place of a slice, where one number predicts another.
    pub profile: Option<Profile>,
    /// For numbers, a sample of the saved candidate's held-out predictions.
    pub predictions: Vec<Prediction>,
}

/// Rows on a plane.
#[derive(Clone, Debug)]
pub(crate) struct Scatter {
    pub axes: [PlaneAxis; 2],
    pub window: Window,
    /// A sample.
    pub rows: Vec<ShownRow>,
    pub is_whole_space: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ShownRow {
    /// Its class, or the band of its target.
    pub zone: usize,
    pub point: Point,
}

#[derive(Clone, Debug)]
pub(crate) struct Slice {
    /// The table's two features, or else the canonical plane.
    pub scatter: Scatter,
    pub panels: Vec<Panel<Partition>>,
}

/// Points are the feature and the target, in the table's units.
#[derive(Clone, Debug)]
pub(crate) struct Profile {
    /// A sample.
    pub rows: Vec<Point>,
    /// Each is the vertices of a polyline.
    pub panels: Vec<Panel<Vec<Point>>>,
}

/// One model's drawing. The order is linear CCA, the additive model, the best drawable network of each depth, and the
/// ensemble if it is saved.
#[derive(Clone, Debug)]
pub(crate) struct Panel<Drawing> {
    /// `None` for CCA.
    pub network: Option<String>,
    pub drawing: Drawing,
}
