//! Whether a network beats the linear baselines, and what depth and width each add.

use std::collections::BTreeSet;

use serde::Serialize;

use super::statistics::holm;
use super::{Contender, Contest, Recommendation};
use crate::config::Metric;

const SIGNIFICANCE: f64 = 0.05;

/// The answer to "is a linear model enough?"
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    /// Every network's gain is confidently under the margin.
    LinearIsEnough,
    /// Some network's gain is significant and over the margin.
    NetworkIsBetter,
    /// The data cannot tell.
    Inconclusive,
}

/// The answer, with its evidence.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The answer.
    pub answer: Answer,
    /// The answer in plain words, with its interval.
    pub summary: String,
    /// The candidate to use.
    pub recommended: String,
    /// Its accuracy, corrected for having been picked.
    pub accuracy: f64,
    /// The better of the linear baselines.
    pub baseline: String,
    /// The least gain that matters, in the units of the deciding score.
    pub margin: f64,
    /// Each network against that baseline.
    pub gains: Vec<Gain>,
}

/// How much better one network is than the baseline. A fall in log-loss is a gain.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Gain {
    /// The network.
    pub name: String,
    /// The mean gain.
    pub gain: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
    /// Its one-sided 95% upper bound.
    pub upper_bound: f64,
    /// The one-sided p-value, with Holm's correction over all networks.
    pub p: f64,
}

/// The gain from one step along the grid, averaged over the grid's other direction.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Effect {
    /// The smaller depth or size.
    pub from: usize,
    /// The larger one.
    pub to: usize,
    /// The mean gain.
    pub gain: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
}

impl Contest<'_> {
    /// `None` unless there are a baseline and a network. `failed` networks could not be scored.
    pub fn verdict(&self, recommendation: &Recommendation, failed: usize) -> Option<Verdict> {
        let (networks, linear): (Vec<usize>, Vec<usize>) =
            (0..self.contenders.len()).partition(|&index| self.contenders[index].depth > 0);
        let baseline = self.best_of(linear.into_iter(), &self.scores).filter(|_| networks.len() + failed > 0)?;
        let margin =
            self.rules.margin * if self.rules.metric == Metric::LogLoss { -self.scores[baseline] } else { 1.0 };
        let estimates: Vec<_> =
            networks.iter().map(|&network| self.contrast(&[(network, 1.0), (baseline, -1.0)])).collect();
        let adjusted =
            holm(&estimates.iter().map(|estimate| estimate.p()).collect::<Vec<_>>(), networks.len() + failed);
        let gains = networks.iter().zip(estimates).zip(adjusted).map(|((&network, estimate), p)| Gain {
            name: self.contenders[network].name.into(),
            gain: estimate.value,
            interval: estimate.interval(),
            upper_bound: estimate.bound(1.0 - SIGNIFICANCE),
            p,
        });
        let gains: Vec<Gain> = gains.collect();

        let larger = |a: &&Gain, b: &&Gain| a.gain.total_cmp(&b.gain);
        // Of equals the earlier is named, as it is the smaller in a grid.
        let winner = gains.iter().rev().filter(|one| one.p < SIGNIFICANCE && one.gain > margin).max_by(larger);
        let answer = match winner {
            Some(_) => Answer::NetworkIsBetter,
            None if failed == 0 && gains.iter().all(|one| one.upper_bound < margin) => Answer::LinearIsEnough,
            None => Answer::Inconclusive,
        };
        let mut verdict = Verdict {
            answer,
            summary: String::new(),
            recommended: recommendation.name.clone(),
            accuracy: recommendation.accuracy,
            baseline: self.contenders[baseline].name.into(),
            margin,
            gains: gains.clone(),
        };
        verdict.summary = verdict.in_words(winner.or(gains.iter().rev().max_by(larger)), self.rules.metric, failed);
        Some(verdict)
    }

    /// What each step in depth adds at equal size, and each step in size at equal depth.
    pub fn effects(&self) -> [Vec<Effect>; 2] {
        let place = |one: &Contender| one.size.map(|size| [one.depth, size]);
        let placed: Vec<(usize, [usize; 2])> =
            self.contenders.iter().enumerate().filter_map(|(index, one)| Some((index, place(one)?))).collect();
        [0, 1].map(|along| {
            let steps: Vec<usize> =
                placed.iter().map(|(_, place)| place[along]).collect::<BTreeSet<_>>().into_iter().collect();
            let effect = |step: &[usize]| {
                let at = |value: usize| placed.iter().filter(move |(_, place)| place[along] == value);
                let partner =
                    |smaller: &[usize; 2]| at(step[1]).find(|(_, larger)| larger[1 - along] == smaller[1 - along]);
                let pairs: Vec<_> =
                    at(step[0]).filter_map(|(smaller, place)| Some((*smaller, partner(place)?.0))).collect();
                let share = 1.0 / pairs.len() as f64;
                let terms: Vec<_> =
                    pairs.iter().flat_map(|&(smaller, larger)| [(smaller, -share), (larger, share)]).collect();
                let estimate = (!terms.is_empty()).then(|| self.contrast(&terms))?;
                Some(Effect { from: step[0], to: step[1], gain: estimate.value, interval: estimate.interval() })
            };
            steps.windows(2).filter_map(effect).collect()
        })
    }
}

