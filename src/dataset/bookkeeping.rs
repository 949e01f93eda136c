//! Telling identifiers, counters, dates and free text from measurements.

use super::levels::Levels;
use super::roles::Typed;
use crate::table::positional_name;
use crate::wording::quoted;

/// Why a column is more likely bookkeeping than a measurement, if it is.
pub(super) fn reason(column: &Typed, name: &str, has_header: bool, classes: usize) -> Option<String> {
    match column {
        _ if name.starts_with("__index_level_") => Some("a pandas index".into()),
        Typed::Numbers(values) => numeric_identifier(values, name, has_header, classes),
        Typed::Booleans(_) => None,
        Typed::Levels(levels) => textual_identifier(levels, name),
    }
}

fn words(name: &str) -> Vec<String> {
    name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

pub(super) fn is_named_as_identifier(name: &str) -> bool {
    let camel_case =
        name.strip_suffix("Id").or(name.strip_suffix("ID")).is_some_and(|stem| stem.ends_with(char::is_lowercase));
    let words = words(name);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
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

fn numeric_identifier(values: &[f64], name: &str, has_header: bool, classes: usize) -> Option<String> {
    if values.iter().any(|value| !value.is_nan() && value.fract() != 0.0) {
        return None;
    }
    let mut values: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    if is_counter(&values, classes) {
        return Some("a row counter".into());
    }
    if are_dates(&values, name) {
        return Some("dates".into());
    }
    let rows = values.len();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    let distinct = values.len();
let least = *values.first()?;
let span = values.last()? - values.first()? + 1.0;
    // A measurement would repeat a value: the chance of no tie is about exp(-rows² / 2 span), here under 1 in 1,000.
    let too_unique = distinct == rows && (rows * rows) as f64 > 14.0 * span;
    // pandas and R write their row labels first, under no name.
    let is_first_unnamed = name == positional_name(0);
    let row_labels = is_first_unnamed && has_header && 2 * distinct > rows;
    let serial_numbers = is_first_unnamed && rows >= 50 && 10 * distinct >= 9 * rows && least >= 1000.0;
    let named = is_named_as_identifier(name) && (distinct > 10 || distinct == rows);
    (too_unique || row_labels || serial_numbers || named).then(|| identifier(rows, distinct))
}

/// A counter takes one step nearly all along, and may restart in each class. A sorted measurement has ties and gaps,
/// and a factor of a design restarts far more often.
fn is_counter(values: &[f64], classes: usize) -> bool {
    let steps = || values.windows(2).map(|pair| pair[1] - pair[0]);
    let keeps_to = |step: f64| {
        let restarts = || steps().filter(|other| other * step < 0.0).count();
        step != 0.0
            && 5 * steps().filter(|&other| other == step).count() >= 4 * steps().len()
            && restarts() <= 2 * classes
    };
    values.len() >= 6 && steps().take(4).any(keeps_to)
}

/// Written as 20240131, or as seconds or milliseconds since 1970 under a name that says so.
fn are_dates(values: &[f64], name: &str) -> bool {
    let is_day = |&value: &f64| {
        (19e6..21e6).contains(&value)
            && (1..=12).contains(&(value as u32 / 100 % 100))
            && (1..=31).contains(&(value as u32 % 100))
    };
    let is_instant = |value: &f64| (5e8..3e9).contains(value) || (5e11..3e12).contains(value);
    let says_time = |word: &String| {
        ["ts", "at", "created"].contains(&word.as_str()) || word.contains("time") || word.contains("date")
    };
    values.len() >= 6
        && (values.iter().all(is_day) || (words(name).iter().any(says_time) && values.iter().all(is_instant)))
}

fn textual_identifier(levels: &Levels, name: &str) -> Option<String> {
    let distinct = levels.present().count();
let rows = levels.present().map(|(_, count)| count).sum::<usize>();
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
