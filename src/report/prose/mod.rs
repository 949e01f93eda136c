//! The findings and the method, in sentences.

mod conclusions;
mod methods;

pub(super) use self::conclusions::conclusions;
pub(super) use self::methods::methods;
use super::numerals::{figure, figure_within};
use crate::config::Task;
use crate::dataset::{Account, Role, Unit};
use crate::plan::Scheme;
use crate::results::Results;
use crate::wording::{counted, shortened};

const MOST_CLASSES: usize = 30;
const MOST_CORRELATIONS: usize = 6;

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
