//! Every step is held to Burn's autodiff on the CPU, and that to finite differences and to Burn's own optimisers.

use burn::optim::{AdamWConfig, GradientsParams, SgdConfig, momentum::MomentumConfig};
use burn::tensor::activation::log_softmax;
use burn::tensor::{Tensor, TensorData};
use rand::RngExt;

use super::burn_step::BurnStep;
use super::*;
use crate::config::{BatchSize, ClassWeights, Init, Optimizer, RecipeName, Schedule, StepChoice, TrainingConfig};
use crate::dataset::{Dataset, Scaling};
use crate::model::Mlp;
use crate::table::Source;
use crate::{BackendChoice, Config};

fn cpu() -> Backend {
    Backend::new(BackendChoice::Flex).or_else(|_| Backend::new(BackendChoice::Ndarray)).unwrap()
}

fn all_backends() -> Vec<Backend> {
    Backend::built_in().into_iter().map(|name| Backend::new(name.parse().unwrap()).unwrap()).collect()
}

fn read(csv: String) -> Dataset {
    let config = Config::for_target("y");
    Dataset::read(&Source::from_csv(csv.into(), "a test table", &config.data).unwrap(), &config, None).unwrap()
}

/// A table with missing cells, and three runs of unequal length on it.
struct Case {
    dataset: Dataset,
    matrix: Matrix,
    scalings: Vec<Scaling>,
    sets: Vec<TrainingSet>,
    shape: Shape,
    recipe: Recipe,
}

impl Case {
    fn new(seed: u64, [rows, columns, classes]: [usize; 3], hidden: &[usize], mut training: TrainingConfig) -> Self {
        let mut random = Key::new(seed).stream();
        let mut csv: String = (0..columns).map(|column| format!("x{column},")).collect::<String>() + "y\n";
        for row in 0..rows {
            for column in 0..columns {
                let value = 100.0 + (row % classes + column) as f64 % 3.0 + random.random_range(-2.0..2.0);
                csv += &if column == 1 && row % 7 == 3 { ",".into() } else { format!("{value},") };
            }
            csv += &format!("c{}\n", row % classes);
        }
        let dataset = read(csv);
        let recipe = Recipe::resolve(&mut training, rows);
        let subsets =
            [rows, rows * 4 / 5, rows / 2].map(|count| (rows - count..rows).map(|row| row as u32).collect::<Vec<_>>());
        let scalings: Vec<_> = subsets.iter().map(|rows| Scaling::standardise(&dataset.inputs, rows)).collect();
        let matrix = Matrix::new(&dataset, &scalings[0]);
        let set = |(rows, scaling): (&Vec<u32>, _)| {
            TrainingSet::new(&dataset, &matrix, (rows, scaling), &recipe, Key::new(seed))
        };
        let sets = subsets.iter().zip(&scalings).map(set).collect();
        let shape = Shape::new(dataset.inputs.width(), hidden, classes);
        Self { dataset, matrix, scalings, sets, shape, recipe }
    }

    /// Any shape up to `widest`, with every training option drawn at random.
    fn random(seed: u64, widest: usize, most_rows: usize) -> Self {
        let mut random = Key::new(seed).named("case").stream();
        let hidden: Vec<usize> = (0..random.random_range(1..5)).map(|_| random.random_range(1..=widest)).collect();
        let sizes = [random.random_range(40..most_rows), random.random_range(1..=widest), random.random_range(2..10)];
        let batch_rows = random.random_range(sizes[0] / 4..sizes[0]);
        let mut flip = || random.random_bool(0.5);
        let training = TrainingConfig {
            epochs: Some(2),
            batch_size: Some(if flip() { BatchSize::Full } else { BatchSize::Rows(batch_rows) }),
            learning_rate: Some(0.01),
            optimizer: Some(if flip() { Optimizer::Adam } else { Optimizer::Sgd }),
            weight_decay: Some(if flip() { 0.3 } else { 0.0 }),
            schedule: Some(if flip() { Schedule::Cosine } else { Schedule::Constant }),
            warmup: Some(if flip() { 0.3 } else { 0.0 }),
            dropout: Some(if flip() { 0.25 } else { 0.0 }),
            dropout_width: Some(0),
            label_smoothing: Some(if flip() { 0.1 } else { 0.0 }),
            class_weights: Some(if flip() { ClassWeights::Balanced } else { ClassWeights::None }),
            patience: Some(usize::from(flip() && flip())),
            init: Some(Init::He),
            ..TrainingConfig::default()
        };
        Self::new(seed, sizes, &hidden, training)
    }

