//! Columns that give a numeric target away: the same quantity in other units, or parts that add up to it.

use rayon::prelude::*;

use crate::summaries::{dot, mean, pick, variance};

/// With fewer rows, an exact fit may be an accident.
const FEWEST_ROWS: usize = 12;
/// Suspects are found on this many rows, and then checked on all.
const SAMPLE_ROWS: usize = 256;
const MOST_PARTS: usize = 24;
/// Rounding may explain a miss of up to this share of the target's spread, for one column and for a sum.
const MOST_RESCALED_MISS: f64 = 0.1;
const MOST_SUM_MISS: f64 = 0.01;
/// A miss of this share is no more than storing in f32 causes.
const FLOAT_MISS: f64 = 1e-5;

/// A column's position in the caller's list, and its cells. NaN is missing.
#[derive(Clone, Copy)]
pub(super) struct Suspect<'a> {
    pub index: usize,
    pub values: &'a [f64],
}

#[derive(Clone, Copy)]
struct Term<'a> {
    column: Suspect<'a>,
    factor: f64,
}

/// Each leak, as the positions of its columns.
pub(super) fn find(target: &[f64], mut suspects: Vec<Suspect>) -> Vec<Vec<usize>> {
    let sample: Vec<u32> = (0..target.len() as u32).step_by(target.len().div_ceil(SAMPLE_ROWS).max(1)).collect();
    let rescaled = suspects.par_iter().filter(|suspect| is_rescaled(target, **suspect, &sample));
    let mut leaks: Vec<Vec<usize>> = rescaled.map(|suspect| vec![suspect.index]).collect();
    loop {
        suspects.retain(|suspect| !leaks.iter().flatten().any(|&index| index == suspect.index));
        match parts(target, &suspects, &sample) {
            Some(parts) => leaks.push(parts),
            None => return leaks,
        }
    }
}

/// Whether the column is a straight line in the target, but for the rounding of both.
fn is_rescaled(target: &[f64], column: Suspect, sample: &[u32]) -> bool {
    let holds_on = |target: &[f64], values: &[f64]| {
        let pairs = || values.iter().zip(target).filter(|(value, _)| !value.is_nan()).map(|(&x, &y)| (x, y));
        let x_mean = mean(pairs().map(|(x, _)| x))?;
        let y_mean = mean(pairs().map(|(_, y)| y))?;
        let covariance = mean(pairs().map(|(x, y)| (x - x_mean) * (y - y_mean)))?;
        let factor = covariance / variance(pairs().map(|(x, _)| x))?;
        let term = Term { column: Suspect { values, ..column }, factor };
        Some(rebuilds(target, &[term], y_mean - factor * x_mean, MOST_RESCALED_MISS))
    };
    holds_on(&pick(target, sample), &pick(column.values, sample)) == Some(true)
        && holds_on(target, column.values) == Some(true)
}

/// Columns that, each added or subtracted, make the target.
fn parts(target: &[f64], suspects: &[Suspect], sample: &[u32]) -> Option<Vec<usize>> {
    let fitted = stepwise_fit(target, suspects, sample);
    let whole = fitted.into_iter().filter(|term| (term.factor.abs() - 1.0).abs() < 0.05);
    let terms: Vec<Term> = whole.map(|term| Term { factor: term.factor.signum(), ..term }).collect();
    let mut indices: Vec<usize> = terms.iter().map(|term| term.column.index).collect();
    indices.sort_unstable();
    (terms.len() > 1 && rebuilds(target, &terms, 0.0, MOST_SUM_MISS)).then_some(indices)
}

/// Least squares on the sample, adding the most useful column at a time. A blank counts as 0.
fn stepwise_fit<'a>(target: &[f64], suspects: &[Suspect<'a>], sample: &[u32]) -> Vec<Term<'a>> {
    /// What is left of a column after taking `factors` times the chosen ones from it.
    #[derive(Clone)]
    struct Remainder {
        values: Vec<f64>,
        factors: Vec<f64>,
        whole_squares: f64,
    }
    let remainder = |values: &[f64]| {
        let values: Vec<f64> =
            pick(values, sample).into_iter().map(|value| if value.is_nan() { 0.0 } else { value }).collect();
        Remainder { whole_squares: dot(&values, &values), values, factors: Vec::new() }
    };
    let is_spent = |one: &Remainder| dot(&one.values, &one.values) <= 1e-20 * one.whole_squares;
    let mut unexplained = remainder(target);
    let mut others: Vec<Remainder> = suspects.iter().map(|suspect| remainder(suspect.values)).collect();
    let mut chosen = Vec::new();
    while chosen.len() < MOST_PARTS.min(sample.len() / 2) && !is_spent(&unexplained) {
        let gain = |one: &Remainder| dot(&one.values, &unexplained.values).powi(2) / dot(&one.values, &one.values);
        let gains = others.iter().enumerate().filter(|(_, one)| !is_spent(one)).map(|(at, one)| (at, gain(one)));
        let Some((best, _)) = gains.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        let pivot = others[best].clone();
        let pivot_squares = dot(&pivot.values, &pivot.values);
        for one in others.iter_mut().chain([&mut unexplained]) {
            let share = dot(&one.values, &pivot.values) / pivot_squares;
            one.values.iter_mut().zip(&pivot.values).for_each(|(value, along)| *value -= share * along);
            one.factors.iter_mut().zip(&pivot.factors).for_each(|(factor, within)| *factor -= share * within);
            one.factors.push(share);
        }
        chosen.push(suspects[best]);
    }
    chosen.into_iter().zip(unexplained.factors).map(|(column, factor)| Term { column, factor }).collect()
}

/// Whether the terms give the target, to within rounding, on every row that has them all.
fn rebuilds(target: &[f64], terms: &[Term], intercept: f64, most_miss: f64) -> bool {
    let spread = variance(target.iter().copied()).unwrap_or(0.0).sqrt();
    let miss = |row: usize| {
        let sum: f64 = terms.iter().map(|term| term.factor * term.column.values[row]).sum();
        (sum + intercept - target[row]).abs()
    };
    let misses = || (0..target.len()).map(miss).filter(|miss| !miss.is_nan());
    if misses().any(|miss| miss > most_miss * spread) || misses().count() < FEWEST_ROWS.max(target.len() / 4) {
        return false;
    }
    // Each value is off by up to half of its last digit, and a fitted line by a little more.
    let last_digits: f64 = terms.iter().map(|term| term.factor.abs() * last_digit(term.column.values)).sum();
    let rounding = 0.75 * (last_digits + last_digit(target)) + FLOAT_MISS * spread;
    misses().all(|miss| miss <= rounding)
}

/// The unit of the last decimal that the values are written to, or 0 if they have many.
fn last_digit(values: &[f64]) -> f64 {
    let is_whole = |value: f64| value.is_nan() || (value - value.round()).abs() < 1e-6;
    let fits = |scale: &f64| values.iter().take(SAMPLE_ROWS).all(|value| is_whole(value * scale));
    (0..=8).map(|decimals| 10_f64.powi(decimals)).find(fits).map_or(0.0, f64::recip)
}
