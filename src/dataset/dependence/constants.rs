//! Subjects with no identifier, whose rows share exact values such as an age and a height while the rest vary.
//!
//! The sign is two measurements that tie together far more often than chance allows, though neither follows the other.

use rayon::prelude::*;

use super::columns::{COARSE_TIES, Ranked, region, spread};
use super::lookalikes::Lookalikes;
use super::sets::{equal_sets, pairs, repeats};
use super::{Clues, Target};
use crate::random::Key;
use crate::summaries::mean;

/// What describes a subject comes early, even in a wide table.
const LEADING_COLUMNS: usize = 128;
/// The rows that are compared with all others.
const PROBES: usize = 256;
/// Two columns are worth a look when they tie together this many times more often than by chance,
const LEAST_LIFT: f64 = 1.5;
/// and by this many standard errors, of which hundreds of pairs of columns are tried.
const STANDARD_ERRORS: f64 = 6.0;
/// The lift that convinces for two columns. A correlation of 0.9 gives 2.3.
const LIFT_OF_TWO: f64 = 3.0;
/// The same for more, over their finest two. Two columns and their sum give 1.4.
const LIFT_OF_MORE: f64 = 1.8;
/// A further column is constant too if it ties in this share of a subject's pairs of rows.
const CONSTANT_SHARE: f64 = 0.9;
/// Half the mean gap between random ranks.
const SMOOTH_STEP: f64 = 1.0 / 6.0;
/// Fewer sets than this are categories with their attributes.
const FEWEST_SUBJECTS: usize = 15;
/// Two rows for each subject make half the rows repeats. Ties among small counts make fewer.
const LEAST_REPEATS: f64 = 0.4;
/// Rows that share less of their target give a model next to nothing to remember.
const LEAST_LIKENESS: f64 = 0.15;

pub(super) fn find(clues: &Clues, target: &Target, rows: &[u32]) -> Option<Lookalikes> {
    let numeric = clues.columns().into_iter().filter(|column| column.is_numeric()).take(LEADING_COLUMNS);
    let ranked = numeric.map(|column| Ranked::new(column, rows, clues.key));
    let has_rare_ties = |column: &Ranked| (f64::MIN_POSITIVE..COARSE_TIES).contains(&column.ties());
    let columns: Vec<Ranked> = ranked.filter(has_rare_ties).take(u32::BITS as usize).collect();
    if columns.len() < 2 {
        return None;
    }
    let constants = constant_columns(&columns, &region(&columns, rows, clues.key), clues.key)?;
    let absorb = |row: u32, hash: u64, place: usize| {
        xxhash_rust::xxh3::xxh3_64_with_seed(&columns[place].column.at(row).to_le_bytes(), hash)
    };
    let sets = equal_sets(rows.iter().copied(), |row| bits(constants).fold(0, |hash, place| absorb(row, hash, place)));
    let holds = sets.len() >= FEWEST_SUBJECTS
        && repeats(&sets) as f64 >= LEAST_REPEATS * rows.len() as f64
        && target.likeness(pairs(&sets)) >= LEAST_LIKENESS;
    holds.then_some(Lookalikes { sets, are_clear: true })
}

/// A bit for each column that is constant within subjects.
fn constant_columns(columns: &[Ranked], rows: &[u32], key: Key) -> Option<u32> {
    let ties = Ties::count(columns, rows, key);
    let mut couples = ties.suspect_couples();
    couples.sort_by(|a, b| b.excess().total_cmp(&a.excess()));
    let is_rough = |couple: &&Couple| !follows(&columns[couple.finer], &columns[couple.coarser], rows);
    let couple = couples.iter().take(columns.len()).find(is_rough)?;

    let both = (1_u32 << couple.finer) | (1_u32 << couple.coarser);
    let within_subjects = couple.observed - couple.expected;
    let is_constant = |&bit: &u32| ties.share(both | bit) * ties.pairs >= CONSTANT_SHARE * within_subjects;
    let constants = (0..columns.len()).map(|place| 1_u32 << place).filter(is_constant).fold(0, |all, bit| all | bit);

    let mut chances: Vec<f64> = bits(constants).map(|place| ties.chances[place]).collect();
    chances.sort_by(|a, b| a.total_cmp(b));
    let least_lift = if constants == both { LIFT_OF_TWO } else { LIFT_OF_MORE };
    let share = ties.share(constants);
    (share >= least_lift * chances[0] * chances[1] && share * FEWEST_SUBJECTS as f64 <= 1.0).then_some(constants)
}

