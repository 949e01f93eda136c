//! What a reader must know before trusting the figures.

use super::{CandidateResult, Results};
use crate::config::Metric;
use crate::dataset::Dataset;
use crate::sweep::Plan;
use crate::wording::{counted, listed};

pub(super) fn failures(candidates: &[CandidateResult], plan: &Plan) -> Vec<String> {
    let (networks, baselines): (Vec<_>, Vec<_>) =
        candidates.iter().filter(|one| one.failed_runs > 0).partition(|one| !one.hidden.is_empty());
    let diverged = (!networks.is_empty()).then(|| {
        let runs = counted(networks.iter().map(|one| one.failed_runs).sum(), "run");
        let names = listed(networks.iter().map(|one| &one.name));
        format!(
            "{runs} of {names} diverged and could not be used; lower training.learning_rate from {:?}.",
            plan.recipe.learning_rate
        )
    });
    let unfinished = baselines
        .iter()
        .map(|one| format!("The {} baseline had not converged in {}.", one.name, counted(one.failed_runs, "fit")));
    diverged.into_iter().chain(unfinished).collect()
}

pub(super) fn all(results: &Results, plan: &Plan, dataset: &Dataset) -> Vec<String> {
    let mut notes = failures(&results.candidates, plan);
let metric = results.metric;
let majority = dataset.majority_share();
    notes.extend(plan.notes.iter().cloned());
    if let Some(cca) = results.cca.as_ref().filter(|cca| Some(cca.ridge) != plan.config.cca.ridge) {
        notes.push(format!(
            "The rows are too few for the inputs, or the classes have no spread along some direction, so CCA used a ridge of {}. Its correlations on training rows are no finding.",
            cca.ridge
        ));
    }
    let Some(recommendation) = &results.recommendation else { return notes };
    if metric == Metric::Auc && majority > 0.8 {
        notes.push(format!(
            "Always guessing the commonest class is {:.1}% right, so accuracy says little here; AUC decides.",
            100.0 * majority
        ));
    }
    if plan.folds > 1 && plan.rules.folds.is_none() {
        notes.push(format!("Some fold lacks a class, so {metric} is compared on the pooled out-of-fold predictions, by resampling rows."));
    }
    let shares: Vec<f64> = dataset
        .account
        .classes
        .iter()
        .filter(|(_, rows)| *rows > 0)
        .map(|(_, rows)| *rows as f64 / dataset.own_rows as f64)
        .collect();
    let guessing = match metric {
        Metric::Accuracy => majority,
        Metric::BalancedAccuracy => 1.0 / shares.len() as f64,
        Metric::LogLoss => shares.iter().map(|share| -share * share.ln()).sum(),
        Metric::Auc => 0.5,
    };
    if recommendation.interval.iter().any(|end| metric.sign() * (end - guessing) <= 0.0) {
        notes.push(format!(
            "The recommended candidate is not clearly better than guessing, whose {metric} is {}.",
            metric.show(guessing)
        ));
    }
    if results.binary.as_ref().and_then(|binary| binary.sensitivity).is_some_and(|found| found.value < 0.2) {
        notes.push("Few positives are found at this threshold; a lower evaluation.threshold finds more.".into());
    }
    notes
}
