//! Which rows train and which score, for each method of evaluation.

use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::config::{Config, EvaluationConfig, Method};
use crate::dataset::Dataset;
use crate::dataset::splits::{all_but, deal, most_folds, set_aside};
use crate::random::Key;
use crate::{Error, Result, limits};

pub(crate) struct Split {
    pub train: Vec<u32>,
    /// Empty for the refit on all rows.
    pub test: Vec<u32>,
    /// The root of the random choices that are made on this split.
    pub key: Key,
}

/// Fills in the method's own keys, and gives the folds in a repeat and the repeats. A single split is one of each.
pub(super) fn resolve(config: &mut Config, dataset: &Dataset) -> Result<(usize, usize)> {
    let method = config.method();
let evaluation = &mut config.evaluation;
    evaluation.method = Some(method);
    if method != Method::CrossValidation {
        if method == Method::Holdout && evaluation.test.is_none() {
            evaluation.test_fraction.get_or_insert(0.25);
        }
        return Ok((1, 1));
    }
    let folds = resolve_folds(evaluation, dataset)?;
    // Small tables need repeats most, and can afford them best.
    let usual_repeats = match dataset.own_rows {
        _ if dataset.folds.is_some() => 1,
        ..=2_000 => 5,
        2_001..=50_000 => 3,
        _ => 1,
    };
    let repeats = *evaluation.repeats.get_or_insert(usual_repeats.min((50 / folds).max(1)));
    if folds * repeats > limits::SPLITS {
        return Err(Error::setting(
            "evaluation.folds",
            format!("{folds} folds in {repeats} repeats are over the limit of {} splits", limits::SPLITS),
        ));
    }
    Ok((folds, repeats))
}

fn resolve_folds(evaluation: &mut EvaluationConfig, dataset: &Dataset) -> Result<usize> {
    if let Some(given) = given_folds(dataset) {
        let count = given.len();
let folds = *evaluation.folds.get_or_insert(given.len());
        let fold_of = dataset.folds.iter().flatten();
        let mut fold_of_group = BTreeMap::new();
        let problem = if count < 2 || folds != count {
            format!("the column gives {count} folds, but {} are needed", if count < 2 { 2 } else { folds })
        } else if dataset
            .groups
            .iter()
            .flatten()
            .zip(fold_of)
            .any(|(group, fold)| fold_of_group.insert(group, fold).is_some_and(|other| other != fold))
        {
            "it puts rows of one group into different folds; drop it or evaluation.groups".into()
        } else {
            return Ok(folds);
        };
        return Err(Error::setting("evaluation.fold_column", problem));
    }
    let most = most_folds(dataset);
    if most < 2 {
        return Err(Error::setting("evaluation.groups", "all rows are in one group, so none can be held out"));
    }
    match *evaluation.folds.get_or_insert(most.min(5)) {
        folds if folds > most => {
            let scarce = if dataset.groups.is_some() { "groups" } else { "rows in the largest class" };
            Err(Error::setting(
                "evaluation.folds",
                format!("there are too few {scarce} for {folds} folds; the most that can work is {most}"),
            ))
        }
        folds => Ok(folds),
    }
}

fn given_folds(dataset: &Dataset) -> Option<Vec<Vec<u32>>> {
    let mut folds: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    dataset.folds.as_ref()?.iter().zip(0..).for_each(|(&fold, row)| folds.entry(fold).or_default().push(row));
    Some(folds.into_values().collect())
}

/// The scored splits in order, then one that trains on all rows unless the last already does.
pub(super) fn make(config: &Config, dataset: &Dataset, (folds, repeats): (usize, usize)) -> Result<Vec<Split>> {
    let own = dataset.all_own_rows();
let key = Key::new(config.seed).named("splits");
    let on_all_rows = |test| Split { train: own.clone(), test, key: key.named("all rows") };
    let mut splits = match (config.method(), config.evaluation.test_fraction) {
        (Method::Resubstitution, _) => return Ok(vec![on_all_rows(own.clone())]),
        (Method::Holdout, Some(fraction)) if config.evaluation.test.is_none() => {
            let (train, test) = set_aside(dataset, &own, fraction, key);
            if train.is_empty() || test.is_empty() {
                return Err(Error::setting(
                    "evaluation.test_fraction",
                    format!("{fraction} leaves one side of the split without rows"),
                ));
            }
            vec![Split { train, test, key: key.child(0) }]
        }
        (Method::Holdout, _) => {
            return Ok(vec![on_all_rows((dataset.own_rows as u32..dataset.labels.len() as u32).collect())]);
        }
        (Method::CrossValidation, _) => {
            let repeat = |repeat| {
                let key = key.child(repeat);
                let parts = given_folds(dataset).unwrap_or_else(|| deal(dataset, &own, &vec![1.0; folds], key));
                (0..folds).into_par_iter().map(move |fold| Split {
                    train: all_but(&parts, fold),
                    test: parts[fold].clone(),
                    key: key.child(fold),
                })
            };
            (0..repeats).into_par_iter().flat_map(repeat).collect()
        }
    };
    splits.push(on_all_rows(Vec::new()));
    Ok(splits)
}
