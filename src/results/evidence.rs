//! One candidate's runs, arranged for comparing it with the others.

use super::CandidateResult;
use crate::config::CcaRule;
use crate::evaluate::{Contender, HeldOut, Scores, mean, quantile};
use crate::model::Classifier;
use crate::sweep::{Candidate, Fit, Kind, Plan, Record};

pub(super) struct Evidence<'a> {
    pub candidate: &'a Candidate,
    /// Split by split and seed by seed. Their probabilities have moved to `passes`.
    pub fits: Vec<Fit>,
    history: Vec<[f64; 2]>,
    seeds: usize,
    /// The run whose model is saved.
    saved: Option<usize>,
    split_scores: Vec<f64>,
    /// For each repeat and seed, probabilities `[scored rows, classes]`. Empty if a run diverged.
    pub passes: Vec<Vec<f32>>,
}

impl<'a> Evidence<'a> {
    /// `places` gives each scored row's position among the scored rows.
    pub fn new(
        plan: &Plan,
        candidate: &'a Candidate,
        Record { mut fits, history, .. }: Record,
        truth: &HeldOut,
        places: &[u32],
    ) -> Self {
        let seeds = plan.seeds(candidate);
let classes = truth.classes;
        let first_on_all_rows = (plan.splits.len() - 1) * seeds;
        let on_all_rows = &fits[first_on_all_rows..];
        // Scores on a test file must not choose among seeds.
        let saved = if plan.is_resubstitution() {
            Record::least_loss(on_all_rows)
        } else {
            on_all_rows.iter().position(|fit| fit.model.is_some())
        };
        let split_score = |fits: &[Fit]| mean(fits.iter().filter_map(|fit| fit.scores?.get(plan.rules.metric)));
        let split_scores = fits.chunks(seeds).filter_map(split_score).collect();

        let diverged = candidate.kind == Kind::Network && fits.iter().any(|fit| fit.failed);
        let mut passes = vec![Vec::new(); if diverged || plan.is_resubstitution() { 0 } else { plan.repeats * seeds }];
        for (run, fit) in fits.iter_mut().enumerate() {
            let (split, seed) = plan.split_and_seed(candidate, run);
            let Some(pass) = passes.get_mut(split / plan.folds * seeds + seed) else { break };
            pass.resize(truth.labels.len() * classes, 0.0);
            for (&row, probabilities) in
                plan.splits[split].test.iter().zip(std::mem::take(&mut fit.probabilities).chunks(classes))
            {
                pass[places[row as usize] as usize * classes..][..classes].copy_from_slice(probabilities);
            }
        }
        Self {
            candidate,
            fits,
            history,
            seeds,
            saved: saved.map(|index| first_on_all_rows + index),
            split_scores,
            passes,
        }
    }

    /// Fitted on all rows.
    pub fn model(&self) -> Option<&Classifier> {
        self.fits[self.saved?].model.as_ref()
    }

    pub fn saved_fit(&self) -> Option<&Fit> {
        self.fits.get(self.saved?)
    }

    /// The kept models of the first repeat, each with its held-out rows.
    pub fn split_models<'p>(&'p self, plan: &'p Plan) -> Vec<(&'p Classifier, &'p [u32])> {
        let first_seeds = self.fits.iter().step_by(self.seeds).zip(&plan.splits[..plan.folds]);
        first_seeds.filter_map(|(fit, split)| Some((fit.model.as_ref()?, &split.test[..]))).collect()
    }

    pub fn contender(&self) -> Option<Contender<'_>> {
        let Candidate { name, kind, shape, size } = self.candidate;
        (!self.passes.is_empty() && *kind != Kind::Cca(CcaRule::PerClass)).then(|| Contender {
            name,
            depth: shape.hidden().len(),
            size: *size,
            parameters: shape.parameters(),
            split_scores: &self.split_scores,
            passes: &self.passes,
        })
    }

    /// `standing` is its deciding score and interval, if it is a contender.
    pub fn summarise(&self, truth: &HeldOut, standing: Option<(f64, [f64; 2])>) -> CandidateResult {
        let Candidate { name, shape, size, .. } = self.candidate;
        let scores: Vec<Scores> = self.fits.iter().filter_map(|fit| fit.scores).collect();
        let accuracy_at = |share| quantile(scores.iter().map(|scores| scores.accuracy), share).unwrap_or_default();
        // On one fold, most of the gap in a bin would be chance.
        let pooled_calibration = mean(self.passes.iter().map(|pass| truth.with(pass).calibration_error()));
        let saved_confusion = || self.saved_fit().map(|fit| fit.confusion.clone()).unwrap_or_default();
        CandidateResult {
            name: name.clone(),
            hidden: shape.hidden().to_vec(),
            size: *size,
            parameters: shape.parameters(),
            scores: Scores::mean(&scores).map(|scores| Scores {
                calibration_error: pooled_calibration.unwrap_or(scores.calibration_error),
                ..scores
            }),
            score: standing.map(|(score, _)| score).or_else(|| mean(self.split_scores.iter().copied())),
            interval: standing.map(|(_, interval)| interval),
            accuracy_range: (!scores.is_empty()).then(|| [0.0, 0.5, 1.0].map(accuracy_at)),
            runs: scores.len(),
            perfect_runs: scores.iter().filter(|scores| scores.accuracy == 1.0).count(),
            failed_runs: self.fits.iter().filter(|fit| fit.failed).count(),
            confusion: self.passes.first().map_or_else(saved_confusion, |pass| truth.with(pass).confusion()),
            split_scores: self.split_scores.clone(),
            regularisation: self.saved_fit().and_then(|fit| fit.regularisation),
            geometry: None,
            history: self.history.iter().map(|[sum, runs]| (sum / runs) as f32).collect(),
        }
    }
}
