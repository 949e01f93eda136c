//! Scoring a model on rows that have a target.

use serde::Serialize;

use super::predictor::Chunk;
use super::{Predictor, Rows, Written, subgroups};
use crate::config::ColumnRef;
use crate::dataset::{Binding, Labelled, Levels, TargetColumn, Units, fingerprint};
use crate::evaluate::{Assessment, BinaryScores, Curves, HeldOut, Prediction, Statistic, Subgroups, Validation};
use crate::summaries::{pick, thinned};
use crate::table::{Heading, Source, Text, Want};
use crate::task::{Predicted, Scores, Targets, Truth};
use crate::{Argument, Error, Note, Result};

/// A model's scores on a table. `Display` gives them as tables for a terminal.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The model's name.
    pub model: String,
    /// The column that it predicts.
    pub target: String,
    /// The backend that did the work.
    pub backend: String,
    /// The rows that had a target.
    pub rows: usize,
    /// The main scores, which `validation` holds too.
    #[serde(skip)]
    pub scores: Scores,
    /// For numbers, the share of rows that lie within their 90% intervals.
    #[serde(skip)]
    pub coverage: Option<f64>,
    /// Every score with its interval, and the model's calibration and thresholds.
    #[serde(flatten)]
    pub validation: Validation,
    /// The model's classes; none for numbers.
    pub classes: Vec<String>,
    /// Rows are true classes.
    pub confusion: Vec<Vec<usize>>,
    /// For two classes.
    pub binary: Option<BinaryScores>,
    /// For classes.
    pub curves: Option<Curves>,
    /// From [`Predictor::evaluate_by`].
    pub by: Option<Subgroups>,
    /// For numbers, a sample of the rows. It is not in the JSON.
    #[serde(skip)]
    pub predictions: Vec<Prediction>,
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
    /// The columns that cut the rows into units or subgroups. A spelling may be listed more than once.
    cutting: Vec<Text>,
}

impl Scored {
    fn append(&mut self, more: Self) {
        self.targets.append(more.targets);
        self.predicted.append(more.predicted);
        self.hashes.extend(more.hashes);
        for (text, more) in self.cutting.iter_mut().zip(more.cutting) {
            let known = text.spellings.len() as u32;
            text.codes.extend(more.codes.into_iter().map(|code| known + code));
            text.spellings.extend(more.spellings);
        }
    }
}

fn sample_of_numbers(truth: &Truth, predicted: &Predicted) -> Option<Vec<Prediction>> {
    let observed = &truth.numbers()?.values;
    let predicted = predicted.numbers()?;
    let rows: Vec<u32> = (0..observed.len() as u32).collect();
    let pair = |row: u32| Prediction { observed: observed[row as usize], predicted: predicted[row as usize] };
    Some(thinned(&rows, Prediction::MOST_SHOWN).map(pair).collect())
}

