//! The candidate to use, and the score to expect of it.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::contest::Sample;
use super::{Contest, Rung};
use crate::config::{Metric, Task};
use crate::summaries::quantile;
use crate::task::Rescorer;

/// Differences this small are rounding.
const ROUNDING: f64 = 1e-12;
/// A candidate is passed over if one that is within a standard error of it has a log-loss this many times smaller,
/// after some slack for losses that are all near zero.
const DISHONEST_LOSS_RATIO: f64 = 1.5;
const LOSS_SLACK: f64 = 0.05;
/// The rule of three: see `Estimate::resolution`.
const UNSEEN_UNITS: f64 = 3.0;

/// The simplest candidate that is as good as the best.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recommendation {
    /// The candidate to use.
    pub name: String,
    /// The candidate with the best deciding score on the rows that chose.
    pub best: String,
    /// The deciding score to expect on new rows, corrected for having been picked.
    pub score: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
    /// For classes, the accuracy, corrected in the same way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    /// For numbers, the RMSE, corrected in the same way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// The R² that follows from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r2: Option<f64>,
}

/// A pick's scores on some rows.
#[derive(Clone, Copy)]
struct Outcome {
    deciding: f64,
    /// Accuracy or RMSE.
    usual: f64,
}

impl Contest<'_> {
    /// The contenders that may be picked. With nothing to find, a network's lead is luck.
    fn eligible(&self) -> Vec<usize> {
        let linear: Vec<usize> = self.on_rung(Rung::Linear).collect();
        let pool = if linear.is_empty() || self.finds_signal() { (0..self.contenders.len()).collect() } else { linear };
        let log_loss = |index: usize| self.contenders[index].scores.get(Metric::LogLoss).unwrap_or(0.0);
        let outclasses = |rival: usize, index: usize| {
            log_loss(index) > DISHONEST_LOSS_RATIO * log_loss(rival) + LOSS_SLACK && {
                let lead = self.gain(index, rival);
                lead.value <= lead.error + ROUNDING
            }
        };
        pool.iter().copied().filter(|&index| !pool.iter().any(|&rival| outclasses(rival, index))).collect()
    }

    /// The smallest of `eligible` that is within the tolerance of their best by `scores`; of equals, the least loss.
    fn pick(&self, eligible: &[usize], scores: &[f64]) -> usize {
        let best = self.best_of(eligible.iter().copied(), scores).unwrap_or(0);
        let is_close = |&other: &usize| {
            let allowed = self.criteria.tolerance * self.gain(best, other).error;
            scores[best] - scores[other] <= allowed + ROUNDING * scores[best].abs()
        };
        let simpler = |&a: &usize, &b: &usize| {
            let [a, b] = [&self.contenders[a], &self.contenders[b]];
            a.parameters.cmp(&b.parameters).then(a.scores.loss().total_cmp(&b.scores.loss()))
        };
        eligible.iter().copied().filter(is_close).min_by(simpler).unwrap_or(best)
    }

    fn best(&self) -> usize {
        self.best_of(0..self.contenders.len(), &self.scores).unwrap_or(0)
    }

    fn task(&self) -> Task {
        if self.held_out.truth.classes().is_some() { Task::Classification } else { Task::Regression }
    }

    fn usual_rescorer(&self, index: usize) -> Rescorer<'_> {
        Rescorer::new(self.task().usual_metric(), &self.held_out.truth, self.contenders[index].passes)
    }

    fn outcome(&self, index: usize, usual: &Rescorer, weights: &[f32]) -> Option<Outcome> {
        Some(Outcome { deciding: self.rescorers[index].score(weights)?, usual: usual.score(weights)? })
    }

    /// Picks on these rows. The correction is that of Tsamardinos et al. (2018): pick on each sample, and score the
    /// pick on the units left out of it.
    pub fn recommend(&self) -> Option<Recommendation> {
        let eligible = self.eligible();
        let chosen = self.pick(&eligible, &self.scores);
        let usual: Vec<_> = (0..self.contenders.len()).into_par_iter().map(|at| self.usual_rescorer(at)).collect();
        let on_units_left_out = |sample: &Sample| {
            let counts = self.held_out.resample(sample.key);
            let left_out: Vec<f32> = counts.into_iter().map(|count| f32::from(count == 0.0)).collect();
            let picked = self.pick(&eligible, &sample.scores);
            self.outcome(picked, &usual[picked], &left_out)
        };
        let outcomes: Vec<Outcome> = self.samples.par_iter().filter_map(on_units_left_out).collect();
        let pooled =
            |metric: Metric, part: fn(&Outcome) -> f64| metric.pool(outcomes.iter().map(|one| (part(one), 1.0)));
        let expected = pooled(self.criteria.metric, |one| one.deciding)
            .zip(pooled(self.task().usual_metric(), |one| one.usual))
            .map(|(deciding, usual)| Outcome { deciding, usual })
            // With one unit, no sample leaves anything out.
            .or_else(|| self.outcome(chosen, &usual[chosen], &self.held_out.all_once()))?;
        Some(self.recommendation(chosen, self.contenders[self.best()].name, expected, &outcomes))
    }

    /// Scores on these rows what `chooser` picks on others, so that there is nothing to correct. With no chooser, the
    /// last contender is taken.
    pub fn confirm(&self, chooser: Option<&Contest>) -> Option<Recommendation> {
        let last = self.contenders.last()?.name;
        let mut name = last;
        let mut best = last;
        if let Some(chooser) = chooser {
            name = chooser.contenders[chooser.pick(&chooser.eligible(), &chooser.scores)].name;
            best = chooser.contenders[chooser.best()].name;
        }
        let chosen = self.position(name)?;
        let usual = self.usual_rescorer(chosen);
        let on_sample = |sample: &Sample| self.outcome(chosen, &usual, &self.held_out.resample(sample.key));
        let outcomes: Vec<Outcome> = self.samples.par_iter().filter_map(on_sample).collect();
        let expected = self.outcome(chosen, &usual, &self.held_out.all_once())?;
        Some(self.recommendation(chosen, best, expected, &outcomes))
    }

    /// `outcomes` show how much the score varies.
    fn recommendation(&self, chosen: usize, best: &str, expected: Outcome, outcomes: &[Outcome]) -> Recommendation {
        let score = expected.deciding;
        let at = |share: f64| quantile(outcomes.iter().map(|one| one.deciding), share).unwrap_or(score);
        // Resampling shows no spread where the units agree, but a few units cannot prove that all others would.
        let unseen = UNSEEN_UNITS * self.resolution;
        let most = if self.criteria.metric.is_loss() { f64::INFINITY } else { 1.0 };
        let numbers = self.held_out.truth.numbers();
        Recommendation {
            name: self.contenders[chosen].name.into(),
            best: best.into(),
            score,
            interval: [at(0.025).min(score - unseen).max(0.0), at(0.975).max(score + unseen).min(most)],
            accuracy: numbers.is_none().then_some(expected.usual),
            rmse: numbers.is_some().then_some(expected.usual),
            r2: numbers.and_then(|truth| truth.r2(expected.usual)),
        }
    }
}
