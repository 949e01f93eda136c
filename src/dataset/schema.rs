//! The columns that a model expects, and encoding any table by them.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::labels::Labels;
use super::level_effects::look_up;
use super::levels::find_levels;
use super::{Encoded, Inputs};
use crate::config::{DataConfig, Task};
use crate::table::{Cells, Heading, Hints, Notation, Source, Table, Text, Want};
use crate::wording::{listed, quoted};
use crate::{Error, Note, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schema {
    /// Every column of the training table, so that a file with no header can be matched by position.
    pub columns: Vec<String>,
    /// False where those names were made up from positions.
    pub named: bool,
    pub decimal_comma: bool,
    pub target: String,
    pub task: Task,
    pub features: Vec<Feature>,
    /// With no classes, for numbers.
    pub labels: Labels,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Feature {
    pub name: String,
    #[serde(flatten)]
    pub kind: FeatureKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum FeatureKind {
    /// One input, and with `indicator` a second that is 1 where the cell is missing.
    Number {
        indicator: bool,
    },
    Boolean {
        indicator: bool,
    },
    /// An input for each of `levels` (the empty one is missing), and one more that all of `pooled` share.
    Category {
        levels: Vec<String>,
        pooled: Vec<String>,
    },
    /// One input: the shrunk effect of the cell's level on the target, or 0 for a level that is not among `effects`.
    /// Its column is a category's too. Level effects come after all other features.
    LevelEffect {
        /// Among more than two classes, the one whose share the effect is on.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        class: Option<String>,
        effects: BTreeMap<String, f64>,
    },
}

impl Feature {
    pub fn is_level_effect(&self) -> bool {
        matches!(self.kind, FeatureKind::LevelEffect { .. })
    }

    pub fn input_names(&self) -> Vec<String> {
        let name = &self.name;
        match &self.kind {
            FeatureKind::Number { indicator } | FeatureKind::Boolean { indicator } => {
                std::iter::once(name.clone()).chain(indicator.then(|| format!("{name}=(missing)"))).collect()
            }
            FeatureKind::Category { levels, pooled } => {
                let levels = levels.iter().map(|level| if level.is_empty() { "(missing)" } else { level });
                levels.chain((!pooled.is_empty()).then_some("(other)")).map(|level| format!("{name}={level}")).collect()
            }
            FeatureKind::LevelEffect { class: None, .. } => vec![format!("{name}=(effect)")],
            FeatureKind::LevelEffect { class: Some(class), .. } => vec![format!("{name}=(effect on {class})")],
        }
    }
}

/// Where a table has the columns of a schema.
pub(crate) struct Binding {
    /// The table's columns, under their training names if it has none of its own.
    pub names: Vec<String>,
    pub features: Vec<usize>,
    pub target: Option<usize>,
    pub wants: Vec<Want>,
    /// A warning, if the table's own names could not be used.
    pub note: Option<Note>,
}

/// Cells unlike any in training, counted by column.
#[derive(Default)]
pub(crate) struct Surprises {
    unseen_levels: BTreeMap<String, usize>,
    unexpectedly_missing: BTreeMap<String, usize>,
}

impl Surprises {
    pub fn add(&mut self, other: Self) {
        other.unseen_levels.into_iter().for_each(|(name, count)| *self.unseen_levels.entry(name).or_default() += count);
        for (name, count) in other.unexpectedly_missing {
            *self.unexpectedly_missing.entry(name).or_default() += count;
        }
    }

    pub fn notes(&self) -> Vec<Note> {
        let note = |counts: &BTreeMap<String, usize>, make: fn(usize, Vec<String>) -> Note| {
            (!counts.is_empty()).then(|| make(counts.values().sum(), counts.keys().cloned().collect()))
        };
        let unseen = note(&self.unseen_levels, |cells, columns| Note::UnseenLevels { cells, columns });
        let missing = note(&self.unexpectedly_missing, |cells, columns| Note::UnexpectedlyMissing { cells, columns });
        unseen.into_iter().chain(missing).collect()
    }
}

impl Schema {
    pub fn input_names(&self) -> Vec<String> {
        self.features.iter().flat_map(Feature::input_names).collect()
    }

    /// The distinct columns that the features are read from, in order.
    pub fn feature_columns(&self) -> Vec<&str> {
        let mut seen = HashSet::new();
        self.features.iter().map(|feature| feature.name.as_str()).filter(|&name| seen.insert(name)).collect()
    }

    /// For each level effect, its input's name and its value for each level. The empty level is missing.
    pub fn level_effects(&self) -> Vec<(String, BTreeMap<String, f64>)> {
        let of_feature = |feature: &Feature| match &feature.kind {
            FeatureKind::LevelEffect { effects, .. } => Some((feature.input_names().pop()?, effects.clone())),
            _ => None,
        };
        self.features.iter().filter_map(of_feature).collect()
    }

    /// Names that would show a first row to be a header.
    fn expected_names(&self) -> Vec<&str> {
        let is_level = |name: &str| {
            self.labels.find(name).is_some() || self.features.iter().any(|feature| {
                matches!(&feature.kind, FeatureKind::Category { levels, .. } if levels.iter().any(|level| level.eq_ignore_ascii_case(name)))
            })
        };
        self.feature_columns().into_iter().take(20).filter(|name| !is_level(name)).collect()
    }

    /// Opens a later table. Its dialect is worked out afresh, unless that fails and the training file's settings fit.
    pub fn open_table(
        &self,
        path: &Path,
        given: &DataConfig,
        trained: &DataConfig,
        with_target: bool,
    ) -> Result<(Source, Binding)> {
        let open = |options: &DataConfig| {
            let source = Source::open(
                path,
                options,
                &Hints { names: self.expected_names(), decimal_comma: self.decimal_comma },
            )?;
            let binding = self.bind(&source.heading, with_target)?;
            Ok((source, binding))
        };
        let mut options = DataConfig { match_case: self.labels.match_case, ..given.clone() };
        options.missing = options.missing.or_else(|| trained.missing.clone());
        let mut as_trained = options.clone().or_dialect_of(trained);
        // A sheet of the same name is surely the one meant.
        let same_sheet = DataConfig { sheet: as_trained.sheet.clone(), ..options.clone() };
        as_trained.sheet.clone_from(&options.sheet);
        let first = if same_sheet == options { open(&options) } else { open(&same_sheet).or_else(|_| open(&options)) };
        // A row or two cannot show by themselves that they are no header, but the training columns can.
        let headerless = DataConfig { header: options.header.or(Some(false)), ..options.clone() };
        let as_rows =
            || open(&headerless).ok().filter(|(source, binding)| self.fits_first_row(&source.heading, binding));
        first.or_else(|error: Error| {
            (as_trained != options).then(|| open(&as_trained).ok()).flatten().or_else(as_rows).ok_or(error)
        })
    }

    /// Whether the first row has numbers wherever training had them, or else a level that training had.
    fn fits_first_row(&self, heading: &Heading, binding: &Binding) -> bool {
        let cell = |column: usize| heading.first_row.get(column).map_or("", String::as_str);
        let mut numbers = Vec::new();
        let mut has_known_level = false;
        for (feature, &column) in self.features.iter().zip(&binding.features) {
            match &feature.kind {
                FeatureKind::Number { .. } => numbers.push(heading.notation.number(cell(column).as_bytes())),
                FeatureKind::Boolean { .. } => numbers.push(boolean(cell(column), &heading.notation)),
                FeatureKind::Category { levels, .. } => {
                    has_known_level |= levels.iter().any(|level| level.eq_ignore_ascii_case(cell(column)))
                }
                FeatureKind::LevelEffect { effects, .. } => has_known_level |= effects.contains_key(cell(column)),
            }
        }
        numbers.iter().all(Option::is_some) && (has_known_level || !numbers.is_empty())
    }

    /// Matches columns by name, or by position where either table has no header.
    pub fn bind(&self, heading: &Heading, with_target: bool) -> Result<Binding> {
        let has_all = || self.features.iter().all(|feature| heading.position_of(&feature.name).is_some());
        let by_name = heading.named && (self.named || has_all());
        let note = (heading.named && !by_name).then_some(Note::MatchedByPosition);
        let renamed;
        let heading = if by_name {
            heading
        } else {
            let found = heading.names.len();
            let full = self.columns.len();
            let names = self.columns.iter().filter(|&name| found == full || *name != self.target).cloned().collect();
            renamed = Heading { names, ..heading.clone() };
            if renamed.names.len() != found {
                let problem = format!(
                    "has {found} columns and no names to match them by, so it needs the training table's {full}, or {} without the label",
                    full - 1
                );
                return Err(Error::table(&heading.title, problem));
            }
            &renamed
        };
        let exact: BTreeMap<&str, usize> = heading.names.iter().map(String::as_str).zip(0..).collect();
        // A name in another letter case will do, unless it belongs to another training column.
        let locate = |name: &str| {
            let alike = || heading.position_of(name).filter(|&at| !self.columns.contains(&heading.names[at]));
            exact.get(name).copied().or_else(alike)
        };
        let observed = self.features.iter().filter(|feature| !feature.is_level_effect());
        let needed = observed.map(|feature| &feature.name).chain(with_target.then_some(&self.target));
        let absent: Vec<&String> = needed.filter(|name| locate(name).is_none()).collect();
        if !absent.is_empty() {
            let problem =
                format!("lacks {}, which the model needs; its columns are {}", listed(absent), listed(&heading.names));
            return Err(Error::table(&heading.title, problem));
        }
        let features: Vec<usize> = self.features.iter().filter_map(|feature| locate(&feature.name)).collect();
        let target = locate(&self.target).filter(|_| with_target);
        let mut wants = vec![Want::Skip; heading.names.len()];
        for (feature, &column) in self.features.iter().zip(&features) {
            wants[column] = if matches!(feature.kind, FeatureKind::Number { .. }) { Want::Infer } else { Want::Text };
        }
        if let Some(column) = target {
            wants[column] = if self.task == Task::Regression { Want::Infer } else { Want::Text };
        }
        Ok(Binding { names: heading.names.clone(), features, target, wants, note })
    }

    /// Encodes rows as in training. No row affects another.
    pub fn encode(&self, table: &Table, binding: &Binding, heading: &Heading) -> Result<(Inputs, Surprises)> {
        let mut surprises = Surprises::default();
        let mut columns = Vec::new();
        let match_case = self.labels.match_case;
        for (feature, &column) in self.features.iter().zip(&binding.features) {
            let cells = &table.columns[column];
            let name = &feature.name;
            columns.push(match &feature.kind {
                &(FeatureKind::Number { indicator } | FeatureKind::Boolean { indicator }) => {
                    let is_boolean = matches!(feature.kind, FeatureKind::Boolean { .. });
                    let values = match cells {
                        Cells::Numbers(values) => values.clone(),
                        Cells::Text(text) => to_numbers(text, name, is_boolean, heading, &table.lines)?,
                    };
                    let missing = values.iter().filter(|value| value.is_nan()).count();
                    surprises.unexpectedly_missing.extend((missing > 0 && !indicator).then(|| (name.clone(), missing)));
                    Encoded::Numbers { values, indicator }
                }
                FeatureKind::Category { levels, pooled } => {
                    let mut codes =
                        find_levels(&cells.to_text(), levels.iter().chain(pooled), &heading.notation, match_case);
                    for code in codes.iter_mut().filter(|code| **code != u32::MAX) {
                        *code = (*code).min(levels.len() as u32);
                    }
                    let unseen = codes.iter().filter(|&&code| code == u32::MAX).count();
                    surprises.unseen_levels.extend((unseen > 0).then(|| (name.clone(), unseen)));
                    Encoded::Levels { codes, count: levels.len() + usize::from(!pooled.is_empty()) }
                }
                // Its category has counted the unseen levels.
                FeatureKind::LevelEffect { effects, .. } => {
                    let codes = find_levels(&cells.to_text(), effects.keys(), &heading.notation, match_case);
                    let by_level: Vec<f64> = effects.values().copied().collect();
                    Encoded::Numbers { values: look_up(&by_level, &codes), indicator: false }
                }
            });
        }
        let level_effects = self.features.iter().filter(|feature| feature.is_level_effect()).count();
        Ok((Inputs { columns, level_effects }, surprises))
    }
}

/// 0 or 1, NaN if missing, or `None` if the cell is no boolean.
pub(super) fn boolean(cell: &str, notation: &Notation) -> Option<f64> {
    match cell.to_ascii_lowercase().as_str() {
        "true" => Some(1.0),
        "false" => Some(0.0),
        _ => notation.number(cell.as_bytes()).filter(|value| value.is_nan() || [0.0, 1.0].contains(value)),
    }
}

pub(super) fn to_numbers(
    text: &Text,
    name: &str,
    is_boolean: bool,
    heading: &Heading,
    lines: &[u32],
) -> Result<Vec<f64>> {
    let notation = &heading.notation;
    let parse = |cell: &String| if is_boolean { boolean(cell, notation) } else { notation.number(cell.as_bytes()) };
    let values: Vec<Option<f64>> = text.spellings.iter().map(parse).collect();
    let value = |(row, &code): (usize, &u32)| {
        values[code as usize].ok_or_else(|| {
            let kind = if is_boolean { "true or false" } else { "a finite number" };
            let cell = quoted(text.cell(row));
            let name = quoted(name);
            let problem =
                format!("{cell} in column {name} is not {kind}; mend the cell, or see data.missing, data.decimal");
            Error::line(&heading.title, lines[row], problem)
        })
    };
    text.codes.iter().enumerate().map(value).collect()
}
