//! The target column: its classes, and the labels that belong to each.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::levels::{Levels, index_by_key, key, sort_by_name, standard_spelling};
use crate::config::{DataConfig, Word};
use crate::table::{Heading, Notation, Text};
use crate::wording::{listed, quoted};
use crate::{Error, Result, limits};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Labels {
    pub classes: Vec<String>,
    /// The class of each recoded label, by the label's key.
    recoded: BTreeMap<String, String>,
    pub match_case: bool,
}

/// The key of a label as a config spells it. It may be a mark such as `NA` that the user claims for a class.
fn label_key(label: &str, notation: &Notation, match_case: bool) -> String {
    let standard = standard_spelling(label.trim(), notation);
    key(if standard.is_empty() { label.trim() } else { &standard }, match_case)
}

impl Labels {
    /// The classes of a target column, after recoding.
    pub(super) fn fit(text: &Text, heading: &Heading, options: &DataConfig) -> Result<Self> {
        let mut labels = Self { match_case: options.match_case, ..Self::default() };
        labels.recode(&options.labels, &heading.notation)?;
        let recoded = |cell: &String| labels.recoded_class(cell, &heading.notation);
        let mut rest = text.clone();
        rest.spellings.iter_mut().filter(|cell| recoded(cell).is_some()).for_each(String::clear);
        let own = Levels::of(&rest, &heading.notation, options.match_case);

        let mut seen = HashSet::new();
        let names = text.spellings.iter().filter_map(recoded).chain(own.present().map(|(name, _)| name));
        let mut classes: Vec<&str> = names.filter(|name| seen.insert(key(name, options.match_case))).collect();
        sort_by_name(&mut classes, |name| name);
        labels.classes = classes.into_iter().map(Into::into).collect();
        Ok(labels)
    }

    /// Adds to the recoding.
    pub fn recode(&mut self, classes: &BTreeMap<String, Vec<Word>>, notation: &Notation) -> Result<()> {
        let mut added = BTreeMap::new();
        for (class, labels) in classes {
            for Word(label) in labels {
                let earlier = added.insert(label_key(label, notation, self.match_case), class.clone());
                if let Some(other) = earlier.filter(|other| other != class) {
                    let label = quoted(label);
let class = quoted(class);
let other = quoted(&other);
                    return Err(Error::setting(
                        "data.labels",
                        format!("{label} is listed under both {other} and {class}"),
                    ));
                }
            }
        }
        self.recoded.extend(added);
        Ok(())
    }

    /// The labels of a recoding that no cell has.
    pub(super) fn unmatched<'a>(
        &self,
        classes: &'a BTreeMap<String, Vec<Word>>,
        text: &Text,
        notation: &Notation,
    ) -> Vec<&'a str> {
        let key = |label: &str| label_key(label, notation, self.match_case);
        let present: HashSet<String> = text.spellings.iter().map(|cell| key(cell)).collect();
        classes.values().flatten().map(|word| word.0.as_str()).filter(|label| !present.contains(&key(label))).collect()
    }

    fn recoded_class(&self, cell: &str, notation: &Notation) -> Option<&str> {
        self.recoded.get(&label_key(cell, notation, self.match_case)).map(String::as_str)
    }

    /// Refuses a target that is not a set of classes.
    pub(super) fn check(&self, rows: usize, column: &str, title: &str) -> Result<()> {
        let count = self.classes.len();
        let values: Option<Vec<f64>> = self.classes.iter().map(|name| name.parse().ok()).collect();
        let fractional = values.iter().flatten().any(|value| value.fract() != 0.0);
        let sparse = 2 * count > rows && count > 5;
        let problem = match (count, values) {
            (0, _) => "has no labels".into(),
            (1, _) => format!("has a single class, {}; at least two are needed", quoted(&self.classes[0])),
            (_, Some(_))
                if sparse
                    || (fractional && count > 12)
                    || (count > 20 && rows < 10 * count)
                    || count > limits::CLASSES =>
            {
                format!(
                    "looks continuous, with {count} different numbers in {rows} rows; only classes can be predicted, so group the values first or with data.labels"
                )
            }
            _ if sparse => {
                format!("has {count} different labels in {rows} rows, like an identifier; choose a column of classes")
            }
            _ if count > limits::CLASSES => format!("has {count} classes; the limit is {}", limits::CLASSES),
            _ => return Ok(()),
        };
        Err(Error::table(title, format!("the target {} {problem}", quoted(column))))
    }

    /// The class that a setting names.
    pub fn find(&self, name: &str) -> Option<usize> {
        let notation = Notation::new('.', &DataConfig { match_case: self.match_case, ..DataConfig::default() });
        let wanted = label_key(name, &notation, self.match_case);
        self.classes.iter().position(|class| label_key(class, &notation, self.match_case) == wanted)
    }

    /// Each row's class, or `None` if it has no label. Labels that belong to no class are an error.
    pub fn encode(&self, text: &Text, heading: &Heading) -> Result<Vec<Option<u32>>> {
        let index: HashMap<String, u32> = index_by_key(&self.classes, self.match_case);
        let mut unknown = Vec::new();
        let class_of = |cell: &String| {
            let standard = standard_spelling(cell, &heading.notation);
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
