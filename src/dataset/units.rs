//! What is independent in a table: the units that are dealt to folds, resampled and counted.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::names::noun_in;
use crate::summaries::pick;
use crate::wording::{counted, quoted};

/// A kind of independent unit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Unit {
    /// Each row stands alone.
    #[default]
    Row,
    /// A row with its copies.
    Copies,
    /// Rows so alike that they must be of one subject, though no column says so.
    Lookalikes,
    /// The rows that share a value of a column.
    Group {
        /// The column.
        column: String,
    },
    /// Neighbouring rows.
    Block {
        /// Their usual number.
        rows: usize,
        /// The rows over which neighbours stay alike.
        span: usize,
        /// The column of dates in whose order they are neighbours; `None` for the file's order.
        order: Option<String>,
    },
}

impl Unit {
    /// How many of these it takes to make one fresh observation. A short series is cut into enough blocks to compare
    /// models on, but if its likeness outlasts them they say less about another series than their number suggests.
    pub(crate) fn per_observation(&self) -> f64 {
        match *self {
            Self::Block { rows, span, .. } => (2.0 * span as f64 / rows.max(1) as f64).max(1.0),
            _ => 1.0,
        }
    }
}

/// How many independent units some rows make.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UnitCount {
    /// Their kind.
    #[serde(flatten)]
    pub unit: Unit,
    /// Their number.
    pub count: usize,
}

/// As in "42 patients, kept whole (`patient_id`)".
impl fmt::Display for UnitCount {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let some = |noun: &str| counted(self.count, noun);
        match &self.unit {
            Unit::Row => write!(out, "{}", some("independent row")),
            Unit::Copies => write!(out, "{}, each kept with its copies", some("distinct row")),
            Unit::Lookalikes => write!(out, "{} of look-alike rows, kept whole", some("set")),
            Unit::Group { column } => write!(out, "{}, kept whole ({})", some(noun_in(column)), quoted(column)),
            Unit::Block { rows, order, .. } => {
                let order = order.as_deref().map_or("the file".into(), quoted);
                write!(out, "{} of about {rows} neighbouring rows, kept whole (in the order of {order})", some("block"))
            }
        }
    }
}

/// Each row's unit.
#[derive(Clone, Debug)]
pub(crate) struct Units {
    pub unit: Unit,
    pub count: usize,
    /// From 0 to `count`. `None` where each row is its own unit.
    codes: Option<Vec<u32>>,
}

impl Units {
    pub fn rows(count: usize) -> Self {
        Self { unit: Unit::Row, count, codes: None }
    }

    /// Rows with equal codes are one unit. Units are numbered in the order of their codes.
    pub fn new(unit: Unit, codes: &[u32]) -> Self {
        let mut rows: Vec<u32> = (0..codes.len() as u32).collect();
        rows.sort_unstable_by_key(|&row| codes[row as usize]);
        let mut numbers = vec![0; codes.len()];
        let mut count = 0;
        for same in rows.chunk_by(|&a, &b| codes[a as usize] == codes[b as usize]) {
            same.iter().for_each(|&row| numbers[row as usize] = count);
            count += 1;
        }
        Self { unit, count: count as usize, codes: Some(numbers) }
    }

    pub fn of(&self, row: u32) -> u32 {
        self.codes.as_ref().map_or(row, |codes| codes[row as usize])
    }

    pub fn summary(&self) -> UnitCount {
        UnitCount { unit: self.unit.clone(), count: self.count }
    }

    pub fn are_rows(&self) -> bool {
        self.codes.is_none()
    }

    /// The units of some rows, numbered afresh.
    pub fn pick(&self, rows: &[u32]) -> Self {
        match &self.codes {
            None => Self::rows(rows.len()),
            Some(codes) => Self::new(self.unit.clone(), &pick(codes, rows)),
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.codes.as_ref().map_or(self.count, Vec::len)
    }

    /// Adds rows whose units are all new.
    pub fn append(&mut self, other: &Self) {
        if !(self.are_rows() && other.are_rows()) {
            let own = (0..self.len() as u32).map(|row| self.of(row));
            let added = (0..other.len() as u32).map(|row| self.count as u32 + other.of(row));
            self.codes = Some(own.chain(added).collect());
        }
        self.count += other.count;
    }
}
