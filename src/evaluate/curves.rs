//! The ROC curve and the calibration curve.

use serde::Serialize;

use super::Predictions;
use crate::model::argmax;

const BINS: usize = 10;
const ROC_POINTS: usize = 200;

/// One candidate's curves on held-out rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Curves {
    /// The candidate.
    pub name: String,
    /// The true positive rate at evenly spaced false positive rates from 0 to 1, averaged over classes if there are more than two.
    pub roc: Vec<f32>,
    /// The bins that hold any rows.
    pub calibration: Vec<CalibrationBin>,
}

/// Rows with like probabilities: of the positive class of two, otherwise of the predicted class.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct CalibrationBin {
    /// Their mean probability.
    pub stated: f64,
    /// How often that class was the true one.
    pub observed: f64,
    /// Their share of all rows.
    pub share: f64,
}

impl Predictions<'_> {
    pub(super) fn calibration(self) -> Vec<CalibrationBin> {
        let mut bins = [(0.0, 0.0, 0.0); BINS];
        for (row, label) in self.rows() {
            let class = self.truth.decision.positive().unwrap_or_else(|| argmax(row));
            let probability = f64::from(row[class]);
            let (rows, stated, observed) = &mut bins[((probability * BINS as f64) as usize).min(BINS - 1)];
            *rows += 1.0;
            *stated += probability;
            *observed += f64::from(class == label);
        }
        let all = self.truth.labels.len() as f64;
        let filled = bins.into_iter().filter(|(rows, ..)| *rows > 0.0);
        filled
            .map(|(rows, stated, observed)| CalibrationBin {
                stated: stated / rows,
                observed: observed / rows,
                share: rows / all,
            })
            .collect()
    }

    pub fn curves(self, name: &str) -> Curves {
        let each: Vec<Vec<f64>> =
            self.rankings().iter().filter_map(|ranking| roc(ranking.ties(|_| 1.0).collect())).collect();
        let average = |point| super::mean(each.iter().map(|curve: &Vec<f64>| curve[point])).map(|rate| rate as f32);
        Curves {
            name: name.into(),
            roc: (0..=ROC_POINTS).filter_map(average).collect(),
            calibration: self.calibration(),
        }
    }
}

/// `ties` are the negatives and positives at each probability, lowest first.
fn roc(mut ties: Vec<[f64; 2]>) -> Option<Vec<f64>> {
    let [negatives, positives] = [0, 1].map(|side| ties.iter().map(|tie| tie[side]).sum::<f64>());
    let mut false_alarms = 0.0;
let mut found = 0.0;
    let rate_at = |point: usize| {
        let allowed = negatives * point as f64 / ROC_POINTS as f64;
        while let Some([more_false, more_found]) = ties.pop_if(|tie| false_alarms + tie[0] <= allowed) {
            false_alarms += more_false;
            found += more_found;
        }
        (found + ties.last().map_or(0.0, |tie| tie[1] * (allowed - false_alarms) / tie[0])) / positives
    };
    (negatives > 0.0 && positives > 0.0).then(|| (0..=ROC_POINTS).map(rate_at).collect())
}
