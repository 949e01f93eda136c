//! What each column holds, and whether it is fit to be an input.

use std::collections::{HashMap, HashSet};

use super::levels::Levels;
use super::schema::{self, FeatureKind};
use super::{Encoded, Feature};
use crate::config::DataConfig;
use crate::table::{Cells, Heading, Text};
use crate::wording::quoted;
use crate::{Error, Result};

const DEFAULT_MAX_LEVELS: usize = 32;

/// A column with its type settled.
pub(super) enum Typed {
    Numbers(Vec<f64>),
    Booleans(Vec<f64>),
    Levels(Levels),
}

/// Settles a column's type. A stray word among numbers is an error, never a reason to make a category of them.
pub(super) fn settle_type(
    cells: Cells,
    name: &str,
    categorical: bool,
    (heading, lines): (&Heading, &[u32]),
    options: &DataConfig,
) -> Result<Typed> {
    let levels = |text: &Text| Typed::Levels(Levels::of(text, &heading.notation, options.match_case));
    let text = match cells {
        _ if categorical => return Ok(levels(&cells.to_text())),
        Cells::Numbers(values) => return Ok(Typed::Numbers(values)),
        Cells::Text(text) => text,
    };
    let (mut numbers, mut words) = (Tally::default(), Tally::default());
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
    let measured =
        (share >= 0.9 && numbers.distinct > 10) || (share >= 0.5 && numbers.distinct > 4 * words.distinct.max(4));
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

    /// Why the column is more likely bookkeeping than a measurement.
    pub fn suspicious(&self, name: &str, is_first_unnamed: bool) -> Option<String> {
        match self {
            Self::Numbers(values) => numeric_identifier(values, name, is_first_unnamed),
            Self::Booleans(_) => None,
            Self::Levels(levels) => textual_identifier(levels, name),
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
        let (mut class_of, mut value_of, mut rows) = (HashMap::new(), HashMap::new(), 0);
        let paired = labels.iter().enumerate().all(|(row, &class)| {
            value(row).is_none_or(|value: u64| {
                rows += 1;
                *class_of.entry(value).or_insert(class) == class && *value_of.entry(class).or_insert(value) == value
            })
        });
        paired && value_of.len() >= 2 && rows >= 12.max(labels.len() / 4)
    }

    pub fn encode(self, name: &str, options: &DataConfig) -> (Feature, Encoded) {
        let has_missing = |values: &[f64]| values.iter().any(|value| value.is_nan());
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
    let (mut levels, mut pooled, mut code_of) = (Vec::new(), Vec::new(), Vec::new());
    for (level, name) in all.names.into_iter().enumerate() {
        code_of.push(if rare.contains(&level) { most } else { levels.len() } as u32);
        if rare.contains(&level) { &mut pooled } else { &mut levels }.push(name);
    }
    let count = levels.len() + usize::from(!pooled.is_empty());
    let codes = all.codes.into_iter().map(|code| code_of[code as usize]).collect();
    (FeatureKind::Category { levels, pooled }, Encoded::Levels { codes, count })
}

fn is_named_as_identifier(name: &str) -> bool {
    let camel_case =
        name.strip_suffix("Id").or(name.strip_suffix("ID")).is_some_and(|stem| stem.ends_with(char::is_lowercase));
    let lower = name.to_lowercase();
    let words: Vec<&str> = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    camel_case
        || words.iter().any(|word| ["id", "uuid", "guid", "identifier", "mrn"].contains(word))
        || matches!(words[..], ["index" | "row" | "rownames" | "rowid" | "subject" | "patient"] | ["unnamed", _])
}

fn identifier(rows: usize, distinct: usize) -> String {
    match rows - distinct {
        0 => "an identifier".into(),
        repeats => format!("an identifier with {repeats} repeats (consider evaluation.groups)"),
    }
}

fn numeric_identifier(values: &[f64], name: &str, is_first_unnamed: bool) -> Option<String> {
    if values.iter().any(|value| !value.is_nan() && value.fract() != 0.0) {
        return None;
    }
    let mut sorted: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    let rows = sorted.len();
    let steps_of = |step: f64| sorted.windows(2).filter(|pair| pair[1] - pair[0] == step).count();
    // Restarts in each class break a few steps of a counter, but a sorted measurement has ties and gaps all along.
    let counts = rows >= 6 && 5 * steps_of(1.0).max(steps_of(-1.0)) >= 4 * (rows - 1);
    if counts {
        return Some("a row counter".into());
    }
    sorted.sort_unstable_by(f64::total_cmp);
    sorted.dedup();
    let (distinct, least, span) = (sorted.len(), *sorted.first()?, sorted.last()? - sorted.first()? + 1.0);
    // A measurement would repeat a value: the chance of no tie is about exp(-rows² / 2 span), here under 1 in 1,000.
    let too_unique = distinct == rows && (rows * rows) as f64 > 14.0 * span;
    let serial_numbers = is_first_unnamed && rows >= 50 && 10 * distinct >= 9 * rows && least >= 1000.0;
    let named = is_named_as_identifier(name) && (distinct > 10 || distinct == rows);
    (too_unique || serial_numbers || named).then(|| identifier(rows, distinct))
}

fn textual_identifier(levels: &Levels, name: &str) -> Option<String> {
    let (distinct, rows) = (levels.present().count(), levels.present().map(|(_, count)| count).sum::<usize>());
    let share = |test: &dyn Fn(&str, usize) -> bool| {
        levels.present().filter(|&(level, count)| test(level, count)).count() as f64 / distinct as f64
    };
    let nearly_unique = (distinct > 20 && 2 * distinct > rows) || (distinct >= 6 && distinct == rows);
    let sentences = share(&|level, _| level.split(' ').count() >= 5) > 0.5;
    if share(&|level, _| is_date(level)) >= 0.9 {
        Some("dates".into())
    } else if sentences && (nearly_unique || share(&|_, count| count == 1) >= 0.3) {
        Some("free text".into())
    } else if nearly_unique && share(&|level, _| is_quantity(level)) >= 0.9 {
        Some(format!(
            "numbers with units, such as {}; remove the units to use them as numbers",
            quoted(levels.present().next()?.0)
        ))
    } else {
        (nearly_unique || (is_named_as_identifier(name) && distinct > 10)).then(|| identifier(rows, distinct))
    }
}

fn is_quantity(cell: &str) -> bool {
    let number = cell.trim_end_matches(|c: char| !c.is_ascii_digit());
    number.len() < cell.len() && number.replace(',', ".").parse::<f64>().is_ok()
}

/// Day, month and year in any order, such as `2024-01-31`, `1/31/24 09:00` or `31 Jan 2024`.
fn is_date(cell: &str) -> bool {
    const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let lower = cell.to_lowercase();
    let parts: Vec<&str> = lower.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty()).take(3).collect();
    let is_number = |part: &&str| {
        let digits = part.split('t').next().unwrap_or_default();
        matches!(digits.len(), 1 | 2 | 4) && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    let numbers = parts.iter().filter(|part| is_number(part)).count();
    let months = parts.iter().filter(|part| MONTHS.iter().any(|month| part.starts_with(month))).count();
    (numbers == 3 && !cell.contains(" - ")) || (numbers, months) == (2, 1)
}
