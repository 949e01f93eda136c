//! The tables that the terminal and the page share.

use super::grid::Grid;
use super::numerals::{figure, joined, percent, r_squared};
use super::prose;
use crate::config::{Metric, Task};
use crate::dataset::Account;
use crate::evaluate::{BinaryScores, Gain, Needs, Rate, Rung};
use crate::geometry::MOST_REGIONS;
use crate::model::OddsRatio;
use crate::plan::Scheme;
use crate::results::{CandidateResult, Results};
use crate::task::Scores;
use crate::wording::{counted, quoted, shortened};

/// A larger confusion matrix is left to the stored results.
pub(super) const MOST_CLASSES: usize = 40;
/// The counts of so few classes fit in a cell, and their names in a header.
pub(super) const FEW_CLASSES: usize = 8;
const MOST_INTERACTIONS: usize = 5;

fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map(show).unwrap_or_default()
}

pub(super) fn columns(account: &Account) -> Grid {
    let rows =
        account.columns.iter().map(|column| vec![column.name.clone(), column.role.to_string(), column.detail.clone()]);
    Grid::new("Columns", ["column", "role", "detail"], rows).all_words()
}

fn classified(confusion: &[Vec<usize>]) -> impl Iterator<Item = usize> {
    (0..confusion.len()).map(|class| confusion.iter().map(|row| row[class]).sum())
}

/// The score that goes with a task's metrics but never decides: the calibration error, or R².
pub(super) fn further_score(scores: Scores) -> Option<String> {
    match scores {
        Scores::Classes(scores) => Some(format!("{:.3}", scores.calibration_error)),
        Scores::Numbers(scores) => scores.r2.map(r_squared),
    }
}

fn failed_runs(one: &CandidateResult) -> String {
    cell((one.failed_runs > 0).then_some(one.failed_runs), |runs| runs.to_string())
}

pub(super) fn scores(results: &Results) -> Option<Grid> {
    let grid = match results.task {
        _ if results.scheme.holds_out() => held_out_scores(results),
        Task::Classification => training_scores_of_classes(results),
        Task::Regression => training_scores_of_numbers(results),
    };
    grid.unless_empty()
}

fn held_out_scores(results: &Results) -> Grid {
    let deciding = results.metric;
    let with_interval = |gain: &Gain| {
        let [low, high] = gain.interval.map(|end| deciding.signed(end));
        format!("{} ({low} to {high})", deciding.signed(gain.gain))
    };
    let row = |one: &CandidateResult| {
        let shown = |&metric: &Metric| {
            let score = if metric == deciding { one.score } else { one.scores.and_then(|scores| scores.get(metric)) };
            cell(score, |score| metric.show(score))
        };
        let star = if one.name == results.model { " *" } else { "" };
        let gain = results.verdict.iter().flat_map(|verdict| &verdict.gains).find(|gain| gain.name == one.name);
        let mut row = vec![format!("{}{star}", one.name), one.parameters.to_string()];
        row.extend(results.task.metrics().iter().map(shown));
        row.push(one.scores.and_then(further_score).unwrap_or_default());
        row.push(cell(gain, with_interval));
        row.push(failed_runs(one));
        row
    };
    let gain = format!("gain in {deciding} (95%)");
    let mut header = vec!["candidate", "parameters"];
    match results.task {
        Task::Classification => header.extend(["accuracy", "balanced", "log-loss", "AUC", "calibration"]),
        Task::Regression => header.extend(["RMSE", "MAE", "R²"]),
    }
    header.extend([gain.as_str(), "failed"]);
    let is_advised = results.beats_guessing != Some(false) && results.scheme != Scheme::TestFile { folds: 0 };
    let title =
        format!("Scores by {} (* {})", prose::scheme(results), if is_advised { "recommended" } else { "saved" });
    Grid::new(title, header, results.candidates.iter().map(row))
}

