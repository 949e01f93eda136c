//! Which columns become features: first what the config says, then what their cells show.

use std::collections::HashMap;

use rayon::prelude::*;

use super::roles::{Typed, settle_type};
use super::{ColumnAccount, Encoded, Feature, Inputs, Role};
use crate::config::{ColumnRef, Config, DataConfig};
use crate::table::{Cells, Heading, Want};
use crate::wording::{listed, quoted};
use crate::{Error, Result, limits};

/// The columns that the config names, by position.
pub(super) struct Choices {
    pub target: usize,
    pub groups: Option<usize>,
    pub folds: Option<usize>,
    /// For each column, its account if the config alone rules it out as a feature.
    pub ruled_out: Vec<Option<(Role, &'static str)>>,
    pub trusted: Vec<usize>,
    pub categorical: Vec<usize>,
}

impl Choices {
    pub fn resolve(heading: &Heading, config: &Config) -> Result<Self> {
        let data = &config.data;
let count = heading.names.len();
        let target = match (&data.target, data.builtin) {
            (Some(target), _) => heading.find("data.target", target)?,
            (None, Some(_)) => count - 1,
            (None, None) => {
                let problem =
                    format!("name the column of labels (--target); the columns are {}", listed(&heading.names));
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

    pub fn wants(&self) -> Vec<Want> {
        let want = |(column, ruled_out): (usize, &Option<_>)| match ruled_out {
            Some((Role::LeftOut, _)) => Want::Skip,
            None if !self.categorical.contains(&column) => Want::Infer,
            _ => Want::Text,
        };
        self.ruled_out.iter().enumerate().map(want).collect()
    }
}

/// Decides which columns become features.
pub(super) struct Judge<'a> {
    pub heading: &'a Heading,
    pub lines: &'a [u32],
    pub choices: &'a Choices,
    pub data: &'a DataConfig,
    /// The classes after recoding and before it.
    pub labels: [&'a [u32]; 2],
    /// Their number before it.
    pub classes: usize,
}

enum Ruling {
    LeftOut(String),
    Used { feature: Feature, column: Encoded, hash: u128, notes: Vec<String> },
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
            if let Some(reason) =
                super::bookkeeping::reason(&typed, name, self.heading.named, self.classes).or_else(copy)
            {
                return Ok(Ruling::LeftOut(format!("{reason}; data.keep would use it")));
            }
        }
        let notes = if let Typed::Levels(levels) = &typed { levels.notes(name) } else { Vec::new() };
        let (feature, column) = typed.encode(name, self.data);
        Ok(Ruling::Used { feature, hash: column.hash(), column, notes })
    }

    pub fn choose_features(
        &self,
        cells: Vec<Cells>,
        accounts: &mut [ColumnAccount],
        notes: &mut Vec<String>,
    ) -> Result<(Vec<usize>, Vec<Feature>, Inputs)> {
        let candidates =
            cells.into_par_iter().enumerate().filter(|(position, _)| self.choices.ruled_out[*position].is_none());
        let rulings: Vec<_> = candidates.map(|(position, cells)| (position, self.rule(position, cells))).collect();
        let mut positions = Vec::new();
let mut features = Vec::new();
let mut columns = Vec::new();
        let mut first_with_hash = HashMap::new();
        for (position, ruling) in rulings {
            match ruling? {
                Ruling::LeftOut(reason) => accounts[position].detail = reason,
                Ruling::Used { feature, column, hash, notes: more } => {
                    match *first_with_hash.entry(hash).or_insert(position) {
                        first if first != position => {
                            accounts[position].detail = format!("the same as {}", quoted(&self.heading.names[first]))
                        }
                        _ => {
                            positions.push(position);
                            features.push(feature);
                            columns.push(column);
                            notes.extend(more);
                        }
                    }
                }
            }
        }
        let inputs = Inputs { columns };
        if features.is_empty() {
            let left_out = accounts.iter().filter(|column| column.role == Role::LeftOut).take(10);
            let reasons: String =
                left_out.map(|column| format!("\n  {}: {}", quoted(&column.name), column.detail)).collect();
            return Err(Error::table(&self.heading.title, format!("has no usable column besides the target{reasons}")));
        }
        if inputs.width() > limits::INPUTS {
            let width = inputs.width();
let limit = limits::INPUTS;
            return Err(Error::Limit(format!(
                "the columns make {width} inputs; the limit is {limit}. Lower data.max_levels"
            )));
        }
        Ok((positions, features, inputs))
    }
}
