//! What each column holds, and whether it is fit to be an input.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use xxhash_rust::xxh3::xxh3_64;

use super::choices::Declared;
use super::levels::Levels;
use super::measurements::{Measurements, Spelled, boolean, seconds};
use super::names::{is_named_as_code, is_named_as_identifier};
use super::options::Options;
use super::{Encoded, Feature, FeatureKind};
use crate::config::DataConfig;
use crate::summaries::{Extent, pick};
use crate::table::{Cells, Heading, Notation, Text, is_dashed, is_zero_padded, read_dates};
use crate::{Error, Result};

pub(super) const DEFAULT_MAX_LEVELS: usize = 32;
/// So many distinct numbers are more than a scale's steps.
const FEW_VALUES: usize = 10;
const MOST_GRADES: usize = 20;
/// Fewer padded numbers, such as months, lose nothing by being levels.
const SHORTEST_RUN: usize = 13;

/// A column with its type settled.
pub(super) enum Typed {
    Numbers(Measurements),
    /// Cells such as `0:27:34`, in seconds.
    Durations(Measurements),
    Booleans(Vec<f64>),
    Levels(Levels),
    Options(Options),
}

/// What it takes to read a table's cells, and to say where one is wrong.
#[derive(Clone, Copy)]
pub(super) struct Typing<'a> {
    pub heading: &'a Heading,
    pub lines: &'a [u32],
    pub options: &'a DataConfig,
}

