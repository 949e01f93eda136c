//! What an experiment shows, and what to do about it.

use super::{gain_name, size_name, suggested_threshold, title};
use crate::Note;
use crate::config::{Metric, Task};
use crate::dataset::Unit;
use crate::evaluate::{Answer, Effect, Recommendation, Rung, name_in_words};
use crate::plan::Scheme;
use crate::report::numerals::{percent, r_squared, signed_gain};
use crate::report::performance::Performance;
use crate::results::{CandidateResult, MemberWeight, Results};
use crate::wording::counted;

const MOST_STEPS: usize = 8;
const MOST_MEMBERS: usize = 3;

pub(in crate::report) fn verdict(results: &Results) -> String {
    results.verdict.as_ref().map_or_else(|| no_verdict(results), |found| found.summary.clone())
}

/// Whether a note can overturn a finding, and so must stand beside it.
pub(in crate::report) fn casts_doubt(note: &Note) -> bool {
    note.qualifies_verdict() || matches!(note, Note::TrainingTable)
}

pub(in crate::report) fn doubts(results: &Results) -> impl Iterator<Item = String> {
    results.data.notes.iter().filter(|note| casts_doubt(note)).map(Note::to_string)
}

/// The experiment's notes, but for one that `advice` says more fully.
pub(in crate::report) fn cautions(results: &Results) -> impl Iterator<Item = &Note> {
    results.notes.iter().filter(|note| !matches!(note, Note::LowerThreshold { .. }))
}

impl Results {
    /// False if nothing beat guessing, or the units were too few to tell.
    pub fn has_model_to_use(&self) -> bool {
        !has_too_few_units(self) && self.beats_guessing != Some(false)
    }
}

/// The model to use, what to expect of it, and at what threshold.
pub(in crate::report) fn advice(results: &Results) -> Vec<String> {
    let name = name_in_words(&results.model);
    let mut lines = vec![match &results.recommendation {
        _ if has_too_few_units(results) => {
            format!("The saved model is {name}. So few units cannot show whether it is worth using.")
        }
        _ if results.beats_guessing == Some(false) => nothing_to_use(results),
        Some(chosen) => format!("{} {}", choice(results, chosen), expectation(results, chosen)),
        None if saves_network(results) && !results.scheme.holds_out() => {
            format!("The saved model is {name}, the network with the lowest training loss.")
        }
        None => format!("The saved model is {name}."),
    }];
    if results.has_model_to_use() {
        lines.extend(linear_alternative(results));
        lines.extend(suggested_threshold(&Performance::held_out(results)));
    }
    lines
}

pub(in crate::report) fn depth_and_width(results: &Results) -> impl Iterator<Item = String> {
    let depth = effects("Depth", "layers", &results.depth_effects, results);
    let width = effects("Width", size_name(results), &results.width_effects, results);
    depth.into_iter().chain(width).filter(|_| results.has_model_to_use())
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
    let name = name_in_words(&results.model);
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
        let [gain, low, high] = signed_gain(metric, *gain, *interval);
        format!("{gain}{} (95% interval {low} to {high}) from {from} to {to} {unit}", metric.unit())
    };
    let steps: Vec<String> = effects.iter().take(MOST_STEPS).map(step).collect();
    let gain = if metric.is_loss() { gain_name(metric) } else { format!("change in {metric}") };
    Some(format!("{direction} {finding}. The {gain} is {}.", steps.join("; ")))
}