impl Predictor<'_> {
    /// Scores the model on the rows that have a target. A label that the model does not know is an error. If a column
    /// grouped the training rows and this table has it too, the intervals are over its groups.
    pub fn evaluate<'r>(&self, rows: impl Into<Rows<'r>>) -> Result<Evaluation> {
        self.assess(rows.into(), None)
    }

    /// The same, and then for each level of a column, which the model need not use. A column of many numbers is cut
    /// at its quartiles.
    pub fn evaluate_by<'r>(&self, rows: impl Into<Rows<'r>>, column: impl Into<ColumnRef>) -> Result<Evaluation> {
        self.assess(rows.into(), Some(column.into()))
    }

    fn assess(&self, rows: Rows, by: Option<ColumnRef>) -> Result<Evaluation> {
        let model = self.model;
        let (source, binding) = self.open(rows, true)?;
        let heading = Heading { names: binding.names.clone(), ..source.heading.clone() };
        let by = by.map(|column| heading.find(Argument::Subgroups, &column)).transpose()?;
        let groups = model.groups.as_ref().and_then(|column| heading.position_of(column));
        let (scored, written) = self.score(&source, binding, &Vec::from_iter(groups.into_iter().chain(by)))?;
        let no_rows = || Error::table(&heading.title, "has no labelled rows");
        let Scored { targets, predicted, hashes, cutting } = scored.ok_or_else(no_rows)?;
        let rows = targets.rows();
        let truth = Truth::new(targets, model.pipeline.head, self.decision);
        let scores = truth.scores(&predicted).ok_or_else(no_rows)?;
        let levels = |text: &Text| Levels::of(text, &heading.notation, model.schema.labels.match_case);
        let units = groups.and_then(|column| subgroups::units(&levels(&cutting[0]), &heading.names[column]));

        let is_training_table = fingerprint(&hashes) == model.provenance.rows_hash;
        let mut notes = written.notes;
        notes.extend(
            (written.rows > rows).then(|| Note::UnlabelledRows { rows: written.rows - rows, marks: Vec::new() }),
        );
        notes.extend(is_training_table.then_some(Note::TrainingTable));
        notes.extend(model.groups.clone().filter(|_| units.is_none()).map(|column| Note::GroupsUnknown { column }));

        let held_out = &HeldOut { truth, units: units.unwrap_or_else(|| Units::rows(rows)) };
        let passes = std::slice::from_ref(&predicted);
        let assessment = Assessment { held_out, passes, scores, classes: model.classes(), band: model.band.as_ref() };
        let validation = assessment.validation();
        let subgroups = |(column, text): (usize, &Text)| {
            let parts = subgroups::parts(&levels(text), &heading.notation).into_iter();
            let groups = parts.filter_map(|part| assessment.subgroup(part.name, &part.rows)).collect();
            Subgroups { column: heading.names[column].clone(), groups }
        };
        Ok(Evaluation {
            model: model.provenance.name.clone(),
            target: model.schema.target.clone(),
            backend: written.backend.name().into(),
            rows,
            scores,
            coverage: validation.measure(Statistic::Coverage).map(|measure| measure.value),
            validation,
            classes: model.classes().to_vec(),
            confusion: held_out.truth.confusion(&predicted),
            binary: assessment.binary(),
            curves: Curves::new(&model.provenance.name, held_out, &predicted),
            by: by.zip(cutting.last()).map(subgroups),
            predictions: sample_of_numbers(&held_out.truth, &predicted).unwrap_or_default(),
            is_training_table,
            notes,
        })
    }

    /// `cutting` are the columns to keep as text. There is nothing scored if the table has no rows.
    fn score(&self, source: &Source, mut binding: Binding, cutting: &[usize]) -> Result<(Option<Scored>, Written)> {
        let model = self.model;
        let heading = &source.heading;
        cutting.iter().for_each(|&column| binding.wants[column] = Want::Text);
        let mut labels = model.schema.labels.clone();
        labels.recode(&self.reading.labels, &heading.notation)?;
        let target = TargetColumn { heading, position: binding.target.expect("the binding was asked for the target") };
        let score_chunk = |chunk: &Chunk| {
            let Labelled { rows, targets } = target.encode(chunk.table, model.task(), &labels)?;
            let cells = |&column: &usize| {
                let Text { codes, spellings } = chunk.table.columns[column].to_text().into_owned();
                Text { codes: pick(&codes, &rows), spellings }
            };
            Ok(Scored {
                targets,
                predicted: chunk.prepared.predict(chunk.inputs, &rows)?,
                hashes: pick(&chunk.inputs.row_hashes(), &rows),
                cutting: cutting.iter().map(cells).collect(),
            })
        };
        let mut whole: Option<Scored> = None;
        let written = self.stream(source, &binding, &score_chunk, &mut |chunks| {
            for chunk in chunks {
                match &mut whole {
                    Some(whole) => whole.append(chunk),
                    None => whole = Some(chunk),
                }
            }
            Ok(())
        })?;
        Ok((whole, written))
    }
}
