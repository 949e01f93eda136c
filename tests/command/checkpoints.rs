//! Checkpoints that are damaged and then sealed again, so that the checks behind the checksum run.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};
use trainer::Model;
use xxhash_rust::xxh3::xxh3_128;

use crate::library::BACKEND;
use crate::sandbox::*;
use crate::units::{normals, yes_if};

/// A checkpoint, taken apart as `docs/formats.md` describes it.
#[derive(Clone)]
pub struct Parts {
    pub envelope: Value,
    pub tensors: BTreeMap<String, Tensor>,
}

#[derive(Clone)]
pub struct Tensor {
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

impl Tensor {
    pub fn values(&self) -> Vec<f64> {
        match self.dtype {
            Dtype::F32 => bytemuck::pod_collect_to_vec::<u8, f32>(&self.bytes).into_iter().map(f64::from).collect(),
            Dtype::F64 => bytemuck::pod_collect_to_vec::<u8, f64>(&self.bytes),
            _ => bytemuck::pod_collect_to_vec::<u8, u32>(&self.bytes).into_iter().map(f64::from).collect(),
        }
    }

    fn filled(dtype: Dtype, shape: Vec<usize>, value: f64) -> Self {
        let element = match dtype {
            Dtype::F32 => (value as f32).to_le_bytes().to_vec(),
            Dtype::F64 => value.to_le_bytes().to_vec(),
            _ => (value as u32).to_le_bytes().to_vec(),
        };
        Self { dtype, bytes: element.repeat(shape.iter().product()), shape }
    }
}

impl Parts {
    pub fn of(bytes: &[u8]) -> Self {
        let (_, index) = SafeTensors::read_metadata(bytes).unwrap();
        let envelope = serde_json::from_str(&index.metadata().as_ref().unwrap()["trainer"]).unwrap();
        let mut tensors = BTreeMap::new();
        for (name, view) in SafeTensors::deserialize(bytes).unwrap().tensors() {
            tensors.insert(name, Tensor { dtype: view.dtype(), shape: view.shape().into(), bytes: view.data().into() });
        }
        Self { envelope, tensors }
    }

