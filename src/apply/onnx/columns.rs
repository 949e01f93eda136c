//! From the table's own columns to the model's inputs, inside the graph.

use super::schema::{Element, Graph, ValueInfo};
use super::text::Spelling;
use crate::Model;
use crate::apply::columns::Column;
use crate::dataset::{Feature, FeatureKind};

/// One column, as the graph has read it.
enum Read<'a> {
    /// `[rows, 1]`.
    Numbers(String),
    /// `positions` is `[rows, 1]`: each cell's place among `levels`, or their number if it has none.
    Levels { positions: String, levels: Vec<&'a str> },
}

impl Graph {
    /// Adds an input for each column, and gives `[rows, inputs]` in f64 with NaN for a missing number.
    pub fn add_columns(&mut self, model: &Model) -> String {
        let features = &model.schema.features;
        let spelling = Spelling::of(model);
        let mut blocks = vec![Vec::new(); features.len()];
        for column in Column::all(&model.schema) {
            let read = self.read(&features[column.own().index], &spelling);
            for placed in &column.features {
                blocks[placed.index] = self.encode(&features[placed.index].kind, &read, placed.inputs.len());
            }
        }
        let blocks: Vec<&str> = blocks.iter().flatten().map(String::as_str).collect();
        self.apply("Concat", &blocks, Some(("axis", 1)))
    }

    fn add_input(&mut self, element: Element) -> String {
        let name = format!("column_{}", self.inputs.len());
        self.inputs.push(ValueInfo::rows_of(&name, element, None));
        name
    }

    /// `own` is the column's first feature.
    fn read<'a>(&mut self, own: &'a Feature, spelling: &Spelling) -> Read<'a> {
        let FeatureKind::Category { levels, pooled } = &own.kind else {
            let cells = self.add_input(Element::Double);
            return Read::Numbers(self.upright(&cells));
        };
        let levels: Vec<&str> = levels.iter().chain(pooled).map(String::as_str).collect();
        let cells = self.add_input(Element::String);
        let positions = self.find_levels(&cells, &levels, spelling);
        Read::Levels { positions: self.upright(&positions), levels }
    }

    /// Blocks that are `width` wide together.
    fn encode(&mut self, kind: &FeatureKind, read: &Read, width: usize) -> Vec<String> {
        match (kind, read) {
            (_, Read::Numbers(values)) => {
                // An indicator starts as 0 or NaN, and filling sets it.
                let indicator = (width > 1).then(|| self.apply("Sub", &[values, values], None));
                [values.clone()].into_iter().chain(indicator).collect()
            }
            (FeatureKind::LevelEffect { effects, .. }, Read::Levels { positions, levels }) => {
                let effect = |level: &&str| effects.get(*level).copied().unwrap_or(0.0);
                let effects: Vec<f64> = levels.iter().map(effect).chain([0.0]).collect();
                let effects = self.literal(Element::Double, &[effects.len()], bytemuck::cast_slice(&effects));
                vec![self.apply("Gather", &[&effects, positions], None)]
            }
            (_, Read::Levels { positions, levels }) => {
                // Pooled levels share the last input, and an unseen one has none.
                let input_of = (0..levels.len()).map(|level| level.min(width - 1) as i64).chain([-1]);
                let input_of = self.integers(&input_of.collect::<Vec<_>>());
                let input = self.apply("Gather", &[&input_of, positions], None);
                let inputs = self.integers(&(0..width as i64).collect::<Vec<_>>());
                let is_on = self.apply("Equal", &[&input, &inputs], None);
                vec![self.cast(&is_on, Element::Double)]
            }
        }
    }
}
