//! The runs of one round of splits, arranged for comparing the candidates.

use crate::Note;
use crate::evaluate::{Comparison, HeldOut};
use crate::plan::{Round, SplitId, Study};
use crate::summaries::pick;
use crate::sweep::Fit;
use crate::task::{Head, Predicted, Scores, Targets, Truth};

/// Folds whose rows differ in number by more than this factor are not compared one by one.
const MOST_UNEQUAL: usize = 3;
/// The rows of a single split are cut into this many parts for cross-fitting.
const PARTS: u32 = 4;

pub(super) struct ScoredRound<'a> {
    study: &'a Study,
    round: Round,
    pub held_out: HeldOut,
    /// For each repeat and fold, the places of its test rows among the round's.
    places: Vec<Vec<Vec<u32>>>,
}

/// One candidate's part in a round.
#[derive(Default)]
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
    pub fn new(study: &'a Study, round: Round) -> Self {
        let mut place_of = vec![0; study.dataset.rows()];
        round.rows.iter().zip(0..).for_each(|(&row, place)| place_of[row as usize] = place);
        let of_repeat =
            |folds: &Vec<SplitId>| folds.iter().map(|&split| pick(&place_of, &study.splits[split].test)).collect();
        let places: Vec<Vec<Vec<u32>>> = round.repeats.iter().map(of_repeat).collect();
        let held_out = held_out(study, &round, places.first().map_or(&[], Vec::as_slice));
        Self { study, round, held_out, places }
    }

    pub fn repeats(&self) -> usize {
        self.round.repeats.len()
    }

    pub fn targets(&self) -> Targets {
        self.study.dataset.targets.pick(&self.round.rows)
    }

    /// Takes the round's predictions out of one candidate's `fits`, which are in the order of their runs.
    pub fn take_entry(&self, fits: &mut [Fit], seeds: usize) -> Entry {
        let first_on = |fits: &[Fit], split: SplitId| fits.partition_point(|fit| fit.run.split < split);
        let scores_on = |split| fits[first_on(fits, split)..][..seeds].iter().filter_map(|fit| fit.scores).collect();
        let scores = self.round.splits().map(scores_on).collect();
        let mut passes = Vec::new();
        let has_diverged = fits.iter().any(Fit::has_diverged);
        for (folds, places) in self.round.repeats.iter().zip(&self.places).filter(|_| !has_diverged) {
            let order = table_order(places);
            for seed in 0..seeds {
                let parts = folds.iter().filter_map(|&split| fits[first_on(fits, split) + seed].predicted.take());
                passes.extend(Predicted::joined(parts).map(|by_fold| by_fold.pick(&order)));
            }
        }
        self.entry(scores, passes)
    }

    /// `by_split` has the scores of each split's runs.
    fn entry(&self, by_split: Vec<Vec<Scores>>, passes: Vec<Predicted>) -> Entry {
        let metric = self.study.settings.criteria.metric;
        let sizes = self.places.iter().flatten().map(|places| places.len() as f64);
        let weighted =
            by_split.iter().zip(sizes).flat_map(|(runs, rows)| runs.iter().map(move |&scores| (scores, rows)));
        let split_score =
            |runs: &Vec<Scores>| metric.pool(runs.iter().filter_map(|scores| Some((scores.get(metric)?, 1.0))));
        Entry {
            scores: self.held_out.truth.pool(&weighted.collect::<Vec<_>>()),
            split_scores: by_split.iter().filter_map(split_score).collect(),
            run_scores: by_split.concat(),
            passes,
        }
    }

    /// Scores predictions that no run made by itself.
    pub fn entry_of_passes(&self, passes: Vec<Predicted>) -> Entry {
        let mut by_split = Vec::new();
        for (folds, seeds) in self.places.iter().zip(passes.chunks(passes.len() / self.repeats())) {
            for places in folds {
                let truth = self.held_out.truth.pick(places);
                by_split.push(seeds.iter().filter_map(|pass| truth.scores(&pass.pick(places))).collect());
            }
        }
        self.entry(by_split, passes)
    }

    /// The round's places, cut into parts that keep units whole.
    pub fn parts(&self) -> Vec<Vec<u32>> {
        if self.places[0].len() > 1 {
            return self.places[0].clone();
        }
        let places = || 0..self.round.rows.len() as u32;
        (0..PARTS)
            .map(|part| places().filter(|&place| self.held_out.units.of(place) % PARTS == part).collect())
            .collect()
    }

    /// The same from each part's passes.
    pub fn entry_of_parts(&self, by_part: Vec<Vec<Predicted>>, parts: &[Vec<u32>]) -> Entry {
        let order = table_order(parts);
        let mut by_part: Vec<_> = by_part.into_iter().map(Vec::into_iter).collect();
        let next_pass = || Some(Predicted::joined(by_part.iter_mut().filter_map(Iterator::next))?.pick(&order));
        self.entry_of_passes(std::iter::from_fn(next_pass).collect())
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
        let of_repeat = |folds: &Vec<Vec<u32>>| {
            let by_fold = folds.iter().zip(1..).flat_map(|(places, fold)| std::iter::repeat_n(fold, places.len()));
            pick(&by_fold.collect::<Vec<u32>>(), &table_order(folds))
        };
        self.places.iter().map(of_repeat).collect()
    }
}

/// For each place, where it comes when the parts are taken in turn.
fn table_order(parts: &[Vec<u32>]) -> Vec<u32> {
    let mut order = vec![0; parts.iter().map(Vec::len).sum()];
    parts.iter().flatten().zip(0..).for_each(|(&place, turn)| order[place as usize] = turn);
    order
}

/// `folds` are the places of the first repeat's.
fn held_out(study: &Study, round: &Round, folds: &[Vec<u32>]) -> HeldOut {
    let Study { dataset, splits, settings, .. } = study;
    let mut truth = Truth::new(dataset.targets.pick(&round.rows), Head::default(), settings.decision);
    if let Truth::Numbers(numbers) = &mut truth {
        // Each row has a guess of its own: the mean of its fold's training rows.
        for (&split, places) in round.first_repeat().iter().zip(folds) {
            let mean = Head::fit(&dataset.targets, &splits[split].train).in_table_units(0.0);
            places.iter().for_each(|&place| numbers.guess_errors[place as usize] -= mean);
        }
    }
    HeldOut { truth, units: dataset.units.pick(&round.rows) }
}
