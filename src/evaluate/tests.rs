//! The expected values are from scikit-learn, SciPy and statsmodels; each test names the call.

use super::statistics::{Design, Estimate, holm, wilson};
use super::*;
use crate::config::Metric;
use crate::dataset::{Unit, Units};
use crate::random::Key;
use crate::summaries::{mean, quantile};
use crate::task::{ClassScores, Classes, Decision, Head, Predicted, Rescorer, Scores, Targets, Truth};

fn classes(labels: Vec<u32>, count: usize, decision: Decision) -> HeldOut {
    let units = Units::rows(labels.len());
    HeldOut { truth: Truth::new(Targets::Classes(Classes { labels, count }), Head::Softmax, decision), units }
}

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
    let held_out = classes(labels, 3, Decision::Likeliest);
    let predictions = held_out.truth.classes().unwrap().with(probabilities.as_flattened());
    let scores = predictions.scores().unwrap();
    let found = [scores.accuracy, scores.balanced_accuracy, scores.log_loss, scores.auc.unwrap()];
    assert_near(found, [0.5, 0.5, 0.800_617_958, 0.858_134_921]);
    assert_eq!(predictions.confusion(), [[2, 1, 1], [1, 1, 1], [0, 1, 2]]);
}

/// `roc_auc_score` with ties and with `sample_weight`, and `confusion_matrix(y, p >= 0.4)`.
#[test]
fn scores_of_two_classes() {
    let probabilities = [0.05, 0.15, 0.15, 0.35, 0.45, 0.45, 0.65, 0.85, 0.85, 0.95].map(|p| [1.0 - p, p]);
    let decision = Decision::Threshold { positive: 1, threshold: 0.4 };
    let held_out = classes(vec![0, 0, 1, 0, 1, 0, 1, 1, 0, 1], 2, decision);
    let passes = [Predicted::Probabilities { values: probabilities.as_flattened().to_vec(), classes: 2 }];
    let predictions = held_out.truth.with_probabilities(&passes[0]).unwrap();
    let weights = [1.0, 2.0, 0.0, 1.0, 3.0, 1.0, 0.0, 1.0, 2.0, 1.0];
    let weighted = Rescorer::new(Metric::Auc, &held_out.truth, &passes).score(&weights).unwrap();
    assert_near([predictions.scores().unwrap().auc.unwrap(), weighted], [0.74, 0.757_142_857]);
    // The seven bins that hold rows have gaps of 0.05, 0.7, 0.35, 0.1, 0.35, 0.7 and 0.05.
    assert_near([predictions.calibration_error()], [0.23]);
    let scores = held_out.truth.scores(&passes[0]).unwrap();
    let classes = &["no".into(), "yes".into()];
    let rates = Assessment { held_out: &held_out, passes: &passes, scores, classes, band: None }.binary().unwrap();
    let rates =
        [rates.sensitivity, rates.specificity, rates.positive_predictive_value, rates.negative_predictive_value];
    assert_near(rates.map(|rate| rate.unwrap().value), [4.0 / 5.0, 3.0 / 5.0, 4.0 / 6.0, 3.0 / 4.0]);
}

/// `t.sf`, `t.interval` and `t.ppf` on 9 degrees of freedom, with `sqrt((1/10 + 1/4) * d.var(ddof=1))` as the scale.
#[test]
fn the_corrected_resampled_t_test() {
    let design = Design::folds(vec![200.0; 10], 0.25, 1000);
    let error = design.standard_error(DIFFERENCES.into_iter());
    let estimate =
        Estimate { value: mean(DIFFERENCES).unwrap(), error, freedom: design.freedom, resolution: 0.001, reach: 1.0 };
    assert_near([error, estimate.p(), estimate.upper_bound(0.05)], [0.007_770_135, 0.086_499_110, 0.025_743_535]);
    assert_near(estimate.interval(), [-0.006_077_267, 0.029_077_267]);
}

/// `multipletests(method="holm")`, `binomtest(7, 20).proportion_ci(method="wilson")` and `numpy.quantile`.
#[test]
fn holm_wilson_and_quantiles() {
    assert_near(holm(&[0.01, 0.04, 0.03, 0.005, 0.6], 5).try_into().unwrap(), [0.04, 0.09, 0.09, 0.025, 0.6]);
    assert_near(wilson(7.0, 20.0), [0.181_191_824, 0.567_145_723]);
    assert_near([0.025, 0.5, 0.9].map(|share| quantile(DIFFERENCES, share).unwrap()), [-0.008_875, 0.0125, 0.0255]);
}

/// `root_mean_squared_error`, `mean_absolute_error` and `r2_score`, whose guess is here the training rows' mean too.
#[test]
fn scores_of_numbers() {
    let head = Head::Identity { shift: 2.875, scale: 1.0 };
    let truth = Truth::new(Targets::Numbers(vec![3.0, -0.5, 2.0, 7.0]), head, Decision::Likeliest);
    let scores = truth.scores(&Predicted::Numbers(vec![2.5, 0.0, 2.0, 8.0])).unwrap().numbers().unwrap();
    assert_near([scores.rmse, scores.mae, scores.r2.unwrap()], [0.612_372_436, 0.5, 0.948_608_137]);
}

