//! The tables that the terminal and the page share.

use super::grid::Grid;
use super::prose;
use crate::config::Metric;
use crate::dataset::Account;
use crate::evaluate::{BinaryScores, Rate};
use crate::geometry::MOST_REGIONS;
use crate::results::{CandidateResult, Results};
use crate::wording::{counted, quoted, shortened};

/// A larger confusion matrix is left to `results.json`.
pub(super) const MOST_CLASSES: usize = 40;

fn percent(share: f64) -> String {
    Metric::Accuracy.show(share)
}

fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map(show).unwrap_or_default()
}

pub(super) fn joined(counts: impl IntoIterator<Item = usize>, separator: &str) -> String {
    counts.into_iter().map(|count| count.to_string()).collect::<Vec<_>>().join(separator)
}

/// Four significant digits, whatever the size.
pub(super) fn figure(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size @ 1e-3..1e6 => format!("{value:.*}", (3.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.3e}"),
    }
}

pub(super) fn columns(account: &Account) -> Grid {
    let rows =
        account.columns.iter().map(|column| vec![column.name.clone(), column.role.to_string(), column.detail.clone()]);
    Grid::new("Columns", ["column", "role", "detail"], rows).all_words()
}

fn classified(confusion: &[Vec<usize>]) -> impl Iterator<Item = usize> {
    (0..confusion.len()).map(|class| confusion.iter().map(|row| row[class]).sum())
}

pub(super) fn scores(results: &Results) -> Option<Grid> {
    if results.is_resubstitution() {
        return training_scores(results);
    }
    let metric = results.metric;
    let row = |one: &CandidateResult| {
        let gain = results.verdict.iter().flat_map(|verdict| &verdict.gains).find(|gain| gain.name == one.name);
        let mut row = vec![
            format!("{}{}", one.name, if one.name == results.model { " *" } else { "" }),
            one.parameters.to_string(),
        ];
        let shown = |each: Metric| {
            cell(if each == metric { one.score } else { one.scores.and_then(|scores| scores.get(each)) }, |score| {
                each.show(score)
            })
        };
        row.extend([Metric::Accuracy, Metric::BalancedAccuracy, Metric::LogLoss, Metric::Auc].map(shown));
        row.push(cell(one.scores, |scores| format!("{:.3}", scores.calibration_error)));
        row.push(cell(gain, |gain| {
            format!(
                "{} ({} to {})",
                metric.signed(gain.gain),
                metric.signed(gain.interval[0]),
                metric.signed(gain.interval[1])
            )
        }));
        row.push(cell((one.failed_runs > 0).then_some(one.failed_runs), |runs| runs.to_string()));
        row
    };
    let gain = format!("gain in {metric} (95%)");
    let header = ["candidate", "parameters", "accuracy", "balanced", "log-loss", "AUC", "calibration", &gain, "failed"];
    Grid::new(
        format!("Scores by {} (* recommended)", prose::evaluation(results)),
        header,
        results.candidates.iter().map(row),
    )
    .unless_empty()
}

fn training_scores(results: &Results) -> Option<Grid> {
    let is_small = results.classes.len() <= 8;
    let row = |one: &CandidateResult| {
        let seeds = one.accuracy_range.filter(|_| !one.hidden.is_empty());
        vec![
            one.name.clone(),
            one.parameters.to_string(),
            cell(one.scores, |scores| percent(scores.accuracy)),
            cell(seeds, |range| range.map(percent).join(" / ")),
            cell(seeds, |_| format!("{} of {}", one.perfect_runs, one.runs)),
            cell(one.scores, |scores| format!("{:.4}", scores.log_loss)),
            cell(is_small.then_some(&one.confusion), |confusion| joined(classified(confusion), "/")),
            cell((one.failed_runs > 0).then_some(one.failed_runs), |runs| runs.to_string()),
        ]
    };
    let truth = cell(is_small.then_some(&results.data.classes), |classes| {
        format!(" (true counts {})", joined(classes.iter().map(|class| class.1), "/"))
    });
    let header = [
        "candidate",
        "parameters",
        "accuracy",
        "worst / median / best seed",
        "perfect",
        "log-loss",
        "classified, best seed",
        "failed",
    ];
    Grid::new(format!("Scores on the training rows{truth}"), header, results.candidates.iter().map(row)).unless_empty()
}