impl Verdict {
    fn in_words(&self, leader: Option<&Gain>, metric: Metric, failed: usize) -> String {
        let Some(Gain { name, gain, interval, p, .. }) = leader else {
            return "The data cannot tell, because every network diverged.".into();
        };
        let baseline = &self.baseline;
let margin = metric.amount(self.margin);
        let gain = format!("{} in {metric} over {baseline}", metric.gain_with_interval(*gain, *interval));
        let most = metric.amount(self.gains.iter().map(|one| one.upper_bound).fold(0.0, f64::max));
        match self.answer {
            Answer::NetworkIsBetter => {
                let p = if *p < 0.001 { "p < 0.001".into() } else { format!("p = {p:.3}") };
                format!("A network is better: {name} gains {gain}, with corrected {p}.")
            }
            Answer::LinearIsEnough => {
                format!(
                    "A linear model is enough: no network gains more than {most}, which is under the margin of {margin}. The best, {name}, gains {gain}."
                )
            }
            Answer::Inconclusive if failed > 0 => {
                format!(
                    "The data cannot tell, because some networks diverged. The best of the rest, {name}, gains {gain}."
                )
            }
            Answer::Inconclusive => format!(
                "The data cannot tell whether a network gains the {margin} that would matter. It does show that no network gains more than {most}. The best, {name}, gains {gain}."
            ),
        }
    }
}

impl Metric {
    fn in_points(self) -> bool {
        matches!(self, Self::Accuracy | Self::BalancedAccuracy)
    }

    /// A score as it is shown: `97.3%` or `0.912`.
    pub(crate) fn show(self, score: f64) -> String {
        if self.in_points() { format!("{:.1}%", 100.0 * score) } else { format!("{score:.3}") }
    }

    /// A difference with its sign and no unit.
    pub(crate) fn signed(self, gain: f64) -> String {
        let (scale, digits) = if self.in_points() { (100.0, 1) } else { (1.0, 3) };
        // Adding zero turns a negative zero into a positive one.
        format!("{:+.digits$}", scale * (gain * 1e3).round() / 1e3 + 0.0)
    }

    pub(crate) fn unit(self) -> &'static str {
        if self.in_points() { " points" } else { "" }
    }

    fn amount(self, gain: f64) -> String {
        if self.in_points() { format!("{:.2} points", 100.0 * gain) } else { format!("{gain:.4}") }
    }

    pub(crate) fn gain_with_interval(self, gain: f64, [low, high]: [f64; 2]) -> String {
        format!("{}{} (95% interval {} to {})", self.signed(gain), self.unit(), self.signed(low), self.signed(high))
    }
}
