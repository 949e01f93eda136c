//! How a table spells its numbers and its missing values.

use crate::config::DataConfig;

const MISSING: &[&str] = &["?", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n"];
/// Among numbers these can only mean "missing", but among words they may be levels, as `-` is beside `+`.
const MISSING_NUMBER: &[&str] =
    &["-", "--", "–", "—", ".", "..", "none", "n.a.", "missing", "#div/0!", "#value!", "#num!", "#null!", "#ref!"];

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
        let usual_mark = self.marks.is_none() && MISSING_NUMBER.iter().any(|mark| mark.eq_ignore_ascii_case(cell));
        (usual_mark || self.is_missing(cell)).then_some(f64::NAN)
    }
}

#[inline]
fn plain_number(cell: &[u8]) -> Option<f64> {
    fast_float2::parse::<f64, _>(cell).ok().filter(|value| value.is_finite())
}

/// Reads a number as a spreadsheet may show it: `1 234,5`, `$1,200`, `(3.5)`, `−2`, `45%`.
pub(super) fn spelled_number(cell: &str, decimal_comma: bool) -> Option<f64> {
    if !cell.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let (decimal, grouping) = if decimal_comma { (',', '.') } else { ('.', ',') };
    let is_ornament = |c: char| c.is_whitespace() || "$€£¥₹".contains(c);
    let cell = cell.trim_matches(is_ornament);
    let bracketed = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let negative = bracketed.or_else(|| cell.strip_prefix(['-', '−', '–']));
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
