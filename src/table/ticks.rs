//! Cells that list the options ticked in answer to one question, such as `1,3` or `Bus; Train`.

use std::collections::HashSet;

use super::dialect::is_number;

const SEPARATORS: [char; 4] = [';', '|', ',', ' '];
const MOST_OPTIONS: usize = 200;
const FEWEST_DISTINCT_LISTS: usize = 3;
const FEWEST_LIST_ROWS: usize = 5;
/// Decimals have a repeat such as `2,2` in one row for each option, so ten times as many rows would show one.
const ROWS_TO_SHOW_A_REPEAT: usize = 10;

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
pub(crate) fn tick_separator(answers: &[Answer]) -> Option<char> {
    SEPARATORS.into_iter().find(|&separator| Lists::of(answers, separator).is_some_and(|lists| lists.are_ticks()))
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
    longest: usize,
    /// Lists that also read as numbers, and those of them that do not rise.
    numbers: usize,
    falling: usize,
}

impl<'a> Lists<'a> {
    /// `None` as soon as an answer rules ticks out.
    fn of(answers: &[Answer<'a>], separator: char) -> Option<Self> {
        let mut all = Self { answers: answers.len(), ..Self::default() };
        for &Answer { cell, rows } in answers {
            let options: Vec<&str> = ticks(cell, separator).collect();
            let (first, rest) = options.split_first()?;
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
            if repeats || (codes.is_none() && (separator == ' ' || is_number)) {
                return None;
            }
            all.lists += 1;
            all.list_rows += rows;
            all.longest = all.longest.max(options.len());
            all.numbers += usize::from(is_number);
            all.falling += usize::from(is_number && !codes.is_some_and(|codes| codes.is_sorted()));
        }
        Some(all)
    }

    /// Options stand in any place, which the `OR` of `Portland, OR` and the 5 of `1,5` and `2,5` do not.
    fn are_ticks(&self) -> bool {
        let in_any_place = self.following.intersection(&self.leading).count();
        let never_leading = self.following.len() - in_any_place;
        let may_be_decimals = self.numbers == self.lists
            && self.falling > 0
            && self.list_rows < ROWS_TO_SHOW_A_REPEAT * self.following.len();
        // Always two names, as in `Paris, Rome`, may be where something starts and ends.
        let may_be_pairs = self.numbers == 0 && self.longest == 2 && self.lists == self.answers;
        self.lists >= FEWEST_DISTINCT_LISTS
            && self.list_rows >= FEWEST_LIST_ROWS
            && self.answers > self.leading.len() + never_leading
            && in_any_place >= 2
            && never_leading <= (self.following.len() / 5).max(1)
            && !may_be_decimals
            && !may_be_pairs
    }
}

/// A whole number under 100, with no leading zero.
fn small_code(option: &str) -> Option<u8> {
    matches!(option.as_bytes(), [b'0'..=b'9'] | [b'1'..=b'9', b'0'..=b'9']).then(|| option.parse().ok())?
}
