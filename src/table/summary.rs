//! Rows that hold totals, means and the like of the rows above them, or the header again, in a table of any format.

use std::ops::Range;

use super::{Cells, Heading, Notation, Table, positional_name};
use crate::Note;
use crate::summaries::{Extent, mean, quantile, variance};

const MOST_ROWS: usize = 12;
/// With fewer rows above it, a row could be their sum by chance.
pub(super) const FEWEST_ROWS_ABOVE: usize = 5;
/// Words that may stand beside the name of a statistic.
const FILLERS: &[&str] = &["all", "overall", "grand", "standard", "st", "sample", "value", "values", "of", "rows"];

pub(super) fn is_filler(word: &str) -> bool {
    FILLERS.iter().any(|filler| filler.eq_ignore_ascii_case(word))
}

fn words_of(label: &str) -> impl Iterator<Item = &str> {
    label.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// `Subtotal` or `North total`. A bare `Total` that repeats may be a class.
fn names_a_subtotal(label: &str) -> bool {
    let has = |wanted: &str| words_of(label).any(|word| word.eq_ignore_ascii_case(wanted));
    label.len() > "total".len() && (has("subtotal") || has("total"))
}

#[derive(Clone, Copy)]
pub(super) enum Statistic {
    Sum,
    Mean,
    Median,
    Deviation,
    Least,
    Most,
    Count,
    /// One that is not checked, and so counts only below one that is.
    Other,
}

impl Statistic {
    /// By a label such as `Grand total` or `Std. Dev.`, but not `Max Weber`.
    pub fn named(label: &str) -> Option<Self> {
        let label = label.to_lowercase();
        let of_word = |word: &str| match word {
            "total" | "totals" | "sum" | "summe" | "gesamt" | "somme" | "totale" => Some(Self::Sum),
            "mean" | "means" | "average" | "avg" | "mittelwert" | "moyenne" | "media" | "promedio" => Some(Self::Mean),
            "median" => Some(Self::Median),
            "sd" | "std" | "stdev" | "stddev" | "dev" | "deviation" => Some(Self::Deviation),
            "min" | "minimum" => Some(Self::Least),
            "max" | "maximum" => Some(Self::Most),
            "count" | "n" => Some(Self::Count),
            "se" | "sem" | "error" | "var" | "variance" | "cv" | "rsd" | "range" | "iqr" => Some(Self::Other),
            _ => None,
        };
        words_of(&label).filter(|word| !is_filler(word)).map(of_word).collect::<Option<Vec<_>>>()?.pop()
    }

    /// Whether `shown` is this statistic of `values`, but for the rounding of both.
    fn gives(self, values: &[f64], shown: f64) -> bool {
        let count = values.len() as f64;
        let deviation = variance(values.iter().copied()).unwrap_or(0.0).sqrt();
        let decimals = shown.to_string().split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let slack = 0.5 * 0.1_f64.powi(decimals as i32) + 1e-3 * shown.abs() + 1e-2 * deviation;
        let is_near = |exact: f64| (exact - shown).abs() <= slack;
        match self {
            Self::Sum => is_near(values.iter().sum()),
            Self::Mean => mean(values.iter().copied()).is_some_and(is_near),
            Self::Median => quantile(values.iter().copied(), 0.5).is_some_and(is_near),
            Self::Deviation => is_near(deviation) || is_near(deviation * (count / (count - 1.0)).sqrt()),
            Self::Least => Extent::of(values).least == shown,
            Self::Most => Extent::of(values).most == shown,
            Self::Count => count == shown,
            Self::Other => false,
        }
    }
}

impl Table {
    /// Drops repeats of the header, and the rows that summarise others.
    pub fn drop_summaries(&mut self, heading: &Heading) -> Vec<Note> {
        let headers =
            self.drop_rows(&self.repeated_headers(&heading.names)).map(|lines| Note::RepeatedHeaders { lines });
        let subtotals = self.drop_rows(&self.subtotals(&heading.notation)).map(|lines| Note::Subtotals { lines });
        [headers, subtotals, self.drop_last_summaries(&heading.notation)].into_iter().flatten().collect()
    }

    /// Gives their lines, if there are any.
    fn drop_rows(&mut self, rows: &[usize]) -> Option<Vec<u32>> {
        let lines = Some(rows).filter(|rows| !rows.is_empty())?.iter().map(|&row| self.lines[row]).collect();
        let mut keep = vec![true; self.rows()];
        rows.iter().for_each(|&row| keep[row] = false);
        self.retain(&keep);
        Some(lines)
    }

    /// The rows that have the name of every column that is read, as where files were joined.
    fn repeated_headers(&self, names: &[String]) -> Vec<usize> {
        let is_read = |(cells, _): &(&Cells, &String)| !matches!(cells, Cells::Numbers(values) if values.is_empty());
        let is_named = |(index, (_, name)): &(usize, (&Cells, &String))| **name != positional_name(*index);
        let columns: Vec<_> =
            self.columns.iter().zip(names).enumerate().filter(is_named).map(|(_, pair)| pair).filter(is_read).collect();
        let is_header = |&row: &usize| {
            columns.iter().all(|(cells, name)| matches!(cells, Cells::Text(text) if text.cell(row) == name.as_str()))
        };
        let may_be_any = columns.len() >= 2 && columns.iter().all(|(cells, _)| matches!(cells, Cells::Text(_)));
        let rows: Vec<usize> = if may_be_any { (0..self.rows()).filter(is_header).collect() } else { Vec::new() };
        // Among ticked boxes, a cell may well be its column's name.
        let is_only_there = |(cells, name): &(&Cells, &String)| matches!(cells, Cells::Text(text) if (0..self.rows()).filter(|&row| text.cell(row) == name.as_str()).count() == rows.len());
        if !rows.is_empty() && columns.iter().all(is_only_there) { rows } else { Vec::new() }
    }

    /// The rows that are named as subtotals, and do sum the rows since the one before.
    fn subtotals(&self, notation: &Notation) -> Vec<usize> {
        let named_rows = |cells: &Cells| {
            let Cells::Text(text) = cells else { return None };
            let is_named: Vec<bool> = text.spellings.iter().map(|cell| names_a_subtotal(cell)).collect();
            is_named
                .contains(&true)
                .then(|| (0..self.rows()).filter(|&row| is_named[text.codes[row] as usize]).collect())
        };
        let named: Vec<usize> = self.columns.iter().find_map(named_rows).unwrap_or_default();
        let starts = std::iter::once(0).chain(named.iter().map(|row| row + 1));
        let sums =
            |(start, row): &(usize, usize)| row - start >= 2 && self.summarises(*start..*row, Statistic::Sum, notation);
        starts.zip(named.iter().copied()).filter(sums).map(|(_, row)| row).collect()
    }

    /// A label alone proves nothing: `Mean` may be a class.
    fn drop_last_summaries(&mut self, notation: &Notation) -> Option<Note> {
        let rows = self.rows();
        let candidates = (rows.saturating_sub(MOST_ROWS).max(FEWEST_ROWS_ABOVE)..rows).rev();
        let mut labels: Vec<(Statistic, String)> = candidates.map_while(|row| self.label_of(row, notation)).collect();
        while labels.last().is_some_and(|(statistic, _)| !self.summarises(0..rows - labels.len(), *statistic, notation))
        {
            labels.pop();
        }
        let start = if labels.is_empty() { self.ends_in_totals().then(|| rows - 1)? } else { rows - labels.len() };
        let line = self.lines[start];
        self.retain(&(0..rows).map(|row| row < start).collect::<Vec<_>>());
        let starts: Vec<String> = labels.into_iter().rev().map(|(_, label)| label).collect();
        Some(if starts.is_empty() { Note::TotalsRow { line } } else { Note::Footer { line, starts } })
    }

    /// A row's only word, if that names a statistic and no other row has it.
    fn label_of(&self, row: usize, notation: &Notation) -> Option<(Statistic, String)> {
        let mut words = self.columns.iter().filter_map(|cells| match cells {
            Cells::Text(text) if notation.number(text.cell(row).as_bytes()).is_none() && !is_filler(text.cell(row)) => {
                Some(text)
            }
            _ => None,
        });
        let (Some(text), None) = (words.next(), words.next()) else { return None };
        let statistic = Statistic::named(text.cell(row))?;
        (text.counts()[text.codes[row] as usize] == 1).then(|| (statistic, text.cell(row).into()))
    }

    /// Whether nearly all numbers in the row below `rows` are that statistic of them. Totals may have means among them.
    fn summarises(&self, rows: Range<usize>, statistic: Statistic, notation: &Notation) -> bool {
        let mut exact = 0;
        let mut means = 0;
        let mut numbers = 0;
        for cells in &self.columns {
            let value = |row: usize| match cells {
                Cells::Numbers(values) => values.get(row).copied().filter(|value| !value.is_nan()),
                Cells::Text(text) => notation.number(text.cell(row).as_bytes()).filter(|value| !value.is_nan()),
            };
            let Some(shown) = value(rows.end) else { continue };
            let values: Vec<f64> = rows.clone().filter_map(value).collect();
            numbers += 1;
            if statistic.gives(&values, shown) {
                exact += 1;
            } else if matches!(statistic, Statistic::Sum) && Statistic::Mean.gives(&values, shown) {
                means += 1;
            }
        }
        exact > 0 && 4 * (exact + means) > 3 * numbers
    }

    /// Whether most numbers in the last row are the sums of their columns, which needs no label to be sure.
    fn ends_in_totals(&self) -> bool {
        let is_total = |cells: &Cells| {
            let Cells::Numbers(values) = cells else { return None };
            let (last, above) =
                values.split_last().filter(|(last, above)| !last.is_nan() && above.len() >= FEWEST_ROWS_ABOVE)?;
            let is_sum =
                || (above.iter().filter(|value| !value.is_nan()).sum::<f64>() - last).abs() <= 1e-3 * last.abs();
            Some(*last != 0.0 && !above.iter().any(|value| value.abs() >= last.abs()) && is_sum())
        };
        let votes: Vec<bool> = self.columns.iter().filter_map(is_total).collect();
        2 * votes.iter().filter(|&&is_total| is_total).count() > votes.len()
    }
}
