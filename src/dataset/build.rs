//! Reading a table into a dataset, as the config asks.

use rayon::prelude::*;

use super::account::{self, Account, ColumnAccount, Role};
use super::labels::Labels;
use super::levels::Levels;
use super::selection::{Choices, Judge};
use super::{Dataset, Encoded, Feature, Schema, builtin, count_codes, fingerprint};
use crate::config::{ColumnRef, Config};
use crate::table::{Heading, Hints, Source, Table};
use crate::wording::{counted, listed, quoted};
use crate::{Error, Result};

/// Opens the file or the built-in table that a config names.
pub(crate) fn open_source(config: &Config) -> Result<Source> {
    let data = &config.data;
    let target = match &data.target {
        Some(ColumnRef::Name(name)) if data.names.is_none() => vec![name.as_str()],
        _ => Vec::new(),
    };
    match (&data.path, data.builtin) {
        (Some(path), _) => Source::open(path, data, &Hints { names: target, ..Hints::default() }),
        (None, Some(table)) => {
            Source::from_csv(builtin::csv(table, data.rows, config.seed), "the built-in table", data)
        }
        (None, None) => Err(Error::setting("data.path", "no table is given; set `path`, or `builtin = \"iris\"`")),
    }
}

impl Dataset {
    /// Reads a labelled table. With `inherited`, a checkpoint's schema decides the features and classes.
    pub fn read(source: &Source, config: &Config, inherited: Option<&Schema>) -> Result<Self> {
        let heading = &source.heading;
let data = &config.data;
        let choices = Choices::resolve(heading, config)?;
        let binding = inherited.map(|schema| schema.bind(heading, false)).transpose()?;
        let mut wants = choices.wants();
        for (&column, binding) in
            binding.iter().flat_map(|binding| binding.features.iter().zip(std::iter::repeat(binding)))
        {
            if choices.ruled_out[column].is_some() {
                let problem = format!("the checkpoint needs {} as a feature", quoted(&heading.names[column]));
                return Err(Error::setting("training.start_from", problem));
            }
            wants[column] = binding.wants[column];
        }
        let mut table = source.read(&wants)?;
        let hashes = vec![format!("{:032x}", table.hash())];
        let mut notes = Vec::from_iter(drop_totals(&mut table));

        let target_name = &heading.names[choices.target];
        let mut labels = match inherited {
            Some(schema) => schema.labels.clone(),
            None => Labels::fit(&table.columns[choices.target].to_text(), heading, data)?,
        };
        labels.recode(&data.labels, &heading.notation)?;
        let classes = keep_labelled(&mut table, choices.target, &labels, heading, &mut notes)?;
        labels.check(classes.len(), target_name, &heading.title)?;
        let levels_of =
            |column: usize| Levels::of(&table.columns[column].to_text(), &heading.notation, data.match_case);
        let raw_labels = levels_of(choices.target);
        notes.extend(raw_labels.notes(target_name));
        let unmatched =
            listed(labels.unmatched(&data.labels, &table.columns[choices.target].to_text(), &heading.notation));
        notes.extend(
            (!unmatched.is_empty() && config.evaluation.test.is_none())
                .then(|| format!("data.labels lists {unmatched}, which no row has.")),
        );
        let splitting = |column: usize| complete_codes(levels_of(column), column, heading, &table.lines);
        let groups = choices.groups.map(splitting).transpose()?;
let folds = choices.folds.map(splitting).transpose()?;

        let groups_by_name = choices.groups.map(|column| (&heading.names[column][..], levels_of(column).names));
        let lines = table.lines.clone();
        let mut columns: Vec<ColumnAccount> = (heading.names.iter().zip(&choices.ruled_out))
            .map(|(name, ruled_out)| {
                let (role, detail) = ruled_out.unwrap_or((Role::LeftOut, "not used by the checkpoint"));
                ColumnAccount { name: name.clone(), role, detail: detail.into() }
            })
            .collect();
        let (positions, features, inputs) = match inherited.zip(binding) {
            Some((schema, binding)) => {
                let (inputs, surprises) = schema.encode(&table, &binding, heading)?;
                notes.extend(surprises.notes());
                (binding.features, schema.features.clone(), inputs)
            }
            None => {
                let judge = Judge {
                    heading,
                    lines: &lines,
                    choices: &choices,
                    data,
                    labels: [&classes, &raw_labels.codes],
                    classes: raw_labels.names.len(),
                };
                judge.choose_features(table.columns, &mut columns, &mut notes)?
            }
        };
        let columns_named = heading.names.clone();
let target = target_name.clone();
        let mut names = features.iter().zip(&positions);
        let features = names
            .by_ref()
            .map(|(feature, &at)| Feature { name: columns_named[at].clone(), ..feature.clone() })
            .collect();
        let schema = Schema {
            columns: columns_named,
            named: heading.named,
            decimal_comma: heading.notation.decimal_comma,
            target,
            features,
            labels,
        };
        let account = Account { format: heading.format.clone(), columns, notes, ..Account::default() };
        let own_rows = classes.len();
        let mut dataset = Self {
            schema,
            inputs,
            labels: classes,
            lines,
            own_rows,
            groups,
            folds,
            account,
            hashes,
            rows_hash: String::new(),
        };
        if data.drop_incomplete {
            dataset.drop_incomplete_rows(inherited.is_none(), &heading.title)?;
        }
        dataset.complete_account(&positions);
        if let Some(path) = &config.evaluation.test {
            dataset.append_test_file(path, config, groups_by_name)?;
        }
        Ok(dataset)
    }