fn training_scores_of_classes(results: &Results) -> Grid {
    let has_few = results.classes.len() <= FEW_CLASSES;
    let row = |one: &CandidateResult| {
        let scores = one.scores.and_then(|scores| scores.classes());
        let seeds = one.accuracy_range.filter(|_| one.rung == Rung::Network);
        vec![
            one.name.clone(),
            one.parameters.to_string(),
            cell(scores, |scores| percent(scores.accuracy)),
            cell(seeds, |range| range.map(percent).join(" / ")),
            cell(seeds, |_| format!("{} of {}", one.perfect_runs, one.runs)),
            cell(scores, |scores| format!("{:.4}", scores.log_loss)),
            cell(has_few.then_some(&one.confusion), |confusion| joined(classified(confusion), "/")),
            failed_runs(one),
        ]
    };
    let truth = cell(has_few.then_some(&results.data.classes), |classes| {
        format!(" (true counts {})", joined(classes.iter().map(|(_, rows)| *rows), "/"))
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
    Grid::new(format!("Scores on the training rows{truth}"), header, results.candidates.iter().map(row))
}

fn training_scores_of_numbers(results: &Results) -> Grid {
    let row = |one: &CandidateResult| {
        let scores = one.scores.and_then(|scores| scores.numbers());
        let seeds = one.rmse_range.filter(|_| one.rung == Rung::Network);
        vec![
            one.name.clone(),
            one.parameters.to_string(),
            cell(scores, |scores| figure(scores.rmse)),
            cell(seeds, |range| range.map(figure).join(" / ")),
            cell(scores, |scores| figure(scores.mae)),
            one.scores.and_then(further_score).unwrap_or_default(),
            failed_runs(one),
        ]
    };
    let header = ["candidate", "parameters", "RMSE", "best / median / worst seed", "MAE", "R²", "failed"];
    Grid::new("Scores on the training rows", header, results.candidates.iter().map(row))
}

pub(super) fn confusion_title(results: &Results, one: &CandidateResult) -> String {
    let rows = match one.accuracy_range {
        _ if results.scheme.holds_out() => "held-out rows, first repeat and seed".into(),
        Some([_, median, _]) if one.rung == Rung::Network => {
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
    let names = || classes.iter().map(|class| shortened(class, if classes.len() > FEW_CLASSES { 6 } else { 16 }));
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
    let strength = |ratio: &OddsRatio| ratio.per_standard_deviation.unwrap_or(ratio.odds_ratio).ln().abs();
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
    let title = format!("Odds ratios for {positive} (strongest first)");
    Grid::new(title, ["input", "odds ratio", "per standard deviation", "against"], rows).unless_empty()
}

pub(super) fn importance(results: &Results) -> Option<Grid> {
    let metric = results.metric;
    let rows = results.importance.iter().map(|one| {
        // The log-loss has a column of its own.
        let change = (metric != Metric::LogLoss).then_some(-metric.sign() * one.score_lost);
        vec![
            one.column.clone(),
            cell(change, |change| metric.signed(change) + metric.unit()),
            cell(one.log_loss_added, |added| Metric::LogLoss.signed(added)),
        ]
    });
    let title = format!("What shuffling a column does to {} on held-out rows", results.model);
    Grid::new(title, ["column", &metric.to_string(), "log-loss"], rows).unless_empty()
}

/// `None` unless the verdict finds that columns act together, since any network has some interactions by chance.
pub(super) fn interactions(results: &Results) -> Option<Grid> {
    results.verdict.as_ref().filter(|verdict| verdict.needs == Needs::Interactions)?;
    let rows = results.interactions.iter().map(|pair| vec![pair.columns.join(" × "), figure(pair.strength)]);
    let title = "Columns that act together (strength is the variance of their joint effect, beyond each one's own)";
    Grid::new(title, ["columns", "strength"], rows).first(MOST_INTERACTIONS).unless_empty()
}

pub(super) fn geometry(results: &Results) -> Option<Grid> {
    let pictures = &results.pictures;
    let is_counted = |network: &CandidateResult| network.geometry.as_ref().is_some_and(|shape| shape.regions.is_some());
    let has_slice = pictures.slice.is_some() || pictures.profile.is_some() || results.networks().any(is_counted);
    let rows = results.networks().filter_map(|network| {
        let shape = network.geometry.as_ref()?;
        let past_cap = String::from(if has_slice { "past the cap" } else { "" });
        Some(vec![
            network.name.clone(),
            shape.regions.clone().map_or(past_cap, |regions| joined(regions, " > ")),
            cell(shape.boundary_pieces, |pieces| pieces.to_string()),
            shape.patterns.to_string(),
            joined(shape.dead_units.iter().copied(), ", "),
        ])
    });
    let counts = if results.task == Task::Classification { "regions and pieces" } else { "regions" };
    let title = format!("Geometry of the saved networks ({counts} on the slice, up to {MOST_REGIONS} regions)");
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
