//! The training loop.

use rayon::prelude::*;

use super::batches::BatchPlan;
use super::data::{Matrix, Run};
use super::recipe::Recipe;
use super::step::{Stack, Step};
use super::steps::{Steps, work_per_row};
use super::stopping::{Monitor, Status, Validation, validation_loss};
use super::{finishing, init};
use crate::model::{Network, Shape, to_floats};
use crate::task::Loss;
use crate::{Backend, Result};

/// Drawing weights or planning batches for fewer runs than this is not worth a thread.
const RUNS_PER_THREAD: usize = 64;
/// The plans for all epochs of a call are held at once. They may take this many words for each run, and in all.
const PLAN_WORDS_PER_RUN: usize = 1 << 18;
const MOST_PLAN_WORDS: usize = 1 << 24;
/// What an epoch adds to a plan that lists its rows only once.
const FULL_BATCH_WORDS: usize = 8;

/// A finished run.
pub(crate) struct Trained {
    /// `None` if it diverged.
    pub network: Option<Network>,
    /// `[rows, outputs]` for the rows asked for, before the head.
    pub outputs: Vec<f32>,
    /// The mean training loss in each epoch.
    pub history: Vec<f32>,
}

/// Same-shaped runs, trained together. No run's result depends on the others, or on where training was paused.
pub(crate) struct Training<'a> {
    pub(super) backend: &'a Backend,
    pub(super) recipe: &'a Recipe,
    pub(super) runs: Vec<Run<'a>>,
    pub(super) stack: Stack<'a>,
    /// One for each run.
    pub(super) monitors: Vec<Monitor>,
    /// The epochs that are behind.
    pub(super) epoch: usize,
    matrix: &'a Matrix,
    step: &'a dyn Step,
}

impl<'a> Training<'a> {
    /// Draws each run's first weights, unless they all begin at `start`.
    pub fn new(
        steps: &'a Steps,
        recipe: &'a Recipe,
        shape: &'a Shape,
        runs: Vec<Run<'a>>,
        start: Option<&Network>,
    ) -> Result<Self> {
        let first_weights = |run: &Run| match start {
            Some(start) => start.parameters.clone(),
            None => init::draw(shape, recipe.init, run.key.named("weights")),
        };
        let parameters = runs.par_iter().with_min_len(RUNS_PER_THREAD).map(first_weights).collect::<Vec<_>>().concat();
        let backend = steps.backend;
        let sets = runs.iter().map(|run| run.set).collect();
        Ok(Self {
            backend,
            recipe,
            stack: backend.guard(|| Stack::new(shape, recipe, sets, parameters, &backend.device))?,
            monitors: runs.iter().map(|_| Monitor::default()).collect(),
            runs,
            epoch: 0,
            matrix: steps.matrix,
            step: steps.for_shape(shape, recipe)?,
        })
    }

    /// The share of the work that is behind.
    pub fn progress(&self) -> f64 {
        if self.is_done() { 1.0 } else { self.epoch as f64 / self.recipe.epochs as f64 }
    }

    pub fn is_done(&self) -> bool {
        self.epoch >= self.recipe.epochs || !self.monitors.iter().any(Monitor::is_active)
    }

    /// Trains for some epochs: enough to make the call's overhead small, and few enough to report progress often.
    pub fn advance(&mut self) -> Result<()> {
        self.advance_by(self.epochs_per_call().min(self.recipe.epochs - self.epoch))
    }

    fn epochs_per_call(&self) -> usize {
        if self.recipe.patience > 0 {
            return 1;
        }
        let runs = self.runs.len();
        let most_rows = self.runs.iter().map(|run| run.set.rows.len()).max().unwrap_or(1);
        let work = runs * most_rows * work_per_row(self.stack.shape);
        let is_shuffled = self.recipe.batch_rows(most_rows) < most_rows;
        let words =
            runs * if is_shuffled { BatchPlan::words_per_epoch(self.recipe, most_rows) } else { FULL_BATCH_WORDS };
        let most_words = runs.saturating_mul(PLAN_WORDS_PER_RUN).min(MOST_PLAN_WORDS);
        (self.step.work_per_call() / work).min(most_words / words).max(1)
    }

