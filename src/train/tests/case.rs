//! Tables, shapes and recipes to test on.

use rand::RngExt;

use crate::config::{BatchSize, ClassWeights, Init, Optimizer, RecipeName, Schedule, Task, TrainingConfig};
use crate::dataset::{Dataset, Scaling};
use crate::model::{Basis, Network, Pipeline, RampCounts, Shape};
use crate::random::Key;
use crate::table::Source;
use crate::task::Head;
use crate::train::{Matrix, Recipe, Run, SetSpec, Steps, Trained, Training, TrainingSet};
use crate::{Backend, BackendChoice, Config};

pub(super) const TASKS: [Task; 2] = [Task::Classification, Task::Regression];
pub(super) const ALL_RUNS: [usize; 3] = [0, 1, 2];
/// So far from zero that rounding a target to f32 before centring it would show.
const TARGET_OFFSET: f64 = 1e6;

pub(super) fn cpu() -> Backend {
    Backend::new(BackendChoice::Flex).or_else(|_| Backend::new(BackendChoice::Ndarray)).unwrap()
}

pub(super) fn all_backends() -> Vec<Backend> {
    Backend::built_in().into_iter().map(|name| Backend::new(name.parse().unwrap()).unwrap()).collect()
}

pub(super) fn plain(epochs: usize) -> TrainingConfig {
    TrainingConfig {
        recipe: Some(RecipeName::Plain),
        batch_size: Some(BatchSize::Full),
        epochs: Some(epochs),
        learning_rate: Some(0.01),
        ..TrainingConfig::default()
    }
}

/// A table with missing cells, whose rows take turns among some clusters.
#[derive(Clone, Copy)]
pub(super) struct Table {
    pub rows: usize,
    pub columns: usize,
    /// The target is the cluster: as a class, or as a number with noise.
    pub clusters: usize,
    pub task: Task,
}

impl Table {
    fn read(self, key: Key) -> Dataset {
        let Self { rows, columns, clusters, task } = self;
        let mut random = key.stream();
        let mut csv: String = (0..columns).map(|column| format!("x{column},")).collect::<String>() + "y\n";
        for row in 0..rows {
            let cluster = row % clusters;
            for column in 0..columns {
                let value = 100.0 + (cluster + column) as f64 % 3.0 + random.random_range(-2.0..2.0);
                csv += &if column == 1 && row % 7 == 3 { ",".into() } else { format!("{value},") };
            }
            csv += &match task {
                Task::Classification => format!("c{cluster}\n"),
                Task::Regression => {
                    format!("{}\n", TARGET_OFFSET + cluster as f64 + random.random_range(-1.0_f64..1.0))
                }
            };
        }
        let mut config = Config::for_target("y");
        config.data.task = Some(task);
        Dataset::read(&Source::from_csv(csv.into(), "a test table", &config.data).unwrap(), &config, None).unwrap()
    }
}

/// Three runs of unequal length on one table. The first has all its rows.
pub(super) struct Case {
    pub seed: u64,
    pub dataset: Dataset,
    pub matrix: Matrix,
    pub scalings: Vec<Scaling>,
    pub sets: Vec<TrainingSet>,
    pub shape: Shape,
    pub recipe: Recipe,
}

impl Case {
    pub fn new(seed: u64, table: Table, hidden: &[usize], training: &TrainingConfig) -> Self {
        let key = Key::new(seed);
        let dataset = table.read(key);
        let recipe = Recipe::new(training, table.rows, table.task);
        let rows = dataset.all_own_rows();
        let subsets = [rows.len(), rows.len() * 4 / 5, rows.len() / 2].map(|count| &rows[rows.len() - count..]);
        let scalings: Vec<_> = subsets.iter().map(|rows| Scaling::standardise(&dataset.inputs, rows)).collect();
        let matrix = Matrix::new(&dataset, &scalings[0]);
        let mut sets = Vec::new();
        for (rows, scaling) in subsets.into_iter().zip(&scalings) {
            let spec = SetSpec { rows, scaling, pieces: &[], head: Head::fit(&dataset.targets, rows), key };
            sets.push(TrainingSet::new(&dataset, &matrix, &recipe, spec));
        }
        let shape = Shape::new(dataset.inputs.width(), hidden, dataset.targets.outputs());
        Self { seed, dataset, matrix, scalings, sets, shape, recipe }
    }