/// Whether `other` changes little from each value of `lead` to the next, as a year of birth does with age.
fn follows(lead: &Ranked, other: &Ranked, rows: &[u32]) -> bool {
    let mut rows: Vec<u32> = rows.iter().copied().filter(|&row| !lead.column.at(row).is_nan()).collect();
    rows.sort_by(|&a, &b| lead.column.at(a).total_cmp(&lead.column.at(b)));
    rows.dedup_by_key(|row| lead.column.at(*row));
    mean(rows.array_windows().map(|&[row, next]| (other.rank(row) - other.rank(next)).abs())).unwrap_or(0.0)
        < SMOOTH_STEP
}

/// Which columns tie, in pairs of rows.
struct Ties {
    /// A bit for each column that ties, for each pair with any.
    masks: Vec<u32>,
    pairs: f64,
    /// For each column, the share of pairs that tie.
    chances: Vec<f64>,
}

/// Two columns, and the pairs of rows that tie in both.
struct Couple {
    finer: usize,
    coarser: usize,
    observed: f64,
    expected: f64,
}

impl Couple {
    /// In standard errors.
    fn excess(&self) -> f64 {
        (self.observed - self.expected) / (self.observed + 1.0).sqrt()
    }
}

impl Ties {
    fn count(columns: &[Ranked], rows: &[u32], key: Key) -> Self {
        let cells: Vec<Vec<f64>> =
            columns.iter().map(|ranked| rows.iter().map(|&row| ranked.column.at(row)).collect()).collect();
        let masks_of = |&probe: &usize| {
            let mut masks = vec![0_u32; rows.len()];
            for (place, values) in cells.iter().enumerate() {
                let own = values[probe];
                masks.iter_mut().zip(values).for_each(|(mask, &value)| *mask |= u32::from(value == own) << place);
            }
            masks[probe] = 0;
            masks.retain(|&mask| mask != 0);
            masks
        };
        let probes: Vec<usize> = spread(rows.len(), PROBES, key).collect();
        let masks: Vec<u32> = probes.par_iter().flat_map_iter(masks_of).collect();
        let pairs = (probes.len() * (rows.len() - 1)) as f64;
        let mut ties = Self { masks, pairs, chances: Vec::new() };
        ties.chances = (0..columns.len()).map(|place| ties.share(1 << place)).collect();
        ties
    }

    /// The share of pairs that tie in all these columns.
    fn share(&self, columns: u32) -> f64 {
        self.masks.iter().filter(|&&mask| mask & columns == columns).count() as f64 / self.pairs
    }

    fn suspect_couples(&self) -> Vec<Couple> {
        let width = self.chances.len();
        let mut counts = vec![0_u32; width * width];
        for &mask in self.masks.iter().filter(|mask| !mask.is_power_of_two()) {
            bits(mask).for_each(|a| bits(mask).for_each(|b| counts[a * width + b] += 1));
        }
        let couple = |(place, &count): (usize, &u32)| {
            let finer = place / width;
            let coarser = place % width;
            let expected = self.chances[finer] * self.chances[coarser] * self.pairs;
            let is_in_order = (self.chances[finer], finer) < (self.chances[coarser], coarser);
            is_in_order.then_some(Couple { finer, coarser, observed: f64::from(count), expected })
        };
        let couples = counts.iter().enumerate().filter_map(couple);
        couples
            .filter(|couple| couple.observed > LEAST_LIFT * couple.expected && couple.excess() > STANDARD_ERRORS)
            .collect()
    }
}

/// The places of the bits that are set.
fn bits(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        place
    })
}
