//! The columns that say how rows hang together: groups, folds and times that are given, and leads to the unit.

use super::bookkeeping::Bookkeeping;
use super::choices::Declared;
use super::dependence::{self, Clues, DateColumn, Identifier, names_subjects};
use super::levels::Levels;
use super::names::{is_named_as_identifier, is_named_as_time};
use super::roles::{Typed, Typing, settle_type};
use super::{Inputs, Unit, Units};
use crate::config::{Config, Dependence};
use crate::random::Key;
use crate::summaries::pick;
use crate::table::{Cells, DateProblem, Table, Want, read_dates};
use crate::task::Classes;
use crate::wording::quoted;
use crate::{Error, Result};

/// The order of a table's own rows in time.
#[derive(Clone)]
pub(crate) struct Timeline {
    pub times: Vec<f64>,
    /// The rows over which neighbours in time stay alike, and so are left between the past and what is scored.
    pub gap: usize,
}

impl Timeline {
    /// One less than the number of different times.
    pub fn changes(&self) -> usize {
        let time = |row: u32| self.times[row as usize];
        self.order().array_windows().filter(|&&[row, next]| time(row) < time(next)).count()
    }

    /// Rows of one time keep their order.
    pub fn order(&self) -> Vec<u32> {
        let mut rows: Vec<u32> = (0..self.times.len() as u32).collect();
        rows.sort_by(|&a, &b| self.times[a as usize].total_cmp(&self.times[b as usize]));
        rows
    }
}

impl Typing<'_> {
    /// A column that every row needs in order to be split.
    pub(super) fn complete_levels(&self, table: &Table, column: usize) -> Result<Levels> {
        let levels = Levels::of(&table.columns[column].to_text(), &self.heading.notation, self.options.match_case);
        match levels.codes.iter().position(|&code| levels.names[code as usize].is_empty()) {
            Some(row) => Err(self.missing_for_split(column, row)),
            None => Ok(levels),
        }
    }

    fn missing_for_split(&self, column: usize, row: usize) -> Error {
        let problem = format!("{} is missing, and every row needs it to be split", quoted(&self.heading.names[column]));
        Error::line(&self.heading.title, self.lines[row], problem)
    }

    /// A column of numbers or dates, as numbers that rise with time.
    pub(super) fn times(&self, table: &Table, column: usize) -> Result<Vec<f64>> {
        let text = table.columns[column].to_text();
        let notation = &self.heading.notation;
        let spellings: Vec<&str> =
            text.spellings.iter().map(|cell| if notation.is_missing(cell) { "" } else { cell }).collect();
        let numbers: Option<Vec<f64>> = spellings.iter().map(|cell| notation.number(cell.as_bytes())).collect();
        let by_spelling = numbers.map_or_else(|| read_dates(&spellings), Ok).map_err(|problem| {
            let (spelling, fault) = match problem {
                DateProblem::Unreadable(spelling) => (spelling, "is no number or date like the others; mend the cell"),
                DateProblem::Ambiguous(spelling) => {
                    (spelling, "may have the day or the month first; write the dates as 2024-01-31")
                }
            };
            let row = text.codes.iter().position(|&code| code as usize == spelling).unwrap_or(0);
            let problem =
                format!("{} in column {} {fault}", quoted(text.cell(row)), quoted(&self.heading.names[column]));
            Error::line(&self.heading.title, self.lines[row], problem)
        })?;
        let times = pick(&by_spelling, &text.codes);
        match times.iter().position(|time| time.is_nan()) {
            Some(row) => Err(self.missing_for_split(column, row)),
            None => Ok(times),
        }
    }
}

/// Columns that may show which rows belong together.
#[derive(Default)]
pub(super) struct Leads {
    identifiers: Vec<Identifier>,
    dates: Vec<DateColumn>,
}

impl Leads {
    pub fn add(&mut self, other: Self) {
        self.identifiers.extend(other.identifiers);
        self.dates.extend(other.dates);
    }

