//! Scoring a model on rows that have a target.

use serde::Serialize;

use super::predictor::Chunk;
use super::{Predictor, Rows};
use crate::dataset::{Labelled, TargetColumn, Units, fingerprint};
use crate::evaluate::{BinaryScores, HeldOut};
use crate::random::Key;
use crate::summaries::{mean, pick};
use crate::task::{Band, Predicted, Scores, Targets, Truth};
use crate::{Error, Note, Result};

/// A model's scores on a table. `Display` gives them as tables for a terminal.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The model's name.
    pub model: String,
    /// The backend that did the work.
    pub backend: String,
    /// The rows that had a target.
    pub rows: usize,
    /// The scores.
    #[serde(flatten)]
    pub scores: Scores,
    /// For numbers, the share of rows that lie within their 90% intervals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<f64>,
    /// The model's classes; none for numbers.
    pub classes: Vec<String>,
    /// Rows are true classes.
    pub confusion: Vec<Vec<usize>>,
    /// For two classes.
    pub binary: Option<BinaryScores>,
    /// Whether these are the very rows that the model was fitted on.
    pub is_training_table: bool,
    /// Rows left out, and cells unlike any in training.
    #[serde(flatten, with = "crate::note::in_json")]
    pub notes: Vec<Note>,
}

/// Rows that have a target, with their predictions.
struct Scored {
    targets: Targets,
    predicted: Predicted,
    hashes: Vec<u64>,
}

impl Scored {
    fn append(&mut self, more: Self) {
        self.targets.append(more.targets);
        self.predicted.append(more.predicted);
        self.hashes.extend(more.hashes);
    }

    fn coverage(&self, band: &Band) -> Option<f64> {
        let is_within = |(value, &prediction): (&f64, &f64)| {
            let [lower, upper] = band.interval(prediction);
            f64::from((lower..=upper).contains(value))
        };
        mean(self.targets.numbers()?.iter().zip(self.predicted.numbers()?).map(is_within))
    }
}

impl Predictor<'_> {
    /// Scores the model on the rows that have a target. A label that the model does not know is an error.
    pub fn evaluate<'r>(&self, rows: impl Into<Rows<'r>>) -> Result<Evaluation> {
        let model = self.model;
        let (source, binding) = self.open(rows.into(), true)?;
        let heading = &source.heading;
        let mut labels = model.schema.labels.clone();
        labels.recode(&self.reading.labels, &heading.notation)?;
        let target = TargetColumn { heading, position: binding.target.expect("the binding was asked for the target") };
        let score_chunk = |chunk: &Chunk| {
            let Labelled { rows, targets } = target.encode(chunk.table, model.task(), &labels)?;
            let predicted = chunk.prepared.predict(chunk.inputs, &rows)?;
            Ok(Scored { targets, predicted, hashes: pick(&chunk.inputs.row_hashes(), &rows) })
        };
        let mut whole: Option<Scored> = None;
        let written = self.stream(&source, &binding, &score_chunk, &mut |chunks| {
            for chunk in chunks {
                match &mut whole {
                    Some(whole) => whole.append(chunk),
                    None => whole = Some(chunk),
                }
            }
            Ok(())
        })?;

        let no_rows = || Error::table(&heading.title, "has no labelled rows");
        let scored = whole.ok_or_else(no_rows)?;
        let coverage = model.band.as_ref().and_then(|band| scored.coverage(band));
        let Scored { targets, predicted, hashes } = scored;
        let rows = targets.rows();
        let held_out =
            HeldOut { truth: Truth::new(targets, model.pipeline.head, model.decision), units: Units::rows(rows) };
        let is_training_table = fingerprint(&hashes) == model.provenance.rows_hash;
        let mut notes = written.notes;
        notes.extend(
            (written.rows > rows).then(|| Note::UnlabelledRows { rows: written.rows - rows, marks: Vec::new() }),
        );
        notes.extend(is_training_table.then_some(Note::TrainingTable));
        Ok(Evaluation {
            model: model.provenance.name.clone(),
            backend: written.backend.name().into(),
            rows,
            scores: held_out.truth.scores(&predicted).ok_or_else(no_rows)?,
            coverage,
            confusion: held_out.truth.confusion(&predicted),
            binary: BinaryScores::new(&held_out, &[predicted], model.classes(), Key::new(0)),
            classes: model.classes().to_vec(),
            is_training_table,
            notes,
        })
    }
}
