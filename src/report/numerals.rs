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

/// All to the same decimal place, which gives the largest three significant digits.
pub(super) fn alike<const N: usize>(values: [f64; N]) -> [String; N] {
    let largest = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    if !PLAIN_SIZES.contains(&largest) {
        return values.map(|value| significant(value, 3));
    }
    values.map(|value| to_places(value, (2.0 - largest.log10().floor()).max(0.0) as usize))
}

/// With no sign on what rounds to zero.
pub(super) fn to_places(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$}");
    if text.parse() == Ok(0.0) { text.replace('-', "") } else { text }
}

/// A gain and the ends of its interval, each with its sign.
pub(super) fn signed_gain(metric: Metric, gain: f64, [low, high]: [f64; 2]) -> [String; 3] {
    if !metric.is_error() {
        return [gain, low, high].map(|value| metric.signed(value));
    }
    alike([gain, low, high]).map(|text| if text.starts_with('-') { text } else { format!("+{text}") })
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
    fn figures_that_sit_together_share_their_decimals() {
        assert_eq!(alike([-5.36e-6, 0.00402]), ["-0.00001", "0.00402"]);
        assert_eq!(signed_gain(Metric::Rmse, -8.82e-4, [-1.37, 1.368]), ["+0.00", "-1.37", "+1.37"]);
    }

    #[test]
    fn values_far_from_zero_keep_the_digits_that_differ() {
        assert_eq!(figure_within(82.6, 16.7), "82.60");
        assert_ne!(figure_within(1e9 + 1.0, 2.0), figure_within(1e9 + 2.0, 2.0));
        assert_eq!(short(0.1 + 0.2, MOST_DIGITS), "0.3");
    }
}
