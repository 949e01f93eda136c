//! Which rows train and which score, under each scheme.

use std::collections::BTreeMap;
use std::ops::Index;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Scheme, Scorable};
use crate::config::Config;
use crate::dataset::dealing::{deal, set_aside};
use crate::dataset::{Dataset, Timeline, Unit};
use crate::random::Key;
use crate::summaries::thinned;
use crate::{Error, Note, Result, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SplitId(usize);

/// One fit of one candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct RunSpec {
    pub split: SplitId,
    /// Which initialisation, from 0.
    pub seed: usize,
}

/// What a split's runs are for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Their scores are the results.
    Compare,
    /// Their scores only choose the recommended candidate, since a test file must not.
    Choose,
    /// They make the saved models, and are not scored.
    Refit,
}

pub(crate) struct Split {
    pub purpose: Purpose,
    /// In order, as are the test rows.
    pub train: Vec<u32>,
    pub test: Vec<u32>,
    /// The root of the random choices that are made on this split.
    pub key: Key,
}

/// Splits that are scored together.
#[derive(Default)]
pub(crate) struct Round {
    /// Each repeat's folds, which between them score each of `rows` once.
    pub repeats: Vec<Vec<SplitId>>,
    /// In order.
    pub rows: Vec<u32>,
}

impl Round {
    pub fn splits(&self) -> impl Iterator<Item = SplitId> + Clone {
        self.repeats.iter().flatten().copied()
    }

    pub fn first_repeats(&self, count: usize) -> Self {
        Self { repeats: self.repeats.iter().take(count).cloned().collect(), rows: self.rows.clone() }
    }

    pub fn first_repeat(&self) -> &[SplitId] {
        self.repeats.first().map_or(&[], Vec::as_slice)
    }
}

pub(crate) struct Splits {
    /// The last trains on all of the table's own rows.
    all: Vec<Split>,
    pub comparing: Round,
    /// With a test file, where the training file allows it.
    pub choosing: Option<Round>,
}

impl Index<SplitId> for Splits {
    type Output = Split;

    fn index(&self, id: SplitId) -> &Split {
        &self.all[id.0]
    }
}

impl SplitId {
    /// Its place in a list that has an entry for each split.
    pub fn index(self) -> usize {
        self.0
    }
}

impl Splits {
    pub(super) fn new(
        scheme: Scheme,
        dataset: &Dataset,
        scorable: &Scorable,
        config: &Config,
        notes: &mut Vec<Note>,
    ) -> Result<Self> {
        let bytes = (scheme.split_count() * dataset.rows() * size_of::<u32>()) as f64;
        limits::check_memory(bytes, "listing the splits", "use fewer folds or repeats")?;
        let cutter = Cutter { dataset, scorable: &scorable.own, config, key: root_key(config.seed) };
        let on_all_rows = |purpose: Purpose, test: Vec<u32>| split_on_all_rows(dataset, config.seed, purpose, test);
        let repeats = match scheme {
            Scheme::Resubstitution => vec![vec![on_all_rows(Purpose::Compare, dataset.all_own_rows())]],
            Scheme::TestFile { .. } => vec![vec![on_all_rows(Purpose::Compare, scorable.in_test_file.clone())]],
            Scheme::Folds { folds, repeats } => cutter.folds(folds, repeats),
            Scheme::Holdout { fraction } => vec![vec![cutter.holdout(fraction)?]],
            Scheme::Given { .. } => vec![cutter.given()?],
            Scheme::Forward { folds, fraction } => vec![cutter.forward(folds, fraction, notes)?],
        };
        let mut splits = Self { all: Vec::new(), comparing: Round::default(), choosing: None };
        if let Scheme::TestFile { folds: folds @ 1.. } = scheme {
            let within = match dataset.timeline {
                Some(_) => vec![cutter.forward(folds, Scheme::FORWARD_FRACTION, notes)?],
                None => cutter.folds(folds, 1),
            };
            splits.choosing = Some(splits.add(within, Purpose::Choose));
        }
        splits.comparing = splits.add(repeats, Purpose::Compare);
        if !matches!(scheme, Scheme::Resubstitution | Scheme::TestFile { .. }) {
            splits.all.push(on_all_rows(Purpose::Refit, Vec::new()));
        }
        Ok(splits)
    }