    fn drop_incomplete_rows(&mut self, remove_indicators: bool, title: &str) -> Result<()> {
        let is_complete = |row: usize| {
            self.inputs
                .columns
                .iter()
                .all(|column| !matches!(column, Encoded::Numbers { values, .. } if values[row].is_nan()))
        };
        let kept: Vec<usize> = (0..self.own_rows).filter(|&row| is_complete(row)).collect();
        let pick = |values: &mut Vec<u32>| *values = kept.iter().map(|&row| values[row]).collect();
        for (column, feature) in self.inputs.columns.iter_mut().zip(&mut self.schema.features) {
            match column {
                Encoded::Levels { codes, .. } => pick(codes),
                Encoded::Numbers { values, indicator } => {
                    *values = kept.iter().map(|&row| values[row]).collect();
                    *indicator &= !remove_indicators;
                    if let super::FeatureKind::Number { indicator: marked }
                    | super::FeatureKind::Boolean { indicator: marked } = &mut feature.kind
                    {
                        *marked = *indicator;
                    }
                }
            }
        }
        [&mut self.labels, &mut self.lines].into_iter().chain(&mut self.groups).chain(&mut self.folds).for_each(pick);
        self.account
            .notes
            .push(format!("{} left out for a missing number.", counted(self.own_rows - kept.len(), "row")));
        self.own_rows = kept.len();
        if self.labels.iter().all(|label| *label == self.labels[0]) {
            return Err(Error::table(title, "under two classes have complete rows; unset data.drop_incomplete"));
        }
        Ok(())
    }

    fn complete_account(&mut self, positions: &[usize]) {
        let account = &mut self.account;
let features = &self.schema.features;
        for ((feature, column), &position) in features.iter().zip(&self.inputs.columns).zip(positions) {
            account.columns[position] = account::describe(feature, column);
        }
        let classes = &self.schema.labels.classes;
        account.rows = self.own_rows;
        account.classes =
            classes.iter().cloned().zip(count_codes(self.labels.iter().copied(), classes.len())).collect();
        let mut hashes = self.inputs.row_hashes();
        self.rows_hash = fingerprint(&hashes);
        hashes.par_sort_unstable();
        hashes.dedup();
        let repeated = if self.groups.is_some() { 0 } else { self.own_rows - hashes.len() };
        account.notes.extend(account::cautions(features, &self.inputs, &account.classes, repeated));
    }
}

pub(super) fn drop_totals(table: &mut Table) -> Option<String> {
    table.drop_totals().map(|line| format!("Line {line} was left out as a row of totals."))
}

/// Drops the rows that have no label, and gives the classes of the rest.
pub(super) fn keep_labelled(
    table: &mut Table,
    target: usize,
    labels: &Labels,
    heading: &Heading,
    notes: &mut Vec<String>,
) -> Result<Vec<u32>> {
    let cells = table.columns[target].to_text();
    let classes = labels.encode(&cells, heading)?;
    let labelled: Vec<bool> = classes.iter().map(Option::is_some).collect();
    let marks =
        (0..labelled.len()).filter(|&row| !labelled[row]).map(|row| cells.cell(row)).filter(|cell| !cell.is_empty());
    let marks = listed(marks.collect::<std::collections::BTreeSet<_>>());
    let marks = if marks.is_empty() { marks } else { format!(" If {marks} is a class, set data.missing = [].") };
    table.retain(&labelled);
    if table.rows() == 0 {
        return Err(Error::table(&heading.title, format!("no row has a label in {}", quoted(&heading.names[target]))));
    }
    let unlabelled = classes.len() - table.rows();
    notes.extend(
        (unlabelled > 0).then(|| format!("{} left out for having no label.{marks}", counted(unlabelled, "row"))),
    );
    Ok(classes.into_iter().flatten().collect())
}

fn complete_codes(levels: Levels, column: usize, heading: &Heading, lines: &[u32]) -> Result<Vec<u32>> {
    match levels.codes.iter().position(|&code| levels.names[code as usize].is_empty()) {
        Some(row) => {
            let problem = format!("{} is missing, and every row needs it to be split", quoted(&heading.names[column]));
            Err(Error::line(&heading.title, lines[row], problem))
        }
        None => Ok(levels.codes),
    }
}
