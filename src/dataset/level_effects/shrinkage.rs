//! Each level's mean outcome, shrunk by empirical Bayes and cross-fitted over units.

use super::look_up;
use crate::dataset::Units;
use crate::random::Key;

/// Folds, not single rows, are left out. Without just its own row, a common level's mean would give that row's
/// target away: the lower the value, the higher the target.
const FOLDS: usize = 10;
/// The prior's weight, in units. The upper limit keeps all folds on one scale where the levels hardly differ, since
/// scaling would blow up the difference between next to nothing and nothing.
const LEAST_PRIOR: f64 = 0.1;
const MOST_PRIOR: f64 = 100.0;

/// The training rows of a category. The rows of one unit in one level are one observation.
pub(super) struct Observations<'a> {
    codes: &'a [u32],
    levels: usize,
    /// In the order of their levels, then of their units.
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    level: u32,
    unit: u32,
    row: u32,
    fold: u32,
}

struct Observation {
    level: usize,
    fold: u32,
    outcome: f64,
}

pub(super) struct Fitted {
    /// From all training rows.
    pub by_level: Vec<f64>,
    /// For every row of the dataset; for a training row, from the other folds only.
    pub by_row: Vec<f64>,
}

impl<'a> Observations<'a> {
    pub fn new(codes: &'a [u32], levels: usize, units: &Units, train: &[u32]) -> Self {
        // Folds are dealt blind to the targets, since balanced ones would tie a row's target to the other folds'.
        let key = Key::new(0).named("level effects");
        let entry = |&row: &u32| {
            let unit = units.of(row);
            Entry { level: codes[row as usize], unit, row, fold: key.child(unit as usize).bits() % FOLDS as u32 }
        };
        let mut entries: Vec<Entry> = train.iter().map(entry).filter(|one| (one.level as usize) < levels).collect();
        entries.sort_unstable();
        Self { codes, levels, entries }
    }

    /// `outcome` is asked about training rows only.
    pub fn fit(&self, outcome: impl Fn(u32) -> f64) -> Fitted {
        let observe = |same: &[Entry]| Observation {
            level: same[0].level as usize,
            fold: same[0].fold,
            outcome: same.iter().map(|entry| outcome(entry.row)).sum::<f64>() / same.len() as f64,
        };
        let sets = self.entries.chunk_by(|a, b| a.level == b.level && a.unit == b.unit);
        let all: Vec<Observation> = sets.map(observe).collect();
        let without = |fold: u32| shrunk_effects(all.iter().filter(move |one| one.fold != fold), self.levels);
        let by_fold: Vec<Vec<f64>> = (0..FOLDS as u32).map(without).collect();
        let by_level = shrunk_effects(all.iter(), self.levels);
        let mut by_row = look_up(&by_level, self.codes);
        for entry in &self.entries {
            by_row[entry.row as usize] = by_fold[entry.fold as usize][entry.level as usize];
        }
        Fitted { by_level, by_row }
    }
}

/// Of the observations' deviations from their common mean.
#[derive(Clone, Copy, Default)]
struct Tally {
    count: f64,
    sum: f64,
}

fn shrunk_effects<'a>(observations: impl Iterator<Item = &'a Observation> + Clone, levels: usize) -> Vec<f64> {
    let centre = crate::summaries::mean(observations.clone().map(|one| one.outcome)).unwrap_or(0.0);
    let mut tallies = vec![Tally::default(); levels];
    let mut squares = 0.0;
    for observation in observations {
        let deviation = observation.outcome - centre;
        tallies[observation.level].count += 1.0;
        tallies[observation.level].sum += deviation;
        squares += deviation * deviation;
    }
    let prior = prior_weight(&tallies, squares);
    tallies.iter().map(|tally| tally.sum / (tally.count + prior)).collect()
}

/// The variance within levels over that between them, by a one-way analysis of variance with random effects.
fn prior_weight(tallies: &[Tally], squares: f64) -> f64 {
    let present = || tallies.iter().filter(|tally| tally.count > 0.0);
    let levels = present().count() as f64;
    let total: f64 = present().map(|tally| tally.count).sum();
    if levels < 2.0 || total <= levels {
        return MOST_PRIOR;
    }
    let explained: f64 = present().map(|tally| tally.sum * tally.sum / tally.count).sum();
    let within = (squares - explained).max(0.0) / (total - levels);
    let squared_counts: f64 = present().map(|tally| tally.count * tally.count).sum();
    let between = (explained - (levels - 1.0) * within) / (total - squared_counts / total);
    if between > 0.0 && between.is_finite() { (within / between).clamp(LEAST_PRIOR, MOST_PRIOR) } else { MOST_PRIOR }
}
