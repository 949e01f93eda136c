//! Columns read as ranks, and the samples that keep each test's cost fixed.

use crate::dataset::Encoded;
use crate::random::Key;

/// More columns than this add little to a test that pools them.
pub(super) const MOST_COLUMNS: usize = 64;
/// A column whose cells tie more often than this tells few rows apart.
pub(super) const COARSE_TIES: f64 = 0.1;
/// Ranks are taken among this many values, which is as fine as any sign needs.
pub(super) const RANKED_VALUES: usize = 1024;
/// The most rows among which a test looks for a row's fellows.
const REGION_ROWS: usize = 4096;

#[derive(Clone, Copy)]
pub(super) enum Column<'a> {
    Numbers(&'a [f64]),
    Levels(&'a [u32]),
}

impl<'a> Column<'a> {
    pub fn of(encoded: &'a Encoded) -> Self {
        match encoded {
            Encoded::Numbers { values, .. } => Self::Numbers(values),
            Encoded::Levels { codes, .. } => Self::Levels(codes),
        }
    }

    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Numbers(_))
    }

    pub fn at(self, row: u32) -> f64 {
        match self {
            Self::Numbers(values) => values[row as usize],
            Self::Levels(codes) => f64::from(codes[row as usize]),
        }
    }
}

/// A column with its distribution over some rows.
pub(super) struct Ranked<'a> {
    pub column: Column<'a>,
    /// A sample of the cells that are not missing.
    sorted: Vec<f64>,
    missing: usize,
}

impl<'a> Ranked<'a> {
    pub fn new(column: Column<'a>, rows: &[u32], key: Key) -> Self {
        let cells = spread(rows.len(), RANKED_VALUES, key).map(|place| column.at(rows[place]));
        let mut sorted: Vec<f64> = cells.filter(|value| !value.is_nan()).collect();
        sorted.sort_unstable_by(|a, b| a.total_cmp(b));
        Self { column, missing: rows.len().min(RANKED_VALUES) - sorted.len(), sorted }
    }

    /// The mid-rank, from 0 to 1. A missing cell stands in the middle.
    pub fn rank(&self, row: u32) -> f64 {
        let value = self.column.at(row);
        if value.is_nan() || self.sorted.is_empty() {
            return 0.5;
        }
        let equal = self.places_of(value);
        (equal.start + equal.end) as f64 / (2 * self.sorted.len()) as f64
    }

    /// The share of other rows with this row's value.
    pub fn frequency(&self, row: u32) -> f64 {
        let value = self.column.at(row);
        let count = if value.is_nan() { self.missing } else { self.places_of(value).len() };
        count.saturating_sub(1) as f64 / (self.sorted.len() + self.missing) as f64
    }

    /// The chance that two rows have the same value.
    pub fn ties(&self) -> f64 {
        let pairs = |count: usize| count * count.saturating_sub(1);
        let equal: usize = self.sorted.chunk_by(|a, b| a == b).map(|run| pairs(run.len())).sum();
        (equal + pairs(self.missing)) as f64 / pairs(self.sorted.len() + self.missing).max(1) as f64
    }

    pub fn distinct(&self) -> usize {
        self.sorted.chunk_by(|a, b| a == b).count()
    }

    fn places_of(&self, value: f64) -> std::ops::Range<usize> {
        self.sorted.partition_point(|&other| other < value)..self.sorted.partition_point(|&other| other <= value)
    }
}

/// Up to `most` rising places below `count`: a random one from each equal stretch, so that no period can hide.
pub(super) fn spread(count: usize, most: usize, key: Key) -> impl Iterator<Item = usize> {
    let stretches = count.min(most);
    (0..stretches).map(move |stretch| {
        let start = stretch * count / stretches;
        let end = (stretch + 1) * count / stretches;
        start + key.child(stretch).bits() as usize % (end - start)
    })
}

pub(super) fn sample<T: Copy>(items: &[T], most: usize, key: Key) -> Vec<T> {
    spread(items.len(), most, key).map(|place| items[place]).collect()
}

pub(super) fn rank_all<'a>(columns: &[Column<'a>], rows: &[u32], key: Key) -> Vec<Ranked<'a>> {
    columns.iter().map(|&column| Ranked::new(column, rows, key)).collect()
}

/// The rows of one small region of these columns' space. A random sample would part each row from its fellows.
pub(super) fn region(columns: &[Ranked], rows: &[u32], mut key: Key) -> Vec<u32> {
    let mut rows = rows.to_vec();
    while rows.len() > REGION_ROWS {
        key = key.child(0);
        let column = columns[key.bits() as usize % columns.len()].column;
        let side = if key.child(1).bits().is_multiple_of(2) { 1.0 } else { -1.0 };
        halve(&mut rows, |row| side * column.at(row));
        rows.truncate(rows.len() / 2);
    }
    rows.sort_unstable_by_key(|&row| row);
    rows
}

/// Moves the items with the lower values into the first half.
pub(super) fn halve(items: &mut [u32], value_of: impl Fn(u32) -> f64) {
    let mut keyed: Vec<(f64, u32)> = items.iter().map(|&item| (value_of(item), item)).collect();
    keyed.select_nth_unstable_by(items.len() / 2, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    items.iter_mut().zip(keyed).for_each(|(place, (_, item))| *place = item);
}
