//! A checked experiment: every default filled in, and the work cut into jobs that depend on nothing but it.

use std::ops::Range;

use super::splits::{self, Split};
use super::{Candidate, Kind, candidates};
use crate::config::{Builtin, Config, Method, Metric, Word};
use crate::dataset::Dataset;
use crate::evaluate::{HeldOut, Rules};
use crate::model::{Decision, Model};
use crate::train::{Recipe, Steps};
use crate::wording::{listed, quoted};
use crate::{Backend, Error, Result, limits};

/// With a larger share of rows in one class, guessing that class scores too well for accuracy to decide.
const LARGEST_BALANCED_SHARE: f64 = 0.8;
/// The customary one standard error costs accuracy; `docs/performance.md` has the figures.
const DEFAULT_TOLERANCE: f64 = 0.1;
/// Models of this many splits are kept, to measure importance on their held-out rows.
const KEPT_SPLITS: usize = 20;

/// Some runs of one candidate, which are trained and stored together.
pub(crate) struct Job {
    pub candidate: usize,
    pub runs: Range<usize>,
    /// In rough proportion to its time.
    pub cost: f64,
}

pub(crate) struct Plan {
    /// With nothing left open.
    pub config: Config,
    pub recipe: Recipe,
    pub rules: Rules,
    pub decision: Decision,
    /// The splits in one repeat.
    pub folds: usize,
    pub repeats: usize,
    /// The last trains on all of the table's own rows.
    pub splits: Vec<Split>,
    pub candidates: Vec<Candidate>,
    pub jobs: Vec<Job>,
    pub start: Option<Model>,
    pub notes: Vec<String>,
}

impl Plan {
    pub fn new(
        mut config: Config,
        dataset: &Dataset,
        start: Option<Model>,
        backend: &Backend,
        threads: usize,
    ) -> Result<Self> {
        let notes = start.iter().map(|start| keep_scores_honest(&mut config, dataset, start)).collect::<Result<_>>()?;
        let (folds, repeats) = splits::resolve(&mut config, dataset)?;
        let candidates = candidates::resolve(&mut config, dataset, start.as_ref())?;
        let recipe = Recipe::resolve(&mut config.training, dataset.own_rows);
        let decision = resolve_decision(&mut config, dataset)?;
        config.evaluation.seeds.get_or_insert(1);
        config.cca.ridge.get_or_insert(0.0);
        config.output.report.get_or_insert(true);
        let rules = Rules { metric: Metric::Accuracy, margin: 0.0, tolerance: 0.0, folds: None };
        let mut plan = Self {
            config,
            recipe,
            rules,
            decision,
            folds,
            repeats,
            splits: Vec::new(),
            candidates,
            jobs: Vec::new(),
            start,
            notes,
        };
        plan.check_size(dataset, backend, threads)?;
        plan.splits = splits::make(&plan.config, dataset, (folds, repeats))?;
        plan.resolve_rules(dataset)?;
        plan.jobs = plan.cut_into_jobs(dataset, backend);
        Ok(plan)
    }

    pub fn is_resubstitution(&self) -> bool {
        self.config.method() == Method::Resubstitution
    }

    /// Whether the true surface is known, so that every run's boundary is measured against it.
    pub fn studies_circle(&self) -> bool {
        self.config.data.builtin == Some(Builtin::Circle) && self.config.output.report == Some(true)
    }

    pub fn scored_splits(&self) -> usize {
        self.folds * self.repeats
    }

    pub fn seeds(&self, candidate: &Candidate) -> usize {
        self.config.evaluation.seeds.filter(|_| candidate.kind == Kind::Network).unwrap_or(1)
    }

    /// A candidate's runs go split by split and seed by seed, and end with its refit if it needs one.
    pub fn split_and_seed(&self, candidate: &Candidate, run: usize) -> (usize, usize) {
        (run / self.seeds(candidate), run % self.seeds(candidate))
    }

    /// Whether a run's model is needed later, besides its scores.
    pub fn keeps_model(&self, (split, seed): (usize, usize)) -> bool {
        split + 1 == self.splits.len() || (seed == 0 && split < self.folds.min(KEPT_SPLITS))
    }

