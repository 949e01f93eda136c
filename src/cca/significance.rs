//! Tests of whether canonical correlations differ from zero.

use burn::tensor::Device;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, FisherSnedecor};

use super::{Block, Moments, tensor, to_values};
use crate::random::Key;

/// A statistic with its F approximation.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct FTest {
    /// Wilks's Λ or Pillai's V.
    pub statistic: f64,
    /// The F value.
    pub f: f64,
    /// Degrees of freedom of the numerator.
    pub df1: f64,
    /// Degrees of freedom of the denominator.
    pub df2: f64,
    /// The chance of so large an F if the correlations are zero.
    pub p: f64,
}

/// Pillai's V set against its values with one block's rows shuffled.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct PermutationTest {
    /// The number of shuffles.
    pub permutations: usize,
    /// The share of arrangements, the observed one included, with a V at least as large.
    pub p: f64,
}

impl FTest {
    fn new(statistic: f64, f: f64, df1: f64, df2: f64) -> Self {
        let p = match FisherSnedecor::new(df1, df2) {
            Ok(_) if f == f64::INFINITY => 0.0,
            Ok(distribution) if f.is_finite() => distribution.sf(f),
            _ => f64::NAN,
        };
        Self { statistic, f, df1, df2, p }
    }
}

/// For each root, the test that it and all after it are zero, by Rao's F.
pub(super) fn wilks(correlations: &[f64], rows: usize, [p, q]: [usize; 2]) -> Vec<FTest> {
    let test = |root: usize| {
        let lambda: f64 = correlations[root..].iter().map(|rho| 1.0 - rho * rho).product();
        let a = (p - root) as f64;
let b = (q - root) as f64;
        let s = if a.min(b) == 1.0 { 1.0 } else { ((a * a * b * b - 4.0) / (a * a + b * b - 5.0)).sqrt() };
        let df2 = (rows as f64 - 1.5 - (p + q) as f64 / 2.0) * s - a * b / 2.0 + 1.0;
        FTest::new(lambda, (lambda.powf(-1.0 / s) - 1.0) * df2 / (a * b), a * b, df2)
    };
    (0..correlations.len()).map(test).collect()
}

pub(super) fn pillai(correlations: &[f64], rows: usize, [p, q]: [usize; 2]) -> FTest {
    let trace: f64 = correlations.iter().map(|rho| rho * rho).sum();
    let m = p.min(q) as f64;
let df1 = (p * q) as f64;
    let df2 = m * (rows as f64 - 1.0 + m - (p + q) as f64);
    FTest::new(trace, trace / (m - trace) * df2 / df1, df1, df2)
}

pub(super) fn permutation(
    (moments, ridges): (&Moments, [f64; 2]),
    (blocks, rows): ([Block; 2], &[u32]),
    permutations: usize,
    key: Key,
    device: &Device,
) -> PermutationTest {
    // Between whitened blocks, V is the squared size of the cross-covariance, so no shuffle needs a decomposition.
    let [x, y] =
        [0, 1].map(|side| blocks[side].project(rows, &to_values(moments.axes[side].whitening(ridges[side])), device));
    let [x_rank, y_rank] = moments.ranks();
    let x = tensor(x, x_rank, device).transpose();
    let trace = |order: &[&[f64]]| {
        to_values(x.clone().matmul(tensor(order.concat(), y_rank, device))).iter().map(|sum| sum * sum).sum::<f64>()
    };
    let in_order: Vec<&[f64]> = y.chunks(y_rank).collect();
    let observed = trace(&in_order) * (1.0 - 1e-12);
    let as_large = (0..permutations).into_par_iter().filter(|&index| {
        let mut order = in_order.clone();
        order.shuffle(&mut key.child(index).stream());
        trace(&order) >= observed
    });
    PermutationTest { permutations, p: (as_large.count() + 1) as f64 / (permutations + 1) as f64 }
}
