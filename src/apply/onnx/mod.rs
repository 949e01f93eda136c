//! A model as an ONNX graph, from the table's own units to probabilities or a number.

mod members;
mod schema;

use std::collections::BTreeMap;
use std::path::Path;

use prost::Message;

use self::schema::{Attribute, Element, Graph, ModelFile, Node, OperatorSet, Property, ValueInfo};
use crate::dataset::{FeatureKind, Scaling};
use crate::files::PendingFile;
use crate::task::Head;
use crate::{Model, Result};

/// Old enough for every runtime in use.
const OPSET: i64 = 13;
const IR_VERSION: i64 = 7;

impl Graph {
    /// Adds a node, and gives the name of its output.
    fn apply(&mut self, operator: &str, inputs: &[&str], attribute: Option<(&str, i64)>) -> String {
        let output = format!("{}_{}", operator.to_lowercase(), self.nodes.len());
        let attributes = attribute.into_iter().map(|(name, value)| Attribute::integer(name, value)).collect();
        self.nodes.push(Node {
            inputs: inputs.iter().map(ToString::to_string).collect(),
            outputs: vec![output.clone()],
            operator: operator.into(),
            attributes,
        });
        output
    }

    fn add_head(&mut self, outputs: &str, head: Head, width: usize) {
        let (name, element) = match head {
            Head::Softmax => {
                self.apply("Softmax", &[outputs], Some(("axis", 1)));
                ("probabilities", Element::Float)
            }
            // In f64, since a target may be far from zero or beyond the range of f32.
            Head::Identity { shift, scale } => {
                let wide = self.apply("Cast", &[outputs], Some(("to", Element::Double as i64)));
                let scale = self.numbers("target_scale", Element::Double, &[scale]);
                let shift = self.numbers("target_shift", Element::Double, &[shift]);
                let scaled = self.apply("Mul", &[&wide, scale], None);
                self.apply("Add", &[&scaled, shift], None);
                ("prediction", Element::Double)
            }
        };
        self.nodes.last_mut().into_iter().for_each(|last| last.outputs = vec![name.into()]);
        self.outputs.push(ValueInfo::rows_of(name, element, width));
    }

    fn constant<'n>(&mut self, name: &'n str, element: Element, dims: &[usize], bytes: &[u8]) -> &'n str {
        self.constants.push(schema::Tensor {
            dims: dims.iter().map(|&size| size as i64).collect(),
            element: element as i32,
            name: name.into(),
            bytes: bytes.into(),
        });
        name
    }

    fn numbers<'n>(&mut self, name: &'n str, element: Element, values: &[f64]) -> &'n str {
        let narrow: Vec<f32> = values.iter().map(|&value| value as f32).collect();
        self.constant(
            name,
            element,
            &[values.len()],
            if element == Element::Float { bytemuck::cast_slice(&narrow) } else { bytemuck::cast_slice(values) },
        )
    }
}

impl Model {
    /// Writes the model as ONNX. `docs/formats.md` describes the graph's input and output.
    pub fn export_onnx(&self, path: impl AsRef<Path>) -> Result<()> {
        self.piecewise_linear("exported")?;
        let file = PendingFile::create_apart_from(path.as_ref(), self.loaded_from.as_deref().as_slice())?;
        let element = if self.fits_f32 { Element::Float } else { Element::Double };
        let mut graph = Graph { name: "trainer".into(), ..Graph::default() };
        let scaled = self.add_scaling(&mut graph, element);
        let outputs = graph.add_body(&self.pipeline.body, &scaled);
        graph.inputs.push(ValueInfo::rows_of("input", element, self.pipeline.width()));
        graph.add_head(&outputs, self.pipeline.head, self.pipeline.body.outputs());

        let mut properties = vec![
            ("classes", serde_json::json!(self.classes()).to_string()),
            ("inputs", serde_json::json!(self.inputs()).to_string()),
        ];
        properties.extend(
            self.threshold()
                .into_iter()
                .flat_map(|(class, threshold)| [("positive", class.into()), ("threshold", threshold.to_string())]),
        );
        let level_effects: BTreeMap<String, BTreeMap<String, f64>> = self.schema.level_effects().into_iter().collect();
        if !level_effects.is_empty() {
            properties.push(("level_effects", serde_json::json!(level_effects).to_string()));
        }
        let model = ModelFile {
            ir_version: IR_VERSION,
            producer: "trainer".into(),
            producer_version: crate::VERSION.into(),
            graph: Some(graph),
            operator_sets: vec![OperatorSet { version: OPSET }],
            properties: properties.into_iter().map(|(key, value)| Property { key: key.into(), value }).collect(),
        };
        file.finish_with(&model.encode_to_vec())
    }

    /// From `input` to scaled f32 values.
    fn add_scaling(&self, graph: &mut Graph, element: Element) -> String {
        let Scaling { fill, shift, scale } = &self.pipeline.encoder;
        // NaN is the one value that differs from itself, and `Equal` takes f64 in more runtimes than `IsNaN` does.
        let present = graph.apply("Equal", &["input", "input"], None);
        let fill = graph.numbers("fill", element, fill);
        let mut values = graph.apply("Where", &[&present, "input", fill], None);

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

        // The shift comes in two parts, since f32 can hold a column of years exactly but not their mean.
        let (coarse, fine): (Vec<f64>, Vec<f64>) = shift
            .iter()
            .map(|&shift| if self.fits_f32 { f64::from(shift as f32) } else { shift })
            .zip(shift)
            .map(|(coarse, shift)| (coarse, shift - coarse))
            .unzip();
        for (operator, name, operand) in
            [("Sub", "shift", &coarse), ("Sub", "shift_remainder", &fine), ("Mul", "scale", scale)]
        {
            let operand = graph.numbers(name, element, operand);
            values = graph.apply(operator, &[&values, operand], None);
        }
        if self.fits_f32 { values } else { graph.apply("Cast", &[&values], Some(("to", Element::Float as i64))) }
    }
}
