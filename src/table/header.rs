//! Telling title lines, the header and the first data row apart.

use std::collections::HashSet;

use super::dialect::{SampleRecord, is_number, usual_width};
use super::notation::split_limit;
use super::{Hints, Notation, read_dates};
use crate::config::DataConfig;
use crate::{Error, Note, Result};

/// Titles are looked for among this many records.
pub(super) const MOST_TITLES: usize = 40;
/// Under the names, a logger writes units and methods, and a survey tool the questions and their keys.
const MOST_FURTHER_HEADERS: usize = 4;

pub(super) struct Top {
    /// Empty strings where there is no header.
    pub names: Vec<String>,
    pub has_header: bool,
    pub title_lines: usize,
    pub further_headers: Option<Note>,
    /// The line, from 1, of the first data row; `None` if there is none.
    pub first_row_line: Option<u32>,
}

/// What the rows below say that a column holds.
pub(super) enum Content<'a> {
    Numbers,
    /// A few words, repeated.
    Levels(HashSet<String>),
    Other(&'a [SampleRecord]),
}

/// How the cells of one record compare with the columns below it.
#[derive(Default)]
struct Votes {
    words_over_numbers: usize,
    numbers_over_numbers: usize,
    known_levels: usize,
    new_levels: usize,
}

/// Whether a cell belongs among numbers, as `<0.26` and `1,2,4` do too.
pub(super) fn is_numeric(cell: &str) -> bool {
    let is_list = || cell.split([',', ';', '|']).all(|code| code.trim().parse::<u8>().is_ok());
    is_number(cell) || split_limit(cell).is_some_and(|(_, limit)| limit.is_none_or(is_number)) || is_list()
}

/// Neither numeric nor missing.
pub(super) fn is_word(cell: &str, notation: &Notation) -> bool {
    !is_numeric(cell) && notation.number(cell.as_bytes()).is_none()
}

pub(super) fn content<'a>(body: &'a [SampleRecord], column: usize, notation: &Notation) -> Content<'a> {
    let cells = body.iter().filter_map(|record| record.cells.get(column));
    let present: Vec<_> = cells.filter(|cell| !notation.number(cell.as_bytes()).is_some_and(f64::is_nan)).collect();
    if 10 * present.iter().filter(|cell| is_numeric(cell)).count() > 7 * present.len() {
        return Content::Numbers;
    }
    let levels: HashSet<_> = present.iter().map(|cell| cell.to_lowercase()).collect();
    if !levels.is_empty() && 2 * levels.len() <= present.len() { Content::Levels(levels) } else { Content::Other(body) }
}

fn votes(record: &SampleRecord, body: &[SampleRecord], notation: &Notation) -> Votes {
    let mut votes = Votes::default();
    for (column, cell) in record.cells.iter().enumerate() {
        if notation.number(cell.as_bytes()).is_some_and(f64::is_nan) {
            continue;
        }
        match content(body, column, notation) {
            Content::Numbers if is_numeric(cell) => votes.numbers_over_numbers += 1,
            Content::Numbers => votes.words_over_numbers += 1,
            Content::Levels(levels) if levels.contains(&cell.to_lowercase()) => votes.known_levels += 1,
            Content::Levels(_) => votes.new_levels += 1,
            Content::Other([]) if is_numeric(cell) => votes.numbers_over_numbers += 1,
            Content::Other([]) => votes.new_levels += 1,
            Content::Other(_) => {}
        }
    }
    votes
}

/// Whether the numbers among the cells rise in equal steps, as positions, years and wavelengths do.
fn counts_up(cells: &[String]) -> bool {
    let numbers: Vec<i64> = cells.iter().filter_map(|cell| cell.parse::<i32>().ok()).map(i64::from).collect();
    let all_whole = numbers.len() == cells.iter().filter(|cell| is_number(cell)).count();
    let step = |pair: &[i64]| pair[1] - pair[0];
    all_whole && numbers.len() >= 2 && numbers.windows(2).all(|pair| step(pair) > 0 && step(pair) == step(&numbers))
}

