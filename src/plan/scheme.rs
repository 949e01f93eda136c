//! The way that rows are split into training and scoring.

use serde::{Deserialize, Serialize};

use crate::config::{Config, EvaluationConfig, Method};
use crate::dataset::{Dataset, Timeline};
use crate::{Error, Result, limits};

const DEFAULT_FOLDS: usize = 5;
const DEFAULT_TEST_FRACTION: f64 = 0.25;
/// By default, repeats add no splits past this many.
const MOST_DEFAULT_SPLITS: usize = 50;
/// Up to this many rows, one repeat gives too few held-out predictions to weigh an ensemble by.
const FEW_ROWS: usize = 2000;

/// How rows are split. Every scheme keeps the independent units whole.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Scheme {
    /// Repeated stratified cross-validation.
    Folds {
        /// In each repeat.
        folds: usize,
        /// Each deals the rows afresh.
        repeats: usize,
    },
    /// Cross-validation on the folds that a column gives.
    Given {
        /// Their number.
        folds: usize,
    },
    /// One stratified split.
    Holdout {
        /// The share of rows that is scored.
        fraction: f64,
    },
    /// The latest rows are cut into periods, and each is scored by a model of the rows before it.
    Forward {
        /// The periods.
        folds: usize,
        /// The share of rows in them.
        fraction: f64,
    },
    /// A separate file is scored.
    TestFile {
        /// The folds of the training file that choose the recommended candidate; 0 if it has too few rows.
        folds: usize,
    },
    /// The training rows are scored.
    Resubstitution,
}

impl Scheme {
    /// The share of rows that forward folds score. The first model needs a past to learn from.
    pub(super) const FORWARD_FRACTION: f64 = 0.5;

    /// `scorable` are the own rows that may be held out.
    pub(super) fn resolve(config: &Config, dataset: &Dataset, scorable: &[u32]) -> Result<Self> {
        let evaluation = &config.evaluation;
        let fraction = evaluation.test_fraction.unwrap_or(DEFAULT_TEST_FRACTION);
        let is_forward = dataset.timeline.is_some();
        let most = most_folds(dataset, scorable);
        Ok(match config.method() {
            Method::Resubstitution => Self::Resubstitution,
            Method::Holdout if evaluation.test.is_some() && most < 2 => Self::TestFile { folds: 0 },
            Method::Holdout if evaluation.test.is_some() => {
                Self::TestFile { folds: dealt_folds(config, dataset, most)? }
            }
            Method::Holdout if is_forward => Self::Forward { folds: 1, fraction },
            Method::Holdout => Self::Holdout { fraction },
            Method::CrossValidation if is_forward => {
                let changes = dataset.timeline.as_ref().map_or(0, Timeline::changes);
                let folds = evaluation.folds.unwrap_or(changes.clamp(2, DEFAULT_FOLDS));
                Self::Forward { folds, fraction: Self::FORWARD_FRACTION }
            }
            Method::CrossValidation => match &dataset.folds {
                Some(folds) => Self::Given { folds: given_folds(config, folds)? },
                None => {
                    let folds = dealt_folds(config, dataset, most)?;
                    Self::Folds { folds, repeats: repeats(config, dataset.own_rows, folds)? }
                }
            },
        })
    }

    /// Whether any rows are held out, without which there is no verdict.
    pub fn holds_out(self) -> bool {
        self != Self::Resubstitution
    }

    pub(crate) fn repeats(self) -> usize {
        if let Self::Folds { repeats, .. } = self { repeats } else { 1 }
    }

    /// The scheme that was carried out, if it ended after so many repeats.
    pub(crate) fn ended_after(self, repeats: usize) -> Self {
        if let Self::Folds { folds, .. } = self { Self::Folds { folds, repeats } } else { self }
    }

