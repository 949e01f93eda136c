//! Tests of whether canonical correlations differ from zero.

use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, FisherSnedecor};

use super::problem::Solved;
use super::unit_means::unit_means;
use super::{Block, Pair};
use crate::Note;
use crate::dataset::{Scaling, Units};
use crate::random::Key;
use crate::tensors::{tensor, to_values};

const DEFAULT_PERMUTATIONS: usize = 999;
/// Beyond this many rows × ranks, shuffling takes far longer than the analysis and the F tests are accurate anyway.
const MOST_DEFAULT_PERMUTATION_WORK: usize = 2_000_000;
/// A shuffle whose statistic falls short by this share ties with the observed one but for rounding.
const TIE: f64 = 1e-12;
/// Two points always lie on a line.
const FEWEST_UNITS: usize = 3;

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

/// Pillai's V set against its values with one block's units shuffled.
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

#[derive(Clone, Copy)]
pub(super) struct Shuffles {
    /// `None` for the default.
    pub count: Option<usize>,
    pub key: Key,
}

#[derive(Default)]
pub(super) struct Tests {
    pub wilks: Vec<FTest>,
    pub pillai: Option<FTest>,
    pub permutation: Option<PermutationTest>,
    pub notes: Vec<Note>,
}

impl Tests {
    /// Counts and shuffles `units`, which go by position among the solved rows.
    pub fn new(solved: &Solved, units: &Units, shuffles: Shuffles) -> Self {
        if units.count == solved.rows.len() {
            return Self::on_rows(solved, shuffles);
        }
        let untested = || Self { notes: vec![Note::NoTestsOnUnits { units: units.count }], ..Self::default() };
        Self::on_unit_means(solved, units, shuffles).unwrap_or_else(untested)
    }

    /// The F approximations do not hold with a ridge.
    fn on_rows(solved: &Solved, shuffles: Shuffles) -> Self {
        let correlations = &solved.solution.correlations;
        let rows = solved.rows.len();
        let ranks = solved.moments.ranks();
        let has_ridge = solved.ridge.size > 0.0;
        let shuffles_by_default = has_ridge || rows * ranks.x * ranks.y <= MOST_DEFAULT_PERMUTATION_WORK;
        let permutations = shuffles.count.unwrap_or(if shuffles_by_default { DEFAULT_PERMUTATIONS } else { 0 });
        Self {
            wilks: if has_ridge { Vec::new() } else { wilks(correlations, rows, ranks) },
            pillai: (!has_ridge).then(|| pillai(correlations, rows, ranks)),
            permutation: (permutations > 0).then(|| permutation(solved, permutations, shuffles.key)),
            notes: Vec::new(),
        }
    }

    /// `None` if the units are too few, or one block's means are all alike.
    fn on_unit_means(solved: &Solved, units: &Units, shuffles: Shuffles) -> Option<Self> {
        if units.count < FEWEST_UNITS {
            return None;
        }
        let x = unit_means(solved.blocks.x, solved.rows, units);
        let y = unit_means(solved.blocks.y, solved.rows, units);
        let rows = x.all_rows();
        let x_scaling = Scaling::standardise_for_analysis(&x, &rows);
        let y_scaling = Scaling::standardise_for_analysis(&y, &rows);
        let blocks =
            Pair { x: Block { inputs: &x, scaling: &x_scaling }, y: Block { inputs: &y, scaling: &y_scaling } };
        let of_means = Solved::new(blocks, &rows, solved.ridge, solved.device)?;

        let mut tests = Self::on_rows(&of_means, shuffles);
        tests.wilks.truncate(solved.solution.roots());
        tests.notes.push(Note::TestsOnUnits { units: units.count });
        if of_means.ridge.size > solved.ridge.size {
            tests.notes.push(Note::TooFewUnitsForF { units: units.count });
        }
        Some(tests)
    }
}

/// For each root, the test that it and all after it are zero, by Rao's F.
fn wilks(correlations: &[f64], rows: usize, ranks: Pair<usize>) -> Vec<FTest> {
    let test = |root: usize| {
        let lambda: f64 = correlations[root..].iter().map(|rho| 1.0 - rho * rho).product();
        let p = (ranks.x - root) as f64;
        let q = (ranks.y - root) as f64;
        let s = if p.min(q) == 1.0 { 1.0 } else { ((p * p * q * q - 4.0) / (p * p + q * q - 5.0)).sqrt() };
        let df1 = p * q;
        let df2 = (rows as f64 - 1.5 - (ranks.x + ranks.y) as f64 / 2.0) * s - df1 / 2.0 + 1.0;
        FTest::new(lambda, (lambda.powf(-1.0 / s) - 1.0) * df2 / df1, df1, df2)
    };
    (0..correlations.len()).map(test).collect()
}

