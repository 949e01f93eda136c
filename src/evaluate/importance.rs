//! Permutation importance of the table's own columns, on held-out rows.

use std::collections::HashMap;
use std::ops::Range;

use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::config::Metric;
use crate::dataset::Dataset;
use crate::model::{Pipeline, Prepared};
use crate::random::{Key, Stream};
use crate::task::{Decision, Predicted, Scores, Truth};
use crate::{Backend, Result};

/// Rows scored for each column. Fewer held-out rows are reused with other shuffles, and very many columns get fewer.
const FEWEST_ROWS: usize = 100;
const MOST_ROWS: usize = 4000;
/// Columns × parameters × rows.
const WORK: usize = 10_000_000_000;
/// Copying an input costs as much as this many parameters.
const INPUT_COST: usize = 50;

/// How much worse the recommended candidate gets when one column is shuffled.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Importance {
    /// The column.
    pub column: String,
    /// What the deciding score loses.
    pub score_lost: f64,
    /// For classes, what the log-loss rises by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_loss_added: Option<f64>,
}

/// A model with rows that it was not fitted on.
pub(crate) struct HeldOutModel<'a> {
    pub pipeline: &'a Pipeline,
    pub rows: &'a [u32],
}

pub(crate) struct Shuffling<'a> {
    pub models: &'a [HeldOutModel<'a>],
    pub dataset: &'a Dataset,
    pub metric: Metric,
    pub decision: Decision,
    pub backend: &'a Backend,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Draw {
    model: usize,
    row: u32,
}

/// One model's share of the sample. The lists are scaled inputs `[rows, width]`.
struct Part<'a> {
    pipeline: &'a Pipeline,
    prepared: Prepared<'a>,
    own: Vec<f32>,
    donated: Vec<f32>,
}

impl Shuffling<'_> {
    /// The most important column comes first.
    pub fn importance(&self, key: Key) -> Result<Vec<Importance>> {
        let Self { dataset, metric, .. } = *self;
        let Some(first) = self.models.first() else { return Ok(Vec::new()) };
        let mut random = key.stream();
        let sample = self.sample(first.pipeline.body.parameters(), &mut random);
        let rows: Vec<u32> = sample.iter().map(|draw| draw.row).collect();
        let mut donors = rows.clone();
        donors.shuffle(&mut random);
        let parts = self.parts(&sample, &rows, &donors)?;

        let truth = Truth::new(dataset.targets.pick(&rows), first.pipeline.head, self.decision);
        let scores_with = |shuffled: &[Range<usize>]| -> Result<Option<Scores>> {
            let predicted = parts.iter().map(|part| part.predict(dataset.inputs.width(), shuffled));
            Ok(Predicted::joined(predicted.collect::<Result<Vec<_>>>()?).and_then(|all| truth.scores(&all)))
        };
        // A category's level effects are shuffled with it.
        let mut spans: HashMap<&str, Vec<Range<usize>>> = HashMap::new();
        for ((_, span), feature) in dataset.inputs.spans().zip(&dataset.schema.features) {
            spans.entry(&feature.name).or_default().push(span);
        }
        let intact = scores_with(&[])?;
        let of_column = |column: &str| {
            let shuffled = scores_with(&spans[column])?;
            let lost = |metric: Metric| Some(metric.sign() * (intact?.get(metric)? - shuffled?.get(metric)?));
            let column = column.into();
            Ok(Importance { column, score_lost: lost(metric).unwrap_or(0.0), log_loss_added: lost(Metric::LogLoss) })
        };

        let mut all = dataset.schema.feature_columns().into_par_iter().map(of_column).collect::<Result<Vec<_>>>()?;
        let added = |one: &Importance| one.log_loss_added.unwrap_or(0.0);
        all.sort_by(|a, b| b.score_lost.total_cmp(&a.score_lost).then(added(b).total_cmp(&added(a))));
        Ok(all)
    }

    /// In the order of the models.
    fn sample(&self, parameters: usize, random: &mut Stream) -> Vec<Draw> {
        let inputs = &self.dataset.inputs;
        let models = self.models.iter().enumerate();
        let mut pool: Vec<Draw> =
            models.flat_map(|(model, held_out)| held_out.rows.iter().map(move |&row| Draw { model, row })).collect();
        pool.shuffle(random);
        let work_per_row = inputs.columns.len() * (parameters + INPUT_COST * inputs.width());
        let wanted = (WORK / work_per_row).clamp(FEWEST_ROWS, MOST_ROWS);
        let count = if wanted < pool.len() { wanted } else { wanted / pool.len() * pool.len() };
        let mut sample: Vec<Draw> = pool.into_iter().cycle().take(count).collect();
        sample.sort_unstable();
        sample
    }

    fn parts(&self, sample: &[Draw], rows: &[u32], donors: &[u32]) -> Result<Vec<Part<'_>>> {
        let mut parts = Vec::new();
        let mut start = 0;
        for draws in sample.chunk_by(|a, b| a.model == b.model) {
            let pipeline = self.models[draws[0].model].pipeline;
            let scaled = |rows: &[u32]| self.dataset.inputs.scaled(&rows[start..][..draws.len()], &pipeline.encoder);
            parts.push(Part {
                pipeline,
                prepared: pipeline.on(self.backend)?,
                own: scaled(rows),
                donated: scaled(donors),
            });
            start += draws.len();
        }
        Ok(parts)
    }
}

impl Part<'_> {
    /// With the inputs in `shuffled` taken from the donors.
    fn predict(&self, width: usize, shuffled: &[Range<usize>]) -> Result<Predicted> {
        let cells = self.prepared.rows_at_once() * width;
        let mut outputs = Vec::new();
        for (own, donated) in self.own.chunks(cells).zip(self.donated.chunks(cells)) {
            let mut mixed = own.to_vec();
            for (row, donor) in mixed.chunks_mut(width).zip(donated.chunks(width)) {
                shuffled.iter().for_each(|span| row[span.clone()].copy_from_slice(&donor[span.clone()]));
            }
            outputs.extend(self.prepared.outputs_of_scaled(mixed)?);
        }
        Ok(self.pipeline.finish(outputs))
    }
}
