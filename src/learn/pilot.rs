//! Choosing how hard to regularise, and whether to add ramps, by a pilot network within a split's training rows.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::shared::{Shared, View};
use crate::config::Strength;
use crate::dataset::dealing::{all_but, deal};
use crate::evaluate::calibrated_loss;
use crate::model::Shape;
use crate::plan::SplitId;
use crate::random::Key;
use crate::task::Predicted;
use crate::train::{Run, Steps, Training};
use crate::{Cancellation, Result};

/// Large enough to overfit as the large networks would, and a small share of their cost.
const PILOT_LAYERS: [usize; 2] = [64, 64];
const INNER_FOLDS: usize = 4;
/// Folds are used until they have held out this many rows.
const ENOUGH_ROWS: usize = 600;
/// A pilot has fewer rows than the networks will, so it leans toward restraint. For numbers the strong strength costs
/// much where it is wrong, so its loss counts this many times.
const STRONG_HANDICAP_FOR_NUMBERS: f64 = 1.05;
/// The most tunings that a pilot tries.
const TRIALS: usize = 4;

/// What a split's networks were trained with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tuning {
    /// How hard they were regularised.
    pub strength: Strength,
    /// Whether each number also came as ramps between its quantiles.
    pub curves: bool,
}

/// Rows to train on and rows to judge by, all among a split's training rows.
struct InnerFold {
    train: Vec<u32>,
    held_out: Vec<u32>,
}

struct Pilot<'a, 's> {
    shared: &'a Shared<'s>,
    view: &'a View<'a>,
    split: SplitId,
    folds: Vec<InnerFold>,
    key: Key,
    cancellation: &'a Cancellation,
    advanced: &'a dyn Fn(f64),
}

impl Shared<'_> {
    /// The splits whose pilots must still run before networks are trained on these.
    pub fn pilots_due(&self, splits: impl Iterator<Item = SplitId>) -> Vec<SplitId> {
        let voters: BTreeSet<SplitId> = splits.flat_map(|split| self.voters(split)).collect();
        let is_due = |split: &SplitId| self.study.settings.has_pilot() && self.tunings[split.index()].get().is_none();
        voters.into_iter().filter(is_due).collect()
    }

    /// It follows from the study alone, so it is the same whichever process asks.
    pub(super) fn tuning(&self, split: SplitId, cancellation: &Cancellation) -> Result<Tuning> {
        let votes = self.voters(split).into_iter().map(|voter| self.run_pilot(voter, cancellation, &|_| {}));
        let mut votes: Vec<Tuning> = votes.collect::<Result<_>>()?;
        votes.sort_unstable();
        let for_curves = votes.iter().filter(|vote| vote.curves).count();
        Ok(Tuning { strength: votes[votes.len() / 2].strength, curves: 2 * for_curves > votes.len() })
    }

    /// The saved networks follow the folds, whose networks they are scored and calibrated by. Any other split must
    /// choose alone, since the others train on its held-out rows.
    fn voters(&self, split: SplitId) -> Vec<SplitId> {
        let splits = &self.study.splits;
        let folds = splits.choosing.as_ref().unwrap_or(&splits.comparing).first_repeat();
        if split == splits.on_all_rows() && !folds.is_empty() { folds.to_vec() } else { vec![split] }
    }

    /// The split's own choice. `advanced` hears of each further share of the work that is done.
    pub fn run_pilot(&self, split: SplitId, cancellation: &Cancellation, advanced: &dyn Fn(f64)) -> Result<Tuning> {
        let settings = &self.study.settings;
        let known = &self.tunings[split.index()];
        if let Some(&tuning) = known.get() {
            return Ok(tuning);
        }
        let mut tuning = Tuning { strength: settings.recipe.strength, curves: settings.inputs.curves.unwrap_or(false) };
        if settings.has_pilot() {
            let view = self.view(split);
            let key = self.study.splits[split].key.named("pilot");
            let pilot =
                Pilot { shared: self, split, view: &view, folds: inner_folds(&view, key), key, cancellation, advanced };
            tuning = pilot.choose(tuning.curves)?;
        }
        Ok(*known.get_or_init(|| tuning))
    }
}

