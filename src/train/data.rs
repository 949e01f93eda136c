//! What a step reads: one matrix that all runs share, and each run's rows and scaling.

use super::Recipe;
use crate::config::ClassWeights;
use crate::dataset::{Dataset, Scaling, splits};
use crate::random::Key;

/// Lists that vector code reads end in this many spare zeros, so that a whole vector can be loaded anywhere.
pub(super) const SPARE: usize = 16;
const SAMPLE_ROWS: usize = 2048;

/// Every row's inputs in f32, with NaN for missing.
pub(crate) struct Matrix {
    /// `[rows, width]`, then the spare zeros.
    pub(super) values: Vec<f32>,
    pub(super) width: usize,
    pub(super) labels: Vec<u32>,
    /// Centres and scales in f64 before rounding. Each run's own scaling cancels it, so nothing is learned from it.
    storage: Scaling,
}

impl Matrix {
    /// `standard` is any standardisation of the dataset.
    pub fn new(dataset: &Dataset, standard: &Scaling) -> Self {
        // The median, unlike the mean, keeps the precision of ordinary values beside a wild one.
        let inputs = standard.fill.iter().zip(&standard.scale);
        let storage: Scaling =
            inputs.map(|(&median, &scale)| [f64::NAN, median, if scale == 0.0 { 1.0 } else { scale }]).collect();
        let values = dataset.inputs.scaled_with_spare(&dataset.inputs.all_rows(), &storage, SPARE);
        Self { values, width: dataset.inputs.width(), labels: dataset.labels.clone(), storage }
    }
}

/// The rows that some runs train on, with all that is fitted to them beforehand.
pub(crate) struct TrainingSet {
    pub(super) rows: Vec<u32>,
    /// Set aside from the training rows for early stopping.
    pub(super) validation: Vec<u32>,
    pub(super) validation_labels: Vec<u32>,
    /// Evenly spaced training rows, enough to fit one number on.
    pub(super) sample: Vec<u32>,
    pub(super) sample_labels: Vec<u32>,
    pub(super) class_weights: Vec<f32>,
    /// Fill, shift and scale in the matrix's units, each followed by the spare zeros.
    pub(super) transform: [Vec<f32>; 3],
}

impl TrainingSet {
    pub fn new(
        dataset: &Dataset,
        matrix: &Matrix,
        (rows, scaling): (&[u32], &Scaling),
        recipe: &Recipe,
        key: Key,
    ) -> Self {
        let (rows, validation) = match recipe.patience {
            0 => (rows.to_vec(), Vec::new()),
            _ => Some(splits::set_aside(dataset, rows, recipe.validation_fraction, key))
                .filter(|(kept, _)| !kept.is_empty())
                .unwrap_or_else(|| (rows.to_vec(), Vec::new())),
        };
        let counts = dataset.class_counts(&rows);
        let present = counts.iter().filter(|&&count| count > 0).count();
        let weight = |&count: &usize| match recipe.class_weights {
            ClassWeights::Balanced if count > 0 => rows.len() as f32 / (present * count) as f32,
            _ => 1.0,
        };
        let storage = &matrix.storage;
        let padded = |value: &dyn Fn(usize) -> f64| {
            (0..matrix.width).map(|input| value(input).clamp(-1e18, 1e18) as f32).chain([0.0; SPARE]).collect()
        };
        let stored = |values: &[f64]| padded(&|input| (values[input] - storage.shift[input]) * storage.scale[input]);
        let transform = [
            stored(&scaling.fill),
            stored(&scaling.shift),
            padded(&|input| scaling.scale[input] / storage.scale[input]),
        ];
        let sample: Vec<u32> = rows.iter().copied().step_by(rows.len().div_ceil(SAMPLE_ROWS).max(1)).collect();
        let [validation_labels, sample_labels] = [&validation, &sample].map(|rows| dataset.labels_of(rows));
        Self {
            class_weights: counts.iter().map(weight).collect(),
            rows,
            validation,
            validation_labels,
            sample,
            sample_labels,
            transform,
        }
    }
}
