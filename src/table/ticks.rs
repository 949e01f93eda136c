//! Cells that list the options ticked in answer to one question, such as `1,3` or `Bus; Train`.

use std::collections::{BTreeMap, HashSet};

use super::Hints;
use super::dialect::{SampleRecord, is_number};

const SEPARATORS: [char; 4] = [';', '|', ',', ' '];
const MOST_OPTIONS: usize = 200;
const FEWEST_DISTINCT_LISTS: usize = 3;
const FEWEST_LIST_ROWS: usize = 5;
/// Decimals have a repeat such as `2,2` in one row for each option, so ten times as many rows would show one.
const ROWS_TO_SHOW_A_REPEAT: usize = 10;
const ROWS_PER_SLIP: usize = 50;

/// A distinct cell that is not missing.
#[derive(Clone, Copy)]
pub(crate) struct Answer<'a> {
    pub cell: &'a str,
    pub rows: usize,
}

pub(crate) fn ticks(cell: &str, separator: char) -> impl Iterator<Item = &str> {
    cell.split(separator).map(str::trim).filter(|option| !option.is_empty())
}

/// What separates the options, if a column's answers are lists of them.
pub(crate) fn tick_separator(answers: &[Answer], decimal_comma: bool) -> Option<char> {
    SEPARATORS
        .into_iter()
        .find(|&separator| Lists::of(answers, separator).is_some_and(|lists| lists.are_ticks(decimal_comma)))
}

/// The cells among a file's first records that look like decimals but may be lists of options.
#[derive(Default)]
pub(super) struct CommaLists {
    /// The columns that do not rule it out.
    pub possible: HashSet<usize>,
    /// If some columns are more likely lists, the records without them.
    pub others: Option<Vec<SampleRecord>>,
}

impl CommaLists {
    /// Where commas separate the cells, decimal commas are rare, so a column that may hold lists shows none.
    pub fn among(records: &[SampleRecord], commas_separate: bool, hints: &Hints) -> Self {
        let known: &[&str] = if hints.decimal_comma { &[] } else { &hints.options };
        let expects_decimals = hints.decimal_comma || !commas_separate;
        let mut columns: BTreeMap<usize, BTreeMap<&str, usize>> = BTreeMap::new();
        for (column, cell) in records.iter().flat_map(|record| record.cells.iter().enumerate()) {
            if cell.starts_with(|c: char| c.is_ascii_digit())
                && cell.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b','))
            {
                *columns.entry(column).or_default().entry(cell).or_default() += 1;
            }
        }
        let mut found = Self::default();
        let mut clear = HashSet::new();
        for (column, counts) in columns {
            let answers: Vec<Answer> = counts.into_iter().map(|(cell, rows)| Answer { cell, rows }).collect();
            let with_comma = || answers.iter().filter(|answer| answer.cell.contains(','));
            let is_known = |answer: &&Answer| ticks(answer.cell, ',').all(|tick| known.contains(&tick));
            let are_known = 2 * with_comma().filter(is_known).count() > with_comma().count();
            let lists = Lists::of(&answers, ',').filter(|lists| lists.lists > 0);
            let shows_no_decimals = |lists: &Lists| match expects_decimals {
                true => lists.are_ticks(true),
                false => lists.are_closed() && lists.following.iter().any(|&option| option != "5"),
            };
            clear.extend((are_known || lists.as_ref().is_some_and(shows_no_decimals)).then_some(column));
            found.possible.extend(lists.is_some_and(|lists| lists.are_closed()).then_some(column));
        }
        let without_lists = |record: &SampleRecord| {
            let others = record.cells.iter().enumerate().filter(|(column, _)| !clear.contains(column));
            SampleRecord { line: record.line, cells: others.map(|(_, cell)| cell.clone()).collect() }
        };
        found.others = (!clear.is_empty()).then(|| records.iter().map(without_lists).collect());
        found
    }
}

