//! What each column holds, and whether it is fit to be an input.

use std::collections::{HashMap, HashSet};

use super::levels::Levels;
use super::names::is_named_as_identifier;
use super::schema::{self, FeatureKind};
use super::{Encoded, Feature};
use crate::config::DataConfig;
use crate::summaries::pick;
use crate::table::{Cells, Heading, Text, read_dates};
use crate::{Error, Result};

pub(super) const DEFAULT_MAX_LEVELS: usize = 32;

/// A column with its type settled.
pub(super) enum Typed {
    Numbers(Vec<f64>),
    Booleans(Vec<f64>),
    Levels(Levels),
}

/// What it takes to read a table's cells, and to say where one is wrong.
#[derive(Clone, Copy)]
pub(super) struct Typing<'a> {
    pub heading: &'a Heading,
    pub lines: &'a [u32],
    pub options: &'a DataConfig,
}

/// Settles a column's type. A stray word among numbers is an error, never a reason to make a category of them.
pub(super) fn settle_type(cells: Cells, name: &str, categorical: bool, typing: Typing) -> Result<Typed> {
    let Typing { heading, lines, options } = typing;
    let levels = |text: &Text| Typed::Levels(Levels::of(text, &heading.notation, options.match_case));
    let text = match cells {
        _ if categorical => return Ok(levels(&cells.to_text())),
        Cells::Numbers(values) => return Ok(Typed::Numbers(values)),
        Cells::Text(text) => text,
    };
    let mut numbers = Tally::default();
    let mut words = Tally::default();
    for (cell, count) in text.spellings.iter().zip(text.counts()) {
        match heading.notation.number(cell.as_bytes()) {
            Some(value) if value.is_nan() => {}
            Some(_) => numbers.add(count),
            None => words.add(count),
        }
    }
    let is_boolean = |cell: &String| schema::boolean(cell, &heading.notation).is_some();
    if words.rows > 0 && text.spellings.iter().all(is_boolean) {
        return schema::to_numbers(&text, name, true, heading, lines).map(Typed::Booleans);
    }
    let share = numbers.rows as f64 / (numbers.rows + words.rows).max(1) as f64;
    let measured = numbers.distinct > 10 && (share >= 0.9 || (share >= 0.5 && numbers.distinct > 4 * words.distinct));
    if words.rows == 0 || share >= 0.98 || (measured && !is_named_as_identifier(name)) {
        return schema::to_numbers(&text, name, false, heading, lines).map(Typed::Numbers).map_err(
            |error| match error {
                Error::Line { table, line, problem } => {
                    Error::Line { table, line, problem: problem + ", data.categorical or data.exclude" }
                }
                other => other,
            },
        );
    }
    Ok(levels(&text))
}

#[derive(Default)]
struct Tally {
    rows: usize,
    distinct: usize,
}

impl Tally {
    fn add(&mut self, rows: usize) {
        self.rows += rows;
        self.distinct += 1;
    }
}

impl Typed {
    /// Why the column can tell nothing, whatever the user asks.
    pub fn useless(&self) -> Option<&'static str> {
        match self {
            Self::Numbers(values) | Self::Booleans(values) => {
                let Some(first) = values.iter().find(|value| !value.is_nan()) else { return Some("empty") };
                values.iter().all(|value| value == first).then_some("constant")
            }
            Self::Levels(levels) if levels.present().next().is_none() => Some("empty"),
            Self::Levels(levels) => (levels.names.len() == 1).then_some("constant"),
        }
    }

    /// A code for each row's value, with `u32::MAX` for missing; `None` for measurements.
    pub fn codes(&self) -> Option<Vec<u32>> {
        match self {
            Self::Numbers(values) if values.iter().all(|value| value.is_nan() || value.fract() == 0.0) => {
                let mut distinct: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
                distinct.sort_unstable_by(|a, b| a.total_cmp(b));
                distinct.dedup();
                let code = |value: &f64| distinct.binary_search_by(|other| other.total_cmp(value));
                Some(values.iter().map(|value| code(value).map_or(u32::MAX, |code| code as u32)).collect())
            }
            Self::Levels(levels) => {
                let code = |&code: &u32| if levels.names[code as usize].is_empty() { u32::MAX } else { code };
                Some(levels.codes.iter().map(code).collect())
            }
            _ => None,
        }
    }

    /// Of a column of dates, numbers that rise with them; `None` if their order cannot be told.
    pub fn times(&self) -> Option<Vec<f64>> {
        match self {
            Self::Numbers(values) | Self::Booleans(values) => Some(values.clone()),
            Self::Levels(levels) => {
                let names: Vec<&str> = levels.names.iter().map(String::as_str).collect();
                Some(pick(&read_dates(&names).ok()?, &levels.codes))
            }
        }
    }

    /// Whether values and classes pair off one to one, on enough rows for that to be no accident.
    pub fn copies(&self, labels: &[u32]) -> bool {
        let value = |row: usize| match self {
            Self::Numbers(values) | Self::Booleans(values) => (!values[row].is_nan()).then(|| values[row].to_bits()),
            Self::Levels(levels) => {
                (!levels.names[levels.codes[row] as usize].is_empty()).then(|| levels.codes[row].into())
            }
        };
        let mut class_of = HashMap::new();
        let mut value_of = HashMap::new();
        let mut rows = 0;
        let paired = labels.iter().enumerate().all(|(row, &class)| {
            value(row).is_none_or(|value: u64| {
                rows += 1;
                *class_of.entry(value).or_insert(class) == class && *value_of.entry(class).or_insert(value) == value
            })
        });
        paired && value_of.len() >= 2 && rows >= 12.max(labels.len() / 4)
    }

    pub fn encode(self, name: &str, options: &DataConfig) -> (Feature, Encoded) {
        let has_missing = |values: &[f64]| values.iter().filter(|value| value.is_nan()).count() > 0;
        let (kind, column) = match self {
            Self::Numbers(values) => {
                let indicator = has_missing(&values);
                (FeatureKind::Number { indicator }, Encoded::Numbers { values, indicator })
            }
            Self::Booleans(values) => {
                let indicator = has_missing(&values);
                (FeatureKind::Boolean { indicator }, Encoded::Numbers { values, indicator })
            }
            Self::Levels(levels) => pool_rare_levels(levels, options.max_levels.unwrap_or(DEFAULT_MAX_LEVELS)),
        };
        (Feature { name: name.into(), kind }, column)
    }
}

fn pool_rare_levels(all: Levels, most: usize) -> (FeatureKind, Encoded) {
    let mut by_count: Vec<usize> = (0..all.names.len()).collect();
    by_count.sort_by_key(|&level| std::cmp::Reverse(all.counts[level]));
    let rare: HashSet<usize> = by_count.into_iter().skip(most).collect();
    let mut levels = Vec::new();
    let mut pooled = Vec::new();
    let mut code_of = Vec::new();
    for (level, name) in all.names.into_iter().enumerate() {
        code_of.push(if rare.contains(&level) { most } else { levels.len() } as u32);
        if rare.contains(&level) { &mut pooled } else { &mut levels }.push(name);
    }
    let count = levels.len() + usize::from(!pooled.is_empty());
    let codes = all.codes.into_iter().map(|code| code_of[code as usize]).collect();
    (FeatureKind::Category { levels, pooled }, Encoded::Levels { codes, count })
}
