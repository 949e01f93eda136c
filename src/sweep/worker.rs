//! Doing one job: fitting its runs and scoring them.

use std::time::Instant;

use rand::seq::IndexedRandom;

use super::jobs::{Job, keeps_model};
use super::record::{EpochLoss, Status};
use super::{Fit, Record};
use crate::Result;
use crate::learn::{Candidate, JobHandle, Learned, Shared};
use crate::model::Pipeline;
use crate::plan::{RunSpec, Study};
use crate::task::{Head, Truth};

/// The training loss is measured on at most this many rows.
const TRAINING_SAMPLE: usize = 2000;

/// A job that this process has done.
pub(super) struct Done {
    pub record: Record,
    pub training_seconds: f64,
    pub all_seconds: f64,
}

pub(super) fn run(job: &Job, candidate: &Candidate, shared: &Shared, handle: &JobHandle) -> Result<Done> {
    let started = Instant::now();
    let study = shared.study;
    let batch = candidate.learner.fit(&job.runs, shared, handle)?;
    let mut record = Record::default();
    for (outcome, &run) in batch.outcomes.into_iter().zip(&job.runs) {
        let fit = match outcome {
            Ok(learned) => {
                record.add_history(learned.history.iter().map(|&loss| EpochLoss { sum: loss.into(), runs: 1.0 }));
                score(shared, run, learned)?
            }
            Err(divergence) => Fit::diverged(run, divergence),
        };
        record.fits.push(fit);
    }
    // Of many seeds on all rows only the best is saved, so the others need not be stored.
    if !study.settings.scheme.holds_out() && !study.settings.studies_circle {
        let best = Fit::least_loss(record.fits.iter()).map(|fit| fit.run);
        for fit in record.fits.iter_mut().filter(|fit| Some(fit.run) != best) {
            fit.pipeline = None;
            fit.confusion.clear();
        }
    }
    Ok(Done { record, training_seconds: batch.training_seconds, all_seconds: started.elapsed().as_secs_f64() })
}

/// A stored run may have been scored at another threshold.
pub(super) fn score_again(study: &Study, fit: &mut Fit) {
    if let Some(predicted) = &fit.predicted {
        fit.scores = test_truth(study, fit.run).scores(predicted);
    }
}

fn test_truth(study: &Study, run: RunSpec) -> Truth {
    let split = &study.splits[run.split];
    let targets = &study.dataset.targets;
    Truth::new(targets.pick(&split.test), Head::fit(targets, &split.train), study.settings.decision)
}

fn score(shared: &Shared, run: RunSpec, learned: Learned) -> Result<Fit> {
    let study = shared.study;
    let truth = test_truth(study, run);
    let predicted = learned.pipeline.finish(learned.outputs);
    let holds_out = study.settings.scheme.holds_out();
    let is_first = holds_out && run.seed == 0 && study.splits.comparing.first_repeat().contains(&run.split);
    let training_loss = is_first.then(|| training_loss(shared, run, &learned.pipeline)).transpose()?.flatten();
    Ok(Fit {
        run,
        status: if learned.converged { Status::Finished } else { Status::NotConverged },
        scores: truth.scores(&predicted),
        fitting: learned.fitting,
        training_loss,
        confusion: if holds_out { Vec::new() } else { truth.confusion(&predicted) },
        predicted: holds_out.then_some(predicted),
        pipeline: keeps_model(study, run).then_some(learned.pipeline),
    })
}

fn training_loss(shared: &Shared, run: RunSpec, pipeline: &Pipeline) -> Result<Option<f64>> {
    let dataset = &shared.study.dataset;
    let split = &shared.study.splits[run.split];
    let rows: Vec<u32> =
        split.train.sample(&mut split.key.named("training loss").stream(), TRAINING_SAMPLE).copied().collect();
    let predicted = pipeline.on(&shared.host)?.predict(&dataset.inputs, &rows)?;
    let truth = Truth::new(dataset.targets.pick(&rows), pipeline.head, shared.study.settings.decision);
    Ok(truth.scores(&predicted).map(|scores| scores.loss()))
}
