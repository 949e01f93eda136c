//! What a reader must know before trusting the figures.

use super::Results;
use super::finalist::Finalist;
use crate::config::Metric;
use crate::evaluate::{BinaryScores, Rung};
use crate::plan::{LARGEST_BALANCED_SHARE, Study};
use crate::{Error, Note};

pub(super) fn failures(finalists: &[Finalist], study: &Study) -> Vec<Note> {
    let (networks, baselines): (Vec<_>, Vec<_>) =
        finalists.iter().filter(|one| one.runs.failed > 0).partition(|one| one.rung == Rung::Network);
    let diverged = (!networks.is_empty()).then(|| Note::Diverged {
        runs: networks.iter().map(|one| one.runs.failed).sum(),
        networks: networks.iter().map(|one| one.name.clone()).collect(),
        epoch: networks.iter().filter_map(|one| one.runs.diverged_in).min().unwrap_or(1),
        learning_rate: study.settings.recipe.learning_rate,
    });
    let unfinished =
        baselines.iter().map(|one| Note::NotConverged { baseline: one.name.clone(), fits: one.runs.failed });
    diverged.into_iter().chain(unfinished).collect()
}

pub(super) fn nothing_fitted(failures: &[Note]) -> Error {
    let causes: String = failures.iter().map(|note| format!(" {note}")).collect();
    Error::Model(format!("no model could be fitted.{causes}"))
}

pub(super) fn cautions(results: &Results, study: &Study) -> Vec<Note> {
    let mut notes = Vec::new();
    if let Some(cca) = results.cca.as_ref().filter(|cca| cca.ridge != study.settings.cca_ridge) {
        notes.push(Note::BaselineRidge { ridge: cca.ridge });
    }
    let majority_share = results.data.majority_share();
    if results.recommendation.is_some() && results.metric == Metric::Auc && majority_share > LARGEST_BALANCED_SHARE {
        notes.push(Note::AucDecides { majority_share });
    }
    if results.binary.as_ref().is_some_and(BinaryScores::finds_few) {
        notes.push(lower_threshold(results).unwrap_or(Note::FewPositivesFound));
    }
    notes
}

fn lower_threshold(results: &Results) -> Option<Note> {
    let &BinaryScores { threshold, sensitivity, specificity, .. } =
        results.validation.as_ref()?.suggested_threshold.as_ref()?;
    Some(Note::LowerThreshold { threshold, sensitivity: sensitivity?.value, specificity: specificity?.value })
}