fn choice(results: &Results, chosen: &Recommendation) -> String {
    let name = name_in_words(&results.model);
    if let Some(ensemble) = results.candidate(&results.model).filter(|saved| !saved.members.is_empty()) {
        let member = |member: &MemberWeight| format!("{} ({:.0}%)", name_in_words(&member.name), 100.0 * member.share);
        let mut members: Vec<String> = ensemble.members.iter().take(MOST_MEMBERS).map(member).collect();
        let rest = ensemble.members.len() - members.len();
        let last = if rest > 0 { Some(counted(rest, "other")) } else { members.pop() };
        let parts: Vec<String> = [members.join(", ")].into_iter().chain(last).filter(|part| !part.is_empty()).collect();
        return format!("Use {name}, a weighted sum of {}.", parts.join(" and "));
    }
    match results.scheme {
        Scheme::TestFile { folds: 0 } => {
            format!("The saved model is {name}, since the training file has too few rows to choose among candidates.")
        }
        Scheme::TestFile { .. } if chosen.best == results.model => {
            format!("Use {name}, which scores best in cross-validation within the training file.")
        }
        Scheme::TestFile { .. } => format!(
            "Use {name}, which cross-validation within the training file chose as no worse than the best ({}).",
            name_in_words(&chosen.best)
        ),
        _ => format!("Use {name}, {}.", reason(results, &chosen.best)),
    }
}

fn reason(results: &Results, best: &str) -> String {
    if best == results.model {
        return "which scores best".into();
    }
    let leader = name_in_words(best);
    let parameters = |name: &str| results.candidate(name).map(|one| one.parameters);
    if parameters(best) <= parameters(&results.model) {
        let loss = if results.task == Task::Classification { Metric::LogLoss } else { Metric::Rmse };
        return format!("which is as good as the best ({leader}) and has a lower {loss}");
    }
    // A simpler candidate may have been passed over for its probabilities alone.
    let log_loss = |one: &CandidateResult| one.scores?.get(Metric::LogLoss);
    let own = results.candidate(&results.model).and_then(log_loss);
    let proviso = if simpler(results).any(|one| log_loss(one) > own) { " without a far worse log-loss" } else { "" };
    format!("the simplest model that is as good as the best ({leader}){proviso}")
}

fn expectation(results: &Results, chosen: &Recommendation) -> String {
    let metric = results.metric;
    let basis = match results.scheme {
        Scheme::TestFile { .. } => "On the test rows",
        _ => "On new rows, allowing for the luck of picking it",
    };
    let verb = if matches!(results.scheme, Scheme::TestFile { .. }) { "is" } else { "should be" };
    let accuracy = chosen.accuracy.filter(|_| metric != Metric::Accuracy);
    let rmse = chosen.rmse.filter(|_| metric != Metric::Rmse);
    let others = [
        accuracy.map(|accuracy| format!(" and its accuracy {}", percent(accuracy))),
        rmse.map(|rmse| format!(", its RMSE {}", Metric::Rmse.show(rmse))),
        chosen.r2.map(|r2| format!(" and its R² {}", r_squared(r2))),
    ];
    let others: String = others.into_iter().flatten().collect();
    let [low, high] = chosen.interval.map(|end| metric.show(end));
    format!("{basis}, its {metric} {verb} {} (95% interval {low} to {high}){others}.", metric.show(chosen.score))
}

/// Why a saved model's held-out score is not quite the score to expect of it.
pub(in crate::report) fn two_scores(results: &Results) -> Option<String> {
    results.validation.as_ref()?;
    results.recommendation.as_ref().filter(|_| results.has_model_to_use())?;
    let interval = if results.resamples_rows {
        ""
    } else {
        " Its interval there comes from resampling the rows, and here from the spread over folds."
    };
    let metric = results.metric;
    (!matches!(results.scheme, Scheme::TestFile { .. })).then(|| {
        format!(
            "The {metric} to expect, at the top of this page, also allows for the luck of picking this model.{interval}"
        )
    })
}

fn linear_alternative(results: &Results) -> Option<String> {
    let verdict = results.verdict.as_ref()?;
    // The verdict does not bound what the ensemble gains.
    let saved = results.candidate(&results.model).filter(|saved| saved.members.is_empty())?;
    (verdict.answer == Answer::LinearIsEnough && saved.rung != Rung::Linear).then(|| {
        format!("{} gives up too little to matter, if a linear model suits you better.", title(&verdict.baseline))
    })
}
