//! Subjects with no identifier, whose rows lie close together wherever they stand in the file.
//!
//! Under any smooth density, the log distance from a row's k-th nearest row to the next grows by 1/(k × dimension),
//! and no slower further out. Subjects of m rows leave a gap at k = m: the growth is fast there, and slow again after.
//! Correlated columns and curves only lower the dimension, and large clusters put their gap beyond the search.
//! Subjects that overlap leave no gap, and `overlap` looks for those.

use rayon::prelude::*;

use super::columns::{COARSE_TIES, MOST_COLUMNS, Ranked, rank_all, region, sample, spread};
use super::points::{Neighbour, Points, by_distance, nearest_to_all, rounding};
use super::sets::{Partition, equal_sets};
use super::{Clues, Target, clusters, overlap};
use crate::random::Key;
use crate::summaries::mean;

/// The rows whose neighbours are measured.
pub(super) const PROBES: usize = 512;
/// A gap is sought between each of these ranks of neighbour and the next.
const BANDS: [usize; 10] = [1, 2, 3, 5, 8, 12, 18, 27, 40, 60];
/// The growth beyond a gap is measured out to this multiple of its rank, and at least to `LEAST_REACH`.
const REACH: usize = 4;
const LEAST_REACH: usize = 12;
/// Fewer clusters than this are kinds of row, which new rows will share.
const FEWEST_SUBJECTS: usize = 14;
/// Fewer coarse columns than this form cells with gaps between them by nature, and are left out.
const MANY_COARSE_COLUMNS: usize = 24;
/// A column that ties more often than this is nearly constant, and would only set a few rows far apart.
const MOST_TIES: f64 = 0.7;
/// Rows are joined within this quantile of the probes' gaps. It errs high: to merge two subjects leaks nothing.
const RADIUS_QUANTILE: f64 = 0.7;
/// Overlapping subjects would chain up. So a unit stops at this many subjects' rows, and this fraction of the table.
const MOST_MERGED: usize = 8;

pub(super) struct Lookalikes {
    pub sets: Vec<Vec<u32>>,
    /// Whether they stand well apart from each other.
    pub are_clear: bool,
}

pub(super) fn find(clues: &Clues, target: &Target, rows: &[u32]) -> Option<Lookalikes> {
    let columns = telling_columns(clues, rows);
    if columns.len() < 2 || rows.len() < 3 * LEAST_REACH {
        return None;
    }
    let survey = Survey::new(&columns, region(&columns, rows, clues.key), clues.key);
    let bands = BANDS.array_windows().filter(|[_, far]| far * FEWEST_SUBJECTS <= survey.rows.len());
    let gap = bands.map(|&[near, far]| survey.gap(near, far)).max_by(|a, b| a.ratio.total_cmp(&b.ratio))?;

    // Where a thin curve meets its next turn the ratio nears 2, so a fainter gap needs the target to bear it out.
    let error = 1.0 / (survey.probes.len() as f64).sqrt();
    let are_clear = gap.ratio > 2.0 + 10.0 * error;
    let faint_ratio = if columns.len() >= 4 { 1.05 + 2.0 * error } else { 1.2 + 4.0 * error };
    let holds = are_clear || (gap.ratio > faint_ratio && survey.target_drop(&gap, target) > 4.0 * error);
    if !holds && !overlap::shows(clues, &columns, &survey.rows) {
        return None;
    }
    let neighbours = nearest_to_all(&Points::new(&columns, rows), clues.key);
    let mut partition =
        if holds { link(&neighbours, &gap, survey.radius(&gap)) } else { clusters::gather(&neighbours) };
    let places = equal_sets(0..rows.len() as u32, |place| u64::from(partition.root(place)));
    let sets = places.iter().map(|set| set.iter().map(|&place| rows[place as usize]).collect()).collect();
    Some(Lookalikes { sets, are_clear })
}

fn telling_columns<'a>(clues: &Clues<'a>, rows: &[u32]) -> Vec<Ranked<'a>> {
    let mut columns = rank_all(&sample(&clues.columns(), MOST_COLUMNS, clues.key), rows, clues.key);
    columns.retain(|column| column.ties() < MOST_TIES);
    let is_fine = |ranked: &Ranked| ranked.column.is_numeric() && ranked.ties() < COARSE_TIES;
    if columns.iter().filter(|&column| !is_fine(column)).count() < MANY_COARSE_COLUMNS {
        columns.retain(is_fine);
    }
    columns
}