    fn start<'a>(&'a self, steps: &'a Steps, runs: &[usize]) -> Training<'a> {
        let runs = runs.iter().map(|&run| Run { key: Key::new(run as u64), set: &self.sets[run] }).collect();
        Training::new(steps, &self.recipe, &self.shape, runs, None).unwrap()
    }

    fn finish(&self, mut training: Training) -> Vec<Fitted> {
        while !training.is_done() {
            training.advance().unwrap();
        }
        let rows = self.dataset.all_own_rows();
        let scored = vec![&rows[..]; training.runs.len()];
        training.finish(&scored).unwrap()
    }

    /// After one batch from rest, SGD's velocity is the gradient.
    fn gradients(&self, step: &dyn Step, steps: &Steps) -> Vec<f32> {
        let mut training = self.start(steps, &[0, 1, 2]);
        training.stack.rules.optimizer = Optimizer::Sgd;
        let mut legs: Vec<Leg> = training.runs.iter().map(|run| plan_leg(&self.recipe, run, 0..1)).collect();
        legs.iter_mut().for_each(|leg| leg.batches.truncate(1));
        step.advance(&mut training.stack, &legs);
        to_floats(training.stack.first)
    }

    /// How far `step`, on the backend of `steps`, is from the Burn step on the CPU, in units of what rounding explains.
    fn distance(&self, step: &dyn Step, steps: &Steps) -> f32 {
        let backend = cpu();
        let reference = Steps::new(&backend, StepChoice::Burn, &self.matrix);
        let expected = self.gradients(reference.for_shape(&self.shape, &self.recipe).unwrap(), &reference);
        let mut distance = difference(&self.gradients(step, steps), &expected) / 2e-5;
        let found = self.finish(Training { step, ..self.start(steps, &[0, 1, 2]) });
        for (found, expected) in found.iter().zip(self.finish(self.start(&reference, &[0, 1, 2]))) {
            distance = distance.max(difference(&found.history, &expected.history) / 1e-4);
            // As probabilities, since Adam magnifies the rounding in a dead network's logits, which are near zero.
            let [found, expected] = [found, &expected].map(|fit| softmax(fit.logits.clone(), self.shape.outputs()));
            distance = distance.max(difference(&found, &expected) / 2e-3);
        }
        distance
    }
}

/// Rounding can put a row on the other side of a unit's kink, which moves a gradient by that row's share. That is
/// rare, so one case in ten may be that far off.
#[track_caller]
fn assert_within_rounding(distances: &[f32], context: &str) {
    let far = distances.iter().filter(|&&distance| distance > 1.0).count();
    assert!(
        10 * far <= distances.len() && distances.iter().all(|&distance| distance < 500.0),
        "{context}: {distances:?}"
    );
}

/// The largest difference, as a share of the largest value.
fn difference(found: &[f32], expected: &[f32]) -> f32 {
    assert!(found.len() == expected.len() && found.iter().chain(expected).all(|value| value.is_finite()));
    let size = expected.iter().fold(1e-2_f32, |size, value| size.max(value.abs()));
    found.iter().zip(expected).map(|(found, expected)| (found - expected).abs() / size).fold(0.0, f32::max)
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], tolerance: f32, context: &str) {
    assert!(difference(found, expected) <= tolerance, "{context}: {found:?} is not {expected:?}");
}

fn plain(epochs: usize) -> TrainingConfig {
    let recipe = Some(RecipeName::Plain);
let batch_size = Some(BatchSize::Full);
    TrainingConfig { recipe, batch_size, epochs: Some(epochs), learning_rate: Some(0.01), ..TrainingConfig::default() }
}

#[cfg(feature = "flex")]
#[test]
fn the_fused_step_matches_autodiff_in_every_instruction_set() {
    let backend = cpu();
    let random = (0..36).map(|seed| Case::random(seed, [6, 40, 150][seed as usize % 3], 400));
    let shared_by_threads = Case::new(0, [1100, 40, 5], &[260, 140], plain(1));
    let cases: Vec<Case> = random.chain([shared_by_threads]).collect();
    for name in ["widest", "avx2", "scalar", "four lanes", "sixteen lanes"] {
        let distance = |case: &Case| {
            let step = fused::FusedStep::with_instruction_set(&case.matrix, name);
            case.distance(&step, &Steps::new(&backend, StepChoice::Auto, &case.matrix))
        };
        assert_within_rounding(&cases.iter().map(distance).collect::<Vec<_>>(), name);
    }
}