    /// The same runs on fenced numbers and their ramps, with the pipeline that each run's network belongs in.
    pub fn with_curves(&mut self) -> Vec<Pipeline> {
        let Self { dataset, scalings, sets, recipe, .. } = self;
        let ramps = RampCounts::new(&dataset.inputs, &dataset.all_own_rows(), 3, usize::MAX);
        self.matrix = Matrix::new(dataset, &scalings[0]).with_sources(&ramps.sources());
        self.shape = Shape::new(self.matrix.width, self.shape.hidden(), dataset.targets.outputs());
        let mut pipelines = Vec::new();
        for (set, standard) in sets.iter_mut().zip(scalings) {
            let rows = set.rows.clone();
            let basis = Basis::fit(&dataset.inputs, &rows, standard);
            let pieces = basis.pieces(&ramps);
            let head = Head::fit(&dataset.targets, &rows);
            let spec =
                SetSpec { rows: &rows, scaling: &basis.scaling, pieces: &pieces, head, key: Key::new(self.seed) };
            *set = TrainingSet::new(dataset, &self.matrix, recipe, spec);
            let untrained = Network { shape: self.shape.clone(), parameters: vec![0.0; self.shape.parameters()] };
            pipelines.push(Pipeline::with_pieces(basis.scaling, pieces, untrained, head));
        }
        pipelines
    }

    /// Any shape up to `widest`, with every training option drawn at random. Odd seeds have a numeric target.
    pub fn random(seed: u64, widest: usize, most_rows: usize) -> Self {
        let mut random = Key::new(seed).named("case").stream();
        let hidden: Vec<usize> = (0..random.random_range(1..5)).map(|_| random.random_range(1..=widest)).collect();
        let table = Table {
            rows: random.random_range(40..most_rows),
            columns: random.random_range(1..=widest),
            clusters: random.random_range(2..10),
            task: TASKS[seed as usize % TASKS.len()],
        };
        let batch_rows = random.random_range(table.rows / 4..table.rows);
        let mut flip = || random.random_bool(0.5);
        let training = TrainingConfig {
            epochs: Some(2),
            batch_size: Some(if flip() { BatchSize::Full } else { BatchSize::Rows(batch_rows) }),
            // Low enough that SGD is stable on the widest shapes, and so does not magnify rounding.
            learning_rate: Some(0.001),
            optimizer: Some(if flip() { Optimizer::Adam } else { Optimizer::Sgd }),
            weight_decay: Some(if flip() { 0.3 } else { 0.0 }),
            schedule: Some(if flip() { Schedule::Cosine } else { Schedule::Constant }),
            warmup: Some(if flip() { 0.3 } else { 0.0 }),
            dropout: Some(if flip() { 0.25 } else { 0.0 }),
            dropout_width: Some(0),
            label_smoothing: Some(if flip() { 0.1 } else { 0.0 }),
            class_weights: Some(if flip() { ClassWeights::Balanced } else { ClassWeights::None }),
            patience: Some(usize::from(flip() && flip())),
            sparsity: Some(if flip() { 0.4 } else { 0.0 }),
            init: Some(Init::He),
            ..TrainingConfig::default()
        };
        Self::new(seed, table, &hidden, &training)
    }

    pub fn start<'a>(&'a self, steps: &'a Steps, runs: &[usize]) -> Training<'a> {
        let runs = runs.iter().map(|&run| Run { key: Key::new(run as u64), set: &self.sets[run] }).collect();
        Training::new(steps, &self.recipe, &self.shape, runs, None).unwrap()
    }

    /// Trains to the end, and scores all rows.
    pub fn finish(&self, mut training: Training) -> Vec<Trained> {
        while !training.is_done() {
            training.advance().unwrap();
        }
        let rows = self.dataset.all_own_rows();
        let scored = vec![&rows[..]; training.runs.len()];
        training.finish(&scored).unwrap()
    }
}

/// The largest difference may be this share of the largest value.
#[track_caller]
pub(super) fn assert_close(found: &[f32], expected: &[f32], tolerance: f32, context: &str) {
    assert_eq!(found.len(), expected.len(), "{context}");
    assert!(found.iter().chain(expected).all(|value| value.is_finite()), "{context}: a value is not finite");
    let size = expected.iter().fold(1e-2_f32, |size, value| size.max(value.abs()));
    let difference = found.iter().zip(expected).map(|(found, expected)| (found - expected).abs()).fold(0.0, f32::max);
    assert!(difference <= tolerance * size, "{context}: off by {difference}, among values of up to {size}");
}
