//! How far each number reached in training, by which a model knows a later cell to be out of range.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::dataset::{Dataset, Encoded};

/// The values that one number had in training.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub least: f64,
    pub most: f64,
    /// Whether it had no value between them, like a category of two levels.
    pub is_two_valued: bool,
}

impl Extent {
    /// One for each feature that is a number. `earlier` are those of the model that training started from, if any.
    pub fn of_features(dataset: &Dataset, earlier: &[Option<Self>]) -> Vec<Option<Self>> {
        let features = dataset.schema.features.par_iter().zip(&dataset.inputs.columns).enumerate();
        let extents = features.map(|(index, (feature, column))| {
            let Encoded::Numbers { values, .. } = column else { return None };
            let own = Self::of(&values[..dataset.own_rows]).filter(|_| !feature.is_level_effect());
            own.into_iter().chain(earlier.get(index).copied().flatten()).reduce(Self::union)
        });
        extents.collect()
    }

    /// `None` if all are missing.
    fn of(values: &[f64]) -> Option<Self> {
        let least = values.iter().copied().fold(f64::INFINITY, f64::min);
        let most = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let is_two_valued = !values.iter().any(|&value| least < value && value < most);
        (least <= most).then_some(Self { least, most, is_two_valued })
    }

    fn union(self, other: Self) -> Self {
        let least = self.least.min(other.least);
        let most = self.most.max(other.most);
        Self { least, most, is_two_valued: self.is_two_valued && self == other }
    }
}
