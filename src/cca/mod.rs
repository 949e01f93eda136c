//! Canonical correlation analysis on Burn tensors in f64.

mod analysis;
mod canonical;
mod decomposition;
mod discriminant;
mod least_squares;
mod moments;
mod plane;
mod problem;
mod significance;
mod unit_means;
pub(crate) mod vectors;

use burn::tensor::{Device, Tensor};
use rayon::prelude::*;

pub use self::analysis::{BlockAnalysis, CcaAnalysis, CcaRequest};
pub(crate) use self::canonical::Canonical;
pub(crate) use self::least_squares::LeastSquares;
pub(crate) use self::plane::CanonicalPlane;
pub use self::significance::{FTest, PermutationTest};
use crate::dataset::{Dataset, Encoded, Inputs, Scaling};
use crate::task::Targets;
use crate::tensors::{tensor, to_values};
use crate::{Error, Result, limits};

/// Rows are turned into tensors about this many cells at a time, which stay in cache.
const CHUNK_CELLS: usize = 1 << 15;
const FEWEST_CHUNK_ROWS: usize = 256;

/// The rows that a linear model is fitted on.
#[derive(Clone, Copy)]
pub(crate) struct Sample<'a> {
    pub dataset: &'a Dataset,
    pub rows: &'a [u32],
    /// Standardises `rows`.
    pub standard: &'a Scaling,
    /// One that has f64.
    pub device: &'a Device,
}

/// A set of columns, centred and scaled over the rows in use.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub inputs: &'a Inputs,
    pub scaling: &'a Scaling,
}

impl Block<'_> {
    /// `[rows, width]`.
    fn tensor(self, rows: &[u32], device: &Device) -> Tensor<2> {
        tensor(self.inputs.scaled(rows, self.scaling), self.inputs.width(), device)
    }

    /// The rows' coordinates `[rows, count]` along directions `[width, count]`.
    pub fn project(self, rows: &[u32], directions: &[f64], device: &Device) -> Vec<f64> {
        let width = self.inputs.width();
        let directions = tensor(directions.to_vec(), directions.len() / width, device);
        let chunks = rows.par_chunks(chunk_rows(width));
        chunks.flat_map_iter(|rows| to_values(self.tensor(rows, device).matmul(directions.clone()))).collect()
    }
}

/// One value for each of the two blocks.
#[derive(Clone, Copy)]
struct Pair<T> {
    x: T,
    y: T,
}

/// Refuses a problem whose decomposition would take hours.
pub(crate) fn check_size(rows: usize, inputs: usize, remedy: &str) -> Result<()> {
    if rows.min(inputs) > limits::CCA_RANK {
        let limit = limits::CCA_RANK;
        return Err(Error::Limit(format!(
            "CCA takes at most {limit} rows or {limit} inputs, and here are {rows} and {inputs}; {remedy}"
        )));
    }
    Ok(())
}

fn chunk_rows(width: usize) -> usize {
    (CHUNK_CELLS / width).max(FEWEST_CHUNK_ROWS)
}

/// The target as a second block: an indicator for each class, or the one number.
fn target_inputs(targets: &Targets) -> Inputs {
    let column = match targets {
        Targets::Classes(classes) => Encoded::Levels { codes: classes.labels.clone(), count: classes.count },
        Targets::Numbers(values) => Encoded::Numbers { values: values.clone(), indicator: false },
    };
    Inputs::new(vec![column])
}

/// One column of a row-major matrix that has `width` of them.
fn column_of(matrix: &[f64], width: usize, column: usize) -> impl Iterator<Item = f64> {
    matrix.iter().skip(column).step_by(width).copied()
}
