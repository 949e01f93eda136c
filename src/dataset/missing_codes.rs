//! Numbers that stand for "missing" by convention, such as -999 among ages.

use crate::summaries::Extent;

/// A code lies beyond the other values by this many times their range.
const FAR: f64 = 2.0;
/// Fewer other cells show no range.
const FEWEST_OTHERS: usize = 5;
const MOST_CODES: usize = 12;
const MOST_TIERS: usize = 10;
/// The ends of 16-bit and 32-bit types, and netCDF's own.
const FILL_VALUES: [f32; 8] = [-32768.0, -32767.0, 32767.0, 65535.0, -2_147_483_648.0, 9.96921e36, f32::MIN, f32::MAX];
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
    let span = range.most - range.least;
    let gap = |value: f64, range: Extent| (range.least - value).max(value - range.most);
    let digits = |value: f64| value.abs().log10().floor();
    let negatives_are_codes = range.least >= 0.0 && suspects.iter().any(|&suspect| is_negative_nines(suspect));
    // 77 and 88 go with a 99 that is far.
    let with_far_one =
        |value: f64| suspects.iter().any(|&other| digits(other) == digits(value) && gap(other, range) >= FAR * span);
    // From the inside out, so that a real 99 widens the range that 999 is judged against.
    let mut codes = Vec::new();
    let mut real = range;
    for &suspect in suspects.iter().rev() {
        let spans = if is_unmistakable(suspect) || with_far_one(suspect) { 1.0 } else { FAR };
        let is_far = gap(suspect, real) >= spans * (real.most - real.least);
        let is_small_negative = (-LEAST_LONE_CODE..0.0).contains(&suspect) && !is_negative_nines(suspect);
        if (suspect < 0.0 && negatives_are_codes) || (is_far && !is_small_negative) {
            codes.push(suspect);
        } else {
            real.least = real.least.min(suspect);
            real.most = real.most.max(suspect);
        }
    }
    if let Some(usual) = usual_count_of_tiers(&others).filter(|_| !codes.iter().any(|&code| is_negative_nines(code))) {
        codes
            .retain(|&code| is_unmistakable(code) || 2 * values.iter().filter(|&&value| value == code).count() < usual);
    }
    let repeats = || values.iter().filter(|value| codes.contains(value)).nth(1).is_some();
    if !codes.iter().any(|code| code.abs() >= LEAST_LONE_CODE) && !repeats() {
        return Vec::new();
    }
    codes.sort_by(f64::total_cmp);
    codes
}

/// The mean count of a few values such as 9, 19 and 29, beside which as common a 99 is one more. `None` for many
/// values, and for the steps of a scale.
fn usual_count_of_tiers(values: &[f64]) -> Option<usize> {
    let mut tiers = Vec::new();
    for value in values {
        if !tiers.contains(value) {
            tiers.push(*value);
        }
        if tiers.len() > MOST_TIERS {
            return None;
        }
    }
    let Extent { least, most, .. } = Extent::of(&tiers);
    (most - least > MOST_TIERS as f64).then(|| values.len() / tiers.len())
}

fn is_negative_nines(value: f64) -> bool {
    value < 0.0 && is_nines(value)
}

fn is_nines(value: f64) -> bool {
    // Parquet may hold a fraction in 32 bits.
    let digits = if value.fract() == 0.0 { value.abs().to_string() } else { (value.abs() as f32).to_string() };
    digits.bytes().all(|byte| matches!(byte, b'9' | b'.')) || value == -999.25
}

fn is_fill_value(value: f64) -> bool {
    FILL_VALUES.contains(&(value as f32))
}

/// -99, -999 and their like, which are hardly ever measured.
pub(super) fn is_unmistakable(value: f64) -> bool {
    (value <= -LEAST_LONE_CODE && is_nines(value)) || is_fill_value(value)
}

/// One high digit repeated, as in -9, 88 and 7777; just under all nines, as 998 is; or a logger's -99.9 or -999.25.
fn is_conventional(value: f64) -> bool {
    if is_fill_value(value) {
        return true;
    }
    if value.fract() != 0.0 {
        // 9.99 and 99.99 are prices.
        return is_nines(value) && (!(0.0..999.0).contains(&value) || value as f32 == 99.9);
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
