//! Reading a table into a dataset, as the config asks.

use std::collections::HashMap;
use std::path::Path;

use rayon::prelude::*;

use super::account::{self, Account, ColumnAccount, Role};
use super::labels::Labels;
use super::levels::Levels;
use super::roles::{Typed, settle_type};
use super::{Dataset, Encoded, Feature, Inputs, Schema, builtin, count_codes, fingerprint};
use crate::config::{ColumnRef, Config, DataConfig};
use crate::table::{Cells, Heading, Source, Table, Want};
use crate::wording::{counted, listed, quoted};
use crate::{Error, Result, limits};

/// Opens the file or the built-in table that a config names.
pub(crate) fn open_source(config: &Config) -> Result<Source> {
    let data = &config.data;
    let target = match &data.target {
        Some(ColumnRef::Name(name)) if data.names.is_none() => vec![name.as_str()],
        _ => Vec::new(),
    };
    match (&data.path, data.builtin) {
        (Some(path), _) => Source::open(path, data, &target),
        (None, Some(table)) => Source::from_csv(builtin::csv(table, data.rows, config.seed), "the built-in table", data),
        (None, None) => Err(Error::setting("data.path", "no table is given; set `path`, or `builtin = \"iris\"`")),
    }
}

/// The columns that the config names, by position.
struct Choices {
    target: usize,
    groups: Option<usize>,
    folds: Option<usize>,
    /// For each column, its account if the config alone rules it out as a feature.
    ruled_out: Vec<Option<(Role, &'static str)>>,
    trusted: Vec<usize>,
    categorical: Vec<usize>,
}

impl Choices {
    fn resolve(heading: &Heading, config: &Config) -> Result<Self> {
        let (data, count) = (&config.data, heading.names.len());
        let target = match (&data.target, data.builtin) {
            (Some(target), _) => heading.find("data.target", target)?,
            (None, Some(_)) => count - 1,
            (None, None) => {
                let problem = format!("name the column of labels (--target); the columns are {}", listed(&heading.names));
                return Err(Error::setting("data.target", problem));
            }
        };
        let besides_target = |key: &str, columns: &[ColumnRef]| {
            let found = heading.find_all(key, columns)?;
            let problem = || format!("{} is the target, and cannot also be used here", quoted(&heading.names[target]));
            if found.contains(&target) { Err(Error::setting(key, problem())) } else { Ok(found) }
        };
        let groups = besides_target("evaluation.groups", config.evaluation.groups.as_slice())?.pop();
        let folds = besides_target("evaluation.fold_column", config.evaluation.fold_column.as_slice())?.pop();
        let features = besides_target("data.features", data.features.as_deref().unwrap_or_default())?;
        let categorical = heading.find_all("data.categorical", &data.categorical)?;
        let trusted = [&features[..], &besides_target("data.keep", &data.keep)?, &categorical].concat();

        let mut ruled_out = vec![data.features.as_ref().map(|_| (Role::LeftOut, "not in data.features")); count];
        features.iter().for_each(|&column| ruled_out[column] = None);
        for column in heading.find_all("data.exclude", &data.exclude)? {
            ruled_out[column] = Some((Role::LeftOut, "in data.exclude"));
        }
        groups.into_iter().for_each(|column| ruled_out[column] = Some((Role::Splitting, "groups")));
        folds.into_iter().for_each(|column| ruled_out[column] = Some((Role::Splitting, "folds")));
        ruled_out[target] = Some((Role::Target, ""));
        Ok(Self { target, groups, folds, ruled_out, trusted, categorical })
    }

