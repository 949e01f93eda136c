//! Every score of predicted classes, with its interval.

use super::{Measure, Statistic};
use crate::config::Metric;
use crate::evaluate::calibration::{Recalibration, error_interval};
use crate::evaluate::influence::{Linearised, allow_for_unseen};
use crate::evaluate::statistics::Z;
use crate::evaluate::{HeldOut, Rate};
use crate::summaries::mean;
use crate::task::{ClassPredictions, ClassScores, Classes, Forecast, Ranking, count_codes, row_means};

pub(super) struct Classified<'a> {
    pub held_out: &'a HeldOut,
    pub classes: &'a Classes,
    /// At least one.
    pub passes: Vec<ClassPredictions<'a>>,
    /// Shown as they are, so that no score has two values.
    pub scores: ClassScores,
}

impl Classified<'_> {
    pub fn measures(&self) -> Vec<Measure> {
        let units = &self.held_out.units;
        let rows = self.classes.labels.len();
        let passes = || self.passes.iter().copied();
        let hits = row_means(rows, passes().map(ClassPredictions::hits));
        let loss = |statistic: Statistic, losses: Vec<f64>| {
            let loss = Linearised::mean(&losses)?;
            Measure::new(statistic, loss.value, loss.log_interval(units))
        };
        let accuracy = Rate::new(&hits, &vec![1.0; rows], units).map(|rate| rate.interval);
        let forecasts: Vec<Vec<Forecast>> = passes().map(|pass| pass.forecasts().collect()).collect();
        let gap = self.scores.calibration_error;
        let measures = [
            Measure::new(Statistic::Accuracy, self.scores.accuracy, accuracy),
            self.balanced_accuracy(&hits),
            self.auc(),
            loss(Statistic::LogLoss, row_means(rows, passes().map(ClassPredictions::log_losses))),
            loss(Statistic::Brier, row_means(rows, passes().map(ClassPredictions::squared_errors))),
            Measure::new(Statistic::CalibrationError, gap, error_interval(gap, &forecasts[0], units)),
            self.recalibration(Statistic::CalibrationSlope, &forecasts, Recalibration::slope),
            self.recalibration(Statistic::CalibrationIntercept, &forecasts, Recalibration::intercept),
            self.observed_over_expected(&forecasts),
        ];
        measures.into_iter().flatten().collect()
    }

    fn balanced_accuracy(&self, hits: &[f64]) -> Option<Measure> {
        let Classes { labels, count } = self.classes;
        let counts = count_codes(labels.iter().copied(), *count);
        let present = counts.iter().filter(|&&rows| rows > 0).count() as f64;
        let weight = |label: u32| (counts[label as usize] as f64).recip();
        let mut recalls = vec![0.0; *count];
        hits.iter().zip(labels).for_each(|(hit, &label)| recalls[label as usize] += hit * weight(label));
        let influence = |(hit, &label): (&f64, &u32)| (hit - recalls[label as usize]) * weight(label) / present;
        let value = self.scores.balanced_accuracy;
        let share = Linearised { value, influences: hits.iter().zip(labels).map(influence).collect() };
        let informative = self.held_out.effective_units(Metric::BalancedAccuracy);
        let interval = share.share_interval(&self.held_out.units, informative, labels.len() as f64);
        Measure::new(Statistic::BalancedAccuracy, value, Some(interval))
    }

    /// DeLong's error, on the scale of log-odds so that the interval leans away from 1 as the errors do.
    fn auc(&self) -> Option<Measure> {
        let units = &self.held_out.units;
        let value = self.scores.auc?;
        let of_ranking = |ranking: Ranking| Some(Linearised { value, influences: ranking.influences()? });
        let auc = Linearised::average(self.passes.iter().flat_map(|pass| pass.rankings()).filter_map(of_ranking))?;
        let informative = self.held_out.effective_units(Metric::Auc);
        let variance = value * (1.0 - value);
        let end =
            |side: f64| if variance > 0.0 { value / (value + (1.0 - value) * (side / variance).exp()) } else { value };
        let interval = auc.reach(units, informative).map(|reach| [reach, -reach].map(end));
        Measure::new(Statistic::Auc, value, interval.map(|ends| allow_for_unseen(ends, units, informative)))
    }

    /// Wald's interval: from the likelihood for independent rows, and otherwise cluster-robust.
    fn recalibration(
        &self,
        statistic: Statistic,
        forecasts: &[Vec<Forecast>],
        fit: fn(&[Forecast]) -> Option<Recalibration>,
    ) -> Option<Measure> {
        let units = &self.held_out.units;
        let fits: Vec<Recalibration> = forecasts.iter().map(|pass| fit(pass)).collect::<Option<_>>()?;
        let reach = Z * mean(fits.iter().map(|fit| fit.error))?;
        let coefficient = Linearised::average(fits.into_iter().map(|fit| fit.coefficient))?;
        let value = coefficient.value;
        let interval =
            if units.are_rows() { Some([value - reach, value + reach]) } else { coefficient.interval(units) };
        Measure::new(statistic, value, interval)
    }

    fn observed_over_expected(&self, forecasts: &[Vec<Forecast>]) -> Option<Measure> {
        let by_row = |part: fn(&Forecast) -> f64| {
            row_means(self.classes.labels.len(), forecasts.iter().map(|pass| pass.iter().map(part)))
        };
        let ratio = Linearised::ratio(&by_row(|one| one.outcome), &by_row(|one| one.probability))?;
        Measure::new(Statistic::ObservedOverExpected, ratio.value, ratio.log_interval(&self.held_out.units))
    }
}