    /// The rows that one repeat scores, in order.
    pub fn scored_rows(&self) -> Vec<u32> {
        let mut rows: Vec<u32> = self.splits[..self.folds].iter().flat_map(|split| &split.test).copied().collect();
        rows.sort();
        rows
    }

    pub fn truth(&self, dataset: &Dataset, rows: &[u32]) -> HeldOut {
        let groups = dataset.groups.as_ref().map(|groups| rows.iter().map(|&row| groups[row as usize]).collect());
        HeldOut { labels: dataset.labels_of(rows), groups, classes: dataset.classes(), decision: self.decision }
    }

    /// The config without its paths, which differ between machines while the data stays the same.
    pub fn settings(&self) -> Config {
        let mut settings = self.config.clone();
        settings.paths_mut().into_iter().for_each(|path| *path = None);
        settings
    }

    /// Whether every scored split holds out rows of every class that any does.
    pub fn splits_are_complete(&self, dataset: &Dataset) -> bool {
        let present = |rows: &[u32]| dataset.class_counts(rows).into_iter().filter(|&count| count > 0).count();
        let in_all = present(&self.scored_rows());
        self.splits[..self.scored_splits()].iter().all(|split| present(&split.test) == in_all)
    }

    fn resolve_rules(&mut self, dataset: &Dataset) -> Result<()> {
        let can_rank = dataset.class_counts(&self.scored_rows()).into_iter().filter(|&count| count > 0).count() > 1;
        let usual =
            if can_rank && dataset.majority_share() > LARGEST_BALANCED_SHARE { Metric::Auc } else { Metric::Accuracy };
        let complete = self.splits_are_complete(dataset);
let evaluation = &mut self.config.evaluation;
        let metric = *evaluation.metric.get_or_insert(usual);
        if metric == Metric::Auc && !can_rank {
            return Err(Error::setting("evaluation.metric", "the held-out rows have one class, so they have no AUC"));
        }
        let by_fold = self.folds > 1 && (complete || matches!(metric, Metric::Accuracy | Metric::LogLoss));
        self.rules = Rules {
            metric,
            margin: *evaluation.margin.get_or_insert(if metric == Metric::LogLoss { 0.02 } else { 0.01 }),
            tolerance: *evaluation.tolerance.get_or_insert(DEFAULT_TOLERANCE),
            folds: by_fold.then_some(self.folds),
        };
        Ok(())
    }

    fn check_size(&self, dataset: &Dataset, backend: &Backend, threads: usize) -> Result<()> {
        let runs: usize = self.candidates.iter().map(|candidate| self.scored_splits() * self.seeds(candidate)).sum();
        if runs > limits::RUNS {
            return Err(Error::setting(
                "evaluation",
                format!("networks × splits × seeds make {runs} runs; the limit is {}", limits::RUNS),
            ));
        }
        let rows = dataset.labels.len();
let width = dataset.inputs.width();
        let outputs = (rows * dataset.classes()) as f64;
let batch_rows = self.recipe.batch_rows(rows);
        // All in floats of 4 bytes.
        let mut held = (rows * (2 * dataset.inputs.columns.len() + width)) as f64
            + (self.scored_splits() * (2 * rows + 16 * width)) as f64;
        let mut in_training: f64 = 0.0;
        for candidate in &self.candidates {
            let parameters = candidate.shape.parameters() as f64;
let seeds = self.seeds(candidate) as f64;
            let runs = self.scored_splits() as f64 * seeds;
            held += if self.is_resubstitution() { 0.0 } else { 2.0 * outputs * self.repeats as f64 * seeds };
            held += (parameters + 6.0 * width as f64) * (seeds + self.folds.min(KEPT_SPLITS) as f64);
            let working = match candidate.kind {
                Kind::Cca(_) => 12.0 * (width * width.min(rows)) as f64,
                Kind::Logistic => 150.0 * parameters,
                Kind::Network => {
                    let layers = batch_rows * candidate.shape.0.iter().sum::<usize>();
                    Steps::check_buffers(backend, (rows * width).max(layers).max(candidate.shape.parameters()))?;
                    held += 3.0 * self.recipe.epochs as f64 * (runs / 64.0).ceil();
                    let fused = Steps::is_fused(backend, self.recipe.step);
                    10.0 * parameters
                        + if fused { (batch_rows / 256).min(16) as f64 * parameters } else { 6.0 * layers as f64 }
                }
            };
            in_training = in_training.max((working + 4.0 * outputs) * (threads as f64).min(runs + 1.0));
        }
        limits::check_memory(
            4.0 * (held + in_training),
            "this plan",
            "use fewer or smaller networks, fewer repeats, seeds or rows, or fewer --threads",
        )
    }

