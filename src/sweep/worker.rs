//! Doing one job: fitting its runs and scoring them.

use std::path::Path;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::plan::Job;
use super::{Candidate, Fit, Kind, Plan, Record};
use crate::cca::Discriminant;
use crate::config::{CcaRule, RecipeName};
use crate::dataset::{Dataset, Scaling};
use crate::model::{Classifier, softmax};
use crate::train::{Matrix, Run, Steps, Training, TrainingSet, logistic};
use crate::{Backend, Result};

/// A long job saves its state this often, or less often if that would take over a fiftieth of its time.
const SAVE_EVERY: Duration = Duration::from_secs(1);

/// What all jobs on one split share.
pub(super) struct Prepared {
    /// Fitted on the split's training rows.
    standard: Scaling,
    for_networks: Scaling,
    set: TrainingSet,
}

/// The one copy of the inputs that all runs train on, and each split's view of it.
pub(super) fn prepare(plan: &Plan, dataset: &Dataset) -> (Matrix, Vec<Prepared>) {
    let standards: Vec<Scaling> =
        plan.splits.par_iter().map(|split| Scaling::standardise(&dataset.inputs, &split.train)).collect();
    let matrix = Matrix::new(dataset, &standards[standards.len() - 1]);
    let prepared = standards.into_par_iter().zip(&plan.splits).map(|(standard, split)| {
        let for_networks = match (&plan.start, plan.recipe.name) {
            (Some(start), _) => start.classifier.scaling.clone(),
            (None, RecipeName::Tuned) => standard.with_unit_indicators(&dataset.inputs),
            (None, RecipeName::Plain) => standard.clone(),
        };
        let set = TrainingSet::new(
            dataset,
            &matrix,
            (&split.train, &for_networks),
            &plan.recipe,
            split.key.named("validation"),
        );
        Prepared { standard, for_networks, set }
    });
    let prepared = prepared.collect();
    (matrix, prepared)
}

pub(super) struct Worker<'a> {
    pub plan: &'a Plan,
    pub dataset: &'a Dataset,
    pub backend: &'a Backend,
    pub steps: &'a Steps<'a>,
    pub prepared: &'a [Prepared],
}

impl Worker<'_> {
    /// `state` is where a long job keeps its place. `advanced` hears of each further share of the job that is done.
    pub fn run(&self, job: &Job, state: Option<&Path>, advanced: &dyn Fn(f64)) -> Result<Record> {
        let candidate = &self.plan.candidates[job.candidate];
        let places: Vec<_> = job.runs.clone().map(|run| self.plan.split_and_seed(candidate, run)).collect();
        if candidate.kind != Kind::Network {
            let fits =
                places.into_iter().map(|place| self.fit_baseline(candidate.kind, place)).collect::<Result<_>>()?;
            advanced(1.0);
            return Ok(Record { fits, ..Record::default() });
        }
        let mut record = self.train_networks(candidate, &places, state, advanced)?;
        // Of many seeds on all rows only the best is saved, so the others need not be stored.
        if self.plan.is_resubstitution() && !self.plan.studies_circle() {
            let best = Record::least_loss(&record.fits);
            for (_, fit) in record.fits.iter_mut().enumerate().filter(|(index, _)| Some(*index) != best) {
                (fit.model, fit.confusion) = (None, Vec::new());
            }
        }
        Ok(record)
    }

    fn fit_baseline(&self, kind: Kind, place: (usize, usize)) -> Result<Fit> {
        let split = &self.plan.splits[place.0];
let standard = &self.prepared[place.0].standard;
let host = self.backend.host();
        let (model, regularisation, failed) = if let Kind::Cca(rule) = kind {
            let fit = Discriminant::fit(
                self.dataset,
                &split.train,
                standard,
                self.plan.config.cca.ridge.unwrap_or(0.0),
                &host.device,
            );
            (if rule == CcaRule::Pooled { fit.pooled() } else { fit.per_class() }, fit.ridge, false)
        } else {
            let fit = logistic::fit(self.dataset, &split.train, standard, split.key.named("penalty"));
            (fit.classifier, fit.penalty, !fit.converged)
        };
        let logits = model.on(&host)?.logits(&self.dataset.inputs, &split.test)?;
        Ok(Fit { failed, regularisation: Some(regularisation), ..self.score(model, logits, place) })
    }

    fn train_networks(
        &self,
        candidate: &Candidate,
        places: &[(usize, usize)],
        state: Option<&Path>,
        advanced: &dyn Fn(f64),
    ) -> Result<Record> {
        let plan = self.plan;
let shape = &candidate.shape;
let started = Instant::now();
        let run = |&(split, seed): &(usize, usize)| {
            let key = shape.0.iter().fold(plan.splits[split].key.named("run"), |key, &size| key.child(size));
            Run { key: key.named("seed").child(seed), set: &self.prepared[split].set }
        };
        let start = plan.start.as_ref().map(|start| &start.classifier.network);
        let mut training = Training::new(self.steps, &plan.recipe, shape, places.iter().map(run).collect(), start)?;
        // If the state is absent or damaged, training from the start gives the same result.
        let _ = state.map(|state| training.restore(state));
        let mut reported = 0.0;
let mut next_save = Instant::now() + SAVE_EVERY;
        while !training.is_done() {
            training.advance()?;
            advanced(training.progress() - std::mem::replace(&mut reported, training.progress()));
            let now = Instant::now();
            if let Some(state) = state.filter(|_| now >= next_save && !training.is_done()) {
                training.save(state)?;
                next_save = now + SAVE_EVERY.max(50 * now.elapsed());
            }
        }
        let trained = Instant::now();
        let scored: Vec<&[u32]> = places.iter().map(|&(split, _)| &plan.splits[split].test[..]).collect();
        let mut record = Record::default();
        for (fitted, &place) in training.finish(&scored)?.into_iter().zip(places) {
            let Some(network) = fitted.network else {
                record.fits.push(Fit { failed: true, ..Fit::default() });
                continue;
            };
            record.add_history(fitted.history.iter().map(|&loss| [loss.into(), 1.0]));
            record.fits.push(self.score(
                Classifier::new(self.prepared[place.0].for_networks.clone(), network),
                fitted.logits,
                place,
            ));
        }
        Ok(Record { seconds: [trained - started, trained.elapsed()].map(|time| time.as_secs_f64()), ..record })
    }

    fn score(&self, model: Classifier, logits: Vec<f32>, place: (usize, usize)) -> Fit {
        let truth = self.plan.truth(self.dataset, &self.plan.splits[place.0].test);
        let probabilities = softmax(logits, truth.classes);
        let predictions = truth.with(&probabilities);
        let scores = predictions.scores();
let model = self.plan.keeps_model(place).then_some(model);
        if self.plan.is_resubstitution() {
            return Fit { scores, model, confusion: predictions.confusion(), ..Fit::default() };
        }
        Fit { scores, model, probabilities, ..Fit::default() }
    }
}
