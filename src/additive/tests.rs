//! The additive model is held to made-up tables whose truth is known.

use rand::RngExt;

use super::fit;
use crate::cca::Sample;
use crate::config::Task;
use crate::dataset::{Dataset, Scaling};
use crate::linear::{LinearFit, penalised};
use crate::model::Basis;
use crate::random::Key;
use crate::table::Source;
use crate::task::Predicted;
use crate::{Backend, BackendChoice, Config};

const ROWS: usize = 1500;
const TRAINING_ROWS: usize = 1000;

/// A table of four inputs, whose last rows are held out.
struct Case {
    dataset: Dataset,
    /// The mean of each row's target.
    truths: Vec<f64>,
}

/// The root mean squared distance from the truth, on the held-out rows.
struct Errors {
    additive: f64,
    linear: f64,
}

impl Case {
    /// `truth` is given inputs that are uniform on ±1, and may change them before they are written.
    fn new(task: Task, truth: impl Fn(usize, &mut [f64; 4]) -> f64) -> Self {
        let mut random = Key::new(0).stream();
        let mut csv = String::from("y,a,b,c,d");
        let mut truths = Vec::new();
        for row in 0..ROWS {
            let mut inputs: [f64; 4] = std::array::from_fn(|_| random.random_range(-1.0..1.0));
            let mean = truth(row, &mut inputs);
            let draw: f64 = random.random_range(0.0..1.0);
            let target = if task == Task::Regression { mean + draw - 0.5 } else { f64::from(draw < mean) };
            csv += &format!("\n{target}");
            csv.extend(inputs.map(|input| format!(",{input}")));
            truths.push(mean);
        }
        let mut config = Config::for_target("y");
        config.data.task = Some(task);
        let source = Source::from_csv(csv.into(), "a test table", &config.data).unwrap();
        Self { dataset: Dataset::read(&source, &config, None).unwrap(), truths }
    }

    fn errors(&self) -> Errors {
        let dataset = &self.dataset;
        let backend = Backend::new(BackendChoice::Auto).unwrap().host();
        let all_rows = dataset.all_own_rows();
        let (rows, held_out) = all_rows.split_at(TRAINING_ROWS);
        let standard = Scaling::standardise(&dataset.inputs, rows);
        let sample = Sample { dataset, rows, standard: &standard, device: &backend.device };
        let error = |fit: &LinearFit| {
            let predicted = fit.pipeline.on(&backend).unwrap().predict(&dataset.inputs, held_out).unwrap();
            let means: Vec<f64> = match predicted {
                Predicted::Numbers(values) => values,
                Predicted::Probabilities { values, .. } => values.chunks(2).map(|row| f64::from(row[1])).collect(),
            };
            let squares = means.iter().zip(&self.truths[TRAINING_ROWS..]).map(|(mean, truth)| (mean - truth).powi(2));
            (squares.sum::<f64>() / held_out.len() as f64).sqrt()
        };
        let additive = fit(sample, &Basis::fit(&dataset.inputs, rows, &standard), Key::new(0));
        assert!(additive.converged);
        Errors { additive: error(&additive), linear: error(&penalised(sample, Key::new(0))) }
    }
}

#[test]
fn a_known_curve_is_recovered() {
    let errors = Case::new(Task::Regression, |_, x| (3.0 * x[0]).sin() + x[1]).errors();
    assert!(errors.additive < 0.06, "{}", errors.additive);
    assert!(errors.linear > 0.3, "{}", errors.linear);
}

#[test]
fn a_u_in_the_log_odds_is_recovered() {
    let errors = Case::new(Task::Classification, |_, x| 1.0 / (1.0 + (1.5 - 4.0 * x[0] * x[0] - x[1]).exp())).errors();
    assert!(errors.additive < 0.08, "{}", errors.additive);
    assert!(errors.linear > 0.15, "{}", errors.linear);
}

#[test]
fn a_linear_truth_stays_straight() {
    let errors = Case::new(Task::Regression, |_, x| x[0] - 0.5 * x[1]).errors();
    assert!(errors.additive < errors.linear + 0.02, "{} against {}", errors.additive, errors.linear);
}

#[test]
fn one_wild_value_does_not_wipe_out_its_column() {
    let case = Case::new(Task::Regression, |row, x| {
        let mean = 2.0 * x[0] * x[0] + x[0];
        if row == 7 {
            x[0] = 1.234e9;
        }
        mean
    });
    let error = case.errors().additive;
    assert!(error < 0.1, "{error}");
}

#[test]
fn a_straight_line_carries_on_through_a_heavy_tail() {
    let case = Case::new(Task::Regression, |_, x| {
        x[0] = (x[0] + 1.02).recip().min(20.0);
        x[0]
    });
    let error = case.errors().additive;
    assert!(error < 0.1, "{error}");
}
