//! The findings and the method, in sentences.

mod conclusions;
mod equation;
mod methods;
mod validation;

pub(super) use self::conclusions::{advice, casts_doubt, cautions, depth_and_width, doubts, two_scores, verdict};
pub(super) use self::equation::{equation_caution, equation_summary, equation_terms};
pub(super) use self::methods::methods;
pub(super) use self::validation::{measure_of, suggested_threshold, validation_method, validation_summary};
use super::numerals::{figure, figure_within};
use crate::config::{Metric, Task};
use crate::dataset::{Account, Role, Unit};
use crate::evaluate::{Needs, name_in_words};
use crate::plan::Scheme;
use crate::results::Results;
use crate::wording::{counted, shortened};

const MOST_CLASSES: usize = 30;
const MOST_CORRELATIONS: usize = 6;

pub(super) fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// A candidate in words, for a table or a figure.
pub(super) fn label(name: &str) -> String {
    name_in_words(name).trim_start_matches("the ").into()
}

/// A candidate in words, to begin a sentence.
pub(super) fn title(name: &str) -> String {
    capitalised(&name_in_words(name))
}

/// A sentence, with a space before it, for a candidate whose name does not say what it is.
pub(super) fn gloss(results: &Results, name: &str) -> Option<&'static str> {
    match (name, results.task) {
        ("cca", Task::Regression) => Some(" CCA, or canonical correlation analysis, is here least squares."),
        ("cca", Task::Classification) => Some(" CCA is canonical correlation analysis."),
        _ => {
            is_twin(name).then_some(" A twin reads numbers as ramps where the other networks do not, and the reverse.")
        }
    }
}

fn is_twin(name: &str) -> bool {
    name.ends_with(crate::evaluate::TWIN_SUFFIX)
}

pub(super) fn better(metric: Metric) -> &'static str {
    if metric.is_loss() { "lower" } else { "higher" }
}

fn change_name(metric: Metric, is_rise: bool) -> String {
    let unit = if metric.is_percentage() { ", in points," } else { "" };
    format!("{} in {metric}{unit}", if is_rise { "rise" } else { "fall" })
}

/// A change for the better, to stand before "from".
pub(super) fn gain_name(metric: Metric) -> String {
    change_name(metric, !metric.is_loss())
}

/// A change for the worse.
pub(super) fn harm_name(metric: Metric) -> String {
    change_name(metric, metric.is_loss()).trim_end_matches(',').into()
}

pub(super) fn is_straight(results: &Results) -> bool {
    results.verdict.as_ref().is_some_and(|verdict| verdict.needs == Needs::Nothing)
}

/// What the effect curves are, and how far to trust their bends.
pub(super) fn reading_effects(results: &Results) -> Option<String> {
    let finding = match results.verdict.as_ref()?.needs {
        Needs::Nothing => {
            "No bend is large enough to matter. These are the numeric columns that move the prediction most."
        }
        Needs::Curves | Needs::Interactions => "The most bent columns come first.",
        Needs::Unclear => "The most bent columns come first, but the data cannot tell whether any bend matters.",
    };
    let model = results.effects_model.as_deref().map_or("the model".into(), name_in_words);
    let has = |part: fn(&crate::EffectCurve) -> bool, words: &'static str| {
        if results.effects.iter().any(part) { words } else { "" }
    };
    let band = has(|curve| !curve.band.is_empty(), " Any band is a 95% interval.");
    let bars = has(|curve| !curve.histogram.is_empty(), " The grey bars show where the rows lie.");
    Some(format!(
        "{finding} Each curve shows how the prediction of {model} moves along one column, measured from its average. They share one scale, except where a caption says otherwise.{band}{bars} The curves describe the model, and do not show causes."
    ))
}

pub(super) fn target_name(results: &Results) -> &str {
    let target = results.data.columns.iter().find(|column| column.role == Role::Target);
    target.map_or("the target", |column| column.name.as_str())
}

pub(super) fn size_name(results: &Results) -> &'static str {
    if results.settings.model.parameters.is_some() { "parameters" } else { "units per layer" }
}

/// How rows were split, and into what units, in a phrase.
pub(super) fn scheme(results: &Results) -> String {
    let units = &results.units;
    let stratified = if matches!(units.unit, Unit::Block { .. }) { "" } else { "stratified " };
    let share = |fraction: f64| format!("{:.0}% of the rows", 100.0 * fraction);
    let splits = match results.scheme {
        Scheme::Resubstitution => return "resubstitution on the training rows".into(),
        Scheme::Folds { folds, repeats } => {
            format!("{} of {stratified}{folds}-fold cross-validation", counted(repeats, "repeat"))
        }
        Scheme::Given { folds } => format!("cross-validation on {folds} given folds"),
        Scheme::Holdout { fraction } => format!("a {stratified}holdout of {}", share(fraction)),
        Scheme::Forward { folds: 1, fraction } => format!("a holdout of the latest {}", share(fraction)),
        Scheme::Forward { folds, fraction } => {
            format!(
                "forward splits of the latest {} into {folds} periods, each predicted from its past",
                share(fraction)
            )
        }
        Scheme::TestFile { .. } => format!("a separate test file of {}", counted(results.data.test_rows, "row")),
    };
    if units.unit == Unit::Row { splits } else { format!("{splits}, on {units}") }
}

/// The rows that were read, and what is predicted.
pub(super) fn reading(account: &Account) -> String {
    let task = match account.numbers {
        Some(numbers) => {
            let [least, most, mean] =
                [numbers.least, numbers.most, numbers.mean].map(|value| figure_within(value, numbers.deviation));
            let deviation = figure(numbers.deviation);
            format!("to predict a number: from {least} to {most}, mean {mean}, standard deviation {deviation}")
        }
        None => {
            let classes = account.classes.iter().map(|(name, rows)| format!("{} ({rows})", shortened(name, 40)));
            format!("in {} classes: {}", account.classes.len(), first_of(classes, MOST_CLASSES))
        }
    };
    let test = match account.test_rows {
        0 => String::new(),
        rows => format!(" The test file has {}.", counted(rows, "row")),
    };
    format!("Read {} ({}) {task}.{test}", counted(account.rows, "row"), account.format)
}

pub(super) fn correlations(results: &Results) -> Option<String> {
    let cca = results.cca.as_ref().filter(|cca| !cca.correlations.is_empty())?;
    let title = match results.task {
        Task::Classification => "Canonical correlations",
        Task::Regression => "Canonical correlation, which is the multiple R",
    };
    let ridge =
        if cca.ridge > 0.0 { format!(" (with a ridge of {}, and so no finding)", cca.ridge) } else { String::new() };
    let shown = first_of(cca.correlations.iter().map(|rho| format!("{rho:.8}")), MOST_CORRELATIONS);
    Some(format!("{title}{ridge}: {shown}"))
}

fn first_of(mut items: impl Iterator<Item = String>, most: usize) -> String {
    let mut shown: Vec<String> = items.by_ref().take(most).collect();
    shown.extend(items.next().map(|_| String::from("…")));
    shown.join(", ")
}
