//! Permutation importance of the table's own columns, on held-out rows.

mod shuffled;

use std::collections::HashMap;

use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::shuffled::Shuffled;
use crate::config::Metric;
use crate::dataset::Dataset;
use crate::model::Pipeline;
use crate::random::{Key, Stream};
use crate::task::{Decision, Predicted, Scores, Truth};
use crate::{Backend, Result};

/// Rows scored for each column. Fewer held-out rows are reused with other shuffles, and very many columns get fewer.
const FEWEST_ROWS: usize = 100;
const MOST_ROWS: usize = 4000;
/// Columns × parameters × rows.
const WORK: usize = 10_000_000_000;
/// Rows × inputs that are held.
const MOST_CELLS: usize = 1 << 22;
/// Scoring an output costs as much as this many parameters.
const OUTPUT_COST: usize = 100;
/// Columns are predicted together until a layer has about this many values.
const VALUES_AT_ONCE: usize = 1 << 18;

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

impl Shuffling<'_> {
    /// The most important column comes first.
    pub fn importance(&self, key: Key) -> Result<Vec<Importance>> {
        let Self { dataset, metric, .. } = *self;
        let Some(first) = self.models.first() else { return Ok(Vec::new()) };
        let mut random = key.stream();
        let sample = self.sample(first.pipeline, &mut random);
        let rows: Vec<u32> = sample.iter().map(|draw| draw.row).collect();
        let mut donors = rows.clone();
        donors.shuffle(&mut random);
        let parts = self.parts(&sample, &rows, &donors)?;

        let truth = Truth::new(dataset.targets.pick(&rows), first.pipeline.head, self.decision);
        let scores_with = |columns: &[Vec<usize>]| -> Result<Vec<Option<Scores>>> {
            let by_part = parts.iter().map(|part| part.predict(columns).map(Vec::into_iter));
            let mut by_part = by_part.collect::<Result<Vec<_>>>()?;
            let next = |_| truth.scores(&Predicted::joined(by_part.iter_mut().filter_map(Iterator::next))?);
            Ok(columns.iter().map(next).collect())
        };
        // A category's level effects are shuffled with it.
        let mut inputs_of: HashMap<&str, Vec<usize>> = HashMap::new();
        for ((_, span), feature) in dataset.inputs.spans().zip(&dataset.schema.features) {
            let is_read = |&input: &usize| parts.iter().any(|part| part.reads(input));
            inputs_of.entry(&feature.name).or_default().extend(span.filter(is_read));
        }
        let intact = scores_with(&[Vec::new()])?[0];
        let importance = |column: &str, shuffled: Option<Scores>| {
            let lost = |metric: Metric| Some(metric.sign() * (intact?.get(metric)? - shuffled?.get(metric)?));
            Importance {
                column: column.into(),
                score_lost: lost(metric).unwrap_or(0.0),
                log_loss_added: lost(Metric::LogLoss),
            }
        };
        let of_columns = |columns: &[&str]| -> Result<Vec<Importance>> {
            let scores = scores_with(&Vec::from_iter(columns.iter().map(|column| inputs_of[column].clone())))?;
            Ok(columns.iter().zip(scores).map(|(column, scores)| importance(column, scores)).collect())
        };

        let (unread, read): (Vec<&str>, Vec<&str>) =
            dataset.schema.feature_columns().into_iter().partition(|column| inputs_of[column].is_empty());
        let units = first.pipeline.body.members.iter().flat_map(|member| &member.network.shape.0[1..]).max();
        let at_once = (VALUES_AT_ONCE / rows.len() / units.unwrap_or(&1)).max(1);
        let mut all = read.par_chunks(at_once).map(of_columns).collect::<Result<Vec<_>>>()?.concat();
        all.extend(unread.into_iter().map(|column| importance(column, intact)));
        let added = |one: &Importance| one.log_loss_added.unwrap_or(0.0);
        all.sort_by(|a, b| b.score_lost.total_cmp(&a.score_lost).then(added(b).total_cmp(&added(a))));
        Ok(all)
    }

    /// In the order of the models.
    fn sample(&self, pipeline: &Pipeline, random: &mut Stream) -> Vec<Draw> {
        let inputs = &self.dataset.inputs;
        let models = self.models.iter().enumerate();
        let mut pool: Vec<Draw> =
            models.flat_map(|(model, held_out)| held_out.rows.iter().map(move |&row| Draw { model, row })).collect();
        pool.shuffle(random);
        let body = &pipeline.body;
        let first_layers: usize =
            body.members.iter().map(|member| member.network.shape.0[0] * member.network.shape.0[1]).sum();
        let work_per_row = inputs.columns.len() * (body.parameters() - first_layers + OUTPUT_COST * body.outputs());
        let wanted = (WORK / work_per_row).min(MOST_CELLS / inputs.width()).clamp(FEWEST_ROWS, MOST_ROWS);
        let count = if wanted < pool.len() { wanted } else { wanted / pool.len() * pool.len() };
        let mut sample: Vec<Draw> = pool.into_iter().cycle().take(count).collect();
        sample.sort_unstable();
        sample
    }

    fn parts(&self, sample: &[Draw], rows: &[u32], donors: &[u32]) -> Result<Vec<Shuffled<'_>>> {
        let mut parts = Vec::new();
        let mut start = 0;
        for draws in sample.chunk_by(|a, b| a.model == b.model) {
            let pipeline = self.models[draws[0].model].pipeline;
            let scaled = |rows: &[u32]| self.dataset.inputs.scaled(&rows[start..][..draws.len()], &pipeline.encoder);
            parts.push(Shuffled::new(pipeline, scaled(rows), scaled(donors), self.backend)?);
            start += draws.len();
        }
        Ok(parts)
    }
}