    pub(super) fn only_refit(dataset: &Dataset, seed: u64) -> Self {
        let refit = split_on_all_rows(dataset, seed, Purpose::Refit, Vec::new());
        Self { all: vec![refit], comparing: Round::default(), choosing: None }
    }

    /// Only the first split, with at most so many training rows and none to score.
    pub(super) fn on_trial(mut self, most_rows: usize) -> Self {
        let first = self.all.swap_remove(0);
        let train = thinned(&first.train, most_rows).collect();
        let only = Split { purpose: Purpose::Refit, train, test: Vec::new(), ..first };
        Self { all: vec![only], comparing: Round::default(), choosing: None }
    }

    fn add(&mut self, repeats: Vec<Vec<Split>>, purpose: Purpose) -> Round {
        let mut rows: Vec<u32> = repeats[0].iter().flat_map(|split| &split.test).copied().collect();
        rows.sort_by_key(|&row| row);
        let mut add = |split: Split| {
            self.all.push(Split { purpose, ..split });
            SplitId(self.all.len() - 1)
        };
        Round { repeats: repeats.into_iter().map(|folds| folds.into_iter().map(&mut add).collect()).collect(), rows }
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = SplitId> + Clone + use<> {
        (0..self.all.len()).map(SplitId)
    }

    /// The split whose models are saved.
    pub fn on_all_rows(&self) -> SplitId {
        SplitId(self.all.len() - 1)
    }

    /// The runs of a candidate that is compared from this many initialisations.
    pub fn runs(&self, seeds: usize) -> impl Iterator<Item = RunSpec> {
        self.ids().flat_map(move |split| (0..self.seeds_on(split, seeds)).map(move |seed| RunSpec { split, seed }))
    }

    pub fn seeds_on(&self, split: SplitId, seeds: usize) -> usize {
        if self[split].purpose == Purpose::Compare { seeds } else { 1 }
    }
}

fn root_key(seed: u64) -> Key {
    Key::new(seed).named("splits")
}

fn split_on_all_rows(dataset: &Dataset, seed: u64, purpose: Purpose, test: Vec<u32>) -> Split {
    Split { purpose, train: dataset.all_own_rows(), test, key: root_key(seed).named("all rows") }
}

/// Cuts the own rows of a table.
struct Cutter<'a> {
    dataset: &'a Dataset,
    scorable: &'a [u32],
    config: &'a Config,
    key: Key,
}

