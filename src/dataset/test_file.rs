//! Adding the rows of a separate test file, less those that training would have seen.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::build::drop_summaries;
use super::levels::{Levels, key};
use super::roles::Typing;
use super::splitting::{Leads, Search};
use super::target::TargetColumn;
use super::{Binding, Dataset, Inputs, Unit, Units, fingerprint};
use crate::config::{Config, DataConfig};
use crate::summaries::pick;
use crate::table::{Heading, Source, Table, Want};
use crate::task::Targets;
use crate::wording::quoted;
use crate::{Error, Note, Result};

/// The training table's column of groups.
pub(super) struct TrainingGroups {
    name: String,
    position: usize,
    match_case: bool,
    /// `None` until they are needed, for a column that was found rather than given.
    levels: Option<Levels>,
}

impl TrainingGroups {
    pub fn given(table: &Table, position: usize, typing: Typing) -> Result<Self> {
        let levels = Some(typing.complete_levels(table, position)?);
        Ok(Self { levels, ..Self::found(&typing.heading.names[position], position, typing.options.match_case) })
    }

    pub fn found(name: &str, position: usize, match_case: bool) -> Self {
        Self { name: name.into(), position, match_case, levels: None }
    }

    pub fn name_and_levels(&self) -> Option<(&str, &Levels)> {
        Some((&self.name, self.levels.as_ref()?))
    }

    /// Reads the column again as it is spelled, as the test file's will be.
    pub fn with_names(mut self, source: &Source) -> Result<Self> {
        if self.levels.is_none() {
            let mut wants = vec![Want::Skip; source.heading.names.len()];
            wants[self.position] = Want::Text;
            self.levels = Some(self.levels_in(&source.read(&wants)?, self.position, &source.heading));
        }
        Ok(self)
    }

    fn levels_in(&self, table: &Table, column: usize, heading: &Heading) -> Levels {
        Levels::of(&table.columns[column].to_text(), &heading.notation, self.match_case)
    }

    /// The test file's column, matched as features are.
    fn locate(&self, heading: &Heading, binding: &Binding) -> Result<usize> {
        Heading { names: binding.names.clone(), ..heading.clone() }.position_of(&self.name).ok_or_else(|| {
            let problem = format!(
                "lacks {}, without which its groups cannot be told from the training table's; add the column",
                quoted(&self.name)
            );
            Error::table(&heading.title, problem)
        })
    }

    /// A test row with no group is one of its own.
    fn relate(&self, own: &Levels) -> Relation {
        let known = self.levels.iter().flat_map(Levels::present);
        let known: HashSet<String> = known.map(|(name, _)| key(name, self.match_case)).collect();
        let is_known: Vec<bool> = own.names.iter().map(|name| known.contains(&key(name, self.match_case))).collect();
        let unit = |(row, &code): (u32, &u32)| if own.names[code as usize].is_empty() { u32::MAX - row } else { code };
        Relation { is_shared: pick(&is_known, &own.codes), units: (0..).zip(&own.codes).map(unit).collect() }
    }
}

/// For each test row: whether the training table has its unit, and a code for that unit.
struct Relation {
    is_shared: Vec<bool>,
    units: Vec<u32>,
}

