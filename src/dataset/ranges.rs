//! Ranges of numbers, by which `data.labels` cuts a target into classes.

use std::ops::{Bound, RangeBounds};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Range {
    low: Bound<f64>,
    high: Bound<f64>,
}

impl Range {
    /// Reads `<5`, `<=5`, `>5`, `>=5`, `2..5` (without 5), `2..=5` (with it), `..5` or `2..`.
    pub fn parse(text: &str) -> Option<Self> {
        let number = |text: &str| text.trim().parse::<f64>().ok().filter(|value| value.is_finite());
        let bound = |text: &str| match text.strip_prefix('=') {
            Some(rest) => number(rest).map(Bound::Included),
            None => number(text).map(Bound::Excluded),
        };
        let text = text.trim().replace('≤', "<=").replace('≥', ">=");
        if let Some(high) = text.strip_prefix('<') {
            return Some(Self { low: Bound::Unbounded, high: bound(high)? });
        }
        if let Some(low) = text.strip_prefix('>') {
            return Some(Self { low: bound(low)?, high: Bound::Unbounded });
        }
        let (low, high) = text.split_once("..").filter(|_| text != "..")?;
        Some(Self {
            low: if low.is_empty() { Bound::Unbounded } else { Bound::Included(number(low)?) },
            high: if high.is_empty() { Bound::Unbounded } else { bound(high)? },
        })
    }

    pub fn contains(self, value: f64) -> bool {
        (self.low, self.high).contains(&value)
    }

    pub fn overlaps(self, other: Self) -> bool {
        let reaches = |low: Bound<f64>, high: Bound<f64>| match (low, high) {
            (Bound::Unbounded, _) | (_, Bound::Unbounded) => true,
            (Bound::Included(low), Bound::Included(high)) => low <= high,
            (Bound::Included(low) | Bound::Excluded(low), Bound::Included(high) | Bound::Excluded(high)) => low < high,
        };
        reaches(self.low, other.high) && reaches(other.low, self.high)
    }
}
