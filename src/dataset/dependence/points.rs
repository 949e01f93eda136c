//! Rows as points, and the search for their nearest others.

use rayon::prelude::*;

use super::columns::{COARSE_TIES, RANKED_VALUES, Ranked, halve};
use crate::random::Key;

/// The neighbours that each row may be joined to.
const LINKS: usize = 8;
/// The pairs of rows compared in one pass. A table with more is searched by cells, in several passes.
const PAIRS_IN_A_PASS: usize = 1 << 23;
const SMALLEST_CELL: usize = 128;
const PASSES: usize = 6;

/// Rows as points, one vector for each axis.
pub(super) struct Points(pub Vec<Vec<f32>>);

#[derive(Clone, Copy)]
pub(super) struct Neighbour {
    /// Squared.
    pub distance: f32,
    pub place: u32,
}

pub(super) fn by_distance(a: &Neighbour, b: &Neighbour) -> std::cmp::Ordering {
    a.distance.total_cmp(&b.distance).then(a.place.cmp(&b.place))
}

/// Plain ranks would crowd the subjects in the tails. This is near a normal score, with slope 1 in the middle.
fn score(rank: f64) -> f32 {
    (0.275 * ((rank + 0.05) / (1.05 - rank)).ln()) as f32
}

/// The squared distance that rounding hides. Adding it keeps ties from passing for closeness.
pub(super) fn rounding(columns: &[Ranked], rows: usize) -> f64 {
    let finest_step = 1.0 / rows.min(RANKED_VALUES) as f64;
    columns.iter().map(|column| column.ties().clamp(finest_step, COARSE_TIES).powi(2)).sum()
}

impl Points {
    pub fn new(columns: &[Ranked], rows: &[u32]) -> Self {
        Self(columns.par_iter().map(|column| rows.iter().map(|&row| score(column.rank(row))).collect()).collect())
    }

    pub fn len(&self) -> usize {
        self.0[0].len()
    }

    fn pick(&self, places: &[u32]) -> Self {
        Self(self.0.iter().map(|axis| places.iter().map(|&place| axis[place as usize]).collect()).collect())
    }

    /// The nearest first. There must be more than `count` points.
    pub fn nearest(&self, place: usize, count: usize) -> Vec<Neighbour> {
        let mut distances = vec![0.0_f32; self.len()];
        for axis in &self.0 {
            let own = axis[place];
            distances.iter_mut().zip(axis).for_each(|(sum, &other)| *sum += (other - own) * (other - own));
        }
        distances[place] = f32::INFINITY;
        let mut all: Vec<Neighbour> =
            distances.iter().zip(0_u32..).map(|(&distance, place)| Neighbour { distance, place }).collect();
        all.select_nth_unstable_by(count, by_distance);
        all[..count].sort_unstable_by(by_distance);
        all[..count].to_vec()
    }
}

/// Each point's nearest others: exactly in a small table, and from random k-d trees in a large one.
pub(super) fn nearest_to_all(points: &Points, key: Key) -> Vec<Vec<Neighbour>> {
    let cell_size = (PAIRS_IN_A_PASS / points.len()).max(SMALLEST_CELL);
    let passes = if points.len() <= cell_size { 1 } else { PASSES };
    let mut nearest: Vec<Vec<Neighbour>> = vec![Vec::new(); points.len()];
    for pass in 0..passes {
        let mut places: Vec<u32> = (0..points.len() as u32).collect();
        let found = search_cells(points, &mut places, cell_size, key.child(pass));
        for (place, found) in places.into_iter().zip(found) {
            let known = &mut nearest[place as usize];
            known.extend(found);
            known.sort_unstable_by(by_distance);
            known.dedup_by_key(|neighbour| neighbour.place);
            known.truncate(LINKS);
        }
    }
    nearest
}

/// Reorders `places` into cells, and gives for each in turn the nearest others of its cell.
fn search_cells(points: &Points, places: &mut [u32], cell_size: usize, key: Key) -> Vec<Vec<Neighbour>> {
    if places.len() <= cell_size {
        let places: &[u32] = places;
        let cell = points.pick(places);
        let in_table = |other: Neighbour| Neighbour { place: places[other.place as usize], ..other };
        let search = |own: usize| cell.nearest(own, LINKS).into_iter().map(in_table).collect::<Vec<_>>();
        return (0..places.len()).into_par_iter().map(search).collect();
    }
    let axis = &points.0[key.bits() as usize % points.0.len()];
    halve(places, |place| f64::from(axis[place as usize]));
    let (low, high) = places.split_at_mut(places.len() / 2);
    let (mut found, more) = rayon::join(
        || search_cells(points, low, cell_size, key.child(0)),
        || search_cells(points, high, cell_size, key.child(1)),
    );
    found.extend(more);
    found
}
