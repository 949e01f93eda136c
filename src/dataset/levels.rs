//! Text cells as levels: which spellings mean the same thing.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::Note;
use crate::summaries::pick;
use crate::table::{Notation, Text, is_dot_mark, is_zero_padded};

/// What a column's cells, taken together, say about how to read each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Spelling {
    /// The column has both `250.1` and `250.10`, so it holds codes, whose last zeros count.
    keeps_zeros: bool,
    /// `.` and `.a` are missing, as in Stata and SAS.
    dots_are_missing: bool,
}

impl Spelling {
    /// Dots are levels beside other marks, such as `+` or `.py`, and where there is nothing else.
    pub fn of_cells(cells: &[String], notation: &Notation) -> Self {
        let others = || cells.iter().filter(|cell| !is_dot_mark(cell) && !notation.is_missing(cell));
        let is_mark = |cell: &String| {
            let is_extension = cell.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
            is_extension || !cell.contains(char::is_alphanumeric)
        };
        Self {
            keeps_zeros: !twins_by_zeros(cells).is_empty(),
            dots_are_missing: notation.has_usual_marks() && others().next().is_some() && !others().any(is_mark),
        }
    }

    /// That of the column which gave these levels.
    fn of_levels(names: &[&String], notation: &Notation) -> Self {
        Self {
            keeps_zeros: !twins_by_zeros(names.iter().copied()).is_empty(),
            dots_are_missing: notation.has_usual_marks() && !names.iter().any(|name| is_dot_mark(name)),
        }
    }

    /// A cell's standard spelling: empty if missing, `1` for `1.0`, and single spaces. Codes such as `007` are kept.
    pub fn standard(self, cell: &str, notation: &Notation) -> String {
        if notation.is_missing(cell) || (self.dots_are_missing && is_dot_mark(cell)) {
            return String::new();
        }
        let digits = cell.trim_start_matches(['+', '-']).as_bytes();
        let plain = digits.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b',')) && digits.len() <= 15;
        // NumPy saves whole numbers as 1.000e+00.
        let scientific = cell.contains('.') && (cell.contains("e+") || cell.contains("e-"));
        match notation.number(cell.as_bytes()).filter(|_| !notation.keeps_spellings) {
            Some(value) if (plain || scientific) && !value.is_nan() && !matches!(digits, [b'0', b'0'..=b'9', ..]) => {
                let mark = if notation.decimal_comma { ',' } else { '.' };
                let decimals = cell.split_once(mark).map_or(0, |(_, fraction)| fraction.len());
                if self.keeps_zeros && plain && decimals > 1 {
                    format!("{value:.decimals$}")
                } else {
                    value.to_string()
                }
            }
            _ => cell.split_whitespace().collect::<Vec<_>>().join(" "),
        }
    }
}

/// The first two of some distinct cells that are one fraction but for their last zeros; empty if there are none.
fn twins_by_zeros<'a>(cells: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let stem_of = |cell: &'a str| {
        let stem = cell.trim_end_matches('0');
        let (whole, fraction) = stem.split_once(['.', ','])?;
        let are_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        (are_digits(whole) && are_digits(fraction)).then_some(stem)
    };
    let mut by_stem = HashMap::new();
    let twins =
        cells.into_iter().find_map(|cell| Some(vec![by_stem.insert(stem_of(cell)?, cell)?.clone(), cell.clone()]));
    twins.unwrap_or_default()
}

/// What two standard spellings of one level have in common.
pub(super) fn key(spelling: &str, match_case: bool) -> String {
    // An accent may be typed as one character or two.
    let composed: String = spelling.nfkc().collect();
    if match_case { composed } else { composed.to_lowercase() }
}

/// A column's distinct levels, in order.
pub(crate) struct Levels {
    /// The commonest spelling of each; empty for missing.
    pub names: Vec<String>,
    pub counts: Vec<usize>,
    /// Each row's level.
    pub codes: Vec<u32>,
    /// Sets of spellings that were taken as one level.
    merged: Vec<Vec<String>>,
}

impl Levels {
    pub fn of(text: &Text, notation: &Notation, match_case: bool) -> Self {
        Self::spelled(text, notation, match_case, Spelling::of_cells(&text.spellings, notation))
    }

