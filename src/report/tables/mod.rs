//! The tables that the terminal and the page share.

mod account;
mod equation;
mod performance;

pub(super) use self::account::{Story, columns, stories};
pub(super) use self::equation::{clearest_coefficients, coefficients, narrow_coefficients};
pub(super) use self::performance::{error_rates, measures, subgroups, thresholds};
use super::grid::Grid;
use super::numerals::{figure, joined, percent, r_squared, signed_gain};
use super::prose;
use crate::config::{Metric, Task};
use crate::evaluate::{Gain, Interaction, Needs, Rung, name_in_words};
use crate::geometry::MOST_REGIONS;
use crate::plan::Scheme;
use crate::results::{CandidateResult, Results};
use crate::task::Scores;
use crate::wording::{counted, shortened, significant};

/// A larger confusion matrix is left to the stored results.
pub(super) const MOST_CLASSES: usize = 40;
/// The counts of so few classes fit in a cell, and their names in a header.
pub(super) const FEW_CLASSES: usize = 8;
const MOST_INTERACTIONS: usize = 5;
const CALIBRATION_ERROR: &str = "calibration error";

fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map(show).unwrap_or_default()
}

fn classified(confusion: &[Vec<usize>]) -> impl Iterator<Item = usize> {
    (0..confusion.len()).map(|class| confusion.iter().map(|row| row[class]).sum())
}

/// The score that goes with a task's metrics but never decides: the calibration error, or R².
fn further_score(scores: Scores) -> Option<String> {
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
    let naming = "A network is named by the widths of its layers: 16-16 is two layers of 16.";
    let has_bare_widths = !results.scheme.holds_out() && results.networks().next().is_some();
    if has_bare_widths { grid.with_key(naming) } else { grid }.unless_empty()
}

/// Narrow enough for a terminal.
pub(super) fn narrow_scores(results: &Results) -> Option<Grid> {
    Some(scores(results)?.without_column(CALIBRATION_ERROR))
}

fn held_out_scores(results: &Results) -> Grid {
    let deciding = results.metric;
    let with_interval = |gain: &Gain| {
        let [gain, low, high] = signed_gain(deciding, gain.gain, gain.interval);
        format!("{gain} ({low} to {high})")
    };
    let row = |one: &CandidateResult| {
        let shown = |&metric: &Metric| {
            let score = if metric == deciding { one.score } else { one.scores.and_then(|scores| scores.get(metric)) };
            cell(score, |score| metric.show(score))
        };
        let star = if one.name == results.model { " *" } else { "" };
        let gain = results.verdict.iter().flat_map(|verdict| &verdict.gains).find(|gain| gain.name == one.name);
        let mut row = vec![format!("{}{star}", prose::label(&one.name)), one.parameters.to_string()];
        row.extend(results.task.metrics().iter().map(shown));
        row.push(one.scores.and_then(further_score).unwrap_or_default());
        row.push(cell(gain, with_interval));
        row.push(failed_runs(one));
        row
    };
    let mut header = vec!["model", "parameters"];
    match results.task {
        Task::Classification => header.extend(["accuracy", "balanced", "log-loss", "AUC", CALIBRATION_ERROR]),
        Task::Regression => header.extend(["RMSE", "MAE", "R²"]),
    }
    header.extend(["gain (95% interval)", "failed"]);
    let is_advised = results.beats_guessing != Some(false) && results.scheme != Scheme::TestFile { folds: 0 };
    let title = format!("Scores by {}", prose::scheme(results));
    let star = if is_advised { "recommended" } else { "saved" };
    let directions = match results.task {
        Task::Classification => "Higher is better for accuracy, balanced accuracy and AUC, and lower for the rest.",
        Task::Regression => "Lower is better for RMSE and MAE, and higher for R².",
    };
    let gain = cell(results.verdict.as_ref(), |verdict| {
        format!(" The gain is the {} from {}.", prose::gain_name(deciding), name_in_words(&verdict.baseline))
    });
    let saved = results.candidates.iter().position(|one| one.name == results.model);
    let grid = Grid::new(title, header, results.candidates.iter().map(row));
    let names: String = results.candidates.iter().filter_map(|one| prose::gloss(results, &one.name)).collect();
    grid.marking(saved).with_key(format!("The star marks the {star} model. {directions}{gain}{names}"))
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
    format!("Confusion of {} ({rows})", name_in_words(&one.name))
}

pub(super) fn confusion(title: &str, classes: &[String], counts: &[Vec<usize>]) -> Option<Grid> {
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

pub(super) fn importance(results: &Results) -> Option<Grid> {
    let metric = results.metric;
    let rows = results.importance.iter().map(|one| {
        // The log-loss has a column of its own.
        let lost = (metric != Metric::LogLoss).then_some(one.score_lost);
        vec![
            one.column.clone(),
            cell(lost, |lost| metric.signed(lost)),
            cell(one.log_loss_added, |added| Metric::LogLoss.signed(added)),
        ]
    });
    let title =
        format!("How much worse {} does on held-out rows when a column is shuffled", name_in_words(&results.model));
    Grid::new(title, ["column", &prose::harm_name(metric), &prose::harm_name(Metric::LogLoss)], rows).unless_empty()
}

/// None unless the verdict finds that columns act together, since any network has some interactions by chance.
pub(super) fn strongest_pairs(results: &Results) -> &[Interaction] {
    let are_real = results.verdict.as_ref().is_some_and(|verdict| verdict.needs == Needs::Interactions);
    &results.interactions[..results.interactions.len().min(if are_real { MOST_INTERACTIONS } else { 0 })]
}

pub(super) fn interactions(results: &Results) -> Option<Grid> {
    let pairs = strongest_pairs(results).iter();
    let rows = pairs.map(|pair| vec![pair.columns.join(" × "), significant(pair.strength.sqrt(), 3)]);
    let title = "Columns that act together, beyond each one's own curve";
    Grid::new(title, ["columns", "typical joint effect"], rows).unless_empty()
}

pub(super) fn geometry(results: &Results) -> Option<Grid> {
    let pictures = &results.pictures;
    let is_counted = |network: &CandidateResult| network.geometry.as_ref().is_some_and(|shape| shape.regions.is_some());
    let has_slice = pictures.slice.is_some() || pictures.profile.is_some() || results.networks().any(is_counted);
    let rows = results.networks().filter_map(|network| {
        let shape = network.geometry.as_ref()?;
        let past_cap = String::from(if has_slice { "past the cap" } else { "" });
        Some(vec![
            prose::label(&network.name),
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
            prose::label(&network.name),
            network.parameters.to_string(),
            fit.pieces.to_string(),
            figure(fit.area),
            cell(fit.tangent_area, figure),
        ])
    });
    let header = ["network", "parameters", "pieces", "area", "as many tangents"];
    Grid::new("Exact area between each boundary and the true circle (medians over seeds)", header, rows).unless_empty()
}
