//! The expected values are from scikit-learn, SciPy and statsmodels; each test names the call.

use super::statistics::{Design, Estimate, holm, wilson};
use super::*;
use crate::config::Metric;
use crate::model::Decision;
use crate::random::Key;

#[track_caller]
fn assert_near<const N: usize>(found: [f64; N], expected: [f64; N]) {
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-7), "{found:?} is not {expected:?}");
}

const DIFFERENCES: [f64; 10] = [0.02, 0.01, -0.005, 0.03, 0.015, 0.0, 0.025, 0.01, 0.02, -0.01];

/// `accuracy_score`, `balanced_accuracy_score`, `log_loss`, `roc_auc_score(multi_class="ovr")`, `confusion_matrix`.
#[test]
fn scores_of_three_classes() {
    let probabilities = [
        [0.7, 0.2, 0.1],
        [0.5, 0.3, 0.2],
        [0.2, 0.5, 0.3],
        [0.3, 0.3, 0.4],
        [0.1, 0.8, 0.1],
        [0.25, 0.35, 0.4],
        [0.6, 0.3, 0.1],
        [0.1, 0.2, 0.7],
        [0.2, 0.2, 0.6],
        [0.05, 0.5, 0.45],
    ];
    let labels = vec![0, 0, 0, 0, 1, 1, 1, 2, 2, 2];
    let truth = HeldOut { labels, groups: None, classes: 3, decision: Decision::Likeliest };
    let predictions = truth.with(probabilities.as_flattened());
    let scores = predictions.scores().unwrap();
    let found = [scores.accuracy, scores.balanced_accuracy, scores.log_loss, scores.auc.unwrap()];
    assert_near(found, [0.5, 0.5, 0.800_617_958, 0.858_134_921]);
    assert_eq!(predictions.confusion(), [[2, 1, 1], [1, 1, 1], [0, 1, 2]]);
}

/// `roc_auc_score` with ties and with `sample_weight`, `calibration_curve`, and `confusion_matrix(y, p >= 0.4)`.
#[test]
fn scores_of_two_classes() {
    let probabilities = [0.05, 0.15, 0.15, 0.35, 0.45, 0.45, 0.65, 0.85, 0.85, 0.95].map(|p| [1.0 - p, p]);
    let decision = Decision::Threshold { positive: 1, threshold: 0.4 };
    let truth = HeldOut { labels: vec![0, 0, 1, 0, 1, 0, 1, 1, 0, 1], groups: None, classes: 2, decision };
    let passes = [probabilities.as_flattened().to_vec()];
    let predictions = truth.with(&passes[0]);
let weights = [1.0, 2.0, 0.0, 1.0, 3.0, 1.0, 0.0, 1.0, 2.0, 1.0];
    let weighted = bootstrap::Rescorer::new(Metric::Auc, &truth, &passes).score(&truth, &weights).unwrap();
    assert_near([predictions.scores().unwrap().auc.unwrap(), weighted], [0.74, 0.757_142_857]);
    let observed: Vec<f64> = predictions.calibration().iter().map(|bin| bin.observed).collect();
    assert_eq!(observed, [0.0, 0.5, 0.0, 0.5, 1.0, 0.5, 1.0]);
    let rates = BinaryScores::new(&truth, &passes, &["no".into(), "yes".into()], Key::new(0)).unwrap();
    let rates =
        [rates.sensitivity, rates.specificity, rates.positive_predictive_value, rates.negative_predictive_value];
    assert_near(rates.map(|rate| rate.unwrap().value), [4.0 / 5.0, 3.0 / 5.0, 4.0 / 6.0, 3.0 / 4.0]);
}

/// `t.sf`, `t.interval` and `t.ppf` on 9 degrees of freedom, with `sqrt((1/10 + 1/4) * d.var(ddof=1))` as the scale.
#[test]
fn the_corrected_resampled_t_test() {
    let design = Design::folds(5, 10);
    let error = design.standard_error(DIFFERENCES.into_iter());
    let estimate = Estimate { value: mean(DIFFERENCES).unwrap(), error, freedom: design.freedom, reach: 1.0 };
    assert_near([error, estimate.p(), estimate.bound(0.95)], [0.007_770_135, 0.086_499_110, 0.025_743_535]);
    assert_near(estimate.interval(), [-0.006_077_267, 0.029_077_267]);
}

/// `multipletests(method="holm")`, `binomtest(7, 20).proportion_ci(method="wilson")` and `numpy.quantile`.
#[test]
fn holm_wilson_and_quantiles() {
    assert_near(holm(&[0.01, 0.04, 0.03, 0.005, 0.6], 5).try_into().unwrap(), [0.04, 0.09, 0.09, 0.025, 0.6]);
    assert_near(wilson(7.0, 20.0), [0.181_191_824, 0.567_145_723]);
    assert_near([0.025, 0.5, 0.9].map(|share| quantile(DIFFERENCES, share).unwrap()), [-0.008_875, 0.0125, 0.0255]);
}

#[test]
fn the_verdict_follows_the_gain_its_spread_and_the_margin() {
    let labels = (0..1000).map(|row| row % 2).collect();
    let truth = HeldOut { labels, groups: None, classes: 2, decision: Decision::Likeliest };
    let passes = [vec![0.5; 2000]];
let base = [0.8; 10];
    let answer =
        |gain: f64, spread: f64, failed: usize| {
            let scores = DIFFERENCES.map(|difference| 0.8 + gain + spread * (difference - 0.0115));
            let contenders = [("linear", 0, &base), ("network", 1, &scores)].map(|(name, depth, split_scores)| {
                Contender { name, depth, size: None, parameters: 1 + depth, split_scores, passes: &passes }
            });
            let rules = Rules { metric: Metric::Accuracy, margin: 0.01, tolerance: 0.0, folds: Some(5) };
            let contest = Contest::new(contenders.into(), &truth, rules, Key::new(0)).unwrap();
            contest.verdict(&contest.recommend(), failed).unwrap().answer
        };
    assert_eq!(answer(0.03, 1.0, 0), Answer::NetworkIsBetter);
    assert_eq!(answer(0.012, 1.0, 0), Answer::Inconclusive, "over the margin, but not significant");
    assert_eq!(answer(0.0, 1.0, 0), Answer::Inconclusive, "not significant does not mean equal");
    assert_eq!(answer(0.005, 0.2, 0), Answer::LinearIsEnough, "significant, but under the margin");
    assert_eq!(answer(0.0, 0.0, 0), Answer::LinearIsEnough, "no spread at all");
    assert_eq!(answer(0.0, 0.0, 1), Answer::Inconclusive, "a network diverged");
}
