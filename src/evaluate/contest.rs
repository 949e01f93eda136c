//! Candidates side by side on the same held-out rows: their scores and the uncertainty of their differences.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::HeldOut;
use super::statistics::{Design, Estimate};
use crate::config::Metric;
use crate::random::Key;
use crate::summaries::mean;
use crate::task::{Predicted, Rescorer, Scores};

/// The number of bootstrap samples falls as the rows grow, to keep to about this many visits of a row.
const BOOTSTRAP_WORK: usize = 400_000_000;
const FEWEST_SAMPLES: usize = 100;
const MOST_SAMPLES: usize = 1000;
/// Drawing a sample costs as much as this many scores.
const DRAWING_COST: usize = 4;

/// A candidate's place on the ladder from simple to flexible.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rung {
    /// A baseline: CCA, or logistic or ridge regression.
    #[default]
    Linear,
    /// A sum of one piecewise-linear curve for each number, and one effect for each level.
    Additive,
    /// A ReLU network.
    Network,
}

/// A candidate whose every fit finished.
pub(crate) struct Contender<'a> {
    pub name: &'a str,
    /// `None` for an ensemble, which stands for no rung in a verdict.
    pub rung: Option<Rung>,
    /// Its row in the grid.
    pub depth: usize,
    /// Its column in the grid: a width, or a matched number of parameters.
    pub size: Option<usize>,
    pub parameters: usize,
    /// Pooled over its runs.
    pub scores: Scores,
    /// The deciding score on each split, pooled over seeds.
    pub split_scores: &'a [f64],
    /// For each repeat and seed, predictions for every held-out row.
    pub passes: &'a [Predicted],
}

/// What decides a contest.
#[derive(Clone, Copy)]
pub(crate) struct Criteria {
    pub metric: Metric,
    /// The least gain that matters; for a loss, as a share of the baseline's.
    pub margin: f64,
    /// In standard errors.
    pub tolerance: f64,
}

/// Where the uncertainty of a difference comes from.
#[derive(Clone)]
pub(crate) enum Comparison {
    /// Its spread over splits, each with its weight. `test_to_train` is the usual ratio of their rows.
    Folds { weights: Vec<f64>, test_to_train: f64 },
    /// Its spread over resamples of the held-out units.
    Bootstrap,
}

/// A contender's deciding score, with its 95% interval.
#[derive(Clone, Copy)]
pub(crate) struct Standing {
    pub score: f64,
    pub interval: [f64; 2],
}

/// One bootstrap sample.
pub(super) struct Sample {
    pub key: Key,
    /// Each contender's signed score on it.
    pub scores: Vec<f64>,
}

/// Scores are signed here, so that more is better.
pub(crate) struct Contest<'a> {
    pub(super) contenders: Vec<Contender<'a>>,
    pub(super) criteria: Criteria,
    pub(super) held_out: &'a HeldOut,
    pub(super) rescorers: Vec<Rescorer<'a>>,
    pub(super) scores: Vec<f64>,
    /// Those that can give the deciding score.
    pub(super) samples: Vec<Sample>,
    /// See [`Estimate::resolution`].
    pub(super) resolution: f64,
    design: Design,
    /// Each contender's scores on the splits, or on the samples.
    replicates: Vec<Vec<f64>>,
}

impl<'a> Contest<'a> {
    /// `None` if there are no contenders, or the rows cannot give the deciding score.
    pub fn new(
        contenders: Vec<Contender<'a>>,
        held_out: &'a HeldOut,
        criteria: Criteria,
        comparison: Comparison,
        key: Key,
    ) -> Option<Self> {
        Self::with_samples(contenders, held_out, criteria, comparison, key, MOST_SAMPLES)
    }

    /// The same on few bootstrap samples, for a quick look.
    pub fn rough(
        contenders: Vec<Contender<'a>>,
        held_out: &'a HeldOut,
        criteria: Criteria,
        comparison: Comparison,
        key: Key,
    ) -> Option<Self> {
        Self::with_samples(contenders, held_out, criteria, comparison, key, FEWEST_SAMPLES)
    }

    fn with_samples(
        contenders: Vec<Contender<'a>>,
        held_out: &'a HeldOut,
        criteria: Criteria,
        comparison: Comparison,
        key: Key,
        most_samples: usize,
    ) -> Option<Self> {
        contenders.first()?;
        let metric = criteria.metric;
        let units = held_out.units.count;
        let rescorers: Vec<_> =
            contenders.par_iter().map(|one| Rescorer::new(metric, &held_out.truth, one.passes)).collect();
        let score_all = |weights: &[f32]| -> Option<Vec<f64>> {
            rescorers.iter().map(|one| Some(metric.sign() * one.score(weights)?)).collect()
        };
        let work = held_out.truth.rows() * (DRAWING_COST + rescorers.iter().map(Rescorer::cost).sum::<usize>());
        let count = (BOOTSTRAP_WORK / work).clamp(FEWEST_SAMPLES, most_samples);
        let keys = (0..count).into_par_iter().map(|number| key.child(number));
        let samples: Vec<Sample> =
            keys.filter_map(|key| Some(Sample { key, scores: score_all(&held_out.resample(key))? })).collect();

        let scores: Vec<f64>;
        let replicates: Vec<Vec<f64>>;
        let design = match comparison {
            Comparison::Folds { weights, test_to_train } => {
                let signed = |one: &Contender| one.split_scores.iter().map(|score| metric.sign() * score).collect();
                let pooled = |one: &Contender| Some(metric.sign() * one.scores.get(metric)?);
                scores = contenders.iter().map(pooled).collect::<Option<_>>()?;
                replicates = contenders.iter().map(signed).collect();
                Design::folds(weights, test_to_train, units)
            }
            Comparison::Bootstrap => {
                let on_samples = |index: usize| samples.iter().map(|sample| sample.scores[index]).collect();
                scores = score_all(&held_out.all_once())?;
                replicates = (0..contenders.len()).map(on_samples).collect();
                Design::bootstrap(units)
            }
        };
        // A unit with twice the usual squared error adds half as much again to a root.
        let least_error = scores.iter().map(|score| score.abs()).fold(f64::INFINITY, f64::min);
        let range = if metric.is_error() { least_error / 2.0 } else { 1.0 };
        let resolution = range / held_out.effective_units(metric);
        Some(Self { contenders, criteria, held_out, rescorers, scores, samples, resolution, design, replicates })
    }