/// A column's answers, cut at one separator.
#[derive(Default)]
struct Lists<'a> {
    /// The options that come first or alone, and those that follow another.
    leading: HashSet<&'a str>,
    following: HashSet<&'a str>,
    answers: usize,
    /// The answers with several options, and their rows.
    lists: usize,
    list_rows: usize,
    /// The rows that have some option twice.
    repeat_rows: usize,
    longest: usize,
    shortest: usize,
    /// Lists that also read as numbers, and those of them that do not rise.
    numbers: usize,
    falling: usize,
}

impl<'a> Lists<'a> {
    /// `None` as soon as an answer rules ticks out.
    fn of(answers: &[Answer<'a>], separator: char) -> Option<Self> {
        let mut all = Self { answers: answers.len(), shortest: usize::MAX, ..Self::default() };
        for &Answer { cell, rows } in answers {
            let options: Vec<&str> = ticks(cell, separator).collect();
            let (first, rest) = options.split_first()?;
            all.shortest = all.shortest.min(options.len());
            all.leading.insert(first);
            all.following.extend(rest);
            if all.leading.len().max(all.following.len()) > MOST_OPTIONS {
                return None;
            }
            if rest.is_empty() {
                continue;
            }
            let codes: Option<Vec<u8>> = options.iter().map(|option| small_code(option)).collect();
            let repeats = (1..options.len()).any(|at| options[..at].contains(&options[at]));
            let is_number = is_number(cell);
            // Spaces separate the words of one answer too, and longer digits are thousands or fractions.
            if codes.is_none() && (separator == ' ' || is_number) {
                return None;
            }
            all.lists += 1;
            all.list_rows += rows;
            all.repeat_rows += if repeats { rows } else { 0 };
            all.longest = all.longest.max(options.len());
            all.numbers += usize::from(is_number);
            all.falling += usize::from(is_number && !codes.is_some_and(|codes| codes.is_sorted()));
        }
        Some(all)
    }

    fn never_leading(&self) -> usize {
        self.following.difference(&self.leading).count()
    }

    /// Nearly all options come first somewhere, which the `OR` of `Portland, OR` does not, and only a slip repeats one.
    fn are_closed(&self) -> bool {
        self.never_leading() <= (self.following.len() / 5).max(1) && ROWS_PER_SLIP * self.repeat_rows <= self.list_rows
    }

    /// Whether the options are numbered 1, 2, 3 and so on, with none left out.
    fn are_numbered(&self) -> bool {
        let codes: HashSet<u8> = self.leading.union(&self.following).filter_map(|option| small_code(option)).collect();
        (1..=codes.len() as u8).all(|code| codes.contains(&code))
    }

    fn are_ticks(&self, expects_decimals: bool) -> bool {
        let never_leading = self.never_leading();
        // Half steps, as in `1,5` and `2,5`, have only one.
        let in_any_place = self.following.len() - never_leading;
        let could_hide_a_repeat = self.falling > 0 && self.list_rows < ROWS_TO_SHOW_A_REPEAT * self.following.len();
        let may_be_decimals =
            self.numbers == self.lists && (could_hide_a_repeat || (expects_decimals && !self.are_numbered()));
        // A ranking has every option in every answer.
        let are_rankings = self.shortest >= self.leading.len() + never_leading;
        // Always two names, as in `Paris, Rome`, may be where something starts and ends.
        let may_be_pairs = self.numbers == 0 && self.longest == 2 && self.lists == self.answers;
        self.lists >= FEWEST_DISTINCT_LISTS
            && self.list_rows >= FEWEST_LIST_ROWS
            && self.answers > self.leading.len() + never_leading
            && in_any_place >= 2
            && self.are_closed()
            && !may_be_decimals
            && !may_be_pairs
            && !are_rankings
    }
}

/// A whole number under 100, with no leading zero.
fn small_code(option: &str) -> Option<u8> {
    matches!(option.as_bytes(), [b'0'..=b'9'] | [b'1'..=b'9', b'0'..=b'9']).then(|| option.parse().ok())?
}
