//! Subjects with no identifier, whose rows overlap too much to leave a gap.
//!
//! Two things must show at once. The nearest rows are closer than in a normal cloud with the same correlations, and
//! they share what a linear fit leaves of the target, while rows a little further out share none of it.
//! Clusters and curved sheets give only the first, and a fine signal in independent rows only the second.

use std::ops::Range;

use rand::RngExt;
use rayon::prelude::*;

use super::Clues;
use super::columns::{Column, Ranked, rank_all, sample, spread};
use super::lookalikes::PROBES;
use super::points::{Neighbour, Points, rounding};
use crate::random::Key;
use crate::summaries::{dot, mean};
use crate::task::count_codes;

/// In a smaller table a few dozen neighbours span a whole class, so any signal fades among them.
const FEWEST_ROWS: usize = 200;
/// With fewer columns or dimensions, a model could learn a real signal as fine as the nearest rows.
const FEWEST_COLUMNS: usize = 4;
const LEAST_DIMENSION: f64 = 3.0;
/// The neighbours that are often of a row's own subject.
const NEAR: Range<usize> = 0..3;
/// The neighbours measured. Those past the first quarter are taken to be of other subjects.
const NEIGHBOURS: usize = 80;
/// Far out, subjects spread as a normal cloud does. Distances that grow this much faster show a sheet or clusters.
const MOST_FAR_GROWTH: f64 = 1.2;
/// Three standard errors of the likeness in a few hundred rows. Less gives a model next to nothing to remember.
const LEAST_LIKENESS: f64 = 0.12;
/// Independent normal rows give a crowding of 0, give or take 0.015.
const CLEAR: Bar = Bar { crowding: 0.06, lasting: 1.0 / 6.0 };
/// Fainter crowding counts only if the likeness ends outright,
const FAINT: Bar = Bar { crowding: 0.025, lasting: 1.0 / 15.0 };
/// and is weak enough for so few close pairs to explain,
const MOST_FAINT_LIKENESS: f64 = 0.3;
/// and in no more columns than this. More would set subjects well apart, and make the crowding noisier.
const MOST_FAINT_COLUMNS: usize = 16;
/// The normal clouds whose distances are averaged.
const CLOUDS: usize = 3;
/// A sum of this many rows with random signs is as good as normal.
const MIXED_ROWS: usize = 16;
/// More classes than this add little to a likeness that pools them.
const MOST_CLASSES: usize = 32;
/// An axis with less than this squared length of its own repeats the others.
const LEAST_LENGTH: f64 = 1e-6;

struct Bar {
    /// The least by which the nearest rows are too close, as a share of the cloud's rise in log distance from them.
    crowding: f64,
    /// The most of the nearest rows' likeness that may last further out.
    lasting: f64,
}

/// `rows` are those of one region, so the cost is fixed.
pub(super) fn shows(clues: &Clues, columns: &[Ranked], rows: &[u32]) -> bool {
    if columns.len() < FEWEST_COLUMNS || rows.len() < FEWEST_ROWS {
        return false;
    }
    // Ranks in the whole table would be cut short in a region, and unlike the cloud's.
    let columns: Vec<Column> = columns.iter().map(|ranked| ranked.column).collect();
    let columns = rank_all(&columns, rows, clues.key);
    let points = Points::new(&columns, rows);
    let count = NEIGHBOURS.min(rows.len() / 3);
    let middle = count / 4..count / 2;
    let far = count / 2..count;
    let places: Vec<usize> = spread(rows.len(), PROBES, clues.key).collect();
    let search = |points: &Points| -> Vec<Vec<Neighbour>> {
        places.par_iter().map(|&place| points.nearest(place, count)).collect()
    };

    let nearest = search(&points);
    let axes: Vec<Vec<f64>> = points.0.iter().map(|axis| centred(axis.iter().copied().map(f64::from))).collect();
    let residuals = Residuals::new(clues, &axes, rows);
    let likeness = |ranks: Range<usize>| residuals.likeness(&places, &nearest, ranks);
    let near_likeness = likeness(NEAR);
    if near_likeness < LEAST_LIKENESS {
        return false;
    }
    let lasting = likeness(middle).max(likeness(far.clone())) / near_likeness;

    let rounding = rounding(&columns, rows.len());
    let in_clouds = (0..CLOUDS).flat_map(|cloud| search(&normal_cloud(&axes, clues.key.child(cloud)))).collect();
    let own = Distances { nearest, rounding };
    let normal = Distances { nearest: in_clouds, rounding };
    let crowding = own.rise(NEAR, far.clone()) / normal.rise(NEAR, far.clone()) - 1.0;
    let growth = |distances: &Distances| distances.rise(far.start - 1..far.start, far.end - 1..far.end);
    let dimension = 2.0 * (far.end as f64 / far.start as f64).ln() / growth(&own);

    let may_be_faint = near_likeness < MOST_FAINT_LIKENESS && columns.len() <= MOST_FAINT_COLUMNS;
    let passes = |bar: Bar| crowding > bar.crowding && lasting < bar.lasting;
    dimension > LEAST_DIMENSION
        && growth(&own) < MOST_FAR_GROWTH * growth(&normal)
        && (passes(CLEAR) || (may_be_faint && passes(FAINT)))
}

