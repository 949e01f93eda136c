//! Numbers that stand for "missing" by convention, such as -999 among ages.

use crate::summaries::Extent;

/// A code lies beyond the other values by this many times their range.
const FAR: f64 = 2.0;
/// Fewer other cells show no range.
const FEWEST_OTHERS: usize = 5;
const MOST_CODES: usize = 12;
/// One cell with a smaller code, such as 77 or -9, could as well be an outlier.
const LEAST_LONE_CODE: f64 = 99.0;

/// The conventional codes that are far from all of a column's other values, in rising order.
pub(super) fn find(values: &[f64], extent: Extent) -> Vec<f64> {
    let mut suspects = Vec::new();
    let mut others = Vec::new();
    let mut range = extent;
    while let Some(end) = [range.least, range.most].into_iter().find(|&end| is_conventional(end)) {
        if suspects.len() == MOST_CODES {
            return Vec::new();
        }
        suspects.push(end);
        others.clear();
        others.extend(values.iter().filter(|value| !value.is_nan() && !suspects.contains(value)));
        range = Extent::of(&others);
    }
    if others.len() < FEWEST_OTHERS || range.least == range.most {
        return Vec::new();
    }
    // From the inside out, so that a real 99 widens the range that 999 is judged against.
    let mut codes = Vec::new();
    for suspect in suspects.into_iter().rev() {
        let gap = (range.least - suspect).max(suspect - range.most);
        if gap >= FAR * (range.most - range.least) || (suspect < 0.0 && range.least >= 0.0) {
            codes.push(suspect);
        } else {
            range.least = range.least.min(suspect);
            range.most = range.most.max(suspect);
        }
    }
    let repeats = || values.iter().filter(|value| codes.contains(value)).nth(1).is_some();
    if !codes.iter().any(|code| code.abs() >= LEAST_LONE_CODE) && !repeats() {
        return Vec::new();
    }
    codes.sort_by(f64::total_cmp);
    codes
}

/// One high digit repeated, as in -9, 88 and 7777; just under all nines, as 998 is; or a logger's -99.9 or -999.25.
fn is_conventional(value: f64) -> bool {
    if value.fract() != 0.0 {
        // Parquet may hold it in 32 bits.
        let digits = (value.abs() as f32).to_string();
        let all_nines = digits.bytes().all(|byte| matches!(byte, b'9' | b'.'));
        return value == -999.25 || (all_nines && !(0.0..LEAST_LONE_CODE).contains(&value));
    }
    let digits = value.abs().to_string().into_bytes();
    let Some((last, before)) = digits.split_last() else { return false };
    let before_are = |digit: u8| before.iter().all(|&other| other == digit);
    (b'6'..=b'9').contains(last) && (before_are(*last) || before_are(b'9')) && (value < 0.0 || !before.is_empty())
}

/// Makes the cells with these codes missing.
pub(super) fn blank(values: &mut [f64], codes: &[f64]) {
    for code in codes {
        values.iter_mut().filter(|value| *value == code).for_each(|value| *value = f64::NAN);
    }
}
