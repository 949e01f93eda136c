//! What a step reads: one matrix that all runs share, and each run's rows and scaling.

use super::recipe::Recipe;
use crate::config::ClassWeights;
use crate::dataset::dealing::{SetAside, set_aside};
use crate::dataset::{Dataset, Scaling};
use crate::model::Piece;
use crate::random::Key;
use crate::task::{Classes, Head, Targets};

/// Lists that vector code reads end in this many spare zeros, so that a whole vector can be loaded anywhere.
const SPARE: usize = 16;
/// Enough to fit one number on.
const TEMPERATURE_ROWS: usize = 2048;
/// The product of two such numbers is still finite in f32.
const LARGEST_STORED: f64 = 1e18;

/// Every row's inputs and target in 32 bits, with NaN for a missing input.
pub(crate) struct Matrix {
    /// `[rows, width]`, then the spare zeros.
    pub(super) values: Vec<f32>,
    pub(super) rows: usize,
    pub width: usize,
    pub(super) targets: StoredTargets,
    /// Centres and scales in f64 before rounding. Each run's own scaling cancels it, so nothing is learned from it.
    storage: Scaling,
}

pub(super) enum StoredTargets {
    Labels(Vec<u32>),
    /// Each value is `(target - centre) / unit`, for the same reason that the inputs are centred.
    Numbers {
        values: Vec<f32>,
        centre: f64,
        unit: f64,
    },
}

impl Matrix {
    /// `standard` is any standardisation of the dataset.
    pub fn new(dataset: &Dataset, standard: &Scaling) -> Self {
        // The median, unlike the mean, keeps the precision of ordinary values beside a wild one.
        let inputs = standard.fill.iter().zip(&standard.scale);
        let storage: Scaling =
            inputs.map(|(&median, &scale)| [f64::NAN, median, if scale == 0.0 { 1.0 } else { scale }]).collect();
        Self {
            values: dataset.inputs.scaled_with_spare(&dataset.inputs.all_rows(), &storage, SPARE),
            rows: dataset.rows(),
            width: dataset.inputs.width(),
            targets: StoredTargets::new(dataset),
            storage,
        }
    }

    /// The matrix with a column for each of `sources`.
    pub fn with_sources(self, sources: &[u32]) -> Self {
        if sources.iter().copied().eq(0..self.width as u32) {
            return self;
        }
        let mut values = Vec::with_capacity(self.rows * sources.len() + SPARE);
        for row in self.values.chunks_exact(self.width).take(self.rows) {
            values.extend(sources.iter().map(|&source| row[source as usize]));
        }
        values.extend([0.0; SPARE]);
        Self { values, width: sources.len(), ..self }
    }

    /// Each row's class; empty for a numeric target.
    pub(super) fn labels(&self) -> &[u32] {
        match &self.targets {
            StoredTargets::Labels(labels) => labels,
            StoredTargets::Numbers { .. } => &[],
        }
    }

    /// Each row's stored number; empty for classes.
    pub(super) fn numbers(&self) -> &[f32] {
        match &self.targets {
            StoredTargets::Labels(_) => &[],
            StoredTargets::Numbers { values, .. } => values,
        }
    }
}

impl StoredTargets {
    fn new(dataset: &Dataset) -> Self {
        match &dataset.targets {
            Targets::Classes(classes) => Self::Labels(classes.labels.clone()),
            Targets::Numbers(targets) => {
                // A test file's targets must not change even the rounding of training.
                let own = &targets[..dataset.own_rows];
                let centre = median(own.to_vec()).unwrap_or(0.0);
                let deviations = own.iter().map(|target| (target - centre).abs());
                let unit = median(deviations.filter(|deviation| deviation.is_normal()).collect()).unwrap_or(1.0);
                let values = targets.iter().map(|target| to_stored((target - centre) / unit)).collect();
                Self::Numbers { values, centre, unit }
            }
        }
    }
}