impl Dataset {
    /// `row_hashes` are those of the own rows.
    pub(super) fn append_test_file(
        &mut self,
        path: &Path,
        config: &Config,
        groups: Option<TrainingGroups>,
        row_hashes: &[u64],
    ) -> Result<()> {
        let (source, mut binding) = self.schema.open_table(path, &DataConfig::default(), &config.data, true)?;
        let heading = &source.heading;
        let group_column = groups.as_ref().map(|groups| groups.locate(heading, &binding)).transpose()?;
        group_column.into_iter().for_each(|column| binding.wants[column] = Want::Text);
        let mut table = source.read(&binding.wants)?;
        self.hashes.push(table.hash(heading));
        let mut notes = drop_summaries(&mut table, &source, &config.data);
        notes.extend(binding.note.clone());
        let target = TargetColumn { heading, position: binding.target.expect("the binding was asked for the target") };
        let targets = target.keep_labelled(&mut table, self.schema.task, &self.schema.labels, &mut notes)?;
        let (inputs, surprises) = self.schema.encode(&table, &binding, heading)?;

        let test_hashes = inputs.row_hashes();
        let relation = match groups.zip(group_column) {
            Some((groups, column)) => Some(groups.relate(&groups.levels_in(&table, column, heading))),
            None => self.relate_without_groups(&inputs, &targets, config),
        };
        let is_copy = self.copies_among(&test_hashes, row_hashes);
        let is_seen = |row: usize| is_copy[row] || relation.as_ref().is_some_and(|relation| relation.is_shared[row]);
        let new: Vec<u32> = (0..table.rows() as u32).filter(|&row| !is_seen(row as usize)).collect();
        if new.is_empty() {
            let problem = "the training table holds all of its rows or groups; give new ones";
            return Err(Error::setting("evaluation.test", problem));
        }
        notes.extend((new.len() < table.rows()).then(|| Note::SeenTestRows { rows: table.rows() - new.len() }));
        notes.extend(surprises.notes());
        self.account.notes.extend(notes.into_iter().map(|note| Note::InTestFile { note: note.into() }));
        self.account.test_rows = new.len();

        self.units.append(&match relation {
            Some(relation) => Units::new(self.units.unit.clone(), &pick(&relation.units, &new)),
            None => Units::rows(new.len()),
        });
        self.targets.append(targets.pick(&new));
        self.inputs.append(inputs.pick(&new));
        self.append_level_codes(&table, &binding, heading, &new);
        self.lines.extend(pick(&table.lines, &new));
        Ok(())
    }

    /// The test rows are taken to hang together as the training rows do. `None` if those are independent.
    fn relate_without_groups(&self, inputs: &Inputs, targets: &Targets, config: &Config) -> Option<Relation> {
        let rows = 0..inputs.rows() as u32;
        match self.units.unit {
            Unit::Row | Unit::Group { .. } => None,
            Unit::Block { rows: length, .. } => {
                let units = rows.map(|row| row / length.max(1) as u32).collect();
                Some(Relation { is_shared: vec![false; inputs.rows()], units })
            }
            Unit::Copies | Unit::Lookalikes => {
                let mut all_inputs = self.inputs.without_level_effects().into_owned();
                all_inputs.append(inputs.without_level_effects().into_owned());
                let mut all_targets = self.targets.clone();
                all_targets.append(targets.clone());
                let search = Search {
                    inputs: &all_inputs,
                    names: self.schema.features.iter().map(|feature| feature.name.as_str()).collect(),
                    strata: &all_targets.strata(),
                    numbers: all_targets.numbers(),
                    leads: &Leads::default(),
                    config,
                };
                let all = search.units(None);
                let trained: HashSet<u32> = (0..self.own_rows as u32).map(|row| all.of(row)).collect();
                let units: Vec<u32> = rows.map(|row| all.of(self.own_rows as u32 + row)).collect();
                Some(Relation { is_shared: units.iter().map(|unit| trained.contains(unit)).collect(), units })
            }
        }
    }

    /// Which test rows are copies of training rows. New rows repeat training rows about as often as those repeat each
    /// other, and leaving such rows out would bias the score. Far more repeats than that are copies.
    fn copies_among(&self, test_hashes: &[u64], row_hashes: &[u64]) -> Vec<bool> {
        let mut counts: HashMap<u64, usize> = HashMap::new();
        row_hashes.iter().for_each(|&hash| *counts.entry(hash).or_default() += 1);
        let chance = counts.values().filter(|&&count| count > 1).sum::<usize>() as f64 / self.own_rows as f64;
        let is_repeat: Vec<bool> = test_hashes.iter().map(|hash| counts.contains_key(hash)).collect();
        let repeats = is_repeat.iter().filter(|is_repeat| **is_repeat).count() as f64;
        let expected = chance * is_repeat.len() as f64;
        let are_copies =
            repeats > 1.5 * expected + 4.0 * expected.sqrt() + 2.0 || fingerprint(test_hashes) == self.rows_hash;
        if are_copies { is_repeat } else { vec![false; is_repeat.len()] }
    }
}
