//! Ridge regression: `α |w|²` beside the summed squared error, with an unpenalised intercept.

use super::{LinearFit, choose_penalty};
use crate::cca::{LeastSquares, Sample};
use crate::dataset::Scaling;
use crate::dataset::dealing::SetAside;
use crate::random::Key;
use crate::task::argmax;

/// Strongest first, so that it wins a tie. One decomposition serves them all, so the path can be long.
const PENALTIES: [f64; 19] =
    [1e6, 3e5, 1e5, 3e4, 1e4, 3e3, 1e3, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001];

/// For a numeric target. The penalty is chosen by cross-validation within the sample.
pub(crate) fn ridge(sample: Sample, key: Key) -> LinearFit {
    fit(sample, choose_penalty(sample, key, |splits| search(sample, splits)))
}

pub(super) fn fit(sample: Sample, penalty: f64) -> LinearFit {
    let pipeline = least_squares(sample).pipeline(penalty / sample.rows.len() as f64);
    LinearFit { pipeline, penalty, converged: true }
}

fn least_squares(sample: Sample<'_>) -> LeastSquares<'_> {
    LeastSquares::new(sample, sample.standard.with_unit_indicators(&sample.dataset.inputs))
}

/// The penalty with the least held-out squared error.
fn search(sample: Sample, splits: &[SetAside]) -> f64 {
    let targets = sample.dataset.targets.numbers().expect("ridge regression is for a numeric target");
    let mut errors = [0.0; PENALTIES.len()];
    for SetAside { kept, aside } in splits {
        let standard = Scaling::standardise(&sample.dataset.inputs, kept);
        let ridges = PENALTIES.map(|penalty| penalty / kept.len() as f64);
        let predictions = least_squares(Sample { rows: kept, standard: &standard, ..sample }).predict(aside, &ridges);
        for (predictions, &row) in predictions.chunks(PENALTIES.len()).zip(aside) {
            for (error, prediction) in errors.iter_mut().zip(predictions) {
                *error += (prediction - targets[row as usize]).powi(2);
            }
        }
    }
    PENALTIES[argmax(&errors.map(|error: f64| -error))]
}
