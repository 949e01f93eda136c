//! Columns that nearly give the target away, by their values or by being blank. They stay, since some honestly do.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Dataset, Encoded};
use crate::Note;
use crate::summaries::{dot, pick, thinned, weighted_mean};
use crate::task::{Classes, Targets};

/// Columns are screened on the first number of rows, and those that pass are judged on the second.
const SAMPLE_ROWS: [usize; 2] = [200, 4000];
/// How far short of the bar a column may fall on the screening rows.
const SCREENING_SLACK: f64 = 0.2;
/// Smaller classes could be told apart by chance, and are not counted.
const FEWEST_CLASS_ROWS: usize = 10;
const FEWEST_NUMERIC_ROWS: usize = 30;
/// The bars are shares of the way from guessing to a perfect balanced accuracy. A good measurement often nearly
/// separates classes, so cuts must do better than values or blanks that match them.
const MATCHING_BAR: f64 = 0.88;
const CUTTING_BAR: f64 = 0.95;
const RANK_BAR: f64 = 0.99;
const MOST_CUT_CLASSES: usize = 32;
const MOST_NOTES: usize = 3;

struct Finding {
    by_blanks: bool,
    agreement: f64,
    /// How far it is over its bar.
    excess: f64,
}

/// Some rows, and their targets.
struct Sample {
    rows: Vec<u32>,
    truth: Truth,
}

enum Truth {
    /// Each class has the same weight in all.
    Classes {
        classes: Classes,
        weights: Vec<f64>,
    },
    Numbers(Vec<f64>),
}

/// The worst few columns.
pub(super) fn find(dataset: &Dataset) -> Vec<Note> {
    let [Some(screening), Some(judging)] = SAMPLE_ROWS.map(|most| Sample::of(dataset, most)) else { return Vec::new() };
    let judge = |column: &Encoded| {
        screening.judge(column).filter(|finding| finding.excess > -SCREENING_SLACK)?;
        judging.judge(column).filter(|finding| finding.excess >= 0.0)
    };
    let columns = dataset.schema.features.par_iter().zip(&dataset.inputs.columns);
    let observed = columns.filter(|(feature, _)| !feature.is_level_effect());
    let mut found: Vec<(&String, Finding)> =
        observed.filter_map(|(feature, column)| Some((&feature.name, judge(column)?))).collect();
    found.dedup_by_key(|(name, _)| *name);
    found.sort_by(|a, b| b.1.agreement.total_cmp(&a.1.agreement));
    let numeric_target = dataset.targets.numbers().is_some();
    let note = |(name, Finding { by_blanks, agreement, .. }): (&String, Finding)| Note::NearLeak {
        column: name.clone(),
        by_blanks,
        agreement,
        numeric_target,
    };
    found.into_iter().take(MOST_NOTES).map(note).collect()
}

impl Sample {
    /// `None` if there are too few rows to tell.
    fn of(dataset: &Dataset, most: usize) -> Option<Self> {
        let all = dataset.all_own_rows();
        let classes = match &dataset.targets {
            Targets::Classes(classes) => classes,
            Targets::Numbers(values) => {
                let rows: Vec<u32> = thinned(&all, most).collect();
                let truth = Truth::Numbers(pick(values, &rows));
                return (rows.len() >= FEWEST_NUMERIC_ROWS).then_some(Self { rows, truth });
            }
        };
        let mut by_class = vec![Vec::new(); classes.count];
        all.into_iter().for_each(|row| by_class[classes.labels[row as usize] as usize].push(row));
        by_class.retain(|rows| rows.len() >= FEWEST_CLASS_ROWS);
        let count = by_class.len();
        let mut rows = Vec::new();
        let mut labels = Vec::new();
        let mut weights = Vec::new();
        for (class, own) in (0..).zip(&by_class) {
            let chosen = own.iter().step_by(own.len().div_ceil((most / count).max(FEWEST_CLASS_ROWS)));
            weights.push(1.0 / (count * chosen.len()) as f64);
            rows.extend(chosen);
            labels.resize(rows.len(), class);
        }
        (count >= 2).then_some(Self { rows, truth: Truth::Classes { classes: Classes { labels, count }, weights } })
    }

    fn judge(&self, column: &Encoded) -> Option<Finding> {
        let cells: Vec<f64> = match column {
            Encoded::Numbers { values, .. } => pick(values, &self.rows),
            Encoded::Levels { codes, .. } => self.rows.iter().map(|&row| f64::from(codes[row as usize])).collect(),
        };
        let is_ordered = matches!(column, Encoded::Numbers { .. });
        let (classes, weights) = match &self.truth {
            Truth::Classes { classes, weights } => (classes, weights),
            Truth::Numbers(target) => {
                let agreement = rank_correlation(&cells, target).filter(|_| is_ordered)?.abs();
                return Some(Finding { by_blanks: false, agreement, excess: agreement - RANK_BAR });
            }
        };
        let groups = Groups::of(&cells, classes, weights);
        let finding = |by_blanks: bool, agreement: f64, classes: usize, bar: f64| {
            let chance = 1.0 / classes as f64;
            Finding { by_blanks, agreement, excess: (agreement - chance) / (1.0 - chance) - bar }
        };
        let by_blanks = finding(true, groups.by_blanks(), 2, MATCHING_BAR);
        if by_blanks.excess >= 0.0 {
            return Some(by_blanks);
        }
        // Many values that match classes do so as a measurement does.
        let is_coarse = !is_ordered || groups.present.len() <= 2 * classes.count;
        let bar = if is_coarse { MATCHING_BAR } else { CUTTING_BAR };
        let by_cuts = if is_ordered && classes.count <= MOST_CUT_CLASSES { groups.by_cuts() } else { 0.0 };
        let by_values = finding(false, groups.by_matches().max(by_cuts), classes.count, bar);
        Some(if by_blanks.excess > by_values.excess { by_blanks } else { by_values })
    }
}

