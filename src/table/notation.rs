//! How a table spells its numbers and its missing values.

use serde::{Deserialize, Serialize};

use crate::config::DataConfig;

const MISSING: &[&str] = &["?", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n"];
/// Among numbers these can only mean "missing", but among words they may be levels, as `-` is beside `+`.
const MISSING_NUMBER: &[&str] =
    &["-", "--", "–", "—", "..", "none", "n.a.", "missing", "#div/0!", "#value!", "#num!", "#null!", "#ref!"];

const MINUS: [char; 3] = ['-', '−', '–'];
/// What laboratories write for a result under a limit that they do not state, besides `<LOD` and its like.
pub(crate) const UNDETECTED: &[&str] = &["nd", "n.d.", "n.d", "n/d", "bdl", "bql", "blq", "not detected", "undetected"];

/// Where the true value lies, from a limit of measurement.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Side {
    Below,
    Above,
}

impl std::fmt::Display for Side {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            Self::Below => "below",
            Self::Above => "above",
        })
    }
}

/// A cell such as `<0.26`, `>100` or `ND`.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub side: Side,
    /// `None` if the cell does not state it.
    pub value: Option<f64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Notation {
    pub decimal_comma: bool,
    /// Whether `3.1` and `3.10` are different labels.
    pub keeps_spellings: bool,
    /// The user's own marks, which replace the usual ones.
    marks: Option<Vec<String>>,
    /// Those of the user's marks that are numbers, such as -999.
    sentinels: Vec<f64>,
}

impl Notation {
    pub fn new(decimal: char, options: &DataConfig) -> Self {
        let decimal_comma = decimal == ',';
        let marks =
            options.missing.as_ref().map(|marks| marks.iter().map(|mark| mark.0.trim().to_owned()).collect::<Vec<_>>());
        let sentinels = marks.iter().flatten().filter_map(|mark| spelled_number(mark, decimal_comma)).collect();
        Self { decimal_comma, keeps_spellings: options.match_case, marks, sentinels }
    }

    /// Whether a trimmed cell is missing in any kind of column.
    pub fn is_missing(&self, cell: &str) -> bool {
        cell.is_empty()
            || match &self.marks {
                Some(marks) => marks.iter().any(|mark| mark.eq_ignore_ascii_case(cell)),
                None => MISSING.iter().any(|mark| mark.eq_ignore_ascii_case(cell)),
            }
    }

    /// Every text that is missing among numbers, in one letter case.
    pub fn missing_marks(&self) -> Vec<String> {
        let dots = ('a'..='z').chain(['_']).map(|letter| format!(".{letter}")).chain([".".into()]);
        let usual = MISSING.iter().chain(MISSING_NUMBER).map(ToString::to_string).chain(dots);
        let mut marks = self.marks.clone().unwrap_or_else(|| usual.collect());
        marks.push(String::new());
        marks
    }

    pub fn sentinels(&self) -> &[f64] {
        &self.sentinels
    }

    /// Whether conventions say what is missing, as they do unless the user has listed the marks.
    pub fn has_usual_marks(&self) -> bool {
        self.marks.is_none()
    }

    /// NaN for a number that stands for "missing", with one bit pattern so that hashes agree.
    #[inline]
    fn unless_sentinel(&self, value: f64) -> f64 {
        if self.sentinels.contains(&value) { f64::NAN } else { value + 0.0 }
    }

    /// The same for a column that was stored as numbers.
    pub fn mark_missing(&self, values: &mut [f64]) {
        for sentinel in [f64::NAN].iter().chain(&self.sentinels) {
            values
                .iter_mut()
                .for_each(|value| *value = if value.is_nan() || value == sentinel { f64::NAN } else { *value + 0.0 });
        }
    }

    /// A cell's value, NaN if it is missing, or `None` if it is not a finite number.
    #[inline]
    pub fn number(&self, cell: &[u8]) -> Option<f64> {
        if !self.decimal_comma
            && let Some(value) = plain_number(cell)
        {
            return Some(self.unless_sentinel(value));
        }
        self.unusual_number(str::from_utf8(cell).ok()?.trim())
    }

    fn unusual_number(&self, cell: &str) -> Option<f64> {
        if let Some(value) = spelled_number(cell, self.decimal_comma) {
            return Some(self.unless_sentinel(value));
        }
        let is_usual_mark = is_dot_mark(cell) || MISSING_NUMBER.iter().any(|mark| mark.eq_ignore_ascii_case(cell));
        ((is_usual_mark && self.has_usual_marks()) || self.is_missing(cell)).then_some(f64::NAN)
    }

    /// As [`Self::number`], but `None` too where the value would lose a code's leading zeros, or a grade's dash.
    #[inline]
    pub(super) fn number_unless_code(&self, cell: &[u8]) -> Option<f64> {
        let trimmed = cell.trim_ascii();
        if is_zero_padded(trimmed) || is_dashed(trimmed) { None } else { self.number(cell) }
    }