#[test]
fn each_backend_matches_autodiff_on_the_cpu() {
    for backend in all_backends() {
        let distance = |seed: u64| {
            let case = Case::random(seed, 20, 200);
            #[cfg(feature = "wgpu")]
            assert!(backend.gpu.is_none_or(|limits| gpu::fits(&case.shape, 200, limits)), "the kernel must be tested");
            let steps =
                Steps::new(&backend, if seed < 103 { StepChoice::Burn } else { StepChoice::Auto }, &case.matrix);
            case.distance(steps.for_shape(&case.shape, &case.recipe).unwrap(), &steps)
        };
        assert_within_rounding(&(100..112).map(distance).collect::<Vec<_>>(), backend.name());
    }
}

/// The mean cross-entropy of the first run, in f64 and without Burn.
fn loss_by_hand(case: &Case, parameters: &[f64]) -> f64 {
    let rows = case.dataset.all_own_rows();
    let inputs = case.dataset.inputs.scaled::<f64>(&rows, &case.scalings[0]);
    let of_row = |(row, &label): (&[f64], &u32)| {
        let logits = case.shape.layers().enumerate().fold(row.to_vec(), |values, (index, layer)| {
            let input = |at: usize| if index == 0 { values[at] } else { values[at].max(0.0) };
            let term = |at: usize, unit: usize| input(at) * parameters[layer.weights.start + at * layer.outputs + unit];
            let sum =
                |unit| parameters[layer.biases.start + unit] + (0..layer.inputs).map(|at| term(at, unit)).sum::<f64>();
            (0..layer.outputs).map(sum).collect()
        });
        logits.iter().map(|logit| logit.exp()).sum::<f64>().ln() - logits[label as usize]
    };
    inputs.chunks(case.shape.inputs()).zip(&case.dataset.labels).map(of_row).sum::<f64>() / rows.len() as f64
}

#[test]
fn gradients_match_finite_differences() {
    let backend = cpu();
let case = Case::new(1, [60, 4, 3], &[12, 9], plain(1));
    let steps = Steps::new(&backend, StepChoice::Auto, &case.matrix);
    let parameters: Vec<f64> =
        to_floats(case.start(&steps, &[0]).stack.parameters).into_iter().map(f64::from).collect();
    let slope = |index: usize| {
        let [down, up] = [-1e-7, 1e-7].map(|step| {
            let mut moved = parameters.clone();
            moved[index] += step;
            loss_by_hand(&case, &moved)
        });
        ((up - down) / 2e-7) as f32
    };
    let expected: Vec<f32> = (0..parameters.len()).map(slope).collect();
    let found = case.gradients(steps.for_shape(&case.shape, &case.recipe).unwrap(), &steps);
    assert_close(&found[..expected.len()], &expected, 1e-5, "finite differences");
}

#[test]
fn the_stacked_update_matches_burns_optimisers() {
    for (optimizer, decay) in [(Optimizer::Adam, 0.2), (Optimizer::Sgd, 0.0)] {
        let training = TrainingConfig { optimizer: Some(optimizer), weight_decay: Some(decay), ..plain(12) };
        let backend = cpu();
let case = Case::new(2, [60, 4, 3], &[7, 5], training);
        let steps = Steps::new(&backend, StepChoice::Burn, &case.matrix);
let rows = case.dataset.all_own_rows();
        let training = case.start(&steps, &[0]);
        let inputs =
            TensorData::new(case.dataset.inputs.scaled::<f32>(&rows, &case.scalings[0]), [1, 60, case.shape.inputs()]);
        let inputs = Tensor::<3>::from_data(inputs, &backend.device).autodiff();
        let one_hot = case.dataset.labels.iter().flat_map(|&label| [0, 1, 2].map(|class| f32::from(class == label)));
        let targets = BurnStep::new(&case.matrix, &backend).floats(one_hot.collect(), [1, 60, 3]).autodiff();

        let mut mlp = Mlp::trainable(&case.shape, &training.stack.parameters);
        let mut adam = AdamWConfig::new().with_epsilon(1e-8).with_weight_decay(decay as f32).init();
        let mut sgd = SgdConfig::new().with_momentum(Some(MomentumConfig::new().with_dampening(0.0))).init();
        for _ in 0..12 {
            let loss = (log_softmax(mlp.forward(inputs.clone()), 2) * targets.clone()).sum() / -60.0;
            let gradients = GradientsParams::from_grads(loss.backward(), &mlp);
            mlp = if optimizer == Optimizer::Adam {
                adam.step(0.01, mlp, gradients)
            } else {
                sgd.step(0.01, mlp, gradients)
            };
        }
        assert_close(&case.finish(training)[0].logits, &to_floats(mlp.forward(inputs)), 1e-4, "Burn's optimiser");
    }
}

