//! Paragraphs for a paper's methods section. It says only what was done.

use crate::Note;
use crate::config::{BatchSize, CcaRule, ClassWeights, Init, Metric, Optimizer, RecipeName, Schedule, Strength, Task};
use crate::dataset::{Role, Unit};
use crate::evaluate::{Rung, name_in_words};
use crate::plan::Scheme;
use crate::report::numerals::short;
use crate::results::Results;
use crate::task::COVERAGE;
use crate::train::{REFERENCE_WIDTH, Recipe};
use crate::wording::counted;

const MOST_NETWORKS: usize = 12;

const LASSO: &str =
    "A reweighted lasso (Candès et al. 2008) was a third baseline, since the table has few rows for each input.";

pub(super) const RISK_MEASURES: &str = "The calibration slope is the coefficient of the predicted log-odds in a logistic regression of the outcome, and the calibration intercept is that regression's intercept with the slope held at 1. Net benefit at a threshold t is the true positives less t/(1 − t) times the false positives, for each row.";

/// On the table, the models, and how they were compared.
pub(in crate::report) fn methods(results: &Results) -> impl Iterator<Item = String> {
    let data = vec![Some(table(results)), dropped_rows(results), encoding(results), level_effects(results)];
    let models = vec![
        baselines(results),
        results.candidate("lasso").map(|_| LASSO.into()),
        additive(results),
        training(results),
        network_inputs(results),
        screening(results),
        twin(results),
        tuning(results),
    ];
    let scoring = vec![
        Some(format!("All candidates were scored by {}.", super::scheme(results))),
        repeats(results),
        comparison(results),
        ensemble(results),
        selection(results),
        calibration(results),
        intervals(results),
        results.effects.first().map(|_| "Effect curves are accumulated local effects (Apley and Zhu 2020).".into()),
        results.validation.as_ref().and(results.binary.as_ref()).map(|_| RISK_MEASURES.into()),
    ];
    let paragraph = |sentences: Vec<Option<String>>| sentences.into_iter().flatten().collect::<Vec<_>>().join(" ");
    [data, models, scoring].into_iter().map(paragraph).filter(|text| !text.is_empty())
}

fn table(results: &Results) -> String {
    let target = match results.task {
        Task::Classification => format!("{} classes", results.classes.len()),
        Task::Regression => "a numeric target".into(),
    };
    let rows = counted(results.rows, "row");
    let features = counted(results.features.len(), "feature");
    format!(
        "We analysed {rows} with {features} and {target}, using trainer {} with seed {}.",
        results.version, results.settings.seed
    )
}

fn dropped_rows(results: &Results) -> Option<String> {
    results.data.notes.iter().find_map(|note| {
        let Note::IncompleteRows { rows } = note else { return None };
        Some(format!("We left out {} with a missing number.", counted(*rows, "further row")))
    })
}

