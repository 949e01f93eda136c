//! Reading the target column: whether it holds classes or numbers, and each row's value.

use std::collections::BTreeSet;

use super::Schema;
use super::labels::Labels;
use super::levels::Levels;
use super::measurements::Spelled;
use super::missing_codes;
use super::roles::fill_a_run;
use crate::config::{Config, DataConfig, Task};
use crate::summaries::{Extent, mean, pick, variance};
use crate::table::{Cells, Heading, Notation, Table, Text, is_zero_padded};
use crate::task::{Classes, Targets};
use crate::wording::quoted;
use crate::{Error, Note, Result, limits};

/// Up to this many whole values are classes, however they are filled.
const FEW_VALUES: usize = 10;
/// The same for values with fractions, which may be codes such as `3.1`.
const FEW_FRACTIONS: usize = 12;
/// A run is nearly unbroken if this share of its values is one step above the last.
const UNBROKEN_SHARE: f64 = 0.7;
/// Codes are evenly filled if, beyond what chance explains, their counts spread by less than this share of their mean.
const EVEN_SPREAD: f64 = 0.3;
/// A quantity thins out, somewhere, to under this share of the mean count. Classes of merely unequal size do not.
const THIN_SHARE: f64 = 0.25;
/// A column is one of numbers if this share of its cells is. The rest are then faults to report, not classes.
const NUMERIC_SHARE: f64 = 0.9;
/// Squared errors of numbers beyond these sizes would overflow or vanish.
const LARGEST_VALUE: f64 = 1e100;
const LEAST_SPREAD: f64 = 1e-100;

/// The target of a training table, for the rows that have one.
pub(super) struct Target {
    pub labels: Labels,
    pub targets: Targets,
    /// The classes before recoding, which a column may also copy.
    pub raw_classes: Option<Classes>,
    /// The numbers that ranges cut into classes, which a column may also give away.
    pub cut_numbers: Option<Vec<f64>>,
}

/// Where a table has its target.
#[derive(Clone, Copy)]
pub(crate) struct TargetColumn<'a> {
    pub heading: &'a Heading,
    pub position: usize,
}

impl Target {
    /// Drops the rows of `table` that have no target.
    pub fn read(
        table: &mut Table,
        column: TargetColumn,
        config: &Config,
        inherited: Option<&Schema>,
        notes: &mut Vec<Note>,
    ) -> Result<Self> {
        let data = &config.data;
        let heading = column.heading;
        let cells = &table.columns[column.position];
        let finds_codes = inherited.is_none() && !data.as_given && heading.notation.has_usual_marks();
        let codes = if finds_codes { missing_codes_in(cells, &heading.notation) } else { Vec::new() };
        let task = match inherited {
            Some(schema) if data.task.is_some_and(|task| task != schema.task) => {
                return Err(Error::setting("data.task", "differs from that of the checkpoint in training.start_from"));
            }
            Some(schema) => schema.task,
            None => data.task.unwrap_or_else(|| find_task(&cells.to_text(), &heading.notation, data, &codes)),
        };
        if task == Task::Regression {
            let labels = inherited.map_or_else(|| Labels::none(data.match_case, codes), |schema| schema.labels.clone());
            let targets = column.keep_labelled(table, task, &labels, notes)?;
            return Ok(Self { labels, targets, raw_classes: None, cut_numbers: None });
        }

        let mut labels = match inherited {
            Some(schema) => schema.labels.clone(),
            None => Labels::fit(&cells.to_text(), heading, data, codes)?,
        };
        labels.recode(&data.labels, &heading.notation)?;
        let targets = column.keep_labelled(table, task, &labels, notes)?;
        labels.check(targets.rows(), column.name(), &heading.title, data)?;
        let cells = table.columns[column.position].to_text();
        let mut target = Self { labels, targets, raw_classes: None, cut_numbers: None };
        if target.labels.cuts_ranges() {
            target.cut_numbers = column.numbers(table, &cells).ok();
        } else {
            let raw = Levels::of(&cells, &heading.notation, data.match_case);
            notes.extend(raw.notes(column.name()));
            target.raw_classes = Some(Classes { count: raw.names.len(), labels: raw.codes });
        }
        let unmatched = target.labels.unmatched(&data.labels, &cells, &heading.notation);
        if !unmatched.is_empty() && config.evaluation.test.is_none() {
            notes.push(Note::UnmatchedLabels { labels: unmatched });
        }
        Ok(target)
    }

