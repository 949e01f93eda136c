//! Encoded columns in the table's own units, and scaled rows drawn from them.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use super::Scaling;
use crate::summaries::pick;

/// One feature's cells.
#[derive(Clone)]
pub(crate) enum Encoded {
    /// NaN is missing. With `indicator`, a second input says where.
    Numbers { values: Vec<f64>, indicator: bool },
    /// An input for each of `count` levels. A code past them turns on none.
    Levels { codes: Vec<u32>, count: usize },
}

impl Encoded {
    pub fn width(&self) -> usize {
        match self {
            Self::Numbers { indicator, .. } => 1 + usize::from(*indicator),
            Self::Levels { count, .. } => *count,
        }
    }

    /// Of the first `rows`, or all if there are fewer.
    pub fn hash(&self, rows: usize) -> u128 {
        xxhash_rust::xxh3::xxh3_128(match self {
            Self::Numbers { values, .. } => bytemuck::cast_slice(&values[..rows.min(values.len())]),
            Self::Levels { codes, .. } => bytemuck::cast_slice(&codes[..rows.min(codes.len())]),
        })
    }
}

/// A precision that scaled rows can be written in.
pub(crate) trait Precision: Copy + Default + Send + Sync {
    fn from_f64(value: f64) -> Self;
}

/// Scaled values are held within this, so that a wild cell cannot overflow a network's sums.
pub(crate) const LARGEST_INPUT: f64 = 1e18;

impl Precision for f32 {
    fn from_f64(value: f64) -> Self {
        value.clamp(-LARGEST_INPUT, LARGEST_INPUT) as f32
    }
}

impl Precision for f64 {
    fn from_f64(value: f64) -> Self {
        value
    }
}

#[derive(Clone)]
pub(crate) struct Inputs {
    pub columns: Vec<Encoded>,
    /// How many of the last columns are level effects. They depend on the targets, and on the split.
    pub(super) level_effects: usize,
}

impl Inputs {
    /// Of columns that are no level effects.
    pub fn new(columns: Vec<Encoded>) -> Self {
        Self { columns, level_effects: 0 }
    }

    /// The columns that a row's own cells decide.
    fn observed_columns(&self) -> &[Encoded] {
        &self.columns[..self.columns.len() - self.level_effects]
    }

