//! Tables of how good one model is.

use super::{Grid, cell};
use crate::evaluate::{BinaryScores, Measure, Rate, Statistic, Subgroup, Subgroups};
use crate::report::numerals::{percent, to_places};
use crate::report::performance::Performance;
use crate::report::prose;
use crate::wording::quoted;

fn interval(measure: &Measure) -> String {
    cell(measure.interval, |ends| ends.map(|end| measure.statistic.show(end)).join(" to "))
}

fn share(rate: Option<Rate>) -> String {
    cell(rate, |rate| percent(rate.value))
}

pub(in crate::report) fn measures(performance: &Performance) -> Option<Grid> {
    let rows = performance.validation?.measures.iter().map(|measure| {
        let statistic = measure.statistic;
        vec![statistic.to_string(), statistic.show(measure.value), interval(measure), statistic.ideal().into()]
    });
    let title = format!("Scores of {} on {}", performance.model, performance.rows);
    Grid::new(title, ["score", "value", "95% interval", "better"], rows).unless_empty()
}

pub(in crate::report) fn error_rates(performance: &Performance) -> Option<Grid> {
    let scores = performance.binary?;
    let rates = [
        ("sensitivity", scores.sensitivity),
        ("specificity", scores.specificity),
        ("positive predictive value", scores.positive_predictive_value),
        ("negative predictive value", scores.negative_predictive_value),
    ];
    let row = |(name, rate): (&str, Option<Rate>)| {
        vec![
            name.into(),
            rate.map_or("no such rows".into(), |rate| percent(rate.value)),
            cell(rate, |rate| rate.interval.map(percent).join(" to ")),
        ]
    };
    let title =
        format!("Error rates in predicting {} from a probability of {}", quoted(&scores.positive), scores.threshold);
    Some(Grid::new(title, ["rate", "value", "95% interval"], rates.map(row)))
}

pub(in crate::report) fn thresholds(performance: &Performance) -> Option<Grid> {
    let validation = performance.validation?;
    let in_use = performance.binary?;
    let is_in_use = |one: &BinaryScores| one.threshold == in_use.threshold;
    let rows = validation.thresholds.iter().map(|one| {
        let remark = match &validation.suggested_threshold {
            _ if is_in_use(one) => " (in use)",
            Some(suggested) if suggested.threshold == one.threshold => " (suggested)",
            _ => "",
        };
        let rates = [one.sensitivity, one.specificity, one.positive_predictive_value, one.negative_predictive_value];
        let mut row = vec![format!("{}{remark}", one.threshold), percent(one.flagged)];
        row.extend(rates.map(share));
        row.push(to_places(one.net_benefit, 3));
        row
    });
    let positive = quoted(&in_use.positive);
    let title = format!("Flagging a row as {positive} from each probability, on {}", performance.rows);
    let header = ["threshold", "flagged", "sensitivity", "specificity", "PPV", "NPV", "net benefit"];
    let key = format!(
        "Sensitivity is the share of the {positive} rows that are flagged, and specificity the share of the rest that are not. PPV is how often a flag is right, and NPV how often its absence is. Net benefit is the true flags per row, less the false ones weighted by the threshold's odds."
    );
    Grid::new(title, header, rows)
        .marking(validation.thresholds.iter().position(is_in_use))
        .with_key(key)
        .unless_empty()
}

pub(in crate::report) fn subgroups(performance: &Performance, by: &Subgroups) -> Option<Grid> {
    let [chief, second, third] = performance.headline();
    let has_units = by.groups.iter().any(|group| group.units != group.rows);
    let row = |group: &Subgroup| {
        let value = |statistic: Statistic| cell(prose::measure_of(group, statistic), |one| statistic.show(one.value));
        let rates = group.binary.as_ref();
        vec![
            group.level.clone(),
            group.rows.to_string(),
            cell(has_units.then_some(group.units), |units| units.to_string()),
            cell(group.positives, |rows| rows.to_string()),
            value(chief),
            cell(prose::measure_of(group, chief), interval),
            value(second),
            value(third),
            share(rates.and_then(|rates| rates.sensitivity)),
            share(rates.and_then(|rates| rates.specificity)),
        ]
    };
    let [chief, second, third] = [chief, second, third].map(|statistic| match statistic {
        Statistic::ObservedOverExpected => "O/E".into(),
        Statistic::CalibrationSlope => "slope".into(),
        Statistic::Bias => "mean error".into(),
        Statistic::Coverage => "coverage".into(),
        _ => statistic.to_string(),
    });
    let header: [&str; 10] = [
        &by.column,
        "rows",
        "units",
        "positives",
        &chief,
        "95% interval",
        &second,
        &third,
        "sensitivity",
        "specificity",
    ];
    let grid = Grid::new(format!("Scores by {}", quoted(&by.column)), header, by.groups.iter().map(row));
    let key = "O/E is the observed positives over those predicted, and the slope is that of calibration. Both are best near 1.";
    if performance.binary.is_some() { grid.with_key(key) } else { grid }.unless_empty()
}