fn pillai(correlations: &[f64], rows: usize, ranks: Pair<usize>) -> FTest {
    let trace: f64 = correlations.iter().map(|rho| rho * rho).sum();
    let roots = correlations.len() as f64;
    let df1 = (ranks.x * ranks.y) as f64;
    let df2 = roots * (rows as f64 - 1.0 + roots - (ranks.x + ranks.y) as f64);
    FTest::new(trace, trace / (roots - trace) * df2 / df1, df1, df2)
}

/// Between whitened blocks, V is the squared size of the cross-covariance, so no shuffle needs a decomposition.
fn permutation(solved: &Solved, permutations: usize, key: Key) -> PermutationTest {
    let &Solved { blocks, rows, device, .. } = solved;
    let axes = &solved.moments.axes;
    let ranks = solved.moments.ranks();
    let ridges = solved.ridge.by_block();
    let x = blocks.x.project(rows, &to_values(axes.x.whitening(ridges.x)), device);
    let y = blocks.y.project(rows, &to_values(axes.y.whitening(ridges.y)), device);
    let x = tensor(x, ranks.x, device).transpose();
    let trace = |order: &[&[f64]]| {
        to_values(x.clone().matmul(tensor(order.concat(), ranks.y, device))).iter().map(|sum| sum * sum).sum::<f64>()
    };
    let in_order: Vec<&[f64]> = y.chunks(ranks.y).collect();
    let observed = trace(&in_order) * (1.0 - TIE);
    let as_large = (0..permutations).into_par_iter().filter(|&index| {
        let mut order = in_order.clone();
        order.shuffle(&mut key.child(index).stream());
        trace(&order) >= observed
    });
    PermutationTest { permutations, p: (as_large.count() + 1) as f64 / (permutations + 1) as f64 }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::cca::problem::Ridge;
    use crate::dataset::{Encoded, Inputs};
    use crate::{Backend, BackendChoice, Unit};

    /// Tests two blocks over units of 1 to 40 rows. Each column has an effect of the unit, of size `own`, another of
    /// size `shared` that all columns have in common, and noise in each row.
    fn simulate(seed: u64, units: u32, own: f64, shared: f64) -> Tests {
        let mut random = Key::new(seed).stream();
        let codes: Vec<u32> = (0..units).flat_map(|unit| vec![unit; random.random_range(1..=40_usize)]).collect();
        let mut noise = |count: usize| (0..count).map(|_| random.random_range(-1.0..1.0)).collect::<Vec<f64>>();
        let common = noise(units as usize);
        let mut column = || {
            let effects = noise(units as usize);
            let mut values = noise(codes.len());
            for (value, &unit) in values.iter_mut().zip(&codes) {
                *value += own * effects[unit as usize] + shared * common[unit as usize];
            }
            Encoded::Numbers { values, indicator: false }
        };
        let x = Inputs::new(vec![column(), column(), column()]);
        let y = Inputs::new(vec![column(), column()]);
        let rows = x.all_rows();
        let x_scaling = Scaling::standardise(&x, &rows);
        let y_scaling = Scaling::standardise(&y, &rows);
        let blocks =
            Pair { x: Block { inputs: &x, scaling: &x_scaling }, y: Block { inputs: &y, scaling: &y_scaling } };
        let device = Backend::new(BackendChoice::Auto).unwrap().host().device;
        let solved = Solved::new(blocks, &rows, Ridge { size: 0.0, on_both_blocks: true }, &device).unwrap();
        let shuffles = Shuffles { count: Some(19), key: Key::new(seed) };
        Tests::new(&solved, &Units::new(Unit::Lookalikes, &codes), shuffles)
    }

    #[test]
    fn tests_hold_their_level_on_units_of_unequal_size() {
        for own in [0.0, 1.0] {
            let trials: Vec<Tests> = (0..100).map(|seed| simulate(seed, 40, own, 0.0)).collect();
            assert!(trials.iter().filter(|tests| tests.pillai.unwrap().p <= 0.05).count() <= 14);
            assert!(trials.iter().filter(|tests| tests.permutation.unwrap().p <= 0.05).count() <= 14);
        }
    }

    #[test]
    fn a_relation_between_units_is_found() {
        assert!(simulate(0, 40, 0.5, 1.0).pillai.unwrap().p < 1e-3);
    }

    #[test]
    fn few_units_get_only_the_permutation_test_or_none() {
        let few = simulate(0, 5, 1.0, 0.0);
        assert!(few.wilks.is_empty() && few.pillai.is_none() && few.permutation.is_some());
        assert!(few.notes.contains(&Note::TooFewUnitsForF { units: 5 }));
        assert_eq!(simulate(0, 2, 1.0, 0.0).notes, [Note::NoTestsOnUnits { units: 2 }]);
    }
}
