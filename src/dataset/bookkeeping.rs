//! Telling identifiers, counters, dates and free text from measurements.

use std::collections::HashSet;
use std::fmt;

use super::levels::Levels;
use super::names::{is_named_as_identifier, is_named_as_time};
use super::roles::Typed;
use crate::table::positional_name;
use crate::wording::quoted;

/// In seconds.
const FIRST_FINISH: std::ops::Range<f64> = 60.0..4.0 * 3600.0;
const EARLY_ROWS: usize = 10_000;
/// More kinds of ending than this are parts of codes.
const MOST_UNITS: usize = 4;

/// What a column is, if it is no measurement.
pub(super) enum Bookkeeping {
    PandasIndex,
    RowCounter,
    Identifier { repeats: usize },
    Dates,
    Clock,
    FreeText,
    Quantities { example: String },
    LabelCopy,
}

impl fmt::Display for Bookkeeping {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::PandasIndex => out.write_str("a pandas index"),
            Self::RowCounter => out.write_str("a row counter"),
            Self::Identifier { repeats: 0 } => out.write_str("an identifier"),
            Self::Identifier { repeats } => write!(out, "an identifier with {repeats} repeats"),
            Self::Dates => out.write_str("dates"),
            Self::Clock => out.write_str("times that rise with the rows"),
            Self::FreeText => out.write_str("free text"),
            Self::Quantities { example } => {
                write!(out, "numbers with units, such as {}; remove the units to use them as numbers", quoted(example))
            }
            Self::LabelCopy => out.write_str("a copy of the label"),
        }
    }
}

/// `None` for a column that is more likely a measurement.
pub(super) fn recognise(column: &Typed, name: &str, has_header: bool, classes: usize) -> Option<Bookkeeping> {
    match column {
        _ if name.starts_with("__index_level_") => Some(Bookkeeping::PandasIndex),
        Typed::Numbers(numbers) if numbers.sides.is_empty() => {
            numeric_identifier(&numbers.values, name, has_header, classes)
        }
        Typed::Durations(numbers) if is_clock(&numbers.values) => Some(Bookkeeping::Clock),
        Typed::Durations(numbers) => is_counter(&numbers.values, classes).then_some(Bookkeeping::RowCounter),
        Typed::Numbers(_) | Typed::Booleans(_) | Typed::Options(_) => None,
        Typed::Levels(levels) => textual_identifier(levels, name),
    }
}

fn numeric_identifier(values: &[f64], name: &str, has_header: bool, classes: usize) -> Option<Bookkeeping> {
    if values.iter().any(|value| !value.is_nan() && value.fract() != 0.0) {
        return None;
    }
    let mut values: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    if is_counter(&values, classes) {
        return Some(Bookkeeping::RowCounter);
    }
    if are_dates(&values, name) {
        return Some(Bookkeeping::Dates);
    }
    // pandas and R write their row labels first, under no name.
    let is_first_unnamed = name == positional_name(0);
    // Most measurements repeat a value early, which spares sorting them.
    let mut seen = HashSet::new();
    let repeats_early = values.iter().take(EARLY_ROWS).any(|value| !seen.insert(value.to_bits()));
    if repeats_early && !is_first_unnamed && !is_named_as_identifier(name) {
        return None;
    }
    let rows = values.len();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    let distinct = values.len();
    let least = *values.first()?;
    let span = values.last()? - values.first()? + 1.0;
    // A measurement would repeat a value: the chance of no tie is about exp(-rows² / 2 span), here under 1 in 1,000.
    let too_unique = distinct == rows && (rows * rows) as f64 > 14.0 * span;
    let row_labels = is_first_unnamed && has_header && 2 * distinct > rows;
    let serial_numbers = is_first_unnamed && rows >= 50 && 10 * distinct >= 9 * rows && least >= 1000.0;
    let named = is_named_as_identifier(name) && (distinct > 10 || distinct == rows);
    (too_unique || row_labels || serial_numbers || named)
        .then_some(Bookkeeping::Identifier { repeats: rows - distinct })
}

