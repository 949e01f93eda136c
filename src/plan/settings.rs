//! A config with every default decided for one table.

use super::inputs::NetworkInputs;
use super::{Architecture, Scheme, Splits, networks};
use crate::config::{
    Builtin, CcaRule, Config, Dependence, EvaluationConfig, Metric, RecipeName, Strength, Task, TrainingConfig, Word,
};
use crate::dataset::Dataset;
use crate::evaluate::Criteria;
use crate::task::Decision;
use crate::train::Recipe;
use crate::wording::{listed, quoted};
use crate::{Error, Model, Result};

/// With a larger share of rows in one class, guessing that class scores too well for accuracy to decide.
pub(crate) const LARGEST_BALANCED_SHARE: f64 = 0.8;
/// The customary one standard error costs accuracy; `docs/performance.md` has the figures.
const DEFAULT_TOLERANCE: f64 = 0.1;
const DEFAULT_MEMBERS: usize = 8;
const DEFAULT_THRESHOLD: f64 = 0.5;

pub(crate) struct Settings {
    pub seed: u64,
    pub scheme: Scheme,
    pub networks: Vec<Architecture>,
    pub inputs: NetworkInputs,
    pub recipe: Recipe,
    /// The most that the ensemble may have.
    pub members: usize,
    /// Whether networks' probabilities are calibrated on held-out rows.
    pub calibrates: bool,
    pub has_additive: bool,
    /// The repeats that are always done. Each further one is begun only if the verdict is not yet settled.
    pub first_look: usize,
    /// Initialisations of each network on each split.
    pub seeds: usize,
    pub criteria: Criteria,
    pub decision: Decision,
    pub cca_rule: CcaRule,
    /// 0 lets CCA choose.
    pub cca_ridge: f64,
    pub has_baselines: bool,
    pub has_report: bool,
    /// Whether the true surface is known, so that every run's boundary is measured against it.
    pub studies_circle: bool,
    /// The same as a config, to show and to store.
    filled: Config,
}

impl Settings {
    pub(super) fn new(
        config: &Config,
        dataset: &Dataset,
        scheme: Scheme,
        splits: &Splits,
        start: Option<&Model>,
    ) -> Result<Self> {
        let task = dataset.targets.task();
        refuse_class_keys(config, task)?;
        let mut model = networks::fill(&config.model, dataset.own_rows, start)?;
        let has_report = config.output.report.unwrap_or(true);
        // Resubstitution shows what networks can fit, so nothing there is tuned to predict.
        let predicts = scheme.holds_out() || splits.comparing.rows.is_empty();
        let mut recipe = Recipe::new(&config.training, dataset.own_rows, task);
        if config.training.strength.is_none() && (!predicts || start.is_some()) {
            recipe.strength = Strength::Light;
        }
        if config.training.sparsity.is_none() && !predicts {
            recipe.sparsity = 0.0;
        }
        let is_tuned = recipe.name == RecipeName::Tuned;
        let has_baselines = config.output.baselines.unwrap_or(true);
        let members = config.model.members.unwrap_or(if is_tuned { DEFAULT_MEMBERS } else { 1 });
        let inputs = NetworkInputs::new(config, &recipe, dataset, start, predicts);
        let mut networks = match start {
            Some(start) => networks::of_checkpoint(start, inputs.curves == Some(true), dataset)?,
            None => networks::list(&model, dataset)?,
        };
        let is_default_grid = config.model == config.model.with_hidden(None) && scheme.holds_out();
        if inputs.curves.is_none() && *model.twin.get_or_insert(is_default_grid && members > 1) {
            networks.extend(networks::twin(&networks));
        }
        let settings = Self {
            seed: config.seed,
            scheme,
            networks,
            inputs,
            recipe,
            members,
            calibrates: is_tuned,
            has_additive: is_tuned && has_baselines && scheme.holds_out(),
            first_look: scheme.first_look(&config.evaluation, dataset.own_rows),
            seeds: config.evaluation.seeds.unwrap_or(1),
            criteria: criteria(&config.evaluation, dataset, &splits.comparing.rows)?,
            decision: decision(&config.evaluation, dataset)?,
            cca_rule: config.cca.rule.unwrap_or(CcaRule::Pooled),
            cca_ridge: config.cca.ridge.unwrap_or(0.0),
            has_baselines,
            has_report,
            studies_circle: has_report && config.data.builtin == Some(Builtin::Circle),
            filled: Config { model, ..config.clone() },
        };
        Ok(Self { filled: settings.written_out(dataset), ..settings })
    }

