//! Permutation importance of the table's own columns, on held-out rows.

use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::Serialize;

use super::HeldOut;
use crate::config::Metric;
use crate::dataset::Dataset;
use crate::model::{Classifier, Decision, softmax};
use crate::random::Key;
use crate::{Backend, Result};

/// Rows scored for each column. Fewer held-out rows are reused with other shuffles, and very many columns get fewer.
const ROWS: (usize, usize) = (100, 4000);
/// Columns × parameters × rows.
const WORK: usize = 10_000_000_000;

/// How much worse the recommended candidate gets when one column is shuffled.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Importance {
    /// The column.
    pub column: String,
    /// What the deciding score loses.
    pub score_lost: f64,
    /// What the log-loss rises by.
    pub log_loss_added: f64,
}

/// Each of `fits` is a model with rows that it was not fitted on. The most important column comes first.
pub(crate) fn importance(
    fits: &[(&Classifier, &[u32])],
    dataset: &Dataset,
    (metric, decision): (Metric, Decision),
    backend: &Backend,
    key: Key,
) -> Result<Vec<Importance>> {
    let Some((first, _)) = fits.first() else { return Ok(Vec::new()) };
    let width = dataset.inputs.width();
let classes = dataset.classes();
let mut random = key.stream();
    let mut pool: Vec<(usize, u32)> =
        fits.iter().enumerate().flat_map(|(fit, (_, rows))| rows.iter().map(move |&row| (fit, row))).collect();
    pool.shuffle(&mut random);
    let work_per_row = dataset.inputs.columns.len() * (first.network.parameters.len() + 50 * width);
    let wanted = (WORK / work_per_row).clamp(ROWS.0, ROWS.1);
    let count = if wanted < pool.len() { wanted } else { wanted / pool.len() * pool.len() };
    let mut sample: Vec<(usize, u32)> = pool.into_iter().cycle().take(count).collect();
    sample.sort_unstable();
    let rows: Vec<u32> = sample.iter().map(|&(_, row)| row).collect();
    let mut donors = rows.clone();
    donors.shuffle(&mut random);

    let mut parts = Vec::new();
let mut start = 0;
    for same_fit in sample.chunk_by(|a, b| a.0 == b.0) {
        let classifier = fits[same_fit[0].0].0;
        let scaled = |rows: &[u32]| dataset.inputs.scaled::<f32>(&rows[start..][..same_fit.len()], &classifier.scaling);
        parts.push((classifier.on(backend)?, scaled(&rows), scaled(&donors)));
        start += same_fit.len();
    }
    let truth = HeldOut { labels: dataset.labels_of(&rows), groups: None, classes, decision };
    let scores_with = |shuffled: std::ops::Range<usize>| {
        let mut logits = Vec::new();
        for (model, own, donated) in &parts {
            let cells = model.rows_at_once() * width;
            for (own, donated) in own.chunks(cells).zip(donated.chunks(cells)) {
                let mut mixed = own.to_vec();
                for (row, donor) in mixed.chunks_mut(width).zip(donated.chunks(width)) {
                    row[shuffled.clone()].copy_from_slice(&donor[shuffled.clone()]);
                }
                logits.extend(model.logits_of_scaled(mixed)?);
            }
        }
        let scores = truth.with(&softmax(logits, classes)).scores();
        Ok(scores.map_or([0.0; 2], |scores| [scores.get(metric).unwrap_or(0.0), scores.log_loss]))
    };
    let [score, log_loss] = scores_with(0..0)?;
    let spans: Vec<_> = dataset.inputs.spans().map(|(_, span)| span).collect();
    let of_column = |(span, feature): (_, &crate::dataset::Feature)| {
        let [shuffled_score, shuffled_loss] = scores_with(span)?;
        Ok(Importance {
            column: feature.name.clone(),
            score_lost: metric.sign() * (score - shuffled_score),
            log_loss_added: shuffled_loss - log_loss,
        })
    };
    let mut all = spans.into_par_iter().zip(&dataset.schema.features).map(of_column).collect::<Result<Vec<_>>>()?;
    all.sort_by(|a, b| b.score_lost.total_cmp(&a.score_lost).then(b.log_loss_added.total_cmp(&a.log_loss_added)));
    Ok(all)
}
