//! Text as numbers or booleans. Some numbers may be known only to lie beyond a limit.

use super::{Encoded, FeatureKind, missing_codes};
use crate::summaries::{Extent, pick};
use crate::table::{Heading, Notation, Side, Text, may_mean_no_data};
use crate::wording::quoted;
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Measurements {
    /// NaN is missing. A cell such as `<0.26` has its limit.
    pub values: Vec<f64>,
    /// For each row, its side of a limit. Empty if no row has one.
    pub sides: Vec<Option<Side>>,
    /// The value of cells such as `ND`, which state no limit.
    pub undetected: Option<f64>,
}

impl From<Vec<f64>> for Measurements {
    fn from(values: Vec<f64>) -> Self {
        Self { values, ..Self::default() }
    }
}

/// A column of text, with what it takes to say where a cell is wrong.
#[derive(Clone, Copy)]
pub(super) struct Spelled<'a> {
    pub text: &'a Text,
    pub name: &'a str,
    pub heading: &'a Heading,
    pub lines: &'a [u32],
}

impl Spelled<'_> {
    /// Of a training column. An unstated limit is taken to be the least value that was measured or stated.
    pub fn fit_numbers(self) -> Result<Measurements> {
        let Self { text, heading, .. } = self;
        let notation = &heading.notation;
        let is_unstated = |cell: &String| notation.limit(cell).is_some_and(|limit| limit.value.is_none());
        let is_surely_limit = |cell: &String| notation.limit(cell).is_some() && !may_mean_no_data(cell);
        let has_undetected = text.spellings.iter().any(is_unstated) && text.spellings.iter().any(is_surely_limit);
        let undetected = has_undetected.then(|| {
            let by_spelling: Vec<f64> =
                text.spellings.iter().map(|cell| notation.value(cell).unwrap_or(f64::NAN)).collect();
            let mut values = pick(&by_spelling, &text.codes);
            let codes = missing_codes::find(&values, Extent::of(&values));
            missing_codes::blank(&mut values, &codes);
            Extent::of(&values).least
        });
        self.numbers(undetected.filter(|least| least.is_finite()))
    }

    /// A cell that is no number, limit or missing mark is an error.
    pub fn numbers(self, undetected: Option<f64>) -> Result<Measurements> {
        let Self { text, heading, .. } = self;
        let notation = &heading.notation;
        let read = |cell: &str| match notation.number(cell.as_bytes()).or_else(|| seconds(cell)) {
            Some(value) => Some((value, None)),
            None if undetected.is_none() && may_mean_no_data(cell) && notation.has_usual_marks() => {
                Some((f64::NAN, None))
            }
            None => notation.limit(cell).and_then(|limit| Some((limit.value.or(undetected)?, Some(limit.side)))),
        };
        let (values, sides): (Vec<f64>, Vec<Option<Side>>) =
            self.by_spelling(read, "a finite number")?.into_iter().unzip();
        let sides = if sides.iter().any(Option::is_some) { pick(&sides, &text.codes) } else { Vec::new() };
        Ok(Measurements { values: pick(&values, &text.codes), sides, undetected })
    }

    pub fn booleans(self) -> Result<Vec<f64>> {
        let values = self.by_spelling(|cell| boolean(cell, &self.heading.notation), "true or false")?;
        Ok(pick(&values, &self.text.codes))
    }

    /// The error names the first row that `read` makes nothing of.
    fn by_spelling<T: Default>(self, read: impl Fn(&str) -> Option<T>, kind: &str) -> Result<Vec<T>> {
        let values: Vec<Option<T>> = self.text.spellings.iter().map(|cell| read(cell)).collect();
        let Some(row) = self.text.codes.iter().position(|&code| values[code as usize].is_none()) else {
            return Ok(values.into_iter().map(Option::unwrap_or_default).collect());
        };
        let cell = quoted(self.text.cell(row));
        let name = quoted(self.name);
        let problem =
            format!("{cell} in column {name} is not {kind}; mend the cell, or see data.missing, data.decimal");
        Err(Error::line(&self.heading.title, self.lines[row], problem))
    }
}

impl Measurements {
    /// The number, then a marker for each side of a limit that some cell is on.
    pub fn encode(mut self, finds_codes: bool) -> Vec<(FeatureKind, Encoded)> {
        let extent = Extent::of(&self.values);
        let mut codes = if finds_codes { missing_codes::find(&self.values, extent) } else { Vec::new() };
        // The 999 of `>999` is a limit.
        codes.retain(|code| !self.values.iter().zip(&self.sides).any(|(value, side)| value == code && side.is_some()));
        missing_codes::blank(&mut self.values, &codes);
        let indicator = extent.has_missing || !codes.is_empty();
        let number = FeatureKind::Number { indicator, missing_codes: codes, undetected: self.undetected };
        let mut features = vec![(number, Encoded::Numbers { values: self.values, indicator })];
        for side in [Side::Below, Side::Above].into_iter().filter(|&side| self.sides.contains(&Some(side))) {
            features.push((FeatureKind::Limit { side }, marker(&self.sides, side, self.sides.len())));
        }
        features
    }
}

/// 1 in the rows that are on `side` of a limit.
pub(super) fn marker(sides: &[Option<Side>], side: Side, rows: usize) -> Encoded {
    let values = (0..rows).map(|row| f64::from(sides.get(row) == Some(&Some(side)))).collect();
    Encoded::Numbers { values, indicator: false }
}

/// A length of time such as `0:27:34.5`, or pandas' `1 days 02:03:04`.
pub(super) fn seconds(cell: &str) -> Option<f64> {
    let (days, clock) = cell.split_once(" days ").unwrap_or(("0", cell));
    let (hours, rest) = clock.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    let whole = |text: &str| text.parse::<u32>().ok().map(f64::from);
    let under_sixty = |text: &str| text.parse::<f64>().ok().filter(|value| (0.0..60.0).contains(value));
    Some(((whole(days)? * 24.0 + whole(hours)?) * 60.0 + under_sixty(minutes)?) * 60.0 + under_sixty(seconds)?)
}

/// 0 or 1, NaN if missing, or `None` if the cell is no boolean.
pub(super) fn boolean(cell: &str, notation: &Notation) -> Option<f64> {
    match cell.to_ascii_lowercase().as_str() {
        "true" => Some(1.0),
        "false" => Some(0.0),
        _ => notation.number(cell.as_bytes()).filter(|value| value.is_nan() || [0.0, 1.0].contains(value)),
    }
}