/// Of an even number of values, the upper middle one.
fn median(mut values: Vec<f64>) -> Option<f64> {
    if values.is_empty() {
        return None;
    }
    let middle = values.len() / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

fn to_stored(value: f64) -> f32 {
    value.clamp(-LARGEST_STORED, LARGEST_STORED) as f32
}

/// A run's scaling of the inputs, in the matrix's units: `clamp((cell or fill - shift) * scale, low, high)`.
pub(super) struct InputScaling<List> {
    pub fill: List,
    pub shift: List,
    pub scale: List,
    pub low: List,
    pub high: List,
}

impl InputScaling<Vec<f32>> {
    /// Each list is followed by the spare zeros.
    fn new(matrix: &Matrix, scaling: &Scaling, pieces: &[Piece]) -> Self {
        let storage = &matrix.storage;
        let padded = |value: &dyn Fn(Piece, usize) -> f64| -> Vec<f32> {
            let pieces = (0..matrix.width).map(|column| pieces.get(column).copied().unwrap_or(Piece::identity(column)));
            pieces.map(|piece| to_stored(value(piece, piece.source as usize))).chain([0.0; SPARE]).collect()
        };
        let stored = |value: f64, input: usize| (value - storage.shift[input]) * storage.scale[input];
        // Where the piece is 0, in the table's units.
        let zero = |piece: Piece, input: usize| match scaling.scale[input] {
            0.0 => scaling.shift[input],
            scale => scaling.shift[input] + f64::from(piece.shift) / scale,
        };
        Self {
            fill: padded(&|_, input| stored(scaling.fill[input], input)),
            shift: padded(&|piece, input| stored(zero(piece, input), input)),
            scale: padded(&|piece, input| f64::from(piece.scale) * scaling.scale[input] / storage.scale[input]),
            low: padded(&|piece, _| piece.low.into()),
            high: padded(&|piece, _| piece.high.into()),
        }
    }
}

/// A run's standardisation of a numeric target, in the matrix's units.
#[derive(Clone, Copy)]
pub(super) struct TargetScaling {
    pub shift: f32,
    pub scale: f32,
}

impl TargetScaling {
    fn new(matrix: &Matrix, head: Head) -> Self {
        match (&matrix.targets, head) {
            (&StoredTargets::Numbers { centre, unit, .. }, Head::Identity { shift, scale }) => {
                Self { shift: to_stored((shift - centre) / unit), scale: to_stored(unit / scale) }
            }
            _ => Self { shift: 0.0, scale: 1.0 },
        }
    }

    #[inline(always)]
    pub fn apply(self, stored: f32) -> f32 {
        (stored - self.shift) * self.scale
    }
}

/// What a [`TrainingSet`] is made from.
#[derive(Clone, Copy)]
pub(crate) struct SetSpec<'a> {
    pub rows: &'a [u32],
    pub scaling: &'a Scaling,
    /// One for each of the matrix's columns; or none, for the scaled inputs as they are.
    pub pieces: &'a [Piece],
    pub head: Head,
    /// Chooses the rows for early stopping and for temperature scaling.
    pub key: Key,
}

/// The rows that some runs train on, with all that is fitted to them beforehand.
pub(crate) struct TrainingSet {
    pub(super) rows: Vec<u32>,
    /// Set aside from the training rows for early stopping.
    pub(super) validation: Vec<u32>,
    /// The training rows that the temperature is fitted on.
    pub(super) temperature_rows: Vec<u32>,
    /// Empty for a numeric target.
    pub(super) class_weights: Vec<f32>,
    pub(super) input_scaling: InputScaling<Vec<f32>>,
    pub(super) target_scaling: TargetScaling,
}

impl TrainingSet {
    pub fn new(dataset: &Dataset, matrix: &Matrix, recipe: &Recipe, spec: SetSpec) -> Self {
        let SetAside { kept: rows, aside: validation } = (recipe.patience > 0)
            .then(|| set_aside(dataset, spec.rows, recipe.validation_fraction, spec.key))
            .filter(|parts| !parts.kept.is_empty())
            .unwrap_or_else(|| SetAside { kept: spec.rows.to_vec(), aside: Vec::new() });
        let class_weights =
            dataset.targets.classes().map(|classes| class_weights(classes, &rows, recipe.class_weights));
        Self {
            temperature_rows: sample(&rows, TEMPERATURE_ROWS, spec.key.named("temperature")),
            class_weights: class_weights.unwrap_or_default(),
            input_scaling: InputScaling::new(matrix, spec.scaling, spec.pieces),
            target_scaling: TargetScaling::new(matrix, spec.head),
            rows,
            validation,
        }
    }

    /// A few rows may have none to spare, whatever the recipe asks for.
    pub fn stops_early(&self) -> bool {
        !self.validation.is_empty()
    }
}

fn class_weights(classes: &Classes, rows: &[u32], choice: ClassWeights) -> Vec<f32> {
    let counts = classes.counts(rows);
    let present = counts.iter().filter(|&&count| count > 0).count();
    let weight = |&count: &usize| match choice {
        ClassWeights::Balanced if count > 0 => rows.len() as f32 / (present * count) as f32,
        _ => 1.0,
    };
    counts.iter().map(weight).collect()
}

/// At most `most` of the rows. Evenly spaced ones could keep step with a pattern in the table's order.
fn sample(rows: &[u32], most: usize, key: Key) -> Vec<u32> {
    if rows.len() <= most {
        return rows.to_vec();
    }
    rand::seq::index::sample(&mut key.stream(), rows.len(), most).into_iter().map(|index| rows[index]).collect()
}

/// One network's training: its rows, and the stream that all its random choices come from.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub key: Key,
    pub set: &'a TrainingSet,
}
