//! Matching text in the graph as `predict` matches it: whatever its letter case and its spaces.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use super::schema::{Attribute, Element, Graph};
use crate::Model;
use crate::table::{Notation, is_dot_mark, is_zero_padded};

pub(super) const LOOKUP_DOMAIN: &str = "ai.onnx.ml";
/// Each word costs a few nodes. After these, a cell's spaces must be single.
const MOST_WORDS: usize = 8;

/// The rules by which a model's cells are read.
pub(super) struct Spelling {
    pub notation: Notation,
    match_case: bool,
    /// All that means "missing" among numbers.
    pub marks: Vec<String>,
}

impl Spelling {
    pub fn of(model: &Model) -> Self {
        let decimal = if model.schema.decimal_comma { ',' } else { '.' };
        let notation = Notation::new(decimal, &model.reading);
        Self { marks: notation.missing_marks(), notation, match_case: model.schema.labels.match_case }
    }

    /// Other ways to write a level, which the graph's own tidying would not bring back to it.
    fn variants(&self, level: &str) -> Vec<String> {
        if level.is_empty() {
            // The marks are in any case, even where levels are not.
            let marks = self.marks.iter().filter(|mark| self.notation.is_missing(mark) || is_dot_mark(mark));
            return marks.flat_map(|mark| [mark.replace("nan", "NaN")].into_iter().chain(cases(mark))).collect();
        }
        let mut variants = vec![level.nfd().collect(), level.nfkc().collect()];
        if self.match_case {
            return variants;
        }
        variants.extend(cases(level));
        if level.parse::<f64>().is_ok_and(|value| value.is_finite() && value.to_string() == level) {
            let point = if level.contains('.') { "" } else { "." };
            let padded = [level.into(), format!("{level}{point}0"), format!("{level}{point}00")];
            variants.extend(padded.iter().filter(|_| self.notation.decimal_comma).map(|text| text.replace('.', ",")));
            variants.extend(padded);
        }
        variants
    }
}

fn cases(text: &str) -> [String; 4] {
    let lower = text.to_lowercase();
    let mut letters = lower.chars();
    let capitalised = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
    [text.into(), text.to_uppercase(), capitalised, lower]
}

/// A regular expression for any one of these texts.
pub(super) fn any_of(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let escaped = |text: &str| text.chars().map(|letter| format!(r"\x{{{:x}}}", u32::from(letter))).collect();
    texts.into_iter().map(|text| escaped(text.as_ref())).collect::<Vec<String>>().join("|")
}

impl Graph {
    /// Whether each cell fits a regular expression, in any letter case and between any spaces.
    pub fn matches(&mut self, cells: &str, pattern: &str) -> String {
        self.node("RegexFullMatch", &[cells], vec![Attribute::text("pattern", &format!(r"(?i)\s*({pattern})\s*"))])
    }

    /// `[rows, parts]`, as wide as the batch's cells make it.
    pub fn split(&mut self, cells: &str, attributes: Vec<Attribute>) -> String {
        let parts = self.node("StringSplit", &[cells], attributes);
        self.last_node().outputs.push(format!("{parts}_counts"));
        parts
    }

    /// `[rows]`: the position of each cell among `levels`, or their number if it is none of them.
    pub fn find_levels(&mut self, cells: &str, levels: &[&str], spelling: &Spelling) -> String {
        let count_words = |text: &str| text.split_whitespace().count().max(1);
        let words = levels.iter().map(|level| count_words(level)).max().unwrap_or(1).min(MOST_WORDS);
        // What `tidy` makes of a spelling that has single spaces.
        let key = |text: &str| {
            let padded = text.to_owned() + &" ".repeat(words.saturating_sub(count_words(text)));
            if spelling.match_case { padded } else { padded.to_ascii_lowercase() }
        };
        let mut positions: BTreeMap<String, i64> = levels.iter().map(|level| key(level)).zip(0..).collect();
        for (level, position) in levels.iter().zip(0..) {
            for variant in spelling.variants(level) {
                positions.entry(key(&variant)).or_insert(position);
            }
        }
        let mut unpadded = BTreeMap::new();
        for (level, position) in levels.iter().zip(0..).filter(|(level, _)| is_zero_padded(level.as_bytes())) {
            let digits = Some(level.trim_start_matches('0')).filter(|digits| !digits.is_empty()).unwrap_or("0");
            // `3` is the level `03`, unless `003` is one too.
            unpadded.entry(digits).and_modify(|only| *only = levels.len() as i64).or_insert(position);
        }
        for (digits, position) in unpadded {
            for variant in spelling.variants(digits) {
                positions.entry(key(&variant)).or_insert(position);
            }
        }
        let (keys, positions) = positions.into_iter().unzip();
        let attributes = vec![
            Attribute::texts("keys_strings", keys),
            Attribute::integers("values_int64s", positions),
            Attribute::integer("default_int64", levels.len() as i64),
        ];
        let tidy = self.tidy(cells, words, spelling.match_case);
        let found = self.node("LabelEncoder", &[&tidy], attributes);
        self.last_node().domain = LOOKUP_DOMAIN.into();
        found
    }

    /// Each cell as exactly this many words, some perhaps empty, with one space between each two.
    fn tidy(&mut self, cells: &str, words: usize, match_case: bool) -> String {
        let mut cells = cells.to_owned();
        if !match_case {
            // The only locale that every machine has. It changes no letter beyond ASCII.
            let attributes = vec![Attribute::text("case_change_action", "LOWER"), Attribute::text("locale", "C")];
            cells = self.node("StringNormalizer", &[&cells], attributes);
        }
        self.replace(&cells, None, " ", words)
    }

    /// Cuts each cell into exactly `parts` at `mark`, or else at runs of spaces, and joins them with `joint`.
    pub fn replace(&mut self, cells: &str, mark: Option<&str>, joint: &str, parts: usize) -> String {
        let mut attributes = vec![Attribute::integer("maxsplit", parts as i64 - 1)];
        attributes.extend(mark.map(|mark| Attribute::text("delimiter", mark)));
        let split = self.split(cells, attributes);
        // Empty columns after it make sure that there are enough.
        let never = self.literal(Element::Bool, &[parts], &vec![0; parts]);
        let upright = self.upright(cells);
        let empty = self.text("");
        let padding = self.apply("Where", &[&never, &upright, &empty], None);
        let padded = self.apply("Concat", &[&split, &padding], Some(("axis", 1)));
        let mut joined = self.column_of(&padded, 0);
        for part in 1..parts {
            for next in [self.text(joint), self.column_of(&padded, part)] {
                joined = self.apply("StringConcat", &[&joined, &next], None);
            }
        }
        joined
    }

    fn column_of(&mut self, matrix: &str, column: usize) -> String {
        let index = self.literal(Element::Int64, &[], &(column as i64).to_le_bytes());
        self.apply("Gather", &[matrix, &index], Some(("axis", 1)))
    }
}
