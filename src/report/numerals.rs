//! Numbers as tables, sentences and figures write them.

use std::ops::Range;

use crate::config::Metric;
use crate::wording::significant;

const USUAL_DIGITS: usize = 4;
/// Beyond these an f64 shows its rounding.
pub(super) const MOST_DIGITS: usize = 15;
/// Sizes that need no exponent.
const PLAIN_SIZES: Range<f64> = 1e-4..1e7;

pub(super) fn figure(value: f64) -> String {
    significant(value, USUAL_DIGITS)
}

/// With enough digits to tell apart values that lie far from zero and differ by `spread`.
pub(super) fn figure_within(value: f64, spread: f64) -> String {
    let shared_digits = if spread > 0.0 { (value.abs() / spread).log10().max(0.0) as usize } else { 0 };
    significant(value, USUAL_DIGITS.saturating_add(shared_digits).min(MOST_DIGITS))
}

pub(super) fn percent(share: f64) -> String {
    Metric::Accuracy.show(share)
}

/// R² has no lower end.
pub(super) fn r_squared(r2: f64) -> String {
    if r2 < -1.0 { figure(r2) } else { format!("{r2:.3}") }
}

pub(super) fn rounded(value: f64, digits: usize) -> f64 {
    let decimals = digits - 1;
    // Adding zero turns a negative zero into a positive one.
    format!("{value:.decimals$e}").parse::<f64>().unwrap_or(value) + 0.0
}

/// To at most so many significant digits, with no trailing zeros.
pub(super) fn short(value: f64, digits: usize) -> String {
    let value = rounded(value, digits);
    if value == 0.0 || PLAIN_SIZES.contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}

pub(super) fn joined(counts: impl IntoIterator<Item = usize>, separator: &str) -> String {
    counts.into_iter().map(|count| count.to_string()).collect::<Vec<_>>().join(separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_far_from_zero_keep_the_digits_that_differ() {
        assert_eq!(figure_within(82.6, 16.7), "82.60");
        assert_ne!(figure_within(1e9 + 1.0, 2.0), figure_within(1e9 + 2.0, 2.0));
        assert_eq!(short(0.1 + 0.2, MOST_DIGITS), "0.3");
    }
}
