//! Adding nodes and constants to a graph. Each call gives the name of the value that it makes.

use std::collections::{HashMap, HashSet};

use super::schema::{Attribute, Element, Graph, Node, Tensor};

impl Graph {
    pub fn node(&mut self, operator: &str, inputs: &[&str], attributes: Vec<Attribute>) -> String {
        let output = format!("{}_{}", operator.to_lowercase(), self.nodes.len());
        self.nodes.push(Node {
            inputs: inputs.iter().map(ToString::to_string).collect(),
            outputs: vec![output.clone()],
            operator: operator.into(),
            attributes,
            domain: String::new(),
        });
        output
    }

    /// A node with at most one attribute, which is a whole number.
    pub fn apply(&mut self, operator: &str, inputs: &[&str], attribute: Option<(&str, i64)>) -> String {
        self.node(
            operator,
            inputs,
            attribute.into_iter().map(|(name, value)| Attribute::integer(name, value)).collect(),
        )
    }

    pub fn last_node(&mut self) -> &mut Node {
        self.nodes.last_mut().expect("a node has just been added")
    }

    pub fn cast(&mut self, values: &str, element: Element) -> String {
        self.apply("Cast", &[values], Some(("to", element as i64)))
    }

    /// `[rows]` to `[rows, 1]`.
    pub fn upright(&mut self, values: &str) -> String {
        let axes = self.integers(&[1]);
        self.apply("Unsqueeze", &[values, &axes], None)
    }

    pub fn constant<'n>(&mut self, name: &'n str, element: Element, dims: &[usize], bytes: &[u8]) -> &'n str {
        self.constants.push(Tensor {
            dims: dims.iter().map(|&size| size as i64).collect(),
            element: element as i32,
            name: name.into(),
            bytes: bytes.into(),
            texts: Vec::new(),
        });
        name
    }

    pub fn numbers<'n>(&mut self, name: &'n str, element: Element, values: &[f64]) -> &'n str {
        let narrow: Vec<f32> = values.iter().map(|&value| value as f32).collect();
        self.constant(
            name,
            element,
            &[values.len()],
            if element == Element::Float { bytemuck::cast_slice(&narrow) } else { bytemuck::cast_slice(values) },
        )
    }

    /// A constant that needs no name of its own.
    pub fn literal(&mut self, element: Element, dims: &[usize], bytes: &[u8]) -> String {
        self.constant(&format!("constant_{}", self.constants.len()), element, dims, bytes).into()
    }

    pub fn integers(&mut self, values: &[i64]) -> String {
        self.literal(Element::Int64, &[values.len()], bytemuck::cast_slice(values))
    }

    pub fn text(&mut self, text: &str) -> String {
        let name = self.literal(Element::String, &[], &[]);
        self.constants.last_mut().into_iter().for_each(|constant| constant.texts = vec![text.into()]);
        name
    }

    /// Gives the inputs these names. Any other value that has one of them gets underscores after it.
    pub fn name_inputs(&mut self, names: &[&str]) {
        let taken: HashSet<&str> = names.iter().copied().collect();
        let given: HashMap<String, &str> =
            self.inputs.iter().map(|input| input.name.clone()).zip(names.iter().copied()).collect();
        let in_nodes = self.nodes.iter_mut().flat_map(|node| node.inputs.iter_mut().chain(&mut node.outputs));
        let at_ends = self.inputs.iter_mut().chain(&mut self.outputs).map(|value| &mut value.name);
        for name in in_nodes.chain(at_ends).chain(self.constants.iter_mut().map(|constant| &mut constant.name)) {
            if let Some(&own) = given.get(name) {
                *name = own.into();
                continue;
            }
            while taken.contains(name.as_str()) {
                name.push('_');
            }
        }
    }
}
