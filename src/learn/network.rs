//! ReLU networks of one shape, trained as a stack.

use std::time::{Duration, Instant};

use super::{Batch, Cost, JobHandle, Learned, Learner, Shared, StateFile};
use crate::Result;
use crate::evaluate::Rung;
use crate::model::{Pipeline, Shape};
use crate::plan::{RunSpec, Study};
use crate::train::{Run, Steps, Trained, Training};

/// A long job saves its state this often, or less often if saving would take over one part in so many of its time.
const SAVE_EVERY: Duration = Duration::from_secs(1);
const TIME_PER_SAVING_TIME: u32 = 50;

pub(super) struct NetworkLearner {
    pub shape: Shape,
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
        let parameters = self.shape.parameters();
        let batch_rows = recipe.batch_rows(dataset.rows());
        let activations = batch_rows * self.shape.0.iter().sum::<usize>();
        Steps::check_buffers(backend, (dataset.rows() * self.shape.inputs()).max(activations).max(parameters))?;
        // The fused step keeps a gradient for each part of a batch, and autodiff keeps the batch's activations.
        let per_step = match Steps::is_fused(backend, recipe.step) {
            true => (batch_rows / 256).min(16) * parameters,
            false => 6 * activations,
        };
        Ok(Cost {
            runs_per_job: Steps::runs_per_stack(backend, recipe, &self.shape, dataset.own_rows),
            passes: recipe.epochs,
            working_floats: (10 * parameters + per_step) as f64,
            history_floats: 4.0 * recipe.epochs as f64,
        })
    }

    fn fit(&self, runs: &[RunSpec], shared: &Shared, job: &JobHandle) -> Result<Batch> {
        let study = shared.study;
        let started = Instant::now();
        let with_key = |run: &RunSpec| {
            let of_split = study.splits[run.split].key.named("run");
            let of_shape = self.shape.0.iter().fold(of_split, |key, &size| key.child(size));
            Run { key: of_shape.named("seed").child(run.seed), set: &shared.split(run.split).set }
        };
        let start = study.start.as_ref().map(|start| start.pipeline.body.network());
        let stack = runs.iter().map(with_key).collect();
        let mut training = Training::new(&shared.steps, &study.settings.recipe, &self.shape, stack, start)?;
        train_to_the_end(&mut training, job)?;
        let training_seconds = started.elapsed().as_secs_f64();

        let test_rows: Vec<&[u32]> = runs.iter().map(|run| &study.splits[run.split].test[..]).collect();
        let outcome = |(Trained { network, outputs, history }, run): (Trained, &RunSpec)| {
            let split = shared.split(run.split);
            let pipeline = Pipeline::new(split.encoder.clone(), network?, split.head);
            let stops_early = split.set.stops_early();
            Some(Learned { pipeline, outputs, converged: true, regularisation: None, history, stops_early })
        };
        let outcomes = training.finish(&test_rows)?.into_iter().zip(runs).map(outcome).collect();
        Ok(Batch { outcomes, training_seconds })
    }

    fn describe(&self, study: &Study, _regularisation: Option<f64>) -> serde_json::Value {
        serde_json::json!(study.settings.recipe.to_config())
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