struct Distances {
    /// For each probe.
    nearest: Vec<Vec<Neighbour>>,
    rounding: f64,
}

impl Distances {
    /// In the mean log of the squared distance, from some ranks of neighbour to others.
    fn rise(&self, from: Range<usize>, to: Range<usize>) -> f64 {
        let level = |ranks: Range<usize>| {
            let others = self.nearest.iter().flat_map(|nearest| &nearest[ranks.clone()]);
            mean(others.map(|other| (f64::from(other.distance) + self.rounding).ln())).unwrap_or(0.0)
        };
        level(to) - level(from)
    }
}

/// As many independent points, with the correlations of these centred axes. Mixing rows needs no matrix of full rank.
fn normal_cloud(axes: &[Vec<f64>], key: Key) -> Points {
    let count = axes[0].len();
    let mut random = key.stream();
    let mut sums = vec![vec![0.0_f64; count]; axes.len()];
    for place in (0..count).flat_map(|place| [place; MIXED_ROWS]) {
        let source = random.random_range(0..count);
        let sign = if random.random_bool(0.5) { 1.0 } else { -1.0 };
        sums.iter_mut().zip(axes).for_each(|(sum, axis)| sum[place] += sign * axis[source]);
    }
    let places: Vec<u32> = (0..count as u32).collect();
    let columns: Vec<Column> = sums.iter().map(|sum| Column::Numbers(sum)).collect();
    Points::new(&rank_all(&columns, &places, key), &places)
}

/// What a linear fit leaves of a numeric target's deciles, or of each class's indicator.
struct Residuals(Vec<Vec<f64>>);

impl Residuals {
    fn new(clues: &Clues, axes: &[Vec<f64>], rows: &[u32]) -> Self {
        let strata = || rows.iter().map(|&row| clues.strata[row as usize]);
        let targets = if clues.numbers.is_some() {
            vec![centred(strata().map(f64::from))]
        } else {
            let counts = count_codes(strata(), clues.stratum_count());
            let classes: Vec<u32> = (0..counts.len() as u32).filter(|&class| counts[class as usize] > 0).collect();
            let indicator = |class: u32| centred(strata().map(|stratum| f64::from(u8::from(stratum == class))));
            sample(&classes, MOST_CLASSES, clues.key).into_iter().map(indicator).collect()
        };
        let mut basis: Vec<Vec<f64>> = Vec::new();
        for axis in axes {
            let own = remainder(axis.clone(), &basis);
            if dot(&own, &own) > LEAST_LENGTH {
                basis.push(own);
            }
        }
        Self(targets.into_iter().map(|target| remainder(target, &basis)).collect())
    }

    /// The correlation between the probes at `places` and their neighbours of these ranks.
    fn likeness(&self, places: &[usize], nearest: &[Vec<Neighbour>], ranks: Range<usize>) -> f64 {
        let covariance = |values: &Vec<f64>| {
            let around =
                |others: &[Neighbour]| mean(others.iter().map(|other| values[other.place as usize])).unwrap_or(0.0);
            mean(places.iter().zip(nearest).map(|(&place, others)| values[place] * around(&others[ranks.clone()])))
                .unwrap_or(0.0)
        };
        let variance: f64 = self.0.iter().map(|values| dot(values, values) / values.len() as f64).sum();
        self.0.iter().map(covariance).sum::<f64>() / variance.max(f64::EPSILON)
    }
}

/// The vectors of `basis` must be at right angles to each other.
fn remainder(mut values: Vec<f64>, basis: &[Vec<f64>]) -> Vec<f64> {
    for axis in basis {
        let slope = dot(&values, axis) / dot(axis, axis);
        values.iter_mut().zip(axis).for_each(|(value, along)| *value -= slope * along);
    }
    values
}

fn centred(values: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    let centre = mean(values.clone()).unwrap_or(0.0);
    values.map(|value| value - centre).collect()
}
