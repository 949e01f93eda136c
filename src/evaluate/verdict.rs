//! Which rung of the ladder a table needs.

use serde::{Deserialize, Serialize};

use super::statistics::holm;
use super::{Contest, Recommendation, Rung, name_in_words};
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

/// What a table needs beyond a linear model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Needs {
    /// A linear model is enough.
    Nothing,
    /// The additive model beats the linear ones, and no network beats it.
    Curves,
    /// Some network beats both the linear models and the additive one.
    Interactions,
    /// The data cannot tell.
    #[default]
    Unclear,
}

/// The answer, with its evidence.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The answer.
    pub answer: Answer,
    /// The rung of the ladder that the table needs.
    #[serde(default)]
    pub needs: Needs,
    /// Where the data cannot tell: about how many independent units, or rows, would.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units_needed: Option<usize>,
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
    /// The additive model and each network against that baseline.
    pub gains: Vec<Gain>,
    /// Each network against the additive model.
    #[serde(default)]
    pub gains_over_additive: Vec<Gain>,
}

/// How much better one network is than a lower rung. A fall in a loss is a gain.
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

impl Gain {
    fn wins(&self, margin: f64) -> bool {
        self.p < SIGNIFICANCE && self.gain > margin
    }

    /// As in "leads ridge regression by 4.62 in RMSE (95% interval of the gain: +3.10 to +6.14)".
    fn against(&self, rival: &str, metric: Metric) -> String {
        let [low, high] = self.interval.map(|end| metric.signed(end));
        let rival = name_in_words(rival);
        let amount = metric.amount(self.gain);
        let standing = match self.gain {
            0.0 => format!("ties with {rival}"),
            ..0.0 => format!("trails {rival} by {amount}"),
            _ => format!("leads {rival} by {amount}"),
        };
        format!("{standing} in {metric} (95% interval of the gain: {low} to {high})")
    }

    /// As the subject of a verb.
    fn subject(&self) -> String {
        let name = name_in_words(&self.name);
        if self.is_additive() { name } else { format!("the network with {name}") }
    }

    fn is_additive(&self) -> bool {
        self.name == "additive"
    }

    fn p_in_words(&self) -> String {
        if self.p < 0.001 {
            "corrected one-sided p < 0.001".into()
        } else {
            format!("corrected one-sided p = {:.3}", self.p)
        }
    }
}

/// An upper bound, labelled as one.
fn bound_in_words(gains: &[Gain], metric: Metric) -> String {
    format!("{} (one-sided 95% bound)", metric.amount(most_gain(gains)))
}

/// Of equals the earlier, as it is the smaller in a grid.
fn largest<'a>(gains: impl DoubleEndedIterator<Item = &'a Gain>) -> Option<&'a Gain> {
    gains.rev().max_by(|a, b| a.gain.total_cmp(&b.gain))
}

fn most_gain(gains: &[Gain]) -> f64 {
    gains.iter().map(|one| one.upper_bound).fold(0.0, f64::max)
}

