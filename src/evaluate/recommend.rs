//! The candidate to use, and the score to expect of it.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::contest::Sample;
use super::{Contest, Rung};
use crate::config::{Metric, Task};
use crate::summaries::{quantile, variance};
use crate::task::Rescorer;

/// Differences this small are rounding.
const ROUNDING: f64 = 1e-12;
/// Candidates this many standard errors from the best, or nearer, are its equals. Their log-loss then decides, since
/// it is far less noisy than a count of rows, and rewards honest probabilities.
const EQUAL_WITHIN: f64 = 1.0;
/// The best of many networks leads partly by luck, and an ensemble's cross-fitted score does not. So one of them must
/// lead the ensemble by this many standard errors to be picked in its place.
const LUCK: f64 = 1.0;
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

/// Every contender's signed scores on some rows.
struct Standings<'a> {
    deciding: &'a [f64],
    /// Minus the log-loss; or the deciding score again, where that is itself a loss.
    steady: &'a [f64],
}

/// The rule that picks a contender, with what it needs to know of their differences.
struct Picker<'a> {
    contest: &'a Contest<'a>,
    eligible: Vec<usize>,
    /// On all rows, and then on each sample.
    steady: Vec<f64>,
    steady_by_sample: Vec<Vec<f64>>,
}

impl<'a> Picker<'a> {
    fn new(contest: &'a Contest<'a>) -> Self {
        // With nothing to find, a network's lead is luck.
        let linear: Vec<usize> = contest.on_rung(Rung::Linear).collect();
        let eligible =
            if linear.is_empty() || contest.finds_signal() { (0..contest.contenders.len()).collect() } else { linear };
        if contest.criteria.metric.is_loss() {
            let steady_by_sample = contest.samples.iter().map(|sample| sample.scores.clone()).collect();
            return Self { contest, eligible, steady: contest.scores.clone(), steady_by_sample };
        }
        let held_out = contest.held_out;
        let losses: Vec<_> = contest
            .contenders
            .par_iter()
            .map(|one| Rescorer::new(Metric::LogLoss, &held_out.truth, one.passes))
            .collect();
        let on_sample = |sample: &Sample| {
            let weights = held_out.resample(sample.key);
            losses.iter().map(|loss| -loss.score(&weights).unwrap_or(0.0)).collect()
        };
        let steady = contest.contenders.iter().map(|one| -one.scores.loss()).collect();
        Self { contest, eligible, steady, steady_by_sample: contest.samples.par_iter().map(on_sample).collect() }
    }

    fn pick_on_all_rows(&self) -> usize {
        self.pick(&Standings { deciding: &self.contest.scores, steady: &self.steady })
    }

    fn pick_on_sample(&self, sample: usize) -> usize {
        self.pick(&Standings { deciding: &self.contest.samples[sample].scores, steady: &self.steady_by_sample[sample] })
    }

    /// The leader is the steadiest of the best one's equals. The pick is the smallest within the tolerance of it.
    fn pick(&self, &Standings { deciding, steady }: &Standings) -> usize {
        let contest = self.contest;
        let tolerance = contest.criteria.tolerance;
        let eligible = || self.eligible.iter().copied();
        let is_within = |scores: &[f64], of: usize, other: usize, allowed: &dyn Fn() -> f64| {
            let behind = scores[of] - scores[other] - ROUNDING * scores[of].abs();
            behind <= 0.0 || behind <= allowed()
        };
        let best = contest.best_of(eligible(), deciding).unwrap_or(0);
        let is_equal =
            |&other: &usize| is_within(deciding, best, other, &|| EQUAL_WITHIN * contest.gain(best, other).error);
        let leader = contest.best_of(eligible().filter(is_equal), steady).unwrap_or(best);
        let is_as_good = |&other: &usize| {
            is_within(deciding, leader, other, &|| tolerance * contest.gain(leader, other).error)
                && is_within(steady, leader, other, &|| tolerance * self.steady_error(leader, other))
        };
        let parameters = |index: usize| contest.contenders[index].parameters;
        let simpler = |&a: &usize, &b: &usize| parameters(a).cmp(&parameters(b)).then(steady[b].total_cmp(&steady[a]));
        let pick = eligible().filter(is_as_good).min_by(simpler).unwrap_or(leader);

        let is_curved = contest.contenders[pick].rung.is_some_and(|rung| rung > Rung::Linear);
        let ensemble = eligible().find(|&index| is_curved && contest.contenders[index].rung.is_none());
        let is_behind_by_luck = |&ensemble: &usize| {
            is_within(deciding, pick, ensemble, &|| (EQUAL_WITHIN + LUCK) * contest.gain(pick, ensemble).error)
                && steady[pick] - steady[ensemble] < (LUCK - tolerance) * self.steady_error(pick, ensemble)
        };
        ensemble.filter(is_behind_by_luck).unwrap_or(pick)
    }

    fn steady_error(&self, a: usize, b: usize) -> f64 {
        variance(self.steady_by_sample.iter().map(|scores| scores[a] - scores[b])).unwrap_or(0.0).sqrt()
    }
}

impl Contest<'_> {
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
        let picker = Picker::new(self);
        let chosen = picker.pick_on_all_rows();
        let usual: Vec<_> = (0..self.contenders.len()).into_par_iter().map(|at| self.usual_rescorer(at)).collect();
        let on_units_left_out = |(number, sample): (usize, &Sample)| {
            let counts = self.held_out.resample(sample.key);
            let left_out: Vec<f32> = counts.into_iter().map(|count| f32::from(count == 0.0)).collect();
            let picked = picker.pick_on_sample(number);
            self.outcome(picked, &usual[picked], &left_out)
        };
        let outcomes: Vec<Outcome> = self.samples.par_iter().enumerate().filter_map(on_units_left_out).collect();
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
            name = chooser.contenders[Picker::new(chooser).pick_on_all_rows()].name;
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
        let unseen = UNSEEN_UNITS * self.resolution * self.held_out.units.unit.per_observation();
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
