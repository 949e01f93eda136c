//! Encoding a later table by the decisions that were made for the training table.

use std::collections::BTreeMap;

use super::level_effects::look_up;
use super::levels::find_levels;
use super::measurements::{Measurements, Spelled, marker};
use super::{Binding, Encoded, Feature, FeatureKind, Inputs, Schema, missing_codes, options};
use crate::table::{Cells, Heading, Side, Table};
use crate::{Note, Result};

/// Cells by column.
#[derive(Default)]
struct Counts(BTreeMap<String, usize>);

impl Counts {
    fn add(&mut self, column: &str, cells: usize) {
        if cells > 0 {
            *self.0.entry(column.into()).or_default() += cells;
        }
    }

    fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(column, cells)| self.add(&column, cells));
    }

    fn note(&self, make: fn(usize, Vec<String>) -> Note) -> Option<Note> {
        (!self.0.is_empty()).then(|| make(self.0.values().sum(), self.0.keys().cloned().collect()))
    }
}

/// Cells unlike any in training.
#[derive(Default)]
pub(crate) struct Surprises {
    unseen_levels: Counts,
    unexpectedly_missing: Counts,
    unmarked_limits: Counts,
}

impl Surprises {
    pub fn add(&mut self, other: Self) {
        self.unseen_levels.merge(other.unseen_levels);
        self.unexpectedly_missing.merge(other.unexpectedly_missing);
        self.unmarked_limits.merge(other.unmarked_limits);
    }

    pub fn notes(&self) -> Vec<Note> {
        let notes = [
            self.unseen_levels.note(|cells, columns| Note::UnseenLevels { cells, columns }),
            self.unexpectedly_missing.note(|cells, columns| Note::UnexpectedlyMissing { cells, columns }),
            self.unmarked_limits.note(|cells, columns| Note::AtLimits { cells, columns }),
        ];
        notes.into_iter().flatten().collect()
    }
}

struct Encoder<'a> {
    heading: &'a Heading,
    lines: &'a [u32],
    match_case: bool,
    columns: Vec<Encoded>,
    surprises: Surprises,
}

impl Schema {
    /// Encodes rows as in training. No row affects another.
    pub fn encode(&self, table: &Table, binding: &Binding, heading: &Heading) -> Result<(Inputs, Surprises)> {
        let mut encoder = Encoder {
            heading,
            lines: &table.lines,
            match_case: self.labels.match_case,
            columns: Vec::new(),
            surprises: Surprises::default(),
        };
        let are_read_together = |feature: &Feature, next: &Feature| {
            use FeatureKind::{Limit, Number, Ticked};
            let kinds = (&feature.kind, &next.kind);
            feature.name == next.name
                && matches!(kinds, (Number { .. } | Limit { .. }, Limit { .. }) | (Ticked { .. }, Ticked { .. }))
        };
        for features in self.features.chunk_by(are_read_together) {
            encoder.add(features, &table.columns[binding.features[encoder.columns.len()]])?;
        }
        let level_effects = self.features.iter().filter(|feature| feature.is_level_effect()).count();
        Ok((Inputs { columns: encoder.columns, level_effects }, encoder.surprises))
    }
}

impl Encoder<'_> {
    /// Adds a column of inputs for each of `features`, which are read together from `cells`.
    fn add(&mut self, features: &[Feature], cells: &Cells) -> Result<()> {
        let Self { heading, lines, match_case, .. } = *self;
        let Feature { name, kind } = &features[0];
        let notation = &heading.notation;
        let measure = |undetected: Option<f64>| match cells {
            Cells::Numbers(values) => Ok(Measurements::from(values.clone())),
            Cells::Text(text) => Spelled { text, name, heading, lines }.numbers(undetected),
        };
        match kind {
            FeatureKind::Number { indicator, missing_codes, undetected } => {
                let Measurements { mut values, sides, .. } = measure(*undetected)?;
                missing_codes::blank(&mut values, missing_codes);
                self.add_numbers(name, values, *indicator);
                self.add_markers(name, features, &sides);
            }
            FeatureKind::Limit { .. } => self.add_markers(name, features, &measure(None)?.sides),
            FeatureKind::Boolean { indicator } => {
                let values = Spelled { text: &cells.to_text(), name, heading, lines }.booleans()?;
                self.add_numbers(name, values, *indicator);
            }
            FeatureKind::Ticked { separator, .. } => {
                let names: Vec<&String> = features.iter().filter_map(Feature::option).collect();
                let ticked = options::encode(&cells.to_text(), *separator, &names, notation, match_case);
                self.surprises.unseen_levels.add(name, ticked.unseen);
                self.columns.extend(ticked.columns);
            }
            FeatureKind::Category { levels, pooled } => {
                let mut codes = find_levels(&cells.to_text(), levels.iter().chain(pooled), notation, match_case);
                for code in codes.iter_mut().filter(|code| **code != u32::MAX) {
                    *code = (*code).min(levels.len() as u32);
                }
                self.surprises.unseen_levels.add(name, codes.iter().filter(|&&code| code == u32::MAX).count());
                self.columns.push(Encoded::Levels { codes, count: levels.len() + usize::from(!pooled.is_empty()) });
            }
            // Its category has counted the unseen levels.
            FeatureKind::LevelEffect { effects, .. } => {
                let codes = find_levels(&cells.to_text(), effects.keys(), notation, match_case);
                let by_level: Vec<f64> = effects.values().copied().collect();
                self.columns.push(Encoded::Numbers { values: look_up(&by_level, &codes), indicator: false });
            }
        }
        Ok(())
    }

    fn add_numbers(&mut self, name: &str, values: Vec<f64>, indicator: bool) {
        if !indicator {
            self.surprises.unexpectedly_missing.add(name, values.iter().filter(|value| value.is_nan()).count());
        }
        self.columns.push(Encoded::Numbers { values, indicator });
    }

    fn add_markers(&mut self, name: &str, features: &[Feature], sides: &[Option<Side>]) {
        let mut marked = Vec::new();
        for feature in features {
            if let FeatureKind::Limit { side } = feature.kind {
                self.columns.push(marker(sides, side, self.lines.len()));
                marked.push(side);
            }
        }
        self.surprises.unmarked_limits.add(name, sides.iter().flatten().filter(|side| !marked.contains(side)).count());
    }
}
