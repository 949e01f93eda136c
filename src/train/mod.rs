//! The training loop, written once above the step: initialisation, shuffling, the schedule and stopping.

mod burn_step;
mod data;
mod finishing;
#[cfg(feature = "flex")]
mod fused;
#[cfg(feature = "wgpu")]
mod gpu;
mod init;
pub(crate) mod logistic;
mod recipe;
mod step;
#[cfg(test)]
mod tests;

use std::path::Path;

use rand::RngExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub(crate) use self::data::{Matrix, TrainingSet};
pub(crate) use self::recipe::Recipe;
pub(crate) use self::step::Steps;
use self::step::{Batch, Leg, Rules, Stack, Step};
use crate::model::sealed::{Bundle, Sealed};
use crate::model::{Network, Shape, softmax, to_floats};
use crate::random::Key;
use crate::{Backend, Result, files};

/// One network's training: its rows, and the stream that all its random choices come from.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub key: Key,
    pub set: &'a TrainingSet,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Status {
    Active,
    Stopped,
    Diverged,
}

/// What the loop remembers of one run.
#[derive(Serialize, Deserialize)]
struct Course {
    status: Status,
    /// The epoch with the least validation loss, and that loss.
    best: Option<(usize, f64)>,
    #[serde(skip)]
    best_parameters: Vec<f32>,
    #[serde(skip)]
    history: Vec<f32>,
}

/// A finished run.
pub(crate) struct Fitted {
    /// `None` if it diverged.
    pub network: Option<Network>,
    /// `[rows, classes]` for the rows asked for.
    pub logits: Vec<f32>,
    /// The mean training loss in each epoch.
    pub history: Vec<f32>,
}

/// Same-shaped runs, trained together. No run's result depends on the others, or on where training was paused.
pub(crate) struct Training<'a> {
    backend: &'a Backend,
    step: &'a dyn Step,
    recipe: &'a Recipe,
    runs: Vec<Run<'a>>,
    stack: Stack<'a>,
    courses: Vec<Course>,
    epoch: usize,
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
        let first_weights = |run: &Run| {
            start.map_or_else(
                || init::draw(shape, recipe.init, run.key.named("weights")),
                |start| start.parameters.clone(),
            )
        };
        let parameters = runs.par_iter().with_min_len(64).map(first_weights).collect::<Vec<_>>().concat();
        let backend = steps.backend;
