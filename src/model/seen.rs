//! Which rows a network was trained on, so that training which starts from it never scores them.
//!
//! Each row leaves a hash so short that one other row in 256 matches by chance. That costs a later experiment almost
//! nothing, and means that the rows cannot be found by trying all that are possible.

use super::sealed::{Bundle, Sealed};
use crate::Result;
use crate::random::Key;

const SLOTS_PER_ROW: u64 = 256;

/// One sketch for each table that the network has been trained on.
#[derive(Clone, Debug, Default)]
pub(crate) struct SeenRows(Vec<Sketch>);

#[derive(Clone, Debug, PartialEq)]
struct Sketch {
    slots: u32,
    /// In rising order.
    taken: Vec<u32>,
}

impl Sketch {
    fn slot(&self, row_hash: u64) -> u32 {
        Key::new(row_hash).bits() % self.slots
    }
}

impl SeenRows {
    /// With the rows of one more table.
    pub fn and(mut self, row_hashes: &[u64]) -> Self {
        let slots = (SLOTS_PER_ROW * row_hashes.len() as u64).clamp(1, u32::MAX.into()) as u32;
        let mut sketch = Sketch { slots, taken: Vec::new() };
        sketch.taken = row_hashes.iter().map(|&hash| sketch.slot(hash)).collect();
        sketch.taken.sort_unstable_by_key(|&slot| slot);
        sketch.taken.dedup();
        if !self.0.contains(&sketch) {
            self.0.push(sketch);
        }
        self
    }

    /// Never false for a row that was seen.
    pub fn may_hold(&self, row_hash: u64) -> bool {
        self.0.iter().any(|sketch| sketch.taken.binary_search(&sketch.slot(row_hash)).is_ok())
    }

    /// The chance that a new row matches.
    pub fn false_match_rate(&self) -> f64 {
        self.0.iter().map(|sketch| sketch.taken.len() as f64 / f64::from(sketch.slots)).sum()
    }

    /// Gives each sketch's number of slots, which [`Self::restore`] needs.
    pub(super) fn store(&self, tensors: &mut Bundle) -> Vec<u32> {
        for (index, sketch) in self.0.iter().enumerate() {
            tensors.add_list(&format!("seen.{index}"), &sketch.taken);
        }
        self.0.iter().map(|sketch| sketch.slots).collect()
    }

    pub(super) fn restore(file: &Sealed, slots: Vec<u32>) -> Result<Self> {
        let sketch = |(index, slots): (usize, u32)| {
            Ok(Sketch { slots: slots.max(1), taken: file.list(&format!("seen.{index}"))? })
        };
        slots.into_iter().enumerate().map(sketch).collect::<Result<_>>().map(Self)
    }
}
