//! A model as a file. `docs/formats.md` gives the layout.

use std::collections::HashSet;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::sealed::{Bundle, Sealed};
use super::{Equation, Extent, Model, Outline, Pipeline, Provenance, SeenRows};
use crate::config::{DataConfig, Task};
use crate::dataset::Schema;
use crate::task::{Band, Decision, Head};
use crate::{Result, files};

#[derive(Serialize, Deserialize)]
struct Metadata {
    #[serde(flatten)]
    outline: Outline,
    schema: Schema,
    decision: Decision,
    band: Option<Band>,
    seen_slots: Option<Vec<u32>>,
    fits_f32: bool,
    #[serde(default)]
    extents: Vec<Option<Extent>>,
    reading: DataConfig,
    groups: Option<String>,
    equation: Option<Equation>,
    provenance: Provenance,
}

impl Model {
    /// Writes the checkpoint. The file appears whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::write(path.as_ref(), self.to_bytes())
    }

    /// The bytes of the checkpoint.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut tensors = Bundle::default();
        let metadata = Metadata {
            outline: self.pipeline.store(&mut tensors, ""),
            schema: self.schema.clone(),
            decision: self.decision,
            band: self.band.clone(),
            seen_slots: self.seen.as_ref().map(|seen| seen.store(&mut tensors)),
            fits_f32: self.fits_f32,
            extents: self.extents.clone(),
            reading: self.reading.clone(),
            groups: self.groups.clone(),
            equation: self.equation.clone(),
            provenance: self.provenance.clone(),
        };
        tensors.seal(&metadata)
    }

    /// Reads a checkpoint, refusing one that is damaged or of a newer format.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let model = Self::from_sealed(Sealed::open(path.as_ref())?)?;
        Ok(Self { loaded_from: Some(path.as_ref().into()), ..model })
    }

    /// The same, from the bytes of a checkpoint.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_sealed(Sealed::from_bytes(bytes.to_vec(), Path::new("the checkpoint"))?)
    }

    fn from_sealed(mut file: Sealed) -> Result<Self> {
        if file.format == 1 {
            upgrade_format_1(&mut file.content);
        }
        let metadata: Metadata = file.content()?;
        let model = Self {
            schema: metadata.schema,
            pipeline: Pipeline::restore(&file, "", metadata.outline)?,
            decision: metadata.decision,
            band: metadata.band,
            seen: metadata.seen_slots.map(|slots| SeenRows::restore(&file, slots)).transpose()?,
            fits_f32: metadata.fits_f32,
            extents: metadata.extents,
            reading: metadata.reading,
            groups: metadata.groups,
            equation: metadata.equation,
            provenance: metadata.provenance,
            loaded_from: None,
        };
        if !model.is_consistent() {
            return Err(file.fault("is damaged: its layers, columns and target do not fit each other"));
        }
        Ok(model)
    }

    fn is_consistent(&self) -> bool {
        let outputs = self.pipeline.body.outputs();
        let classes = self.classes().len();
        let fits_target = match (self.task(), self.pipeline.head) {
            (Task::Classification, Head::Softmax) => outputs == classes && self.band.is_none(),
            (Task::Regression, Head::Identity { scale, .. }) => outputs == 1 && classes == 0 && scale > 0.0,
            _ => false,
        };
        fits_target
            && self.pipeline.width() == self.schema.input_names().len()
            && self.decision.suits(classes)
            && self.classes().iter().collect::<HashSet<_>>().len() == classes
            && self.band.as_ref().is_none_or(Band::is_sound)
    }
}

/// Format 1 held one classifier, with its outline at the top.
fn upgrade_format_1(content: &mut Value) {
    let Some(fields) = content.as_object_mut() else { return };
    let member = json!({ "layer_sizes": fields.remove("layer_sizes"), "per_class": fields.remove("per_class") });
    fields.insert("members".into(), json!([member]));
    fields.insert("head".into(), json!(Head::Softmax));
    if let Some(Value::Object(schema)) = fields.get_mut("schema") {
        schema.insert("task".into(), json!(Task::Classification));
    }
}