    fn written_out(&self, dataset: &Dataset) -> Config {
        let mut config = self.filled.clone();
        self.scheme.write_to(&mut config);
        config.data.task = Some(dataset.targets.task());
        config.training = TrainingConfig { start_from: config.training.start_from, ..self.recipe.to_config() };
        config.model.members = Some(self.members);
        let evaluation = &mut config.evaluation;
        evaluation.dependence.get_or_insert(Dependence::Auto);
        evaluation.until_settled = Some(self.first_look < self.scheme.repeats());
        evaluation.seeds = Some(self.seeds);
        evaluation.metric = Some(self.criteria.metric);
        evaluation.margin = Some(self.criteria.margin);
        evaluation.tolerance = Some(self.criteria.tolerance);
        if let Decision::Threshold { positive, threshold } = self.decision {
            evaluation.positive = Some(Word(dataset.schema.labels.classes[positive].clone()));
            evaluation.threshold = Some(threshold);
        }
        config.cca.rule = Some(self.cca_rule);
        config.cca.ridge = Some(self.cca_ridge);
        config.output.baselines = Some(self.has_baselines);
        config.output.report = Some(self.has_report);
        config
    }

    /// Whether each split has something to choose for its networks.
    pub fn has_pilot(&self) -> bool {
        !self.networks.is_empty() && self.recipe.strength == Strength::Auto
    }

    /// A config that gives these settings again.
    pub fn as_config(&self) -> &Config {
        &self.filled
    }

    /// The same without its paths, which differ between machines while the data stays the same.
    pub fn portable(&self) -> Config {
        let mut config = self.filled.clone();
        config.paths_mut().into_iter().for_each(|path| *path = None);
        config
    }

    /// What trained runs depend on. Held-out predictions are stored, so they can be scored and compared afresh.
    pub fn of_the_runs(&self) -> Config {
        let mut config = self.portable();
        let evaluation = &mut config.evaluation;
        evaluation.metric = None;
        evaluation.margin = None;
        evaluation.tolerance = None;
        if self.scheme.holds_out() {
            evaluation.positive = None;
            evaluation.threshold = None;
        }
        config.model.members = None;
        config.model.twin = None;
        config.output.report = self.studies_circle.then_some(true);
        config
    }
}

/// A key that would do nothing for numbers shows that the user expects classes.
fn refuse_class_keys(config: &Config, task: Task) -> Result<()> {
    let keys = [
        ("evaluation.positive", config.evaluation.positive.is_some()),
        ("evaluation.threshold", config.evaluation.threshold.is_some()),
        ("cca.rule", config.cca.rule == Some(CcaRule::PerClass)),
        ("training.class_weights", config.training.class_weights == Some(crate::config::ClassWeights::Balanced)),
        ("training.label_smoothing", config.training.label_smoothing.is_some_and(|share| share > 0.0)),
    ];
    match keys.into_iter().find(|&(_, is_set)| is_set && task == Task::Regression) {
        Some((key, _)) => Err(Error::setting(key, "is for classes, and the target is read as numbers; see data.task")),
        None => Ok(()),
    }
}

fn criteria(evaluation: &EvaluationConfig, dataset: &Dataset, scored_rows: &[u32]) -> Result<Criteria> {
    let task = dataset.targets.task();
    let can_rank = dataset.targets.classes().is_some_and(|classes| classes.present(scored_rows) > 1);
    let is_uneven = dataset.account.majority_share() > LARGEST_BALANCED_SHARE;
    let metric = evaluation.metric.unwrap_or(if can_rank && is_uneven { Metric::Auc } else { task.usual_metric() });
    if !task.metrics().contains(&metric) {
        let usable: Vec<String> = task.metrics().iter().map(Metric::to_string).collect();
        let problem = format!("{metric} does not fit this target; use {}, or see data.task", usable.join(" or "));
        return Err(Error::setting("evaluation.metric", problem));
    }
    if metric == Metric::Auc && !can_rank && !scored_rows.is_empty() {
        return Err(Error::setting("evaluation.metric", "the held-out rows have one class, so they have no AUC"));
    }
    let margin = evaluation.margin.unwrap_or(metric.default_margin());
    Ok(Criteria { metric, margin, tolerance: evaluation.tolerance.unwrap_or(DEFAULT_TOLERANCE) })
}

fn decision(evaluation: &EvaluationConfig, dataset: &Dataset) -> Result<Decision> {
    let labels = &dataset.schema.labels;
    let classes = labels.classes.len();
    if classes != 2 {
        let key = match (&evaluation.positive, evaluation.threshold) {
            (None, None) => return Ok(Decision::Likeliest),
            (Some(_), _) => "evaluation.positive",
            (None, Some(_)) => "evaluation.threshold",
        };
        return Err(Error::setting(
            key,
            format!("needs two classes, and there are {classes}; data.labels can merge them"),
        ));
    }
    let positive = match &evaluation.positive {
        None => labels.default_positive(&Vec::from_iter(dataset.account.classes.iter().map(|(_, rows)| *rows))),
        Some(Word(name)) => labels.find(name).ok_or_else(|| {
            let problem = format!("there is no class {}; the classes are {}", quoted(name), listed(&labels.classes));
            Error::setting("evaluation.positive", problem)
        })?,
    };
    Ok(Decision::Threshold { positive, threshold: evaluation.threshold.unwrap_or(DEFAULT_THRESHOLD) })
}