/// Whether a record is the header, or `None` if that cannot be told.
fn is_header(record: &SampleRecord, body: &[SampleRecord], notation: &Notation) -> Option<bool> {
    let Votes { words_over_numbers, numbers_over_numbers, known_levels, new_levels } = votes(record, body, notation);
    let header = words_over_numbers + new_levels;
    let data = numbers_over_numbers + known_levels;
    if known_levels == 0 && counts_up(&record.cells) {
        // Among rows of small whole numbers, `0,1,2` may well be one more of them.
        let only_whole =
            body.iter().flat_map(|row| &row.cells).all(|cell| !is_number(cell) || cell.parse::<i64>().is_ok());
        // pandas leaves the name of its index empty.
        let has_index = record.cells[0].is_empty();
        let from_zero = record
            .cells
            .iter()
            .skip(has_index.into())
            .zip(0..)
            .take(3)
            .all(|(cell, position)| cell.parse() == Ok(position));
        if header > 0 || (from_zero && record.cells.len() >= 3) {
            return (has_index || words_over_numbers > 0 || !only_whole || numbers_over_numbers >= 5).then_some(true);
        }
    }
    match (header, data) {
        (0, 0) => None,
        (_, 0) => Some(true),
        (0, _) => Some(false),
        _ if words_over_numbers > data => Some(true),
        // A rare level in the first row is no sign of a header.
        _ if words_over_numbers == 0 && (data >= 2 * header || body.is_empty()) => Some(false),
        _ => None,
    }
}

fn filled(record: &SampleRecord) -> usize {
    record.cells.iter().filter(|cell| !cell.is_empty()).count()
}

/// How many of the records under the names describe the columns further.
fn count_further_headers(names: &[String], below: &[SampleRecord], notation: &Notation, hints: &Hints) -> usize {
    // Qualtrics and SurveyMonkey mark theirs, even above columns of words.
    let is_marked = |record: &SampleRecord| {
        record.cells.iter().any(|cell| cell.starts_with("{\"ImportId\"") || cell == "Open-Ended Response")
    };
    // Names that are merged over two lines of a sheet come twice, and never again.
    let repeats_names = |record: &SampleRecord| {
        let is_name = |row: &SampleRecord, at: usize| !names[at].is_empty() && row.cells.get(at) == Some(&names[at]);
        let is_once = |at: usize| below.iter().filter(|row| is_name(row, at)).count() == 1;
        let is_level = |at: usize| hints.known.as_ref().is_some_and(|known| known.has_level(&names[at]));
        (0..names.len()).filter(|&at| is_name(record, at) && is_once(at) && !is_level(at)).count() >= 2
    };
    let marked = below.iter().take(2).rposition(is_marked).map_or(0, |index| index + 1);
    let marked = marked.max(below.first().is_some_and(repeats_names).into());
    let is_wordy =
        |record: &&SampleRecord| 3 * record.cells.iter().filter(|cell| is_numeric(cell)).count() < filled(record);
    let wordy = below.iter().take(MOST_FURTHER_HEADERS).take_while(is_wordy).count();
    // One stray word among numbers is a fault in a row, unless nothing else in it is like a row either.
    let describes = |record: &SampleRecord, body: &[SampleRecord]| {
        let Votes { words_over_numbers, numbers_over_numbers, known_levels, new_levels } =
            votes(record, body, notation);
        known_levels == 0
            && words_over_numbers > 2 * numbers_over_numbers
            && (words_over_numbers + new_levels > 1 || filled(record) == 1)
            && hints.known.as_ref().is_none_or(|known| !known.could_be_row(record, names, notation))
    };
    let all_describe = |&count: &usize| below[marked..count].iter().all(|record| describes(record, &below[count..]));
    (marked + 1..=wordy).rev().find(all_describe).unwrap_or(marked)
}

/// A record's first cell that is not empty, by which a note names it.
pub(super) fn first_cell(record: &SampleRecord) -> &str {
    record.cells.iter().find(|cell| !cell.is_empty()).map_or("", String::as_str)
}

