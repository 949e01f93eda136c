//! An axis's range, label and ticks, for values of any size.

use std::ops::Range;

use super::{LETTER_WIDTH, LONGEST_NAME};
use crate::report::numerals::{MOST_DIGITS, rounded, short};
use crate::wording::shortened;

const LONGEST_LABEL: usize = 50;
/// Added at each end, as a share of the span.
const ROOM: f64 = 0.04;
const LEAST_ROOM: f64 = 1e-3;
/// Other spans are counted in a power of ten: their ticks would be long, and `plotters` finds none on tiny ones.
const PLAIN_SPANS: Range<f64> = 1e-3..1e7;
/// A range that is more than this many spans from zero is measured from a round number near it.
const FAR_FROM_ZERO: f64 = 1e4;
const TICKS: usize = 7;
const TICK_DIGITS: usize = 10;
/// A tick within this share of the span from zero is zero.
const ROUNDING: f64 = 1e-9;

pub(in crate::report) struct Axis {
    pub(super) label: String,
    /// As drawn, which is in `unit`s from `origin`.
    pub(super) range: [f64; 2],
    pub(super) ticks: Ticks,
    origin: f64,
    unit: f64,
}

pub(in crate::report) enum Ticks {
    Numbers,
    Percent,
    /// Differences of percentages.
    Points,
    /// Coordinates are powers of ten.
    Log,
    /// One for each unit step, at its middle.
    Names(Vec<String>),
}

impl Ticks {
    /// The ticks for differences between such values.
    pub fn of_differences(self) -> Self {
        if matches!(self, Self::Percent) { Self::Points } else { self }
    }
}

impl Axis {
    pub fn new(label: &str, [low, high]: [f64; 2], ticks: Ticks) -> Self {
        let mut label = shortened(label, LONGEST_LABEL);
        let mut origin = 0.0;
        let mut unit = 1.0;
        let span = high - low;
        if matches!(ticks, Ticks::Numbers) && span.is_normal() {
            let power = rounded(10_f64.powf(span.log10().floor()), 1);
            if low.abs() > FAR_FROM_ZERO * span {
                let step = 10.0 * power;
                origin = rounded((low / step).round() * step, MOST_DIGITS);
                label += &format!(" {} {}", if origin < 0.0 { '+' } else { '−' }, short(origin.abs(), MOST_DIGITS));
            }
            if !PLAIN_SPANS.contains(&span) {
                unit = power;
                label += &format!(", in units of {}", short(unit, 1));
            }
        }
        Self { label, range: [low, high].map(|end| (end - origin) / unit), ticks, origin, unit }
    }

    /// Wide enough for the finite `values`, with a little room.
    pub fn around(label: &str, values: impl IntoIterator<Item = f64>, ticks: Ticks) -> Self {
        let ends = values.into_iter().filter(|value| value.is_finite()).map(|value| [value; 2]);
        let [low, high] =
            ends.reduce(|[low, high], [value, _]| [low.min(value), high.max(value)]).unwrap_or([0.0, 1.0]);
        let size = low.abs().max(high.abs());
        let room = ROOM * (high - low);
        let room = match ticks {
            Ticks::Numbers if room > f64::EPSILON * size => room,
            Ticks::Numbers if size > 0.0 => LEAST_ROOM * size,
            _ => room.max(LEAST_ROOM),
        };
        Self::new(label, [low - room, high + room], ticks)
    }

    pub fn names<T: AsRef<str>>(label: &str, names: impl IntoIterator<Item = T>) -> Self {
        let names: Vec<String> = names.into_iter().map(|name| shortened(name.as_ref(), LONGEST_NAME)).collect();
        Self::new(label, [0.0, names.len().max(1) as f64], Ticks::Names(names))
    }

    /// The least and greatest values that it shows.
    pub(super) fn ends(&self) -> [f64; 2] {
        self.range.map(|end| end * self.unit + self.origin)
    }

    /// Where a value is drawn.
    pub(super) fn place(&self, value: f64) -> f64 {
        (value - self.origin) / self.unit
    }

    /// In pixels; `None` if the ticks are not names.
    pub(super) fn longest_name(&self) -> Option<u32> {
        let Ticks::Names(names) = &self.ticks else { return None };
        Some(LETTER_WIDTH * names.iter().map(|name| name.chars().count()).max().unwrap_or(0) as u32)
    }

    /// In pixels.
    pub(super) fn longest_tick(&self) -> u32 {
        let finest_step = 10_f64.powf(((self.range[1] - self.range[0]) / TICKS as f64).log10().round());
        // An odd multiple of the step has all the digits that any tick can.
        let near = |end: f64| ((end / finest_step / 2.0).trunc() * 2.0 + end.signum()) * finest_step;
        let [low, high] = self.range.map(|end| self.tick(near(end)).len() as u32);
        self.longest_name().unwrap_or(LETTER_WIDTH * low.max(high).clamp(4, 9))
    }

    /// Names are drawn apart from the mesh.
    pub(super) fn numbered_ticks(&self) -> usize {
        if matches!(self.ticks, Ticks::Names(_)) { 0 } else { TICKS }
    }

    pub(super) fn tick(&self, place: f64) -> String {
        let value = if place.abs() < ROUNDING * (self.range[1] - self.range[0]) { 0.0 } else { place };
        match self.ticks {
            Ticks::Numbers => short(value, TICK_DIGITS),
            Ticks::Percent => short(100.0 * value, TICK_DIGITS) + "%",
            Ticks::Points => short(100.0 * value, TICK_DIGITS),
            Ticks::Log => short(10_f64.powf(place), 2),
            Ticks::Names(_) => String::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_any_size_are_drawn_on_an_ordinary_range() {
        for values in [[1e-20, 3e-20], [1e20, 3e20], [1e12, 1e12 + 5.0], [-1e12, 5.0 - 1e12], [1e-20; 2], [0.0; 2]] {
            let axis = Axis::around("error", values, Ticks::Numbers);
            let [low, high] = axis.range;
            assert!(PLAIN_SPANS.contains(&(high - low)) && low.abs() < FAR_FROM_ZERO, "{values:?}");
            assert!(values.into_iter().all(|value| (low..high).contains(&axis.place(value))));
        }
        assert_eq!(Axis::around("error", [1e-20, 3e-20], Ticks::Numbers).label, "error, in units of 1e-20");
        assert_eq!(Axis::around("error", [4.0, 9.0], Ticks::Numbers).label, "error");
    }
}