    /// The numbers that a column could give away.
    pub fn numbers(&self) -> Option<&[f64]> {
        self.targets.numbers().or(self.cut_numbers.as_deref())
    }
}

/// The rows of a table that have a target, and their targets.
pub(crate) struct Labelled {
    pub rows: Vec<u32>,
    pub targets: Targets,
}

impl TargetColumn<'_> {
    fn name(&self) -> &str {
        &self.heading.names[self.position]
    }

    fn numbers(&self, table: &Table, text: &Text) -> Result<Vec<f64>> {
        Ok(Spelled { text, name: self.name(), heading: self.heading, lines: &table.lines }.numbers(None)?.values)
    }

    /// A label that belongs to no class, or a cell that is no number, is an error.
    pub fn encode(&self, table: &Table, task: Task, labels: &Labels) -> Result<Labelled> {
        let cells = &table.columns[self.position];
        if task == Task::Classification {
            let classes = labels.encode(&cells.to_text(), self.heading)?;
            let (rows, codes) = (0..).zip(classes).filter_map(|(row, class)| Some((row, class?))).unzip();
            return Ok(Labelled {
                rows,
                targets: Targets::Classes(Classes { labels: codes, count: labels.classes.len() }),
            });
        }
        let mut values = match cells {
            Cells::Numbers(values) => values.clone(),
            Cells::Text(text) if self.holds_only_words(text) => {
                let problem = format!("is regression, but the target {} holds no number", quoted(self.name()));
                return Err(Error::setting("data.task", problem));
            }
            Cells::Text(text) => self.numbers(table, text)?,
        };
        missing_codes::blank(&mut values, &labels.missing_codes);
        if let Some(row) = values.iter().position(|value| value.abs() > LARGEST_VALUE) {
            let problem =
                format!("the target {} is past the limit of {LARGEST_VALUE:e}; use larger units", quoted(self.name()));
            return Err(Error::line(&self.heading.title, table.lines[row], problem));
        }
        let rows: Vec<u32> = (0..).zip(&values).filter(|(_, value)| !value.is_nan()).map(|(row, _)| row).collect();
        Ok(Labelled { targets: Targets::Numbers(pick(&values, &rows)), rows })
    }

    fn holds_only_words(&self, text: &Text) -> bool {
        let numbers = || text.spellings.iter().map(|cell| self.heading.notation.number(cell.as_bytes()));
        numbers().any(|number| number.is_none()) && numbers().flatten().all(f64::is_nan)
    }

    /// Drops the rows that have no target, and gives the targets of the rest.
    pub(super) fn keep_labelled(
        &self,
        table: &mut Table,
        task: Task,
        labels: &Labels,
        notes: &mut Vec<Note>,
    ) -> Result<Targets> {
        let Labelled { rows, targets } = self.encode(table, task, labels)?;
        if rows.is_empty() {
            return Err(Error::table(&self.heading.title, format!("no row has a label in {}", quoted(self.name()))));
        }
        let mut is_labelled = vec![false; table.rows()];
        rows.iter().for_each(|&row| is_labelled[row as usize] = true);
        if rows.len() < table.rows() {
            let mut marks = BTreeSet::new();
            if let (Cells::Text(text), Task::Classification) = (&table.columns[self.position], task) {
                let unlabelled = (0..table.rows()).filter(|&row| !is_labelled[row]).map(|row| text.cell(row));
                marks.extend(unlabelled.filter(|cell| !cell.is_empty()).map(String::from));
            }
            notes.push(Note::UnlabelledRows { rows: table.rows() - rows.len(), marks: marks.into_iter().collect() });
        }
        if let (Cells::Text(text), Task::Regression) = (&table.columns[self.position], task) {
            let counts = text.spellings.iter().zip(text.counts());
            let cells =
                counts.filter(|(cell, _)| self.heading.notation.limit(cell).is_some()).map(|(_, rows)| rows).sum();
            notes.extend((cells > 0).then(|| Note::AtLimits { cells, columns: vec![self.name().into()] }));
        }
        table.retain(&is_labelled);
        Ok(targets)
    }

    /// Refuses numbers that leave nothing to predict.
    pub(super) fn check_spread(&self, values: &[f64]) -> Result<()> {
        let problem = if values.iter().all(|value| *value == values[0]) {
            format!("is {} in every row, so there is nothing to predict", values[0])
        } else if variance(values.iter().copied()).unwrap_or(0.0).sqrt() < LEAST_SPREAD {
            format!("varies by less than the limit of {LEAST_SPREAD:e}; use smaller units")
        } else {
            return Ok(());
        };
        Err(Error::table(&self.heading.title, format!("the target {} {problem}", quoted(self.name()))))
    }
}