impl Contest<'_> {
    /// `None` unless there are a baseline and something above it. `failed` networks could not be scored.
    pub fn verdict(&self, recommendation: &Recommendation, failed: usize) -> Option<Verdict> {
        let metric = self.criteria.metric;
        let additive = self.on_rung(Rung::Additive).next();
        let networks: Vec<usize> = self.on_rung(Rung::Network).collect();
        let above: Vec<usize> = additive.into_iter().chain(networks.iter().copied()).collect();
        let baseline = self.best_of(self.on_rung(Rung::Linear), &self.scores).filter(|_| above.len() + failed > 0)?;
        let mut verdict = Verdict {
            answer: Answer::Inconclusive,
            needs: Needs::Unclear,
            units_needed: None,
            summary: String::new(),
            recommended: recommendation.name.clone(),
            accuracy: recommendation.accuracy,
            rmse: recommendation.rmse,
            r2: recommendation.r2,
            baseline: self.contenders[baseline].name.into(),
            margin: self.margin_over(baseline),
            gains: self.gains(&above, baseline, failed),
            gains_over_additive: additive.map(|additive| self.gains(&networks, additive, failed)).unwrap_or_default(),
        };
        // A baseline can fall below chance, and beating it then proves nothing.
        let has_signal = self.finds_signal();
        if has_signal && verdict.gains.iter().any(|one| one.wins(verdict.margin)) {
            verdict.answer = Answer::NetworkIsBetter;
            verdict.summary = verdict.climb(additive.map(|additive| self.margin_over(additive)), metric);
            return Some(verdict);
        }
        if failed == 0 && verdict.gains.iter().all(|one| one.upper_bound < verdict.margin) {
            verdict.answer = Answer::LinearIsEnough;
            verdict.needs = Needs::Nothing;
        } else if failed == 0 && has_signal {
            verdict.units_needed =
                verdict.growth_needed().map(|growth| (growth * self.held_out.units.count as f64) as usize);
        }
        if !has_signal {
            let guessing = metric.show(self.held_out.truth.guessing(metric));
            verdict.summary =
                format!("Nothing predicts the target clearly better than guessing, whose {metric} is {guessing}. ");
        }
        let finding = verdict.without_a_win(metric, failed);
        verdict.summary += &finding;
        Some(verdict)
    }

    fn margin_over(&self, contender: usize) -> f64 {
        self.criteria.margin * if self.criteria.metric.is_loss() { -self.scores[contender] } else { 1.0 }
    }

    fn gains(&self, networks: &[usize], baseline: usize, failed: usize) -> Vec<Gain> {
        let estimates: Vec<_> = networks.iter().map(|&network| self.gain(network, baseline)).collect();
        let p_values: Vec<f64> = networks.iter().map(|&network| self.p_of_gain(network, baseline)).collect();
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
    /// Something beats the linear models: finds which rung that takes, and says so. `additive_margin` is the least
    /// gain over the additive model that matters, if there is one.
    fn climb(&mut self, additive_margin: Option<f64>, metric: Metric) -> String {
        let baseline = &self.baseline;
        let better = |winner: &Gain| {
            let against = winner.against(baseline, metric);
            format!("A network is better: {} {against}, with {}.", winner.subject(), winner.p_in_words())
        };
        let winners = || self.gains.iter().filter(|one| one.wins(self.margin));
        let Some(additive_margin) = additive_margin else { return largest(winners()).map(better).unwrap_or_default() };
        let over_additive = |gain: &Gain| {
            self.gains_over_additive.iter().find(|one| one.name == gain.name && one.wins(additive_margin))
        };
        if let Some((winner, further)) =
            largest(winners().filter(|one| over_additive(one).is_some())).map(|one| (one, over_additive(one)))
        {
            self.needs = Needs::Interactions;
            let further = further.map(|gain| gain.against(&self.gains[0].name, metric)).unwrap_or_default();
            return format!("{} Curves alone are not enough: through interactions, it {further}.", better(winner));
        }
        let most = bound_in_words(&self.gains_over_additive, metric);
        let additive = &self.gains[0];
        if additive.wins(self.margin) && !self.gains_over_additive.iter().any(|one| one.wins(additive_margin)) {
            self.needs = Needs::Curves;
            let gain = additive.against(baseline, metric);
            let further = match most_gain(&self.gains_over_additive) {
                _ if self.gains_over_additive.is_empty() => String::new(),
                0.0 => " Every network was worse than it.".into(),
                bound if bound < additive_margin => format!(" A network could add at most {most}."),
                _ => format!(" No network is shown to do better, though one could still add up to {most}."),
            };
            return format!(
                "A linear model is not enough, and a curve for each column does better: the additive model {gain}, with {}.{further}",
                additive.p_in_words()
            );
        }
        let first = largest(winners()).map(better).unwrap_or_default();
        format!("{first} The data cannot tell whether curves alone would do; to them, a network adds at most {most}.")
    }

    fn without_a_win(&self, metric: Metric, failed: usize) -> String {
        let Some(leader) = largest(self.gains.iter()) else {
            return "The data cannot tell, because every network diverged.".into();
        };
        let margin = metric.amount(self.margin);
        let most = bound_in_words(&self.gains, metric);
        let finding = match self.answer {
            Answer::LinearIsEnough if most_gain(&self.gains) == 0.0 => "A linear model is enough.".into(),
            Answer::LinearIsEnough => {
                let just = if most.starts_with(&format!("{margin} ")) { "just " } else { "" };
                format!(
                    "A linear model is enough: any gain in {metric} is at most {most}, {just}under the {margin} that would matter."
                )
            }
            _ if failed > 0 => "The data cannot tell, because some networks diverged.".into(),
            _ => format!(
                "The data cannot tell whether a network gains the {margin} in {metric} that would matter; any gain is at most {most}."
            ),
        };
        let best_network = largest(self.gains.iter().filter(|one| !one.is_additive()));
        let worse = match best_network {
            Some(best) if best.gain < 0.0 && failed == 0 => {
                format!(" On these rows, every network was worse than {}.", name_in_words(&self.baseline))
            }
            _ => String::new(),
        };
        let subject = match leader.gain {
            _ if leader.is_additive() => "The additive model".into(),
            ..0.0 => format!("The closest network, with {},", name_in_words(&leader.name)),
            _ => format!("The best network, with {},", name_in_words(&leader.name)),
        };
        format!("{finding}{worse} {subject} {}.", leader.against(&self.baseline, metric))
    }

    /// By what factor the units must grow to settle the answer, if the gains stay and errors fall as the root of the units.
    fn growth_needed(&self) -> Option<f64> {
        // A corrected win takes about this many times the distance of a one-sided bound.
        const WIN_DISTANCE: f64 = 1.8;
        const LEAST_GROWTH: f64 = 1.5;
        let distance = |one: &Gain| one.upper_bound - one.gain;
        let leader = largest(self.gains.iter()).filter(|_| self.margin > 0.0)?;
        let shrinking = match leader.gain > self.margin {
            true => WIN_DISTANCE * distance(leader) / leader.gain,
            // A gain right at the margin could never be told from it.
            false => self
                .gains
                .iter()
                .map(|one| distance(one) / (self.margin - one.gain).max(self.margin / 2.0))
                .fold(0.0, f64::max),
        };
        Some(shrinking.powi(2).max(LEAST_GROWTH))
    }
}
