//! The ROC curve and the calibration curve.

use serde::{Deserialize, Serialize};

use super::{HeldOut, calibration};
use crate::summaries::mean;
use crate::task::{CalibrationBin, Predicted, Tie};

const ROC_POINTS: usize = 200;

/// One candidate's curves on held-out rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Curves {
    /// The candidate.
    pub name: String,
    /// The true positive rate at evenly spaced false positive rates from 0 to 1, averaged over classes if there are
    /// more than two.
    pub roc: Vec<f32>,
    /// In bins of equal count.
    pub calibration: Vec<CalibrationBin>,
}

impl Curves {
    /// `None` for numbers.
    pub(crate) fn new(name: &str, held_out: &HeldOut, predicted: &Predicted) -> Option<Self> {
        let rankings = held_out.truth.with_probabilities(predicted)?.rankings();
        let each: Vec<Vec<f64>> = rankings.iter().filter_map(|ranking| roc(ranking.ties(|_| 1.0).collect())).collect();
        let average = |point: usize| mean(each.iter().map(|curve| curve[point])).map(|rate| rate as f32);
        let roc = (0..=ROC_POINTS).filter_map(average).collect();
        Some(Self { name: name.into(), roc, calibration: calibration::curve(held_out, predicted) })
    }
}

/// `ties` go from the lowest probability up.
fn roc(mut ties: Vec<Tie>) -> Option<Vec<f64>> {
    let negatives: f64 = ties.iter().map(|tie| tie.negatives).sum();
    let positives: f64 = ties.iter().map(|tie| tie.positives).sum();
    let mut above = Tie::default();
    let rate_at = |point: usize| {
        let allowed = negatives * point as f64 / ROC_POINTS as f64;
        while let Some(tie) = ties.pop_if(|tie| above.negatives + tie.negatives <= allowed) {
            above.negatives += tie.negatives;
            above.positives += tie.positives;
        }
        let partly = ties.last().map_or(0.0, |tie| tie.positives * (allowed - above.negatives) / tie.negatives);
        (above.positives + partly) / positives
    };
    (negatives > 0.0 && positives > 0.0).then(|| (0..=ROC_POINTS).map(rate_at).collect())
}