fn inner_folds(view: &View, key: Key) -> Vec<InnerFold> {
    let parts = deal(&view.dataset, view.rows, &[1.0; INNER_FOLDS], key);
    let wanted = (ENOUGH_ROWS * INNER_FOLDS).div_ceil(view.rows.len());
    let folds = (0..INNER_FOLDS).map(|fold| InnerFold { train: all_but(&parts, fold), held_out: parts[fold].clone() });
    folds.filter(|fold| !fold.train.is_empty() && !fold.held_out.is_empty()).take(wanted).collect()
}

impl Pilot<'_, '_> {
    /// Settles the ramps at medium strength, unless the config has, and then the strength.
    fn choose(&self, curves: bool) -> Result<Tuning> {
        let mut best = Tuning { strength: Strength::Medium, curves };
        if self.folds.is_empty() {
            return Ok(best);
        }
        let mut least = self.loss(best)?;
        let mut try_instead = |change: &dyn Fn(Tuning) -> Tuning| -> Result<bool> {
            let loss = self.loss(change(best))?;
            let is_better = loss < least;
            if is_better {
                best = change(best);
                least = loss;
            }
            Ok(is_better)
        };
        if self.shared.study.settings.inputs.curves.is_none() {
            try_instead(&|tuning| Tuning { curves: true, ..tuning })?;
        }
        // The light strength costs most, and cannot be best where the strong one beats the medium.
        if !try_instead(&|tuning| Tuning { strength: Strength::Strong, ..tuning })? {
            try_instead(&|tuning| Tuning { strength: Strength::Light, ..tuning })?;
        }
        Ok(best)
    }

    /// On the inner folds' held-out rows; infinite if a run diverged.
    fn loss(&self, tuning: Tuning) -> Result<f64> {
        let predicted =
            self.shared.with_steps(self.split, self.view, tuning.curves, |steps| self.predict(steps, tuning))?;
        let rows: Vec<u32> = self.folds.iter().flat_map(|fold| &fold.held_out).copied().collect();
        let targets = self.view.dataset.targets.pick(&rows);
        let is_handicapped = tuning.strength == Strength::Strong && targets.numbers().is_some();
        let factor = if is_handicapped { STRONG_HANDICAP_FOR_NUMBERS } else { 1.0 };
        Ok(predicted.map_or(f64::INFINITY, |predicted| factor * calibrated_loss(&predicted, &targets)))
    }

    fn predict(&self, steps: &Steps, tuning: Tuning) -> Result<Option<Predicted>> {
        let study = self.shared.study;
        let recipe = study.settings.recipe.at_strength(tuning.strength, &PILOT_LAYERS);
        let reading = self.shared.reading(self.split, self.view, tuning.curves);
        let outputs = study.dataset.targets.outputs();
        let shape = Shape::new(steps.matrix.width, &PILOT_LAYERS, outputs);
        Steps::check_buffers(&study.backend, recipe.batch_activations(&shape, self.view.rows.len()))?;
        let set_of = |fold: &InnerFold| reading.training_set(self.view, &fold.train, steps, &recipe, self.key);
        let sets: Vec<_> = self.folds.iter().map(set_of).collect();
        let runs = sets.iter().enumerate().map(|(fold, set)| Run { key: self.key.child(fold), set }).collect();
        let mut training = Training::new(steps, &recipe, &shape, runs, None)?;
        while !training.is_done() {
            self.cancellation.check()?;
            let before = training.progress();
            training.advance()?;
            (self.advanced)((training.progress() - before) / TRIALS as f64);
        }
        let held_out: Vec<&[u32]> = self.folds.iter().map(|fold| &fold.held_out[..]).collect();
        let trained = training.finish(&held_out)?;
        let parts = trained.into_iter().map(|one| one.network.map(|_| reading.head.apply(one.outputs, outputs)));
        Ok(parts.collect::<Option<Vec<_>>>().and_then(Predicted::joined))
    }
}
