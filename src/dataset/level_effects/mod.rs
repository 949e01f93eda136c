//! Level effects: inputs that keep the signal of a category whose levels are too many to have an input each.

mod shrinkage;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use self::shrinkage::Observations;
use super::levels::find_levels;
use super::roles::{DEFAULT_MAX_LEVELS, Typed};
use super::{Binding, Dataset, Encoded, Feature, FeatureKind, Unit};
use crate::config::DataConfig;
use crate::limits;
use crate::summaries::pick;
use crate::table::{Heading, Table};
use crate::task::Targets;

/// The share of the rows that must be in pooled levels which repeat. A level seen once tells no other row anything.
const LEAST_POOLED_SHARE: f64 = 0.05;
/// Among more than two classes, only the commonest get an input.
const MOST_CLASSES: usize = 8;

/// The tables go in a checkpoint's header, which holds 100 MB, and escaping can quadruple a name.
const MOST_TABLE_BYTES: usize = 24 << 20;
/// Its effect and the punctuation.
const BYTES_PER_LEVEL: usize = 8;

/// A category with every level told apart.
#[derive(Clone)]
pub(super) struct ManyLevels {
    /// Its column in the training table.
    pub position: usize,
    /// Each row's level; `u32::MAX` for one that only a test file has.
    pub codes: Vec<u32>,
    names: Vec<String>,
    /// The place among the features of its first effect. The others follow, one for each outcome.
    first_feature: usize,
    outcomes: Vec<Outcome>,
}

/// What a level has an effect on.
#[derive(Clone, Copy)]
struct Outcome {
    /// `None` for a numeric target.
    class: Option<usize>,
}

impl Outcome {
    fn all(targets: &Targets, rows: &[u32]) -> Vec<Self> {
        let Some(classes) = targets.classes() else { return vec![Self { class: None }] };
        if classes.count == 2 {
            return vec![Self { class: Some(1) }];
        }
        let counts = classes.counts(rows);
        let mut commonest: Vec<usize> = (0..classes.count).collect();
        commonest.sort_by_key(|&class| Reverse(counts[class]));
        commonest.truncate(MOST_CLASSES);
        commonest.sort_unstable();
        commonest.into_iter().map(|class| Self { class: Some(class) }).collect()
    }

    fn of_row(self, targets: &Targets, row: u32) -> f64 {
        match targets {
            Targets::Classes(classes) => f64::from(self.class == Some(classes.labels[row as usize] as usize)),
            Targets::Numbers(values) => values[row as usize],
        }
    }
}

impl ManyLevels {
    /// `None` unless the column is a category that pooling would cost much.
    pub fn of(column: &Typed, position: usize, options: &DataConfig) -> Option<Self> {
        let Typed::Levels(levels) = column else { return None };
        let mut counts = levels.counts.clone();
        counts.sort_unstable_by_key(|&count| Reverse(count));
        let pooled = counts.get(options.max_levels.unwrap_or(DEFAULT_MAX_LEVELS)..)?;
        let repeating: usize = pooled.iter().filter(|&&count| count > 1).sum();
        let is_costly = pooled.len() > 1 && repeating as f64 >= LEAST_POOLED_SHARE * levels.codes.len() as f64;
        is_costly.then(|| Self {
            position,
            codes: levels.codes.clone(),
            names: levels.names.clone(),
            first_feature: 0,
            outcomes: Vec::new(),
        })
    }
}

/// Each row's effect. A code past the levels has none.
pub(super) fn look_up(by_level: &[f64], codes: &[u32]) -> Vec<f64> {
    codes.iter().map(|&code| by_level.get(code as usize).copied().unwrap_or(0.0)).collect()
}

impl Dataset {
    pub fn has_level_effects(&self) -> bool {
        self.inputs.level_effects > 0
    }

    /// A copy whose level effects are fitted on `train` alone: cross-fitted for those rows, and looked up for all
    /// others. Its schema holds the tables that they are looked up in. A checkpoint's effects stay as they are.
    pub fn with_level_effects_of(&self, train: &[u32]) -> Self {
        let mut copy = self.clone();
        copy.fit_level_effects(train);
        copy
    }

    /// Gives these own rows the effect of an unseen level. A checkpoint's effects hold the targets of the rows that it
    /// has seen, so training on those rows again would teach a model to trust the effects too much.
    pub fn hide_level_effects(&mut self, is_seen: &[bool]) {
        let first = self.inputs.columns.len() - self.inputs.level_effects;
        for column in &mut self.inputs.columns[first..] {
            if let Encoded::Numbers { values, .. } = column {
                let own = values[..self.own_rows].iter_mut().zip(is_seen);
                own.filter(|(_, is_seen)| **is_seen).for_each(|(value, _)| *value = 0.0);
            }
        }
    }

    /// Adds the features, fitted on all own rows, and their columns in the table to `positions`.
    pub(super) fn add_level_effects(&mut self, positions: &mut Vec<usize>) {
        if self.many_levels.is_empty() {
            return;
        }
        let rows = self.all_own_rows();
        let outcomes = Outcome::all(&self.targets, &rows);
        let mut room = MOST_TABLE_BYTES;
        for mut category in std::mem::take(&mut self.many_levels) {
            let name = self.schema.columns[category.position].clone();
            // No other unit shares a group's level, so there is nothing to learn its effect from.
            let is_group = matches!(&self.units.unit, Unit::Group { column } if *column == name);
            let bytes = outcomes.len() * category.names.iter().map(|name| name.len() + BYTES_PER_LEVEL).sum::<usize>();
            if is_group || bytes > room || self.inputs.width() + outcomes.len() > limits::INPUTS {
                continue;
            }
            room -= bytes;
            category.first_feature = self.schema.features.len();
            category.outcomes.clone_from(&outcomes);
            for outcome in &outcomes {
                let named_class = outcome.class.filter(|_| outcomes.len() > 1);
                let class = named_class.map(|class| self.schema.labels.classes[class].clone());
                let kind = FeatureKind::LevelEffect { class, effects: BTreeMap::new() };
                self.schema.features.push(Feature { name: name.clone(), kind });
                self.inputs.columns.push(Encoded::Numbers { values: Vec::new(), indicator: false });
                self.inputs.level_effects += 1;
                positions.push(category.position);
            }
            self.many_levels.push(category);
        }
        self.fit_level_effects(&rows);
    }

    /// Notes the levels of some rows of a test file, so that each split can look them up in its own tables.
    pub(super) fn append_level_codes(&mut self, table: &Table, binding: &Binding, heading: &Heading, rows: &[u32]) {
        let match_case = self.schema.labels.match_case;
        for category in &mut self.many_levels {
            let cells = &table.columns[binding.features[category.first_feature]];
            let codes = find_levels(&cells.to_text(), &category.names, &heading.notation, match_case);
            category.codes.extend(pick(&codes, rows));
        }
    }

    fn fit_level_effects(&mut self, train: &[u32]) {
        for category in &self.many_levels {
            let observations = Observations::new(&category.codes, category.names.len(), &self.units, train);
            for (offset, outcome) in category.outcomes.iter().enumerate() {
                let feature = category.first_feature + offset;
                let fitted = observations.fit(|row| outcome.of_row(&self.targets, row));
                self.inputs.columns[feature] = Encoded::Numbers { values: fitted.by_row, indicator: false };
                if let FeatureKind::LevelEffect { effects, .. } = &mut self.schema.features[feature].kind {
                    *effects = category.names.iter().cloned().zip(fitted.by_level).collect();
                }
            }
        }
    }
}
