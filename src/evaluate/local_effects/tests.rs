use rand::RngExt;

use super::Probe;
use crate::config::Task;
use crate::dataset::{Dataset, Scaling};
use crate::model::{Network, Pipeline, Shape};
use crate::random::Key;
use crate::table::Source;
use crate::task::{Decision, Head};
use crate::{Backend, BackendChoice, Config};

const ROWS: usize = 1000;
const IDENTITY: Head = Head::Identity { shift: 0.0, scale: 1.0 };

/// A hidden unit: a ReLU of a weighted sum of inputs, and its weight in the last output.
struct Hinge {
    inputs: Vec<(usize, f32)>,
    weight: f32,
}

fn hinge(inputs: &[(usize, f32)], weight: f32) -> Hinge {
    Hinge { inputs: inputs.to_vec(), weight }
}

/// `|a + b| - |a - b|`, which has the sign of their product and no first-order effect.
fn saddle(a: usize, b: usize) -> Vec<Hinge> {
    let signs: [[f32; 2]; 4] = [[1.0, 1.0], [-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0]];
    signs.into_iter().map(|[first, second]| hinge(&[(a, first), (b, second)], first * second)).collect()
}

struct Case {
    dataset: Dataset,
    backend: Backend,
}

impl Case {
    /// Columns `x0`, `x1`, … are uniform from -1 to 1 until `change` has seen them. A category, `side`, follows.
    fn new(columns: usize, classes: usize, change: impl Fn(usize, &mut [f64])) -> Self {
        let mut random = Key::new(1).stream();
        let mut csv = (0..columns).map(|column| format!("x{column},")).collect::<String>() + "side,y\n";
        for row in 0..ROWS {
            let mut values: Vec<f64> = (0..columns).map(|_| random.random_range(-1.0..1.0)).collect();
            change(row, &mut values);
            csv.extend(values.iter().map(|value| format!("{value},")));
            csv += if random.random_bool(0.5) { "left," } else { "right," };
            csv += &match classes {
                0 => format!("{}\n", random.random_range(0.0_f64..1.0)),
                _ => format!("c{}\n", random.random_range(0..classes)),
            };
        }
        let mut config = Config::for_target("y");
        config.data.task = Some(if classes == 0 { Task::Regression } else { Task::Classification });
        let source = Source::from_csv(csv.into(), "a test table", &config.data).unwrap();
        let dataset = Dataset::read(&source, &config, None).unwrap();
        Self { dataset, backend: Backend::new(BackendChoice::Auto).unwrap().host() }
    }

    /// On the inputs as they are.
    fn pipeline(&self, hinges: &[Hinge], head: Head) -> Pipeline {
        let width = self.dataset.inputs.width();
        let outputs = self.dataset.targets.outputs();
        let shape = Shape::new(width, &[hinges.len()], outputs);
        let mut parameters = vec![0.0; shape.parameters()];
        let last = shape.last_layer().weights.start;
        for (unit, hinge) in hinges.iter().enumerate() {
            hinge.inputs.iter().for_each(|&(input, weight)| parameters[input * hinges.len() + unit] = weight);
            parameters[last + (unit + 1) * outputs - 1] = hinge.weight;
        }
        let encoder: Scaling = (0..width).map(|_| [0.0, 0.0, 1.0]).collect();
        Pipeline::new(encoder, Network { shape, parameters }, head)
    }

    fn probe<'a>(&'a self, pipeline: &'a Pipeline) -> Probe<'a> {
        Probe {
            pipeline,
            dataset: &self.dataset,
            decision: Decision::Likeliest,
            backend: &self.backend,
            key: Key::new(2),
        }
    }
}

/// `3 x0 + |x1|`.
fn line_and_vee() -> Vec<Hinge> {
    vec![hinge(&[(0, 1.0)], 3.0), hinge(&[(0, -1.0)], -3.0), hinge(&[(1, 1.0)], 1.0), hinge(&[(1, -1.0)], 1.0)]
}

fn assert_near(value: f64, expected: f64) {
    assert!((value / expected - 1.0).abs() < 0.2, "{value} is not near {expected}");
}

#[test]
fn a_bend_comes_first_in_the_targets_units_despite_a_wild_value() {
    let case = Case::new(3, 0, |row, values| values[1] = if row == 7 { 1e6 } else { values[1] });
    let pipeline = case.pipeline(&line_and_vee(), Head::Identity { shift: 100.0, scale: 2.0 });
    let curves = case.probe(&pipeline).effects(&[]).unwrap();
    assert_eq!(curves.len(), 3);
    assert_eq!(curves[0].column, "x1");
    assert_eq!(curves[0].class, None);
    assert_near(curves[0].bend, 4.0 / 12.0);
    let line = curves.iter().find(|curve| curve.column == "x0").unwrap();
    assert!(line.bend < 1e-9);
    assert_near(line.spread, 36.0 / 3.0);
    assert!(line.x.iter().zip(&line.y).all(|(x, y)| (y - 6.0 * x).abs() < 0.5));
}

#[test]
fn classes_have_log_odds() {
    let two = Case::new(2, 2, |_, _| {});
    let pipeline = two.pipeline(&line_and_vee(), Head::Softmax);
    let decision = Decision::Threshold { positive: 0, threshold: 0.5 };
    let curves = Probe { decision, ..two.probe(&pipeline) }.effects(&[]).unwrap();
    assert_eq!(curves[0].class.as_deref(), Some("c0"));
    assert!(curves[0].y[0] < 0.0);

    let three = Case::new(2, 3, |_, _| {});
    let pipeline = three.pipeline(&line_and_vee(), Head::Softmax);
    let curves = three.probe(&pipeline).effects(&[]).unwrap();
    assert_eq!(curves[0].class.as_deref(), Some("c2"));
    assert_near(curves[0].bend, 2.0 / 3.0 / 12.0);
}

#[test]
fn an_additive_pipeline_has_no_interactions_among_correlated_columns() {
    let case = Case::new(3, 0, |_, values| values[1] = values[0] + 0.2 * values[1]);
    let pipeline = case.pipeline(&line_and_vee(), IDENTITY);
    assert!(case.probe(&pipeline).interactions().unwrap().is_empty());
}

#[test]
fn a_saddle_is_found_among_few_columns_or_many() {
    for columns in [30, 400] {
        let case = Case::new(columns, 0, |_, _| {});
        let hinges: Vec<Hinge> = line_and_vee().into_iter().chain(saddle(11, 27)).collect();
        let pipeline = case.pipeline(&hinges, IDENTITY);
        let interactions = case.probe(&pipeline).interactions().unwrap();
        assert_eq!(interactions[0].columns, ["x11", "x27"]);
        // It is 2/3, less what straight lines between the knots smooth away.
        assert!((0.4..0.9).contains(&interactions[0].strength), "{}", interactions[0].strength);
        assert!(case.probe(&pipeline).effects(&[]).unwrap().iter().any(|curve| curve.column == "x1"));
    }
}

#[test]
fn a_category_interacts_as_one_column() {
    let case = Case::new(2, 0, |_, _| {});
    // x0 on the left, and 0 on the right.
    let hinges = [hinge(&[(0, 1.0), (3, -9.0)], 1.0), hinge(&[(0, -1.0), (3, -9.0)], -1.0)];
    let pipeline = case.pipeline(&hinges, IDENTITY);
    let interactions = case.probe(&pipeline).interactions().unwrap();
    assert_eq!(interactions.len(), 1);
    assert_eq!(interactions[0].columns, ["x0", "side"]);
    assert_near(interactions[0].strength, 1.0 / 12.0);
}