    fn sealed(&self) -> Vec<u8> {
        let zeros = "0".repeat(32);
        let format = &self.envelope["format"];
        let content = &self.envelope["content"];
        let json = format!(r#"{{"checksum":"{zeros}","format":{format},"content":{content}}}"#);
        let views = self.tensors.iter().map(|(name, Tensor { dtype, shape, bytes })| {
            (name, TensorView::new(*dtype, shape.clone(), bytes).unwrap())
        });
        let mut file = safetensors::serialize(views, Some(HashMap::from([("trainer".to_owned(), json)]))).unwrap();
        let checksum = format!("{:032x}", xxh3_128(&file));
        let start = file.windows(32).position(|digits| digits == zeros.as_bytes()).unwrap();
        file[start..start + 32].copy_from_slice(checksum.as_bytes());
        file
    }

    fn with(&self, pointer: &str, value: Value) -> Self {
        let mut changed = self.clone();
        *changed.envelope.pointer_mut(pointer).unwrap() = value;
        changed
    }

    fn with_tensor(&self, name: &str, tensor: Option<Tensor>) -> Self {
        let mut changed = self.clone();
        changed.tensors.remove(name);
        changed.tensors.extend(tensor.map(|tensor| (name.to_owned(), tensor)));
        changed
    }

    #[track_caller]
    fn is_refused_with(&self, words: &str) {
        let sandbox = Sandbox::new();
        sandbox.write("m.safetensors", self.sealed());
        sandbox.refuses("inspect m.safetensors", 1, &["m.safetensors", words]);
    }
}

/// A sound checkpoint, and a table that it predicts.
struct Sound {
    parts: Parts,
    table: String,
}

impl Sound {
    /// With a number that has gaps, one that has none, and a category.
    fn trained(arguments: &str, name: &str) -> Self {
        let rows = normals(0, 120, 4);
        let csv = table("a,b,c,kind,flag,y", 120, |row| {
            let values = &rows[row];
            let a = if row.is_multiple_of(17) { String::new() } else { values[0].to_string() };
            let c = ["u", "v", "w"][row % 3];
            let kind = ["p", "q", "r"][usize::from(values[0] > 0.0) + usize::from(values[1] > 0.0)];
            let flag = yes_if(values[1] + values[2] > 0.0);
            format!("{a},{},{c},{kind},{flag},{:.3}", values[1], values[0] + values[1] + values[3])
        });
        let sandbox = Sandbox::with(&csv);
        sandbox.quick(&format!(r#"{arguments} --set data.features=["a","b","c"] --set output.report=false"#));
        Self { parts: Parts::of(&sandbox.bytes(&format!("run/models/{name}.safetensors"))), table: csv }
    }
}

static CLASSES: LazyLock<Sound> = LazyLock::new(|| Sound::trained("--target flag", "4"));
static PER_CLASS: LazyLock<Sound> = LazyLock::new(|| Sound::trained("--target kind --set cca.rule=per-class", "cca"));
static NUMBERS: LazyLock<Sound> = LazyLock::new(|| Sound::trained("--target y", "4"));
static FORMAT_1: LazyLock<Sound> = LazyLock::new(|| Sound {
    parts: Parts::of(include_bytes!("../fixtures/format-1/run/models/3.safetensors")),
    table: include_str!("../fixtures/format-1/table.csv").into(),
});
static ALL: [&LazyLock<Sound>; 4] = [&CLASSES, &PER_CLASS, &NUMBERS, &FORMAT_1];

#[test]
fn sealing_without_damage_changes_nothing() {
    for sound in ALL {
        let sandbox = Sandbox::with(&sound.table);
        let model = Model::from_bytes(&sound.parts.sealed()).unwrap();
        assert_eq!(model.predict(sandbox.path("t.csv").as_path()).unwrap().height(), sound.table.lines().count() - 1);
        let again = Parts::of(&model.to_bytes());
        assert!(sound.parts.tensors.iter().all(|(name, tensor)| again.tensors[name].bytes == tensor.bytes));
    }
}

#[test]
fn metadata_that_does_not_fit_is_refused() {
    let misfit = "its layers, columns and target do not fit each other";
    let sizes = "/content/members/0/layer_sizes";
    for (sound, pointer, value, words) in [
        (&CLASSES, "/format", json!(3), "upgrade trainer"),
        (&CLASSES, "/content/members", json!([]), "has no members"),
        (&CLASSES, sizes, json!([6]), "layer sizes are impossible"),
        (&CLASSES, sizes, json!([6, 0, 2]), "layer sizes are impossible"),
        (&CLASSES, sizes, json!([6, u64::MAX, 2]), "layer sizes are impossible"),
        (&CLASSES, sizes, json!([6, 5, 2]), "layers.0.weight should have the shape [5, 6]"),
        (&CLASSES, "/content/decision/positive", json!(2), misfit),
        (&CLASSES, "/content/schema/labels/classes", json!(["no"]), misfit),
        (&CLASSES, "/content/schema/features", json!([]), misfit),
        (&CLASSES, "/content/schema/task", json!("regression"), misfit),
        (&CLASSES, "/content/schema", Value::Null, "checkpoint"),
        (&PER_CLASS, "/content/members/0/per_class", json!(2), "classes.mean should have the shape [2, 2]"),
        (&NUMBERS, "/content/head", json!({ "kind": "softmax" }), misfit),
        (&NUMBERS, "/content/head/scale", json!(0), misfit),
        (&NUMBERS, "/content/band/knots", json!([]), misfit),
        (&NUMBERS, "/content/band/lower", json!(1), misfit),
        (&FORMAT_1, "/content/layer_sizes", json!([]), "layer sizes are impossible"),
    ] {
        sound.parts.with(pointer, value).is_refused_with(words);
    }
}

#[test]
fn a_threshold_that_is_no_probability_is_refused() {
    CLASSES.parts.with("/content/decision/threshold", json!(7)).is_refused_with("");
}

#[test]
fn two_classes_of_one_name_are_refused() {
    CLASSES.parts.with("/content/schema/labels/classes", json!(["no", "no"])).is_refused_with("");
}

#[test]
fn a_tensor_that_is_absent_misshapen_or_not_finite_is_named() {
    for sound in [&CLASSES, &PER_CLASS, &NUMBERS] {
        let parts = &sound.parts;
        for (name, Tensor { dtype, shape, .. }) in parts.tensors.iter().filter(|(_, one)| one.dtype != Dtype::U32) {
            let with = |dtype: Dtype, shape: &[usize], value: f64| {
                parts.with_tensor(name, Some(Tensor::filled(dtype, shape.to_vec(), value)))
            };
            parts.with_tensor(name, None).is_refused_with(&format!("lacks the tensor {name}"));
            with(Dtype::U32, shape, 1.0).is_refused_with(name);
            with(*dtype, &[99], 1.0).is_refused_with("should have the shape");
            with(*dtype, shape, f64::NAN).is_refused_with(&format!("{name} holds a value that is not a finite number"));
        }
    }
}

/// Each index picks a place among those that the checkpoint has.
#[derive(Clone, Debug)]
enum Damage {
    Replace(Index, Value),
    Fill(Index, f64),
    Reshape(Index, Vec<usize>),
    Remove(Index),
}

/// The JSON pointer of everything within a value, but for the settings that a checkpoint only records.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        _ if at.ends_with("/provenance/settings") => Vec::new(),
        Value::Object(fields) => fields.iter().map(|(key, child)| (format!("{at}/{key}"), child)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, child)| (format!("{at}/{index}"), child)).collect()
        }
        _ => Vec::new(),
    };
    children.iter().flat_map(|(at, child)| pointers(child, at)).chain([at.to_owned()]).collect()
}

