//! How good one model is. An experiment and an outside validation show that with the same tables and figures.

use super::charts;
use super::document::Blocks;
use super::grid::Grid;
use super::{prose, tables};
use crate::Evaluation;
use crate::evaluate::{BinaryScores, Curves, Prediction, Statistic, Subgroups, Validation, name_in_words};
use crate::results::Results;

pub(super) struct Performance<'a> {
    /// In words.
    pub model: String,
    pub target: &'a str,
    /// The rows that were scored, in a phrase.
    pub rows: &'static str,
    pub classes: &'a [String],
    pub validation: Option<&'a Validation>,
    /// The model's own come first.
    pub curves: &'a [Curves],
    pub binary: Option<&'a BinaryScores>,
    pub confusion: Confusion,
    pub predictions: &'a [Prediction],
}

#[derive(Default)]
pub(super) struct Confusion {
    pub title: String,
    /// Rows are true classes.
    pub counts: Vec<Vec<usize>>,
}

impl Confusion {
    fn of_saved_model(results: &Results) -> Option<Self> {
        let model = results.candidate(&results.model)?;
        let averaged = results.binary.as_ref().and_then(|rates| at_rates(&model.confusion, &results.classes, rates));
        Some(match averaged {
            Some(counts) => {
                let mean = if results.scheme.repeats() > 1 { ", mean of the repeats" } else { "" };
                let title = format!("Confusion of {} (held-out rows{mean})", name_in_words(&model.name));
                Self { title, counts }
            }
            None => Self { title: tables::confusion_title(results, model), counts: model.confusion.clone() },
        })
    }
}

/// A stored matrix is of one repeat and error rates are of all, so the counts shown beside the rates follow from them.
fn at_rates(counts: &[Vec<usize>], classes: &[String], rates: &BinaryScores) -> Option<Vec<Vec<usize>>> {
    let row = |class: usize| {
        let rate = if *classes.get(class)? == rates.positive { rates.sensitivity } else { rates.specificity };
        let total: usize = counts.get(class)?.iter().sum();
        let right = ((rate?.value * total as f64).round() as usize).min(total);
        Some(if class == 0 { vec![right, total - right] } else { vec![total - right, right] })
    };
    Some(vec![row(0)?, row(1)?])
}

impl<'a> Performance<'a> {
    pub fn held_out(results: &'a Results) -> Self {
        Self {
            model: name_in_words(&results.model),
            target: prose::target_name(results),
            rows: "held-out rows",
            classes: &results.classes,
            validation: results.validation.as_ref(),
            curves: &results.curves,
            binary: results.binary.as_ref(),
            confusion: Confusion::of_saved_model(results).unwrap_or_default(),
            predictions: &results.pictures.predictions,
        }
    }

    pub fn outside(evaluation: &'a Evaluation) -> Self {
        let model = name_in_words(&evaluation.model);
        Self {
            confusion: Confusion { title: format!("Confusion of {model}"), counts: evaluation.confusion.clone() },
            model,
            target: &evaluation.target,
            rows: "validation rows",
            classes: &evaluation.classes,
            validation: Some(&evaluation.validation),
            curves: evaluation.curves.as_slice(),
            binary: evaluation.binary.as_ref(),
            predictions: &evaluation.predictions,
        }
    }

    /// The statistics that sum a model up, the chief one first.
    pub fn headline(&self) -> [Statistic; 3] {
        match self.classes.len() {
            0 => [Statistic::Rmse, Statistic::Bias, Statistic::Coverage],
            2 => [Statistic::Auc, Statistic::ObservedOverExpected, Statistic::CalibrationSlope],
            _ => [Statistic::Accuracy, Statistic::LogLoss, Statistic::BalancedAccuracy],
        }
    }

    /// `key` is a remark on the scores.
    pub fn quality(&self, key: Option<String>) -> Blocks {
        Blocks::default().beside(
            tables::measures(self).map(|scores| key.into_iter().fold(scores, Grid::with_key)),
            [
                charts::calibration(self),
                charts::roc(self),
                charts::confusion(self).filter(|_| self.binary.is_none()),
                charts::predicted(self),
                charts::residuals(self),
            ],
        )
    }

    /// Empty unless there are two classes.
    pub fn thresholds(&self) -> Blocks {
        Blocks::default()
            .tables([tables::thresholds(self)])
            .figures([charts::decision_curve(self), self.binary.and_then(|_| charts::confusion(self))])
            .tables([tables::error_rates(self)])
    }

    pub fn subgroups(&self, by: &Subgroups) -> Blocks {
        let figures = self.headline().into_iter().take(2).map(|statistic| charts::subgroups(self, by, statistic));
        Blocks::default().figures(figures).tables([tables::subgroups(self, by)])
    }
}
