//! A model as an ONNX graph, from the table's own units to probabilities or a number.

mod columns;
mod graph;
mod limits;
mod members;
mod schema;
mod text;

use std::collections::BTreeMap;
use std::path::Path;

use prost::Message;

use self::schema::{Element, Graph, ModelFile, OperatorSet, Property, ValueInfo};
use self::text::Spelling;
use crate::dataset::{FeatureKind, Scaling};
use crate::files::PendingFile;
use crate::task::Head;
use crate::{Model, Result};

struct Versions {
    format: i64,
    /// Of each domain of operators.
    operator_sets: &'static [(&'static str, i64)],
}

/// Old enough for every runtime in use.
const FOR_MATRIX: Versions = Versions { format: 7, operator_sets: &[("", 13)] };
/// The first that can split and join text.
const FOR_TEXT: Versions = Versions { format: 9, operator_sets: &[("", 20), (text::LOOKUP_DOMAIN, 2)] };

impl Graph {
    fn add_head(&mut self, outputs: &str, head: Head, width: usize) {
        let (name, element) = match head {
            Head::Softmax => {
                self.apply("Softmax", &[outputs], Some(("axis", 1)));
                ("probabilities", Element::Float)
            }
            // In f64, since a target may be far from zero or beyond the range of f32.
            Head::Identity { shift, scale } => {
                let wide = self.cast(outputs, Element::Double);
                let scale = self.numbers("target_scale", Element::Double, &[scale]);
                let shift = self.numbers("target_shift", Element::Double, &[shift]);
                let scaled = self.apply("Mul", &[&wide, scale], None);
                self.apply("Add", &[&scaled, shift], None);
                ("prediction", Element::Double)
            }
        };
        self.last_node().outputs = vec![name.into()];
        self.outputs.push(ValueInfo::rows_of(name, element, Some(width)));
    }
}

impl Model {
    /// Writes the model as ONNX that takes one matrix of its [inputs](Self::inputs). `docs/applying.md` describes it.
    pub fn export_onnx(&self, path: impl AsRef<Path>) -> Result<()> {
        let element = if self.fits_f32 { Element::Float } else { Element::Double };
        let mut graph = Graph::default();
        graph.inputs.push(ValueInfo::rows_of("input", element, Some(self.pipeline.width())));
        self.add_pipeline(&mut graph, "input", element);
        let mut properties = vec![("inputs", serde_json::json!(self.inputs()).to_string())];
        let level_effects: BTreeMap<String, BTreeMap<String, f64>> = self.schema.level_effects().into_iter().collect();
        if !level_effects.is_empty() {
            properties.push(("level_effects", serde_json::json!(level_effects).to_string()));
        }
        self.write_onnx(path.as_ref(), graph, &FOR_MATRIX, properties)
    }

    /// Writes the model as ONNX that takes the table's own [columns](Self::features), each as an input of its name.
    pub fn export_onnx_columns(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut graph = Graph::default();
        let inputs = graph.add_columns(self);
        self.add_pipeline(&mut graph, &inputs, Element::Double);
        graph.name_inputs(&self.features());
        let has_text = graph.inputs.iter().any(ValueInfo::is_text);
        self.write_onnx(path.as_ref(), graph, if has_text { &FOR_TEXT } else { &FOR_MATRIX }, Vec::new())
    }

    fn add_pipeline(&self, graph: &mut Graph, inputs: &str, element: Element) {
        let filled = self.add_filling(graph, inputs, element);
        let scaled = self.add_scaling(graph, filled, element);
        let outputs = graph.add_body(&self.pipeline.body, &scaled);
        graph.add_head(&outputs, self.pipeline.head, self.pipeline.body.outputs());
    }

    fn write_onnx(
        &self,
        path: &Path,
        graph: Graph,
        versions: &Versions,
        mut properties: Vec<(&str, String)>,
    ) -> Result<()> {
        self.piecewise_linear("exported")?;
        let file = PendingFile::create_apart_from(path, self.loaded_from.as_deref().as_slice())?;
        properties.insert(0, ("classes", serde_json::json!(self.classes()).to_string()));
        properties.extend(
            self.threshold()
                .into_iter()
                .flat_map(|(class, threshold)| [("positive", class.into()), ("threshold", threshold.to_string())]),
        );
        let operator_set = |&(domain, version): &(&str, i64)| OperatorSet { domain: domain.into(), version };
        let model = ModelFile {
            ir_version: versions.format,
            producer: "trainer".into(),
            producer_version: crate::VERSION.into(),
            graph: Some(Graph { name: "trainer".into(), ..graph }),
            operator_sets: versions.operator_sets.iter().map(operator_set).collect(),
            properties: properties.into_iter().map(|(key, value)| Property { key: key.into(), value }).collect(),
        };
        file.finish_with(&model.encode_to_vec())
    }

