//! The findings and the method, in sentences.

use crate::config::{BatchSize, CcaRule, ClassWeights, Init, Method, Metric, Optimizer, Schedule};
use crate::dataset::Account;
use crate::evaluate::{Answer, Effect};
use crate::results::Results;
use crate::wording::{counted, shortened};

/// How rows were split, in a phrase.
pub(super) fn evaluation(results: &Results) -> String {
    let settings = &results.settings.evaluation;
    let grouped = if settings.groups.is_some() { ", keeping groups whole" } else { "" };
    let folds = settings.folds.unwrap_or(1);
let repeats = counted(settings.repeats.unwrap_or(1), "repeat");
    match (results.settings.method(), settings.test_fraction) {
        (Method::Resubstitution, _) => "resubstitution on the training rows".into(),
        (Method::Holdout, Some(share)) if results.data.test_rows == 0 => {
            format!("a stratified holdout of {:.0}% of the rows{grouped}", 100.0 * share)
        }
        (Method::Holdout, _) => format!("a separate test file of {}", counted(results.data.test_rows, "row")),
        _ if settings.fold_column.is_some() => format!("cross-validation on {folds} given folds"),
        _ => format!("{repeats} of stratified {folds}-fold cross-validation{grouped}"),
    }
}

pub(super) fn rows_and_classes(account: &Account) -> String {
    let classes: Vec<String> =
        account.classes.iter().take(30).map(|(name, rows)| format!("{} ({rows})", shortened(name, 40))).collect();
    let more = if account.classes.len() > classes.len() { ", …" } else { "" };
    let test = if account.test_rows > 0 {
        format!(" The test file has {}.", counted(account.test_rows, "row"))
    } else {
        String::new()
    };
    format!(
        "Read {} ({}) in {} classes: {}{more}.{test}",
        counted(account.rows, "row"),
        account.format,
        account.classes.len(),
        classes.join(", ")
    )
}

pub(super) fn correlations(results: &Results) -> Option<String> {
    let cca = results.cca.as_ref().filter(|cca| !cca.correlations.is_empty())?;
    let shown: Vec<String> = cca.correlations.iter().take(6).map(|rho| format!("{rho:.8}")).collect();
    let more = if cca.correlations.len() > shown.len() { ", …" } else { "" };
    let ridge =
        if cca.ridge > 0.0 { format!(" (with a ridge of {}, and so no finding)", cca.ridge) } else { String::new() };
    Some(format!("Canonical correlations{ridge}: {}{more}", shown.join(", ")))
}

pub(super) fn size_name(results: &Results) -> &'static str {
    if results.settings.model.parameters.is_some() { "parameters" } else { "units per layer" }
}

/// The verdict first, then what depth and width add, then the model to use.
pub(super) fn conclusions(results: &Results) -> Vec<String> {
    let metric = results.metric;
let name = &results.model;
    let Some(chosen) = &results.recommendation else {
        return vec![
            "No verdict: these scores are on the training rows, so they show what fits, not what predicts.".into(),
            format!(
                "The saved model is {name}{}.",
                if results.networks().any(|one| one.name == *name) {
                    ", the network with the lowest training loss"
                } else {
                    ""
                }
            ),
        ];
    };
    let absent = if results.cca.is_none() { "there is no linear baseline" } else { "there is no network" };
    let mut lines = vec![
        results
            .verdict
            .as_ref()
            .map_or(format!("No verdict: {absent} to compare with."), |verdict| verdict.summary.clone()),
    ];
    for (what, unit, effects) in
        [("Depth", "layers", &results.depth_effects), ("Width", size_name(results), &results.width_effects)]
    {
        let step = |effect: &Effect| {
            format!(
                "{} to {} {unit} gains {}",
                effect.from,
                effect.to,
                metric.gain_with_interval(effect.gain, effect.interval)
            )
        };
        let finding = match (
            effects.iter().any(|effect| effect.interval[0] > 0.0),
            effects.iter().any(|effect| effect.interval[1] < 0.0),
        ) {
            (true, true) => "helps at some steps and harms at others",
            (true, false) => "helps",
            (false, true) => "harms",
            (false, false) => "makes no clear difference",
        };
        lines.extend((!effects.is_empty()).then(|| {
            format!("{what} {finding}: {}.", effects.iter().take(8).map(step).collect::<Vec<_>>().join("; "))
        }));
    }
    let why = if chosen.best == *name {
        "which scores best".into()
    } else {
        format!("the simplest candidate that is as good as the best ({})", chosen.best)
    };
    let accuracy = if metric == Metric::Accuracy {
        String::new()
    } else {
        format!(" and its accuracy {}", Metric::Accuracy.show(chosen.accuracy))
    };
    let score = metric.show(chosen.score);
let interval = chosen.interval.map(|end| metric.show(end)).join(" to ");
    lines.push(format!("Use {name}, {why}. Corrected for having been picked, its {metric} is {score} (95% interval {interval}){accuracy}."));
    let is_network = results.networks().any(|one| one.name == *name);
    if let Some(verdict) =
        results.verdict.as_ref().filter(|verdict| is_network && verdict.answer == Answer::LinearIsEnough)
    {
        lines.push(format!("If a linear model suits you better, {} gives up less than the margin.", verdict.baseline));
    }
    lines
}

