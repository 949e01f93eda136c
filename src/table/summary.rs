//! Last rows that hold totals, means and the like of the rows above them, in a table of any format.

use super::{Cells, Notation, Table};
use crate::Note;
use crate::summaries::{Extent, mean, pick, quantile, variance};

const MOST_ROWS: usize = 12;
/// With fewer rows above it, a row could be their sum by chance.
const FEWEST_ROWS_ABOVE: usize = 5;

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
    /// By a label such as `Grand total` or `Std. Dev.`.
    pub fn named(label: &str) -> Option<Self> {
        let label = label.to_lowercase();
        let words: Vec<&str> = label.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let of_word = |word: &&str| match *word {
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
        words.iter().find_map(of_word).filter(|_| words.len() <= 3)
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
    /// Drops the last rows if they summarise the others. A label alone proves nothing: `Mean` may be a class.
    pub fn drop_summaries(&mut self, notation: &Notation) -> Option<Note> {
        let rows = self.rows();
        let candidates = (rows.saturating_sub(MOST_ROWS).max(FEWEST_ROWS_ABOVE)..rows).rev();
        let mut labels: Vec<(Statistic, String)> = candidates.map_while(|row| self.label_of(row, notation)).collect();
        while labels.last().is_some_and(|(statistic, _)| !self.summarises(rows - labels.len(), *statistic, notation)) {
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
            Cells::Text(text) if notation.number(text.cell(row).as_bytes()).is_none() => Some(text),
            _ => None,
        });
        let (Some(text), None) = (words.next(), words.next()) else { return None };
        let statistic = Statistic::named(text.cell(row))?;
        (text.counts()[text.codes[row] as usize] == 1).then(|| (statistic, text.cell(row).into()))
    }

    /// Whether nearly all of a row's numbers are that statistic of the cells above them.
    fn summarises(&self, row: usize, statistic: Statistic, notation: &Notation) -> bool {
        let vote = |cells: &Cells| {
            let mut values = match cells {
                Cells::Numbers(values) => values.get(..=row)?.to_vec(),
                Cells::Text(text) => {
                    let number = |cell: &String| notation.number(cell.as_bytes()).unwrap_or(f64::NAN);
                    pick(&text.spellings.iter().map(number).collect::<Vec<_>>(), &text.codes[..=row])
                }
            };
            let shown = values.pop().filter(|shown| !shown.is_nan())?;
            values.retain(|value| !value.is_nan());
            Some(statistic.gives(&values, shown))
        };
        let votes: Vec<bool> = self.columns.iter().filter_map(vote).collect();
        4 * votes.iter().filter(|&&agrees| agrees).count() > 3 * votes.len()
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