let sets = runs.iter().map(|run| run.set).collect();
        let stack =
            backend.guard(|| Stack::new(shape, Rules::new(recipe, shape), sets, parameters, &backend.device))?;
        let courses = runs.iter().map(|_| Course {
            status: Status::Active,
            best: None,
            best_parameters: Vec::new(),
            history: Vec::new(),
        });
        Ok(Self {
            backend,
            step: steps.for_shape(shape, recipe)?,
            recipe,
            courses: courses.collect(),
            runs,
            stack,
            epoch: 0,
        })
    }

    /// The share of the work that is behind.
    pub fn progress(&self) -> f64 {
        if self.is_done() { 1.0 } else { self.epoch as f64 / self.recipe.epochs as f64 }
    }

    pub fn is_done(&self) -> bool {
        self.epoch >= self.recipe.epochs || self.courses.iter().all(|course| course.status != Status::Active)
    }

    /// Trains for some epochs: enough to make the call's overhead small, and few enough to report progress often.
    pub fn advance(&mut self) -> Result<()> {
        let most_rows = self.runs.iter().map(|run| run.set.rows.len()).max().unwrap_or(1);
        let work = self.runs.len() * most_rows * (self.stack.shape.parameters() + 200);
        let listed = self.runs.len() * if self.recipe.batch_rows(most_rows) < most_rows { most_rows } else { 8 };
        // The shuffled rows of all these epochs are held at once.
        let most_listed = self.runs.len().min(64) << 18;
        let epochs = if self.recipe.patience > 0 {
            1
        } else {
            (self.step.work_per_call() / work).min(most_listed / listed).max(1)
        };
        self.advance_by(epochs.min(self.recipe.epochs - self.epoch))
    }

    fn advance_by(&mut self, epochs: usize) -> Result<()> {
        let recipe = self.recipe;
let span = self.epoch..self.epoch + epochs;
        let plan = |(run, course): (&Run, &Course)| {
            if course.status == Status::Active { plan_leg(recipe, run, span.clone()) } else { Leg::default() }
        };
        let legs: Vec<Leg> = self.runs.par_iter().zip(&self.courses).with_min_len(64).map(plan).collect();
        let losses = self.backend.guard(|| self.step.advance(&mut self.stack, &legs))?;
        self.epoch += epochs;
        for ((course, run), losses) in self.courses.iter_mut().zip(&self.runs).zip(losses) {
            for epoch in losses.chunks(recipe.steps_per_epoch(run.set.rows.len())) {
                let loss = (epoch.iter().map(|&loss| f64::from(loss)).sum::<f64>() / run.set.rows.len() as f64) as f32;
                if !loss.is_finite() {
                    course.status = Status::Diverged;
                    break;
                }
                course.history.push(loss);
            }
        }
        if recipe.patience > 0 { self.backend.guard(|| self.stop_stale_runs()) } else { Ok(()) }
    }

    fn stop_stale_runs(&mut self) {
        let rows: Vec<&[u32]> = self.runs.iter().map(|run| &run.set.validation[..]).collect();
        let logits = self.step.logits(&self.stack, &rows);
let parameters = to_floats(self.stack.parameters.clone());
        let classes = self.stack.shape.outputs();
let size = self.stack.shape.parameters();
        for (((course, run), logits), parameters) in
            self.courses.iter_mut().zip(&self.runs).zip(logits).zip(parameters.chunks(size))
        {
            if course.status != Status::Active || logits.is_empty() {
                continue;
            }
            let probabilities = softmax(logits, classes);
            let losses = probabilities.chunks(classes).zip(&run.set.validation_labels).map(|(row, &label)| {
                -f64::from(run.set.class_weights[label as usize]) * f64::from(row[label as usize]).max(1e-30).ln()
            });
            let loss: f64 = losses.sum();
            match course.best {
                Some((epoch, least)) if loss >= least => {
                    course.status =
                        if self.epoch - epoch >= self.recipe.patience { Status::Stopped } else { Status::Active };
                }
                _ => (course.best, course.best_parameters) = (Some((self.epoch, loss)), parameters.to_vec()),
            }
        }
    }

    /// Writes all that is needed to go on from this epoch.
    pub fn save(&self, path: &Path) -> Result<()> {
        let mut tensors = Bundle::default();
        for (name, tensor) in
            Stack::STATE_NAMES.into_iter().zip([&self.stack.parameters, &self.stack.first, &self.stack.second])
        {
            tensors.add_list(name, &self.backend.guard(|| to_floats(tensor.clone()))?);
        }
        for (index, course) in self.courses.iter().enumerate() {
            tensors.add_list(&format!("best.{index}"), &course.best_parameters);
            tensors.add_list(&format!("history.{index}"), &course.history);
        }
        files::write(path, tensors.seal(&(self.epoch, &self.courses)))
    }

    /// Goes on from what [`Self::save`] wrote for the same runs. After an error nothing has changed.
    pub fn restore(&mut self, path: &Path) -> Result<()> {
        let ((epoch, mut courses), file) = Sealed::open::<(usize, Vec<Course>)>(path)?;
        for (index, course) in courses.iter_mut().enumerate() {
            course.best_parameters = file.list(&format!("best.{index}"))?;
            course.history = file.list(&format!("history.{index}"))?;
        }
        let size = self.runs.len() * self.stack.shape.parameters();
        let [parameters, first, second] =
            Stack::STATE_NAMES.map(|name| file.tensor(name, &[size]).map(|values| self.stack.upload(values)));
        (self.stack.parameters, self.stack.first, self.stack.second) = (parameters?, first?, second?);
        (self.epoch, self.courses) = (epoch, courses);
        Ok(())
    }

    /// The final networks, each with its logits for its own list of rows.
    pub fn finish(mut self, scored_rows: &[&[u32]]) -> Result<Vec<Fitted>> {
        self.backend.guard(move || {
            let shape = self.stack.shape;
let size = self.stack.shape.parameters();
            let mut parameters = to_floats(self.stack.parameters.clone());
            for (course, parameters) in
                self.courses.iter().zip(parameters.chunks_mut(size)).filter(|(course, _)| course.best.is_some())
            {
                parameters.copy_from_slice(&course.best_parameters);
            }
            if self.recipe.label_smoothing > 0.0 {
                self.stack.parameters = self.stack.upload(parameters.clone());
                let samples: Vec<&[u32]> = self.runs.iter().map(|run| &run.set.sample[..]).collect();
                let logits = self.step.logits(&self.stack, &samples);
                for ((parameters, logits), run) in parameters.chunks_mut(size).zip(logits).zip(&self.runs) {
                    finishing::undo_smoothing(shape, parameters, &logits, run.set, self.recipe.label_smoothing as f32);
                }
            }
            for (parameters, run) in parameters.chunks_mut(size).zip(&self.runs) {
                finishing::undo_class_weights(shape, parameters, &run.set.class_weights);
            }
            self.stack.parameters = self.stack.upload(parameters.clone());
            let logits = self.step.logits(&self.stack, scored_rows);
            let fitted = self.courses.into_iter().zip(parameters.chunks(size)).zip(logits).map(
                |((course, parameters), logits)| {
                    let sound =
                        course.status != Status::Diverged && finishing::is_sound(parameters, &logits, &course.history);
                    let network = sound.then(|| Network { shape: shape.clone(), parameters: parameters.to_vec() });
                    Fitted { network, logits, history: course.history }
                },
            );
            fitted.collect()
        })
    }
}

