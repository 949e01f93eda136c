//! Networks: their shape and weights, the Burn module that runs them, and the checkpoint that stores them.

mod checkpoint;
mod classifier;
mod mlp;
mod network;
pub(crate) mod sealed;
mod storage;

pub use self::checkpoint::{Model, Provenance};
pub(crate) use self::classifier::{ClassShapes, Classifier, Decision, Prepared, argmax, softmax};
pub(crate) use self::mlp::{Mlp, to_floats};
pub(crate) use self::network::{Layer, Network, Shape};
pub(crate) use self::storage::Outline;