    /// The plainly written number that `bytes` start with, and its length.
    #[inline]
    pub(super) fn leading_number(&self, bytes: &[u8]) -> Option<(f64, usize)> {
        let (value, length) = fast_float2::parse_partial::<f64, _>(bytes).ok()?;
        (value.is_finite() && !is_zero_padded(&bytes[..length])).then(|| (self.unless_sentinel(value), length))
    }

    /// A trimmed cell's number, or else the limit that it states.
    pub fn value(&self, cell: &str) -> Option<f64> {
        self.number(cell.as_bytes()).or_else(|| self.limit(cell)?.value)
    }

    /// Of a trimmed cell that is no number.
    pub fn limit(&self, cell: &str) -> Option<Limit> {
        let (side, limit) = split_limit(cell).filter(|_| !self.is_missing(cell))?;
        let Some(limit) = limit else { return Some(Limit { side, value: None }) };
        Some(Limit { side, value: Some(spelled_number(limit, self.decimal_comma)? + 0.0) })
    }
}

/// The side of a limit, and the text that states it, if any does.
pub(super) fn split_limit(cell: &str) -> Option<(Side, Option<&str>)> {
    if UNDETECTED.iter().any(|word| word.eq_ignore_ascii_case(cell)) {
        return Some((Side::Below, None));
    }
    let below = cell.strip_prefix(['<', '≤']).map(|rest| (Side::Below, rest));
    let (side, rest) = below.or_else(|| Some((Side::Above, cell.strip_prefix(['>', '≥'])?)))?;
    let limit = rest.strip_prefix('=').unwrap_or(rest).trim_start();
    let is_acronym = (2..=4).contains(&limit.len()) && limit.bytes().all(|byte| byte.is_ascii_alphabetic());
    Some((side, (!is_acronym || side == Side::Above).then_some(limit)))
}

/// The marks of Stata and SAS for a missing value: `.`, `._` and `.a` to `.z`.
pub(crate) fn is_dot_mark(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'.'] | [b'.', b'_' | b'a'..=b'z' | b'A'..=b'Z'])
}

/// Digits and a dash: a negative number in a ledger, but a grade or a band of ages among few values.
pub(crate) fn is_dashed(cell: &[u8]) -> bool {
    cell.strip_suffix(b"-").is_some_and(|digits| !digits.is_empty() && digits.iter().all(u8::is_ascii_digit))
}

/// `ND` and its like, which mean "not detected" beside other limits and "no data" elsewhere.
pub(crate) fn may_mean_no_data(cell: &str) -> bool {
    cell.starts_with(['n', 'N']) && cell.len() <= 4 && UNDETECTED.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// Digits that start with a needless zero, such as `01798`.
#[inline]
pub(crate) fn is_zero_padded(cell: &[u8]) -> bool {
    let [first, second, rest @ ..] = cell else { return false };
    // Either test alone is a coin toss among measurements, so one branch takes both.
    (*first == b'0') & second.is_ascii_digit() && rest.iter().all(u8::is_ascii_digit)
}

#[inline]
fn plain_number(cell: &[u8]) -> Option<f64> {
    fast_float2::parse::<f64, _>(cell).ok().filter(|value| value.is_finite())
}

/// Reads a number as a spreadsheet may show it: `1 234,5`, `$1,200`, `(3.5)`, `−2`, `1.4-`, `45%`.
pub(super) fn spelled_number(cell: &str, decimal_comma: bool) -> Option<f64> {
    if !cell.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let (decimal, grouping) = if decimal_comma { (',', '.') } else { ('.', ',') };
    let is_ornament = |c: char| c.is_whitespace() || "$€£¥₹".contains(c);
    let cell = cell.trim_matches(is_ornament);
    // `120.-` is a whole amount.
    let cell = cell.trim_end_matches(MINUS).strip_suffix(['.', ',']).filter(|_| cell.ends_with(MINUS)).unwrap_or(cell);
    let bracketed = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let negative = bracketed.or_else(|| cell.strip_prefix(MINUS)).or_else(|| cell.strip_suffix(MINUS));
    let cell = negative.or_else(|| cell.strip_prefix('+')).unwrap_or(cell);
    let percent = cell.strip_suffix('%');
    let cell = percent.unwrap_or(cell).trim_matches(is_ornament);
    if !cell.starts_with(|c: char| c.is_ascii_digit() || c == decimal) {
        return None;
    }

    let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, ""));
    let mut groups = whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’']);
    let mut digits = String::with_capacity(cell.len() + 4);
    let leading = groups.next()?;
    digits += leading;
    for group in groups {
        let is_thousands = group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
        if !is_thousands || !(1..=3).contains(&leading.len()) || leading.starts_with('0') {
            return None;
        }
        digits += group;
    }
    if !fraction.is_empty() {
        digits.extend([".", fraction]);
    } else if cell.ends_with(',') {
        return None;
    }
    if percent.is_some() {
        digits += "e-2";
    }
    plain_number(digits.as_bytes()).map(|value| if negative.is_some() { -value } else { value })
}
