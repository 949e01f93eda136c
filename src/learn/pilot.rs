//! Choosing how hard to regularise, and whether to add ramps, by a pilot network within a split's training rows.

use serde::{Deserialize, Serialize};

use super::reading::Reading;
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
const ENOUGH_ROWS: usize = 1500;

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
    folds: Vec<InnerFold>,
    key: Key,
    cancellation: &'a Cancellation,
}

impl Shared<'_> {
    /// It follows from the split alone, so it is the same whichever run first asks.
    pub(super) fn tuning(&self, split: SplitId, cancellation: &Cancellation) -> Result<Tuning> {
        let settings = &self.study.settings;
        let mut known = self.tunings[split.index()].lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(tuning) = *known {
            return Ok(tuning);
        }
        let mut tuning = Tuning { strength: settings.recipe.strength, curves: settings.inputs.curves.unwrap_or(false) };
        if settings.has_pilot() {
            let view = self.view(split);
            let key = self.study.splits[split].key.named("pilot");
            tuning = Pilot { shared: self, view: &view, folds: inner_folds(&view, key), key, cancellation }
                .choose(tuning)?;
        }
        Ok(*known.insert(tuning))
    }
}

fn inner_folds(view: &View, key: Key) -> Vec<InnerFold> {
    let parts = deal(&view.dataset, view.rows, &[1.0; INNER_FOLDS], key);
    let wanted = (ENOUGH_ROWS * INNER_FOLDS).div_ceil(view.rows.len());
    let folds = (0..INNER_FOLDS).map(|fold| InnerFold { train: all_but(&parts, fold), held_out: parts[fold].clone() });
    folds.filter(|fold| !fold.train.is_empty() && !fold.held_out.is_empty()).take(wanted).collect()
}

impl Pilot<'_, '_> {
    /// Settles what `given` leaves open: the ramps at medium strength, and then the strength.
    fn choose(&self, given: Tuning) -> Result<Tuning> {
        let chooses_strength = given.strength == Strength::Auto;
        let mut best = Tuning { strength: if chooses_strength { Strength::Medium } else { given.strength }, ..given };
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
        if chooses_strength && !try_instead(&|tuning| Tuning { strength: Strength::Strong, ..tuning })? {
            try_instead(&|tuning| Tuning { strength: Strength::Light, ..tuning })?;
        }
        Ok(best)
    }

    /// On the inner folds' held-out rows; infinite if a run diverged.
    fn loss(&self, tuning: Tuning) -> Result<f64> {
        let predicted = self.shared.with_steps(self.view, tuning.curves, |steps| self.predict(steps, tuning))?;
        let rows: Vec<u32> = self.folds.iter().flat_map(|fold| &fold.held_out).copied().collect();
        Ok(predicted
            .map_or(f64::INFINITY, |predicted| calibrated_loss(&predicted, &self.view.dataset.targets.pick(&rows))))
    }

    fn predict(&self, steps: &Steps, tuning: Tuning) -> Result<Option<Predicted>> {
        let study = self.shared.study;
        let recipe = study.settings.recipe.at_strength(tuning.strength, &PILOT_LAYERS);
        let reading = Reading::new(study, self.view, tuning.curves);
        let outputs = study.dataset.targets.outputs();
        let shape = Shape::new(steps.matrix.width, &PILOT_LAYERS, outputs);
        let set_of = |fold: &InnerFold| reading.training_set(self.view, &fold.train, steps, &recipe, self.key);
        let sets: Vec<_> = self.folds.iter().map(set_of).collect();
        let runs = sets.iter().enumerate().map(|(fold, set)| Run { key: self.key.child(fold), set }).collect();
        let mut training = Training::new(steps, &recipe, &shape, runs, None)?;
        while !training.is_done() {
            self.cancellation.check()?;
            training.advance()?;
        }
        let held_out: Vec<&[u32]> = self.folds.iter().map(|fold| &fold.held_out[..]).collect();
        let trained = training.finish(&held_out)?;
        let parts = trained.into_iter().map(|one| one.network.map(|_| reading.head.apply(one.outputs, outputs)));
        Ok(parts.collect::<Option<Vec<_>>>().and_then(Predicted::joined))
    }
}