    pub(super) fn advance_by(&mut self, epochs: usize) -> Result<()> {
        let recipe = self.recipe;
        let span = self.epoch..self.epoch + epochs;
        let plan = |(run, monitor): (&Run, &Monitor)| {
            if monitor.is_active() { BatchPlan::new(recipe, run, span.clone()) } else { BatchPlan::default() }
        };
        let plans: Vec<BatchPlan> =
            self.runs.par_iter().zip(&self.monitors).with_min_len(RUNS_PER_THREAD).map(plan).collect();
        let losses = self.backend.guard(|| self.step.advance(&mut self.stack, &plans))?;
        self.epoch += epochs;
        for ((monitor, run), losses) in self.monitors.iter_mut().zip(&self.runs).zip(losses) {
            let rows = run.set.rows.len();
            monitor.record_training(&losses, recipe.steps_per_epoch(rows), rows);
        }
        if recipe.patience > 0 { self.backend.guard(|| self.validate()) } else { Ok(()) }
    }

    fn validate(&mut self) {
        let rows: Vec<&[u32]> = self.runs.iter().map(|run| &run.set.validation[..]).collect();
        let outputs = self.step.outputs(&self.stack, &rows);
        let parameters = to_floats(self.stack.state.parameters.clone());
        let networks = parameters.chunks(self.stack.shape.parameters()).zip(outputs);
        for ((monitor, run), (parameters, outputs)) in self.monitors.iter_mut().zip(&self.runs).zip(networks) {
            if monitor.is_active() && run.set.stops_early() {
                let loss = validation_loss(self.recipe.loss, self.matrix, run.set, outputs);
                monitor.record_validation(Validation { epoch: self.epoch, loss }, parameters, self.recipe.patience);
            }
        }
    }

    /// The final networks, each with its outputs for its own list of rows.
    pub fn finish(mut self, scored_rows: &[&[u32]]) -> Result<Vec<Trained>> {
        let backend = self.backend;
        backend.guard(move || {
            let mut parameters = self.best_parameters();
            if let Loss::CrossEntropy { smoothing } = self.recipe.loss {
                self.calibrate(&mut parameters, smoothing);
            }
            let outputs = self.outputs_with(&parameters, scored_rows);
            let shape = self.stack.shape;
            let runs = self.monitors.into_iter().zip(parameters.chunks(shape.parameters())).zip(outputs);
            let trained = runs.map(|((Monitor { status, history, .. }, parameters), outputs)| {
                let is_sound = status != Status::Diverged && finishing::is_sound(parameters, &outputs, &history);
                let network = is_sound.then(|| Network { shape: shape.clone(), parameters: parameters.to_vec() });
                Trained { network, outputs, history }
            });
            trained.collect()
        })
    }

    /// `[runs, parameters]`: those of the best epoch where there is early stopping, and otherwise of the last.
    fn best_parameters(&self) -> Vec<f32> {
        let mut parameters = to_floats(self.stack.state.parameters.clone());
        for (monitor, parameters) in self.monitors.iter().zip(parameters.chunks_mut(self.stack.shape.parameters())) {
            if monitor.best.is_some() {
                parameters.copy_from_slice(&monitor.best_parameters);
            }
        }
        parameters
    }

    /// Corrects `[runs, parameters]` for label smoothing and for class weights.
    fn calibrate(&mut self, parameters: &mut [f32], smoothing: f32) {
        let shape = self.stack.shape;
        let sets = self.stack.sets.clone();
        if smoothing > 0.0 {
            let rows: Vec<&[u32]> = sets.iter().map(|set| &set.temperature_rows[..]).collect();
            let logits = self.outputs_with(parameters, &rows);
            for ((parameters, logits), set) in parameters.chunks_mut(shape.parameters()).zip(logits).zip(&sets) {
                let inverse_temperature = finishing::fit_inverse_temperature(self.matrix, set, &logits, smoothing);
                finishing::scale_temperature(shape, parameters, inverse_temperature);
            }
        }
        for (parameters, set) in parameters.chunks_mut(shape.parameters()).zip(&sets) {
            finishing::correct_priors(shape, parameters, &set.class_weights);
        }
    }

    fn outputs_with(&mut self, parameters: &[f32], rows: &[&[u32]]) -> Vec<Vec<f32>> {
        self.stack.state.parameters = self.stack.upload(parameters.to_vec());
        self.step.outputs(&self.stack, rows)
    }
}