struct Probe {
    row: u32,
    nearest: Vec<Neighbour>,
}

/// The neighbours of some of the rows of a region.
struct Survey {
    rows: Vec<u32>,
    probes: Vec<Probe>,
    rounding: f64,
}

/// A gap between two ranks of neighbour.
struct Gap {
    inner: usize,
    outer: usize,
    /// The growth of distance across it, over the growth beyond it.
    ratio: f64,
}

fn reach_beyond(rank: usize) -> usize {
    (REACH * rank).max(LEAST_REACH)
}

impl Survey {
    fn new(columns: &[Ranked], rows: Vec<u32>, key: Key) -> Self {
        let points = Points::new(columns, &rows);
        let count = reach_beyond(BANDS[BANDS.len() - 1]).min(rows.len() / 3);
        let places: Vec<usize> = spread(rows.len(), PROBES, key).collect();
        let probes =
            places.par_iter().map(|&place| Probe { row: rows[place], nearest: points.nearest(place, count) }).collect();
        Self { rounding: rounding(columns, rows.len()), rows, probes }
    }

    /// Ranks count from 1.
    fn log_distance(&self, probe: &Probe, rank: usize) -> f64 {
        (f64::from(probe.nearest[rank - 1].distance) + self.rounding).ln()
    }

    /// In proportion to one over the dimension, under a smooth density.
    fn growth(&self, from: usize, to: usize) -> f64 {
        let rise = mean(self.probes.iter().map(|probe| self.log_distance(probe, to) - self.log_distance(probe, from)))
            .unwrap_or(0.0);
        rise / (from..to).map(|rank| 1.0 / rank as f64).sum::<f64>()
    }

    fn gap(&self, inner: usize, outer: usize) -> Gap {
        let beyond = self.growth(outer + outer / 2, reach_beyond(outer));
        Gap { inner, outer, ratio: self.growth(inner, outer) / beyond.max(1e-9) }
    }

    /// How much of the target's likeness ends at the gap. A real signal carries across, and a periodic one reverses.
    fn target_drop(&self, gap: &Gap, target: &Target) -> f64 {
        let likeness = |from: usize, to: usize| {
            target.likeness(self.probes.iter().flat_map(|probe| {
                probe.nearest[from - 1..to].iter().map(move |other| [probe.row, self.rows[other.place as usize]])
            }))
        };
        let beyond = likeness(2 * gap.outer, reach_beyond(gap.outer));
        likeness(1, gap.inner) - (2.0 * beyond).max(-4.0 * beyond)
    }

    /// The squared distance within which rows are of one subject, from the middle of each probe's own widest gap.
    fn radius(&self, gap: &Gap) -> f32 {
        let middle_of_widest = |probe: &Probe| {
            let at = |rank: usize| self.log_distance(probe, rank);
            let width = |rank: usize| (at(rank + 1) - at(rank)) * (rank as f64).sqrt();
            let widest = (1..=2 * gap.outer).max_by(|&a, &b| width(a).total_cmp(&width(b))).unwrap_or(1);
            f64::midpoint(at(widest), at(widest + 1))
        };
        let mut middles: Vec<f64> = self.probes.iter().map(middle_of_widest).collect();
        middles.sort_unstable_by(|a, b| a.total_cmp(b));
        (middles[(RADIUS_QUANTILE * middles.len() as f64) as usize].exp() - self.rounding) as f32
    }
}

/// Single linkage, nearest first, up to a size. Every point joins its nearest, so that no stray row is left to leak.
fn link(nearest: &[Vec<Neighbour>], gap: &Gap, radius: f32) -> Partition {
    let mut links: Vec<(Neighbour, u32)> = Vec::new();
    for (neighbours, own) in nearest.iter().zip(0_u32..) {
        let within = neighbours.partition_point(|other| other.distance <= radius).max(1);
        links.extend(neighbours[..within].iter().map(|&other| (other, own)));
    }
    links.par_sort_unstable_by(|a, b| by_distance(&a.0, &b.0).then(a.1.cmp(&b.1)));
    let largest = (MOST_MERGED * gap.outer).min(nearest.len() / MOST_MERGED);
    let stray = (gap.inner / 2).max(1);
    let mut partition = Partition::new(nearest.len());
    for (other, own) in links {
        let sizes = [partition.size(own), partition.size(other.place)];
        if sizes[0] + sizes[1] <= largest || sizes[0].min(sizes[1]) <= stray {
            partition.join(own, other.place);
        }
    }
    partition
}
