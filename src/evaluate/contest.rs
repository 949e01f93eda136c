//! Candidates side by side on the same held-out rows: their scores, differences and the one to recommend.

use rayon::prelude::*;
use serde::Serialize;

use super::bootstrap::{Resampler, Rescorer};
use super::statistics::{Design, Estimate, wilson};
use super::{HeldOut, mean, quantile};
use crate::config::Metric;
use crate::random::Key;

/// The number of bootstrap samples falls from the second to the first as the rows grow.
const SAMPLES: (usize, usize) = (100, 1000);
const BOOTSTRAP_WORK: usize = 400_000_000;

/// A candidate whose every fit finished.
pub(crate) struct Contender<'a> {
    pub name: &'a str,
    /// Zero for a linear model.
    pub depth: usize,
    /// Its column in the grid: a width, or a matched number of parameters.
    pub size: Option<usize>,
    pub parameters: usize,
    /// The deciding score on each split, averaged over seeds.
    pub split_scores: &'a [f64],
    /// For each repeat and seed, probabilities for every held-out row.
    pub passes: &'a [Vec<f32>],
}

#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub metric: Metric,
    pub margin: f64,
    pub tolerance: f64,
    /// The folds of a repeat, if scores on single folds can be compared. Otherwise rows are resampled.
    pub folds: Option<usize>,
}

/// The simplest candidate that is as good as the best.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Recommendation {
    /// The candidate to use.
    pub name: String,
    /// The candidate with the best deciding score.
    pub best: String,
    /// The deciding score to expect on new rows, corrected for having been picked.
    pub score: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
    /// The accuracy, corrected in the same way.
    pub accuracy: f64,
}

pub(crate) struct Contest<'a> {
    pub(super) contenders: Vec<Contender<'a>>,
    pub(super) rules: Rules,
    truth: &'a HeldOut,
    resampler: Resampler,
    rescorers: Vec<Rescorer>,
    design: Design,
    /// Scores are signed here, so that more is better.
    pub(super) scores: Vec<f64>,
    /// Each usable bootstrap sample's number, with every contender's score on it.
    samples: Vec<(usize, Vec<f64>)>,
    /// Each contender's scores on the splits, or on the samples.
    replicates: Vec<Vec<f64>>,
}

impl<'a> Contest<'a> {
    /// `None` if there are no contenders, or the rows cannot give the deciding score.
    pub fn new(contenders: Vec<Contender<'a>>, truth: &'a HeldOut, rules: Rules, key: Key) -> Option<Self> {
        let sign = rules.metric.sign();
let rows = truth.labels.len();
let splits = contenders.first()?.split_scores.len();
        let rescorers: Vec<_> =
            contenders.par_iter().map(|one| Rescorer::new(rules.metric, truth, one.passes)).collect();
        let score_all = |weights: &[f32]| {
            rescorers.iter().map(|one| Some(sign * one.score(truth, weights)?)).collect::<Option<Vec<f64>>>()
        };
        let resampler = Resampler::new(truth, key);
        let work = rows * (4 + rescorers.iter().map(Rescorer::cost).sum::<usize>());
        let numbers = (0..(BOOTSTRAP_WORK / work).clamp(SAMPLES.0, SAMPLES.1)).into_par_iter();
        let samples: Vec<_> =
            numbers.filter_map(|number| Some((number, score_all(&resampler.counts(number))?))).collect();
        let (design, scores, replicates) = match rules.folds {
            Some(folds) => {
                let signed = |one: &Contender| one.split_scores.iter().map(|score| sign * score).collect();
                let replicates: Vec<Vec<f64>> = contenders.iter().map(signed).collect();
                let scores = replicates.iter().map(|scores| mean(scores.iter().copied())).collect::<Option<_>>()?;
                (Design::folds(folds, splits), scores, replicates)
            }
            None => {
                let replicates =
                    (0..contenders.len()).map(|index| samples.iter().map(|(_, scores)| scores[index]).collect());
                (Design::bootstrap(resampler.units), score_all(&vec![1.0; rows])?, replicates.collect())
            }
        };
        Some(Self { contenders, rules, truth, resampler, rescorers, design, scores, samples, replicates })
    }

