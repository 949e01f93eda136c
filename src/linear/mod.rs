//! The penalised linear baselines: logistic regression for classes, ridge regression for a number, and the lasso.

mod cholesky;
mod coordinates;
pub(crate) mod covariance;
mod lasso;
pub(crate) mod lbfgs;
mod logistic;
pub(crate) mod loss;
mod ridge;
#[cfg(test)]
mod tests;

pub(crate) use self::cholesky::{Inverse, cholesky, independent_columns};
pub(crate) use self::lasso::{lasso, may_be_sparse};
use self::logistic::logistic;
use self::ridge::ridge;
use crate::cca::Sample;
use crate::dataset::dealing::{self, SetAside};
use crate::model::Pipeline;
use crate::random::Key;

/// With this many rows for each input the penalty hardly matters, and a weak one is taken without a search.
const AMPLE_ROWS_PER_INPUT: usize = 200;
const AMPLE_PENALTY: f64 = 0.1;
/// For rows of which no unit can be held out.
const UNTESTED_PENALTY: f64 = 1.0;
const INNER_FOLDS: usize = 4;
/// With more rows than this, one of the folds judges well enough.
const MOST_ROWS_FOR_ALL_FOLDS: usize = 2000;

pub(crate) struct LinearFit {
    pub pipeline: Pipeline,
    pub penalty: f64,
    pub converged: bool,
}

/// Logistic regression for classes, and ridge regression for a number.
pub(crate) fn penalised(sample: Sample, key: Key) -> LinearFit {
    if sample.dataset.targets.classes().is_some() { logistic(sample, key) } else { ridge(sample, key) }
}

/// `search` picks the penalty on splits of the sample's rows, which keep units whole and have no empty side.
fn choose_penalty(sample: Sample, key: Key, search: impl FnOnce(&[SetAside]) -> f64) -> f64 {
    let Sample { dataset, rows, .. } = sample;
    if rows.len() >= AMPLE_ROWS_PER_INPUT * dataset.inputs.width() {
        return AMPLE_PENALTY;
    }
    let folds = dealing::deal(dataset, rows, &[1.0; INNER_FOLDS], key);
    let used = if rows.len() > MOST_ROWS_FOR_ALL_FOLDS { 1 } else { INNER_FOLDS };
    let splits: Vec<SetAside> = (0..used)
        .map(|fold| SetAside { kept: dealing::all_but(&folds, fold), aside: folds[fold].clone() })
        .filter(|split| !split.kept.is_empty() && !split.aside.is_empty())
        .collect();
    if splits.is_empty() { UNTESTED_PENALTY } else { search(&splits) }
}
