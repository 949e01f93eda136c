//! A column of ticked options, which gives one input for each.

use super::levels::{Levels, Spelling, find_levels};
use super::{Encoded, FeatureKind};
use crate::summaries::pick;
use crate::table::{Answer, Notation, Text, tick_separator, ticks};

pub(super) struct Options {
    separator: char,
    /// The empty one is on where a cell is missing.
    names: Vec<String>,
    columns: Vec<Encoded>,
}

/// The ticks of a column's spellings, one after another.
struct Ticks {
    text: Text,
    /// The spelling that each tick is from.
    sources: Vec<usize>,
}

/// An input for each option, and the rows that tick some other.
pub(super) struct Ticked {
    pub columns: Vec<Encoded>,
    pub unseen: usize,
}

impl Options {
    /// `None` unless the cells are lists of options.
    pub fn fit(text: &Text, notation: &Notation, match_case: bool) -> Option<Self> {
        let answers = text.spellings.iter().zip(text.counts()).map(|(cell, rows)| Answer { cell, rows });
        let answers: Vec<Answer> = answers.filter(|answer| !is_blank(answer.cell, notation)).collect();
        let separator = tick_separator(&answers, notation.decimal_comma)?;
        let ticks = Ticks::of(text, separator, notation).text;
        let names = Levels::spelled(&ticks, notation, match_case, Spelling::default()).names;
        let columns = encode(text, separator, &names.iter().collect::<Vec<_>>(), notation, match_case).columns;
        Some(Self { separator, names, columns })
    }

    pub fn into_features(self) -> Vec<(FeatureKind, Encoded)> {
        let kinds = self.names.into_iter().map(|option| FeatureKind::Ticked { option, separator: self.separator });
        kinds.zip(self.columns).collect()
    }
}

/// `None` may be one of the options, but marks such as `-` and `.a` are not.
fn is_blank(cell: &str, notation: &Notation) -> bool {
    let is_mark = !cell.starts_with(char::is_alphabetic) && notation.number(cell.as_bytes()).is_some_and(f64::is_nan);
    is_mark || notation.is_missing(cell)
}

impl Ticks {
    fn of(text: &Text, separator: char, notation: &Notation) -> Self {
        let mut spellings = Vec::new();
        let mut sources = Vec::new();
        for (source, cell) in text.spellings.iter().enumerate() {
            if is_blank(cell, notation) {
                spellings.push(String::new());
            } else {
                spellings.extend(ticks(cell, separator).map(String::from));
            }
            sources.resize(spellings.len(), source);
        }
        Self { text: Text { codes: (0..spellings.len() as u32).collect(), spellings }, sources }
    }
}

pub(super) fn encode(text: &Text, separator: char, names: &[&String], notation: &Notation, match_case: bool) -> Ticked {
    let ticks = Ticks::of(text, separator, notation);
    let options = find_levels(&ticks.text, names.iter().copied(), notation, match_case);
    // `[options, spellings]`, and a last row for the options that training never saw.
    let mut is_on = vec![vec![0.0; text.spellings.len()]; names.len() + 1];
    for (option, source) in options.into_iter().zip(ticks.sources) {
        is_on[names.len().min(option as usize)][source] = 1.0;
    }
    let unseen = text.codes.iter().filter(|&&code| is_on[names.len()][code as usize] > 0.0).count();
    let column = |is_on: &Vec<f64>| Encoded::Numbers { values: pick(is_on, &text.codes), indicator: false };
    Ticked { columns: is_on[..names.len()].iter().map(column).collect(), unseen }
}
