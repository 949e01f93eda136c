//! What a ReLU network does to space: its local linear models, and its exact regions on a plane.

mod activity;
mod circle;
mod local;
mod plane;
mod polygon;
mod regions;
#[cfg(test)]
mod tests;

pub(crate) use self::activity::activity;
pub(crate) use self::circle::{circle_fit, tangent_polygon_error};
pub(crate) use self::local::LocalModels;
pub(crate) use self::plane::Plane;
pub(crate) use self::polygon::Point;
pub(crate) use self::regions::{MOST_REGIONS, Partition};
