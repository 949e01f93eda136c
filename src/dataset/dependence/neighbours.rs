//! Whether rows that stand next to each other are alike, and how far that lasts.

use std::ops::Range;

use rayon::prelude::*;

use super::Clues;
use super::columns::{Column, MOST_COLUMNS, Ranked, sample};
use crate::summaries::mean;
use crate::task::count_codes;

/// Fewer rows than this cannot show a likeness.
const FEWEST_ROWS: usize = 20;
/// A long table is read in this many windows of this many rows.
const WINDOWS: usize = 8;
const WINDOW_ROWS: usize = 1024;
/// A window measures a likeness fairly up to this span.
const LONGEST_IN_WINDOW: usize = WINDOW_ROWS / 8;
/// A short table has time for more columns.
const MOST_CELLS: usize = 500_000;
/// Neighbours count as alike above this correlation. Independent tables stay under 0.1.
const ALIKE: f64 = 0.2;
/// The standard errors that the median column needs, and that the target does.
const MEDIAN_ERRORS: f64 = 2.5;
const TARGET_ERRORS: f64 = 3.0;
/// A long table proves likenesses of the target that are too weak to matter.
const TARGET_ALIKE: f64 = 0.05;
/// To tell a model where a row stands, a minority of columns needs this correlation and this many values.
const LOCATING: f64 = 0.4;
const LOCATING_VALUES: usize = 8;
/// The columns that measure the span, and place the cuts.
const MOST_ALIKE_COLUMNS: usize = 16;
/// The commonest classes stand for the target.
const MOST_CLASSES: usize = 4;
/// The trend of a sorted table is taken out as this many straight pieces,
const PIECES: usize = 8;
/// and a new piece starts where a sorted column's rank jumps by this much.
const JUMP: f64 = 1.0 / 16.0;
/// Ranks with less variance than this left are explained already.
const LEAST_VARIANCE: f64 = 1e-4;

pub(super) struct Likeness<'a> {
    /// The columns in which neighbours are alike.
    pub columns: Vec<Column<'a>>,
    /// Their mean correlation between neighbours.
    pub strength: f64,
    pub feature_span: usize,
    pub target_span: usize,
    pub target_correlation: f64,
}

impl Likeness<'_> {
    /// A leak needs both likenesses. But a target's quick changes can hide a slow part, so its span counts only half.
    pub fn span(&self) -> f64 {
        ((self.feature_span * self.target_span.min(self.feature_span)) as f64).sqrt()
    }
}

pub(super) fn likeness<'a>(clues: &Clues<'a>, order: &[u32]) -> Option<Likeness<'a>> {
    if order.len() <= WINDOWS * WINDOW_ROWS {
        return measure(clues, order);
    }
    let window = |index: usize| &order[index * (order.len() - WINDOW_ROWS) / (WINDOWS - 1)..][..WINDOW_ROWS];
    let windows: Vec<u32> = (0..WINDOWS).flat_map(window).copied().collect();
    let mut likeness = measure(clues, &windows)?;
    let stride = order.len().div_ceil(windows.len());
    if likeness.feature_span > LONGEST_IN_WINDOW
        && let Some(thinned) = measure(clues, &order.iter().copied().step_by(stride).collect::<Vec<_>>())
    {
        likeness.feature_span = likeness.feature_span.max(stride * thinned.feature_span);
        if likeness.target_span > LONGEST_IN_WINDOW {
            likeness.target_span = likeness.target_span.max(stride * thinned.target_span);
        }
    }
    Some(likeness)
}

