//! The columns that the config names, by their positions in a table.

use super::{ColumnAccount, Role};
use crate::config::{ColumnRef, Config, DataConfig, Task};
use crate::table::{Heading, Want};
use crate::wording::{listed, quoted};
use crate::{Error, Result};

/// Why the config alone rules a column out as a feature.
#[derive(Clone, Copy)]
pub(super) struct RuledOut {
    role: Role,
    detail: &'static str,
}

pub(super) struct Choices {
    pub target: usize,
    pub groups: Option<usize>,
    pub folds: Option<usize>,
    pub time: Option<usize>,
    /// One for each column.
    pub ruled_out: Vec<Option<RuledOut>>,
    /// For each column, whether it is used whatever it looks like.
    pub trusted: Vec<bool>,
    /// One for each column.
    pub declared: Vec<Declared>,
}

/// What the config says that a column holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Declared {
    Nothing,
    Levels,
    /// Every number stands for itself.
    Numbers,
}

impl Declared {
    pub fn for_each_column(heading: &Heading, data: &DataConfig) -> Result<Vec<Self>> {
        let mut declared = vec![Self::Nothing; heading.names.len()];
        for column in heading.find_all("data.categorical", &data.categorical)? {
            declared[column] = Self::Levels;
        }
        for column in heading.find_all("data.numeric", &data.numeric)? {
            if std::mem::replace(&mut declared[column], Self::Numbers) == Self::Levels {
                let problem = format!("{} is in data.categorical too", quoted(&heading.names[column]));
                return Err(Error::setting("data.numeric", problem));
            }
        }
        Ok(declared)
    }
}

impl Choices {
    pub fn resolve(heading: &Heading, config: &Config) -> Result<Self> {
        let data = &config.data;
        let evaluation = &config.evaluation;
        let target = find_target(heading, config)?;
        let besides_target = |key: &'static str, columns: &[ColumnRef]| {
            let found = heading.find_all(key, columns)?;
            let problem = || format!("{} is the target, and cannot also be used here", quoted(&heading.names[target]));
            if found.contains(&target) { Err(Error::setting(key, problem())) } else { Ok(found) }
        };
        let groups = besides_target("evaluation.groups", evaluation.groups.as_slice())?.pop();
        let folds = besides_target("evaluation.fold_column", evaluation.fold_column.as_slice())?.pop();
        let time = besides_target("evaluation.time", evaluation.time.as_slice())?.pop();
        let features = besides_target("data.features", data.features.as_deref().unwrap_or_default())?;
        let declared = Declared::for_each_column(heading, data)?;
        let mut trusted: Vec<bool> = declared.iter().map(|&kind| data.as_given || kind != Declared::Nothing).collect();
        features.iter().chain(&besides_target("data.keep", &data.keep)?).for_each(|&column| trusted[column] = true);

        let mut ruled_out = vec![None; heading.names.len()];
        let mut rule_out = |columns: &[usize], role: Role, detail: &'static str| {
            columns.iter().for_each(|&column| ruled_out[column] = Some(RuledOut { role, detail }));
        };
        if data.features.is_some() {
            let others: Vec<usize> = (0..heading.names.len()).filter(|column| !features.contains(column)).collect();
            rule_out(&others, Role::LeftOut, "not in data.features");
        }
        rule_out(&heading.find_all("data.exclude", &data.exclude)?, Role::LeftOut, "in data.exclude");
        rule_out(groups.as_slice(), Role::Splitting, "groups");
        rule_out(folds.as_slice(), Role::Splitting, "folds");
        rule_out(time.as_slice(), Role::Splitting, "time");
        rule_out(&[target], Role::Target, "");
        Ok(Self { target, groups, folds, time, ruled_out, trusted, declared })
    }

    /// `task` is the one that is known before the target is read.
    pub fn wants(&self, task: Option<Task>) -> Vec<Want> {
        let want = |(column, ruled_out): (usize, &Option<RuledOut>)| match ruled_out.map(|ruled_out| ruled_out.role) {
            Some(Role::LeftOut) => Want::Skip,
            Some(Role::Target) if task == Some(Task::Regression) => Want::Infer,
            None if self.declared[column] != Declared::Levels => Want::Infer,
            _ => Want::Text,
        };
        self.ruled_out.iter().enumerate().map(want).collect()
    }

    /// An account of each column, which selecting then writes over for those that are still open.
    pub fn accounts(&self, heading: &Heading) -> Vec<ColumnAccount> {
        let unused = RuledOut { role: Role::LeftOut, detail: "not used by the checkpoint" };
        let account = |(name, ruled_out): (&String, &Option<RuledOut>)| {
            let RuledOut { role, detail } = ruled_out.unwrap_or(unused);
            ColumnAccount { name: name.clone(), role, detail: detail.into(), filled: 0, has_level_effects: false }
        };
        heading.names.iter().zip(&self.ruled_out).map(account).collect()
    }
}

fn find_target(heading: &Heading, config: &Config) -> Result<usize> {
    match (&config.data.target, config.data.builtin) {
        (Some(target), _) => heading.find("data.target", target),
        (None, Some(_)) => Ok(heading.names.len() - 1),
        (None, None) => {
            let problem = format!("name the column to predict; the columns are {}", listed(&heading.names));
            Err(Error::setting("data.target", problem))
        }
    }
}
