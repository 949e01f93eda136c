//! The batches of many steps, sent to the device at once, so that no step waits for the host.

use std::ops::Range;

use burn::tensor::{Int, Tensor};

use super::BurnStep;
use crate::train::batches::{Batch, BatchPlan};
use crate::train::data::{StoredTargets, TrainingSet};
use crate::train::step::{Hyperparameters, Stack};

/// What one step reads. Batches that are shorter than `length` are padded with row 0, at a weight of 0.
pub(super) struct StepInputs {
    /// `[runs × length]`.
    pub rows: Tensor<1, Int>,
    /// Each row's class, or its standardised number, `[runs, length, 1]`.
    pub targets: Tensor<3>,
    /// Each row's weight in the summed loss, `[runs, length, 1]`.
    pub weights: Tensor<3>,
    /// `[runs, 1, 1]`.
    pub salts: Tensor<3, Int>,
    pub factors: Factors<Tensor<2>>,
}

/// A step's numbers for each run, `[runs, 1]`. A run with an empty batch has a rate of zero, and keeps its moments.
pub(super) struct Factors<T> {
    /// One over the batch's rows.
    pub per_row: T,
    pub rate: T,
    pub first_decay: T,
    pub second_decay: T,
    pub first_correction: T,
    pub second_correction: T,
}

const FACTORS: usize = 6;

impl Factors<f32> {
    /// In the order of the fields.
    fn listed(batch: &Batch, hyperparameters: Hyperparameters) -> [f32; FACTORS] {
        let decay = |factor: f32| if batch.length == 0 { 1.0 } else { factor };
        [
            1.0 / batch.length.max(1) as f32,
            batch.rate,
            decay(hyperparameters.momentum),
            decay(hyperparameters.beta2),
            batch.first_correction,
            batch.second_correction,
        ]
    }
}

/// Some steps of all the runs of a stack.
pub(super) struct Uploaded {
    runs: usize,
    length: usize,
    /// `[steps, runs × length + runs]`: the rows, and then the salts.
    integers: Tensor<2, Int>,
    /// `[steps, 2 × runs × length + FACTORS × runs]`: the targets, the weights, and then each factor.
    floats: Tensor<2>,
}

impl Uploaded {
    /// `length` is that of the longest batch.
    pub fn new(step: &BurnStep, stack: &Stack, plans: &[BatchPlan], steps: Range<usize>, length: usize) -> Self {
        let mut integers = Vec::new();
        let mut floats = Vec::new();
        for number in steps.clone() {
            let batches: Vec<Batch> =
                plans.iter().map(|plan| plan.batches.get(number).copied().unwrap_or_default()).collect();
            let mut weights = Vec::new();
            for ((plan, batch), set) in plans.iter().zip(&batches).zip(&stack.sets) {
                let rows = plan.rows_of(batch);
                let labelled = || rows.iter().map(|&row| Labelled::new(&step.matrix.targets, set, row as usize));
                integers.extend(padded(rows.iter().copied(), length));
                floats.extend(padded(labelled().map(|row| row.target), length));
                weights.extend(padded(labelled().map(|row| row.weight), length));
            }
            integers.extend(batches.iter().map(|batch| batch.salt));
            floats.extend(weights);
            let factors: Vec<_> = batches.iter().map(|batch| Factors::listed(batch, stack.hyperparameters)).collect();
            floats.extend((0..FACTORS).flat_map(|factor| factors.iter().map(move |of_run| of_run[factor])));
        }
        let integer_dims = [steps.len(), integers.len() / steps.len()];
        let float_dims = [steps.len(), floats.len() / steps.len()];
        let integers = step.integers(integers, integer_dims);
        Self { runs: plans.len(), length, integers, floats: step.floats(floats, float_dims) }
    }

    /// `step` counts from the first that was uploaded.
    pub fn inputs(&self, step: usize) -> StepInputs {
        let Self { runs, length, .. } = *self;
        let cells = runs * length;
        let integers = |start: usize, count: usize| self.integers.clone().slice([step..step + 1, start..start + count]);
        let floats = |start: usize, count: usize| self.floats.clone().slice([step..step + 1, start..start + count]);
        let factor = |place: usize| floats(2 * cells + place * runs, runs).reshape([runs, 1]);
        StepInputs {
            rows: integers(0, cells).reshape([cells]),
            targets: floats(0, cells).reshape([runs, length, 1]),
            weights: floats(cells, cells).reshape([runs, length, 1]),
            salts: integers(cells, runs).reshape([runs, 1, 1]),
            factors: Factors {
                per_row: factor(0),
                rate: factor(1),
                first_decay: factor(2),
                second_decay: factor(3),
                first_correction: factor(4),
                second_correction: factor(5),
            },
        }
    }
}

/// A row as one run's loss sees it.
struct Labelled {
    target: f32,
    weight: f32,
}

impl Labelled {
    fn new(targets: &StoredTargets, set: &TrainingSet, row: usize) -> Self {
        match targets {
            StoredTargets::Labels(labels) => {
                Self { target: labels[row] as f32, weight: set.class_weights[labels[row] as usize] }
            }
            StoredTargets::Numbers { values, .. } => {
                Self { target: set.target_scaling.apply(values[row]), weight: 1.0 }
            }
        }
    }
}

pub(super) fn padded<T: Default + Clone>(values: impl Iterator<Item = T>, length: usize) -> impl Iterator<Item = T> {
    values.chain(std::iter::repeat(T::default())).take(length)
}