#[test]
fn a_run_alone_equals_that_run_in_a_stack() {
    for backend in all_backends() {
        for seed in 200..if backend.is_gpu() { 202 } else { 212 } {
            let case = Case::random(seed, 20, 200);
            let steps = Steps::new(&backend, StepChoice::Auto, &case.matrix);
            for (stacked, run) in case.finish(case.start(&steps, &[2, 0, 1])).into_iter().zip([2, 0, 1]) {
                let [stacked, alone] =
                    [stacked, case.finish(case.start(&steps, &[run])).remove(0)].map(|fit| fit.network.unwrap());
                // Burn's products may sum in another order when a batch is padded; the fused step never does.
                let tolerance = if backend.name() == "flex" { 0.0 } else { 1e-3 };
                assert_close(&stacked.parameters, &alone.parameters, tolerance, backend.name());
            }
        }
    }
}

#[test]
fn a_pause_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for backend in all_backends() {
        for seed in 300..if backend.is_gpu() { 302 } else { 312 } {
            let case = Case::random(seed, 20, 200);
let path = folder.path().join("state");
            let steps = Steps::new(&backend, StepChoice::Auto, &case.matrix);
            let [mut before, mut after, unbroken] = [0; 3].map(|_| case.start(&steps, &[0, 1, 2]));
            before.advance_by(1).unwrap();
            before.save(&path).unwrap();
            after.restore(&path).unwrap();
            assert_eq!(after.epoch, 1);
            for (resumed, unbroken) in case.finish(after).into_iter().zip(case.finish(unbroken)) {
                assert_eq!((resumed.network, resumed.history), (unbroken.network, unbroken.history));
            }
        }
    }
}

#[test]
fn early_stopping_keeps_the_best_epoch() {
    let training = TrainingConfig { patience: Some(5), validation_fraction: Some(0.3), ..plain(2000) };
    let backend = cpu();
let case = Case::new(3, [80, 20, 2], &[64], training);
    let steps = Steps::new(&backend, StepChoice::Auto, &case.matrix);
    let stopped = case.finish(case.start(&steps, &[0])).remove(0);
    assert!(stopped.history.len() < 2000);
    let mut cut_short = case.start(&steps, &[0]);
    (0..stopped.history.len() - 5).for_each(|_| cut_short.advance().unwrap());
    assert_eq!(stopped.network.unwrap().parameters, to_floats(cut_short.stack.parameters));
}

/// `LogisticRegression(C=1, tol=1e-12).fit(scale(x), y).coef_` on iris, from scikit-learn.
#[test]
fn logistic_regression_matches_scikit_learn() {
    let expected = [
        [-1.074_066, 1.160_115, -1.930_692, -1.811_556],
        [0.587_810, -0.361_841, -0.363_431, -0.826_270],
        [0.486_256, -0.798_274, 2.294_123, 2.637_826],
    ];
    let dataset = read(include_str!("../dataset/iris.csv").replacen("species", "y", 1));
    let rows = dataset.all_own_rows();
    let standard = Scaling::standardise(&dataset.inputs, &rows);
    let fit = logistic::fit_with_penalty(&dataset, &rows, standard.clone(), &standard, 1.0);
    let by_input: Vec<f32> = (0..4).flat_map(|input| expected.map(|class| class[input])).collect();
    assert!(fit.converged);
    assert_close(&fit.classifier.network.parameters[..12], &by_input, 1e-3, "logistic regression");
}
