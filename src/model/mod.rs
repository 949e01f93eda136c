//! Networks: their shape and weights, the Burn module that runs them, and the checkpoint that stores them.

mod basis;
mod checkpoint;
mod equation;
mod extents;
mod fitted;
mod member;
mod mlp;
mod network;
mod per_class;
mod pipeline;
pub(crate) mod sealed;
mod seen;
mod storage;

pub(crate) use self::basis::{Basis, RampCounts};
pub use self::equation::{Coefficient, Equation, EquationFit, Estimator, OddsRatio};
pub(crate) use self::extents::Extent;
pub(crate) use self::fitted::linear_parameters;
pub use self::fitted::{Model, Provenance};
pub(crate) use self::member::{Member, Piece, expand};
pub(crate) use self::mlp::{Mlp, to_floats};
#[cfg(feature = "flex")]
pub(crate) use self::network::Layer;
pub(crate) use self::network::{Network, Shape};
pub(crate) use self::per_class::ClassShapes;
pub(crate) use self::pipeline::{Body, Pipeline, Prepared};
pub(crate) use self::seen::SeenRows;
pub(crate) use self::storage::Outline;