/// One run's batches for some epochs.
fn plan_leg(recipe: &Recipe, run: &Run, epochs: std::ops::Range<usize>) -> Leg {
    let own = &run.set.rows;
    let size = recipe.batch_rows(own.len());
let per_epoch = recipe.steps_per_epoch(own.len());
    let order_key = run.key.named("order");
let dropout_key = run.key.named("dropout");
    let mut leg = Leg { rows: Vec::new(), batches: Vec::with_capacity(per_epoch * epochs.len()) };
    for epoch in epochs {
        // The order within a full batch changes nothing, so all epochs share one list.
        if per_epoch > 1 || leg.rows.is_empty() {
            leg.rows.extend_from_slice(own);
        }
        let start = leg.rows.len() - own.len();
        if per_epoch > 1 {
            // `rand`'s own shuffle divides for each row, and a small network's step is short enough to feel it.
            let rows = &mut leg.rows[start..];
let mut random = order_key.child(epoch).stream();
            (1..rows.len()).for_each(|last| rows.swap(last, random.random_range(0..=last as u32) as usize));
        }
        for (index, offset) in (0..own.len()).step_by(size).enumerate() {
            let step = epoch * per_epoch + index;
            let unbias =
                |decay: f64| (1.0 - decay.powi(step.saturating_add(1).min(i32::MAX as usize) as i32)).recip() as f32;
            leg.batches.push(Batch {
                start: (start + offset) as u32,
                length: size.min(own.len() - offset) as u32,
                salt: dropout_key.child(step).bits(),
                rate: recipe.rate(step, per_epoch * recipe.epochs) as f32,
                unbias: [unbias(recipe.momentum), unbias(recipe.beta2)],
            });
        }
    }
    leg
}
