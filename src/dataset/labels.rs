//! The classes of a target, and the labels that belong to each.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::levels::{Levels, Spelling, index_by_key, key, sort_by_name};
use super::ranges::Range;
use crate::config::{DataConfig, Word};
use crate::table::{Heading, Notation, Text};
use crate::wording::{listed, quoted};
use crate::{Error, Result, limits};

/// Beside ranges, one value may stay a class of its own, as 0 does beside `>0`. More show a gap between the ranges.
const MOST_UNCUT_VALUES: usize = 1;
/// Among classes, a code such as 88 or 99 is as likely to mean "other".
const CLASS_CODES: std::ops::Range<f64> = 0.0..100.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Labels {
    pub classes: Vec<String>,
    /// The class of each recoded label, by the label's key.
    recoded: BTreeMap<String, String>,
    /// The class of the numbers in each range.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ranges: Vec<(Range, String)>,
    pub match_case: bool,
    #[serde(default)]
    spelling: Spelling,
    /// Values such as -999 that mean "no target", whether the others are classes or numbers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) missing_codes: Vec<f64>,
}

impl Labels {
    /// For a target of numbers.
    pub(super) fn none(match_case: bool, missing_codes: Vec<f64>) -> Self {
        Self { match_case, missing_codes, ..Self::default() }
    }

    /// The key of a label as a config spells it. It may be a mark such as `NA` that the user claims for a class.
    fn label_key(&self, label: &str, notation: &Notation) -> String {
        let standard = self.spelling.standard(label.trim(), notation);
        key(if standard.is_empty() { label.trim() } else { &standard }, self.match_case)
    }

    fn is_missing_code(&self, cell: &str, notation: &Notation) -> bool {
        notation.number(cell.as_bytes()).is_some_and(|value| self.missing_codes.contains(&value))
    }

    /// The classes, and the labels that are recoded to them.
    pub(super) fn spellings(&self) -> impl Iterator<Item = &String> {
        self.classes.iter().chain(self.recoded.keys())
    }

    pub(super) fn cuts_ranges(&self) -> bool {
        !self.ranges.is_empty()
    }

    /// The classes of a target column, after recoding.
    pub(super) fn fit(text: &Text, heading: &Heading, options: &DataConfig, missing_codes: Vec<f64>) -> Result<Self> {
        let spelling = Spelling::of_cells(&text.spellings, &heading.notation);
        let mut labels = Self { spelling, ..Self::none(options.match_case, Vec::new()) };
        labels.recode(&options.labels, &heading.notation)?;
        let is_missing = |code: &f64| {
            let is_claimed = labels.recoded.contains_key(&code.to_string());
            !is_claimed && (labels.cuts_ranges() || !CLASS_CODES.contains(code))
        };
        labels.missing_codes = missing_codes.into_iter().filter(is_missing).collect();
        let recoded = |cell: &String| labels.recoded_class(cell, &heading.notation);
        let mut rest = text.clone();
        let is_settled = |cell: &String| recoded(cell).is_some() || labels.is_missing_code(cell, &heading.notation);
        rest.spellings.iter_mut().filter(|cell| is_settled(cell)).for_each(String::clear);
        let own = Levels::spelled(&rest, &heading.notation, options.match_case, spelling);

        let mut seen = HashSet::new();
        let names = text.spellings.iter().filter_map(recoded).chain(own.present().map(|(name, _)| name));
        let mut classes: Vec<&str> = names.filter(|name| seen.insert(key(name, options.match_case))).collect();
        sort_by_name(&mut classes, |name| name);
        labels.classes = classes.into_iter().map(Into::into).collect();
        Ok(labels)
    }

    /// Adds to the recoding. A label that reads as a range also stands for the numbers in it.
    pub fn recode(&mut self, classes: &BTreeMap<String, Vec<Word>>, notation: &Notation) -> Result<()> {
        let mut added = BTreeMap::new();
        let mut ranges: Vec<(Range, String)> = Vec::new();
        for (class, labels) in classes {
            for Word(label) in labels {
                let refuse = |fault: &str, other: &str| {
                    let problem = format!("{} {fault} both {} and {}", quoted(label), quoted(other), quoted(class));
                    Err(Error::setting("data.labels", problem))
                };
                let earlier = added.insert(self.label_key(label, notation), class.clone());
                if let Some(other) = earlier.filter(|other| other != class) {
                    return refuse("is listed under", &other);
                }
                let Some(range) = Range::parse(label) else { continue };
                if let Some((_, other)) =
                    ranges.iter().find(|(earlier, other)| other != class && earlier.overlaps(range))
                {
                    return refuse("puts some numbers under", other);
                }
                ranges.push((range, class.clone()));
            }
        }
        self.recoded.extend(added);
        if !ranges.is_empty() {
            self.ranges = ranges;
        }
        Ok(())
    }

