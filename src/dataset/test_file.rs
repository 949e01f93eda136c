//! Adding the rows of a separate test file, less those that training would have seen.

use std::collections::HashMap;
use std::path::Path;

use super::Dataset;
use super::build::{drop_totals, keep_labelled};
use super::levels::{Levels, index_by_key, key};
use crate::config::{Config, DataConfig};
use crate::table::Want;
use crate::wording::counted;
use crate::{Error, Result};

impl Dataset {
    /// `groups` is the name of the column of groups, with the groups that the table has.
    pub(super) fn append_test_file(
        &mut self,
        path: &Path,
        config: &Config,
        groups: Option<(&str, Vec<String>)>,
    ) -> Result<()> {
        let (source, mut binding) = self.schema.open_table(path, &DataConfig::default(), &config.data, true)?;
        let groups =
            groups.and_then(|(name, known)| Some((binding.names.iter().position(|other| other == name)?, known)));
        groups.iter().for_each(|&(column, _)| binding.wants[column] = Want::Text);
        let heading = &source.heading;
let match_case = config.data.match_case;
        let mut table = source.read(&binding.wants)?;
        self.hashes.push(format!("{:032x}", table.hash()));
        let mut notes = Vec::from_iter(drop_totals(&mut table).into_iter().chain(binding.note.clone()));
        let target = binding.target.expect("the binding was asked for the target");
        let labels = keep_labelled(&mut table, target, &self.schema.labels, heading, &mut notes)?;

        let mut is_new = self.are_new(&self.schema.encode(&table, &binding, heading)?.0.row_hashes());
        // Without the column, each row is a group of its own.
        let mut group_of: Vec<u32> = (0..labels.len() as u32).collect();
        if let Some((column, known)) = groups {
            let own = Levels::of(&table.columns[column].to_text(), &heading.notation, match_case);
let known = index_by_key(&known, match_case);
            let is_known: Vec<bool> = own.names.iter().map(|name| known.contains_key(&key(name, match_case))).collect();
            is_new.iter_mut().zip(&own.codes).for_each(|(is_new, &group)| *is_new &= !is_known[group as usize]);
            group_of = own.codes;
        }
        table.retain(&is_new);
        if table.rows() == 0 {
            return Err(Error::setting(
                "evaluation.test",
                "the training table holds all of its rows or groups; give new ones",
            ));
        }
        let seen = labels.len() - table.rows();
        notes.extend((seen > 0).then(|| {
            format!("{} left out, since the training table has the same row or group.", counted(seen, "row"))
        }));

        let (inputs, surprises) = self.schema.encode(&table, &binding, heading)?;
        self.account.notes.extend(notes.into_iter().chain(surprises.notes()).map(|note| format!("Test file: {note}")));
        self.account.test_rows = table.rows();
        let kept =
            |values: Vec<u32>| values.into_iter().zip(&is_new).filter(|(_, is_new)| **is_new).map(|(value, _)| value);
        if let Some(groups) = &mut self.groups {
            groups.extend(kept(group_of).map(|group| u32::MAX - group));
        }
        self.labels.extend(kept(labels));
        self.inputs.append(inputs);
        self.lines.extend(table.lines);
        Ok(())
    }

    /// Which test rows to keep. New rows repeat training rows about as often as those repeat each other, and leaving
    /// such rows out would bias the score. Far more repeats than that are copies.
    fn are_new(&self, test_hashes: &[u64]) -> Vec<bool> {
        let mut counts: HashMap<u64, usize> = HashMap::new();
        self.inputs.row_hashes().into_iter().for_each(|hash| *counts.entry(hash).or_default() += 1);
        let by_chance = counts.values().filter(|&&count| count > 1).sum::<usize>() as f64 / self.own_rows as f64;
        let is_new: Vec<bool> = test_hashes.iter().map(|hash| !counts.contains_key(hash)).collect();
        let repeats = is_new.iter().filter(|is_new| !**is_new).count() as f64;
let expected = by_chance * is_new.len() as f64;
        let are_copies =
            repeats > 1.5 * expected + 4.0 * expected.sqrt() + 2.0 || super::fingerprint(test_hashes) == self.rows_hash;
        if are_copies { is_new } else { vec![true; is_new.len()] }
    }
}
