//! Means, spreads, quantiles and dot products of plain lists.

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    weighted_mean(values.into_iter().zip(std::iter::repeat(1.0)))
}

/// Of pairs of a value and its weight. `None` if nothing has any weight.
pub(crate) fn weighted_mean(pairs: impl IntoIterator<Item = (f64, f64)>) -> Option<f64> {
    let mut sum = 0.0;
    let mut total_weight = 0.0;
    for (value, weight) in pairs {
        sum += value * weight;
        total_weight += weight;
    }
    (total_weight > 0.0).then(|| sum / total_weight)
}

/// With the number of values as the divisor.
pub(crate) fn variance(values: impl IntoIterator<Item = f64> + Clone) -> Option<f64> {
    let centre = mean(values.clone())?;
    mean(values.into_iter().map(|value| (value - centre).powi(2)))
}

/// Interpolates between order statistics, as NumPy and R do by default.
pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    let position = share * sorted.len().checked_sub(1)? as f64;
    let below = sorted[position as usize];
    let above = sorted[position.ceil() as usize];
    Some(below + (above - below) * position.fract())
}

/// The ends of some values, of which NaN is missing. They are infinite if all are.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub least: f64,
    pub most: f64,
    pub has_missing: bool,
}

impl Extent {
    /// In one pass, with lanes that the compiler can keep in vectors.
    pub fn of(values: &[f64]) -> Self {
        const LANES: usize = 8;
        let mut least = [f64::INFINITY; LANES];
        let mut most = [f64::NEG_INFINITY; LANES];
        let mut missing = [0_u64; LANES];
        let mut absorb = |part: &[f64]| {
            for (lane, &value) in part.iter().enumerate() {
                least[lane] = if value < least[lane] { value } else { least[lane] };
                most[lane] = if value > most[lane] { value } else { most[lane] };
                missing[lane] += u64::from(value.is_nan());
            }
        };
        let (parts, rest) = values.as_chunks::<LANES>();
        parts.iter().for_each(|part| absorb(part));
        absorb(rest);
        Self {
            least: least.into_iter().fold(f64::INFINITY, f64::min),
            most: most.into_iter().fold(f64::NEG_INFINITY, f64::max),
            has_missing: missing != [0; LANES],
        }
    }
}

/// Four sums at a time, which the compiler can keep in vectors.
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (a, a_rest) = a.as_chunks::<4>();
    let (b, b_rest) = b.as_chunks::<4>();
    let sums =
        a.iter().zip(b).fold([0.0; 4], |sums, (a, b)| std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]));
    (sums[0] + sums[2]) + (sums[1] + sums[3]) + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// The values at some rows.
pub(crate) fn pick<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

/// About `most` of `rows`, in order. Fibonacci hashing spreads them evenly, and keeps step with no pattern in the rows.
pub(crate) fn thinned(rows: &[u32], most: usize) -> impl Iterator<Item = u32> {
    let share = (most as f64 / rows.len() as f64 * f64::from(u32::MAX)) as u32;
    rows.iter().copied().filter(move |row| row.wrapping_mul(0x9e37_79b9) <= share)
}