/// Settles a column's type. A stray word among numbers is an error, never a reason to make a category of them.
pub(super) fn settle_type(cells: Cells, name: &str, declared: Declared, typing: Typing) -> Result<Typed> {
    let Typing { heading, lines, options } = typing;
    let notation = &heading.notation;
    let levels = |text: &Text| Typed::Levels(Levels::of(text, notation, options.match_case));
    let text = match cells {
        _ if declared == Declared::Levels => return Ok(levels(&cells.to_text())),
        Cells::Numbers(values) => return Ok(Typed::Numbers(values.into())),
        Cells::Text(text) => text,
    };
    let spelled = Spelled { text: &text, name, heading, lines };
    if declared == Declared::Numbers {
        return spelled.fit_numbers().map(Typed::Numbers);
    }
    if let Some(ticked) = Options::fit(&text, notation, options.match_case) {
        return Ok(Typed::Options(ticked));
    }
    let census = Census::of(&text, notation);
    if census.words.rows > 0 && text.spellings.iter().all(|cell| boolean(cell, notation).is_some()) {
        return spelled.booleans().map(Typed::Booleans);
    }
    if census.durations.distinct > FEW_VALUES && census.durations.rows == census.words.rows {
        return spelled.fit_numbers().map(Typed::Durations);
    }
    if !census.are_numbers(name) || (!options.as_given && (census.are_padded_codes(name) || census.are_grades())) {
        return Ok(levels(&text));
    }
    spelled.fit_numbers().map(Typed::Numbers).map_err(|error| match error {
        Error::Line { table, line, problem } => {
            Error::Line { table, line, problem: problem + ", data.categorical or data.exclude" }
        }
        other => other,
    })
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

/// The kinds of cell in a column of text, but for the missing ones.
#[derive(Default)]
struct Census {
    numbers: Tally,
    limits: Tally,
    words: Tally,
    /// Among the numbers.
    fractions: Tally,
    zero_padded: Tally,
    /// The numbers of digits alone, by their length.
    by_width: HashMap<usize, Tally>,
    values: Vec<f64>,
    dashed: Tally,
    /// Among the words.
    durations: Tally,
}

impl Census {
    fn of(text: &Text, notation: &Notation) -> Self {
        let mut census = Self::default();
        for (cell, rows) in text.spellings.iter().zip(text.counts()) {
            match notation.number(cell.as_bytes()) {
                Some(value) if value.is_nan() => {}
                Some(value) => census.add_number(cell, value, rows),
                None if notation.limit(cell).is_some() => census.limits.add(rows),
                None => {
                    census.words.add(rows);
                    seconds(cell).into_iter().for_each(|_| census.durations.add(rows));
                }
            }
        }
        census
    }

    fn add_number(&mut self, cell: &str, value: f64, rows: usize) {
        self.numbers.add(rows);
        self.values.push(value);
        if is_dashed(cell.as_bytes()) {
            self.dashed.add(rows);
        }
        if value.fract() != 0.0 {
            self.fractions.add(rows);
        }
        if is_zero_padded(cell.as_bytes()) {
            self.zero_padded.add(rows);
        }
        if cell.bytes().all(|byte| byte.is_ascii_digit()) {
            self.by_width.entry(cell.len()).or_default().add(rows);
        }
    }

    /// Limits with no number beside them, such as `<5` and `>=5`, are the names of bands.
    fn are_numbers(&self, name: &str) -> bool {
        let Self { numbers, limits, words, fractions, .. } = self;
        if numbers.rows == 0 {
            return limits.rows + words.rows == 0;
        }
        let rows = numbers.rows + limits.rows + words.rows;
        let share = 1.0 - words.rows as f64 / rows as f64;
        let outnumber_words = numbers.distinct > 4 * words.distinct;
        // As levels, so many fractions would be pooled or taken for an identifier, however common the words are.
        let are_fine = (outnumber_words && fractions.distinct > DEFAULT_MAX_LEVELS) || 2 * fractions.distinct > rows;
        let are_measured =
            numbers.distinct > FEW_VALUES && (share >= 0.9 || (share >= 0.5 && outnumber_words) || are_fine);
        share >= 0.98 || (are_measured && !is_named_as_identifier(name))
    }

    /// A few whole numbers, some followed by a dash, as in `2-` or `10-`.
    fn are_grades(&self) -> bool {
        self.dashed.rows > 0 && self.fractions.rows == 0 && self.numbers.distinct <= MOST_GRADES
    }

    /// Digits of one width, some with leading zeros. Quantities are padded too, and then are nearly all different, or
    /// fill a run.
    fn are_padded_codes(&self, name: &str) -> bool {
        let Self { numbers, .. } = self;
        if self.zero_padded.rows == 0 || self.limits.rows > 0 {
            return false;
        }
        let have_one_width = self.by_width.values().any(|tally| 10 * tally.rows >= 9 * numbers.rows);
        let are_unique = numbers.distinct > DEFAULT_MAX_LEVELS && 2 * numbers.distinct > numbers.rows;
        is_named_as_code(name) || (have_one_width && !are_unique && !fill_a_run(self.values.clone()))
    }
}

/// Whether most values are one and the same step above the next lower, as a quantity's are and scattered codes are not.
pub(super) fn fill_a_run(mut values: Vec<f64>) -> bool {
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    let steps = || values.array_windows().map(|[below, above]| above - below);
    let least = steps().fold(f64::INFINITY, f64::min);
    values.len() >= SHORTEST_RUN && 2 * steps().filter(|&step| step == least).count() > values.len()
}

impl Typed {
    /// NaN is missing. `None` for a column of words.
    fn values(&self) -> Option<&[f64]> {
        match self {
            Self::Numbers(numbers) | Self::Durations(numbers) => Some(&numbers.values),
            Self::Booleans(values) => Some(values),
            Self::Levels(_) | Self::Options(_) => None,
        }
    }

    /// Why the column can tell nothing, whatever the user asks.
    pub fn useless(&self) -> Option<&'static str> {
        match self {
            Self::Levels(levels) if levels.present().next().is_none() => Some("empty"),
            Self::Levels(levels) => (levels.names.len() == 1).then_some("constant"),
            Self::Numbers(numbers) if !numbers.sides.is_empty() => None,
            _ => {
                let values = self.values()?;
                let Some(first) = values.iter().find(|value| !value.is_nan()) else { return Some("empty") };
                values.iter().all(|value| value == first).then_some("constant")
            }
        }
    }

    /// A code for each row's value, with `u32::MAX` for missing; `None` for measurements.
    pub fn codes(&self) -> Option<Vec<u32>> {
        match self {
            Self::Numbers(Measurements { values, .. })
                if values.iter().all(|value| value.is_nan() || value.fract() == 0.0) =>
            {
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
            Self::Levels(levels) => {
                let names: Vec<&str> = levels.names.iter().map(String::as_str).collect();
                Some(pick(&read_dates(&names).ok()?, &levels.codes))
            }
            _ => self.values().map(<[f64]>::to_vec),
        }
    }

    /// Whether values and classes pair off one to one, on enough rows for that to be no accident.
    pub fn copies(&self, labels: &[u32]) -> bool {
        let value = |row: usize| match self {
            Self::Levels(levels) => {
                (!levels.names[levels.codes[row] as usize].is_empty()).then(|| levels.codes[row].into())
            }
            _ => Some(self.values()?[row]).filter(|value| !value.is_nan()).map(f64::to_bits),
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

    /// The column's features, each with its inputs.
    pub fn encode(self, name: &str, declared: Declared, typing: Typing) -> Vec<(Feature, Encoded)> {
        let Typing { heading, options, .. } = typing;
        let finds_codes = declared != Declared::Numbers && !options.as_given && heading.notation.has_usual_marks();
        let kinds = match self {
            Self::Numbers(numbers) => numbers.encode(finds_codes),
            Self::Durations(numbers) => numbers.encode(false),
            Self::Booleans(values) => {
                let indicator = Extent::of(&values).has_missing;
                vec![(FeatureKind::Boolean { indicator }, Encoded::Numbers { values, indicator })]
            }
            Self::Levels(levels) => vec![pool_rare_levels(levels, options.max_levels.unwrap_or(DEFAULT_MAX_LEVELS))],
            Self::Options(ticked) => ticked.into_features(),
        };
        kinds.into_iter().map(|(kind, column)| (Feature { name: name.into(), kind }, column)).collect()
    }
}

fn pool_rare_levels(all: Levels, most: usize) -> (FeatureKind, Encoded) {
    let mut by_count: Vec<usize> = (0..all.names.len()).collect();
    // Ties fall by a hash. In sorted order, being pooled would tell large numbers from small ones.
    by_count.sort_by_cached_key(|&level| (Reverse(all.counts[level]), xxh3_64(all.names[level].as_bytes())));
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
