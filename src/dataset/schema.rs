//! The columns that a model expects, and finding them in any table.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Encoded;
use super::labels::Labels;
use super::measurements::boolean;
use crate::config::{DataConfig, Task};
use crate::table::{Heading, Hints, Known, Side, Source, Want, ticks};
use crate::wording::listed;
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
        /// Values such as -999 that mean "missing" in this column.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        missing_codes: Vec<f64>,
        /// The value of cells such as `ND`, which are below a limit that they do not state.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        undetected: Option<f64>,
    },
    /// One input, which is 1 for a cell such as `<0.26`. It follows its column's number, which then has the limit.
    Limit {
        side: Side,
    },
    /// One input, which is 1 where the cell lists `option`. The empty one is missing. A column's options are together.
    Ticked {
        option: String,
        separator: char,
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

    /// Takes the input that marks a missing number from the feature and from its `column`.
    pub(super) fn drop_indicator(&mut self, column: &mut Encoded) {
        if let FeatureKind::Number { indicator, .. } | FeatureKind::Boolean { indicator } = &mut self.kind
            && let Encoded::Numbers { indicator: encoded, .. } = column
        {
            *indicator = false;
            *encoded = false;
        }
    }

    pub(super) fn option(&self) -> Option<&String> {
        match &self.kind {
            FeatureKind::Ticked { option, .. } => Some(option),
            _ => None,
        }
    }

    pub fn input_names(&self) -> Vec<String> {
        let name = &self.name;
        match &self.kind {
            FeatureKind::Number { indicator, .. } | FeatureKind::Boolean { indicator } => {
                std::iter::once(name.clone()).chain(indicator.then(|| format!("{name}=(missing)"))).collect()
            }
            FeatureKind::Category { levels, pooled } => {
                let levels = levels.iter().map(|level| if level.is_empty() { "(missing)" } else { level });
                levels.chain((!pooled.is_empty()).then_some("(other)")).map(|level| format!("{name}={level}")).collect()
            }
            FeatureKind::Limit { side } => vec![format!("{name}=({side} limit)")],
            FeatureKind::Ticked { option, .. } if option.is_empty() => vec![format!("{name}=(missing)")],
            FeatureKind::Ticked { option, .. } => vec![format!("{name}={option}")],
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

    fn known(&self) -> Known {
        let numbers = self.features.iter().filter(|feature| matches!(feature.kind, FeatureKind::Number { .. }));
        let levels = self.features.iter().filter_map(|feature| match &feature.kind {
            FeatureKind::Category { levels, pooled } => Some(levels.iter().chain(pooled)),
            _ => None,
        });
        let options = self.features.iter().filter_map(Feature::option);
        Known::new(
            numbers.map(|feature| &feature.name).chain([&self.target]),
            levels.flatten().chain(options).chain(self.labels.spellings()),
        )
    }

    /// Opens a later table. Its dialect is worked out afresh, unless that fails and the training file's settings fit.
    pub fn open_table(
        &self,
        path: &Path,
        given: &DataConfig,
        trained: &DataConfig,
        with_target: bool,
    ) -> Result<(Source, Binding)> {
        let hints = Hints {
            names: self.expected_names(),
            decimal_comma: self.decimal_comma,
            options: self.features.iter().filter_map(Feature::option).map(String::as_str).collect(),
            known: Some(self.known()),
        };
        let open = |options: &DataConfig| {
            let source = Source::open(path, options, &hints)?;
            let binding = self.bind(&source.heading, with_target)?;
            Ok((source, binding))
        };
        let mut options = DataConfig { match_case: self.labels.match_case, ..given.clone() };
        options.missing = options.missing.or_else(|| trained.missing.clone());
        options.as_given |= trained.as_given;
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
                FeatureKind::Number { .. } if heading.notation.limit(cell(column)).is_some() => numbers.push(Some(0.0)),
                FeatureKind::Number { .. } => numbers.push(heading.notation.number(cell(column).as_bytes())),
                FeatureKind::Limit { .. } => {}
                FeatureKind::Ticked { option, separator } => {
                    has_known_level |= ticks(cell(column), *separator).any(|tick| tick.eq_ignore_ascii_case(option))
                }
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
        let needed = self.feature_columns().into_iter().chain(with_target.then_some(self.target.as_str()));
        let absent: Vec<&str> = needed.filter(|name| locate(name).is_none()).collect();
        if !absent.is_empty() {
            let problem =
                format!("lacks {}, which the model needs; its columns are {}", listed(absent), listed(&heading.names));
            return Err(Error::table(&heading.title, problem));
        }
        let features: Vec<usize> = self.features.iter().filter_map(|feature| locate(&feature.name)).collect();
        let target = locate(&self.target).filter(|_| with_target);
        let mut wants = vec![Want::Skip; heading.names.len()];
        for (feature, &column) in self.features.iter().zip(&features) {
            let is_number = matches!(feature.kind, FeatureKind::Number { .. } | FeatureKind::Limit { .. });
            wants[column] = if is_number { Want::Infer } else { Want::Text };
        }
        if let Some(column) = target {
            wants[column] = if self.task == Task::Regression { Want::Infer } else { Want::Text };
        }
        Ok(Binding { names: heading.names.clone(), features, target, wants, note })
    }
}
