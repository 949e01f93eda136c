//! From two blocks' covariances to their canonical correlations.

use burn::tensor::{Device, Tensor};
use rayon::prelude::*;

use super::decomposition::{Svd, svd};
use super::{Block, CHUNK_CELLS, Pair, chunk_rows, column_of};
use crate::tensors::{tensor, to_values};

/// Directions with less than this share of the largest variance are taken as exact collinearity.
const RANK_TOLERANCE: f64 = 1e-11;
/// Correlations or loadings this close differ only by rounding.
const ROUNDING: f64 = 1e-9;
/// Keeps the loadings of a variate with no variance finite.
const LEAST_SPREAD: f64 = 1e-300;
const MOST_CHUNKS_AT_ONCE: usize = 64;

/// The principal axes of a block, cut to its rank.
pub(super) struct Axes {
    /// `[width, rank]`.
    pub directions: Tensor<2>,
    pub variances: Vec<f64>,
}

impl Axes {
    /// `None` if the matrix is zero.
    fn of_covariance(covariance: Tensor<2>) -> Option<Self> {
        let Svd { values: mut variances, right, .. } = svd(covariance);
        let floor = variances[0] * RANK_TOLERANCE;
        variances.retain(|&variance| variance > floor);
        (!variances.is_empty()).then(|| Self { directions: right.narrow(1, 0, variances.len()), variances })
    }

    /// With more columns than rows, the rows' own Gram matrix is the smaller one to decompose.
    fn of_wide_rows(rows: Tensor<2>) -> Option<Self> {
        let count = rows.dims()[0] as f64;
        let dual = Self::of_covariance(rows.clone().matmul(rows.clone().transpose()) / count)?;
        let directions = rows.transpose().matmul(dual.weighted(|variance| (variance * count).sqrt().recip()));
        Some(Self { directions, variances: dual.variances })
    }

    pub fn rank(&self) -> usize {
        self.variances.len()
    }

    /// The directions, each times a function of its variance.
    pub fn weighted(&self, weight: impl Fn(f64) -> f64) -> Tensor<2> {
        let weights = self.variances.iter().map(|&variance| weight(variance)).collect();
        self.directions.clone() * tensor(weights, self.rank(), &self.directions.device())
    }

    /// `[width, rank]`.
    pub fn whitening(&self, ridge: f64) -> Tensor<2> {
        self.weighted(|variance| (variance + ridge).sqrt().recip())
    }

    /// The block's covariance times `vectors`, which is `[width, count]`.
    fn covariance_times(&self, vectors: Tensor<2>) -> Tensor<2> {
        self.weighted(|variance| variance).matmul(self.directions.clone().transpose().matmul(vectors))
    }
}

/// Sums of products of columns over some rows.
struct Products {
    /// `[width, width]`, or `None` for a block with more columns than there are rows.
    within: Pair<Option<Tensor<2>>>,
    /// `[x width, y width]`.
    cross: Tensor<2>,
}

impl Products {
    /// `None` if there are no rows.
    fn sum(blocks: Pair<Block>, rows: &[u32], device: &Device) -> Option<Self> {
        let of_chunk = |chunk: &[u32]| {
            let x = blocks.x.tensor(chunk, device);
            let y = blocks.y.tensor(chunk, device);
            let within = |values: &Tensor<2>| {
                (values.dims()[1] <= rows.len()).then(|| values.clone().transpose().matmul(values.clone()))
            };
            Self { within: Pair { x: within(&x), y: within(&y) }, cross: x.transpose().matmul(y) }
        };
        // Chunks are multiplied side by side, as many as their products leave room for, and summed in order.
        let width = blocks.x.inputs.width() + blocks.y.inputs.width();
        let chunk_rows = chunk_rows(width);
        let at_once = (MOST_CHUNKS_AT_ONCE * CHUNK_CELLS / (width * width)).clamp(1, MOST_CHUNKS_AT_ONCE);
        let batches = rows.chunks(chunk_rows * at_once);
        batches.flat_map(|batch| batch.par_chunks(chunk_rows).map(of_chunk).collect::<Vec<_>>()).reduce(Self::plus)
    }

