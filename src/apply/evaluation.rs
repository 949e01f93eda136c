//! Scoring a model on labelled rows.

use serde::Serialize;

use super::{Predictor, Rows};
use crate::dataset::{Inputs, fingerprint};
use crate::evaluate::{BinaryScores, HeldOut, Scores};
use crate::model::{Prepared, softmax};
use crate::random::Key;
use crate::table::Table;
use crate::wording::counted;
use crate::{Backend, Error, Result};

/// A model's scores on a table. `Display` gives them as tables for a terminal.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The model's name.
    pub model: String,
    /// The backend that did the work.
    pub backend: String,
    /// The rows that had a label.
    pub rows: usize,
    /// The scores.
    #[serde(flatten)]
    pub scores: Scores,
    /// The model's classes.
    pub classes: Vec<String>,
    /// Rows are true classes.
    pub confusion: Vec<Vec<usize>>,
    /// For two classes.
    pub binary: Option<BinaryScores>,
    /// Whether these are the very rows that the model was fitted on.
    pub is_training_table: bool,
    /// Rows left out, and cells unlike any in training.
    pub notes: Vec<String>,
}

impl Predictor<'_> {
    /// Scores the model on the rows that have a label. A label that the model does not know is an error.
    pub fn evaluate<'r>(&self, rows: impl Into<Rows<'r>>) -> Result<Evaluation> {
        let model = self.model;
let (source, binding) = self.open(rows.into(), true)?;
        let heading = &source.heading;
let classes = model.classes().to_vec();
let mut known = model.schema.labels.clone();
        known.recode(&self.reading.labels, &heading.notation)?;
        let target = binding.target.expect("the binding was asked for the target");
        let work = |chunk: &Table, inputs: &Inputs, prepared: &Prepared, _: &Backend| {
            let labels = known.encode(&chunk.columns[target].to_text(), heading)?;
            let (rows, labels): (Vec<u32>, Vec<u32>) =
                (0..).zip(labels).filter_map(|(row, label)| Some((row, label?))).unzip();
            let hashes = inputs.row_hashes();
            Ok((
                softmax(prepared.logits(inputs, &rows)?, classes.len()),
                labels,
                rows.iter().map(|&row| hashes[row as usize]).collect::<Vec<_>>(),
            ))
        };
        let mut probabilities = Vec::new();
let mut labels = Vec::new();
let mut hashes = Vec::new();
        let written = self.stream((&source, &binding), &work, &mut |chunks| {
            for chunk in chunks {
                probabilities.extend(chunk.0);
                labels.extend(chunk.1);
                hashes.extend(chunk.2);
            }
            Ok(())
        })?;

        let truth = HeldOut { labels, groups: None, classes: classes.len(), decision: model.decision };
        let scores =
            truth.with(&probabilities).scores().ok_or_else(|| Error::table(&heading.title, "has no labelled rows"))?;
        let rows = truth.labels.len();
let is_training_table = fingerprint(&hashes) == model.provenance.rows_hash;
let mut notes = written.notes;
        notes.extend(
            (written.rows > rows)
                .then(|| format!("{} left out for having no label.", counted(written.rows - rows, "row"))),
        );
        notes.extend(is_training_table.then(|| {
            "This is the model's training table, so these scores are too good; its run folder has held-out ones.".into()
        }));
        Ok(Evaluation {
            model: model.provenance.name.clone(),
            backend: written.backend.name().into(),
            rows,
            scores,
            confusion: truth.with(&probabilities).confusion(),
            binary: BinaryScores::new(&truth, &[probabilities], &classes, Key::new(0)),
            classes,
            is_training_table,
            notes,
        })
    }
}