pub(super) fn confusion_title(results: &Results, one: &CandidateResult) -> String {
    let rows = match one.accuracy_range {
        _ if !results.is_resubstitution() => "held-out rows, first repeat and seed".into(),
        Some([_, median, _]) if !one.hidden.is_empty() => {
            format!(
                "training rows, best of {}; median accuracy {}, {} perfect",
                counted(one.runs, "seed"),
                percent(median),
                one.perfect_runs
            )
        }
        _ => "training rows".into(),
    };
    format!("Confusion of {} ({rows})", one.name)
}

pub(super) fn confusion(title: String, classes: &[String], counts: &[Vec<usize>]) -> Option<Grid> {
    let names = || classes.iter().map(|class| shortened(class, if classes.len() > 8 { 6 } else { 16 }));
    let with_total = |name: &str, counts: &[usize]| {
        [shortened(name, 30)]
            .into_iter()
            .chain(counts.iter().chain([&counts.iter().sum()]).map(usize::to_string))
            .collect()
    };
    let rows = classes.iter().zip(counts).map(|(class, row)| with_total(class, row));
    let rows = rows.chain([with_total("classified", &classified(counts).collect::<Vec<_>>())]);
    let header = ["true \\ predicted".into()].into_iter().chain(names()).chain(["true".into()]);
    (2..=MOST_CLASSES).contains(&counts.len()).then(|| Grid::new(title, header, rows))
}

pub(super) fn binary(name: &str, scores: &BinaryScores) -> Grid {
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
    let title = format!(
        "Error rates of {name}, predicting {} from a probability of {}",
        quoted(&scores.positive),
        scores.threshold
    );
    Grid::new(title, ["rate", "value", "95% interval"], rates.map(row))
}

pub(super) fn odds_ratios(results: &Results) -> Option<Grid> {
    let mut ratios: Vec<_> = results.odds_ratios.iter().collect();
    let strength = |ratio: &crate::OddsRatio| ratio.per_standard_deviation.unwrap_or(ratio.odds_ratio).ln().abs();
    ratios.sort_by(|a, b| strength(b).total_cmp(&strength(a)));
    let rows = ratios.into_iter().map(|ratio| {
        vec![
            ratio.input.clone(),
            figure(ratio.odds_ratio),
            cell(ratio.per_standard_deviation, figure),
            ratio.reference.clone().unwrap_or_default(),
        ]
    });
    let positive = quoted(&results.settings.evaluation.positive.as_ref()?.0);
    let title = format!("Odds ratios for {positive} in the logistic baseline (penalised; strongest first)");
    Grid::new(title, ["input", "odds ratio", "per standard deviation", "against"], rows).unless_empty()
}

pub(super) fn importance(results: &Results) -> Option<Grid> {
    let metric = results.metric;
    let rows = results.importance.iter().map(|one| {
        let score =
            cell((metric != Metric::LogLoss).then_some(one.score_lost), |lost| metric.signed(-lost) + metric.unit());
        vec![one.column.clone(), score, Metric::LogLoss.signed(one.log_loss_added)]
    });
    let title = format!("What shuffling a column does to {} on held-out rows", results.model);
    Grid::new(title, ["column", &metric.to_string(), "log-loss"], rows).unless_empty()
}

pub(super) fn geometry(results: &Results) -> Option<Grid> {
    let rows = results.networks().filter_map(|network| {
        let shape = network.geometry.as_ref()?;
        let past_cap = cell(results.slice.as_ref(), |_| "past the cap".into());
        Some(vec![
            network.name.clone(),
            shape.regions.clone().map_or(past_cap, |regions| joined(regions, " > ")),
            cell(shape.boundary_pieces, |pieces| pieces.to_string()),
            shape.patterns.to_string(),
            joined(shape.dead_units.iter().copied(), ", "),
        ])
    });
    let title =
        format!("Geometry of the saved networks (regions and pieces on the slice, up to {MOST_REGIONS} regions)");
    Grid::new(title, ["network", "regions by layer", "boundary pieces", "patterns in data", "dead units"], rows)
        .unless_empty()
}

pub(super) fn circle(results: &Results) -> Option<Grid> {
    let rows = results.networks().filter_map(|network| {
        let fit = network.geometry.as_ref()?.circle?;
        Some(vec![
            network.name.clone(),
            network.parameters.to_string(),
            fit.pieces.to_string(),
            figure(fit.area),
            cell(fit.tangent_area, figure),
        ])
    });
    let header = ["network", "parameters", "pieces", "area", "as many tangents"];
    Grid::new("Exact area between each boundary and the true circle (medians over seeds)", header, rows).unless_empty()
}
