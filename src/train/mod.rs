//! Training networks. The loop is written once, above the `Step` that a backend implements.

mod batches;
mod burn_step;
mod data;
mod finishing;
#[cfg(feature = "flex")]
mod fused;
#[cfg(feature = "wgpu")]
mod gpu;
mod init;
mod recipe;
mod saving;
mod step;
mod steps;
mod stopping;
#[cfg(test)]
mod tests;
mod training;

pub(crate) use self::data::{Matrix, Run, SetSpec, TrainingSet};
pub(crate) use self::recipe::{REFERENCE_WIDTH, Recipe};
pub(crate) use self::steps::Steps;
pub(crate) use self::training::{Trained, Training};
