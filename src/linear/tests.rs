//! The linear models are held to recorded values from NumPy and scikit-learn, and their penalties to made-up tables.

use rand::RngExt;

use super::covariance::{Covariance, Entry};
use super::logistic::Design;
use super::loss::Curvature;
use super::{logistic, ridge};
use crate::cca::{Canonical, Sample};
use crate::config::Task;
use crate::dataset::{Dataset, Scaling};
use crate::model::Pipeline;
use crate::random::Key;
use crate::table::Source;
use crate::task::{Predicted, argmax};
use crate::{Backend, BackendChoice, Config};

const IRIS: &str = include_str!("../dataset/iris.csv");
/// The rows of iris whose predictions are recorded.
const RECORDED_ROWS: [u32; 4] = [0, 50, 100, 149];

/// A table and the rows to fit on.
struct Case {
    dataset: Dataset,
    rows: Vec<u32>,
    standard: Scaling,
    backend: Backend,
}

impl Case {
    fn new(csv: &str, target: &str, task: Task) -> Self {
        let mut config = Config::for_target(target);
        config.data.task = Some(task);
        let source = Source::from_csv(csv.into(), "a test table", &config.data).unwrap();
        let dataset = Dataset::read(&source, &config, None).unwrap();
        let rows = dataset.all_own_rows();
        let standard = Scaling::standardise(&dataset.inputs, &rows);
        Self { dataset, rows, standard, backend: Backend::new(BackendChoice::Auto).unwrap().host() }
    }

    /// `petal_width` from the other measurements and the species.
    fn petal_width() -> Self {
        Self::new(IRIS, "petal_width", Task::Regression)
    }

    /// Uniform inputs, and a target that is `signal` times a mix of three, plus `noise` times a value of its own.
    fn generated(rows: usize, inputs: usize, signal: f64, noise: f64) -> Self {
        let mut random = Key::new(0).stream();
        let mut csv = String::from("y");
        csv.extend((0..inputs).map(|input| format!(",x{input}")));
        for _ in 0..rows {
            let values: Vec<f64> = (0..=inputs).map(|_| random.random_range(-1.0..1.0)).collect();
            csv += &format!("\n{}", signal * (values[1] - 0.5 * values[2] + 0.3 * values[3]) + noise * values[0]);
            csv.extend(values[1..].iter().map(|value| format!(",{value}")));
        }
        Self::new(&csv, "y", Task::Regression)
    }

    fn on_rows(self, rows: Vec<u32>) -> Self {
        Self { standard: Scaling::standardise(&self.dataset.inputs, &rows), rows, ..self }
    }

    fn sample(&self) -> Sample<'_> {
        Sample { dataset: &self.dataset, rows: &self.rows, standard: &self.standard, device: &self.backend.device }
    }

    fn predict(&self, pipeline: &Pipeline, rows: &[u32]) -> Predicted {
        pipeline.on(&self.backend).unwrap().predict(&self.dataset.inputs, rows).unwrap()
    }

    fn assert_predicts(&self, pipeline: &Pipeline, rows: &[u32], expected: &[f64]) {
        assert_close(self.predict(pipeline, rows).numbers().unwrap(), expected, 1e-5);
    }
}

fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let is_close = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < tolerance);
    assert!(is_close, "{found:?} is not {expected:?}");
}

/// `LogisticRegression(C=1, tol=1e-12).fit(scale(x), y).coef_`.
#[test]
fn logistic_regression_matches_scikit_learn() {
    let expected = [
        [-1.074_066, 1.160_115, -1.930_692, -1.811_556],
        [0.587_810, -0.361_841, -0.363_431, -0.826_270],
        [0.486_256, -0.798_274, 2.294_123, 2.637_826],
    ];
    let case = Case::new(IRIS, "species", Task::Classification);
    let fit = Design::new(case.sample()).fit(1.0);
    let by_input: Vec<f64> = (0..4).flat_map(|input| expected.map(|class| class[input])).collect();
    let weights: Vec<f64> = fit.pipeline.body.main().network.parameters[..12].iter().copied().map(f64::from).collect();
    assert!(fit.converged);
    assert_close(&weights, &by_input, 1e-3);
}

/// At the least of the penalised loss, each weight times the penalty is the sum of its input times the residuals.
#[test]
fn a_wide_table_is_fitted_to_the_same_optimum_through_its_rotation() {
    const PENALTY: f64 = 3.0;
    let mut random = Key::new(0).stream();
    let mut csv = String::from_iter((0..70).map(|input| format!("x{input},"))) + "y";
    for row in 0..18 {
        let cells = (0..70).map(|_| format!("{},", random.random_range(-1.0..1.0)));
        csv += &format!("\n{}class{}", String::from_iter(cells), row % 3);
    }
    let case = Case::new(&csv, "y", Task::Classification);
    let pipeline = Design::new(case.sample()).fit(PENALTY).pipeline;
    let Predicted::Probabilities { values, .. } = case.predict(&pipeline, &case.rows) else { panic!("of classes") };
    let scaled: Vec<f64> = case.dataset.inputs.scaled(&case.rows, &pipeline.encoder);
    let pull = |index: usize| {
        let residual = |row: usize| f64::from(row % 3 == index % 3) - f64::from(values[row * 3 + index % 3]);
        (0..18).map(|row| scaled[row * 70 + index / 3] * residual(row)).sum::<f64>() / PENALTY
    };
    let weights = pipeline.body.main().network.parameters[..210].iter().copied().map(f64::from);
    assert_close(&Vec::from_iter(weights), &Vec::from_iter((0..210).map(pull)), 1e-4);
}

