//! From the table's own columns to the model's inputs, inside the graph.

use std::collections::BTreeMap;

use super::limits::Limited;
use super::schema::{Attribute, Element, Graph, ValueInfo};
use super::text::{Spelling, any_of};
use crate::Model;
use crate::apply::columns::Column;
use crate::dataset::FeatureKind;

/// One column, as the graph has read it. Each name is that of a value with one column, unless it says otherwise.
enum Read<'a> {
    Numbers(String),
    Limited(Limited),
    /// Each cell's place among `levels`, or their number if it has none.
    Levels {
        positions: String,
        levels: Vec<&'a str>,
    },
    /// `positions` is `[rows, ticks]`: the same for each option that a cell lists.
    Ticks {
        positions: String,
        options: Vec<&'a str>,
        is_missing: String,
    },
}

impl Graph {
    /// Adds an input for each column, and gives `[rows, inputs]` in f64 with NaN for a missing number.
    pub fn add_columns(&mut self, model: &Model) -> String {
        let features = &model.schema.features;
        let spelling = Spelling::of(model);
        let mut blocks = vec![String::new(); features.len()];
        for column in Column::all(&model.schema) {
            let kinds: Vec<&FeatureKind> = column.features.iter().map(|placed| &features[placed.index].kind).collect();
            let read = self.read(&kinds, &spelling);
            for (placed, kind) in column.features.iter().zip(kinds) {
                blocks[placed.index] = self.encode(kind, &read, placed.inputs.len());
            }
        }
        self.apply("Concat", &blocks.iter().map(String::as_str).collect::<Vec<_>>(), Some(("axis", 1)))
    }

    fn add_input(&mut self, element: Element) -> String {
        let name = format!("column_{}", self.inputs.len());
        self.inputs.push(ValueInfo::rows_of(&name, element, None));
        name
    }

    /// `kinds` are those of one column's features.
    fn read<'a>(&mut self, kinds: &[&'a FeatureKind], spelling: &Spelling) -> Read<'a> {
        let is_text = !matches!(kinds, [FeatureKind::Number { .. } | FeatureKind::Boolean { .. }]);
        let cells = self.add_input(if is_text { Element::String } else { Element::Double });
        match kinds[0] {
            FeatureKind::Category { levels, pooled } => {
                let levels: Vec<&str> = levels.iter().chain(pooled).map(String::as_str).collect();
                let positions = self.find_levels(&cells, &levels, spelling);
                Read::Levels { positions: self.upright(&positions), levels }
            }
            FeatureKind::Ticked { separator, .. } => {
                let option = |kind: &&'a FeatureKind| match kind {
                    FeatureKind::Ticked { option, .. } if !option.is_empty() => Some(option.as_str()),
                    _ => None,
                };
                let options: Vec<&str> = kinds.iter().filter_map(option).collect();
                // A word such as `None` means missing among numbers, but here it is an answer.
                let is_mark =
                    |mark: &&String| spelling.notation.is_missing(mark) || !mark.starts_with(char::is_alphabetic);
                let is_missing = self.matches(&cells, &any_of(spelling.marks.iter().filter(is_mark)));
                let positions = self.find_ticks(&cells, *separator, &options, spelling);
                Read::Ticks { positions, options, is_missing: self.upright(&is_missing) }
            }
            &FeatureKind::Number { undetected, .. } if is_text => {
                Read::Limited(self.read_limits(&cells, undetected, spelling))
            }
            FeatureKind::Limit { .. } => Read::Limited(self.read_limits(&cells, None, spelling)),
            FeatureKind::Number { .. } | FeatureKind::Boolean { .. } | FeatureKind::LevelEffect { .. } => {
                Read::Numbers(self.upright(&cells))
            }
        }
    }

    /// One feature's inputs, `[rows, width]`.
    fn encode(&mut self, kind: &FeatureKind, read: &Read, width: usize) -> String {
        let is_on = match (read, kind) {
            (Read::Limited(limited), FeatureKind::Limit { side }) => limited.is_on(*side).into(),
            (Read::Numbers(values) | Read::Limited(Limited { values, .. }), _) => return self.number(values, width),
            (Read::Levels { positions, levels }, FeatureKind::LevelEffect { effects, .. }) => {
                return self.level_effect(positions, levels, effects);
            }
            (Read::Levels { positions, levels }, _) => {
                // Pooled levels share the last input, and an unseen one has none.
                let input_of = (0..levels.len()).map(|level| level.min(width - 1) as i64).chain([-1]);
                let input_of = self.integers(&input_of.collect::<Vec<_>>());
                let input = self.apply("Gather", &[&input_of, positions], None);
                let inputs = self.integers(&(0..width as i64).collect::<Vec<_>>());
                self.apply("Equal", &[&input, &inputs], None)
            }
            (Read::Ticks { positions, options, .. }, FeatureKind::Ticked { option, .. }) if !option.is_empty() => {
                return self.ticked(positions, options.iter().take_while(|&other| other != option).count());
            }
            (Read::Ticks { is_missing, .. }, _) => is_missing.clone(),
        };
        self.cast(&is_on, Element::Double)
    }

    /// An indicator after it starts as 0 or NaN, and filling sets it.
    fn number(&mut self, values: &str, width: usize) -> String {
        if width == 1 {
            return values.into();
        }
        let indicator = self.apply("Sub", &[values, values], None);
        self.apply("Concat", &[values, &indicator], Some(("axis", 1)))
    }

    fn level_effect(&mut self, positions: &str, levels: &[&str], effects: &BTreeMap<String, f64>) -> String {
        let effect = |level: &&str| effects.get(*level).copied().unwrap_or(0.0);
        let effects: Vec<f64> = levels.iter().map(effect).chain([0.0]).collect();
        let effects = self.literal(Element::Double, &[effects.len()], bytemuck::cast_slice(&effects));
        self.apply("Gather", &[&effects, positions], None)
    }

    /// `[rows, ticks]`, as wide as the longest list in the batch.
    fn find_ticks(&mut self, cells: &str, separator: char, options: &[&str], spelling: &Spelling) -> String {
        // With one more separator, even a batch of empty cells has a column.
        let end = self.text(&separator.to_string());
        let cells = self.apply("StringConcat", &[cells, &end], None);
        let ticks = self.split(&cells, vec![Attribute::text("delimiter", &separator.to_string())]);
        let shape = self.apply("Shape", &[&ticks], None);
        let flat = self.integers(&[-1]);
        let ticks = self.apply("Reshape", &[&ticks, &flat], None);
        let positions = self.find_levels(&ticks, options, spelling);
        self.apply("Reshape", &[&positions, &shape], None)
    }

    fn ticked(&mut self, positions: &str, option: usize) -> String {
        let option = self.integers(&[option as i64]);
        let is_option = self.apply("Equal", &[positions, &option], None);
        let is_option = self.cast(&is_option, Element::Double);
        let across = self.integers(&[1]);
        self.apply("ReduceMax", &[&is_option, &across], None)
    }
}