/// A counter takes one step nearly all along, and may restart in each class. A sorted measurement has ties and gaps,
/// and a factor of a design restarts far more often.
fn is_counter(values: &[f64], classes: usize) -> bool {
    let steps = || values.array_windows().map(|[value, next]| next - value);
    let keeps_to = |step: f64| {
        let restarts = || steps().filter(|other| other * step < 0.0).count();
        step != 0.0
            && 5 * steps().filter(|&other| other == step).count() >= 4 * steps().len()
            && restarts() <= 2 * classes
    };
    values.len() >= 6 && steps().take(4).any(keeps_to)
}

/// A log's times of day nearly always rise. So do a race's finishing times, but those start between a minute and a few hours.
fn is_clock(seconds: &[f64]) -> bool {
    10 * seconds.array_windows().filter(|[time, next]| next >= time).count() >= 8 * seconds.len()
        && seconds.iter().find(|first| !first.is_nan()).is_some_and(|first| !FIRST_FINISH.contains(first))
}

/// Written as 20240131, or as seconds or milliseconds since 1970 under a name that says so.
fn are_dates(values: &[f64], name: &str) -> bool {
    let is_day = |&value: &f64| {
        (19e6..21e6).contains(&value)
            && (1..=12).contains(&(value as u32 / 100 % 100))
            && (1..=31).contains(&(value as u32 % 100))
    };
    let is_instant = |value: &f64| (5e8..3e9).contains(value) || (5e11..3e12).contains(value);
    values.len() >= 6 && (values.iter().all(is_day) || (is_named_as_time(name) && values.iter().all(is_instant)))
}

fn textual_identifier(levels: &Levels, name: &str) -> Option<Bookkeeping> {
    let distinct = levels.present().count();
    let rows = levels.present().map(|(_, count)| count).sum::<usize>();
    let share = |test: &dyn Fn(&str, usize) -> bool| {
        levels.present().filter(|&(level, count)| test(level, count)).count() as f64 / distinct as f64
    };
    let nearly_unique = (distinct > 20 && 2 * distinct > rows) || (distinct >= 6 && distinct == rows);
    let sentences = share(&|level, _| level.split(' ').count() >= 5) > 0.5;
    if share(&|level, _| is_date(level)) >= 0.9 {
        Some(Bookkeeping::Dates)
    } else if sentences && (nearly_unique || share(&|_, count| count == 1) >= 0.3) {
        Some(Bookkeeping::FreeText)
    } else if nearly_unique
        && !is_named_as_identifier(name)
        && let Some(example) = quantity_among(levels)
    {
        Some(Bookkeeping::Quantities { example: example.into() })
    } else {
        (nearly_unique || (is_named_as_identifier(name) && distinct > 10))
            .then_some(Bookkeeping::Identifier { repeats: rows - distinct })
    }
}

/// A level with a unit, if nearly all are numbers and they have only a few units.
fn quantity_among(levels: &Levels) -> Option<&str> {
    let units: Vec<&str> = levels.present().filter_map(|(level, _)| unit_of(level)).collect();
    let kinds: HashSet<&str> = units.iter().copied().collect();
    let are_quantities = 10 * units.len() >= 9 * levels.present().count() && kinds.len() <= MOST_UNITS;
    let mut with_unit = levels.present().filter(|(level, _)| unit_of(level).is_some_and(|unit| !unit.is_empty()));
    with_unit.next().map(|(level, _)| level).filter(|_| are_quantities)
}

/// What follows the number that a cell starts with, which is nothing for a bare number.
fn unit_of(cell: &str) -> Option<&str> {
    let unit = cell.trim_start_matches(|c: char| c.is_ascii_digit() || "+-.,".contains(c));
    cell[..cell.len() - unit.len()].replace(',', ".").parse::<f64>().is_ok().then(|| unit.trim())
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
