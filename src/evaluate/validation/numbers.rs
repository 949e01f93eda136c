//! Every score of predicted numbers, with its interval.

use super::{Measure, Statistic};
use crate::dataset::Units;
use crate::evaluate::Rate;
use crate::evaluate::influence::Linearised;
use crate::task::{Band, NumberTruth, row_means};

/// Each pass predicts every row. `band` must not have been fitted on these rows.
pub(super) fn measures(truth: &NumberTruth, passes: &[&[f64]], band: Option<&Band>, units: &Units) -> Vec<Measure> {
    let rows = truth.values.len();
    let by_row = |size: fn(f64) -> f64| row_means(rows, passes.iter().map(|pass| truth.residuals(pass).map(size)));
    let squares = by_row(|residual| residual * residual);
    let guessed_squares: Vec<f64> = truth.guess_errors.iter().map(|error| error * error).collect();
    let rmse = |mean: Linearised| {
        Measure::new(Statistic::Rmse, mean.value.sqrt(), mean.log_interval(units).map(|ends| ends.map(f64::sqrt)))
    };
    let r2 = |left: Linearised| {
        Measure::new(
            Statistic::R2,
            1.0 - left.value,
            left.log_interval(units).map(|[low, high]| [1.0 - high, 1.0 - low]),
        )
    };
    let mae = |mean: Linearised| Measure::new(Statistic::Mae, mean.value, mean.log_interval(units));
    let bias = |mean: Linearised| Measure::new(Statistic::Bias, mean.value, mean.interval(units));
    let coverage = |band: &Band| {
        let is_within = |(value, &prediction): (&f64, &f64)| {
            let [lower, upper] = band.interval(prediction);
            f64::from((lower..=upper).contains(value))
        };
        let hits = row_means(rows, passes.iter().map(|pass| truth.values.iter().zip(*pass).map(is_within)));
        let rate = Rate::new(&hits, &vec![1.0; rows], units)?;
        Measure::new(Statistic::Coverage, rate.value, Some(rate.interval))
    };
    let measures = [
        Linearised::mean(&squares).and_then(rmse),
        Linearised::mean(&by_row(f64::abs)).and_then(mae),
        Linearised::ratio(&squares, &guessed_squares).and_then(r2),
        Linearised::mean(&by_row(|residual| -residual)).and_then(bias),
        band.and_then(coverage),
    ];
    measures.into_iter().flatten().collect()
}