/// Neighbours are alike if they are so in most columns, or in some columns and in the target.
fn measure<'a>(clues: &Clues<'a>, rows: &[u32]) -> Option<Likeness<'a>> {
    if rows.len() < FEWEST_ROWS {
        return None;
    }
    let Residuals { features, targets } = residuals(clues, rows);
    let steps: Vec<Correlation> = features.iter().map(|series| Correlation::at(&series.values, 1)).collect();
    let in_most = |holds: fn(&Correlation) -> bool| 2 * steps.iter().filter(|step| holds(step)).count() > steps.len();
    let most_are_alike = in_most(|step| step.size > ALIKE) && in_most(|step| step.errors > MEDIAN_ERRORS);

    // The largest of m normal scores is near √(2 ln m); the 10 makes a false alarm rarer than 1 in 1,000.
    let least_errors = (2.0 * (steps.len() as f64).ln() + 10.0).sqrt();
    let is_alike = |&place: &usize| {
        let step = &steps[place];
        (most_are_alike && step.size > ALIKE)
            || (step.size > LOCATING && step.errors > least_errors && features[place].distinct >= LOCATING_VALUES)
    };
    let alike: Vec<usize> = (0..steps.len()).filter(is_alike).collect();
    let alike = sample(&alike, MOST_ALIKE_COLUMNS, clues.key);

    let targets: Vec<&[f64]> = targets.iter().map(Vec::as_slice).collect();
    let target_correlation = mean_correlation(&targets, 1);
    let target_is_alike = target_correlation > TARGET_ALIKE
        && mean(targets.iter().map(|values| Correlation::at(values, 1).errors)).unwrap_or(0.0) > TARGET_ERRORS;
    if alike.is_empty() || !(most_are_alike || target_is_alike) {
        return None;
    }
    let alike_values: Vec<&[f64]> = alike.iter().map(|&place| features[place].values.as_slice()).collect();
    Some(Likeness {
        columns: alike.iter().map(|&place| features[place].column).collect(),
        strength: mean_correlation(&alike_values, 1),
        feature_span: span(&alike_values),
        target_span: if target_is_alike { span(&targets) } else { 1 },
        target_correlation,
    })
}

/// A column's ranks along some rows.
struct Series<'a> {
    column: Column<'a>,
    values: Vec<f64>,
    distinct: usize,
    /// Whether the rows were sorted by it.
    is_sorted: bool,
}

impl<'a> Series<'a> {
    /// A sorted column may start afresh `restarts` times.
    fn new(column: Column<'a>, rows: &[u32], restarts: usize, clues: &Clues) -> Self {
        let ranked = Ranked::new(column, rows, clues.key);
        let cells: Vec<f64> = rows.iter().map(|&row| column.at(row)).filter(|value| !value.is_nan()).collect();
        let rises = cells.array_windows().filter(|[cell, next]| cell < next).count();
        let falls = cells.array_windows().filter(|[cell, next]| cell > next).count();
        let distinct = ranked.distinct();
        let keeps_direction = rises.min(falls) <= restarts.min(rises.max(falls) / 4);
        let keeps_levels_together = !column.is_numeric() && rises + falls < distinct;
        let is_sorted = rises + falls > 0 && (keeps_direction || keeps_levels_together);
        Self { column, values: rows.iter().map(|&row| ranked.rank(row)).collect(), distinct, is_sorted }
    }
}

/// Centred series, less what sorting the table by its target or by a column would explain.
struct Residuals<'a> {
    features: Vec<Series<'a>>,
    targets: Vec<Vec<f64>>,
}

fn residuals<'a>(clues: &Clues<'a>, rows: &[u32]) -> Residuals<'a> {
    let strata: Vec<u32> = rows.iter().map(|&row| clues.strata[row as usize]).collect();
    let counts = count_codes(strata.iter().copied(), clues.stratum_count());
    let changes: Vec<usize> = (1..rows.len()).filter(|&place| strata[place] != strata[place - 1]).collect();
    let by_class = clues.numbers.is_none() && changes.len() < counts.iter().filter(|&&count| count > 0).count();
    let restarts = if by_class { changes } else { Vec::new() };

    let columns = sample(&clues.columns(), MOST_COLUMNS.max(MOST_CELLS / rows.len()), clues.key);
    let series: Vec<Series<'a>> =
        columns.par_iter().map(|&column| Series::new(column, rows, restarts.len(), clues)).collect();
    let (mut sorted, mut features): (Vec<_>, Vec<_>) = series.into_iter().partition(|series| series.is_sorted);
    let number = clues.numbers.map(|numbers| Series::new(Column::Numbers(numbers), rows, 0, clues));
    let mut targets =
        number.as_ref().map_or_else(|| indicators(&strata, &counts), |number| vec![number.values.clone()]);
    sorted.extend(number.filter(|number| number.is_sorted));

    targets.iter_mut().for_each(|values| centre(values));
    if sorted.is_empty() {
        features.iter_mut().for_each(|series| centre_strata(&mut series.values, &strata, &counts));
    } else {
        for piece in pieces(&sorted, &restarts, rows.len()) {
            features.iter_mut().for_each(|series| detrend(&mut series.values[piece.clone()]));
            if !by_class {
                targets.iter_mut().for_each(|values| detrend(&mut values[piece.clone()]));
            }
        }
    }
    features.retain(|series| mean(series.values.iter().map(|value| value * value)).unwrap_or(0.0) > LEAST_VARIANCE);
    Residuals { features, targets }
}