/// A linear model and a network, by their accuracies on ten splits of two even classes.
struct Duel {
    held_out: HeldOut,
    metric: Metric,
    gain: f64,
    spread: f64,
    /// Of the linear model and of the network.
    log_losses: [f64; 2],
    base: f64,
    failed: usize,
}

impl Duel {
    fn new(gain: f64, spread: f64) -> Self {
        let held_out = classes((0..1000).map(|row| row % 2).collect(), 2, Decision::Likeliest);
        Self { held_out, metric: Metric::Accuracy, gain, spread, log_losses: [0.4; 2], base: 0.8, failed: 0 }
    }

    fn verdict(&self) -> Verdict {
        let passes = [Predicted::Probabilities { values: vec![0.5; 2 * self.held_out.truth.rows()], classes: 2 }];
        let ahead = DIFFERENCES.map(|difference| self.base + self.gain + self.spread * (difference - 0.0115));
        let split_scores = [[self.base; 10], ahead];
        let contender = |depth: usize| {
            let accuracy = mean(split_scores[depth]).unwrap();
            let log_loss = self.log_losses[depth];
            Contender {
                name: ["linear", "network"][depth],
                rung: Some([Rung::Linear, Rung::Network][depth]),
                depth,
                size: None,
                parameters: 1 + depth,
                scores: Scores::Classes(ClassScores {
                    accuracy,
                    balanced_accuracy: accuracy,
                    log_loss,
                    auc: Some(accuracy),
                    calibration_error: 0.0,
                }),
                split_scores: &split_scores[depth],
                passes: &passes,
            }
        };
        let criteria = Criteria { metric: self.metric, margin: 0.01, tolerance: 0.0 };
        let comparison = Comparison::Folds { weights: vec![1.0; 10], test_to_train: 0.25 };
        let contest =
            Contest::new(vec![contender(0), contender(1)], &self.held_out, criteria, comparison, Key::new(0)).unwrap();
        contest.verdict(&contest.recommend().unwrap(), self.failed).unwrap()
    }
}

#[test]
fn the_verdict_follows_the_gain_its_spread_and_the_margin() {
    let answer = |gain: f64, spread: f64| Duel::new(gain, spread).verdict().answer;
    assert_eq!(answer(0.03, 1.0), Answer::NetworkIsBetter);
    assert_eq!(answer(0.012, 1.0), Answer::Inconclusive, "over the margin, but not significant");
    assert_eq!(answer(0.0, 1.0), Answer::Inconclusive, "not significant does not mean equal");
    assert_eq!(answer(0.005, 0.2), Answer::LinearIsEnough, "significant, but under the margin");
    assert_eq!(answer(0.0, 0.0), Answer::LinearIsEnough, "no spread at all");
    assert_eq!(Duel { failed: 1, ..Duel::new(0.0, 0.0) }.verdict().answer, Answer::Inconclusive, "a network diverged");
}

/// The rule of three, whose exact factor is `-ln 0.05`.
#[test]
fn with_no_disagreement_the_bound_is_three_over_the_units() {
    let bound = |duel: Duel| duel.verdict().gains[0].upper_bound / -f64::ln(0.05);
    let mut in_groups = Duel::new(0.0, 0.0);
    in_groups.held_out.units = Units::new(Unit::Copies, &Vec::from_iter((0..1000).map(|row| row / 25)));
    let held_out = classes((0..1000).map(|row| u32::from(row < 10)).collect(), 2, Decision::Likeliest);
    let rare = Duel { held_out, metric: Metric::BalancedAccuracy, ..Duel::new(0.0, 0.0) };
    assert_near([bound(Duel::new(0.0, 0.0)), bound(in_groups), bound(rare)], [1.0 / 1000.0, 1.0 / 40.0, 1.0 / 10.0]);
}

#[test]
fn among_equals_honest_probabilities_decide() {
    let recommended = |gain: f64| Duel { log_losses: [2.8, 0.5], ..Duel::new(gain, 1.0) }.verdict().recommended;
    assert_eq!([recommended(-0.002), recommended(-0.05)], ["network", "linear"]);
}

#[test]
fn beating_a_baseline_that_is_below_chance_is_no_win() {
    let verdict = Duel { base: 0.42, ..Duel::new(0.08, 0.5) }.verdict();
    assert_eq!((verdict.answer, verdict.recommended.as_str()), (Answer::Inconclusive, "linear"));
    assert!(verdict.summary.starts_with("Nothing predicts"));
}

#[test]
fn a_verdict_names_models_and_losses_as_people_do() {
    let names = ["16", "64-64-64", "64-32-8", "ridge"].map(name_in_words);
    assert_eq!(names, ["one layer of 16", "three layers of 64", "layers of 64, 32 and 8", "ridge regression"]);
    let worse = Duel::new(-0.032, 0.2).verdict().summary;
    assert!(worse.contains("every network was worse") && worse.contains("by 3.2 points"), "{worse}");
    assert!(Duel::new(0.0, 1.0).verdict().summary.contains("(one-sided 95% bound)"));
}
