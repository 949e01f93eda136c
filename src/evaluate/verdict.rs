//! Whether a network beats the linear baselines.

use serde::{Deserialize, Serialize};

use super::statistics::holm;
use super::{Contest, Recommendation, Rung};
use crate::config::Metric;

const SIGNIFICANCE: f64 = 0.05;

/// The answer to "is a linear model enough?"
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The answer.
    pub answer: Answer,
    /// The answer in plain words, with its interval.
    pub summary: String,
    /// The candidate to use.
    pub recommended: String,
    /// For classes, its accuracy, corrected for having been picked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    /// For numbers, its RMSE, corrected in the same way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// The R² that follows from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r2: Option<f64>,
    /// The better of the linear baselines.
    pub baseline: String,
    /// The least gain that matters, in the units of the deciding score.
    pub margin: f64,
    /// Each network against that baseline.
    pub gains: Vec<Gain>,
}

/// How much better one network is than the baseline. A fall in a loss is a gain.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

impl Contest<'_> {
    /// `None` unless there are a baseline and a network. `failed` networks could not be scored.
    pub fn verdict(&self, recommendation: &Recommendation, failed: usize) -> Option<Verdict> {
        let metric = self.criteria.metric;
        let networks: Vec<usize> = self.on_rung(Rung::Network).collect();
        let baseline =
            self.best_of(self.on_rung(Rung::Linear), &self.scores).filter(|_| networks.len() + failed > 0)?;
        let margin = self.criteria.margin * if metric.is_loss() { -self.scores[baseline] } else { 1.0 };
        let gains = self.gains(&networks, baseline, failed);

        let larger = |a: &&Gain, b: &&Gain| a.gain.total_cmp(&b.gain);
        let has_signal = self.finds_signal();
        // A baseline can fall below chance, and beating it then proves nothing. Of equals the earlier is named, as it
        // is the smaller in a grid.
        let wins = |one: &&Gain| has_signal && one.p < SIGNIFICANCE && one.gain > margin;
        let winner = gains.iter().rev().filter(wins).max_by(larger);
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
            rmse: recommendation.rmse,
            r2: recommendation.r2,
            baseline: self.contenders[baseline].name.into(),
            margin,
            gains: gains.clone(),
        };
        if !has_signal {
            let guessing = metric.show(self.held_out.truth.guessing(metric));
            verdict.summary =
                format!("Nothing predicts the target clearly better than guessing, whose {metric} is {guessing}. ");
        }
        let finding = verdict.in_words(winner.or(gains.iter().rev().max_by(larger)), metric, failed);
        verdict.summary += &finding;
        Some(verdict)
    }

    fn gains(&self, networks: &[usize], baseline: usize, failed: usize) -> Vec<Gain> {
        let estimates: Vec<_> = networks.iter().map(|&network| self.gain(network, baseline)).collect();
        let p_values: Vec<f64> = estimates.iter().map(|estimate| estimate.p()).collect();
        let adjusted = holm(&p_values, networks.len() + failed);
        let gains = networks.iter().zip(estimates).zip(adjusted).map(|((&network, estimate), p)| Gain {
            name: self.contenders[network].name.into(),
            gain: estimate.value,
            interval: estimate.interval(),
            upper_bound: estimate.upper_bound(SIGNIFICANCE),
            // All networks miss the same units, so that chance is not counted once for each.
            p: p.max(estimate.least_p()),
        });
        gains.collect()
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
        let bound = self.gains.iter().map(|one| one.upper_bound).fold(0.0, f64::max);
        let most = metric.amount(bound);
        match self.answer {
            Answer::NetworkIsBetter => {
                let p = if *p < 0.001 { "p < 0.001".into() } else { format!("p = {p:.3}") };
                format!("A network is better: {name} gains {gain}, with corrected one-sided {p}.")
            }
            Answer::LinearIsEnough if bound == 0.0 => {
                format!("A linear model is enough: no network does better. The best, {name}, gains {gain}.")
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