    pub fn from_column(name: &str, typed: &Typed, bookkeeping: Option<&Bookkeeping>, is_trusted: bool) -> Self {
        let mut leads = Self::default();
        let may_identify = match bookkeeping {
            Some(Bookkeeping::Identifier { repeats }) => *repeats > 0,
            Some(Bookkeeping::Dates) => {
                leads.dates.extend(typed.times().map(|times| DateColumn { name: name.into(), times }));
                false
            }
            _ => names_subjects(name),
        };
        if may_identify {
            let is_feature = is_trusted || bookkeeping.is_none();
            leads.identifiers.extend(typed.codes().map(|codes| Identifier { name: name.into(), codes, is_feature }));
        }
        leads
    }

    /// Has the skipped columns read whose names suggest a lead, and gives their positions. Leaving an identifier out
    /// of a model does not make its rows independent.
    pub fn ask_for(names: &[String], wants: &mut [Want], config: &Config) -> Vec<usize> {
        let suggests_lead = |name: &str| names_subjects(name) || is_named_as_identifier(name) || is_named_as_time(name);
        let is_wanted = |&column: &usize| wants[column] == Want::Skip && suggests_lead(&names[column]);
        let columns: Vec<usize> = (0..names.len()).filter(is_wanted).filter(|_| config.finds_units()).collect();
        columns.iter().for_each(|&column| wants[column] = Want::Infer);
        columns
    }

    /// From the columns of [`Self::ask_for`]. One that cannot be read is no lead.
    pub fn from_skipped(table: &Table, columns: &[usize], typing: Typing) -> Self {
        let mut leads = Self::default();
        for &column in columns {
            let name = &typing.heading.names[column];
            let Ok(typed) = settle_type(Cells::clone(&table.columns[column]), name, Declared::Nothing, typing) else {
                continue;
            };
            let bookkeeping = super::bookkeeping::recognise(&typed, name, typing.heading.named, 1);
            leads.add(Self::from_column(name, &typed, bookkeeping.as_ref(), false));
        }
        leads
    }

    /// The user's own order in time replaces any other.
    pub fn set_time(&mut self, name: &str, times: &[f64]) {
        self.dates = vec![DateColumn { name: name.into(), times: times.to_vec() }];
    }
}

impl Config {
    pub(super) fn finds_units(&self) -> bool {
        self.evaluation.groups.is_none() && self.evaluation.dependence != Some(Dependence::None)
    }
}

/// Rows in which to look for the independent unit.
pub(super) struct Search<'a> {
    pub inputs: &'a Inputs,
    /// One for each column of the inputs.
    pub names: Vec<&'a str>,
    pub strata: &'a Classes,
    pub numbers: Option<&'a [f64]>,
    pub leads: &'a Leads,
    pub config: &'a Config,
}

impl Search<'_> {
    fn clues(&self) -> Clues<'_> {
        Clues {
            inputs: self.inputs,
            feature_names: &self.names,
            strata: &self.strata.labels,
            numbers: self.numbers,
            identifiers: &self.leads.identifiers,
            dates: &self.leads.dates,
            // The unit is a fact of the table, so the experiment's seed has no part in it.
            key: Key::new(0).named("units"),
        }
    }

    /// `given` is the column of groups and its levels, if the config names one.
    pub fn units(&self, given: Option<(&str, &Levels)>) -> Units {
        match given {
            Some((column, levels)) => Units::new(Unit::Group { column: column.into() }, &levels.codes),
            None if self.config.finds_units() => dependence::find(&self.clues()),
            None => Units::rows(self.inputs.rows()),
        }
    }

    pub fn timeline(&self, times: Vec<f64>) -> Timeline {
        let mut timeline = Timeline { times, gap: 0 };
        if self.config.evaluation.dependence != Some(Dependence::None) {
            timeline.gap = dependence::likeness_span(&self.clues(), &timeline.order());
        }
        timeline
    }
}