fn indicators(strata: &[u32], counts: &[usize]) -> Vec<Vec<f64>> {
    let mut classes: Vec<u32> = (0..counts.len() as u32).filter(|&class| counts[class as usize] > 0).collect();
    classes.sort_by_key(|&class| std::cmp::Reverse(counts[class as usize]));
    classes.truncate(MOST_CLASSES);
    classes.iter().map(|&class| strata.iter().map(|&other| f64::from(u8::from(other == class))).collect()).collect()
}

/// Stretches of a sorted table within which its trend is nearly straight.
fn pieces(sorted: &[Series], restarts: &[usize], rows: usize) -> Vec<Range<usize>> {
    // Among few rows, even one step is a large one.
    let jump = JUMP.max(4.0 / rows as f64);
    let longest = (rows / PIECES).max(FEWEST_ROWS);
    let mut pieces = Vec::new();
    let mut start = 0;
    for place in 1..rows {
        let jumps = sorted.iter().any(|series| (series.values[place] - series.values[place - 1]).abs() > jump);
        if jumps || restarts.binary_search(&place).is_ok() || place - start >= longest {
            pieces.push(start..place);
            start = place;
        }
    }
    pieces.push(start..rows);
    pieces
}

fn centre(values: &mut [f64]) {
    let middle = mean(values.iter().copied()).unwrap_or(0.0);
    values.iter_mut().for_each(|value| *value -= middle);
}

fn centre_strata(values: &mut [f64], strata: &[u32], counts: &[usize]) {
    let mut means = vec![0.0; counts.len()];
    for (&value, &stratum) in values.iter().zip(strata) {
        means[stratum as usize] += value / counts[stratum as usize] as f64;
    }
    values.iter_mut().zip(strata).for_each(|(value, &stratum)| *value -= means[stratum as usize]);
}

/// Takes out the best straight line.
fn detrend(values: &mut [f64]) {
    centre(values);
    let middle = (values.len() - 1) as f64 / 2.0;
    let offset = |place: usize| place as f64 - middle;
    let variance = mean((0..values.len()).map(|place| offset(place).powi(2))).unwrap_or(0.0);
    let slope =
        mean(values.iter().enumerate().map(|(place, value)| offset(place) * value)).unwrap_or(0.0) / variance.max(1e-9);
    values.iter_mut().enumerate().for_each(|(place, value)| *value -= slope * offset(place));
}

/// The autocorrelation of a centred series.
struct Correlation {
    size: f64,
    /// Its standard errors from none, by the products' own spread, so that two rare values side by side prove nothing.
    errors: f64,
}

impl Correlation {
    fn at(values: &[f64], lag: usize) -> Self {
        let variance = mean(values.iter().map(|value| value * value)).unwrap_or(0.0);
        if variance < 1e-6 {
            return Self { size: 0.0, errors: 0.0 };
        }
        let products = || values.iter().zip(&values[lag..]).map(|(a, b)| a * b);
        let sum: f64 = products().sum();
        let squares: f64 = products().map(|product| product * product).sum();
        Self { size: sum / (values.len() - lag) as f64 / variance, errors: sum / squares.sqrt().max(1e-15) }
    }
}

fn mean_correlation(series: &[&[f64]], lag: usize) -> f64 {
    mean(series.iter().map(|values| Correlation::at(values, lag).size)).unwrap_or(0.0)
}

/// The lag at which the likeness has faded; a weak one must halve.
fn span(series: &[&[f64]]) -> usize {
    let faded = ALIKE.min(mean_correlation(series, 1) / 2.0);
    let mut lag = 1;
    while lag < series[0].len() / 3 && mean_correlation(series, lag) > faded {
        lag += 1 + lag / 4;
    }
    lag
}