    fn wants(&self) -> Vec<Want> {
        let want = |(column, ruled_out): (usize, &Option<_>)| match ruled_out {
            Some((Role::LeftOut, _)) => Want::Skip,
            None if !self.categorical.contains(&column) => Want::Infer,
            _ => Want::Text,
        };
        self.ruled_out.iter().enumerate().map(want).collect()
    }
}

impl Dataset {
    /// Reads a labelled table. With `inherited`, a checkpoint's schema decides the features and classes.
    pub fn read(source: &Source, config: &Config, inherited: Option<&Schema>) -> Result<Self> {
        let (heading, data) = (&source.heading, &config.data);
        let choices = Choices::resolve(heading, config)?;
        let binding = inherited.map(|schema| schema.bind(heading, false)).transpose()?;
        let mut wants = choices.wants();
        for (&column, binding) in binding.iter().flat_map(|binding| binding.features.iter().zip(std::iter::repeat(binding))) {
            if choices.ruled_out[column].is_some() {
                let problem = format!("the checkpoint needs {} as a feature", quoted(&heading.names[column]));
                return Err(Error::setting("training.start_from", problem));
            }
            wants[column] = binding.wants[column];
        }
        let mut table = source.read(&wants)?;
        let hashes = vec![format!("{:032x}", table.hash())];
        let mut notes = Vec::new();

        let target_name = &heading.names[choices.target];
        let mut labels = match inherited {
            Some(schema) => schema.labels.clone(),
            None => Labels::fit(&table.columns[choices.target].to_text(), heading, data)?,
        };
        labels.recode(&data.labels, &heading.notation)?;
        let classes = keep_labelled(&mut table, choices.target, &labels, heading, &mut notes)?;
        labels.check(classes.len(), target_name, &heading.title)?;
        let levels_of = |column: usize| Levels::of(&table.columns[column].to_text(), &heading.notation, data.match_case);
        let raw_labels = levels_of(choices.target);
        notes.extend(raw_labels.merge_note(target_name));
        let splitting = |column: usize| complete_codes(levels_of(column), column, heading, &table.lines);
        let (groups, folds) = (choices.groups.map(splitting).transpose()?, choices.folds.map(splitting).transpose()?);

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
                let judge = Judge { heading, lines: &lines, choices: &choices, data, labels: [&classes, &raw_labels.codes] };
                judge.choose_features(table.columns, &mut columns, &mut notes)?
            }
        };
        let (columns_named, target) = (heading.names.clone(), target_name.clone());
        let mut names = features.iter().zip(&positions);
        let features = names.by_ref().map(|(feature, &at)| Feature { name: columns_named[at].clone(), ..feature.clone() }).collect();
        let schema = Schema { columns: columns_named, named: heading.named, target, features, labels };
        let account = Account { format: heading.format.clone(), columns, notes, ..Account::default() };
        let own_rows = classes.len();
        let mut dataset = Self { schema, inputs, labels: classes, lines, own_rows, groups, folds, account, hashes, rows_hash: String::new() };
        if data.drop_incomplete {
            dataset.drop_incomplete_rows(inherited.is_none(), &heading.title)?;
        }
        dataset.complete_account(&positions);
        if let Some(path) = &config.evaluation.test {
            dataset.append_test_file(path, config)?;
        }
        Ok(dataset)
    }

    fn drop_incomplete_rows(&mut self, remove_indicators: bool, title: &str) -> Result<()> {
        let is_complete = |row: usize| {
            self.inputs.columns.iter().all(|column| !matches!(column, Encoded::Numbers { values, .. } if values[row].is_nan()))
        };
        let kept: Vec<usize> = (0..self.own_rows).filter(|&row| is_complete(row)).collect();
        let pick = |values: &mut Vec<u32>| *values = kept.iter().map(|&row| values[row]).collect();
        for (column, feature) in self.inputs.columns.iter_mut().zip(&mut self.schema.features) {
            match column {
                Encoded::Levels { codes, .. } => pick(codes),
                Encoded::Numbers { values, indicator } => {
                    *values = kept.iter().map(|&row| values[row]).collect();
                    *indicator &= !remove_indicators;
                    if let super::FeatureKind::Number { indicator: marked } | super::FeatureKind::Boolean { indicator: marked } = &mut feature.kind {
                        *marked = *indicator;
                    }
                }
            }
        }
        [&mut self.labels, &mut self.lines].into_iter().chain(&mut self.groups).chain(&mut self.folds).for_each(pick);
        self.account.notes.push(format!("{} left out for a missing number.", counted(self.own_rows - kept.len(), "row")));
        self.own_rows = kept.len();
        if self.labels.iter().all(|label| *label == self.labels[0]) {
            return Err(Error::table(title, "under two classes have complete rows; unset data.drop_incomplete"));
        }
        Ok(())
    }

    fn complete_account(&mut self, positions: &[usize]) {
        let (account, features) = (&mut self.account, &self.schema.features);
        for ((feature, column), &position) in features.iter().zip(&self.inputs.columns).zip(positions) {
            account.columns[position] = account::describe(feature, column);
        }
        let classes = &self.schema.labels.classes;
        account.rows = self.own_rows;
        account.classes = classes.iter().cloned().zip(count_codes(self.labels.iter().copied(), classes.len())).collect();
        let mut hashes = self.inputs.row_hashes();
        self.rows_hash = fingerprint(&hashes);
        hashes.sort_unstable();
        hashes.dedup();
        let repeated = if self.groups.is_some() { 0 } else { self.own_rows - hashes.len() };
        account.notes.extend(account::cautions(features, &self.inputs, &account.classes, repeated));
    }

    fn append_test_file(&mut self, path: &Path, config: &Config) -> Result<()> {
        let (source, binding) = self.schema.open_table(path, &DataConfig::default(), &config.data, true)?;
        let (heading, mut notes) = (&source.heading, Vec::new());
        let mut table = source.read(&binding.wants)?;
        let target = binding.target.expect("the binding was asked for the target");
        let labels = keep_labelled(&mut table, target, &self.schema.labels, heading, &mut notes)?;
        let (inputs, surprises) = self.schema.encode(&table, &binding, heading)?;
        if fingerprint(&inputs.row_hashes()) == self.rows_hash {
            return Err(Error::setting("evaluation.test", "this is the training table; give rows that it does not hold"));
        }
        self.account.notes.extend(notes.into_iter().chain(surprises.notes()).map(|note| format!("Test file: {note}")));
        self.account.test_rows = labels.len();
        self.hashes.push(format!("{:032x}", table.hash()));
        // The test file's groups are unknown, so each of its rows is a group of its own.
        if let Some(groups) = &mut self.groups {
            groups.extend((0..labels.len() as u32).map(|row| u32::MAX - row));
        }
        self.inputs.append(inputs);
        self.labels.extend(labels);
        self.lines.extend(table.lines);
        Ok(())
    }
}

