//! ReLU networks of one shape, trained as a stack.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::reading::Reading;
use super::shared::has_matrix_per_split;
use super::{Batch, Cost, Divergence, Fitting, JobHandle, Learned, Learner, Shared, StateFile, Tuning};
use crate::Result;
use crate::evaluate::Rung;
use crate::model::Shape;
use crate::plan::{RunSpec, SplitId, Study};
use crate::train::{Run, Steps, Trained, Training, TrainingSet};

/// A long job saves its state this often, or less often if saving would take over one part in so many of its time.
const SAVE_EVERY: Duration = Duration::from_secs(1);
const TIME_PER_SAVING_TIME: u32 = 50;

pub(super) struct NetworkLearner {
    pub hidden: Vec<usize>,
    /// Whether it reverses each split's choice of ramps.
    pub is_twin: bool,
}

/// What the runs of one stack have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct StackKey {
    tuning: Tuning,
    /// Where each split has a matrix of its own.
    split: Option<SplitId>,
}

/// What the runs on one split share.
struct SplitData<'a> {
    reading: &'a Reading,
    set: TrainingSet,
}

impl Learner for NetworkLearner {
    fn rung(&self) -> Rung {
        Rung::Network
    }

    fn seeds(&self, study: &Study) -> usize {
        study.settings.seeds
    }

    fn cost(&self, study: &Study) -> Result<Cost> {
        let Study { backend, dataset, settings, .. } = study;
        let recipe = &settings.recipe;
        let shape = Shape::new(settings.inputs.widest(), &self.hidden, dataset.targets.outputs());
        let parameters = shape.parameters();
        let batch_rows = recipe.batch_rows(dataset.rows());
        let activations = recipe.batch_activations(&shape, dataset.rows());
        Steps::check_buffers(backend, (dataset.rows() * shape.inputs()).max(activations).max(parameters))?;
        // The fused step keeps a gradient for each part of a batch, and autodiff keeps the batch's activations.
        let per_step = match Steps::is_fused(backend, recipe.step) {
            true => (batch_rows / 256).min(16) * parameters,
            false => 6 * activations,
        };
        let own_table = if has_matrix_per_split(study) {
            3 * dataset.rows() * shape.inputs().max(dataset.inputs.width())
        } else {
            0
        };
        Ok(Cost {
            runs_per_job: Steps::runs_per_stack(backend, recipe, &shape, dataset.own_rows),
            passes: recipe.epochs,
            working_floats: (10 * parameters + per_step + own_table) as f64,
            history_floats: 4.0 * recipe.epochs as f64,
        })
    }

    fn fit(&self, runs: &[RunSpec], shared: &Shared, job: &JobHandle) -> Result<Batch> {
        let mut stacks: BTreeMap<StackKey, Vec<RunSpec>> = BTreeMap::new();
        for &run in runs {
            let mut tuning = shared.tuning(run.split, job.cancellation)?;
            tuning.curves ^= self.is_twin;
            let split = has_matrix_per_split(shared.study).then_some(run.split);
            stacks.entry(StackKey { tuning, split }).or_default().push(run);
        }
        let mut outcomes = BTreeMap::new();
        let mut training_seconds = 0.0;
        for (number, (key, stack)) in stacks.into_iter().enumerate() {
            let share = stack.len() as f64 / runs.len() as f64;
            let of_stack =
                |state: &StateFile| StateFile { path: state.path.clone(), owner: format!("{} {number}", state.owner) };
            let advanced = &|more: f64| (job.advanced)(more * share);
            let handle =
                JobHandle { state: job.state.as_ref().map(of_stack), advanced, cancellation: job.cancellation };
            let view = shared.view(stack[0].split);
            let batch = shared.with_steps(stack[0].split, &view, key.tuning.curves, |steps| {
                self.fit_stack(&stack, key.tuning, shared, steps, &handle)
            })?;
            outcomes.extend(stack.into_iter().zip(batch.outcomes));
            training_seconds += batch.training_seconds;
        }
        Ok(Batch { outcomes: outcomes.into_values().collect(), training_seconds })
    }

    fn describe(&self, study: &Study, fitted: Fitting) -> serde_json::Value {
        let recipe = &study.settings.recipe;
        let strength = fitted.tuning.map_or(recipe.strength, |tuning| tuning.strength);
        serde_json::json!(recipe.at_strength(strength, &self.hidden).to_config())
    }
}

impl NetworkLearner {
    fn fit_stack(
        &self,
        runs: &[RunSpec],
        tuning: Tuning,
        shared: &Shared,
        steps: &Steps,
        job: &JobHandle,
    ) -> Result<Batch> {
        let study = shared.study;
        let recipe = study.settings.recipe.at_strength(tuning.strength, &self.hidden);
        let shape = Shape::new(steps.matrix.width, &self.hidden, study.dataset.targets.outputs());
        let mut splits: BTreeMap<SplitId, SplitData> = BTreeMap::new();
        for run in runs {
            splits.entry(run.split).or_insert_with(|| {
                let view = shared.view(run.split);
                let reading = shared.reading(run.split, &view, tuning.curves);
                let key = study.splits[run.split].key.named("validation");
                SplitData { set: reading.training_set(&view, view.rows, steps, &recipe, key), reading }
            });
        }
        let started = Instant::now();
        let with_key = |run: &RunSpec| {
            let of_split = study.splits[run.split].key.named("run");
            let of_shape = shape.0.iter().fold(of_split, |key, &size| key.child(size));
            Run { key: of_shape.named("seed").child(run.seed), set: &splits[&run.split].set }
        };
        let mut starts = study.start.iter().flat_map(|start| start.networks()).map(|member| &member.network);
        let start = starts.find(|network| network.shape == shape);
        let mut training = Training::new(steps, &recipe, &shape, runs.iter().map(with_key).collect(), start)?;
        train_to_the_end(&mut training, job)?;
        let training_seconds = started.elapsed().as_secs_f64();

        let test_rows: Vec<&[u32]> = runs.iter().map(|run| &study.splits[run.split].test[..]).collect();
        let outcome = |(Trained { network, outputs, history }, run): (Trained, &RunSpec)| {
            let SplitData { reading, set } = &splits[&run.split];
            let fitting = Fitting { regularisation: None, tuning: Some(tuning), stops_early: set.stops_early() };
            let divergence = Divergence { epoch: (history.len() + 1).min(recipe.epochs) };
            Ok(Learned {
                pipeline: reading.pipeline(network.ok_or(divergence)?),
                outputs,
                converged: true,
                history,
                fitting,
            })
        };
        let outcomes = training.finish(&test_rows)?.into_iter().zip(runs).map(outcome).collect();
        Ok(Batch { outcomes, training_seconds })
    }
}

fn train_to_the_end(training: &mut Training, job: &JobHandle) -> Result<()> {
    if let Some(StateFile { path, owner }) = &job.state {
        // If the state is absent, damaged or another's, training from the start gives the same result.
        let _ = training.restore(path, owner);
    }
    let mut reported = 0.0;
    let mut next_save = Instant::now() + SAVE_EVERY;
    while !training.is_done() {
        job.cancellation.check()?;
        training.advance()?;
        (job.advanced)(training.progress() - reported);
        reported = training.progress();
        let now = Instant::now();
        if let Some(StateFile { path, owner }) = job.state.as_ref().filter(|_| now >= next_save && !training.is_done())
        {
            training.save(path, owner)?;
            next_save = now + SAVE_EVERY.max(TIME_PER_SAVING_TIME * now.elapsed());
        }
    }
    Ok(())
}