/// The rows of each class that has any.
type Counts = BTreeMap<usize, usize>;

/// The rows with each value of a column.
struct Groups<'a> {
    /// In rising order of value.
    present: Vec<Counts>,
    blank: Counts,
    /// Of a row of each class.
    weights: &'a [f64],
}

impl<'a> Groups<'a> {
    fn of(cells: &[f64], classes: &Classes, weights: &'a [f64]) -> Self {
        let (blank, mut present): (Vec<usize>, Vec<usize>) = (0..cells.len()).partition(|&row| cells[row].is_nan());
        present.sort_unstable_by(|&a, &b| cells[a].total_cmp(&cells[b]));
        let count = |rows: &[usize]| {
            let mut counts = Counts::new();
            rows.iter().for_each(|&row| *counts.entry(classes.labels[row] as usize).or_default() += 1);
            counts
        };
        let present = present.chunk_by(|&a, &b| cells[a] == cells[b]).map(count).collect();
        Self { present, blank: count(&blank), weights }
    }

    fn weight(&self, counts: &Counts, class: usize) -> f64 {
        counts.get(&class).map_or(0.0, |&rows| rows as f64 * self.weights[class])
    }

    /// The balanced accuracy of telling the best class from the rest by blanks.
    fn by_blanks(&self) -> f64 {
        let count = self.weights.len();
        let blank_share = |class: usize| count as f64 * self.weight(&self.blank, class);
        let sum: f64 = (0..count).map(blank_share).sum();
        let gap = |class: usize| (blank_share(class) - (sum - blank_share(class)) / (count - 1) as f64).abs();
        0.5 + (0..count).map(gap).fold(0.0, f64::max) / 2.0
    }

    /// The balanced accuracy of giving each row the class of the other rows with its value.
    fn by_matches(&self) -> f64 {
        self.present.iter().chain([&self.blank]).map(|counts| self.matches(counts)).sum()
    }

    fn matches(&self, counts: &Counts) -> f64 {
        let weight = |class: usize| self.weight(counts, class);
        let Some(&best) = counts.keys().max_by(|&&a, &&b| weight(a).total_cmp(&weight(b))) else { return 0.0 };
        let rival = counts.keys().filter(|&&class| class != best).map(|&class| weight(class)).fold(0.0, f64::max);
        if weight(best) - self.weights[best] > rival { weight(best) } else { 0.0 }
    }

    /// The balanced accuracy of the best cuts that give each class one range, in the order of their mean ranks.
    fn by_cuts(&self) -> f64 {
        let centre = |class: usize| {
            let places =
                self.present.iter().enumerate().map(|(place, counts)| (place as f64, self.weight(counts, class)));
            weighted_mean(places).unwrap_or(0.0)
        };
        let centres: Vec<f64> = (0..self.weights.len()).map(centre).collect();
        let mut order: Vec<usize> = (0..centres.len()).collect();
        order.sort_by(|&a, &b| centres[a].total_cmp(&centres[b]));
        // The most weight that is right so far, if the last value went to this class or an earlier one.
        let mut best = vec![0.0; order.len()];
        for counts in &self.present {
            let mut earlier = 0.0_f64;
            for (best, &class) in best.iter_mut().zip(&order) {
                earlier = earlier.max(*best + self.weight(counts, class));
                *best = earlier;
            }
        }
        best[order.len() - 1] + self.matches(&self.blank)
    }
}

/// Spearman's, on the rows that have a cell. `None` if those are under half.
fn rank_correlation(cells: &[f64], target: &[f64]) -> Option<f64> {
    let rows: Vec<u32> = (0..cells.len() as u32).filter(|&row| !cells[row as usize].is_nan()).collect();
    let [x, y] = [cells, target].map(|values| centred_ranks(&pick(values, &rows)));
    let spread = (dot(&x, &x) * dot(&y, &y)).sqrt();
    (2 * rows.len() >= cells.len() && spread > 0.0).then(|| dot(&x, &y) / spread)
}

/// Ties share their mean rank.
fn centred_ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let twice_rank =
        |value: f64| sorted.partition_point(|&other| other < value) + sorted.partition_point(|&other| other <= value);
    values.iter().map(|&value| twice_rank(value) as f64 - values.len() as f64).collect()
}
