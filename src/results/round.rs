//! The runs of one round of splits, arranged for comparing the candidates.

use rayon::prelude::*;

use crate::Note;
use crate::evaluate::{Comparison, Contender, Contest, HeldOut};
use crate::learn::Candidate;
use crate::plan::{Round, SplitId, Study};
use crate::random::Key;
use crate::sweep::{Fit, Record};
use crate::task::{Head, Predicted, Scores, Truth};

/// Folds whose units differ in number by more than this factor are not compared one by one.
const MOST_UNEQUAL: usize = 3;

pub(super) struct ScoredRound<'a> {
    study: &'a Study,
    round: &'a Round,
    pub held_out: HeldOut,
    /// One for each candidate.
    pub entries: Vec<Entry>,
}

/// One candidate's part in a round.
pub(super) struct Entry {
    /// Of each run that finished.
    pub run_scores: Vec<Scores>,
    /// Pooled over those runs.
    pub scores: Option<Scores>,
    /// The deciding score on each split, pooled over seeds.
    pub split_scores: Vec<f64>,
    /// For each repeat and seed, predictions for the round's rows. Empty if a run diverged, or no row was held out.
    pub passes: Vec<Predicted>,
}

impl<'a> ScoredRound<'a> {
    /// Takes the round's predictions out of `records`.
    pub fn new(study: &'a Study, round: &'a Round, candidates: &[Candidate], records: &mut [Record]) -> Self {
        let mut scored = Self { study, round, held_out: held_out(study, round), entries: Vec::new() };
        let orders: Vec<Vec<u32>> = round.repeats.iter().map(|folds| table_order(study, folds)).collect();
        let entry = |(record, candidate): (&mut Record, &Candidate)| scored.entry(&mut record.fits, candidate, &orders);
        scored.entries = records.par_iter_mut().zip(candidates).map(entry).collect();
        scored
    }

    /// `fits` are in the order of their runs.
    fn entry(&self, fits: &mut [Fit], candidate: &Candidate, orders: &[Vec<u32>]) -> Entry {
        let splits = &self.study.splits;
        let metric = self.study.settings.criteria.metric;
        let on_split = |fits: &[Fit], split: SplitId| {
            fits.partition_point(|fit| fit.run.split < split)..fits.partition_point(|fit| fit.run.split <= split)
        };
        let scores_on = |split: SplitId| fits[on_split(fits, split)].iter().filter_map(|fit| fit.scores);
        let weighted = |split: SplitId| scores_on(split).map(move |scores| (scores, splits[split].test.len() as f64));
        let runs: Vec<(Scores, f64)> = self.round.splits().flat_map(weighted).collect();
        let split_score = |split| metric.pool(scores_on(split).filter_map(|scores| Some((scores.get(metric)?, 1.0))));
        let split_scores = self.round.splits().filter_map(split_score).collect();

        let mut passes = Vec::new();
        let has_diverged = fits.iter().any(Fit::has_diverged);
        for (folds, order) in self.round.repeats.iter().zip(orders).filter(|_| !has_diverged) {
            for seed in 0..splits.seeds_on(folds[0], candidate.learner.seeds(self.study)) {
                let parts = folds.iter().filter_map(|&split| fits[on_split(fits, split).start + seed].predicted.take());
                passes.extend(Predicted::joined(parts).map(|by_fold| by_fold.pick(order)));
            }
        }
        let scores = self.held_out.truth.pool(&runs);
        Entry { run_scores: runs.into_iter().map(|(scores, _)| scores).collect(), scores, split_scores, passes }
    }