fn missing_codes_in(cells: &Cells, notation: &Notation) -> Vec<f64> {
    let find = |values: &[f64]| missing_codes::find(values, Extent::of(values));
    match cells {
        Cells::Numbers(values) => find(values),
        Cells::Text(text) => {
            let numbers: Vec<f64> =
                text.spellings.iter().map(|cell| notation.value(cell).unwrap_or(f64::NAN)).collect();
            let is_alone = |value: &f64| value.is_nan() || missing_codes::is_unmistakable(*value);
            // Beside classes that are words, there is no range to be far from.
            if numbers.iter().all(is_alone)
                && text.spellings.iter().filter(|cell| notation.value(cell).is_none()).count() > 1
            {
                return numbers.into_iter().filter(|value| !value.is_nan()).collect();
            }
            let is_limit = |code: f64| {
                text.spellings.iter().any(|cell| notation.limit(cell).and_then(|limit| limit.value) == Some(code))
            };
            find(&pick(&numbers, &text.codes)).into_iter().filter(|&code| !is_limit(code)).collect()
        }
    }
}

/// A distinct number, and the rows that have it.
struct Tally {
    value: f64,
    rows: usize,
}

fn find_task(text: &Text, notation: &Notation, data: &DataConfig, missing_codes: &[f64]) -> Task {
    let mut tallies = Vec::new();
    let mut word_rows = 0;
    for (cell, rows) in text.spellings.iter().zip(text.counts()) {
        match notation.value(cell) {
            Some(value) if value.is_nan() || missing_codes.contains(&value) => {}
            Some(value) => tallies.push(Tally { value, rows }),
            None => word_rows += rows,
        }
    }
    tallies.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
    let merge = |same: &[Tally]| Tally { value: same[0].value, rows: same.iter().map(|one| one.rows).sum() };
    let tallies: Vec<Tally> = tallies.chunk_by(|a, b| a.value == b.value).map(merge).collect();
    let rows: usize = tallies.iter().map(|one| one.rows).sum();
    let is_numeric = rows as f64 >= NUMERIC_SHARE * (rows + word_rows) as f64;
    let is_padded = text.spellings.iter().any(|cell| is_zero_padded(cell.as_bytes()));
    let are_codes = is_padded && !fill_a_run(tallies.iter().map(|one| one.value).collect());
    if data.labels.is_empty() && is_numeric && !are_codes && are_quantities(&tallies, rows) {
        Task::Regression
    } else {
        Task::Classification
    }
}

/// `tallies` are in rising order.
fn are_quantities(tallies: &[Tally], rows: usize) -> bool {
    let count = tallies.len();
    let too_thin_for_classes = (count > 5 && 2 * count > rows) || (count > 20 && rows < 10 * count);
    if too_thin_for_classes || count > limits::CLASSES {
        return true;
    }
    if tallies.iter().any(|one| one.value.fract() != 0.0) {
        return count > FEW_FRACTIONS;
    }
    if count <= FEW_VALUES {
        return false;
    }
    // The run is judged where the rows are, since counts thin out into a broken tail.
    let gaps = || tallies.array_windows().map(|[below, above]| (above.value - below.value, below.rows.min(above.rows)));
    let step = gaps().map(|(gap, _)| gap).fold(f64::INFINITY, f64::min);
    let rows_where =
        |wanted: &dyn Fn(f64) -> bool| -> usize { gaps().filter(|(gap, _)| wanted(*gap)).map(|(_, rows)| rows).sum() };
    let is_unbroken = rows_where(&|gap| gap == step) as f64 >= UNBROKEN_SHARE * rows_where(&|_| true) as f64;

    let counts = || tallies.iter().map(|one| one.rows as f64);
    let usual = mean(counts()).unwrap_or(0.0);
    // Chance alone gives a count a variance equal to its mean, and twice that is still no surprise.
    let is_even = variance(counts()).unwrap_or(0.0) - 2.0 * usual < (EVEN_SPREAD * usual).powi(2);
    let thins_out = counts().any(|rows| rows < THIN_SHARE * usual);
    is_unbroken && !is_even && thins_out
}
