//! What an experiment shows, and what to do about it.

use super::size_name;
use crate::Note;
use crate::config::{Metric, Task};
use crate::dataset::Unit;
use crate::evaluate::{Answer, Effect, Recommendation, Rung};
use crate::plan::Scheme;
use crate::report::numerals::{percent, r_squared};
use crate::results::{CandidateResult, MemberWeight, Results};

const MOST_STEPS: usize = 8;

/// The verdict and any leak first, then what depth and width add, then the model to use.
pub(in crate::report) fn conclusions(results: &Results) -> Vec<String> {
    let mut lines = vec![results.verdict.as_ref().map_or_else(|| no_verdict(results), |found| found.summary.clone())];
    let leaks = results.data.notes.iter().filter(|note| matches!(note, Note::Leak { .. }));
    lines.extend(leaks.map(Note::to_string));
    let name = &results.model;
    match &results.recommendation {
        _ if has_too_few_units(results) => {
            lines.push(format!("The saved model is {name}. So few units cannot show whether it is worth using."));
        }
        _ if results.beats_guessing == Some(false) => lines.push(nothing_to_use(results)),
        Some(chosen) => {
            lines.extend(effects("Depth", "layers", &results.depth_effects, results));
            lines.extend(effects("Width", size_name(results), &results.width_effects, results));
            lines.push(format!("{} {}", choice(results, chosen), expectation(results, chosen)));
            lines.extend(linear_alternative(results));
        }
        None if saves_network(results) && !results.scheme.holds_out() => {
            lines.push(format!("The saved model is {name}, the network with the lowest training loss."));
        }
        None => lines.push(format!("The saved model is {name}.")),
    }
    lines
}

fn saves_network(results: &Results) -> bool {
    results.networks().any(|one| one.name == results.model)
}

fn has_too_few_units(results: &Results) -> bool {
    results.notes.iter().any(|note| matches!(note, Note::TooFewUnits { .. }))
}

fn no_verdict(results: &Results) -> String {
    let units = &results.units;
    if !results.scheme.holds_out() {
        return "No verdict: these scores are on the training rows, so they show what fits, not what predicts.".into();
    }
    if has_too_few_units(results) {
        return format!("No verdict: the rows make only {units}, too few to tell.");
    }
    let reason = if results.baselines().next().is_none() {
        "there is no linear baseline to compare with"
    } else if results.networks().next().is_none() {
        "there is no network to compare with"
    } else {
        "the candidates could not be compared on these rows"
    };
    let guessing = match results.beats_guessing {
        Some(false) => "Nothing predicts the target clearly better than guessing. ",
        _ => "",
    };
    let scored = if units.unit == Unit::Row { String::new() } else { format!(" Scored on {units}.") };
    format!("{guessing}No verdict: {reason}.{scored}")
}

/// The scored candidates with fewer parameters than the saved one.
fn simpler(results: &Results) -> impl Iterator<Item = &CandidateResult> {
    let parameters = results.candidate(&results.model).map_or(0, |saved| saved.parameters);
    results.candidates.iter().filter(move |one| one.score.is_some() && one.parameters < parameters)
}

fn nothing_to_use(results: &Results) -> String {
    let name = &results.model;
    match simpler(results).next() {
        None => format!("No model is worth using. The simplest, {name}, is saved."),
        Some(_) => format!("No model is worth using, though {name} is saved."),
    }
}