    /// After how many repeats to first ask whether the verdict is settled. A user who sets them means just that.
    pub(super) fn first_look(self, evaluation: &EvaluationConfig, rows: usize) -> usize {
        match evaluation.until_settled.unwrap_or(evaluation.repeats.is_none()) {
            true if rows > FEW_ROWS => 1,
            true => self.repeats().min(2),
            false => self.repeats(),
        }
    }

    /// Sets the keys that give this scheme again.
    pub(super) fn write_to(self, config: &mut Config) {
        let evaluation = &mut config.evaluation;
        let method = match self {
            Self::Resubstitution => Method::Resubstitution,
            Self::TestFile { .. } => Method::Holdout,
            Self::Holdout { fraction } | Self::Forward { folds: 1, fraction } => {
                evaluation.test_fraction = Some(fraction);
                Method::Holdout
            }
            Self::Given { folds } | Self::Forward { folds, .. } => {
                evaluation.folds = Some(folds);
                evaluation.repeats = Some(1);
                Method::CrossValidation
            }
            Self::Folds { folds, repeats } => {
                evaluation.folds = Some(folds);
                evaluation.repeats = Some(repeats);
                Method::CrossValidation
            }
        };
        evaluation.method = Some(method);
    }

    /// The splits that hold rows out.
    pub(super) fn split_count(self) -> usize {
        match self {
            Self::Folds { folds, repeats } => folds * repeats,
            Self::Given { folds } | Self::Forward { folds, .. } | Self::TestFile { folds } => folds,
            Self::Holdout { .. } | Self::Resubstitution => 1,
        }
    }
}

/// The most folds for which every fold gets a unit or, of independent rows, one of the largest class.
fn most_folds(dataset: &Dataset, rows: &[u32]) -> usize {
    match dataset.targets.classes() {
        Some(classes) if dataset.units.are_rows() => {
            classes.counts(rows).into_iter().fold(2, usize::max).min(rows.len())
        }
        _ => dataset.units.pick(rows).count,
    }
}

fn dealt_folds(config: &Config, dataset: &Dataset, most: usize) -> Result<usize> {
    if most < 2 {
        return Err(Error::setting("evaluation.groups", "all rows are in one group, so none can be held out"));
    }
    let folds = config.evaluation.folds.unwrap_or(most.min(DEFAULT_FOLDS));
    if folds > most {
        let scarce = match dataset.targets.classes() {
            _ if !dataset.units.are_rows() => format!("units ({})", dataset.units.summary()),
            Some(_) => "rows in the largest class".into(),
            None => "rows".into(),
        };
        let problem = format!("there are too few {scarce} for {folds} folds; the most that can work is {most}");
        return Err(Error::setting("evaluation.folds", problem));
    }
    Ok(folds)
}

fn given_folds(config: &Config, fold_of: &[u32]) -> Result<usize> {
    let count = fold_of.iter().collect::<std::collections::HashSet<_>>().len();
    let needed = config.evaluation.folds.unwrap_or(count).max(2);
    if needed != count {
        let problem = format!("the column gives {count} folds, but {needed} are needed");
        return Err(Error::setting("evaluation.fold_column", problem));
    }
    check_splits(count, 1).map(|()| count)
}

fn repeats(config: &Config, rows: usize, folds: usize) -> Result<usize> {
    // Small tables need repeats most, and can afford them best.
    let usual = match rows {
        ..=FEW_ROWS => 5,
        _ if rows <= 50_000 => 3,
        _ => 1,
    };
    let repeats = config.evaluation.repeats.unwrap_or(usual.min((MOST_DEFAULT_SPLITS / folds).max(1)));
    check_splits(folds, repeats).map(|()| repeats)
}

fn check_splits(folds: usize, repeats: usize) -> Result<()> {
    if folds * repeats > limits::SPLITS {
        let problem = format!("{folds} folds in {repeats} repeats are over the limit of {} splits", limits::SPLITS);
        return Err(Error::setting("evaluation.folds", problem));
    }
    Ok(())
}
