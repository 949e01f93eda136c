//! A checkpoint has seen its training rows, so they are never held out from a network that starts from it.

use super::Scheme;
use crate::config::{Config, Method};
use crate::dataset::Dataset;
use crate::task::count_codes;
use crate::{Error, Model, Note, Result};

/// With fewer new units than this, the table is taken as the checkpoint's own.
const FEWEST_NEW_UNITS: usize = 10;

/// The rows that may be scored, in order.
pub(super) struct Scorable {
    pub own: Vec<u32>,
    pub in_test_file: Vec<u32>,
}

impl Scorable {
    pub fn new(dataset: &Dataset, start: Option<&Model>) -> Self {
        let is_seen = start.map_or_else(|| vec![false; dataset.rows()], |start| seen_rows(dataset, start));
        let new = |rows: std::ops::Range<usize>| rows.filter(|&row| !is_seen[row]).map(|row| row as u32).collect();
        Self { own: new(0..dataset.own_rows), in_test_file: new(dataset.own_rows..dataset.rows()) }
    }

    /// Resubstitution, if nothing else is fair and the config asks for nothing else.
    pub fn forced_scheme(&self, config: &Config, dataset: &Dataset, notes: &mut Vec<Note>) -> Result<Option<Scheme>> {
        let seen = dataset.rows() - self.own.len() - self.in_test_file.len();
        let evaluation = &config.evaluation;
        if seen == 0 {
            return Ok(None);
        }
        let has_new_rows = match evaluation.test {
            Some(_) => !self.in_test_file.is_empty(),
            None => dataset.units.pick(&self.own).count >= FEWEST_NEW_UNITS,
        };
        if has_new_rows {
            notes.extend((config.method() != Method::Resubstitution).then_some(Note::CheckpointSawRows { rows: seen }));
            return Ok(None);
        }
        let asks_to_hold_out = match evaluation.method {
            Some(method) => method != Method::Resubstitution,
            None => config.method() == Method::Holdout || evaluation.fold_column.is_some() || evaluation.time.is_some(),
        };
        if asks_to_hold_out {
            let problem = "the checkpoint may have been trained on these rows, so holding some out would leak; give new rows in evaluation.test, or use method = \"resubstitution\"";
            return Err(Error::setting("training.start_from", problem));
        }
        notes.push(Note::CheckpointSawAllRows);
        Ok(Some(Scheme::Resubstitution))
    }
}

pub(super) fn without_seen_targets(mut dataset: Dataset, start: Option<&Model>) -> Dataset {
    if let Some(start) = start.filter(|_| dataset.has_level_effects()) {
        dataset.hide_level_effects(&seen_rows(&dataset, start));
    }
    dataset
}

/// For each row, whether the checkpoint may have seen it or others of its unit.
fn seen_rows(dataset: &Dataset, start: &Model) -> Vec<bool> {
    // A checkpoint that does not say what it saw may have seen any row but those that the user sets apart as a test.
    let Some(seen) = &start.seen else { return (0..dataset.rows()).map(|row| row < dataset.own_rows).collect() };
    let matches: Vec<bool> = dataset.inputs.row_hashes().into_iter().map(|hash| seen.may_hold(hash)).collect();
    let units = &dataset.units;
    let rows = 0..dataset.rows() as u32;
    let sizes = count_codes(rows.clone().map(|row| units.of(row)), units.count);
    let hits = count_codes(rows.clone().filter(|&row| matches[row as usize]).map(|row| units.of(row)), units.count);
    let is_beyond_chance = |unit: usize| {
        let expected = seen.false_match_rate() * sizes[unit] as f64;
        hits[unit] as f64 > expected + 3.0 * expected.sqrt()
    };
    rows.map(|row| matches[row as usize] || is_beyond_chance(units.of(row) as usize)).collect()
}
