//! What a ReLU network does to space: its local linear models, its integrals along a path, and its exact regions on a plane or a line.

mod activity;
mod circle;
mod levels;
mod line;
mod local;
mod path;
mod plane;
mod polygon;
mod regions;
mod strips;
mod switches;
mod tangent;
#[cfg(test)]
mod tests;
mod zones;

pub(crate) use self::activity::Activity;
pub(crate) use self::circle::{CircleError, tangent_polygon_error};
pub(crate) use self::line::Line;
pub(crate) use self::local::LocalModels;
pub(crate) use self::path::{Attribution, Contrast, Paths};
pub(crate) use self::plane::{Plane, PlaneAxis};
pub(crate) use self::polygon::{Point, Segment, Window};
pub(crate) use self::regions::{MOST_REGIONS, Partition};
pub(crate) use self::zones::{Zones, band_of};