impl Damage {
    fn done_to(&self, parts: &Parts) -> Parts {
        let tensors: Vec<(&String, &Tensor)> = parts.tensors.iter().collect();
        match self {
            Self::Replace(place, value) => {
                let places = pointers(&parts.envelope["content"], "/content");
                parts.with(&places[place.index(places.len())], value.clone())
            }
            Self::Fill(place, value) => {
                let (name, tensor) = tensors[place.index(tensors.len())];
                parts.with_tensor(name, Some(Tensor::filled(tensor.dtype, tensor.shape.clone(), *value)))
            }
            Self::Reshape(place, shape) => {
                let (name, tensor) = tensors[place.index(tensors.len())];
                parts.with_tensor(name, Some(Tensor::filled(tensor.dtype, shape.clone(), 1.0)))
            }
            Self::Remove(place) => parts.with_tensor(tensors[place.index(tensors.len())].0, None),
        }
    }
}

fn damage() -> impl Strategy<Value = Damage> {
    let values = json!([0, 1, 3, -1, 4_294_967_295_u32, 1e308, "", "a", [], ["a"], { "a": 9 }, null, true, false]);
    let values = select(values.as_array().unwrap().clone());
    let fillings = select(vec![0.0, -1.0, 1e-300, 3e38, -3e38, 1e300, f64::INFINITY]);
    let shapes = prop::collection::vec(0..7_usize, 0..4);
    prop_oneof![
        12 => (any::<Index>(), values).prop_map(|(place, value)| Damage::Replace(place, value)),
        4 => (any::<Index>(), fillings).prop_map(|(place, value)| Damage::Fill(place, value)),
        1 => (any::<Index>(), shapes).prop_map(|(place, shape)| Damage::Reshape(place, shape)),
        1 => any::<Index>().prop_map(Damage::Remove),
    ]
}

/// Anything here may give an error, and nothing may panic.
fn use_in_every_way(model: &Model, csv: &str) -> Vec<trainer::Error> {
    let sandbox = Sandbox::with(csv);
    let path = sandbox.path("t.csv");
    assert!(model.describe().is_object() && !model.to_string().is_empty());
    let predictor = model.predictor().backend(BACKEND);
    let errors = [
        predictor.predict(path.as_path()).err(),
        predictor.explain(path.as_path(), [None, None]).err(),
        predictor.evaluate(path.as_path()).map(|evaluation| evaluation.to_string()).err(),
        model.export_onnx(sandbox.path("m.onnx")).err(),
    ];
    errors.into_iter().flatten().collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_sealed_damage_gives_a_message_or_a_model_that_can_be_used(
        which in 0..ALL.len(),
        damages in prop::collection::vec(damage(), 1..3),
    ) {
        let sound = ALL[which];
        let damaged = damages.iter().fold(sound.parts.clone(), |parts, one| one.done_to(&parts));
        let errors = match Model::from_bytes(&damaged.sealed()) {
            Ok(model) => use_in_every_way(&model, &sound.table),
            Err(error) => vec![error],
        };
        for message in errors.iter().map(ToString::to_string) {
            prop_assert!(!message.is_empty() && !message.contains("checksum"), "{}", message);
        }
    }
}