fn training(results: &Results) -> Option<String> {
    let settings = &results.settings.training;
let networks = results.networks().count();
    let mut names: Vec<&str> = results.networks().take(12).map(|network| network.name.as_str()).collect();
    names.extend((networks > names.len()).then_some("and others"));
    let optimizer = match settings.optimizer? {
        Optimizer::Adam => format!("Adam (decay rates {} and {})", settings.momentum?, settings.beta2?),
        Optimizer::Sgd => format!("gradient descent with momentum {}", settings.momentum?),
    };
    let batches = match settings.batch_size? {
        BatchSize::Full => "full batches".into(),
        BatchSize::Rows(rows) => format!("batches of {rows}"),
    };
    let if_set = |value: Option<f64>, text: &dyn Fn(f64) -> String| value.filter(|&value| value > 0.0).map(text);
    let narrow = settings
        .dropout_width
        .filter(|&width| width > 1)
        .map(|width| format!(" (proportionally less under {width} units)"))
        .unwrap_or_default();
    let start = match settings.init? {
        _ if results.starts_from_checkpoint => "the weights of an earlier checkpoint",
        Init::He => "He initialisation",
        Init::Mirrored => {
            "He initialisation in mirrored pairs (doubled and with random biases in the first layer, zero in the last)"
        }
    };
    let options = [
        Some(start.into()),
        if_set(settings.warmup, &|share| format!("a warm-up over {:.0}% of the steps", 100.0 * share)),
        (settings.schedule? == Schedule::Cosine).then(|| "cosine decay of the rate".into()),
        if_set(settings.weight_decay, &|decay| format!("decoupled weight decay {decay}")),
        if_set(settings.dropout, &|rate| format!("dropout {rate}{narrow}")),
        if_set(settings.label_smoothing, &|share| {
            format!("label smoothing {share} (undone afterwards by scaling the logits)")
        }),
        (settings.class_weights? == ClassWeights::Balanced)
            .then(|| "balanced class weights (undone afterwards in the biases)".into()),
        settings.patience.filter(|&epochs| epochs > 0).map(|epochs| {
            format!("early stopping after {epochs} epochs without a better loss on training rows set aside")
        }),
    ];
    let epochs = counted(settings.epochs?, "epoch");
let seeds = counted(results.settings.evaluation.seeds?, "initialisation");
    (networks > 0).then(|| {
        format!(
            "ReLU networks with hidden layers {} were trained on softmax cross-entropy by {optimizer} at a rate of {} for {epochs} in {batches}, with {}, from {seeds} on each split.",
            names.join(", "),
            settings.learning_rate.unwrap_or_default(),
            options.into_iter().flatten().collect::<Vec<String>>().join(", "),
        )
    })
}

/// A paragraph for a paper's methods section.
pub(super) fn methods(results: &Results) -> String {
    let settings = &results.settings;
let metric = results.metric;
    let mut sentences = vec![format!(
        "We analysed {} with {} and {} classes, using trainer {} with seed {}. Missing numbers were filled with the median and flagged, numbers were standardised and categories one-hot encoded, with medians and scales taken from training rows only.",
        counted(results.rows, "row"),
        counted(results.features.len(), "feature"),
        results.classes.len(),
        crate::VERSION,
        settings.seed,
    )];
    sentences.extend(training(results));
    if results.cca.is_some() {
        let per_class = if settings.cca.rule == Some(CcaRule::PerClass) {
            "least Mahalanobis distance under each class's own covariance"
        } else {
            "a pooled covariance (linear discriminant analysis)"
        };
        sentences.push(format!("The baselines were canonical correlation analysis, classifying by {per_class}, and L2-penalised logistic regression fitted to convergence."));
    }
    sentences.push(format!("All candidates were scored by {}.", evaluation(results)));
    if results.verdict.is_some() {
        let test = if results.resamples_rows {
            "a paired bootstrap over held-out rows or groups"
        } else {
            "the corrected resampled t test (Nadeau and Bengio)"
        };
        let margin = settings.evaluation.margin.unwrap_or_default();
        let margin = if metric == Metric::LogLoss {
            format!("{}% of the baseline's", 100.0 * margin)
        } else {
            margin.to_string()
        };
        sentences.push(format!("Each network's {metric} was compared with that of the better linear baseline by {test}, one-sided at 0.05 with Holm's correction, and gains under {margin} were taken as immaterial."));
    }
    if results.recommendation.is_some() {
        sentences.push(format!(
            "The candidate with the fewest parameters within {} standard errors of the best was refitted on all rows, and its score was corrected for selection by bootstrapping the held-out predictions (Tsamardinos et al. 2018).",
            settings.evaluation.tolerance.unwrap_or_default()
        ));
    }
    sentences.join(" ")
}