    /// For each input, the numbers that mean "missing" there: its column's own, and those in `data.missing`.
    fn missing_codes(&self) -> Vec<Vec<f64>> {
        let notation = Spelling::of(self).notation;
        let mut codes = Vec::new();
        for feature in &self.schema.features {
            let end = codes.len() + feature.input_names().len();
            match &feature.kind {
                FeatureKind::Number { missing_codes, .. } => {
                    codes.push([missing_codes.as_slice(), notation.sentinels()].concat())
                }
                FeatureKind::Boolean { .. } => codes.push(notation.sentinels().to_vec()),
                _ => {}
            }
            codes.resize(end, Vec::new());
        }
        codes
    }

    /// Fills missing numbers, and turns their indicators on.
    fn add_filling(&self, graph: &mut Graph, inputs: &str, element: Element) -> String {
        // NaN is the one value that differs from itself, and `Equal` takes f64 in more runtimes than `IsNaN` does.
        let mut present = graph.apply("Equal", &[inputs, inputs], None);
        let codes = self.missing_codes();
        for rank in 0..codes.iter().map(Vec::len).max().unwrap_or(0) {
            let ranked: Vec<f64> = codes.iter().map(|codes| codes.get(rank).copied().unwrap_or(f64::NAN)).collect();
            let name = format!("missing_codes.{rank}");
            graph.numbers(&name, element, &ranked);
            let is_code = graph.apply("Equal", &[inputs, &name], None);
            let is_no_code = graph.apply("Not", &[&is_code], None);
            present = graph.apply("And", &[&present, &is_no_code], None);
        }
        let fill = graph.numbers("fill", element, &self.pipeline.encoder.fill);
        let mut values = graph.apply("Where", &[&present, inputs, fill], None);

        // A missing-value indicator follows its number, and turns on wherever that is NaN.
        let mut watched = Vec::<i64>::new();
        let mut is_indicator = Vec::<u8>::new();
        for feature in &self.schema.features {
            let first = watched.len() as i64;
            let is_number = !matches!(feature.kind, FeatureKind::Category { .. });
            for input in 0..feature.input_names().len() {
                watched.push(first);
                is_indicator.push(u8::from(is_number && input == 1));
            }
        }
        if is_indicator.contains(&1) {
            let watched = graph.constant("watched", Element::Int64, &[watched.len()], bytemuck::cast_slice(&watched));
            let is_indicator = graph.constant("is_indicator", Element::Bool, &[is_indicator.len()], &is_indicator);
            let missing = graph.apply("Not", &[&present], None);
            let missing = graph.apply("Gather", &[&missing, watched], Some(("axis", 1)));
            let on = graph.apply("And", &[&missing, is_indicator], None);
            let one = graph.numbers("one", element, &[1.0]);
            values = graph.apply("Where", &[&on, one, &values], None);
        }
        values
    }

    /// From filled inputs to scaled f32 values.
    fn add_scaling(&self, graph: &mut Graph, mut values: String, element: Element) -> String {
        let Scaling { shift, scale, .. } = &self.pipeline.encoder;
        let is_narrow = element == Element::Float;
        // The shift comes in two parts, since f32 can hold a column of years exactly but not their mean.
        let (coarse, fine): (Vec<f64>, Vec<f64>) = shift
            .iter()
            .map(|&shift| if is_narrow { f64::from(shift as f32) } else { shift })
            .zip(shift)
            .map(|(coarse, shift)| (coarse, shift - coarse))
            .unzip();
        for (operator, name, operand) in
            [("Sub", "shift", &coarse), ("Sub", "shift_remainder", &fine), ("Mul", "scale", scale)]
        {
            let operand = graph.numbers(name, element, operand);
            values = graph.apply(operator, &[&values, operand], None);
        }
        if is_narrow { values } else { graph.cast(&values, Element::Float) }
    }
}
