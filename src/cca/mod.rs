//! Canonical correlation analysis on Burn tensors in f64.

mod analysis;
mod decomposition;
mod discriminant;
mod significance;

use burn::tensor::{Device, Tensor};
use rayon::prelude::*;

pub use self::analysis::{BlockAnalysis, CcaAnalysis, CcaRequest};
use self::decomposition::svd;
pub(crate) use self::discriminant::Discriminant;
pub use self::significance::{FTest, PermutationTest};
use crate::dataset::{Inputs, Scaling};
use crate::tensors::{tensor, to_values};
use crate::{Error, Result, limits};

/// Directions with less than this share of the largest variance are taken as exact collinearity.
const RANK_TOLERANCE: f64 = 1e-11;

/// Rows are turned into tensors about this many cells at a time, which stay in cache.
const CHUNK_CELLS: usize = 1 << 15;

/// A set of columns, standardised over the rows in use.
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
        let chunks = rows.par_chunks((CHUNK_CELLS / width).max(256));
        chunks.flat_map_iter(|rows| to_values(self.tensor(rows, device).matmul(directions.clone()))).collect()
    }
}

/// The principal axes of a block, cut to its rank.
struct Axes {
    /// `[width, rank]`.
    directions: Tensor<2>,
    variances: Vec<f64>,
}

impl Axes {
    /// `None` if the matrix is zero.
    fn of_covariance(covariance: Tensor<2>) -> Option<Self> {
        let (_, mut variances, directions) = svd(covariance);
        let floor = variances[0] * RANK_TOLERANCE;
        variances.retain(|&variance| variance > floor);
        (!variances.is_empty()).then(|| Self { directions: directions.narrow(1, 0, variances.len()), variances })
    }

    /// With more columns than rows, the rows' own Gram matrix is the smaller one to decompose.
    fn of_wide_rows(rows: Tensor<2>) -> Option<Self> {
        let count = rows.dims()[0] as f64;
        let dual = Self::of_covariance(rows.clone().matmul(rows.clone().transpose()) / count)?;
        let directions = rows.transpose().matmul(dual.weighted(|variance| (variance * count).sqrt().recip()));
        Some(Self { directions, variances: dual.variances })
    }

    /// The directions, each times a function of its variance.
    fn weighted(&self, weight: impl Fn(f64) -> f64) -> Tensor<2> {
        let weights = self.variances.iter().map(|&variance| weight(variance)).collect();
        self.directions.clone() * tensor(weights, self.variances.len(), &self.directions.device())
    }

    fn whitening(&self, ridge: f64) -> Tensor<2> {
        self.weighted(|variance| (variance + ridge).sqrt().recip())
    }

    /// The block's covariance times `vectors`, which is `[width, count]`.
    fn covariance_times(&self, vectors: Tensor<2>) -> Tensor<2> {
        self.weighted(|variance| variance).matmul(self.directions.clone().transpose().matmul(vectors))
    }
}

/// All that CCA needs from the rows.
pub(crate) struct Moments {
    axes: [Axes; 2],
    /// `[x width, y width]`.
    cross: Tensor<2>,
}

/// One block's half of a solution. Matrices are `[width, roots]`.
pub(crate) struct Side {
    /// On standardised columns. Without a ridge, they give variates of variance 1.
    pub weights: Vec<f64>,
    /// The correlation of each column with each variate.
    pub loadings: Vec<f64>,
}

pub(crate) struct Solution {
    pub correlations: Vec<f64>,
    pub sides: [Side; 2],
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

impl Moments {
    /// `None` if either block is constant over `rows`.
    pub fn new(blocks: [Block; 2], rows: &[u32], device: &Device) -> Option<Self> {
        let widths = blocks.map(|block| block.inputs.width());
        let width = widths[0] + widths[1];
        let products = |chunk: &[u32]| {
            let values = blocks.map(|block| block.tensor(chunk, device));
            [(0, 0), (1, 1), (0, 1)].map(|(left, right)| {
                let is_needed = left != right || widths[left] <= rows.len();
                is_needed.then(|| values[left].clone().transpose().matmul(values[right].clone()))
            })
        };
        let add = |sums: [Option<Tensor<2>>; 3], mut more: [Option<Tensor<2>>; 3]| {
            let mut more = more.iter_mut();
            sums.map(|sum| sum.zip(more.next()?.take()).map(|(sum, more)| sum + more))
        };
        // Chunks are multiplied side by side, as many as their products leave room for, and summed in order.
        let chunk_rows = (CHUNK_CELLS / width).max(256);
let at_once = (64 * CHUNK_CELLS / (width * width)).clamp(1, 64);
        let batches = rows.chunks(chunk_rows * at_once);
        let sums =
            batches.flat_map(|batch| batch.par_chunks(chunk_rows).map(products).collect::<Vec<_>>()).reduce(add)?;
        let [x, y, cross] = sums.map(|sum| sum.map(|sum| sum / rows.len() as f64));
        let axes = |covariance: Option<Tensor<2>>, block: Block| match covariance {
            Some(covariance) => Axes::of_covariance(covariance),
            None => Axes::of_wide_rows(block.tensor(rows, device)),
        };
        Some(Self { axes: [axes(x, blocks[0])?, axes(y, blocks[1])?], cross: cross? })
    }

    pub fn ranks(&self) -> [usize; 2] {
        [0, 1].map(|side| self.axes[side].variances.len())
    }

    /// Each pair is signed so that the first block's largest loading is positive.
    pub fn solve(&self, ridges: [f64; 2]) -> Solution {
        let [x, y] = [0, 1].map(|side| self.axes[side].whitening(ridges[side]));
        let whitened = x.clone().transpose().matmul(self.cross.clone()).matmul(y.clone());
        let (left, correlations, right) = svd(whitened);
        let correlations: Vec<f64> = correlations.into_iter().map(|value| value.min(1.0)).collect();
        let side = |axes: &Axes, weights: Tensor<2>| {
            let covariances = axes.covariance_times(weights.clone());
            let spreads = (covariances.clone() * weights.clone()).sum_dim(0).sqrt() + 1e-300;
            Side { weights: to_values(weights), loadings: to_values(covariances / spreads) }
        };
        let mut sides = [side(&self.axes[0], x.matmul(left)), side(&self.axes[1], y.matmul(right))];

        let roots = correlations.len();
        for root in 0..roots {
            let loadings = sides[0].loadings[root..].iter().step_by(roots);
            // Columns that mirror each other tie but for rounding, and then the first decides.
            let largest =
                loadings.fold(0.0, |best: f64, &next| if next.abs() > best.abs() + 1e-9 { next } else { best });
            for matrix in sides.iter_mut().flat_map(|side| [&mut side.weights, &mut side.loadings]) {
                matrix[root..].iter_mut().step_by(roots).for_each(|value| *value = *value * largest.signum() + 0.0);
            }
        }
        Solution { correlations, sides }
    }

    /// The ridge that keeps a correlation from being 1 only because the rows are few; 0 if they are enough.
    pub fn needed_ridge(&self, rows: usize) -> f64 {
        if self.ranks().iter().sum::<usize>() >= rows { 0.5 } else { 0.0 }
    }
}