/// Drops the rows that have no label, and gives the classes of the rest.
fn keep_labelled(table: &mut Table, target: usize, labels: &Labels, heading: &Heading, notes: &mut Vec<String>) -> Result<Vec<u32>> {
    let classes = labels.encode(&table.columns[target].to_text(), heading)?;
    let labelled: Vec<bool> = classes.iter().map(Option::is_some).collect();
    table.retain(&labelled);
    if table.rows() == 0 {
        return Err(Error::table(&heading.title, format!("no row has a label in {}", quoted(&heading.names[target]))));
    }
    let unlabelled = classes.len() - table.rows();
    notes.extend((unlabelled > 0).then(|| format!("{} left out for having no label.", counted(unlabelled, "row"))));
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

/// Decides which columns become features.
struct Judge<'a> {
    heading: &'a Heading,
    lines: &'a [u32],
    choices: &'a Choices,
    data: &'a DataConfig,
    /// The classes after recoding and before it.
    labels: [&'a [u32]; 2],
}

enum Ruling {
    LeftOut(String),
    Used { feature: Feature, column: Encoded, hash: u128, note: Option<String> },
}

impl Judge<'_> {
    fn rule(&self, position: usize, cells: Cells) -> Result<Ruling> {
        let name = &self.heading.names[position];
        let categorical = self.choices.categorical.contains(&position);
        let typed = settle_type(cells, name, categorical, (self.heading, self.lines), self.data)?;
        if let Some(reason) = typed.useless() {
            return Ok(Ruling::LeftOut(reason.into()));
        }
        if !self.choices.trusted.contains(&position) {
            let copy = || self.labels.iter().any(|labels| typed.copies(labels)).then(|| "a copy of the label".into());
            if let Some(reason) = typed.suspicious(name, *name == crate::table::positional_name(0)).or_else(copy) {
                return Ok(Ruling::LeftOut(format!("{reason}; data.keep would use it")));
            }
        }
        let note = if let Typed::Levels(levels) = &typed { levels.merge_note(name) } else { None };
        let (feature, column) = typed.encode(name, self.data);
        Ok(Ruling::Used { feature, hash: column.hash(), column, note })
    }

    fn choose_features(
        &self,
        cells: Vec<Cells>,
        accounts: &mut [ColumnAccount],
        notes: &mut Vec<String>,
    ) -> Result<(Vec<usize>, Vec<Feature>, Inputs)> {
        let candidates = cells.into_par_iter().enumerate().filter(|(position, _)| self.choices.ruled_out[*position].is_none());
        let rulings: Vec<_> = candidates.map(|(position, cells)| (position, self.rule(position, cells))).collect();
        let (mut positions, mut features, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        let mut first_with_hash = HashMap::new();
        for (position, ruling) in rulings {
            match ruling? {
                Ruling::LeftOut(reason) => accounts[position].detail = reason,
                Ruling::Used { feature, column, hash, note } => match *first_with_hash.entry(hash).or_insert(position) {
                    first if first != position => accounts[position].detail = format!("the same as {}", quoted(&self.heading.names[first])),
                    _ => {
                        positions.push(position);
                        features.push(feature);
                        columns.push(column);
                        notes.extend(note);
                    }
                },
            }
        }
        let inputs = Inputs { columns };
        if features.is_empty() {
            let left_out = accounts.iter().filter(|column| column.role == Role::LeftOut).take(10);
            let reasons: String = left_out.map(|column| format!("\n  {}: {}", quoted(&column.name), column.detail)).collect();
            return Err(Error::table(&self.heading.title, format!("has no usable column besides the target{reasons}")));
        }
        if inputs.width() > limits::INPUTS {
            let (width, limit) = (inputs.width(), limits::INPUTS);
            return Err(Error::Limit(format!("the columns make {width} inputs; the limit is {limit}. Lower data.max_levels")));
        }
        Ok((positions, features, inputs))
    }
}

/// Two blocks of columns for CCA, exactly as named, each with the names of its inputs; and the rows' lines.
pub(crate) fn column_blocks(source: &Source, data: &DataConfig, blocks: [&[ColumnRef]; 2]) -> Result<([(Vec<String>, Inputs); 2], Vec<u32>)> {
    let heading = &source.heading;
    let positions = [heading.find_all("--x", blocks[0])?, heading.find_all("--y", blocks[1])?];
    let categorical = heading.find_all("data.categorical", &data.categorical)?;
    let mut wants = vec![Want::Skip; heading.names.len()];
    for &position in positions.iter().flatten() {
        if std::mem::replace(&mut wants[position], Want::Infer) != Want::Skip {
            return Err(Error::setting("--x, --y", format!("{} is named twice", quoted(&heading.names[position]))));
        }
    }
    let Table { mut columns, lines } = source.read(&wants)?;
    let mut block = |positions: &[usize]| {
        let (mut names, mut encoded) = (Vec::new(), Vec::new());
        for &position in positions {
            let (name, cells) = (&heading.names[position], std::mem::replace(&mut columns[position], Cells::Numbers(Vec::new())));
            let typed = settle_type(cells, name, categorical.contains(&position), (heading, &lines), data)?;
            let (mut feature, mut column) = typed.encode(name, data);
            // Incomplete rows are left out of this analysis, so nothing needs marking as missing.
            if let Encoded::Numbers { indicator, .. } = &mut column {
                (*indicator, feature.kind) = (false, super::FeatureKind::Number { indicator: false });
            }
            names.extend(feature.input_names());
            encoded.push(column);
        }
        Ok((names, Inputs { columns: encoded }))
    };
    Ok(([block(&positions[0])?, block(&positions[1])?], lines))
}