fn encoding(results: &Results) -> Option<String> {
    let columns = &results.data.columns;
    let has = |role: Role| columns.iter().any(|column| column.role == role);
    let scaling = if columns.iter().any(|column| column.filled > 0) {
        Some(
            "Missing numbers were filled with the median and flagged, and numbers were standardised, with medians and scales taken from training rows only.",
        )
    } else {
        has(Role::Number).then_some("Numbers were standardised, with scales taken from training rows only.")
    };
    let one_hot = has(Role::Category).then_some("Categories were one-hot encoded.");
    let sentences: Vec<&str> = scaling.into_iter().chain(one_hot).collect();
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

fn level_effects(results: &Results) -> Option<String> {
    results.data.columns.iter().any(|column| column.has_level_effects).then(|| {
        "A category with very many levels was also given as each level's effect on the target, cross-fitted so that no row saw its own outcome.".into()
    })
}

/// That of the saved networks, at the reference width.
fn saved_recipe(results: &Results) -> Recipe {
    let light = Recipe::new(&results.settings.training, results.rows.max(1), results.task);
    match &results.tuning {
        Some(tuning) => light.at_strength(tuning.saved.strength, &[REFERENCE_WIDTH]),
        None => light,
    }
}

fn network_inputs(results: &Results) -> Option<String> {
    results.networks().next()?;
    // Networks that start from a checkpoint read their inputs as it does.
    if results.starts_from_checkpoint || !results.data.columns.iter().any(|column| column.role == Role::Number) {
        return None;
    }
    let fences = (saved_recipe(results).name == RecipeName::Tuned)
        .then_some("For the networks, each number was held within Tukey's outer fences of the training rows.");
    let ramps = match results.settings.model.curves {
        Some(true) => Some("The networks also read numbers as ramps between their quantiles."),
        None if results.tuning.is_some() => Some("They could also read numbers as ramps between their quantiles."),
        _ => None,
    };
    let sentences: Vec<&str> = fences.into_iter().chain(ramps).collect();
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

fn screening(results: &Results) -> Option<String> {
    results.networks().next()?;
    let inputs = counted(results.screened_inputs?, "input");
    Some(format!(
        "The networks read only the {inputs} whose size or spread differed most with the target in each split's training rows."
    ))
}

fn twin(results: &Results) -> Option<String> {
    results
        .networks()
        .any(|one| super::is_twin(&one.name))
        .then(|| "The twin read ramps in the splits where the other networks did not, and the reverse.".into())
}

fn repeats(results: &Results) -> Option<String> {
    let evaluation = &results.settings.evaluation;
    let most = evaluation.repeats.filter(|_| evaluation.until_settled == Some(true))?;
    Some(format!(
        "Up to {most} repeats were planned, to end as soon as the verdict after r of them was the same with every standard error multiplied and divided by 2^(1/r)."
    ))
}

fn tuning(results: &Results) -> Option<String> {
    const BY_WIDTH: &str = "epochs fell and weight decay rose with the square root of the width";
    let saved = &results.tuning.as_ref()?.saved;
    let Recipe { epochs, weight_decay, dropout, .. } = saved_recipe(results);
    let also = if results.settings.model.curves.is_none() { ", and whether to use ramps" } else { "" };
    let by_width = match saved.strength {
        Strength::Auto | Strength::Light => String::new(),
        Strength::Medium => format!(" They hold at {REFERENCE_WIDTH} units a layer; {BY_WIDTH}."),
        Strength::Strong => format!(
            " They hold for one layer of {REFERENCE_WIDTH} units; {BY_WIDTH}, and where an epoch had few steps, weight decay rose with depth too."
        ),
    };
    let ramps = if saved.curves { "with" } else { "without" };
    Some(format!(
        "Within each split's training rows, a pilot network chose the strength of regularisation{also}. The settings above are those chosen for the saved networks: {} ({}, weight decay {weight_decay}, dropout {dropout}), {ramps} ramps.{by_width}",
        saved.strength,
        counted(epochs, "epoch")
    ))
}

fn has_additive(results: &Results) -> bool {
    results.candidates.iter().any(|one| one.rung == Rung::Additive && one.members.is_empty())
}

fn additive(results: &Results) -> Option<String> {
    has_additive(results).then(|| {
        "The additive model was a sum of one piecewise-linear curve for each number and one effect for each level, with a penalty on changes of slope that was chosen within the training rows.".into()
    })
}

fn ensemble(results: &Results) -> Option<String> {
    results.candidates.iter().any(|one| !one.members.is_empty()).then(|| {
        "The ensemble was a weighted sum of candidates, with weights found by greedy selection on held-out predictions. It was scored with weights fitted on the other folds, and took no part in the verdict.".into()
    })
}

fn calibration(results: &Results) -> Option<String> {
    results.is_calibrated.then(|| "Probabilities were calibrated by temperature scaling on held-out rows.".into())
}

fn training(results: &Results) -> Option<String> {
    let mut names: Vec<String> = results.networks().map(|network| name_in_words(&network.name)).collect();
    names.first()?;
    if names.len() > MOST_NETWORKS {
        names.truncate(MOST_NETWORKS);
        names.push("and others".into());
    }
    let recipe = saved_recipe(results);
    let loss = match results.task {
        Task::Classification => "softmax cross-entropy",
        Task::Regression => "the squared error of the standardised target",
    };
    let optimizer = match recipe.optimizer {
        Optimizer::Adam => format!("Adam (decay rates {} and {})", recipe.momentum, recipe.beta2),
        Optimizer::Sgd => format!("gradient descent with momentum {}", recipe.momentum),
    };
    let batches = match recipe.batch_size {
        BatchSize::Full => "full batches".into(),
        BatchSize::Rows(rows) => format!("batches of {rows}"),
    };
    let names = names.join("; ");
    let rate = recipe.learning_rate;
    let epochs = counted(recipe.epochs, "epoch");
    let options = training_options(results, &recipe).join(", ");
    let seeds = counted(results.settings.evaluation.seeds.unwrap_or(1), "initialisation");
    Some(format!(
        "ReLU networks ({names}) were trained on {loss} by {optimizer} at a rate of {rate} for {epochs} in {batches}, with {options}, from {seeds} on each split."
    ))
}

fn training_options(results: &Results, recipe: &Recipe) -> Vec<String> {
    let Recipe { warmup, weight_decay, sparsity, dropout, dropout_width, label_smoothing, patience, .. } = *recipe;
    let start = match recipe.init {
        _ if results.starts_from_checkpoint => "the weights of an earlier checkpoint",
        Init::He => "He initialisation",
        Init::Mirrored => {
            "He initialisation in mirrored pairs (doubled and with random biases in the first layer, zero in the last)"
        }
    };
    let narrow =
        if dropout_width > 1 { format!(" (proportionally less under {dropout_width} units)") } else { String::new() };
    let options: [Option<String>; 9] = [
        Some(start.into()),
        (warmup > 0.0).then(|| format!("a warm-up over {:.0}% of the steps", 100.0 * warmup)),
        (recipe.schedule == Schedule::Cosine).then(|| "cosine decay of the rate".into()),
        (weight_decay > 0.0).then(|| format!("decoupled weight decay {weight_decay}")),
        (sparsity > 0.0).then(|| format!("a proximal lasso of {} on the first layer", short(sparsity, 2))),
        (dropout > 0.0).then(|| format!("dropout {dropout}{narrow}")),
        (label_smoothing > 0.0)
            .then(|| format!("label smoothing {label_smoothing} (undone afterwards by scaling the logits)")),
        (recipe.class_weights == ClassWeights::Balanced)
            .then(|| "balanced class weights (undone afterwards in the biases)".into()),
        (patience > 0 && results.stops_early).then(|| {
            format!("early stopping after {patience} epochs without a better loss on training rows set aside")
        }),
    ];
    options.into_iter().flatten().collect()
}

fn baselines(results: &Results) -> Option<String> {
    results.baselines().next()?;
    if results.task == Task::Regression {
        return Some(
            "The baselines were least squares, found by canonical correlation analysis, and ridge regression.".into(),
        );
    }
    let rule = match results.settings.cca.rule {
        Some(CcaRule::PerClass) => "least Mahalanobis distance under each class's own covariance",
        Some(CcaRule::Pooled) | None => "a pooled covariance (linear discriminant analysis)",
    };
    let fell_short = results.notes.iter().any(|note| matches!(note, Note::NotConverged { .. }));
    let fitted = if fell_short { "" } else { " fitted to convergence" };
    Some(format!(
        "The baselines were canonical correlation analysis, classifying by {rule}, and L2-penalised logistic regression{fitted}."
    ))
}

fn comparison(results: &Results) -> Option<String> {
    results.verdict.as_ref()?;
    let metric = results.metric;
    let test = match results.units.unit {
        _ if !results.resamples_rows => "the corrected resampled t test (Nadeau and Bengio)",
        Unit::Row => "a paired bootstrap over held-out rows",
        _ => "a paired bootstrap over those units",
    };
    let margin = results.settings.evaluation.margin.unwrap_or(metric.default_margin());
    let margin = if metric.is_loss() { format!("{}% of the baseline's", 100.0 * margin) } else { margin.to_string() };
    let also = if has_additive(results) { ", and the additive model's," } else { "" };
    Some(format!(
        "Each network's {metric}{also} was compared with that of the better linear baseline by {test}, one-sided at 0.05 with Holm's correction, and gains under {margin} were taken as immaterial."
    ))
}

fn selection(results: &Results) -> Option<String> {
    results.recommendation.as_ref()?;
    let is_linear_only = results.beats_guessing == Some(false) && results.baselines().next().is_some();
    let tolerance = results.settings.evaluation.tolerance.unwrap_or_default();
    let honest = match results.task {
        Task::Classification => format!(", passing over any with a far worse {} than its equals,", Metric::LogLoss),
        Task::Regression => String::new(),
    };
    let rule = format!("with the fewest parameters within {tolerance} standard errors of the best{honest}");
    let saves_ensemble = results.candidate(&results.model).is_some_and(|saved| !saved.members.is_empty());
    Some(match results.scheme {
        _ if saves_ensemble => {
            "No single candidate did clearly better than the ensemble, so it was saved, with its members refitted on all rows.".into()
        }
        Scheme::TestFile { folds: 0 } => {
            "The training file had too few rows to choose among the candidates, so the last was saved.".into()
        }
        Scheme::TestFile { folds } => format!(
            "The candidate {rule} was chosen by {folds}-fold cross-validation within the training file, so its score on the test rows needs no correction."
        ),
        _ => format!(
            "The {} {rule} was refitted on all rows, and its score was corrected for selection by bootstrapping the held-out predictions (Tsamardinos et al. 2018).",
            if is_linear_only { "baseline" } else { "candidate" }
        ),
    })
}

fn intervals(results: &Results) -> Option<String> {
    let has_intervals =
        results.task == Task::Regression && results.scheme.holds_out() && !results.notes.contains(&Note::NoInterval);
    has_intervals.then(|| {
        format!(
            "Its {:.0}% prediction intervals are cross-conformal: quantiles of the held-out residuals, scaled by their spread at each prediction.",
            100.0 * COVERAGE
        )
    })
}
