//! The few messages of `onnx.proto` that an export needs, with their field numbers.

use prost::Message;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Element {
    Float = 1,
    Int64 = 7,
    String = 8,
    Bool = 9,
    Double = 11,
}

macro_rules! messages {
    ($($name:ident { $($tag:literal $field:ident: $type:ty = ($($kind:tt)*),)* })*) => {$(
        #[derive(Clone, PartialEq, Message)]
        pub(super) struct $name {
            $(#[prost($($kind)*, tag = $tag)] pub $field: $type,)*
        }
    )*};
}

messages! {
    ModelFile {
        "1" ir_version: i64 = (int64),
        "2" producer: String = (string),
        "3" producer_version: String = (string),
        "7" graph: Option<Graph> = (message),
        "8" operator_sets: Vec<OperatorSet> = (message, repeated),
        "14" properties: Vec<Property> = (message, repeated),
    }
    OperatorSet {
        "1" domain: String = (string),
        "2" version: i64 = (int64),
    }
    Property {
        "1" key: String = (string),
        "2" value: String = (string),
    }
    Graph {
        "1" nodes: Vec<Node> = (message, repeated),
        "2" name: String = (string),
        "5" constants: Vec<Tensor> = (message, repeated),
        "11" inputs: Vec<ValueInfo> = (message, repeated),
        "12" outputs: Vec<ValueInfo> = (message, repeated),
    }
    Node {
        "1" inputs: Vec<String> = (string, repeated),
        "2" outputs: Vec<String> = (string, repeated),
        "4" operator: String = (string),
        "5" attributes: Vec<Attribute> = (message, repeated),
        "7" domain: String = (string),
    }
    Attribute {
        "1" name: String = (string),
        "3" one_integer: Option<i64> = (int64, optional),
        "4" one_text: Option<String> = (string, optional),
        "8" integers: Vec<i64> = (int64, repeated),
        "9" texts: Vec<String> = (string, repeated),
        "20" kind: i32 = (int32),
    }
    Tensor {
        "1" dims: Vec<i64> = (int64, repeated),
        "2" element: i32 = (int32),
        "6" texts: Vec<String> = (string, repeated),
        "8" name: String = (string),
        "9" bytes: Vec<u8> = (bytes),
    }
    ValueInfo {
        "1" name: String = (string),
        "2" kind: Option<Kind> = (message),
    }
    Kind {
        "1" tensor: Option<TensorKind> = (message),
    }
    TensorKind {
        "1" element: i32 = (int32),
        "2" shape: Option<Shape> = (message),
    }
    Shape {
        "1" dims: Vec<Dimension> = (message, repeated),
    }
    Dimension {
        "1" size: Option<i64> = (int64, optional),
        "2" name: Option<String> = (string, optional),
    }
}

impl Attribute {
    pub fn integer(name: &str, integer: i64) -> Self {
        const INT: i32 = 2;
        Self { name: name.into(), one_integer: Some(integer), kind: INT, ..Self::default() }
    }

    pub fn text(name: &str, text: &str) -> Self {
        const STRING: i32 = 3;
        Self { name: name.into(), one_text: Some(text.into()), kind: STRING, ..Self::default() }
    }

    pub fn integers(name: &str, integers: Vec<i64>) -> Self {
        const INTS: i32 = 7;
        Self { name: name.into(), integers, kind: INTS, ..Self::default() }
    }

    pub fn texts(name: &str, texts: Vec<String>) -> Self {
        const STRINGS: i32 = 8;
        Self { name: name.into(), texts, kind: STRINGS, ..Self::default() }
    }
}

impl ValueInfo {
    pub fn is_text(&self) -> bool {
        self.kind.iter().flat_map(|kind| &kind.tensor).any(|tensor| tensor.element == Element::String as i32)
    }

    /// A matrix with any number of rows or, with no `columns`, a list.
    pub fn rows_of(name: &str, element: Element, columns: Option<usize>) -> Self {
        let mut dims = vec![Dimension { size: None, name: Some("rows".into()) }];
        dims.extend(columns.map(|columns| Dimension { size: Some(columns as i64), name: None }));
        let tensor = TensorKind { element: element as i32, shape: Some(Shape { dims }) };
        Self { name: name.into(), kind: Some(Kind { tensor: Some(tensor) }) }
    }
}