    pub(super) fn without_level_effects(&self) -> Cow<'_, Self> {
        if self.level_effects == 0 {
            Cow::Borrowed(self)
        } else {
            Cow::Owned(Self::new(self.observed_columns().to_vec()))
        }
    }

    pub fn width(&self) -> usize {
        self.columns.iter().map(Encoded::width).sum()
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| match column {
            Encoded::Numbers { values, .. } => values.len(),
            Encoded::Levels { codes, .. } => codes.len(),
        })
    }

    pub fn all_rows(&self) -> Vec<u32> {
        (0..self.rows() as u32).collect()
    }

    /// The rows with no missing number.
    pub fn complete_rows(&self) -> Vec<u32> {
        let mut rows = self.all_rows();
        for column in &self.columns {
            if let Encoded::Numbers { values, .. } = column {
                rows.retain(|&row| !values[row as usize].is_nan());
            }
        }
        rows
    }

    pub fn pick(&self, rows: &[u32]) -> Self {
        let of_column = |column: &Encoded| match *column {
            Encoded::Numbers { ref values, indicator } => Encoded::Numbers { values: pick(values, rows), indicator },
            Encoded::Levels { ref codes, count } => Encoded::Levels { codes: pick(codes, rows), count },
        };
        Self { columns: self.columns.iter().map(of_column).collect(), level_effects: self.level_effects }
    }

    /// Each feature, with the inputs that it makes.
    pub fn spans(&self) -> impl Iterator<Item = (&Encoded, Range<usize>)> {
        self.columns.iter().scan(0, |start, column| {
            *start += column.width();
            Some((column, *start - column.width()..*start))
        })
    }

    /// `[rows, width]`: filled, shifted and scaled in f64.
    pub fn scaled<T: Precision>(&self, rows: &[u32], scaling: &Scaling) -> Vec<T> {
        self.scaled_with_spare(rows, scaling, 0)
    }

    /// The same, followed by `spare` zeros.
    pub fn scaled_with_spare<T: Precision>(&self, rows: &[u32], scaling: &Scaling, spare: usize) -> Vec<T> {
        const TILE_ROWS: usize = 128;
        let width = self.width();
        let mut out = vec![T::default(); rows.len() * width + spare];
        let tiles = out[..rows.len() * width].par_chunks_mut(TILE_ROWS * width).zip(rows.par_chunks(TILE_ROWS));
        tiles.with_min_len(64).for_each(|(out, rows)| self.write_tile(rows, scaling, out));
        out
    }

    fn write_tile<T: Precision>(&self, rows: &[u32], scaling: &Scaling, out: &mut [T]) {
        let width = out.len() / rows.len();
        let scale = |input: usize, value: f64| T::from_f64((value - scaling.shift[input]) * scaling.scale[input]);
        for (column, span) in self.spans() {
            let cells = out.chunks_exact_mut(width).zip(rows).map(|(out, &row)| (&mut out[span.clone()], row as usize));
            match column {
                Encoded::Numbers { values, .. } => {
                    let fill = scaling.fill[span.start];
                    let shift = scaling.shift[span.start];
                    let factor = scaling.scale[span.start];
                    for (out, row) in cells {
                        let value = values[row];
                        out[0] = T::from_f64((if value.is_nan() { fill } else { value } - shift) * factor);
                        if let Some(indicator) = out.get_mut(1) {
                            *indicator = scale(span.start + 1, f64::from(u8::from(value.is_nan())));
                        }
                    }
                }
                Encoded::Levels { codes, .. } => {
                    let none: Vec<T> = span.clone().map(|input| scale(input, 0.0)).collect();
                    for (out, row) in cells {
                        out.copy_from_slice(&none);
                        if let Some(on) = out.get_mut(codes[row] as usize) {
                            *on = scale(span.start + codes[row] as usize, 1.0);
                        }
                    }
                }
            }
        }
    }

    /// Whether rounding the first `rows` to f32 moves no scaled input by more than a few millionths.
    pub fn fit_f32(&self, rows: usize, scaling: &Scaling) -> bool {
        self.spans().collect::<Vec<_>>().into_par_iter().all(|(column, span)| {
            let (Encoded::Numbers { values, .. }, scale) = (column, scaling.scale[span.start]) else { return true };
            let is_moved = |&value: &f64| (f64::from(value as f32) - value).abs() * scale > 1e-5;
            (scale == 0.0 || (scale as f32).is_normal()) && !values[..rows].iter().any(is_moved)
        })
    }

    /// Adds the rows of inputs with the same columns.
    pub(super) fn append(&mut self, other: Self) {
        for pair in self.columns.iter_mut().zip(other.columns) {
            match pair {
                (Encoded::Numbers { values, .. }, Encoded::Numbers { values: more, .. }) => values.extend(more),
                (Encoded::Levels { codes, .. }, Encoded::Levels { codes: more, .. }) => codes.extend(more),
                _ => unreachable!("one schema encoded both"),
            }
        }
    }

    /// A 64-bit hash of each row, less its level effects. Their wrapping sum is a fingerprint of the rows in any order.
    pub fn row_hashes(&self) -> Vec<u64> {
        self.row_hashes_of_first(usize::MAX)
    }

    /// The same of only so many columns.
    pub(super) fn row_hashes_of_first(&self, columns: usize) -> Vec<u64> {
        const CHUNK: usize = 4096;
        let absorb = |hash: &mut u64, bits: u64| {
            *hash = (*hash ^ bits ^ (bits >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
        };
        let mut hashes = vec![0; self.rows()];
        hashes.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, hashes)| {
            for column in self.observed_columns().iter().take(columns) {
                let hashes = hashes.iter_mut();
                match column {
                    Encoded::Numbers { values, .. } => {
                        hashes.zip(&values[chunk * CHUNK..]).for_each(|(hash, value)| absorb(hash, value.to_bits()))
                    }
                    Encoded::Levels { codes, .. } => {
                        hashes.zip(&codes[chunk * CHUNK..]).for_each(|(hash, &code)| absorb(hash, code.into()))
                    }
                }
            }
        });
        hashes
    }
}

pub(crate) fn fingerprint(row_hashes: &[u64]) -> String {
    format!("{:016x}", row_hashes.iter().fold(0_u64, |sum, &hash| sum.wrapping_add(hash)))
}
