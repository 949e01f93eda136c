//! Rows that were copied, as by oversampling or a careless join.

use super::columns::{Column, MOST_COLUMNS, RANKED_VALUES, rank_all, sample};
use super::sets::{equal_sets, pairs, repeats};
use super::{Clues, Target};
use crate::summaries::mean;
use crate::task::count_codes;

/// Fewer copies than this are accidents.
const FEWEST_COPIES: usize = 5;
/// Copies move a score when they are this share of the table,
const SHARE_OF_TABLE: f64 = 0.02;
/// or this share of one class.
const SHARE_OF_STRATUM: f64 = 0.1;
/// Fewer distinct rows than this are the cells of a design.
const FEWEST_DISTINCT: usize = 20;
/// Correlated columns repeat more often than independent ones, so the excess must be severalfold.
const TIMES_CHANCE: f64 = 3.0;
/// A copy brings its target along, where rows that are equal by nature often differ in it.
const LEAST_LIKENESS: f64 = 0.8;
/// A set of over one row in this many, with mixed targets, is a common state such as all zeros.
const COMMON_STATE: usize = 20;
/// In a table of measurements these tell all rows apart, and the other columns need not be read.
const FIRST_COLUMNS: usize = 8;

pub(super) fn find(clues: &Clues, target: &Target) -> Option<Vec<Vec<u32>>> {
    let rows = clues.strata.len();
    let hashes = clues.inputs.row_hashes_of_first(FIRST_COLUMNS);
    let mut sets = equal_sets(0..rows as u32, |row| hashes[row as usize]);
    if !sets.is_empty() && clues.inputs.columns.len() > FIRST_COLUMNS {
        let hashes = clues.inputs.row_hashes();
        sets = equal_sets(0..rows as u32, |row| hashes[row as usize]);
    }
    let is_mixed = |set: &[u32]| set.iter().any(|&row| clues.strata[row as usize] != clues.strata[set[0] as usize]);
    sets.retain(|set| set.len() * COMMON_STATE <= rows || !is_mixed(set));
    let copies = repeats(&sets);
    let holds = are_many(&sets, target)
        && rows - copies >= FEWEST_DISTINCT
        && target.likeness(pairs(&sets)) > LEAST_LIKENESS
        && copies as f64 > TIMES_CHANCE * repeats_by_chance(clues);
    holds.then_some(sets)
}

fn are_many(sets: &[Vec<u32>], target: &Target) -> bool {
    let reach =
        |copies: usize, share: f64, rows: usize| copies >= FEWEST_COPIES && copies as f64 >= share * rows as f64;
    let strata = sets.iter().flat_map(|set| &set[1..]).map(|&row| target.strata[row as usize]);
    let by_stratum = count_codes(strata, target.counts.len());
    reach(repeats(sets), SHARE_OF_TABLE, target.strata.len())
        || by_stratum.iter().zip(&target.counts).any(|(&copies, &rows)| reach(copies, SHARE_OF_STRATUM, rows))
}

/// The repeats expected if the columns were independent, when each row would have a Poisson number of twins.
fn repeats_by_chance(clues: &Clues) -> f64 {
    let count = clues.strata.len() as f64;
    let rows = sample(&clues.inputs.all_rows(), RANKED_VALUES, clues.key);
    let columns: Vec<Column> = clues.inputs.columns.iter().map(Column::of).collect();
    let columns = rank_all(&sample(&columns, MOST_COLUMNS, clues.key), &rows, clues.key);
    let chance_of_repeat = |&row: &u32| {
        let frequency: f64 = columns.iter().map(|column| column.frequency(row)).product();
        let twins = (count * frequency).max(1e-9);
        1.0 + (-twins).exp_m1() / twins
    };
    count * mean(rows.iter().map(chance_of_repeat)).unwrap_or(0.0)
}