    fn plus(self, more: Self) -> Self {
        let add = |sum: Option<Tensor<2>>, more: Option<Tensor<2>>| sum.zip(more).map(|(sum, more)| sum + more);
        let within = Pair { x: add(self.within.x, more.within.x), y: add(self.within.y, more.within.y) };
        Self { within, cross: self.cross + more.cross }
    }
}

/// All that CCA needs from the rows.
pub(super) struct Moments {
    pub axes: Pair<Axes>,
    /// The covariances `[x width, y width]`.
    pub cross: Tensor<2>,
}

impl Moments {
    /// `None` if either block is constant over `rows`.
    pub fn new(blocks: Pair<Block>, rows: &[u32], device: &Device) -> Option<Self> {
        let Products { within, cross } = Products::sum(blocks, rows, device)?;
        let count = rows.len() as f64;
        let axes = |products: Option<Tensor<2>>, block: Block| match products {
            Some(products) => Axes::of_covariance(products / count),
            None => Axes::of_wide_rows(block.tensor(rows, device)),
        };
        Some(Self { axes: Pair { x: axes(within.x, blocks.x)?, y: axes(within.y, blocks.y)? }, cross: cross / count })
    }

    pub fn ranks(&self) -> Pair<usize> {
        Pair { x: self.axes.x.rank(), y: self.axes.y.rank() }
    }

    /// Each pair of variates is signed so that the first block's largest loading is positive.
    pub fn solve(&self, ridges: Pair<f64>) -> Solution {
        let x_whitening = self.axes.x.whitening(ridges.x);
        let y_whitening = self.axes.y.whitening(ridges.y);
        let whitened = x_whitening.clone().transpose().matmul(self.cross.clone()).matmul(y_whitening.clone());
        let Svd { left, values, right } = svd(whitened);
        let mut x = Side::new(&self.axes.x, x_whitening.matmul(left));
        let mut y = Side::new(&self.axes.y, y_whitening.matmul(right));

        let roots = values.len();
        let signs: Vec<f64> = (0..roots).map(|root| sign_of_largest(column_of(&x.loadings, roots, root))).collect();
        x.orient(&signs);
        y.orient(&signs);
        Solution { correlations: values.into_iter().map(|value| value.min(1.0)).collect(), sides: Pair { x, y } }
    }
}

/// Columns that mirror each other tie but for rounding, and then the first decides.
pub(super) fn sign_of_largest(loadings: impl Iterator<Item = f64>) -> f64 {
    loadings.fold(0.0, |best: f64, next| if next.abs() > best.abs() + ROUNDING { next } else { best }).signum()
}

pub(super) struct Solution {
    /// One for each root, from the largest. There is always a first.
    pub correlations: Vec<f64>,
    pub sides: Pair<Side>,
}

impl Solution {
    pub fn roots(&self) -> usize {
        self.correlations.len()
    }

    /// Whether the first correlation is 1.
    pub fn is_perfect(&self) -> bool {
        self.correlations[0] > 1.0 - ROUNDING
    }
}

/// One block's half of a solution. Matrices are `[width, roots]`.
pub(super) struct Side {
    /// On standardised columns. Without a ridge, they give variates of variance 1.
    pub weights: Vec<f64>,
    /// The correlation of each column with each variate.
    pub loadings: Vec<f64>,
}

impl Side {
    fn new(axes: &Axes, weights: Tensor<2>) -> Self {
        let covariances = axes.covariance_times(weights.clone());
        let spreads = (covariances.clone() * weights.clone()).sum_dim(0).sqrt() + LEAST_SPREAD;
        Self { weights: to_values(weights), loadings: to_values(covariances / spreads) }
    }

    /// Gives each root its sign. Adding zero keeps a negative zero out of the results.
    fn orient(&mut self, signs: &[f64]) {
        for matrix in [&mut self.weights, &mut self.loadings] {
            matrix.iter_mut().zip(signs.iter().cycle()).for_each(|(value, sign)| *value = *value * sign + 0.0);
        }
    }
}