    /// `None` if no candidate can be compared on held-out rows.
    pub fn contest<'c>(&'c self, candidates: &'c [Candidate], key: Key) -> Option<Contest<'c>> {
        let contender = |(candidate, entry): (&'c Candidate, &'c Entry)| {
            (candidate.learner.competes() && !entry.passes.is_empty()).then_some(Contender {
                name: &candidate.name,
                rung: candidate.learner.rung(),
                depth: candidate.shape.hidden().len(),
                size: candidate.size,
                parameters: candidate.shape.parameters(),
                scores: entry.scores?,
                split_scores: &entry.split_scores,
                passes: &entry.passes,
            })
        };
        let contenders = candidates.iter().zip(&self.entries).filter_map(contender).collect();
        Contest::new(contenders, &self.held_out, self.study.settings.criteria, self.comparison(), key)
    }

    pub fn comparison(&self) -> Comparison {
        if self.round.first_repeat().len() < 2 || self.reason_to_pool().is_some() {
            return Comparison::Bootstrap;
        }
        let splits = &self.study.splits;
        let test_rows: usize = self.round.splits().map(|split| splits[split].test.len()).sum();
        let train_rows: usize = self.round.splits().map(|split| splits[split].train.len()).sum();
        let weights = self.units_by_split().map(|units| units as f64).collect();
        Comparison::Folds { weights, test_to_train: test_rows as f64 / train_rows as f64 }
    }

    fn units_by_split(&self) -> impl Iterator<Item = usize> {
        self.round.splits().map(|split| self.study.dataset.units.pick(&self.study.splits[split].test).count)
    }

    /// Why scores on single folds cannot be compared, where there are several.
    pub fn reason_to_pool(&self) -> Option<Note> {
        let Study { dataset, splits, settings, .. } = self.study;
        let metric = settings.criteria.metric;
        if let Some(classes) = dataset.targets.classes().filter(|_| metric.weighs_classes_equally()) {
            let in_all = classes.present(&self.round.rows);
            if self.round.splits().any(|split| classes.present(&splits[split].test) < in_all) {
                return Some(Note::PooledComparison { metric });
            }
        }
        let rows = || self.round.splits().map(|split| splits[split].test.len());
        (rows().max()? > MOST_UNEQUAL * rows().min()?).then_some(Note::UnequalFolds)
    }

    /// For each repeat, the fold of each of the round's rows, from 1.
    pub fn folds(&self) -> Vec<Vec<u32>> {
        let of_repeat = |folds: &Vec<SplitId>| {
            let sizes = folds.iter().map(|&split| self.study.splits[split].test.len());
            let by_fold: Vec<u32> = sizes.zip(1..).flat_map(|(rows, fold)| std::iter::repeat_n(fold, rows)).collect();
            crate::summaries::pick(&by_fold, &table_order(self.study, folds))
        };
        self.round.repeats.iter().map(of_repeat).collect()
    }
}

/// For each of a repeat's rows in the table's order, its place among the test rows taken fold by fold.
fn table_order(study: &Study, folds: &[SplitId]) -> Vec<u32> {
    let by_fold: Vec<u32> = folds.iter().flat_map(|&split| &study.splits[split].test).copied().collect();
    let mut places: Vec<u32> = (0..by_fold.len() as u32).collect();
    places.sort_by_key(|&place| by_fold[place as usize]);
    places
}

fn held_out(study: &Study, round: &Round) -> HeldOut {
    let Study { dataset, splits, settings, .. } = study;
    let mut truth = Truth::new(dataset.targets.pick(&round.rows), Head::default(), settings.decision);
    if let Truth::Numbers(numbers) = &mut truth {
        // Each row has a guess of its own: the mean of its fold's training rows, in the first repeat.
        let folds = round.first_repeat();
        let guesses = |&split: &SplitId| {
            let mean = Head::fit(&dataset.targets, &splits[split].train).in_table_units(0.0);
            std::iter::repeat_n(mean, splits[split].test.len())
        };
        let by_fold: Vec<f64> = folds.iter().flat_map(guesses).collect();
        numbers.guess_errors =
            numbers.residuals(&crate::summaries::pick(&by_fold, &table_order(study, folds))).collect();
    }
    HeldOut { truth, units: dataset.units.pick(&round.rows) }
}
