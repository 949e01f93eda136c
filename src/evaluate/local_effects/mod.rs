//! What a fitted pipeline does with each column and each pair: accumulated local effects (Apley and Zhu 2020).

mod axis;
mod band;
mod curve;
mod sample;
mod screening;
mod surface;
#[cfg(test)]
mod tests;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::axis::Axis;
pub(crate) use self::band::Refit;
use self::band::{Jackknife, histogram};
use self::curve::Curve;
use self::sample::Sample;
use self::screening::{Pair, Screen};
use crate::dataset::{Dataset, FeatureKind};
use crate::model::Pipeline;
use crate::random::Key;
use crate::task::Decision;
use crate::{Backend, Result};

/// Parameters × predictions, for all curves; and as much again for all surfaces.
const WORK: usize = 1_200_000_000;
/// Copying an input costs as much as this many parameters.
const INPUT_COST: usize = 50;
const FEWEST_ROWS: usize = 96;
const MOST_ROWS: usize = 2000;
/// A table with more numeric columns has curves for those that matter most: as many as the work allows, within these.
const FEWEST_CURVES: usize = 100;
const MOST_CURVES: usize = 300;
/// Of the most bent curves, at least this many have bands, whatever the work.
const FEWEST_BANDS: usize = 12;
const CURVE_CELLS: usize = 16;
const SURFACE_CELLS: usize = 6;
/// The pairs whose strength is measured, and those of them that are reported.
const MEASURED_PAIRS: usize = 30;
const MOST_INTERACTIONS: usize = 20;
/// A smaller share of the predictions' variance is only their rounding.
const ROUNDING: f64 = 1e-9;

/// How the prediction moves with one numeric column, in the target's units or in log-odds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EffectCurve {
    /// The column.
    pub column: String,
    /// The class whose log-odds these are. Among more than two, it is the one whose curve is most bent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// Quantiles of the column, in the table's units.
    pub x: Vec<f64>,
    /// The effect at each. Its mean over the rows is 0.
    pub y: Vec<f64>,
    /// The 95% interval of each effect, from how it moves between the folds' models. Empty with under three folds.
    #[serde(default)]
    pub band: Vec<[f64; 2]>,
    /// The share of the column's values in each of 24 equal steps from the first `x` to the last.
    #[serde(default)]
    pub histogram: Vec<f64>,
    /// The variance over the rows that the curve's best straight line leaves; summed over more than two classes.
    pub bend: f64,
    /// The curve's whole variance over the rows; summed likewise.
    pub spread: f64,
}

/// Two columns whose joint effect is more than the sum of their own.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Interaction {
    /// The columns, in the table's order.
    pub columns: [String; 2],
    /// The variance over the rows of their second-order effect, in the units of a curve's `spread`.
    pub strength: f64,
}

/// A pipeline to be tried on a dataset's own rows.
#[derive(Clone, Copy)]
pub(crate) struct Probe<'a> {
    pub pipeline: &'a Pipeline,
    pub dataset: &'a Dataset,
    pub decision: Decision,
    pub backend: &'a Backend,
    pub key: Key,
}

struct Traced {
    feature: usize,
    positions: Vec<f64>,
    curve: Curve,
}

impl Probe<'_> {
    /// The most bent curve comes first. `refits` are the same learner's, and give the bands.
    pub fn effects(&self, refits: &[Refit]) -> Result<Vec<EffectCurve>> {
        let features = &self.dataset.schema.features;
        let is_number = |&feature: &usize| matches!(features[feature].kind, FeatureKind::Number { .. });
        let numbers: Vec<usize> = (0..features.len()).filter(is_number).collect();
        if numbers.is_empty() {
            return Ok(Vec::new());
        }
        // A row is predicted at both ends of its cell.
        let budget = self.predictions() / 2;
        let wanted = (budget / FEWEST_ROWS).clamp(FEWEST_CURVES, MOST_CURVES).min(numbers.len());
        let rows = (budget / wanted).clamp(FEWEST_ROWS, MOST_ROWS);
        let sample = Sample::draw(self, rows)?;
        let chosen = Screen::new(&sample, self.key)?.weightiest(numbers, wanted)?;
        let of_feature = |&feature: &usize| -> Result<Option<Traced>> {
            let Some(axis) = Axis::new(&sample, feature, CURVE_CELLS) else { return Ok(None) };
            Ok(Some(Traced { feature, curve: curve::accumulate(&sample, &axis, None)?, positions: axis.positions }))
        };
        let traced = chosen.par_iter().map(of_feature).collect::<Result<Vec<_>>>()?;
        let mut traced: Vec<Traced> = traced.into_iter().flatten().filter(|one| one.curve.spread.is_finite()).collect();
        traced.sort_by(|a, b| b.curve.bend.total_cmp(&a.curve.bend));

        let jackknife = Jackknife::new(self, refits, rows)?;
        let with_bands = (budget / rows).max(FEWEST_BANDS);
        let finish = |(rank, Traced { feature, positions, curve }): (usize, Traced)| {
            Ok(EffectCurve {
                column: features[feature].name.clone(),
                class: sample.class_of(curve.response).map(|class| self.dataset.schema.labels.classes[class].clone()),
                band: if rank < with_bands { jackknife.band(feature, &curve)? } else { Vec::new() },
                histogram: histogram(self.dataset, feature, &positions),
                x: positions,
                y: curve.heights,
                bend: curve.bend,
                spread: curve.spread,
            })
        };
        traced.into_par_iter().enumerate().map(finish).collect()
    }

    /// The strongest comes first. An additive pipeline has none.
    pub fn interactions(&self) -> Result<Vec<Interaction>> {
        let features = &self.dataset.schema.features;
        if features.len() < 2 {
            return Ok(Vec::new());
        }
        // A row is predicted at the four corners of its cell.
        let rows = self.predictions() / (4 * MEASURED_PAIRS);
        let sample = Sample::draw(self, rows.clamp(FEWEST_ROWS, MOST_ROWS))?;
        let screen = Screen::new(&sample, self.key)?;
        let pairs = screen.likeliest_pairs(features, MEASURED_PAIRS)?;
        let measure = |pair: &Pair| -> Result<f64> {
            let axes =
                Axis::new(&sample, pair.first, SURFACE_CELLS).zip(Axis::new(&sample, pair.second, SURFACE_CELLS));
            axes.map_or(Ok(0.0), |(first, second)| surface::strength(&sample, &first, &second))
        };
        let strengths = pairs.par_iter().map(measure).collect::<Result<Vec<f64>>>()?;

        let mut all: Vec<Interaction> = Vec::new();
        for (pair, strength) in pairs.iter().zip(strengths) {
            let mut columns = [pair.first, pair.second].map(|feature| features[feature].name.clone());
            columns.sort_by_key(|name| self.dataset.schema.columns.iter().position(|column| column == name));
            // A category and its level effects are one column.
            match all.iter().position(|other| other.columns == columns) {
                Some(known) => all[known].strength += strength,
                None => all.push(Interaction { columns, strength }),
            }
        }
        let least = ROUNDING * screen.variance();
        all.retain(|interaction| interaction.strength.is_finite() && interaction.strength > least);
        all.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        all.truncate(MOST_INTERACTIONS);
        Ok(all)
    }

    /// How many the work allows.
    fn predictions(&self) -> usize {
        WORK / (self.pipeline.body.parameters() + INPUT_COST * self.pipeline.width())
    }
}