    /// A weighted sum of contenders' signed scores.
    pub(super) fn contrast(&self, terms: &[(usize, f64)]) -> Estimate {
        let replicate =
            |index: usize| terms.iter().map(|&(contender, weight)| weight * self.replicates[contender][index]).sum();
        let error = self.design.standard_error((0..self.replicates[0].len()).map(replicate));
        let value = terms.iter().map(|&(contender, weight)| weight * self.scores[contender]).sum();
        // Candidates that agree on every row show no spread, but a few rows cannot prove them equal.
        Estimate {
            value,
            error: error.max(1.0 / self.truth.labels.len() as f64),
            freedom: self.design.freedom,
            reach: if self.rules.metric == Metric::LogLoss { f64::INFINITY } else { 1.0 },
        }
    }

    /// A contender's deciding score, with its 95% interval.
    pub fn standing(&self, name: &str) -> Option<(f64, [f64; 2])> {
        let index = self.contenders.iter().position(|one| one.name == name)?;
let metric = self.rules.metric;

        let estimate = self.contrast(&[(index, metric.sign())]);
        Some((estimate.value, estimate.interval().map(|end| end.max(0.0))))
    }

    /// The highest of `scores` among some contenders; of equals, the one with the fewest parameters.
    pub(super) fn best_of(&self, among: impl Iterator<Item = usize>, scores: &[f64]) -> Option<usize> {
        among.min_by(|&a, &b| {
            scores[b].total_cmp(&scores[a]).then(self.contenders[a].parameters.cmp(&self.contenders[b].parameters))
        })
    }

    /// The best contender by `scores`, and the smallest that is within the tolerance of it.
    fn choose(&self, scores: &[f64]) -> (usize, usize) {
        let best = self.best_of(0..scores.len(), scores).unwrap_or(0);
        let is_close = |&other: &usize| {
            let differences =
                self.replicates[best].iter().zip(&self.replicates[other]).map(|(best, other)| best - other);
            scores[best] - scores[other] <= self.rules.tolerance * self.design.standard_error(differences) + 1e-12
        };
        let simpler = |&a: &usize, &b: &usize| {
            self.contenders[a].parameters.cmp(&self.contenders[b].parameters).then(scores[b].total_cmp(&scores[a]))
        };
        (best, (0..scores.len()).filter(is_close).min_by(simpler).unwrap_or(best))
    }

    /// The correction is that of Tsamardinos et al. (2018): choose on each sample, and score on the rows left out of it.
    pub fn recommend(&self) -> Recommendation {
        let (best, chosen) = self.choose(&self.scores);
        let hits: Vec<_> =
            self.contenders.par_iter().map(|one| Rescorer::new(Metric::Accuracy, self.truth, one.passes)).collect();
        let both = |index: usize, weights: &[f32]| {
            Some([self.rescorers[index].score(self.truth, weights)?, hits[index].score(self.truth, weights)?])
        };
        let on_rows_left_out = |(number, scores): &(usize, Vec<f64>)| {
            let left_out: Vec<f32> =
                self.resampler.counts(*number).into_iter().map(|count| f32::from(count == 0.0)).collect();
            both(self.choose(scores).1, &left_out)
        };
        let mut outcomes: Vec<[f64; 2]> = self.samples.par_iter().filter_map(on_rows_left_out).collect();
        if outcomes.is_empty() {
            // With one row or group, no sample leaves anything out.
            outcomes.extend(both(chosen, &vec![1.0; self.truth.labels.len()]));
        }
        let column = |index: usize| outcomes.iter().map(move |outcome| outcome[index]);
        let score = mean(column(0)).unwrap_or(f64::NAN);
let rows = self.truth.labels.len() as f64;
        let [mut low, mut high] = [0.025, 0.975].map(|share| quantile(column(0), share).unwrap_or(f64::NAN));
        // Resampling shows no spread where every row is right, but a few rows cannot prove perfection.
        if self.rules.metric != Metric::LogLoss && low == high {
            [low, high] = wilson(score * rows, rows);
        }
        Recommendation {
            name: self.contenders[chosen].name.into(),
            best: self.contenders[best].name.into(),
            score,
            interval: [low, high],
            accuracy: mean(column(1)).unwrap_or(f64::NAN),
        }
    }
}