#[test]
fn the_logistic_search_passes_the_flat_start_of_a_small_table_of_categories() {
    let mut csv = String::from("colour,size,y");
    for row in 0..36_usize {
        let colour = ["red", "green", "blue"][row % 3];
        let size = ["s", "m", "l", "xl"][row % 4];
        csv += &format!("\n{colour},{size},{}", if colour == "red" { "yes" } else { "no" });
    }
    let case = Case::new(&csv, "y", Task::Classification);
    let classes = case.dataset.targets.classes().unwrap();
    let fit = logistic(case.sample(), Key::new(0));
    let predicted = case.predict(&fit.pipeline, &case.rows);
    let labels: Vec<u32> = predicted.probabilities().unwrap().chunks(2).map(|row| argmax(row) as u32).collect();
    assert_eq!(labels, classes.labels);
}

/// `x @ numpy.linalg.lstsq(x, y)[0]`, where `x` has a column of ones.
#[test]
fn least_squares_matches_numpy() {
    let case = Case::petal_width();
    let fit = Canonical::fit(case.sample(), 0.0);
    assert_eq!(fit.ridge, 0.0);
    assert_close(fit.correlations(), &[0.976_638_470_315], 1e-10);
    case.assert_predicts(&fit.linear(), &RECORDED_ROWS, &[0.239_686_1, 1.437_834_1, 2.240_229_1, 1.986_759_9]);
}

/// `Ridge(alpha=10).fit(x, y).predict(x)`, with the measurements standardised and the species as 0 or 1.
#[test]
fn ridge_regression_matches_scikit_learn() {
    let case = Case::petal_width();
    let fit = ridge::fit(case.sample(), 10.0);
    case.assert_predicts(&fit.pipeline, &RECORDED_ROWS, &[0.290_697, 1.523_023_3, 2.082_767_9, 1.812_786_9]);
}

/// The same with `Ridge(alpha=1)`, standardised and fitted on four rows.
#[test]
fn ridge_regression_matches_scikit_learn_with_more_inputs_than_rows() {
    let case = Case::petal_width().on_rows(vec![0, 1, 50, 100]);
    let fit = ridge::fit(case.sample(), 1.0);
    case.assert_predicts(&fit.pipeline, &RECORDED_ROWS, &[0.331_807_2, 1.532_540_9, 2.182_908_3, 1.859_746_5]);
}

#[test]
fn the_ridge_penalty_is_weak_for_a_clean_signal_and_strong_for_noise() {
    assert!(ridge(Case::generated(100, 30, 1.0, 0.01).sample(), Key::new(0)).penalty <= 1.0);
    assert!(ridge(Case::generated(100, 30, 0.0, 1.0).sample(), Key::new(0)).penalty >= 30.0);
}

#[test]
fn cca_shrinks_a_fold_and_the_whole_table_alike() {
    let case = Case::generated(100, 93, 1.0, 1.0);
    assert_eq!(Canonical::fit(case.sample(), 0.0).ridge, 1.7);
    assert_eq!(Canonical::fit(case.on_rows((0..80).collect()).sample(), 0.0).ridge, 2.1);
}

#[test]
fn cca_keeps_an_exact_fit_exact() {
    let case = Case::generated(40, 10, 1.0, 0.0);
    let fit = Canonical::fit(case.sample(), 0.0);
    case.assert_predicts(&fit.linear(), &case.rows, case.dataset.targets.numbers().unwrap());
}

/// The inverse of `[[4, 2], [2, 3]]` is `[[3, -2], [-2, 4]] / 8`.
#[test]
fn the_covariance_inverts_the_penalised_curvature() {
    let ridge = (0..3).map(|piece| Entry { row: piece, column: piece, value: 1.0 });
    let curvature = Curvature { coupled: vec![3.0, 2.0, 2.0, 2.0], uncoupled: vec![4.0] };
    let covariance = Covariance::new(&curvature, ridge);
    let mut found = covariance.times(&[8.0, 16.0, 5.0]);
    found.extend([covariance.at(1, 0), covariance.at(2, 2)]);
    let expected = [-1.0, 6.0, 1.0, -0.25, 0.2];
    assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-8), "{found:?}");
}