    pub(super) fn spelled(text: &Text, notation: &Notation, match_case: bool, spelling: Spelling) -> Self {
        let standard: Vec<String> = text.spellings.iter().map(|cell| spelling.standard(cell, notation)).collect();
        let counts = text.counts();
        let mut by_key: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, spelling) in standard.iter().enumerate() {
            by_key.entry(key(spelling, match_case)).or_default().push(index);
        }
        let mut groups: Vec<Vec<usize>> = by_key.into_values().collect();
        for group in &mut groups {
            group.sort_by_key(|&index| (std::cmp::Reverse(counts[index]), &standard[index]));
        }
        sort_by_name(&mut groups, |group| &standard[group[0]]);

        let mut level_of = vec![0; standard.len()];
        for (level, group) in groups.iter().enumerate() {
            group.iter().for_each(|&index| level_of[index] = level as u32);
        }
        let merged = groups.iter().filter(|group| group.len() > 1 && !standard[group[0]].is_empty());
        Self {
            names: groups.iter().map(|group| standard[group[0]].clone()).collect(),
            counts: groups.iter().map(|group| group.iter().map(|&index| counts[index]).sum()).collect(),
            codes: text.codes.iter().map(|&code| level_of[code as usize]).collect(),
            merged: merged.map(|group| group.iter().map(|&index| text.spellings[index].clone()).collect()).collect(),
        }
    }

    /// The levels other than missing, with their counts.
    pub fn present(&self) -> impl Iterator<Item = (&str, usize)> + Clone {
        self.names.iter().map(String::as_str).zip(self.counts.iter().copied()).filter(|(name, _)| !name.is_empty())
    }

    /// The spellings that were merged, and those that perhaps should have been.
    pub fn notes(&self, column: &str) -> Vec<Note> {
        const MOST_SETS: usize = 5;
        let mut notes = Vec::new();
        if !self.merged.is_empty() {
            let sets = self.merged.iter().take(MOST_SETS).cloned().collect();
            notes.push(Note::MergedSpellings { column: column.into(), sets });
        }
        let names: HashSet<&str> = self.present().map(|(name, _)| name).collect();
        let has_twin = |name: &&String| name.strip_suffix(['.', ',', ';']).is_some_and(|stem| names.contains(stem));
        let spellings: Vec<String> = self.names.iter().filter(has_twin).cloned().collect();
        if !spellings.is_empty() {
            notes.push(Note::TwinSpellings { column: column.into(), spellings });
        }
        let spellings = twins_by_zeros(&self.names);
        if !spellings.is_empty() {
            notes.push(Note::TrailingZeros { column: column.into(), spellings });
        }
        notes
    }
}

/// Sorts by value if every name is a number, else as text.
pub(super) fn sort_by_name<'a, T>(items: &mut [T], name: impl Fn(&T) -> &'a str) {
    let value = |item: &T| if name(item).is_empty() { Some(f64::MIN) } else { name(item).parse::<f64>().ok() };
    items.sort_by(|a, b| name(a).cmp(name(b)));
    if items.iter().all(|item| value(item).is_some()) {
        items.sort_by(|a, b| value(a).unwrap_or_default().total_cmp(&value(b).unwrap_or_default()));
    }
}

/// The position among `names` of each row's level; `u32::MAX` if it is not among them.
pub(super) fn find_levels<'a>(
    text: &Text,
    names: impl IntoIterator<Item = &'a String>,
    notation: &Notation,
    match_case: bool,
) -> Vec<u32> {
    let names: Vec<&String> = names.into_iter().collect();
    let spelling = Spelling::of_levels(&names, notation);
    // A spreadsheet strips leading zeros, so `3` is the level `03` unless another is 3 too.
    let mut unpadded = HashMap::new();
    for (name, index) in names.iter().zip(0..).filter(|(name, _)| is_zero_padded(name.as_bytes())) {
        let digits = name[..name.len() - 1].trim_start_matches('0').len() + 1;
        unpadded.entry(&name[name.len() - digits..]).and_modify(|only| *only = u32::MAX).or_insert(index);
    }
    let known = index_by_key(names.iter().copied(), match_case);
    let find = |cell: &String| {
        let standard = spelling.standard(cell, notation);
        known.get(&key(&standard, match_case)).or(unpadded.get(standard.as_str())).copied()
    };
    let by_spelling: Vec<u32> = text.spellings.iter().map(|cell| find(cell).unwrap_or(u32::MAX)).collect();
    pick(&by_spelling, &text.codes)
}

/// Looks up each name's position by its key.
pub(super) fn index_by_key<'a>(names: impl IntoIterator<Item = &'a String>, match_case: bool) -> HashMap<String, u32> {
    names.into_iter().zip(0..).map(|(name, index)| (key(name, match_case), index)).collect()
}