impl Cutter<'_> {
    /// Trains on all other rows.
    fn holding_out(&self, test: Vec<u32>, key: Key) -> Split {
        let mut is_test = vec![false; self.dataset.own_rows];
        test.iter().for_each(|&row| is_test[row as usize] = true);
        let train = (0..self.dataset.own_rows as u32).filter(|&row| !is_test[row as usize]).collect();
        Split { purpose: Purpose::Compare, train, test, key }
    }

    fn folds(&self, folds: usize, repeats: usize) -> Vec<Vec<Split>> {
        let repeat = |repeat: usize| {
            let key = self.key.child(repeat);
            let parts = deal(self.dataset, self.scorable, &vec![1.0; folds], key);
            parts.into_par_iter().enumerate().map(|(fold, test)| self.holding_out(test, key.child(fold))).collect()
        };
        (0..repeats).into_par_iter().map(repeat).collect()
    }

    fn holdout(&self, fraction: f64) -> Result<Split> {
        let test = set_aside(self.dataset, self.scorable, fraction, self.key).aside;
        let split = self.holding_out(test, self.key.child(0));
        if split.train.is_empty() || split.test.is_empty() {
            let problem = format!("{fraction} leaves one side of the split without rows");
            return Err(Error::setting("evaluation.test_fraction", problem));
        }
        Ok(split)
    }

    fn given(&self) -> Result<Vec<Split>> {
        let fold_of = self.dataset.folds.as_deref().unwrap_or_default();
        let mut folds: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        self.scorable.iter().for_each(|&row| folds.entry(fold_of[row as usize]).or_default().push(row));
        let split = |(fold, test): (usize, Vec<u32>)| {
            let mut split = self.holding_out(test, self.key.child(0).child(fold));
            let apart = self.apart_from_test(&split);
            let problem = if self.config.evaluation.groups.is_some() && apart.len() < split.train.len() {
                "it puts rows of one group into different folds; drop it or evaluation.groups".into()
            } else if is_most_of(&apart, &split.train) {
                split.train = apart;
                return Ok(split);
            } else {
                format!(
                    "it splits related rows, which would flatter large networks; drop it to be scored on {}, or set evaluation.dependence = \"none\"",
                    self.dataset.units.summary()
                )
            };
            Err(Error::setting("evaluation.fold_column", problem))
        };
        folds.into_values().enumerate().map(split).collect()
    }

    /// The training rows whose units have no test row.
    fn apart_from_test(&self, split: &Split) -> Vec<u32> {
        let units = &self.dataset.units;
        let mut is_tested = vec![false; units.count];
        split.test.iter().for_each(|&row| is_tested[units.of(row) as usize] = true);
        split.train.iter().copied().filter(|&row| !is_tested[units.of(row) as usize]).collect()
    }

    fn forward(&self, folds: usize, fraction: f64, notes: &mut Vec<Note>) -> Result<Vec<Split>> {
        let timeline = self.dataset.timeline.as_ref().expect("the scheme is forward only with a timeline");
        let order = timeline.order();
        let cuts = period_starts(timeline, &order, folds, fraction)?;
        let sorted = |rows: &[u32]| {
            let mut rows = rows.to_vec();
            rows.sort_unstable_by_key(|&row| row);
            rows
        };
        let period = |(fold, &[start, end]): (usize, &[usize; 2])| {
            let mut test = sorted(&order[start..end]);
            test.retain(|row| self.scorable.binary_search(row).is_ok());
            // A gap may take up to a quarter of the past.
            let train = sorted(&order[..start - timeline.gap.min(start / 4)]);
            Split { purpose: Purpose::Compare, train, test, key: self.key.named("forward").child(fold) }
        };
        let mut splits: Vec<Split> = cuts.array_windows().enumerate().map(period).collect();
        if splits.iter().any(|split| split.test.is_empty()) {
            return Err(Error::setting(
                "training.start_from",
                "the checkpoint has seen a whole period that would be scored",
            ));
        }
        // The gap is what keeps blocks apart.
        if !matches!(self.dataset.units.unit, Unit::Row | Unit::Block { .. }) {
            self.keep_units_apart(&mut splits, notes)?;
        }
        Ok(splits)
    }

    /// Takes the scored units out of the past, unless they are most of it, as in a panel that is followed over time.
    fn keep_units_apart(&self, splits: &mut [Split], notes: &mut Vec<Note>) -> Result<()> {
        let apart: Vec<Vec<u32>> = splits.iter().map(|split| self.apart_from_test(split)).collect();
        if splits.iter().zip(&apart).all(|(split, apart)| is_most_of(apart, &split.train)) {
            splits.iter_mut().zip(apart).for_each(|(split, apart)| split.train = apart);
        } else if self.config.evaluation.groups.is_some() {
            let problem = "the groups last too long to be kept whole in forward splits; drop it or evaluation.groups";
            return Err(Error::setting("evaluation.time", problem));
        } else {
            notes.push(Note::UnitsSpanTime);
        }
        Ok(())
    }
}

fn is_most_of(part: &[u32], whole: &[u32]) -> bool {
    2 * part.len() > whole.len()
}

/// Where each period starts in `order`, and then where the last ends. Rows of one time stay in one period.
fn period_starts(timeline: &Timeline, order: &[u32], folds: usize, fraction: f64) -> Result<Vec<usize>> {
    let time = |at: usize| timeline.times[order[at] as usize];
    let changes: Vec<usize> = (1..order.len()).filter(|&at| time(at - 1) < time(at)).collect();
    if changes.len() < folds {
        let problem = format!(
            "has {} different times, and {folds} forward folds need {}; use a finer time, fewer evaluation.folds, or a holdout",
            changes.len() + 1,
            folds + 1
        );
        return Err(Error::setting("evaluation.time", problem));
    }
    let mut starts = Vec::new();
    let mut unused = 0;
    for fold in 0..folds {
        let wanted = order.len() as f64 * (1.0 - fraction * (folds - fold) as f64 / folds as f64);
        // Each later fold needs a change of its own.
        let change = changes.partition_point(|&at| (at as f64) < wanted).clamp(unused, changes.len() - (folds - fold));
        starts.push(changes[change]);
        unused = change + 1;
    }
    starts.push(order.len());
    Ok(starts)
}
