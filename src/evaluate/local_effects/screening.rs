//! Finding, from a few rows, the features and the pairs that are worth measuring.
//!
//! Each row takes some features from a donor. That ignores correlations, so it only ranks and is never reported.

use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::sample::Sample;
use crate::Result;
use crate::dataset::Feature;
use crate::random::Key;
use crate::summaries::variance;

const ROWS: usize = 32;
/// Every pair of this many features is tried.
const PAIRED_FEATURES: usize = 24;
/// Features are tried in groups, since a prediction's cost already grows with their number. A round has this many
/// groups, or twice the features that are wanted.
const FEWEST_GROUPS: usize = 128;
/// A round keeps one feature in this many.
const NARROWING: usize = 4;

/// Two features, by their places in the schema.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub first: usize,
    pub second: usize,
}

pub(super) struct Screen<'a> {
    sample: &'a Sample<'a>,
    key: Key,
    /// The first rows of the sample, and its last as their donors. Each is the other's donor.
    rows: Vec<usize>,
    donors: Vec<usize>,
    /// The responses of both, with nothing changed.
    intact: Vec<f64>,
    intact_donors: Vec<f64>,
}

impl<'a> Screen<'a> {
    pub fn new(sample: &'a Sample<'a>, key: Key) -> Result<Self> {
        let rows: Vec<usize> = (0..sample.rows().min(ROWS)).collect();
        let donors: Vec<usize> = rows.iter().map(|row| sample.rows() - 1 - row).collect();
        let intact = sample.respond(&rows, |_, _| {})?;
        let intact_donors = sample.respond(&donors, |_, _| {})?;
        Ok(Self { sample, key: key.named("groups"), rows, donors, intact, intact_donors })
    }

    /// Of the responses, roughly.
    pub fn variance(&self) -> f64 {
        variance(self.intact.iter().chain(&self.intact_donors).copied()).unwrap_or(0.0)
    }

    /// The `wanted` features that move the responses most, in the schema's order.
    pub fn weightiest(&self, features: Vec<usize>, wanted: usize) -> Result<Vec<usize>> {
        self.narrow(features, wanted, |group| Ok(self.changes(group)?.iter().map(|change| change * change).sum()))
    }

    /// The `wanted` pairs of different columns that are furthest from adding up.
    pub fn likeliest_pairs(&self, features: &[Feature], wanted: usize) -> Result<Vec<Pair>> {
        let chosen = self.narrow((0..features.len()).collect(), PAIRED_FEATURES, |group| self.interplay(group))?;
        let alone = chosen.par_iter().map(|&feature| self.changes(&[feature])).collect::<Result<Vec<_>>>()?;
        let places: Vec<[usize; 2]> = (0..chosen.len())
            .flat_map(|b| (0..b).map(move |a| [a, b]))
            .filter(|&[a, b]| features[chosen[a]].name != features[chosen[b]].name)
            .collect();
        let score = |&[a, b]: &[usize; 2]| -> Result<f64> {
            let together = self.changes(&[chosen[a], chosen[b]])?;
            Ok(together
                .iter()
                .zip(&alone[a])
                .zip(&alone[b])
                .map(|((both, one), other)| (both - one - other).powi(2))
                .sum())
        };
        let scores = places.par_iter().map(score).collect::<Result<Vec<f64>>>()?;
        let best = best_first(&scores).into_iter().take(wanted).map(|index| places[index]);
        Ok(best.map(|[a, b]| Pair { first: chosen[a], second: chosen[b] }).collect())
    }

    fn narrow(
        &self,
        mut features: Vec<usize>,
        wanted: usize,
        score: impl Fn(&[usize]) -> Result<f64> + Sync,
    ) -> Result<Vec<usize>> {
        let mut random = self.key.stream();
        while features.len() > wanted {
            // Neighbours often act together, and what goes on within a group is hidden.
            features.shuffle(&mut random);
            let size = features.len().div_ceil(FEWEST_GROUPS.max(2 * wanted));
            let groups: Vec<&[usize]> = features.chunks(size).collect();
            let scores = groups.par_iter().map(|&group| score(group)).collect::<Result<Vec<f64>>>()?;
            let count = wanted.max(features.len() / NARROWING);
            let kept: Vec<usize> =
                best_first(&scores).into_iter().flat_map(|index| groups[index]).copied().take(count).collect();
            features = kept;
        }
        features.sort_unstable();
        Ok(features)
    }

    /// The responses of `rows` with the features of `group` taken from their donors.
    fn swapped(&self, rows: &[usize], group: &[usize]) -> Result<Vec<f64>> {
        let sample = self.sample;
        sample.respond(rows, |row, inputs| {
            let donor = sample.scaled_row(sample.rows() - 1 - row);
            for &feature in group {
                let span = &sample.spans[feature];
                inputs[span.clone()].copy_from_slice(&donor[span.clone()]);
            }
        })
    }

    fn changes(&self, group: &[usize]) -> Result<Vec<f64>> {
        Ok(self.swapped(&self.rows, group)?.iter().zip(&self.intact).map(|(after, before)| after - before).collect())
    }

    /// If the group only adds to the other features, a donor loses by an exchange just what its row gains.
    fn interplay(&self, group: &[usize]) -> Result<f64> {
        let gains = self.changes(group)?;
        let donors = self.swapped(&self.donors, group)?;
        let losses = self.intact_donors.iter().zip(donors).map(|(before, after)| before - after);
        Ok(gains.iter().zip(losses).map(|(gain, loss)| (gain - loss).powi(2)).sum())
    }
}

/// The positions of the scores, from the highest.
fn best_first(scores: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..scores.len()).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
}
