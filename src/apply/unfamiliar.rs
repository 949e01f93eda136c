//! Counting the cells of a later table that are unlike any in training.

use std::collections::BTreeMap;

use crate::dataset::{Binding, Encoded, Inputs, Surprises};
use crate::model::Extent;
use crate::note::OutsideRange;
use crate::table::{Heading, Table};
use crate::{Model, Note, Result};

/// Any new sample has a few cells just outside. A column is named only for one that is past an end of the range by this
/// share of the way from the median to that end.
const SHARE_OF_TAIL: f64 = 0.5;
/// Where an end is the median, this share of the range still allows for rounding.
const SHARE_OF_RANGE: f64 = 0.01;

#[derive(Default)]
pub(super) struct Unfamiliar {
    surprises: Surprises,
    /// Cells outside the training range, by feature.
    outside: BTreeMap<usize, Tally>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    cells: usize,
    farthest: f64,
    /// How far that cell is past the range, in margins.
    excess: f64,
}

impl Tally {
    fn and(self, other: Self) -> Self {
        Self { cells: self.cells + other.cells, ..if other.excess > self.excess { other } else { self } }
    }

    fn of(values: &[f64], Extent { least, most, .. }: Extent, median: f64) -> Option<Self> {
        let of_cell = |&value: &f64| {
            let end = if value < least { least } else { most };
            let margin = (SHARE_OF_TAIL * (end - median).abs()).max(SHARE_OF_RANGE * (most - least));
            Self { cells: 1, farthest: value, excess: (value - end).abs() / margin }
        };
        let outside = || values.iter().filter(|&&value| value < least || value > most);
        // Counting is vectorised, and usually settles it.
        if outside().count() == 0 { None } else { outside().map(of_cell).reduce(Self::and) }
    }
}

impl Unfamiliar {
    /// Encodes rows for a model, and counts what is new to it.
    pub fn encode(model: &Model, table: &Table, binding: &Binding, heading: &Heading) -> Result<(Inputs, Self)> {
        let (inputs, surprises) = model.schema.encode(table, binding, heading)?;
        let encoder = &model.pipeline.encoder;
        let features = inputs.spans().zip(&model.extents).enumerate();
        let tallies = features.filter_map(|(feature, ((column, span), &extent))| {
            let Encoded::Numbers { values, .. } = column else { return None };
            // The model ignores a column that was constant.
            let extent = extent.filter(|_| encoder.scale[span.start] != 0.0)?;
            Some((feature, Tally::of(values, extent, encoder.fill[span.start])?))
        });
        let outside = tallies.collect();
        Ok((inputs, Self { surprises, outside }))
    }

    pub fn add(&mut self, other: Self) {
        self.surprises.add(other.surprises);
        for (feature, more) in other.outside {
            let tally = self.outside.entry(feature).or_default();
            *tally = tally.and(more);
        }
    }

    pub fn notes(&self, model: &Model) -> Vec<Note> {
        let describe = |(&feature, &Tally { cells, farthest, excess }): (&usize, &Tally)| {
            let Extent { least, most, .. } = model.extents[feature].filter(|_| excess > 1.0)?;
            let column = model.schema.features[feature].name.clone();
            Some(OutsideRange { column, cells, range: [least, most], farthest })
        };
        let mut columns: Vec<OutsideRange> = self.outside.iter().filter_map(describe).collect();
        columns.sort_by_key(|column| std::cmp::Reverse(column.cells));
        let mut notes = self.surprises.notes();
        notes.extend((!columns.is_empty()).then_some(Note::OutsideRanges { columns }));
        notes
    }
}