fn effects(direction: &str, unit: &str, effects: &[Effect], results: &Results) -> Option<String> {
    effects.first()?;
    let metric = results.metric;
    let margin = results.verdict.as_ref().map_or(0.0, |verdict| verdict.margin);
    let helps = effects.iter().any(|effect| effect.interval[0] > 0.0);
    let falls = || effects.iter().filter(|effect| effect.interval[1] < 0.0);
    // A fall within the margin is a tie, however well it is measured.
    let harms = falls().any(|effect| -effect.gain > margin);
    let finding = match (helps, harms) {
        (true, true) => "helps at some steps and harms at others",
        (true, false) => "helps",
        (false, true) => "harms",
        (false, false) if falls().next().is_some() => "makes no difference that matters",
        (false, false) => "makes no clear difference",
    };
    let step = |Effect { from, to, gain, interval }: &Effect| {
        format!("{from} to {to} {unit} gains {}", metric.gain_with_interval(*gain, *interval))
    };
    let steps: Vec<String> = effects.iter().take(MOST_STEPS).map(step).collect();
    Some(format!("{direction} {finding}: {}.", steps.join("; ")))
}

fn choice(results: &Results, chosen: &Recommendation) -> String {
    let name = &results.model;
    if let Some(ensemble) = results.candidate(name).filter(|saved| !saved.members.is_empty()) {
        let member = |member: &MemberWeight| format!("{} ({:.0}%)", member.name, 100.0 * member.share);
        let members: Vec<String> = ensemble.members.iter().map(member).collect();
        return format!("Use {name}, a weighted sum of {}.", members.join(", "));
    }
    match results.scheme {
        Scheme::TestFile { folds: 0 } => {
            format!("The saved model is {name}, since the training file has too few rows to choose among candidates.")
        }
        Scheme::TestFile { .. } if chosen.best == *name => {
            format!("Use {name}, which scores best in cross-validation within the training file.")
        }
        Scheme::TestFile { .. } => format!(
            "Use {name}, which cross-validation within the training file chose as no worse than the best ({}).",
            chosen.best
        ),
        _ => format!("Use {name}, {}.", reason(results, &chosen.best)),
    }
}

fn reason(results: &Results, best: &str) -> String {
    if best == results.model {
        return "which scores best".into();
    }
    let parameters = |name: &str| results.candidate(name).map(|one| one.parameters);
    if parameters(best) <= parameters(&results.model) {
        let loss = if results.task == Task::Classification { Metric::LogLoss } else { Metric::Rmse };
        return format!("which is as good as the best ({best}) and has a lower {loss}");
    }
    // A simpler candidate may have been passed over for its probabilities alone.
    let log_loss = |one: &CandidateResult| one.scores?.get(Metric::LogLoss);
    let own = results.candidate(&results.model).and_then(log_loss);
    let proviso = if simpler(results).any(|one| log_loss(one) > own) { " without a far worse log-loss" } else { "" };
    format!("the simplest candidate that is as good as the best ({best}){proviso}")
}

fn expectation(results: &Results, chosen: &Recommendation) -> String {
    let metric = results.metric;
    let basis = match results.scheme {
        Scheme::TestFile { .. } => "On the test rows",
        _ => "Corrected for having been picked",
    };
    let accuracy = chosen.accuracy.filter(|_| metric != Metric::Accuracy);
    let rmse = chosen.rmse.filter(|_| metric != Metric::Rmse);
    let others = [
        accuracy.map(|accuracy| format!(" and its accuracy {}", percent(accuracy))),
        rmse.map(|rmse| format!(", its RMSE {}", Metric::Rmse.show(rmse))),
        chosen.r2.map(|r2| format!(" and its R² {}", r_squared(r2))),
    ];
    let others: String = others.into_iter().flatten().collect();
    let [low, high] = chosen.interval.map(|end| metric.show(end));
    format!("{basis}, its {metric} is {} (95% interval {low} to {high}){others}.", metric.show(chosen.score))
}

fn linear_alternative(results: &Results) -> Option<String> {
    let verdict = results.verdict.as_ref()?;
    // The verdict does not bound what the ensemble gains.
    let saved = results.candidate(&results.model).filter(|saved| saved.members.is_empty())?;
    (verdict.answer == Answer::LinearIsEnough && saved.rung != Rung::Linear)
        .then(|| format!("If a linear model suits you better, {} gives up less than the margin.", verdict.baseline))
}