    fn cut_into_jobs(&self, dataset: &Dataset, backend: &Backend) -> Vec<Job> {
        let mut jobs = Vec::new();
        for (index, candidate) in self.candidates.iter().enumerate() {
            let runs = self.scored_splits() * self.seeds(candidate) + self.splits.len() - self.scored_splits();
            let (at_once, passes) = match candidate.kind {
                Kind::Network => (
                    Steps::runs_per_stack(backend, &self.recipe, &candidate.shape, dataset.own_rows),
                    self.recipe.epochs,
                ),
                Kind::Logistic => (1, 200),
                Kind::Cca(_) => (1, dataset.inputs.width()),
            };
            // Stacks of even size, so that the last is not a small remainder.
            let at_once = runs.div_ceil(runs.div_ceil(at_once));
            for start in (0..runs).step_by(at_once) {
                let runs = start..runs.min(start + at_once);
                let rows: usize =
                    runs.clone().map(|run| self.splits[self.split_and_seed(candidate, run).0].train.len()).sum();
                jobs.push(Job {
                    candidate: index,
                    runs,
                    cost: rows as f64 * passes as f64 * (candidate.shape.parameters() + 600) as f64,
                });
            }
        }
        jobs
    }
}

/// A checkpoint has seen its training rows, so they cannot be held out from it. Gives a note for the results.
fn keep_scores_honest(config: &mut Config, dataset: &Dataset, start: &Model) -> Result<String> {
    if start.provenance.rows_hash != dataset.rows_hash || config.evaluation.test.is_some() {
        return Ok(
            "Training started from a checkpoint. Held-out scores are fair only if it never saw those rows.".into()
        );
    }
    if config.evaluation.test_fraction.is_none() && config.evaluation.fold_column.is_none() {
        config.evaluation.method.get_or_insert(Method::Resubstitution);
    }
    if config.method() == Method::Resubstitution {
        return Ok("The starting checkpoint was trained on these rows, so none can be held out; evaluation.test gives a fair score.".into());
    }
    let problem = "the checkpoint was trained on these rows, so holding some out would leak; give evaluation.test, or use method = \"resubstitution\"";
    Err(Error::setting("training.start_from", problem))
}

fn resolve_decision(config: &mut Config, dataset: &Dataset) -> Result<Decision> {
    let evaluation = &mut config.evaluation;
let labels = &dataset.schema.labels;
    if dataset.classes() != 2 {
        return match (&evaluation.positive, evaluation.threshold) {
            (None, None) => Ok(Decision::Likeliest),
            (positive, _) => {
                let key = if positive.is_some() { "evaluation.positive" } else { "evaluation.threshold" };
                Err(Error::setting(
                    key,
                    format!("needs two classes, and there are {}; data.labels can merge them", dataset.classes()),
                ))
            }
        };
    }
    let positive = match &evaluation.positive {
        None => labels.default_positive(&dataset.class_counts(&dataset.all_own_rows())),
        Some(Word(name)) => labels.find(name).ok_or_else(|| {
            Error::setting(
                "evaluation.positive",
                format!("there is no class {}; the classes are {}", quoted(name), listed(&labels.classes)),
            )
        })?,
    };
    evaluation.positive = Some(Word(labels.classes[positive].clone()));
    Ok(Decision::Threshold { positive, threshold: *evaluation.threshold.get_or_insert(0.5) })
}