    /// The labels of a recoding that no cell has.
    pub(super) fn unmatched(
        &self,
        classes: &BTreeMap<String, Vec<Word>>,
        text: &Text,
        notation: &Notation,
    ) -> Vec<String> {
        let key = |label: &str| self.label_key(label, notation);
        let present: HashSet<String> = text.spellings.iter().map(|cell| key(cell)).collect();
        let holds_a_cell = |range: Range| {
            text.spellings.iter().filter_map(|cell| notation.number(cell.as_bytes())).any(|value| range.contains(value))
        };
        let is_matched = |label: &str| present.contains(&key(label)) || Range::parse(label).is_some_and(holds_a_cell);
        classes.values().flatten().map(|word| word.0.clone()).filter(|label| !is_matched(label)).collect()
    }

    fn recoded_class(&self, cell: &str, notation: &Notation) -> Option<&str> {
        let by_range = || {
            let value = notation.number(cell.as_bytes()).filter(|value| !self.missing_codes.contains(value))?;
            self.ranges.iter().find(|(range, _)| range.contains(value)).map(|(_, class)| class)
        };
        self.recoded.get(&self.label_key(cell, notation)).or_else(by_range).map(String::as_str)
    }

    /// Refuses a target that is not a set of classes.
    pub(super) fn check(&self, rows: usize, column: &str, title: &str, options: &DataConfig) -> Result<()> {
        let count = self.classes.len();
        let is_sparse = 2 * count > rows && count > 5 && !options.as_given;
        let mut uncut = self.classes.iter().filter(|class| !self.recoded.values().any(|named| named == *class));
        let problem = match count {
            0 => "has no labels".into(),
            1 => format!("has a single value, {}, so there is nothing to predict", quoted(&self.classes[0])),
            _ if self.cuts_ranges() && uncut.clone().count() > MOST_UNCUT_VALUES => {
                let example = quoted(uncut.next().map_or("", String::as_str));
                format!("has numbers, such as {example}, that are in no range of data.labels")
            }
            _ if is_sparse => format!(
                "has {count} different labels in {rows} rows, like an identifier or a measurement; choose a column of classes, or set data.task = \"regression\" for numbers"
            ),
            _ if count > limits::CLASSES => format!("has {count} classes; the limit is {}", limits::CLASSES),
            _ => return Ok(()),
        };
        Err(Error::table(title, format!("the target {} {problem}", quoted(column))))
    }

    /// The class that a setting names.
    pub fn find(&self, name: &str) -> Option<usize> {
        let notation = Notation::new('.', &DataConfig { match_case: self.match_case, ..DataConfig::default() });
        let wanted = self.label_key(name, &notation);
        self.classes.iter().position(|class| self.label_key(class, &notation) == wanted)
    }

    /// Each row's class, or `None` if it has no label. Labels that belong to no class are an error.
    pub fn encode(&self, text: &Text, heading: &Heading) -> Result<Vec<Option<u32>>> {
        let index: HashMap<String, u32> = index_by_key(&self.classes, self.match_case);
        let mut unknown = Vec::new();
        let class_of = |cell: &String| {
            let is_code = self.is_missing_code(cell, &heading.notation);
            let standard = if is_code { String::new() } else { self.spelling.standard(cell, &heading.notation) };
            let name = self.recoded_class(cell, &heading.notation).unwrap_or(&standard);
            let class = index.get(&key(name, self.match_case)).copied();
            unknown.extend((class.is_none() && !name.is_empty()).then(|| cell.clone()));
            class
        };
        let by_spelling: Vec<Option<u32>> = text.spellings.iter().map(class_of).collect();
        let Some(example) = unknown.first() else {
            return Ok(text.codes.iter().map(|&code| by_spelling[code as usize]).collect());
        };
        let class = crate::wording::nearest(example, self.classes.iter().map(String::as_str)).unwrap_or_default();
        let problem = format!(
            "the model does not know the labels {}; its classes are {}. Map them with data.labels, as in {{ {class:?} = [{:?}] }}",
            listed(&unknown),
            listed(&self.classes),
            crate::wording::shortened(example, 60),
        );
        Err(Error::table(&heading.title, problem))
    }

    /// Of two classes: the one that reads as "yes", or else the rarer.
    pub fn default_positive(&self, counts: &[usize]) -> usize {
        let reads_as_yes =
            |class: &String| ["1", "true", "yes", "y", "pos", "positive", "+"].contains(&class.to_lowercase().as_str());
        let counts_from_one = self.classes == ["1", "2"];
        let named = self.classes.iter().position(reads_as_yes).filter(|_| !counts_from_one);
        named.unwrap_or(usize::from(counts[1] <= counts[0]))
    }
}