    /// From now on, standard errors are this many times their estimates.
    pub fn scale_errors(&mut self, factor: f64) {
        self.design.error_factor = factor;
    }

    /// From now on, tests are those of `times` as many repeats with the same scores.
    pub fn expect_more_repeats(&mut self, times: f64) {
        self.design.expect_more_splits(times, self.held_out.units.count);
    }

    /// A sum of contenders' signed scores, from pairs of a contender and its factor.
    pub(super) fn contrast(&self, terms: &[(usize, f64)]) -> Estimate {
        let replicate =
            |index: usize| terms.iter().map(|&(contender, factor)| factor * self.replicates[contender][index]).sum();
        Estimate {
            value: terms.iter().map(|&(contender, factor)| factor * self.scores[contender]).sum(),
            error: self.design.standard_error((0..self.replicates[0].len()).map(replicate)),
            freedom: self.design.freedom,
            resolution: self.resolution,
            reach: if self.criteria.metric.is_loss() { f64::INFINITY } else { 1.0 },
        }
    }

    pub(super) fn gain(&self, of: usize, over: usize) -> Estimate {
        self.contrast(&[(of, 1.0), (over, -1.0)])
    }

    /// The one-sided p of a gain. Errors are compared as a ratio: a hard split has both larger errors and a larger
    /// difference between them, and that spread says nothing about which contender is better.
    pub(super) fn p_of_gain(&self, of: usize, over: usize) -> f64 {
        let gain = self.gain(of, over);
        if !self.criteria.metric.is_error() {
            return gain.p();
        }
        let log = |score: f64| score.abs().max(f64::MIN_POSITIVE).ln();
        let pairs = self.replicates[of].iter().zip(&self.replicates[over]);
        let log_ratios = pairs.map(|(&own, &other)| log(other) - log(own));
        // Of the pooled errors and of the usual split, the weaker evidence counts.
        let value = (log(self.scores[over]) - log(self.scores[of])).min(mean(log_ratios.clone()).unwrap_or(0.0));
        Estimate { value, error: self.design.standard_error(log_ratios), ..gain }.p()
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.contenders.iter().position(|one| one.name == name)
    }

    pub(super) fn on_rung(&self, rung: Rung) -> impl Iterator<Item = usize> + Clone {
        (0..self.contenders.len()).filter(move |&index| self.contenders[index].rung == Some(rung))
    }

    pub fn standing(&self, name: &str) -> Option<Standing> {
        let estimate = self.contrast(&[(self.position(name)?, self.criteria.metric.sign())]);
        Some(Standing { score: estimate.value, interval: estimate.interval().map(|end| end.max(0.0)) })
    }

    /// The highest of `scores` among some contenders; of equals, the one with the fewest parameters.
    pub(super) fn best_of(&self, among: impl Iterator<Item = usize>, scores: &[f64]) -> Option<usize> {
        let parameters = |index: usize| self.contenders[index].parameters;
        among.min_by(|&a, &b| scores[b].total_cmp(&scores[a]).then(parameters(a).cmp(&parameters(b))))
    }

    /// Whether any contender tells more than guessing does. Accuracy alone cannot say: on uneven classes a model may
    /// rank rows well and still predict the commonest class for all.
    pub fn finds_signal(&self) -> bool {
        // Chance seldom takes the best of a dozen related candidates this many standard errors up.
        const BEYOND_CHANCE: f64 = 2.5;
        let metric = self.criteria.metric;
        let guessing = metric.sign() * self.held_out.truth.guessing(metric);
        let beats_guessing = |index: usize| {
            let estimate = self.contrast(&[(index, 1.0)]);
            estimate.value - guessing > BEYOND_CHANCE * estimate.error.max(estimate.resolution)
        };
        // Under chance an AUC varies as Mann and Whitney's statistic does, and an R² as one over the units.
        let by_class = self.held_out.units_by_class();
        let auc_variance = by_class.iter().map(|&units| 1.0 / units as f64).sum::<f64>() * 4.0
            / (12 * by_class.len() * by_class.len()).max(1) as f64;
        let ranks_rows = |scores: Scores| match scores {
            Scores::Classes(scores) => scores.auc.is_some_and(|auc| auc - 0.5 > BEYOND_CHANCE * auc_variance.sqrt()),
            Scores::Numbers(scores) => {
                scores.r2.is_some_and(|r2| r2 * self.held_out.units.count as f64 > BEYOND_CHANCE.powi(2))
            }
        };
        (0..self.contenders.len()).any(|index| beats_guessing(index) || ranks_rows(self.contenders[index].scores))
    }
}
