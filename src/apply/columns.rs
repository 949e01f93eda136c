//! The table's own columns, and the features and inputs that a model makes of each.

use std::collections::HashMap;
use std::ops::Range;

use crate::dataset::Schema;

/// A column that a model reads.
pub(super) struct Column<'a> {
    pub name: &'a str,
    /// The column as it is, and then any level effects of it.
    pub features: Vec<PlacedFeature>,
}

pub(super) struct PlacedFeature {
    /// Among the schema's features.
    pub index: usize,
    /// Among the model's inputs.
    pub inputs: Range<usize>,
}

impl<'a> Column<'a> {
    /// In the order of [`Schema::feature_columns`].
    pub fn all(schema: &'a Schema) -> Vec<Self> {
        let names = schema.feature_columns();
        let positions: HashMap<&str, usize> = names.iter().copied().zip(0..).collect();
        let mut columns: Vec<Self> = names.into_iter().map(|name| Self { name, features: Vec::new() }).collect();
        let mut end = 0;
        for (index, feature) in schema.features.iter().enumerate() {
            let inputs = end..end + feature.input_names().len();
            end = inputs.end;
            columns[positions[feature.name.as_str()]].features.push(PlacedFeature { index, inputs });
        }
        columns
    }

    /// The column as it is.
    pub fn own(&self) -> &PlacedFeature {
        &self.features[0]
    }

    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.features.iter().flat_map(|feature| feature.inputs.clone())
    }
}