/// Finds the top of the table among a file's first records.
pub(super) fn find_top(
    records: &[SampleRecord],
    notation: &Notation,
    options: &DataConfig,
    hints: &Hints,
    title: &str,
) -> Result<Top> {
    let width = usual_width(records);
    let used_width = (0..width)
        .filter(|&at| records.iter().any(|row| row.cells.get(at).is_some_and(|cell| !cell.is_empty())))
        .count();
    let body_after = |index: usize| &records[index + 1..];
    let expected: HashSet<String> = hints.names.iter().map(|name| name.trim().to_lowercase()).collect();
    let is_expected = |cell: &String| expected.contains(&cell.to_lowercase()) && !is_number(cell);
    let names_expected = |record: &SampleRecord| record.cells.iter().any(is_expected);
    // A title is not shaped like a row: it is sparse or has another number of cells, and does not fit the columns.
    let is_title = |index: usize| {
        let record = &records[index];
        let is_comment = record.cells[0].starts_with('#') && filled(record) != used_width && !names_expected(record);
        let sparse = 2 * filled(record) <= used_width;
        let near_width = record.cells.len() + 1 == width || filled(record) >= used_width;
        if is_comment || !(sparse || (record.cells.len() != width && !near_width)) {
            return is_comment;
        }
        let votes = votes(record, body_after(index), notation);
        let starts_with_gap = record.cells.len() == width && record.cells[0].is_empty();
        let fits =
            votes.words_over_numbers == 0 && (starts_with_gap || votes.numbers_over_numbers + votes.known_levels > 0);
        let header_follows = || {
            (index + 1..records.len().min(MOST_TITLES))
                .find(|&next| 2 * filled(&records[next]) > used_width)
                .is_some_and(|next| is_header(&records[next], body_after(next), notation) == Some(true))
        };
        !fits || header_follows()
    };
    let mut start = match options.skip_rows {
        Some(_) => 0,
        None => (0..records.len().min(MOST_TITLES)).find(|&index| !is_title(index)).unwrap_or(0),
    };
    // A block of titles, such as `Client:` and its name, can be nearly as wide as a row. But a header stands below it
    // that has the expected names, or fills the table's width better than any of them.
    let header_below = |start: usize| {
        let is_over_numbers = |index: usize| {
            let votes = votes(&records[index], body_after(index), notation);
            votes.numbers_over_numbers + votes.known_levels == 0 && votes.words_over_numbers > 0
        };
        let outgrows = |index: usize| {
            let is_title = |title: &SampleRecord| {
                !(filled(&records[index])..=width).contains(&filled(title)) || title.cells[0].ends_with(':')
            };
            records[start..index].iter().all(is_title)
        };
        // A title may give the target's name as a value. It then has a key or a date too, and the name stands elsewhere.
        let displaces = |header: &SampleRecord, title: &SampleRecord| {
            let is_key_or_date = |cell: &String| cell.ends_with(':') || read_dates(&[cell.as_str()]).is_ok();
            (filled(title) < filled(header) || title.cells.iter().any(is_key_or_date))
                && !title.cells.iter().zip(&header.cells).any(|(above, cell)| is_expected(above) && is_expected(cell))
        };
        let mut named = None;
        (start + 1..records.len().saturating_sub(1).min(MOST_TITLES)).find(|&index| {
            named = Some(&records[index - 1]).filter(|record| names_expected(record)).or(named);
            match (names_expected(&records[index]), named) {
                (true, None) => is_header(&records[index], body_after(index), notation) == Some(true),
                (true, Some(title)) => displaces(&records[index], title) && is_over_numbers(index),
                (false, None) => outgrows(index) && is_over_numbers(index),
                (false, Some(_)) => false,
            }
        })
    };
    if options.skip_rows.is_none() && options.header != Some(false) {
        start = std::iter::successors(Some(start), |&start| header_below(start)).last().unwrap_or(start);
    }
    let first = records.get(start).ok_or_else(|| Error::table(title, "has no rows"))?;

    // R's `write.table` leaves the column of row names out of the header; a trailing separator does so at the end.
    let mut cells = first.cells.clone();
    // NumPy writes its header as a comment.
    if cells[0] == "#" && cells.len() == width + 1 {
        cells.remove(0);
    } else if let Some(name) = cells[0].strip_prefix("# ").filter(|name| !name.starts_with("of ")) {
        cells[0] = name.into();
    }
    let last_is_empty = body_after(start).iter().all(|row| row.cells.last().is_some_and(String::is_empty));
    if cells.len() + 1 == width {
        cells.insert(if last_is_empty { cells.len() } else { 0 }, String::new());
    }
    let aligned = SampleRecord { line: first.line, cells };
    let has_header = options
        .header
        .or(names_expected(first).then_some(true))
        .or_else(|| is_header(&aligned, body_after(start), notation))
        .or(options.names.as_ref().map(|_| false))
        .ok_or_else(|| {
            Error::line(title, first.line, "cannot tell whether this is a header; set data.header to true or false")
        })?;

    let mut names = if has_header { aligned.cells } else { vec![String::new(); width] };
    while names.len() > width && names.last().is_some_and(String::is_empty) {
        names.pop();
    }
    let below = &records[start + usize::from(has_header)..];
    let count = if has_header && !options.as_given { count_further_headers(&names, below, notation, hints) } else { 0 };
    let (further, rows) = below.split_at(count);
    let further_headers = further.first().map(|first| Note::FurtherHeaders {
        line: first.line,
        starts: further.iter().map(|record| first_cell(record).into()).collect(),
    });
    Ok(Top { names, has_header, title_lines: start, further_headers, first_row_line: rows.first().map(|row| row.line) })
}
